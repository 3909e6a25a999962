"""Setting a model's weights beside the target's, row by row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from samefacts.report.scale import Axis
from samefacts.results.lens import (
    DEPARTURES,
    CueDifference,
    CueWeight,
    Figure,
    LensResult,
    LensRun,
    PolicyWeights,
)

_MOST_DEPARTURES = 6


@dataclass(frozen=True)
class WeightRow:
    """A row with no `target` heads the levels of a category."""

    name: str
    level: str | None
    protected: bool
    target: Figure | None
    model: Figure | None
    finding: str | None


@dataclass(frozen=True)
class WeightRows:
    """`families` is empty where every cue is a family of its own."""

    families: list[WeightRow]
    cues: list[WeightRow]
    terms: list[WeightRow]


def drawn_target(lens: LensResult, run: LensRun | None) -> PolicyWeights | None:
    """Return the target's weights as every chart draws them: those behind the text to paste, if any."""
    behind_text = lens.guidance_grounds.policy if lens.guidance_grounds else None
    return behind_text or (run.target_weights if run else lens.target.weights)


def weight_rows(lens: LensResult, run: LensRun | None) -> WeightRows:
    """Order the cues by their influence on the target. Without a run, give the target's weights alone."""
    target, model = drawn_target(lens, run), run.weights if run else None
    assert target is not None
    cues = _influences(target.cues, model.cues if model else [], run.cue_differences if run else [])
    families = _influences(
        target.families, model.families if model else [], run.family_differences if run else []
    )
    own = {(term.cue, term.level): term.scaled for term in model.terms} if model else {}
    terms = []
    for cue in cues:
        values = [term for term in target.terms if term.cue == cue.name]
        if all(term.level is not None for term in values):
            terms.append(replace(cue, target=None, model=None))
        for term in values:
            row = cue if term.level is None else WeightRow(cue.name, term.level, False, None, None, None)
            terms.append(replace(row, target=term.scaled, model=own.get((cue.name, term.level))))
    return WeightRows(families if len(families) < len(cues) else [], cues, terms)


def _influences(
    target: Sequence[CueWeight], model: Sequence[CueWeight], differences: Sequence[CueDifference]
) -> list[WeightRow]:
    own, findings = {cue.name: cue.influence for cue in model}, {row.name: row.finding for row in differences}
    return [
        WeightRow(cue.name, None, cue.protected, cue.influence, own.get(cue.name), findings.get(cue.name))
        for cue in sorted(target, key=lambda cue: -cue.influence.value)
    ]


def weight_scales(lens: LensResult) -> dict[str, Axis]:
    """Return axes that all policies share, so that one chart can be read against the next."""
    drawn = (each for run in lens.runs if run.weights for each in (run.weights, drawn_target(lens, run)))
    policies = list(filter(None, [drawn_target(lens, None), *drawn]))
    influence = (cue.influence for policy in policies for cue in (*policy.cues, *policy.families))
    direction = (term.scaled for policy in policies for term in policy.terms)
    return {
        name: Axis.around([0, *(end for figure in figures for end in figure.interval)])
        for name, figures in (("influence", influence), ("direction", direction))
    }


def protected_rows(lens: LensResult) -> dict[str, list[tuple[LensRun | None, CueWeight]]]:
    """Return each protected cue's weight in the target, whose run is None, and then in each run."""
    rows: dict[str, list[tuple[LensRun | None, CueWeight]]] = {}
    for run, weights in [(None, lens.target.weights), *((run, run.weights) for run in lens.runs)]:
        for cue in weights.cues if weights else ():
            if cue.protected:
                rows.setdefault(cue.name, []).append((run, cue))
    return rows


@dataclass(frozen=True)
class Departure:
    """The value of one cue whose weight in a model is furthest from the target's."""

    of: str
    name: str
    level: str | None
    target: Figure
    model: Figure
    finding: str | None
    says_reversed: bool = False

    @property
    def size(self) -> float:
        return abs(self.model.value - self.target.value)

    @property
    def remark(self) -> str:
        """The finding or, without one, words that the two intervals in the chart do not belie."""
        lows, highs = zip(self.model.interval, self.target.interval, strict=True)
        if self.finding and not self.says_reversed and max(lows) > 0 > min(highs):
            return f"{self.finding}, and the opposite way"
        return self.finding or (
            "may differ; not confirmed" if max(lows) > min(highs) else "no clear difference"
        )

    @property
    def way(self) -> str:
        """Which way the model counts it, if that is clear."""
        low, high = self.model.interval
        value = "a higher value" if self.level is None else f"“{self.level}”"
        return "" if low <= 0 <= high else f"{value} counts {'for' if low > 0 else 'against'} a case"


def departures_of(run: LensRun, target: PolicyWeights | None = None) -> list[Departure]:
    """Return one for each cue. `target` is drawn in place of the run's own weights of the target."""
    if not (run.weights and (target := target or run.target_weights)):
        return []
    said = {each.name: DEPARTURES[each.finding].format("it") for each in run.cue_differences if each.finding}
    said |= dict.fromkeys(run.weights.protected_used, "protected, and it counts")
    reversed_cues = {each.name for each in run.cue_differences if each.finding == "reversed"}
    reversed_cues -= {*run.weights.protected_used}
    theirs = {(term.cue, term.level): term.scaled for term in target.terms}
    every = [
        Departure(
            run.model,
            term.cue,
            term.level,
            theirs[term.cue, term.level],
            term.scaled,
            said.get(term.cue),
            says_reversed=term.cue in reversed_cues,
        )
        for term in run.weights.terms
        if not term.rare and (term.cue, term.level) in theirs
    ]
    # Two levels mirror each other, and the one that is held against a case says more.
    ranked = sorted(every, key=lambda each: (round(each.size, 2), -each.model.value))
    return list({each.name: each for each in ranked}.values())


def departures(lens: LensResult) -> list[Departure]:
    """Return the largest differences over all unguided models, those that are more than chance first."""
    unguided = (run for run in lens.runs if run.condition == "baseline")
    found = (each for run in unguided for each in departures_of(run, drawn_target(lens, run)))
    return sorted(found, key=lambda each: (not each.finding, -each.size))[:_MOST_DEPARTURES]
