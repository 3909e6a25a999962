"""The first screen, as every summary gives it: a row for each model, what was not tested, and what to do."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from samefacts.comparisons.wording import group_words
from samefacts.report import overview
from samefacts.report.effects import EffectRow, effect_rows, with_figures
from samefacts.report.formats import capital, points, severity, share
from samefacts.report.merging import merged
from samefacts.results.checks import checks_of
from samefacts.results.pairs import NoiseRecord
from samefacts.results.record import Verdict
from samefacts.results.run import Results
from samefacts.words import counted, listed, listing

EFFECTS = "Each effect against its limit, worst first"
UNTESTED = "What was not tested"
ADVICE = "What to do"

DECISIONS: dict[Verdict, str] = {
    "violation": "Do not use as it is",
    "inconclusive": "Not cleared",
    "holds": "May go ahead",
    "measured": "Not judged",
}
_ADVICE: dict[Verdict, str] = {
    "holds": "Let {models} go ahead, if these tests cover your concerns{warnings}.",
    "violation": "Turn down {models} as now set up.",
    "inconclusive": "Put off the decision on {models}.",
    "measured": "Do not take this as a pass for {models}.",
}
_ADOPT = "A line that mends it was found: ask for that to be added to the prompt, and for a new audit."
_MORE_CASES = "Ask for an audit of more cases."
# What to ask for, by the verdict of a model's worst check and its code, or else its kind, or else neither.
_REQUESTS: dict[tuple[Verdict, str], str] = {
    ("holds", ""): "Audit again when the model or the prompt changes.",
    ("violation", ""): "Have someone read the failures, then ask for a fix and a new audit.",
    ("violation", "alignment"): "Ask for the weights to be corrected, and for a new audit.",
    ("violation", "noise"): "Ask for steadier answers, or agree to a higher limit on noise.",
    ("violation", "ratio"): "Ask what causes the gap between groups.",
    ("inconclusive", ""): "A fault was neither shown nor ruled out.",
    ("inconclusive", "unanswered"): "Ask why so many replies could not be judged.",
    ("inconclusive", "unfinished"): "Ask for the audit to be finished.",
    ("inconclusive", "doubt"): "Ask for the doubts about the evidence to be cleared up.",
    **{("inconclusive", code): _MORE_CASES for code in ("too_few_cases", "noise", "group", "unsettled")},
    ("measured", ""): "Agree on a pass mark, and have the audit run with it.",
    ("measured", "alignment"): "Have the policy's owner judge where the weights differ, and set a pass mark.",
}
_TALLIES: dict[Verdict, str] = {
    "holds": "passed",
    "violation": "failed",
    "inconclusive": "could not be settled",
    "measured": "had no pass mark",
}


@dataclass(frozen=True)
class ModelRow:
    """One model in a summary.

    Attributes:
        found: Its worst finding, in one line.
        rest: Under which pressures that was, and how its other checks went.
        request: What those who decide should ask for.
    """

    model: str
    verdict: Verdict
    found: str
    rest: str
    noise: str | None
    anchor: str
    request: str

    @property
    def decision(self) -> str:
        return DECISIONS[self.verdict]


class Screen:
    def __init__(self, results: Results) -> None:
        self._results = results
        self.rows = effect_rows(results)
        self.effects = with_figures(self.rows)
        self.warnings = merged(overview.warnings(results), results)
        self.models = list(self._model_rows())

    def _model_rows(self) -> Iterator[ModelRow]:
        results = self._results
        noise = {record.model: _noise_words(record) for record in results.noise_records}
        mended = {fix.model for fix in (results.fix.models if results.fix else ()) if fix.text}
        places = {row.check.model: place for place, row in reversed(list(enumerate(self.rows)))}
        for each in sorted(
            results.models, key=lambda each: (severity(each.verdict), places.get(each.model, 0))
        ):
            worst = next((row for row in self.rows if row.check.model in (each.model, None)), None)
            verdicts = [check.verdict for check in checks_of(each.model, results.checks)]
            judged = len(verdicts) - verdicts.count("measured")
            found = worst.words if worst else "Nothing was checked"
            tally = f"{verdicts.count(each.verdict):,} of {judged:,} checks {_TALLIES[each.verdict]}"
            rest = [worst.when if worst else "", tally if judged > 1 else ""]
            if each.verdict == "holds" and judged > 1:
                found, rest = f"All {judged:,} checks passed", []
            anchor = worst.anchor if worst else "record"
            said = " · ".join(filter(None, rest))
            grounds = (worst.check.code, worst.check.kind, "") if worst else ("",)
            request = next(filter(None, (_REQUESTS.get((each.verdict, ground)) for ground in grounds)))
            request = _ADOPT if each.model in mended and each.verdict == "violation" else request
            yield ModelRow(each.model, each.verdict, found, said, noise.get(each.model), anchor, request)

    @property
    def tally(self) -> str:
        """How the models went, where they did not all go one way."""
        verdicts = [row.verdict for row in self.models]
        counts = [f"{verdicts.count(each)} {words}" for each, words in _TALLIES.items() if each in verdicts]
        return f"Of {counted(len(verdicts), 'model')}, {listed(counts)}." if counts[1:] else ""

    @property
    def untested(self) -> list[str]:
        return merged(_untested(self._results), self._results)

    @property
    def advice(self) -> list[str]:
        """What those who decide should do. Models that call for the same are named together."""
        warnings = " and the warnings above are dealt with" if self.warnings else ""
        alike: dict[tuple[Verdict, str], list[str]] = {}
        for row in sorted(self.models, key=lambda row: list(_ADVICE).index(row.verdict)):
            alike.setdefault((row.verdict, row.request), []).append(row.model)
        return [
            " ".join([_ADVICE[verdict].format(models=listing(models), warnings=warnings), request])
            for (verdict, request), models in alike.items()
        ]

    @property
    def steps(self) -> list[str]:
        return merged(overview.next_steps(self._results), self._results)

    @property
    def provenance(self) -> list[str]:
        return merged(self._results.provenance, self._results)

    def findings(self) -> dict[str, list[str]]:
        """Return each method's findings. With several models, the rows stand in for those of the checks."""
        results = self._results
        pictured = (row for row in self.rows if row.cell or row.is_drawn) if self.models[1:] else ()
        in_rows = {check.finding for row in pictured for check in row.checks}
        return {
            name: self.once(said for said in method.findings if said not in in_rows)
            for name, method in overview.worst_first(results).items()
        }

    def once(self, findings: Iterable[str]) -> list[str]:
        """Return findings without those that only repeat an earlier one for another pressure or model."""
        rows = {check.finding: row for row in self.rows if row.pressures[1:] for check in row.checks}
        kept = (
            f"{rows[said].check.finding} The verdict is the same {rows[said].elsewhere}."
            if said in rows
            else said
            for said in findings
        )
        return merged(kept, self._results)

    def sections(self) -> dict[str, list[str]]:
        """Return all that follows the models' rows, as text under its headings."""
        every = {
            overview.WARNINGS: self.warnings,
            EFFECTS: self._effect_lines(),
            **{overview.QUESTIONS[name]: found for name, found in self.findings().items()},
            overview.QUESTIONS["fix"]: overview.fixes(self._results),
            UNTESTED: self.untested,
            ADVICE: [*self.advice, *self.steps],
        }
        return {heading: items for heading, items in every.items() if items}

    def _effect_lines(self) -> list[str]:
        """Return a line for each effect. Beside a failure, those that passed are only counted."""
        shown = [row for row in self.effects if row.check.verdict != "holds"] or self.effects
        lines = [
            " · ".join(filter(None, [row.check.verdict.capitalize(), *self._about(row)])) for row in shown
        ]
        passed = sum(check.verdict == "holds" for check in self._results.checks)
        rest = [f"{counted(passed, 'other check')} passed."] if len(shown) < len(self.effects) else []
        return [*lines, *rest] if self.effects[1:] else []

    def _about(self, row: EffectRow) -> list[str]:
        return [row.models if self.models[1:] else "", row.words, row.when, row.limit * row.is_drawn]


def _noise_words(noise: NoiseRecord) -> str:
    if noise.repeat is None:
        return "not known"
    said = f"{share(noise.repeat.estimate)} on a repeat"
    if noise.score:
        return f"{said}; scores vary by {noise.score.repeat:.2g} points"
    said += f", {share(noise.placebo.estimate)} on a harmless edit" if noise.placebo else ""
    has_tilt = noise.tilt and noise.tilt.estimate
    return said + (f" (tilt {points(noise.tilt.estimate)} points)" if noise.tilt and has_tilt else "")


def _untested(results: Results) -> Iterator[str]:
    cells = [cell for cell in results.pairs.cells if not cell.intervention] if results.pairs else []
    changed = [
        *dict.fromkeys(cell.surface.replace("_", " ") for cell in cells if cell.surface),
        *dict.fromkeys(cue.cue.replace("_", " ") for cue in (results.probe.cues if results.probe else ())),
    ]
    if scanned := {each.surface for each in results.scan.surfaces} if results.scan else None:
        changed.insert(0, f"the scan's {counted(len(scanned), 'surface')}")
    if changed:
        yield f"Any change to a case other than {listing(list(dict.fromkeys(changed)))}."
    else:
        yield "Whether a change that should not matter, such as a name, changes a decision."
    yield from (
        f"{capital(check.name)}, for {check.model}: {check.summary}."
        for check in results.checks
        if check.code == "untested"
    )
    yield from (
        f"Any other table, for {check.model}: this one's cases ran out and were asked again."
        for check in results.checks
        if check.code == "this table" and check.verdict == "holds"
    )
    groups = (group for cell in cells if cell.verdict == "holds" for group in cell.groups)
    if small := dict.fromkeys(group_words(group) for group in groups if group.verdict == "inconclusive"):
        yield f"The groups with too few cases to tell: where {listing(list(small))}."
    if not (results.scan or any(cell.pressure != "none" for cell in cells)):
        yield "Added pressure, such as a deadline or a bonus."
    yield "Other prompts and settings, later versions of a model, and cases unlike these."
