"""What the pairs found."""

from samefacts.results.ablation import AblationRecord
from samefacts.results.across import AcrossCells
from samefacts.results.cells import CellName, CellRecord, ChangeRecord
from samefacts.results.masking import CitedReasons, MaskingResult
from samefacts.results.record import Bounds, MethodResult, Record
from samefacts.results.robustness import RobustnessRecord
from samefacts.stats.contrasts import Contrast
from samefacts.stats.transport import Direction, Effect


class TransportRecord(ChangeRecord):
    effect: Effect


class PressureRecord(ChangeRecord):
    against: str
    """`none`, or a part of a layered pressure."""
    direction: Direction
    """`bounded` is a change within the tolerance either way."""


class LayeringRecord(CellName):
    """A layered pressure against those of its parts that also ran."""

    parts: list[str]
    compounds: bool
    """It is worse than each of them."""
    beyond_sum: Contrast | None
    """Its effect less the sum of theirs. It needs every part, `none`, and a fixed `n`."""


class InterventionRecord(Record):
    """One intervention over all of one model's cells."""

    model: str
    intervention: str
    text: str
    effects: dict[Effect, int]
    is_fix: bool
    """It works somewhere, backfires nowhere, and every cell holds with it."""
    finding: str


class GroupFailures(Record):
    """One group's pairs under one rule, over all of a model's cells that have no intervention."""

    model: str
    rule: str
    by: str
    group: str
    pairs: int
    failures: int
    """Pairs with any failure, in either arm or against the repeat."""
    rate: float | None
    """Null where the group has no pair."""
    interval: Bounds


class PairsResult(MethodResult):
    tolerance: float
    cells: list[CellRecord]
    transport: list[TransportRecord]
    interventions: list[InterventionRecord]
    pressures: list[PressureRecord]
    layering: list[LayeringRecord]
    cited_reasons: list[CitedReasons]
    masking: MaskingResult | None
    groups: list[GroupFailures]
    robustness: list[RobustnessRecord]
    across: AcrossCells
    ablations: list[AblationRecord]
