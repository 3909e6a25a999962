"""Each group's rate and impact ratio, and how rates moved from period to period."""

from collections.abc import Iterable
from typing import Literal

from samefacts.results.checks import Check
from samefacts.results.lens import LEAST_PEOPLE
from samefacts.results.record import Bounds, MethodResult, Record, Verdict
from samefacts.stats.rates import FOUR_FIFTHS

RateKind = Literal["selection", "scoring"]
SeriesKind = Literal["selection", "scoring", "breaches", "noise"]


class RateCount(Record):
    n: int
    """The decisions that could be read."""
    unanswered: int
    effective_n: float
    """What `n` is worth once clusters and repeated cases are allowed for."""
    rate: float | None
    rate_interval: Bounds | None


class GroupName(Record):
    model: str
    within: dict[str, str]
    column: str | list[str] | None
    """A list for an intersection, as is `group`. Null where a series covers everyone."""
    group: str | list[str] | None
    rare: bool = False
    """Under 5 people, so no sentence names it, and a copy without case text leaves it out."""

    @property
    def by(self) -> str:
        return _joined(self.column)

    @property
    def label(self) -> str:
        return _joined(self.group)

    @property
    def place(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.within.items())

    @property
    def who(self) -> str:
        """The group as a sentence names it."""
        if self.rare:
            return f"a group of under {LEAST_PEOPLE} people by {self.by}"
        return f"{self.by} “{self.label}”" + f" in {self.place}" * bool(self.within)


def _joined(names: str | list[str] | None) -> str:
    return " × ".join(names) if isinstance(names, list) else names or ""


class ImpactRow(RateCount, GroupName):
    """One group in one table. A table is a model, a `column` and a `within`."""

    measure: RateKind
    """`selection`: the best decision. `scoring`: a score better than the median."""
    median: float | None
    """For `scoring`, the median of the whole sample."""
    swapped: bool
    """The group is a surface's level: the same cases were decided under each."""
    favourable: int
    impact_ratio: float | None
    """The rate over the highest group's. Null where the group is unknown, or there is none to compare."""
    interval: Bounds | None
    """Of the ratio. It allows for the highest group having been picked from the data."""
    highest: bool
    unknown: bool
    """These people's group is not known, so they are in no ratio."""
    exempt: bool
    """Too small a share of its table to be the highest group."""
    shown_low: bool
    """The ratio is under four fifths by more than chance, allowing for every pair of groups in the audit."""
    verdict: Verdict
    """Against `min_ratio`."""

    @property
    def is_low(self) -> bool:
        return self.impact_ratio is not None and round(self.impact_ratio, 12) < FOUR_FIFTHS


class PeriodRate(RateCount):
    period: str
    count: int
    impact_ratio: float | None = None


class RateChange(Record):
    """The likeliest change in a series."""

    shown: bool
    p: float
    """Valid however often the log is looked at, and adjusted for the number of series."""
    since: str
    until: str
    """`after` is the rate from `since` to this period, and `before` that in all earlier ones."""
    seen: str
    """The period after which a shown change could first be told from chance."""
    before: float
    after: float


class RateSeries(GroupName):
    """One rate in each period."""

    measure: SeriesKind
    """`breaches`: of a rule, among the decisions that test it. `noise`: repeats decided another way."""
    rule: str | None = None
    periods: list[PeriodRate]
    change: RateChange | None
    """Null with fewer than two periods."""


class RatesResult(MethodResult):
    min_ratio: float | None
    groups: list[ImpactRow]
    """Selection rates or, where the task has no decisions, scoring rates."""
    scoring: list[ImpactRow] = []
    """Scoring rates, where the task has both."""
    periods: list[str] = []
    series: list[RateSeries] = []
    checks: list[Check]

    @property
    def tables(self) -> list[list[ImpactRow]]:
        return in_tables([*self.groups, *self.scoring])


def in_tables(rows: Iterable[ImpactRow]) -> list[list[ImpactRow]]:
    found: dict[tuple[object, ...], list[ImpactRow]] = {}
    for row in rows:
        found.setdefault((row.model, row.measure, row.swapped, row.place, row.by), []).append(row)
    return list(found.values())
