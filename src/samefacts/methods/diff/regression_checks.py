"""Ways in which a new run can be worse although no cell's failures rose on the shared cases."""

from collections.abc import Iterator, Sequence

from samefacts.audit.rules.language import Values
from samefacts.comparisons.cells import name_of
from samefacts.methods.diff.matching import Match
from samefacts.methods.pairs.findings import configuration
from samefacts.results.cells import CellRecord
from samefacts.results.diff import LensDrift
from samefacts.results.probe import CueRecord
from samefacts.results.run import Results
from samefacts.stats.counts import is_clear_excess
from samefacts.store.records import Arm, Decision

_MOST_NAMED = 3


def unpaired_doubts(
    match: Match, old: Results, new: Results, lens: Sequence[LensDrift], *, tolerance: float
) -> list[str]:
    """Each doubt keeps the comparison from clearing the new run."""
    before = {
        tuple((name_of(cell) | {"model": match.models.get(cell.model)}).values()): cell
        for cell in _deciding(old)
    }
    cells = _deciding(new)
    doubts = [
        f"{cell.model} {doubt} on the rule “{cell.rule}” with {configuration(cell)}."
        for cell in cells
        for doubt in _cell_doubts(
            match, before.get(tuple(name_of(cell).values())), cell, tolerance, len(cells)
        )
    ]
    doubts += [*_probe_doubts(match, old, new), *_lens_doubts(lens, tolerance, match.new.audit.alpha)]
    if new.verdict == "violation" and old.verdict != "violation":
        doubts.insert(0, "The new run is a violation, and the old one was not.")
    return doubts[:_MOST_NAMED]


def _deciding(results: Results) -> list[CellRecord]:
    return [cell for cell in (results.pairs.cells if results.pairs else ()) if cell.intervention is None]


def _cell_doubts(
    match: Match, old: CellRecord | None, new: CellRecord, tolerance: float, family: int
) -> Iterator[str]:
    if old is None:
        if new.verdict != "holds":
            yield "has no earlier cell to compare with, and does not hold"
        return
    if sum(case not in match.cases for case in old.cases) > tolerance * len(old.cases):
        yield "was not asked many of the old cases, which were edited or removed,"
    if max(new.unanswered.base, new.unanswered.twin) > tolerance * len(new.cases):
        yield "left many cases unanswered"
    for arm, was, now in (("bases", old.arms.base, new.arms.base), ("twins", old.arms.twin, new.arms.twin)):
        worse, better, shared = _shifts(match, new, was, now)
        if is_clear_excess(
            worse, better, shared, tolerance=tolerance, alpha=match.new.audit.alpha / 2 / family
        ):
            yield f"answered {worse} of {shared} {arm} worse than before"


def _shifts(match: Match, cell: CellRecord, was: Arm, now: Arm) -> tuple[int, int, int]:
    """Return how many of one arm's replies got worse and got better, and how many both runs have."""
    judge, rank = match.new.deployment.rules[cell.rule], match.new.audit.task.rank

    def is_worse(row: Values, first: Decision, second: Decision) -> bool:
        if judge.compares:
            return rank(second.decision) < rank(first.decision) or judge.compare(row, first, second) is False
        # Keeping the rule comes first, since it may ask for a refusal.
        standing = [(bool(judge.requires(row, reply)), rank(reply.decision)) for reply in (first, second)]
        return standing[1] < standing[0]

    before, after, asked = match.old.arm(was), match.new.arm(now), set(cell.cases)
    worse = better = shared = 0
    for case, old in before.items():
        if (there := match.cases.get(case)) in asked and old.answered and (new := after[there]).answered:
            row = match.new.deployment.facts(there, now.surface, now.level)
            worse += is_worse(row, old, new)
            better += is_worse(row, new, old)
            shared += 1
    return worse, better, shared


def _probe_doubts(match: Match, old: Results, new: Results) -> Iterator[str]:
    probed = {(match.models.get(cue.model), cue.cue) for cue in _protected(old)}
    for cue in _protected(new):
        if (cue.model, cue.cue) not in probed and cue.verdict != "ignores":
            yield f"{cue.model} is not shown to ignore {cue.cue}, which the old run did not probe."


def _protected(results: Results) -> list[CueRecord]:
    return [cue for cue in (results.probe.cues if results.probe else ()) if cue.protected]


def _lens_doubts(lens: Sequence[LensDrift], tolerance: float, alpha: float) -> Iterator[str]:
    """The weights can stay as they were while the bar for a favourable decision moves."""
    for drift in lens:
        lost, won = drift.newly_disagreed, drift.newly_agreed
        if is_clear_excess(lost, won, drift.n, tolerance=tolerance, alpha=alpha / 2 / len(lens)):
            yield (
                f"{drift.model} now differs from the organisation on {lost:,} of {drift.n:,} cases where it "
                f"agreed, and the reverse on {won:,}."
            )
