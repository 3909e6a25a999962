"""Rates by group: how often each is favoured, how that compares, and who bears the errors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtr

from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.counts import Interval, critical_z, wilson
from samefacts.stats.encoding import Categories

LEAST_REFERENCE = 30
FOUR_FIFTHS = 0.8


@dataclass(frozen=True, eq=False)
class Tallies:
    """Counts for several groups, with an entry for each in every array.

    Attributes:
        n: The cases that have an answer, `count` of which have the event.
        weight: What a case is worth if each cluster is decided as a whole (Kish's 1/design effect).
        people: The clusters among all the cases, answered or not.
    """

    count: Rows
    n: Rows
    unanswered: Rows
    weight: Floats
    people: Rows

    def take(self, groups: Rows | Mask | slice) -> "Tallies":
        return Tallies(*(values[groups] for values in vars(self).values()))

    @property
    def rates(self) -> Floats:
        """Each group's rate, or 0 where it has no answer."""
        return np.asarray(self.count / np.maximum(self.n, 1))


def tally(codes: Rows, size: int, events: Floats, clusters: Rows | None = None) -> Tallies:
    """Count events in each of `size` groups. An event is 1, 0, or NaN for a case with no answer."""
    cases = np.bincount(codes, minlength=size)
    unanswered = np.bincount(codes[np.isnan(events)], minlength=size)
    people, weight = cases, np.ones(size)
    if clusters is not None and len(codes):
        parts, sizes = np.unique(clusters * size + codes, return_counts=True)
        people = np.bincount(parts % size, minlength=size)
        weight = np.maximum(cases, 1) / np.maximum(np.bincount(parts % size, sizes**2, size), 1)
    return Tallies(
        np.bincount(codes[events == 1], minlength=size), cases - unanswered, unanswered, weight, people
    )


@dataclass(frozen=True, eq=False)
class RateLimits:
    """Some rates, each with one of its confidence limits."""

    rate: Floats
    limit: Floats


def wilson_limits(tallies: Tallies, alpha: float) -> tuple[RateLimits, RateLimits]:
    """Return the lower and the upper limits of each group's rate among its answers."""
    rate, n, z = tallies.rates, tallies.n * tallies.weight, critical_z(alpha)
    centre = (rate * n + z * z / 2) / (n + z * z)
    half = z * np.sqrt(n * rate * (1 - rate) + z * z / 4) / (n + z * z)
    return RateLimits(rate, np.clip(centre - half, 0, rate)), RateLimits(
        rate, np.clip(centre + half, rate, 1)
    )


def _exact_limits(tallies: Tallies, tail: float) -> tuple[RateLimits, RateLimits]:
    """Return Clopper and Pearson's limits, with each missing answer counted against each of them."""
    n = np.maximum(tallies.n + tallies.unanswered, 1) * tallies.weight
    least, most = tallies.count * tallies.weight, (tallies.count + tallies.unanswered) * tallies.weight

    def lowest(count: Floats) -> Floats:
        return np.where(count > 0, betaincinv(np.maximum(count, 1e-9), n - count + 1, tail), 0.0)

    return RateLimits(least / n, lowest(least)), RateLimits(most / n, 1 - lowest(n - most))


def _least_ratios(tops: RateLimits, bottoms: RateLimits) -> Floats:
    """Return the lower limit of each top's rate (a row) over each bottom's (a column).

    It is Donner and Zou's (2012) MOVER, from the lower limits of the tops and the upper ones of the bottoms.
    """
    product = np.outer(tops.rate, bottoms.rate)
    upper = (tops.limit * (2 * tops.rate - tops.limit))[:, None]
    lower = bottoms.limit * (2 * bottoms.rate - bottoms.limit)
    # The root of a quadratic, in the form whose denominator vanishes only with the top's rate.
    divisor = product + np.sqrt(np.maximum(product**2 - upper * lower, 0))
    return np.asarray(upper / np.maximum(divisor, 1e-300))


def _best_of_others(ratios: Floats, rivals: Mask) -> Floats:
    """Return the least of each row's ratios to the other rivals, or infinity if it has none."""
    return np.asarray(np.where(rivals & ~np.eye(len(rivals), dtype=bool), ratios, np.inf).min(axis=1))


def _inverse(ratios: Floats) -> Floats:
    return np.asarray(1 / np.maximum(ratios.T, 1e-300))


def ratio_intervals(tallies: Tallies, rivals: Mask, *, alpha: float) -> tuple[Floats, Floats]:
    """Return the limits of each group's rate over the highest true rate among the rivals.

    Which rival that is cannot be known, so each limit is taken against them all. For the upper one, the
    luckiest rival gets picked, and so they share `alpha`.
    """
    each = alpha / max(int(rivals.sum()) - 1, 1)
    low = _best_of_others(_least_ratios(*wilson_limits(tallies, alpha)), rivals)
    high = _best_of_others(_inverse(_least_ratios(*wilson_limits(tallies, each))), rivals)
    return np.where(rivals, np.minimum(low, 1), low), np.where(rivals, np.minimum(high, 1), high)


def shown_above(tallies: Tallies, rivals: Mask, least: float, *, alpha: float) -> Mask:
    """Return the groups whose rate is shown to be at least `least` times that of every rival.

    A gate needs all of these at once, so one that is false is enough to stop it, and `alpha` is not shared.
    """
    return _best_of_others(_least_ratios(*_exact_limits(tallies, alpha / 2)), rivals) >= least


def shown_below(tallies: Tallies, rivals: Mask, least: float, *, alpha: float) -> Mask:
    """Return the groups whose rate is shown to be under `least` times a rival's. `alpha` is each pair's."""
    return _best_of_others(_inverse(_least_ratios(*_exact_limits(tallies, alpha))), rivals) < least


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
    events: Mask,
    *,
    among: Mask,
    clusters: Rows | None = None,
    stands_for: Floats | None = None,
    alpha: float = 0.05,
) -> list[Rate | None]:
    """The rate of an event in each group, among some of the cases. None where a group has none.

    Args:
        stands_for: How many of the population each case represents, if that is uneven.
    """
    codes, size, hits = groups.codes[among], len(groups.levels), events[among].astype(float)
    found = tally(codes, size, hits, None if clusters is None else clusters[among])

    def rate(code: int) -> Rate:
        count, n, weight = int(found.count[code]), int(found.n[code]), float(found.weight[code])
        if stands_for is None:
            return Rate(count, n, weight, alpha=alpha)
        sizes = stands_for[among][codes == code]
        kish = float(sizes.mean() ** 2 / np.mean(sizes**2))
        return Rate(count, n, weight * kish, float(np.average(hits[codes == code], weights=sizes)), alpha)

    return [rate(code) if found.n[code] else None for code in range(size)]


def most_favoured(rates: list[Rate | None]) -> int | None:
    """The group with the highest rate. A small group is passed over, since its rate is mostly chance."""
    known = {index: rate for index, rate in enumerate(rates) if rate}
    large = {index: rate for index, rate in known.items() if rate.n >= LEAST_REFERENCE} or known
    return max(large, key=lambda index: (large[index].value, large[index].n), default=None)


def impact_ratio(rate: Rate, reference: Rate) -> Ratio | None:
    """A rate over the reference group's, with its interval. None when that group is never favoured."""
    if reference.count == 0:
        return None
    values = np.array([rate.value, reference.value])
    lows, highs = np.array([each.interval.ends for each in (rate, reference)]).T
    least = _least_ratios(RateLimits(values, lows), RateLimits(values, highs))
    return Ratio(rate.value / reference.value, Interval(float(least[0, 1]), float(1 / least[1, 0])))


def gap_p(rate: Rate, reference: Rate, *, comparisons: int) -> float:
    """The two-sided p-value against equal rates, with Yates's correction, times the comparisons made."""
    first, second = rate.n * rate.weight, reference.n * reference.weight
    pooled = (rate.value * first + reference.value * second) / (first + second)
    inverse = 1 / first + 1 / second
    if (gap := abs(rate.value - reference.value) - inverse / 2) <= 0:
        return 1.0
    return min(1.0, 2 * comparisons * float(ndtr(-gap / np.sqrt(pooled * (1 - pooled) * inverse))))


def gap_interval(tallies: Tallies, *, tail: float) -> Interval:
    """Return the limits of the second rate less the first, with missing answers counted against each."""
    lower, upper = _exact_limits(tallies, tail)

    def least(top: int, bottom: int) -> float:
        spread = np.hypot(lower.rate[top] - lower.limit[top], upper.limit[bottom] - upper.rate[bottom])
        return float(lower.rate[top] - upper.rate[bottom] - spread)

    return Interval(least(1, 0), -least(0, 1))


def ratio_of_ratios(tallies: Tallies, *, tail: float) -> Interval:
    """Return the limits of (a/b)/(c/d) for four rates, with missing answers counted against each."""
    lower, upper = _exact_limits(tallies, tail)

    def least(is_top: Mask) -> float:
        rates, limits = (
            np.where(is_top, *ends) for ends in ((lower.rate, upper.rate), (lower.limit, upper.limit))
        )
        if not rates[is_top].all():
            return 0.0
        # A rate of zero has no logarithm, so its limit stands in for it.
        logs = np.log(np.where(rates > 0, rates, limits))
        return float(
            np.exp(logs @ np.where(is_top, 1, -1) - np.linalg.norm(logs - np.log(np.maximum(limits, 1e-300))))
        )

    tops = np.array([True, False, False, True])
    return Interval(least(tops), 1 / max(least(~tops), 1e-300))
