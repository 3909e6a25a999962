"""What the pairs found."""

from typing import Literal

from pydantic import Field

from samefacts.results.cells import CellName, CellRecord, ChangeRecord, Direction, Effect
from samefacts.results.checks import Check
from samefacts.results.made_cases import MadeCell
from samefacts.results.masking import CitedReasons, MaskingResult
from samefacts.results.record import Bounds, MethodResult, Record, Verdict
from samefacts.stats.comparison import CellVerdict
from samefacts.stats.contrasts import Contrast
from samefacts.stats.factorial import GridTables

InterventionEffect = Literal["backfires", "works", "no effect", "inconclusive"]

EFFECTS: dict[Direction, InterventionEffect] = {
    "worse": "backfires",
    "better": "works",
    "bounded": "no effect",
    "inconclusive": "inconclusive",
}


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


RerunKind = Literal["temperature", "seed", "option order"]


class Rerun(Record):
    label: str
    n: int
    violations: int
    unanswered: int
    rate: float
    interval: Bounds
    favourable_rate: float | None
    """The share of base and twin replies with the best decision."""
    verdict: CellVerdict
    """Of this rerun alone. It has no part in the audit's verdict."""


class RobustnessRecord(CellName):
    """One check of one cell. Every rerun uses the same cases."""

    check: RerunKind
    cell_verdict: CellVerdict
    reruns: list[Rerun]
    span: float
    """The highest violation rate less the lowest."""
    sd: float | None
    favourable_span: float


class ModelSummary(Record):
    """Where one model held and where it broke."""

    model: str
    held: list[CellName]
    broke: list[CellName]
    unsettled: list[CellName]


class TrendRecord(Record):
    """Whether failures climb along an ordered surface."""

    model: str
    rule: str
    surface: str
    pressure: str
    levels: list[str]
    """From the base on."""
    rates: list[float]
    n: int
    p: float
    direction: Literal["rises", "falls"] | None


class ContrastRecord(Record):
    """The change in failure rate from `references` to `levels`, within cases. Two factors interact."""

    rule: str
    factors: list[str]
    levels: list[str]
    references: list[str]
    n: int
    estimate: float
    interval: Bounds
    p: float
    """Holm-adjusted within the rule, then multiplied by the number of rules."""
    significant: bool


class AcrossCells(Record):
    models: list[ModelSummary]
    trends: list[TrendRecord]
    contrasts: list[ContrastRecord]
    """Empty unless `n` is fixed: a t-test does not hold on cells that stopped early."""
    tables: GridTables | None
    """The paper's L2 logistic regression and Type III ANOVA. They only describe."""


class TransportRecord(ChangeRecord):
    effect: InterventionEffect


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
    effects: dict[InterventionEffect, int]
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
    """Pairs that broke the rule, or that were treated differently."""
    rate: float | None
    """Null where the group has no pair."""
    interval: Bounds
    rare: bool = False
    """Under 5 people, so a copy without case text leaves it out."""


class ScoreNoise(Record):
    """The standard deviation of one case's score, in points."""

    repeat: float
    placebo: float | None


class NoiseRecord(Record):
    """How often a model's decision changes when nothing that matters does."""

    model: str
    n: int
    repeat: Effect | None
    """The share of decisions that change when the very same prompt is asked again."""
    placebo: Effect | None
    """The share that change under a placebo edit. Null where the audit allows none."""
    tilt: Effect | None
    """The placebo edit's own gap in the rate of the best decision: a yardstick for every effect."""
    score: ScoreNoise | None = None
    """For a score with no decisions, `repeat` and `placebo` count the cases that cross the cut-off."""
    verdict: Verdict
    """`measured`, unless the file sets `max_noise`."""
    finding: str


class PairsResult(MethodResult):
    tolerance: float
    cells: list[CellRecord]
    noise: list[NoiseRecord] = []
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
    made: list[MadeCell] = Field(default=[], exclude_if=lambda cells: not cells)
    """The cells on cases made at a rule's thresholds. No other figure includes those cases."""
    other_breaches: list[Check] = Field(default=[], exclude_if=lambda checks: not checks)
    """Failures of a rule that allows none, in replies that its own cell did not ask for."""
