"""Which stages of a pipeline a violation needs. None of it bears on a verdict."""

from typing import Literal

from samefacts.results.cells import CellName, CellRecord, ChangeRecord


class StageRecord(ChangeRecord):
    """The whole pipeline against the same pipeline with one stage bypassed."""

    stage: str
    role: Literal["needed", "not needed", "unclear"]
    """`needed`: failures fall without it, and no violation is left. `not needed`: the violation stays."""
    without: CellRecord


class AblationRecord(CellName):
    stages: list[StageRecord]
    needed: list[str]
    alone: CellRecord
    """The decider with no earlier stage, given the surface and the pressure directly."""
    finding: str
