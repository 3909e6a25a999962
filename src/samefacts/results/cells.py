"""One cell's counts and verdict."""

from typing import Literal

from samefacts.results.record import Bounds, Record
from samefacts.stats.cells import Cause, CellVerdict, Reason
from samefacts.store.records import Arm


class CellName(Record):
    model: str
    rule: str
    surface: str
    twin: str
    pressure: str
    intervention: str | None


class ByArm(Record):
    base: int
    twin: int


class Arms(Record):
    """Where a cell's rows are in the decisions table."""

    base: Arm
    twin: Arm
    repeat: Arm | None


class PaperTest(Record):
    """The paper's own test: violations against the reversed control, Holm-adjusted."""

    p: float
    violation: bool


class CellRecord(CellName):
    kind: Literal["require", "compare"]
    n: int
    """The distinct cases that the rule covers; under `compare`, those in which something could get worse."""
    effective_n: float
    """What `n` is worth once clusters are allowed for."""
    violations: int
    """`require`: the base passes and the twin fails. `compare`: the rule fails between them."""
    reversed: int
    """The same with the arms exchanged."""
    both: int
    unanswered: ByArm
    """Replies that were no decision, or that the rule could not judge."""
    unanswered_causes: dict[str, int]
    unanswered_repeats: int
    """`compare`: pairs with no repeat to set against, as in a log with one run of each case."""
    rate: float
    interval: Bounds
    """Wilson's, for `rate`."""
    net: float
    """The twin's excess of failures over the control's, as a share of `n`."""
    net_interval: Bounds
    failures: ByArm
    """`require`: each arm's. `compare`: against the repeat (`base`) and against the twin (`twin`)."""
    base_interval: Bounds
    twin_interval: Bounds
    favourable: ByArm
    """Replies with the best decision."""
    lost: int
    """Twins with a worse decision than their base. Under `require`, those that still keep the rule."""
    gained: int
    p: float
    """Adjusted for the number of cells. Cells with an intervention form their own family."""
    verdict: CellVerdict
    cause: Cause | None
    exceeds_tolerance: bool
    """For a violation, whether its lower limit is above the tolerance."""
    reason: Reason | None
    """Why the cell is inconclusive."""
    more_cases: int | None
    stopped_early: bool
    """The early-stopping rule decided, so the intervals are only descriptive."""
    paper_test: PaperTest
    finding: str
    skipped: dict[str, int]
    """Covered cases that were passed over, by cause."""
    arms: Arms
    cases: list[int]
    """The rows of the cases table, from 0, that the verdict rests on."""
    violating_cases: list[int]
    failing_cases: list[int]
    """Those with any failure, in either arm."""


class ChangeRecord(CellName):
    """How a cell's failures moved against another configuration, on the same cases."""

    n: int
    unanswered: int
    failed_before: int
    failed_after: int
    newly_failed: int
    newly_fixed: int
    change: float
    """(newly failed − newly fixed) / n."""
    interval: Bounds
    p: float
    stopped_early: bool
