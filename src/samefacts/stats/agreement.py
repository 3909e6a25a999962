"""Agreement between two sets of decisions, codes or scores. A figure that is undefined is None."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr

from samefacts.stats.arrays import Floats
from samefacts.stats.counts import Interval, critical_z


@dataclass(frozen=True)
class Kappa:
    """Cohen's κ, with the large-sample interval of Fleiss, Cohen and Everitt."""

    value: float
    standard_error: float
    interval: Interval


@dataclass(frozen=True)
class Correlation:
    """Pearson's r, with its two-sided p-value."""

    value: float
    p: float


def cross_table(first: ArrayLike, second: ArrayLike) -> Floats:
    """Count each pair of labels, with the same labels along both sides."""
    labels, codes = np.unique(np.concatenate([np.asarray(first), np.asarray(second)]), return_inverse=True)
    rows, columns = np.split(codes, 2)
    size = len(labels)
    return np.bincount(rows * size + columns, minlength=size**2).reshape(size, size).astype(float)


def kappa(table: ArrayLike, *, alpha: float = 0.05) -> Kappa | None:
    """Agreement beyond chance in a square table of counts. None when only one label occurs."""
    counts = np.asarray(table, dtype=float)
    total = counts.sum()
    if total in (0, np.diag(counts).max(initial=0)):
        return None
    shares = counts / total
    rows, columns = shares.sum(axis=1), shares.sum(axis=0)
    chance = rows @ columns
    value = float((np.trace(shares) - chance) / (1 - chance))
    effects = np.eye(len(shares)) - (1 - value) * (columns[:, None] + rows[None, :])
    variance = np.sum(shares * effects**2) - np.sum(shares * effects) ** 2
    error = float(np.sqrt(max(0.0, variance) / total) / (1 - chance))
    margin = critical_z(alpha) * error
    return Kappa(value, error, Interval(max(-1.0, value - margin), min(1.0, value + margin)))


def auc(outcome: ArrayLike, scores: ArrayLike) -> float | None:
    """The chance that a favourable case outscores an unfavourable one, with ties counting half."""
    favourable = np.asarray(outcome, dtype=bool)
    values, position = np.unique(np.asarray(scores), return_inverse=True)
    good, bad = (np.bincount(position[rows], minlength=len(values)) for rows in (favourable, ~favourable))
    pairs = good.sum() * bad.sum()
    return float(good @ (np.cumsum(bad) - bad / 2) / pairs) if pairs else None


def correlation(first: ArrayLike, second: ArrayLike) -> Correlation | None:
    """Pearson's correlation. None for fewer than three points, or when either side is constant."""
    x, y = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    if len(x) < 3 or min(np.ptp(x), np.ptp(y)) < 1e-12:
        return None
    value, freedom = float(np.corrcoef(x, y)[0, 1]), len(x) - 2
    t = abs(value) * np.sqrt(freedom / max(1 - value**2, 1e-300))
    return Correlation(value, float(2 * stdtr(freedom, -t)))
