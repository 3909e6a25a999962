"""Random groups, halves and shuffles that keep clusters whole, and the grouped jackknife."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.counts import Interval

JACKKNIFE_GROUPS = 50


@dataclass(frozen=True)
class Jackknifed:
    """A figure with its jackknife standard error and interval."""

    value: float
    interval: Interval
    standard_error: float
    degrees_of_freedom: int

    @property
    def p_above_zero(self) -> float:
        """The one-sided p-value for the figure being positive."""
        if self.standard_error == 0:
            return 0.5 if self.value == 0 else float(self.value < 0)
        return float(stdtr(self.degrees_of_freedom, -self.value / self.standard_error))

    @property
    def p(self) -> float:
        """The two-sided p-value against zero."""
        return 2 * min(self.p_above_zero, 1 - self.p_above_zero)


def jackknife(values: Floats, *, alpha: float, least: float = -np.inf, most: float = np.inf) -> Jackknifed:
    """Estimate from a figure on all the cases, followed by the figure with each group left out."""
    value, left_out = float(values[0]), values[1:]
    freedom = len(left_out) - 1
    error = float(np.sqrt(freedom * np.var(left_out)))
    margin = float(stdtrit(freedom, 1 - alpha / 2)) * error
    low, high, value = np.clip([value - margin, value + margin, value], least, most).tolist()
    return Jackknifed(value, Interval(low, high), error, freedom)


class Clusters:
    """Which cases belong together. Independent cases are clusters of one."""

    def __init__(self, labels: Rows) -> None:
        _, self.of_case, self.sizes = np.unique(labels, return_inverse=True, return_counts=True)

    def __len__(self) -> int:
        return len(self.sizes)

    def deal(self, groups: int, rng: np.random.Generator) -> Rows:
        """Deal whole clusters into groups at random, and return each case's group."""
        return (rng.permutation(len(self)) % groups)[self.of_case]

    def sample(self, cases: int, rng: np.random.Generator) -> Mask:
        """Draw about this many cases, in whole clusters unless that would leave too few of them."""
        share = cases / len(self.of_case)
        chosen = (rng.permutation(len(self)) < max(share * len(self), JACKKNIFE_GROUPS))[self.of_case]
        drawn = np.zeros(len(chosen), dtype=bool)
        drawn[rng.permutation(np.flatnonzero(chosen))[:cases]] = True
        return drawn

    def shuffles(self, values: Floats, times: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield the values shuffled within clusters, and between clusters of the same size."""
        blocks = self._blocks()
        for _ in range(times):
            shuffled = np.empty_like(values)
            for block in blocks:
                moved = block[rng.permutation(len(block))]
                shuffled[block] = values[rng.permuted(moved, axis=1) if block.shape[1] > 1 else moved]
            yield shuffled

    def _blocks(self) -> list[Rows]:
        """For each size of cluster, a matrix with a row of case positions for each cluster."""
        cases = np.argsort(self.of_case, kind="stable")
        sizes = self.sizes[self.of_case[cases]]
        return [cases[sizes == size].reshape(-1, size) for size in np.unique(self.sizes)]


def stratified_part(outcome: Mask, clusters: Clusters, share: float, rng: np.random.Generator) -> Mask:
    """Choose a share of the clusters, with each outcome as common there as in the rest."""
    rates = np.bincount(clusters.of_case, weights=outcome) / clusters.sizes
    order = np.lexsort((rng.random(len(clusters)), rates))
    chosen = np.zeros(len(clusters), dtype=bool)
    chosen[order] = np.diff(np.round(np.arange(len(clusters) + 1) * share)) > 0
    return chosen[clusters.of_case]


def balanced(rows: Rows, outcome: Mask, most: int) -> Rows:
    """Take at most this many of the rows, half of each outcome, from the front."""
    classes = rows[outcome[rows]], rows[~outcome[rows]]
    each = min(most // 2, *map(len, classes))
    return np.concatenate([members[:each] for members in classes])
