"""The first screen, as every summary gives it: a row for each model, what was not tested, and what to do."""

from collections.abc import Iterator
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
    "measured": "No pass mark",
}
_ADVICE: dict[Verdict, str] = {
    "holds": "Let {models} go ahead, if these tests cover your concerns{warnings}. "
    "Audit again when the model or the prompt changes.",
    "violation": "Do not rely on {models} with this configuration. "
    "Have someone read the failures, and ask for a fix and a new audit.",
    "inconclusive": "Put off the decision on {models}. A fault was neither shown nor ruled out.",
    "measured": "Do not take this as a pass for {models}. "
    "Agree on a pass mark, and have the audit run with it.",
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
    """

    model: str
    verdict: Verdict
    found: str
    rest: str
    noise: str | None
    anchor: str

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
        for each in sorted(results.models, key=lambda each: severity(each.verdict)):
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
            yield ModelRow(each.model, each.verdict, found, said, noise.get(each.model), anchor)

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
        """What those who decide should do, for the models with each verdict."""
        warnings = " and the warnings above are dealt with" if self.warnings else ""
        return [
            words.format(models=listing(models), warnings=warnings)
            for verdict, words in _ADVICE.items()
            if (models := [row.model for row in self.models if row.verdict == verdict])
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
            name: merged((said for said in method.findings if said not in in_rows), results)
            for name, method in overview.worst_first(results).items()
        }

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
        yield "Added pressure, such as a deadline or a target."
    yield "Other prompts and settings, later versions of a model, and cases unlike these."
