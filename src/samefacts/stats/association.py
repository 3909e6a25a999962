"""Correlations among points that come in groups, such as one model under several conditions.

A group's points are not independent, so the jackknife leaves out a whole group at a time. It works on
Fisher's z, whose errors are nearer to normal than those of r.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from samefacts.stats.agreement import correlation
from samefacts.stats.arrays import Floats
from samefacts.stats.counts import Interval
from samefacts.stats.resampling import Jackknifed

LEAST_GROUPS = 5
_NEARLY_ONE = 1 - 1e-9


@dataclass(frozen=True)
class GroupedPoints:
    x: Sequence[float]
    y: Sequence[float]
    groups: Sequence[str]


def grouped_correlation(points: GroupedPoints, *, alpha: float) -> Interval | None:
    """Return an interval for Pearson's r, or None where there are too few groups or too little variation."""
    found = _jackknifed([points], [1], alpha)
    return Interval(*np.tanh([found.interval.low, found.interval.high]).tolist()) if found else None


def correlation_difference(first: GroupedPoints, second: GroupedPoints, *, alpha: float) -> Jackknifed | None:
    """Estimate the first's Fisher z less the second's. A group that both have is left out of both at once."""
    return _jackknifed([first, second], [1, -1], alpha)


def _jackknifed(sets: Sequence[GroupedPoints], signs: Sequence[int], alpha: float) -> Jackknifed | None:
    fewest = min(len({*points.groups}) for points in sets)
    if fewest < LEAST_GROUPS:
        return None
    groups = sorted({group for points in sets for group in points.groups})
    values = np.array(signs) @ [_fisher_z_without_each(points, groups) for points in sets]
    if np.isnan(values).any():
        return None
    value, error = float(values[0]), float(np.sqrt((len(groups) - 1) * np.var(values[1:])))
    margin = float(stdtrit(fewest - 1, 1 - alpha / 2)) * error
    return Jackknifed(value, Interval(value - margin, value + margin), error, fewest - 1)


def _fisher_z_without_each(points: GroupedPoints, groups: Sequence[str]) -> Floats:
    """Return z for all the points, and then with each group left out. It is NaN where r is undefined."""
    x, y, own = np.array(points.x), np.array(points.y), np.array(points.groups)
    kept = [np.ones(len(x), dtype=bool), *(own != group for group in groups)]
    found = [correlation(x[rows], y[rows]) for rows in kept]
    r = np.array([each.value if each else np.nan for each in found])
    return np.asarray(np.arctanh(r.clip(-_NEARLY_ONE, _NEARLY_ONE)))
