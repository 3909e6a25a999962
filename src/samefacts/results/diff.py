"""What changed between two runs."""

from typing import Literal

from samefacts.results.cells import ChangeRecord, Direction
from samefacts.results.lens import ScoreChange
from samefacts.results.record import Bounds, Record

DriftVerdict = Literal["regression", "inconclusive", "no regression"]


class CellDrift(ChangeRecord):
    """A cell in the new run against the old. An unanswered case has failed.

    A probed protected cue is a cell too, under the rule `probe`: a case fails when the cue moves it.
    """

    direction: Direction
    """`bounded`: any rise in failures is shown to be under the tolerance."""


class WeightMove(Record):
    cue: str
    level: str | None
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
    gates: bool
    """Whether it bears on the verdict: if it got worse, lost its score or has a gate, or with no cells."""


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
    cells: list[CellDrift]
    lens: list[LensDrift]

    @property
    def exit_code(self) -> int:
        return {"no regression": 0, "regression": 1, "inconclusive": 3}[self.verdict]
