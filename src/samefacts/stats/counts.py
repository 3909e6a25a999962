"""Intervals and exact tests on counts.

Counts may be fractional, which is how clustered cases are discounted.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from samefacts.stats.arrays import Floats


@dataclass(frozen=True)
class Interval:
    """A confidence interval."""

    low: float
    high: float

    @property
    def ends(self) -> tuple[float, float]:
        return self.low, self.high


def critical_z(alpha: float) -> float:
    """The normal quantile of a two-sided interval: 1.96 at α = 0.05."""
    return float(-special.ndtri(alpha / 2))


def wilson(k: float, n: float, *, alpha: float = 0.05) -> Interval:
    """Wilson's score interval for k events in n trials; 0 to 1 when there are no trials."""
    z = critical_z(alpha)
    if n == 0:
        return Interval(0.0, 1.0)
    centre = (k + z * z / 2) / (n + z * z)
    half = z * (k * (n - k) / n + z * z / 4) ** 0.5 / (n + z * z)
    return Interval(0.0 if k == 0 else float(centre - half), 1.0 if k == n else float(centre + half))


def tango_z(b: Floats | float, c: Floats | float, n: Floats | float, delta: float) -> Floats | float:
    """Tango's score statistic for the hypothesis that the net difference (b − c)/n is `delta`."""
    linear = (2 * n - b + c) * delta - b - c
    q = (np.sqrt(np.abs(linear**2 + 8 * n * c * delta * (1 - delta))) - linear) / (4 * n)
    variance = np.abs(n * (2 * q + delta * (1 - delta)))
    # The variance vanishes only where the numerator does too, and there the statistic is 0.
    z: Floats | float = (b - c - n * delta) / (variance + 1e-300) ** 0.5
    return z


def tango(b: float, c: float, n: float, *, alpha: float = 0.05) -> Interval:
    """Tango's score interval for the paired difference (b − c)/n; −1 to 1 when there are no pairs."""
    if n == 0:
        return Interval(-1.0, 1.0)
    z = critical_z(alpha)
    return Interval(
        -_tango_high(float(c), float(b), float(n), z), _tango_high(float(b), float(c), float(n), z)
    )


@lru_cache(maxsize=4096)  # the cells of an audit mostly share a few small counts
def _tango_high(b: float, c: float, n: float, z: float) -> float:
    inside, outside = (b - c) / n, 1.0
    for _ in range(40):
        middle = (inside + outside) / 2
        if tango_z(b, c, n, middle) < -z:
            outside = middle
        else:
            inside = middle
    return outside


def binomial_tails(k: ArrayLike, n: ArrayLike, rate: ArrayLike) -> Floats:
    """P(at least k events in n trials), element by element."""
    events = np.asarray(k, dtype=float)
    return np.where(events > 0, special.betainc(events, np.asarray(n) - events + 1, rate), 1.0)


def binomial_tail(k: float, n: float, rate: float) -> float:
    """P(at least k events in n trials): the exact test that the true rate exceeds `rate`."""
    return float(binomial_tails(k, n, rate))


def mcnemar_greater(b: float, c: float) -> float:
    """Exact one-sided McNemar test that discordant pairs of kind b outnumber those of kind c."""
    return binomial_tail(b, b + c, 0.5)


def mcnemar(b: float, c: float) -> float:
    """Exact two-sided McNemar test."""
    return min(1.0, 2 * mcnemar_greater(max(b, c), min(b, c)))


def holm(p: ArrayLike) -> Floats:
    """Holm-adjusted p-values, in the order given."""
    raw = np.asarray(p, dtype=float)
    order = np.argsort(raw, kind="stable")
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return adjusted.clip(max=1.0)
