"""What changed between two runs."""

from typing import Literal

from samefacts.results.cells import ChangeRecord, Direction, Effect, GroupEffect, Shift
from samefacts.results.lens import ScoreChange
from samefacts.results.rates import GroupName, SeriesKind
from samefacts.results.record import Bounds, Record
from samefacts.stats.comparison import CellVerdict
from samefacts.stats.obstacles import Reason

DriftVerdict = Literal["regression", "inconclusive", "no regression"]


class ArmChange(Record):
    """One arm's replies after a change, less those before. One that mends a broken rule has not moved."""

    n: int
    verdict: CellVerdict
    """`holds`: every outcome is shown to have stayed inside its margin. `violation`: one moved."""
    outcome: str | None
    """What it moved in, in words."""
    effect: Effect | None
    shifts: list[Shift]
    group: GroupEffect | None
    """The cases that the move falls on, where they were found."""
    reason: Reason | None
    finding: str


class CellDrift(ChangeRecord):
    """A cell in the new run against the old.

    A probed protected cue is a cell too, under the rule `probe`: a case fails when the cue moves it.
    """

    direction: Direction
    """`bounded` and `better`: harm to either arm, and any growth of the effect, is ruled out."""
    bases: ArmChange
    twins: ArmChange | None
    cases_needed: int | None
    """For an inconclusive cell, about how many shared cases would settle it, if more would."""
    finding: str


class WeightMove(Record):
    cue: str
    level: str | None
    """Null for a number. A value that few people hold is not named."""
    before: float
    after: float
    change: float
    interval: Bounds
    p: float
    """Holm-adjusted."""
    moved: bool


class LensDrift(Record):
    """One model's baseline, on the cases that got a decision in both runs."""

    model: str
    n: int
    favourable_before: float | None
    favourable_after: float | None
    newly_disagreed: int
    """Cases decided as the organisation did in the old run, and otherwise in the new."""
    newly_agreed: int
    cosine: ScoreChange | None
    score_correlation: ScoreChange | None
    weights: list[WeightMove]
    direction: Direction
    """Of its alignment."""
    gates: bool
    """Whether that bears on the verdict: if it got worse, lost its score or has a gate, or with no cells."""
    replies: ArmChange
    """Its decisions and fields, which always do."""


class RateDrift(GroupName):
    """One rate in the old run and in the new, where they were not compared case by case."""

    measure: SeriesKind
    rule: str | None = None
    n: tuple[int, int]
    rates: tuple[float, float]
    impact_ratios: tuple[float, float] | None = None
    direction: Direction
    finding: str


class RunName(Record):
    name: str
    folder: str
    plan: str
    created: str


class Drift(Record):
    format: Literal[1] = 1
    verdict: DriftVerdict
    old: RunName
    new: RunName
    findings: list[str]
    warnings: list[str]
    differences: list[str]
    """What differs between the two configurations."""
    alpha: float
    cells: list[CellDrift]
    lens: list[LensDrift]
    rates: list[RateDrift] = []

    @property
    def exit_code(self) -> int:
        return {"no regression": 0, "regression": 1, "inconclusive": 3}[self.verdict]
