"""What the cells without an intervention show when they are read together."""

from typing import Literal

from samefacts.results.cells import CellName
from samefacts.results.record import Bounds, Record
from samefacts.stats.factorial import GridTables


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
