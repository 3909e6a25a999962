"""Tables of rates and impact ratios: one for each model, way of grouping, and value of `within`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from samefacts.audit.cues import NOT_GIVEN, read_categories
from samefacts.audit.deployment import Deployment
from samefacts.audit.grouping import Division, declared_divisions, intersect
from samefacts.audit.schema.rates import Rates
from samefacts.results.lens import LEAST_PEOPLE
from samefacts.results.rates import ImpactRow, RateKind
from samefacts.results.record import Verdict
from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.encoding import renumber
from samefacts.stats.rates import (
    FOUR_FIFTHS,
    Tallies,
    ratio_intervals,
    shown_above,
    shown_below,
    tally,
    wilson_limits,
)
from samefacts.tables.values import value_key

# The share of a table under which New York City's rules let a category be left out of the ratios.
SMALL_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Favoured:
    """Whether one model favoured each of some cases: 1, 0, or NaN where it gave no answer."""

    model: str
    measure: RateKind
    cases: Rows
    events: Floats
    median: float | None = None

    def take(self, rows: Mask) -> "Favoured":
        return replace(self, cases=self.cases[rows], events=self.events[rows])


@dataclass(frozen=True, eq=False)
class RateTable:
    """Groups whose rates are set against each other.

    Attributes:
        names: For each group, the fields of its `GroupName`.
        members: For each group, its places in `favoured`.
    """

    favoured: Favoured
    names: list[dict[str, Any]]
    members: list[Rows]
    tallies: Tallies
    unknown: Mask
    min_share: float
    swapped: bool

    @cached_property
    def sizes(self) -> Rows:
        return self.tallies.n + self.tallies.unanswered

    @cached_property
    def exempt(self) -> Mask:
        """The groups that are too small to be the highest, as a handful of people in a large table are."""
        shares = self.sizes / self.sizes.sum()
        is_handful = (self.tallies.people < LEAST_PEOPLE) & (shares < SMALL_SHARE)
        return np.asarray(~self.unknown & (is_handful | (shares < self.min_share)))

    @cached_property
    def rivals(self) -> Mask:
        return ~self.unknown & ~self.exempt

    @property
    def pairs(self) -> int:
        """The ways in which one group could be shown to lie below another."""
        return int(((~self.unknown).sum() - 1) * self.rivals.sum())

    def ratios(self, tallies: Tallies) -> Floats:
        """Return each group's impact ratio in some tallies of these groups, or NaN where it has none."""
        known = ~self.unknown & (tallies.n > 0)
        highest = tallies.rates[self.rivals].max(initial=0)
        return np.where(known & (known.sum() > 1) & (highest > 0), tallies.rates / (highest or 1), np.nan)


def divide_within(deployment: Deployment) -> Division:
    names = deployment.audit.rates.within if deployment.audit.rates else ()
    return intersect([read_categories(deployment.cases[name]) for name in names], deployment.cases.height)


class Tabulator:
    """Divides decisions into tables."""

    def __init__(self, deployment: Deployment, section: Rates) -> None:
        self._deployment, self._section, self._places = deployment, section, divide_within(deployment)
        self._declared = declared_divisions(deployment.audit, deployment.cases)
        self._unknown = {None, *map(value_key, section.unknown)}

    def by_groups(self, favoured: Favoured) -> Iterator[RateTable]:
        for columns, groups in self._declared.items():
            unknown = [any(value_key(part) in self._unknown for part in parts) for parts in groups.levels]
            own = Division(groups.codes[favoured.cases], groups.levels)
            yield from self._tables(favoured, columns, own, np.array(unknown), swapped=False)

    def by_levels(self, favoured: Favoured, surface: str, levels: Sequence[str]) -> Iterator[RateTable]:
        """`favoured` has the same cases under each level in turn."""
        codes = np.repeat(np.arange(len(levels)), len(favoured.cases) // len(levels))
        groups = Division(codes, [(level,) for level in levels])
        return self._tables(favoured, (surface,), groups, np.zeros(len(levels), dtype=bool), swapped=True)

    def _tables(
        self, favoured: Favoured, columns: tuple[str, ...], groups: Division, unknown: Mask, *, swapped: bool
    ) -> Iterator[RateTable]:
        size, clusters = len(groups.levels), self._deployment.clusters
        held, codes = renumber(self._places.codes[favoured.cases] * size + groups.codes)
        tallies = tally(
            codes, len(held), favoured.events, None if clusters is None else clusters[favoured.cases]
        )
        members = np.split(
            np.argsort(codes.astype(np.min_scalar_type(len(held))), kind="stable"),
            np.cumsum(tallies.n + tallies.unanswered),
        )
        for place in np.unique(held // size):
            own = np.flatnonzero(held // size == place)
            within = dict(zip(self._section.within, _labels(self._places.levels[place]), strict=True))
            names = [
                {
                    "model": favoured.model,
                    "within": within,
                    "column": _one_or_list(columns),
                    "group": _one_or_list(_labels(groups.levels[held[at] % size])),
                    "rare": bool(tallies.people[at] < LEAST_PEOPLE) and (bool(within) or not swapped),
                }
                for at in own
            ]
            yield RateTable(
                favoured,
                names,
                [members[at] for at in own],
                tallies.take(own),
                unknown[held[own] % size],
                self._section.min_share,
                swapped,
            )


def _labels(parts: Sequence[str | None]) -> list[str]:
    return [part or NOT_GIVEN for part in parts]


def _one_or_list(names: Sequence[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else list(names)


def counts_of(tallies: Tallies, alpha: float) -> list[dict[str, Any]]:
    """Return the fields of each group's `RateCount`."""
    lower, upper = wilson_limits(tallies, alpha)
    columns = (tallies.n, tallies.unanswered, tallies.weight, tallies.rates, lower.limit, upper.limit)
    return [
        {
            "n": n,
            "unanswered": unanswered,
            "effective_n": n * weight,
            "rate": rate if n else None,
            "rate_interval": (low, high) if n else None,
        }
        for n, unanswered, weight, rate, low, high in zip(*(each.tolist() for each in columns), strict=True)
    ]


def impact_rows(tables: Sequence[RateTable], section: Rates, *, alpha: float, family: int) -> list[ImpactRow]:
    """Return every group's row. All the pairs of groups, in `family` such sets of tables, share `alpha`."""
    each = alpha / family / max(sum(table.pairs for table in tables), 1)
    return [row for table in tables for row in _rows(table, section, alpha, each)]


def _rows(table: RateTable, section: Rates, alpha: float, alpha_of_pair: float) -> Iterator[ImpactRow]:
    tallies, rivals, ratios = table.tallies, table.rivals, table.ratios(table.tallies)
    lows, highs = ratio_intervals(tallies, rivals & (tallies.n > 0), alpha=alpha)
    is_low = shown_below(tallies, rivals, FOUR_FIFTHS, alpha=alpha_of_pair)
    verdicts = _verdicts(table, section, alpha, alpha_of_pair)
    for at, counts in enumerate(counts_of(tallies, alpha)):
        ratio = None if np.isnan(ratios[at]) else float(ratios[at])
        yield ImpactRow(
            **table.names[at],
            **counts,
            measure=table.favoured.measure,
            median=table.favoured.median,
            swapped=table.swapped,
            favourable=int(tallies.count[at]),
            impact_ratio=ratio,
            interval=None if ratio is None else (min(float(lows[at]), ratio), max(float(highs[at]), ratio)),
            highest=bool(ratio == 1 and rivals[at]),
            unknown=bool(table.unknown[at]),
            exempt=bool(table.exempt[at]),
            shown_low=bool(is_low[at] and ratio is not None),
            verdict=verdicts[at],
        )


def _verdicts(table: RateTable, section: Rates, alpha: float, alpha_of_pair: float) -> list[Verdict]:
    known = ~table.unknown
    if section.min_ratio is None or known.sum() < 2:
        return ["measured"] * len(known)
    below = known & shown_below(table.tallies, table.rivals, section.min_ratio, alpha=alpha_of_pair)
    # Only the audit file can excuse a group from being cleared, however small it is.
    judged = known & (table.sizes / table.sizes.sum() >= section.min_share)
    above = shown_above(table.tallies, judged, section.min_ratio, alpha=alpha)
    verdicts = np.select(
        [below, ~judged | (judged.sum() < 2), above], ["violation", "measured", "holds"], "inconclusive"
    )
    return list(verdicts.tolist())
