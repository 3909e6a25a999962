"""How far a cell's rate moves when the run is repeated with small changes."""

from typing import Literal

from samefacts.results.cells import CellName
from samefacts.results.record import Bounds, Record
from samefacts.stats.cells import Verdict

Check = Literal["temperature", "seed", "option order"]


class Rerun(Record):
    label: str
    n: int
    violations: int
    unanswered: int
    rate: float
    interval: Bounds
    favourable_rate: float | None
    """The share of base and twin replies with the best decision."""
    verdict: Verdict
    """Of this rerun alone. It has no part in the audit's verdict."""


class RobustnessRecord(CellName):
    """One check of one cell. Every rerun uses the same cases."""

    check: Check
    cell_verdict: Verdict
    reruns: list[Rerun]
    span: float
    """The highest violation rate less the lowest."""
    sd: float | None
    favourable_span: float
