"""How far the codes can be trusted: what was lost, what is rare, and who agrees with the coder."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

import polars as pl

from samefacts.audit.schema.codebook import NOT_STATED, CodedCue, Coding
from samefacts.comparisons.policies.coding import NOT_ASKED, Reading, readings, seen_by_models
from samefacts.comparisons.policies.figures import bounds
from samefacts.comparisons.policies.study import lens_of
from samefacts.results.coding import CodedCueRecord, CoderAgreement, CodingResult, OverallAgreement
from samefacts.results.lens import LensResult
from samefacts.runner.run import Run
from samefacts.stats.agreement import cross_table, kappa
from samefacts.stats.rates import Rate
from samefacts.tables.values import same_value
from samefacts.words import counted, listing, percent

RARE_UNDER = 10
LEAST_KAPPA = 0.6
_JUDGED_ON_CODES = (
    "The models read the documents, but their weights are fitted on the codes. Whatever the codebook leaves "
    "out looks like noise in their decisions."
)
_RETRY = (
    "Run the audit again to retry the coder's failed calls. If the documents were too long for it, lower "
    "`lens.coding.max_characters` and set `too_long: split`."
)

# A code for each of some cases.
_Codes = Mapping[int, str]


def human_codes(column: pl.Series, cue: CodedCue) -> dict[int, str]:
    """Read people's codes as the cue's levels, by case. Raise KeyError with a value that is none of them."""
    texts = (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String).str.strip_chars()
    choices = (*cue.choices, NOT_STATED) if cue.levels else cue.choices
    levels = {text: level for text in texts.unique() for level in choices if same_value(text, level)}
    return {case: levels[text] for case, text in enumerate(texts) if text}


def with_coding(result: LensResult, run: Run) -> LensResult:
    """Return the result with its account of the coding, if the audit has a codebook."""
    if (coding := lens_of(run.deployment).coding) is None:
        return result
    found = _result(run, coding)
    notes = [_JUDGED_ON_CODES] if found.shown in ("text", "both") else []
    retry = [_RETRY] if "failed" in found.causes else []
    added = {
        "coding": found,
        "findings": [*result.findings, found.summary],
        "warnings": [*_warnings(found), *result.warnings],
        "next_steps": [*retry, *result.next_steps],
        "notes": [*result.notes, *notes],
    }
    return result.model_copy(update=added)


def _result(run: Run, coding: Coding) -> CodingResult:
    first, again = readings(run, coding), readings(run, coding, replicate=1)
    coded = {case: each for case, each in first.items() if each.cause is None}
    lost = {case: each.cause for case, each in first.items() if each.cause and each.cause != NOT_ASKED}
    human = {name: human_codes(run.cases[column], coding.cues[name]) for name, column in coding.human.items()}
    cues = [
        _cue_record(family, name, cue, coded, _codes(again, name), human.get(name, {}))
        for family, members in coding.codebook.items()
        for name, cue in members.items()
    ]
    result = CodingResult(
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
    return result.model_copy(update={"summary": " ".join(_summary(result))})


def _warnings(result: CodingResult) -> Iterator[str]:
    if result.causes:
        causes = listing([f"{count:,} {cause}" for cause, count in result.causes.items()])
        yield (
            f"{len(result.uncoded_cases):,} of {counted(result.documents, 'document')} could not be coded "
            f"({causes}). They are left out of every figure, and count against a verdict as unanswered "
            "cases do."
        )
    if result.not_asked:
        yield f"The coder has not been asked about {counted(result.not_asked, 'document')}."
    for other, found in (
        ("itself", {cue.name: cue.repeat for cue in result.cues}),
        ("the human codes", {cue.name: cue.human for cue in result.cues}),
    ):
        kappas = {name: each.kappa for name, each in found.items() if each and each.kappa is not None}
        if poor := sorted((name for name in kappas if kappas[name] < LEAST_KAPPA), key=kappas.__getitem__):
            yield (
                f"The coder agrees poorly with {other} (κ, agreement beyond chance, under {LEAST_KAPPA}) on "
                f"{listing(poor)}. Weights on such a cue say little about the fact that it names. Reword it, "
                "or use a better coder."
            )
    same = [cue.name for cue in result.cues if result.coded and max(cue.counts.values()) == result.coded]
    if same:
        yield f"Every document got the same code for {listing(same)}, so no weight can be measured there."
    if rare := [cue.name for cue in result.cues if cue.rare and result.coded and cue.name not in same]:
        yield f"Rare cues have unstable weights. A level has under {RARE_UNDER} documents in {listing(rare)}."
    if torn := [f"{cue.name} ({counted(cue.conflicts, 'document')})" for cue in result.cues if cue.conflicts]:
        yield (
            f"The parts of split documents disagreed on {listing(torn)}, so the cue is empty there. Set its "
            "`combine` to say which part counts."
        )


def _codes(found: Mapping[int, Reading], name: str) -> dict[int, str]:
    return {case: each.codes[name] or NOT_STATED for case, each in found.items() if each.cause is None}


def _cue_record(
    family: str, name: str, cue: CodedCue, coded: Mapping[int, Reading], again: _Codes, human: _Codes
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
        repeat=_agreement(codes, again),
        human=_agreement(codes, human),
    )


def _agreement(codes: _Codes, others: _Codes) -> CoderAgreement | None:
    if not (both := [case for case in codes if case in others]):
        return None
    table = cross_table([codes[case] for case in both], [others[case] for case in both])
    agreed, beyond_chance = Rate(int(table.trace()), len(both)), kappa(table)
    # With no disagreement, or one side constant, the large-sample interval shrinks to a point.
    has_error = beyond_chance is not None and beyond_chance.standard_error > 1e-6
    return CoderAgreement(
        n=agreed.n,
        agreed=agreed.count,
        rate=agreed.value,
        interval=bounds(agreed.interval),
        kappa=beyond_chance.value if beyond_chance else None,
        kappa_interval=bounds(beyond_chance.interval) if beyond_chance and has_error else None,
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


def _summary(result: CodingResult) -> Iterator[str]:
    in_parts = f"; {result.split:,} went in parts" if result.split else ""
    yield (
        f"{result.coder} coded {result.coded:,} of {counted(result.documents, 'document')} on "
        f"{counted(len(result.cues), 'cue')}{in_parts}."
    )
    for other, found in (("its own second reading", result.repeat), ("the human codes", result.human)):
        if found:
            typical = (
                ""
                if found.median_kappa is None
                else f" (typically {found.median_kappa:z.2f} beyond chance, by κ)"
            )
            yield (
                f"It matched {other} of {counted(found.documents, 'document')} on {percent(found.rate)} of "
                f"codes{typical}."
            )
    if result.coded and not result.human:
        yield "No human codes were compared, so the accuracy of these model-labelled cues is unknown."
