"""Ways in which a new run can be worse although no cell's failures rose on the shared cases."""

from collections.abc import Iterator

from samefacts.audit.rules import with_nulls
from samefacts.drift.matching import Match
from samefacts.engine.records import Arm
from samefacts.pairs.design import name_of
from samefacts.pairs.findings import configuration
from samefacts.results.cells import CellRecord
from samefacts.results.run import Results
from samefacts.stats.counts import mcnemar_greater

_MOST_NAMED = 3


def unpaired_doubts(match: Match, old: Results, new: Results, *, tolerance: float) -> list[str]:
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
        worse, better, shared = _shifts(match, new, was, now) if new.kind == "compare" else (0, 0, 0)
        if (
            worse - better > tolerance * shared
            and mcnemar_greater(worse, better) * 2 * family <= match.new.audit.alpha
        ):
            yield f"gave {worse} of {shared} {arm} a worse decision or worse terms than before"


def _shifts(match: Match, cell: CellRecord, was: Arm, now: Arm) -> tuple[int, int, int]:
    """Judge each new reply as if it were the old one's twin, and the other way round."""
    judge, rank = match.new.deployment.judges[cell.rule], match.new.audit.task.rank
    before, after, asked = match.old.arm(was), match.new.arm(now), set(cell.cases)
    worse = better = shared = 0
    for case, old in before.items():
        if (there := match.cases.get(case)) in asked and old.answered and (new := after[there]).answered:
            row = with_nulls(match.new.deployment.row(there))
            worse += rank(new.decision) < rank(old.decision) or judge.compare(row, old, new) is False
            better += rank(old.decision) < rank(new.decision) or judge.compare(row, new, old) is False
            shared += 1
    return worse, better, shared
