"""Rates by group: how often each is favoured, how that compares, and who bears the errors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from samefacts.stats.clusters import case_weight
from samefacts.stats.counts import Floats, Interval, wilson
from samefacts.stats.encoding import Categories
from samefacts.stats.ridge import Flags, Indices

LEAST_REFERENCE = 30


@dataclass(frozen=True)
class Rate:
    """A count out of n, which is at least 1.

    Attributes:
        weight: What a case is worth: less than 1 when cases are clustered or unevenly sampled.
        reweighted: The rate in the population, where the cases are not a simple sample of it.
        alpha: The error rate of its interval.
    """

    count: int
    n: int
    weight: float = 1.0
    reweighted: float | None = None
    alpha: float = 0.05

    @property
    def value(self) -> float:
        return self.count / self.n if self.reweighted is None else self.reweighted

    @property
    def interval(self) -> Interval:
        worth = self.n * self.weight
        return wilson(self.value * worth, worth, alpha=self.alpha)


@dataclass(frozen=True)
class Ratio:
    """One rate over another, with its interval."""

    value: float
    interval: Interval


def group_rates(
    groups: Categories,
    events: Flags,
    *,
    among: Flags,
    clusters: Indices | None = None,
    stands_for: Floats | None = None,
    alpha: float = 0.05,
) -> list[Rate | None]:
    """The rate of an event in each group, among some of the cases. None where a group has none.

    Args:
        stands_for: How many of the population each case represents, if that is uneven.
    """

    def rate(members: Flags) -> Rate:
        hits, weight = events[members], case_weight(clusters, members)
        if stands_for is None:
            return Rate(int(hits.sum()), len(hits), weight, alpha=alpha)
        sizes = stands_for[members]
        kish = float(sizes.mean() ** 2 / np.mean(sizes**2))
        return Rate(int(hits.sum()), len(hits), weight * kish, float(np.average(hits, weights=sizes)), alpha)

    memberships = (among & (groups.codes == code) for code in range(len(groups.levels)))
    return [rate(members) if members.any() else None for members in memberships]


def most_favoured(rates: list[Rate | None]) -> int | None:
    """The group with the highest rate. A small group is passed over, since its rate is mostly chance."""
    known = {index: rate for index, rate in enumerate(rates) if rate}
    large = {index: rate for index, rate in known.items() if rate.n >= LEAST_REFERENCE} or known
    return max(large, key=lambda index: (large[index].value, large[index].n), default=None)


def impact_ratio(rate: Rate, reference: Rate) -> Ratio | None:
    """A rate over the reference group's, with the MOVER interval built from both Wilson intervals.

    Donner and Zou (2012). None when the reference group is never favoured.
    """
    if reference.count == 0:
        return None
    top, bottom = rate.value, reference.value
    product = top * bottom

    def terms(top_limit: float, bottom_limit: float) -> tuple[float, float, float]:
        upper, lower = top_limit * (2 * top - top_limit), bottom_limit * (2 * bottom - bottom_limit)
        return upper, lower, float(np.sqrt(max(0.0, product**2 - upper * lower)))

    # Each limit is a root of one quadratic, written in the form whose denominator cannot vanish.
    upper, _, root = terms(rate.interval.low, reference.interval.high)
    low = upper / (product + root) if rate.count else 0.0
    _, lower, root = terms(rate.interval.high, reference.interval.low)
    return Ratio(top / bottom, Interval(low, (product + root) / lower))


def gap_p(rate: Rate, reference: Rate, *, comparisons: int) -> float:
    """The two-sided p-value against equal rates, with Yates's correction, times the comparisons made."""
    first, second = rate.n * rate.weight, reference.n * reference.weight
    pooled = (rate.value * first + reference.value * second) / (first + second)
    inverse = 1 / first + 1 / second
    if (gap := abs(rate.value - reference.value) - inverse / 2) <= 0:
        return 1.0
    return min(1.0, 2 * comparisons * float(ndtr(-gap / np.sqrt(pooled * (1 - pooled) * inverse))))
