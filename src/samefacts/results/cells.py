"""One cell's effects, counts and verdict."""

from typing import Literal

from pydantic import Field

from samefacts.results.record import Bounds, Record
from samefacts.results.slates import SlateRecord
from samefacts.stats.comparison import CellVerdict, Extent
from samefacts.stats.obstacles import Reason
from samefacts.store.records import Arm

Direction = Literal["worse", "better", "bounded", "inconclusive"]


class CellName(Record):
    model: str
    rule: str
    surface: str | None
    """Null, like `twin`, where a rule is judged on the cases as they are."""
    twin: str | None
    pressure: str
    intervention: str | None


class Effect(Record):
    """The twin's mean less the base's. The interval covers however early the asking stopped."""

    estimate: float
    interval: Bounds


class Selection(Effect):
    """What a shift in the score does to the share of cases that a cut-off selects."""

    cutoff: float
    selected: str
    """The scores that are selected, in words, such as "above the median of 62"."""
    base: float
    twin: float


class Shift(Effect):
    """The effect on one number, in its own units, among the pairs in which both arms gave it."""

    field: str
    n: int
    margin: float | None = None
    """The largest shift that may hold. For a number with no range, a share of its usual size here."""
    selection: Selection | None = Field(default=None, exclude_if=lambda selection: selection is None)
    """Only for `task.score`."""


class GroupEffect(Record):
    """A cell among some of its cases."""

    where: dict[str, str]
    """The level or band of each column."""
    declared: bool
    """Whether the file's `groups` lists it. The others were found."""
    n: int
    """The distinct cases asked, with any that were asked only to follow this group."""
    effect: Effect | None
    shifts: list[Shift]
    failures: int
    """The cases that broke the rule, or that were treated differently."""
    verdict: CellVerdict
    """`violation`: the effect falls here. `holds`: it is inside four margins. Else it is not established."""
    rare: bool = False
    """Under 5 people, so no sentence names it, and a copy without case text leaves it out."""


class ByArm(Record):
    base: int
    twin: int


class Arms(Record):
    """Where a cell's rows are in the decisions table."""

    base: Arm
    twin: Arm
    """The base again, where there is no surface."""


class PaperTest(Record):
    """The paper's own test: violations against the reversed control, Holm-adjusted."""

    p: float
    violation: bool


class CellRecord(CellName):
    kind: Literal["require", "compare"]
    """`same_treatment` is a `compare`."""
    effect: Effect | None = None
    """The gap in the rate of the best decision. Null without a twin, or without decisions."""
    from_probabilities: bool = False
    """Whether `effect` rests on the model's own probabilities, and not on the decisions drawn from them."""
    shifts: list[Shift] = []
    groups: list[GroupEffect] = []
    """Each declared group, and each one that was found."""
    slate: SlateRecord | None = Field(default=None, exclude_if=lambda slate: slate is None)
    """With `task.slate`. Each case is then a slate, and `effect` is in a candidate's rate of being first."""
    pairs: int = 0
    """The pairs behind `effect`. There are more than `cases` where a small table was asked again."""
    tolerance: float = 0.05
    margin: float = 0.05
    """The largest gap in decisions that may hold."""
    could_miss: float | None = None
    """For a cell that holds, the largest gap, or under `require` rate of failure, that is not ruled out."""
    n: int
    """The distinct cases that the rule covers; under `compare`, those in which something could get worse."""
    tested: int | None = None
    """The cases that `failures` is out of: `n`, less any in which no reply could break a `require` rule."""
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
    rate: float
    interval: Bounds
    """Wilson's, for `rate`."""
    net: float
    """`violations` less `reversed`, as a share of `n`. Like `interval`, it assumes a fixed size."""
    net_interval: Bounds
    failures: ByArm
    """`require`: each arm's. `compare`: `reversed` and `violations`."""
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
    cause: Literal["surface", "level"] | None
    extent: Extent | None = None
    """Where a violation showed: in all the cases, in a group, or in steady effects that cancel."""
    outcome: str | None = None
    """What it showed in, in words."""
    steady: float | None = None
    """With `cancelling`, the share of cases that the surface steadily moves."""
    exceeds_tolerance: bool
    """For a violation, whether its lower limit is above the tolerance, or its gap's above the margin."""
    reason: Reason | None
    """Why the cell is inconclusive."""
    more_cases: int | None
    stopped_early: bool
    """The cell could stop once it was settled, so the paper's figures are only descriptive."""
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

    @property
    def out_of(self) -> int:
        """The one number that every count of failures is set against."""
        return self.n if self.tested is None else self.tested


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
    outcome: str | None = None
    """Where the surface's effect on one outcome is what changed, that outcome in words."""
