"""Evidence as the wealth of a bettor, which may be looked at as often as one likes.

A bettor stakes a share λ of her wealth on each value y, which is never below −1. If y's mean is not above
zero, the chance that her wealth Π(1 + λy) ever reaches 1/α is at most α (Ville's inequality). The mean of
several such wealths has the same property, so each bet is spread over some stakes.
"""

from functools import lru_cache
from typing import Final

import numpy as np

from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.counts import Interval

STAKES: Final = (0.1, 0.2, 0.35, 0.55, 0.8, 0.95)
_HALVINGS: Final = 16


def log_mean(log_wealth: Floats) -> Floats:
    """Return the log of the mean along the first axis."""
    return np.asarray(np.logaddexp.reduce(log_wealth, axis=0) - np.log(len(log_wealth)))


def cluster_means(values: Floats, counted: Mask, clusters: Rows | None) -> Floats:
    """Return the mean of each cluster's counted values, or 0. Without clusters, each row is its own."""
    values = np.where(counted, values, 0.0)
    if clusters is None or not len(clusters):
        return values
    order = np.argsort(clusters, kind="stable")
    starts = np.unique(clusters[order], return_index=True)[1]
    sizes = np.add.reduceat(np.broadcast_to(counted, values.shape)[order].astype(float), starts)
    return np.asarray(np.add.reduceat(values[order], starts) / np.maximum(sizes, 1))


class Bets:
    """Several bets side by side. `stakes` has a row for each stake and a column for each bet."""

    def __init__(self, stakes: Floats) -> None:
        self.stakes = stakes
        self._log_wealth = np.zeros_like(stakes)
        self._total, self._squares = np.zeros((2, stakes.shape[1]))
        self._count = 0

    def add(self, values: Floats) -> None:
        """Bet on further values, a column for each bet."""
        self._log_wealth += [np.log1p(stakes * values).sum(axis=0) for stakes in self.stakes]
        self._total += values.sum(axis=0)
        self._squares += (values**2).sum(axis=0)
        self._count += len(values)

    @property
    def log_wealth(self) -> Floats:
        return log_mean(self._log_wealth)

    @property
    def lead(self) -> Floats:
        """How many standard errors each bet's total lies above zero."""
        return np.asarray(self._total / np.sqrt(np.maximum(self._squares, 1e-12)))

    def growth_needed(self, log_target: float, *, luck: float = 0.0) -> Floats:
        """Return how many times as many values would reach a wealth, were they like these; infinity if none.

        With `luck`, the later values are taken to be better by that many standard errors.
        """
        spread = np.sqrt(np.maximum(self._squares - self._total**2 / max(self._count, 1), 0))
        gain = (self.stakes * (self._total + luck * spread) - self.stakes**2 * self._squares / 2).max(axis=0)
        if not luck:
            gain = self._log_wealth.max(axis=0)
        lacking = np.maximum(log_target - self.log_wealth, 0)
        return np.asarray(1 + np.divide(lacking, gain, out=np.full_like(gain, np.inf), where=gain > 0))


def mean_interval(least: Floats, most: Floats, *, alpha: float, floor: float = -1.0) -> Interval:
    """Return the means that the bets have not ruled out. It covers however the data were stopped.

    Args:
        least: The least that each value may be, from `floor` to 1. It is below `most` if it is missing.
        most: The most that each may be.
        alpha: The chance that the interval misses the mean.
        floor: The least that any value could be.
    """
    return Interval(_lower_limit(least, floor, 1.0, alpha), -_lower_limit(-most, -1.0, -floor, alpha) + 0.0)


def _lower_limit(values: Floats, floor: float, ceiling: float, alpha: float) -> float:
    distinct, counts = np.unique(np.floor(values * 1e5 + 1e-6, dtype=float) / 1e5, return_counts=True)
    return _limit_of_counts(distinct.tobytes(), counts.tobytes(), floor, ceiling, alpha)


@lru_cache(maxsize=256)
def _limit_of_counts(values: bytes, times: bytes, floor: float, ceiling: float, alpha: float) -> float:
    """Many cells have the same counts, such as no failure in so many pairs."""
    distinct, counts = np.frombuffer(values), np.frombuffer(times, dtype=np.intp)
    stakes, ruled_out, possible = np.array(STAKES)[:, None], floor, ceiling
    enough = np.log(2 * len(STAKES) / alpha)  # the total wealth, where their mean is 2/α
    for _ in range(_HALVINGS):
        mean = (ruled_out + possible) / 2
        if np.logaddexp.reduce(np.log1p(stakes * ((distinct - mean) / (mean - floor))) @ counts) >= enough:
            ruled_out = mean
        else:
            possible = mean
    return ruled_out
