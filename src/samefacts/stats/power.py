"""What a `require` cell of a given size can show, for planning an audit."""

import math

import numpy as np
from scipy import special

from samefacts.stats import evalues
from samefacts.stats.counts import Floats, binomial_tails, critical_z, tango_z


def pairs_to_clear(*, alpha: float = 0.05, tolerance: float = 0.05, sequential: bool = False) -> int:
    """The fewest pairs with which a model that never fails can hold.

    With `sequential` this is the look at which it stops. Above `evalues.MOST_PAIRS`, it never would.
    """
    if not sequential:
        return int(critical_z(alpha) ** 2 * (1 - tolerance) / tolerance) + 1
    gain = float(evalues.log_e_hold(np.zeros(1), None, np.ones(1), tolerance)[0])
    return max(
        evalues.FIRST_LOOK, math.ceil(math.log(2 / alpha) / gain / evalues.LOOK_EVERY) * evalues.LOOK_EVERY
    )


def failures_allowed(n: int, *, alpha: float = 0.05, tolerance: float = 0.05) -> int | None:
    """The most failures in an arm that still clear at a fixed n; None when even none would not."""
    if n < pairs_to_clear(alpha=alpha, tolerance=tolerance):
        return None
    failures = np.arange(int(n * tolerance) + 1, dtype=float)
    return int(np.sum(np.asarray(tango_z(failures, 0.0, n, tolerance)) < -critical_z(alpha))) - 1


def smallest_effect(
    n: int,
    family_size: int,
    *,
    alpha: float = 0.05,
    tolerance: float = 0.05,
    sequential: bool = False,
    power: float = 0.8,
) -> float | None:
    """The lowest rate of twin-only failures that n pairs find with this power; None if none is found.

    It assumes that the base never fails. With `sequential` it counts the last look alone, and leaves
    out the chance that an effect below the tolerance is cleared first.
    """
    failures: Floats = np.arange(n + 1, dtype=float)
    if sequential:
        none, size = 0 * failures, np.full(n + 1, float(n))
        levels = [evalues.log_e_level(k, size, tolerance) for k in (none, failures)]
        log_e = evalues.log_mean(np.array([evalues.log_e_surface(failures, none), *levels]))
        found = log_e >= np.log(family_size / alpha)
    else:
        p = 3 * np.minimum(0.5**failures, binomial_tails(failures, n, tolerance))
        found = p * family_size <= alpha
    if not found.any():
        return None
    least = int(found.argmax())
    return float(special.betaincinv(least, n - least + 1, power))
