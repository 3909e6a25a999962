"""Statistics as they appear in results, and in sentences."""

import numpy as np

from samefacts.results.lens import Figure
from samefacts.results.record import Bounds
from samefacts.stats.agreement import Kappa
from samefacts.stats.arrays import Floats, Mask
from samefacts.stats.rates import Ratio
from samefacts.stats.resampling import Jackknifed


def figure(estimate: Jackknifed | Kappa | Ratio) -> Figure:
    return Figure(value=estimate.value, interval=estimate.interval.ends)


def mean(values: Floats | Mask) -> float | None:
    return float(np.mean(values)) if len(values) else None


def with_interval(value: float, interval: Bounds, alpha: float, *, sign: str = "") -> str:
    low, high = (f"{end:{sign}z.2f}" for end in interval)
    return f"{value:{sign}z.2f} ({100 * (1 - alpha):g}% interval {low} to {high})"


def sorts_rightly(auc: float) -> str:
    return f"tells a favourable case from an unfavourable one {auc:.0%} of the time (AUC {auc:.2f})"
