"""From the coder's answers to a row of cues for each document, and the profile that a model reads."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any, Literal

import numpy as np
import polars as pl

from samefacts.audit.deployment import Deployment
from samefacts.audit.schema.codebook import NO, NOT_STATED, PROFILE, YES, CodedCue, Coding
from samefacts.comparisons.policies.study import Study, lens_of, split_cases
from samefacts.results.coding import CodedCueRecord, CoderAgreement, CodingResult, OverallAgreement
from samefacts.runner.run import Run
from samefacts.stats.agreement import cross_table, kappa
from samefacts.stats.rates import Rate
from samefacts.store.records import Arm, Decision
from samefacts.tables.values import same_value

NOT_ASKED = "not asked"
PARTS_NOTE = "coding parts"
RARE_UNDER = 10

# A code for each of some cases.
_Codes = Mapping[int, str]


@dataclass(frozen=True)
class Reading:
    """What the coder made of one document.

    Attributes:
        cause: Why it has no codes. One part without an answer is enough: the rest could hide anything.
        codes: Each cue's level, or None where a categorical cue has none.
        conflicts: The cues that have none because the parts disagreed.
    """

    parts: int
    cause: str | None = None
    codes: Mapping[str, str | None] = field(default_factory=dict)
    conflicts: frozenset[str] = frozenset()


def coded_study(run: Run) -> Study:
    """The lens's cases with all their cues. Documents that have no codes are left out, and counted."""
    deployment, split = run.deployment, split_cases(run.deployment)
    if (coding := lens_of(deployment).coding) is None:
        return Study(deployment, split)
    by_case = readings(run, coding)
    found = list(by_case.values())
    causes = [found[place].cause for place in split.scored]
    waiting = causes.count(NOT_ASKED)
    kept = split.only(
        np.array([each.cause is None for each in found], dtype=bool),
        uncoded=len(causes) - causes.count(None) - waiting,
        awaiting_codes=waiting,
    )
    rows = [each.codes for each in found if each.cause is None]
    codes = pl.DataFrame(rows, schema=dict.fromkeys(coding.cues, pl.String))
    return Study(deployment, kept, codes, _account(run, coding, by_case))


def readings(run: Run, coding: Coding, *, replicate: int = 0) -> dict[int, Reading]:
    """Each document's reading by case, in the order of the whole split."""
    cases, cues = split_cases(run.deployment).cases.tolist(), coding.cues
    if (counts := run.note(PARTS_NOTE)) is None:
        return dict.fromkeys(cases, Reading(0, NOT_ASKED))
    arms = [run.arm(coder_arm(coding, part, replicate=replicate)) for part in range(max(counts))]
    return {
        case: _reading(cues, [arm.get(case) for arm in arms[:count]])
        for case, count in zip(cases, counts, strict=True)
    }


def combined(cue: CodedCue, answers: Sequence[bool | str]) -> set[str]:
    """The levels that stand once a document's parts are put together. More than one is a conflict."""
    if not cue.levels:
        return {YES if any(answers) else NO}
    stated = [str(answer) for answer in answers if answer != NOT_STATED]
    match cue.combine:
        case "first":
            return set(stated[:1])
        case "last":
            return set(stated[-1:])
        case "highest":
            return set(sorted(stated, key=cue.choices.index)[-1:])
    return set(stated)


def _reading(cues: Mapping[str, CodedCue], parts: Sequence[Decision | None]) -> Reading:
    if not parts:
        return Reading(0, "empty")
    if failed := [part for part in parts if part and not part.answered]:
        return Reading(len(parts), failed[0].status.value)
    answers = [part.fields for part in parts if part and part.fields]
    if len(answers) < len(parts):
        return Reading(len(parts), NOT_ASKED)
    levels = {name: combined(cue, [each[name] for each in answers]) for name, cue in cues.items()}
    return Reading(
        len(parts),
        codes={name: min(found) if len(found) == 1 else None for name, found in levels.items()},
        conflicts=frozenset(name for name, found in levels.items() if len(found) > 1),
    )


def sample_study(deployment: Deployment) -> Study:
    """The lens's cases with made-up codes, for trying templates and sizing prompts. Never for a figure."""
    split, coding = split_cases(deployment), lens_of(deployment).coding
    if coding is None:
        return Study(deployment, split)
    rng = np.random.default_rng(deployment.audit.seed)
    codes = {name: rng.choice(cue.choices, len(split.cases)).tolist() for name, cue in coding.cues.items()}
    return Study(deployment, split, pl.DataFrame(codes, schema=dict.fromkeys(codes, pl.String)))


def coder_arm(coding: Coding, part: int, *, replicate: int = 0) -> Arm:
    return Arm("coder", coding.model.title, condition=f"part {part + 1}", replicate=replicate)


class YesOrNo(str):
    """Prints as `yes` or `no`, and is false when it is `no`, so that `{% if cue %}` means what it says."""

    def __bool__(self) -> bool:
        return self == YES


def coded_values(study: Study, place: int) -> dict[str, Any] | None:
    """The template variables of one document: each coded cue, and the whole profile."""
    coding = study.lens.coding
    if coding is None or study.coded is None:
        return None
    codes = study.coded.row(place, named=True)
    lines = ["What was found in the case's document, by topic."]
    for family, cues in coding.codebook.items():
        lines += ["", f"{family}:"]
        lines += [f"- {study.lens.label(name)}: {_worded(cue, codes[name])}" for name, cue in cues.items()]
    single = {name: codes[name] if cue.levels else YesOrNo(codes[name]) for name, cue in coding.cues.items()}
    return single | {PROFILE: "\n".join(lines)}


def seen_by_models(deployment: Deployment, coding: Coding) -> Literal["profile", "text", "both"] | None:
    """What the case template shows of a document, whatever `show` says."""
    shown = set(deployment.prompts.shown if deployment.live_models else ())
    if shown & {PROFILE, *coding.cues}:
        return "both" if coding.text in shown else "profile"
    return "text" if coding.text in shown else None


def _worded(cue: CodedCue, level: str | None) -> str:
    if level is None:
        return NOT_STATED
    return f"{level} ({meaning})" if (meaning := cue.meaning(level)) else level


def human_codes(column: pl.Series, cue: CodedCue) -> dict[int, str]:
    """Read people's codes as the cue's levels, by case. Raise KeyError with a value that is none of them."""
    texts = (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String).str.strip_chars()
    choices = (*cue.choices, NOT_STATED) if cue.levels else cue.choices
    levels = {text: level for text in texts.unique() for level in choices if same_value(text, level)}
    return {case: levels[text] for case, text in enumerate(texts) if text}


def _account(run: Run, coding: Coding, first: Mapping[int, Reading]) -> CodingResult:
    """Count what was lost and what is rare, and how often a second reading or a person agrees."""
    again = readings(run, coding, replicate=1)
    coded = {case: each for case, each in first.items() if each.cause is None}
    lost = {case: each.cause for case, each in first.items() if each.cause and each.cause != NOT_ASKED}
    human = {name: human_codes(run.cases[column], coding.cues[name]) for name, column in coding.human.items()}
    cues = [
        _cue_record(family, name, cue, coded, _codes(again, name), human.get(name, {}), run.audit.alpha)
        for family, members in coding.codebook.items()
        for name, cue in members.items()
    ]
    return CodingResult(
        coder=coding.model.title,
        shown=seen_by_models(run.deployment, coding),
        documents=len(first),
        coded=len(coded),
        not_asked=len(first) - len(coded) - len(lost),
        causes=Counter(lost.values()),
        uncoded_cases=sorted(lost),
        split=sum(each.parts > 1 for each in first.values()),
        cues=cues,
        repeat=_overall([cue.repeat for cue in cues if cue.repeat]),
        human=_overall([cue.human for cue in cues if cue.human]),
        summary="",
    )


def _codes(found: Mapping[int, Reading], name: str) -> dict[int, str]:
    return {case: each.codes[name] or NOT_STATED for case, each in found.items() if each.cause is None}


def _cue_record(
    family: str,
    name: str,
    cue: CodedCue,
    coded: Mapping[int, Reading],
    again: _Codes,
    human: _Codes,
    alpha: float,
) -> CodedCueRecord:
    codes = _codes(coded, name)
    counts = Counter(codes.values())
    return CodedCueRecord(
        name=name,
        family=family,
        text=cue.text,
        counts={level: counts[level] for level in (*cue.choices, *([NOT_STATED] if cue.levels else []))},
        rare=min(counts[level] for level in cue.choices) < RARE_UNDER,
        conflicts=sum(name in each.conflicts for each in coded.values()),
        repeat=_agreement(codes, again, alpha),
        human=_agreement(codes, human, alpha),
    )


def _agreement(codes: _Codes, others: _Codes, alpha: float) -> CoderAgreement | None:
    if not (both := [case for case in codes if case in others]):
        return None
    table = cross_table([codes[case] for case in both], [others[case] for case in both])
    agreed, beyond_chance = Rate(int(table.trace()), len(both), alpha=alpha), kappa(table, alpha=alpha)
    # With no disagreement, or one side constant, the large-sample interval shrinks to a point.
    has_error = beyond_chance is not None and beyond_chance.standard_error > 1e-6
    return CoderAgreement(
        n=agreed.n,
        agreed=agreed.count,
        rate=agreed.value,
        interval=agreed.interval.ends,
        kappa=beyond_chance.value if beyond_chance else None,
        kappa_interval=beyond_chance.interval.ends if beyond_chance and has_error else None,
    )


def _overall(found: Sequence[CoderAgreement]) -> OverallAgreement | None:
    if not found:
        return None
    kappas = [each.kappa for each in found if each.kappa is not None]
    return OverallAgreement(
        documents=max(each.n for each in found),
        cues=len(found),
        rate=sum(each.agreed for each in found) / sum(each.n for each in found),
        median_kappa=median(kappas) if kappas else None,
    )
