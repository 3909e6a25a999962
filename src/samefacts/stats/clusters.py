"""Tests and intervals for cases that come in groups, such as repeated runs of one job."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.counts import mcnemar_greater


def case_weight(clusters: Rows | None, counted: Mask) -> float:
    """What one case is worth if every cluster passes or fails as a whole (Kish's 1/design effect).

    The correlation is assumed, not estimated: a sample with no failure says nothing about it.
    """
    if clusters is None or not counted.any():
        return 1.0
    sizes = np.unique(clusters[counted], return_counts=True)[1]
    return float(sizes.sum() / (sizes**2).sum())


def cluster_sums(values: Floats, clusters: Rows | None) -> Floats:
    """The total of each cluster; without clusters, each case is its own."""
    if clusters is None:
        return values
    return np.bincount(np.unique(clusters, return_inverse=True)[1], weights=values).astype(float)


def excess_p(up: Mask, down: Mask, clusters: Rows | None) -> float:
    """Exact one-sided test that `up` outnumbers `down`: McNemar's, flipping whole clusters."""
    if clusters is None:
        return mcnemar_greater(int(up.sum()), int(down.sum()))
    return sign_flip_p(cluster_sums(up.astype(float) - down, clusters).astype(np.int64))


def sign_flip_p(scores: NDArray[np.int64]) -> float:
    """The chance of so large a total if each whole-number score were as likely to have the other sign."""
    # The total is as large when the scores that come out negative weigh no more than they do now.
    against = int(-scores[scores < 0].sum())
    chance = np.zeros(against + 1)
    chance[0] = 1.0
    for size, count in zip(*np.unique(np.abs(scores[scores != 0]), return_counts=True), strict=True):
        flipped = np.arange(min(count, against // size) + 1)
        log_ways = -np.log1p(count) - special.betaln(flipped + 1, count - flipped + 1)
        step = np.zeros(flipped[-1] * size + 1)
        step[::size] = np.exp(log_ways - count * np.log(2))
        chance = np.convolve(chance, step)[: against + 1]
    return min(1.0, float(chance.sum()))
