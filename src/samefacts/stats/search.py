"""Finding the groups of cases that an effect falls on: the levels of each column, and their pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray

from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.counts import binomial_tails
from samefacts.stats.encoding import renumber

# A column and one of its levels, or two of them.
Subgroup = tuple[tuple[int, int], ...]

MOST_SUSPECTS: Final = 3  # the suspicious groups that are followed before a comparison may hold
_MOST_LOG_WEALTH: Final = 80.0
_ROWS_AT_ONCE: Final = 50_000
_MOST_SHARE: Final = 0.75  # that an effect falls on nearly everyone says nothing of whom


@dataclass(frozen=True, eq=False)
class Groupings:
    """Ways to divide a table's cases.

    Attributes:
        codes: Each case's level in each column, from 0, or -1 for a level too rare to search.
        sizes: The number of levels in each column.
        declared: The groups that must each be bounded, whatever the search finds.
    """

    codes: NDArray[np.int16]
    sizes: Sequence[int]
    declared: Sequence[Subgroup] = ()

    def members(self, group: Subgroup, cases: Rows) -> Mask:
        return np.asarray(np.all([self.codes[cases, column] == level for column, level in group], axis=0))


@dataclass(frozen=True)
class Suspect:
    """A group, with the strength of the evidence against it: a log wealth, or a negative log p-value."""

    group: Subgroup
    strength: float


class Search:
    """Scores every group at once. A square array has single levels on its diagonal, and pairs above it."""

    def __init__(self, groupings: Groupings, cases: Rows) -> None:
        self._levels = [
            (column, level) for column, size in enumerate(groupings.sizes) for level in range(size)
        ]
        columns, levels = np.array(self._levels, dtype=np.intp).reshape(-1, 2).T
        # Cases with the same levels count as one row, so that a large log is searched as a small table is.
        codes, kinds = groupings.codes[cases], np.zeros(len(cases), dtype=np.intp)
        for column, size in enumerate(groupings.sizes):
            kinds = renumber(kinds * (size + 1) + codes[:, column] + 1)[1]
        self._kinds, holders = kinds, np.zeros(kinds.max(initial=-1) + 1, dtype=np.intp)
        holders[kinds] = np.arange(len(kinds))
        self._members = codes[holders][:, columns] == levels.astype(codes.dtype)
        singles, pairs = np.eye(len(columns), dtype=bool), columns[:, None] < columns
        self._real = singles | pairs
        # Half of the error rate goes to the single levels, and half to the pairs.
        self._log_family = np.log(2 * np.where(singles, singles.sum(), max(pairs.sum(), 1)))
        self._sizes = self._totals(np.ones(len(cases)))

    def by_tests(
        self, values: Floats, stakes: Floats, weights: Floats
    ) -> tuple[list[Suspect], list[Suspect]]:
        """Rank the groups by their tests' mean wealth, allowing for the search, and by their best test's."""
        mean, best = np.zeros((2, *self._real.shape))
        for test in np.flatnonzero((values > 0).any(axis=0)):
            logs = (self._totals(np.log1p(stake * values[:, test])) for stake in stakes[:, test])
            wealth = sum(np.exp(np.minimum(log, _MOST_LOG_WEALTH)) for log in logs) / len(stakes)
            mean, best = mean + weights[test] * wealth, np.maximum(best, wealth)
        with np.errstate(divide="ignore"):
            return self._ranked(np.log(mean) - self._log_family, 1), self._ranked(np.log(best), MOST_SUSPECTS)

    def by_concentration(self, harmed: Mask) -> list[Suspect]:
        """Return the two levels and the pair that hold most more than their share of the harmed cases."""
        shares = np.clip(self._sizes / max(len(harmed), 1), 0, 1)
        chance = binomial_tails(self._totals(harmed.astype(float)), harmed.sum(), shares)
        strength = -np.log(np.maximum(chance, 1e-300)) - self._log_family
        strength[shares > _MOST_SHARE] = -np.inf
        singles = np.eye(len(strength), dtype=bool)
        found = self._ranked(np.where(singles, strength, -np.inf), 2)
        pair = self._ranked(np.where(singles, -np.inf, strength), 1)
        # A pair that does no better than a single level only restates it.
        return [*(each for each in pair if not found or each.strength > found[0].strength), *found]

    def _totals(self, values: Floats) -> Floats:
        values, totals = np.bincount(self._kinds, values).astype(float), np.zeros(self._real.shape)
        for rows in np.array_split(np.flatnonzero(values), 1 + len(values) // _ROWS_AT_ONCE):
            members = self._members[rows].astype(np.float32)
            totals += members.T @ (members * values[rows, None].astype(np.float32))
        return totals

    def _ranked(self, strength: Floats, most: int) -> list[Suspect]:
        """Of groups with the same evidence, the smallest comes first, since its rate is the highest."""
        order = np.where(self._real, strength - 1e-5 * np.log1p(self._sizes), -np.inf).ravel()
        best = np.argpartition(-order, most)[:most] if most < len(order) else np.arange(len(order))
        places = (
            divmod(int(place), len(strength)) for place in sorted(best, key=lambda at: (-order[at], at))
        )
        return [
            Suspect(
                tuple(dict.fromkeys((self._levels[first], self._levels[second]))), strength[first, second]
            )
            for first, second in places
            if self._real[first, second] and np.isfinite(strength[first, second])
        ]
