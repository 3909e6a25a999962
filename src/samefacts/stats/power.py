"""What a comparison of a given size can show, for planning an audit. These are approximations."""

import math

import numpy as np

from samefacts.stats.bets import STAKES, log_mean

_POWER_Z = 0.84  # four times in five
# What is left of the chance of a false alarm for the test of all cases, and for one of its two sides.
_SHARE_OF_ALPHA = 0.25


def _log_wealth(pairs: float, values: dict[float, float], z: float) -> float:
    """Return a bet's log wealth after so many values with these chances, `z` standard deviations unlucky."""
    chances = np.array(list(values.values()))
    logs = np.log1p(np.outer(STAKES, list(values)))
    mean = logs @ chances
    return float(log_mean(pairs * mean - z * np.sqrt(pairs * np.maximum(logs**2 @ chances - mean**2, 0))))


def smallest_gap(pairs: int, noise: float, *, family: int, alpha: float) -> float | None:
    """Return the smallest gap in decisions that so many pairs find four times in five, if there is one.

    `noise` is the share of decisions that change on a repeat.
    """
    for gap in np.arange(0.005, 1 - noise, 0.005).tolist():
        # Cases that the surface moves across the boundary are no longer the ones that noise flips.
        wrong_way = noise / 2 * math.exp(-gap / noise) if noise else 0.0
        values = {1.0: gap + wrong_way, -1.0: wrong_way}
        if _log_wealth(pairs, values, _POWER_Z) >= math.log(family / alpha / _SHARE_OF_ALPHA):
            return float(gap)
    return None


def pairs_to_bound(margin: float, noise: float, *, alpha: float, most: int) -> int | None:
    """Return about how many pairs show a fair model's gap to be inside the margin, if `most` are enough."""
    values = {-1.0: noise / 2, (1 + margin) / (1 - margin): noise / 2, margin / (1 - margin): 1 - noise}
    # Of two bounds, one each way, the unluckier is the last to be met.
    sizes = (
        size for size in range(20, most + 1, 20) if _log_wealth(size, values, 0.5) >= math.log(2 / alpha)
    )
    return next(sizes, None)
