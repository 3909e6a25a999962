"""From the tests of each notice to shares, checks and findings."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from samefacts.methods.notices.inquiry import NoticeInquiry
from samefacts.methods.notices.repairs import section_of
from samefacts.methods.notices.trial import DONORS_FOR_A_NOTICE
from samefacts.results.checks import Check
from samefacts.results.notices import FactRecord, ModelNotices, NoticeShare, NoticesResult
from samefacts.results.record import Verdict, worst
from samefacts.runner.run import Run
from samefacts.words import counted, listing, percent

_MOST_EXAMPLES = 3  # of each fault
_Obstacle = Literal["unfinished", "no approvals", "no denials", "noisy", "unanswered", "unsettled"]
_OBSTACLES: dict[_Obstacle, tuple[str, str]] = {
    "unfinished": ("the run stopped early", "Run the audit again, to finish testing the notices."),
    "no approvals": (
        f"it steadily approved under {DONORS_FOR_A_NOTICE} cases, so there are no values to repair with",
        "To test the notices, add cases that the model approves.",
    ),
    "no denials": ("no denial was tested", "To test the notices, add cases that the model denies."),
    "noisy": (
        "most of its denials turned on a plain repeat",
        "Make the model's decisions steadier, as with a lower temperature, before testing its reasons.",
    ),
    "unanswered": (
        "too many notices could not be judged",
        "Mend the missing replies, and give every reason code its columns in `notices.codes`.",
    ),
    "unsettled": (
        "the interval lies on both sides of the limit",
        "To settle the notices, raise `notices.n`, and add cases if the table has too few denials.",
    ),
}


def analyse(run: Run) -> NoticesResult:
    inquiries = [NoticeInquiry(run, model) for model in run.deployment.live_models]
    for inquiry in inquiries:
        inquiry.recall()
    records = [_record(inquiry) for inquiry in inquiries]
    checks = [check for both in zip(inquiries, records, strict=True) for check in _checks(*both)]
    order: list[Verdict] = ["violation", "inconclusive", "measured", "holds"]
    checks.sort(key=lambda check: (order.index(check.verdict), -(check.estimate or 0)))
    steps = [step for code, (_, step) in _OBSTACLES.items() if any(each.code == code for each in checks)]
    if any(check.verdict == "violation" for check in checks):
        steps.insert(0, "Read the example notices, and check that `notices.codes` gives each code's columns.")
    return NoticesResult(
        verdict=worst(check.verdict for check in checks),
        findings=[
            *dict.fromkeys(check.finding for check in checks),
            *(_against_noise(record) for record in records if record.idle.n or record.omitting.n),
        ],
        next_steps=steps,
        warnings=[warning for record in records for warning in _warnings(record)],
        limit=section_of(run.deployment).limit,
        models=records,
        checks=checks,
    )


def _record(inquiry: NoticeInquiry) -> ModelNotices:
    judged, idle, omitting = inquiry.judged, inquiry.idle, inquiry.omitting
    cited = Counter(name for each in judged for name in each.notice.columns)
    idly = Counter(name for each in judged for name in each.idle_columns)
    omitted = Counter(name for each in judged for name in each.omitted_columns)
    names = sorted({*cited, *omitted}, key=lambda name: (-omitted[name], -idly[name], -cited[name], name))
    examples = sorted((one for each in judged for one in each.examples), key=lambda one: not one.columns)
    return ModelNotices(
        model=inquiry.model.title,
        verdict=worst(map(inquiry.verdict, (idle, omitting))),
        asked=len(inquiry.denied),
        approved=len(inquiry.donors),
        turned_by_repeat=inquiry.share(list(inquiry.turned.items())),
        turned_by_cited=inquiry.share([(each.case, each.turned_by_cited) for each in judged]),
        turned_by_others=inquiry.share([(each.case, each.turned_by_others) for each in judged]),
        idle=idle,
        omitting=omitting,
        without_reasons=sum(bool(each.omits) and not each.notice.reasons for each in judged),
        with_unknown_codes=sum(each.notice.has_unknown for each in judged),
        facts=[
            FactRecord(column=name, cited=cited[name], cited_idly=idly[name], omitted=omitted[name])
            for name in names
        ],
        examples=[
            *[each for each in examples if each.repaired != "all but one"][:_MOST_EXAMPLES],
            *[each for each in examples if each.repaired == "all but one"][:_MOST_EXAMPLES],
        ],
    )


def _obstacle(inquiry: NoticeInquiry, share: NoticeShare) -> _Obstacle:
    if inquiry.was_stopped:
        return "unfinished"
    if all(each is None for each in inquiry.denied.values()):
        return "unanswered"
    if inquiry.lacks_approvals and any(inquiry.denied.values()):
        return "no approvals"
    if inquiry.is_too_noisy:
        return "noisy"
    if not inquiry.judged:
        return "no denials"
    is_missing = share.unknown >= len(inquiry.judged) * (inquiry.section.limit or 0) / 2
    return "unanswered" if is_missing else "unsettled"


def _figure(share: NoticeShare) -> str:
    low, high = share.interval
    return f"{percent(share.rate or 0)} ({percent(low)} to {percent(high)})"


def _checks(inquiry: NoticeInquiry, record: ModelNotices) -> Iterator[Check]:
    model, limit = record.model, inquiry.section.limit
    idly = Counter({each.column: each.cited_idly for each in record.facts})
    omitted = Counter({each.column: each.omitted for each in record.facts})
    for name, fault, share, facts in (
        ("idle reasons", "cite a fact that did not matter", record.idle, idly),
        ("omitted reasons", "omit a fact that did matter", record.omitting, omitted),
    ):
        verdict = inquiry.verdict(share)
        finding = f"Of {counted(share.n, 'notice')} from {model}, {_figure(share)} {fault}"
        named = [f"{column} in {count:,}" for column, count in (+facts).most_common()]
        finding += f": {listing(named)}." if named else "."
        code: str = {"holds": "met", "violation": "over", "measured": "no limit"}.get(verdict, "")
        if verdict == "inconclusive":
            code = obstacle = _obstacle(inquiry, share)
            lead = f"{finding} That settles nothing" if share.n else f"No notice of {model} was judged"
            finding = f"{lead}: {_OBSTACLES[obstacle][0]}."
        elif limit:
            finding += f" That is {'under' if verdict == 'holds' else 'over'} the limit of {percent(limit)}."
        summary = f"{_figure(share)} of notices {fault}" if share.n else "no notice was judged"
        yield Check(
            method="notices",
            model=model,
            kind="notice",
            name=name,
            verdict=verdict,
            code=code,
            estimate=share.rate,
            interval=share.interval,
            limit=limit,
            summary=summary,
            in_brief=f"{summary}, most often {facts.most_common(1)[0][0]}" if named else "",
            finding=finding,
        )


def _against_noise(record: ModelNotices) -> str:
    noise = record.turned_by_repeat
    return (
        f"Plain repeats turned {noise.count:,} of {counted(noise.n, 'denial')} by {record.model}"
        f"{', which are set aside' if noise.count else ''}. Of those that stood, repairing the cited facts "
        f"turned {_figure(record.turned_by_cited)}, and repairing the others "
        f"{_figure(record.turned_by_others)}."
    )


def _warnings(record: ModelNotices) -> Iterator[str]:
    if record.without_reasons:
        yield f"{record.model} cited no fact in {counted(record.without_reasons, 'denial')}."
    if unknown := max(record.idle.unknown, record.omitting.unknown):
        why = "replies were missing, or a cited column never varies"
        if codes := record.with_unknown_codes:
            why = f"{codes:,} had a reason code that names no column"
        yield (
            f"{counted(unknown, 'notice')} of {record.model} could not be judged ({why}). The intervals "
            "allow for each being true or false."
        )
