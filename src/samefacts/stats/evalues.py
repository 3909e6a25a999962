"""E-values for early stopping: the wealth of a bettor against each hypothesis, in log space.

If the hypothesis is true, the chance that the wealth ever reaches 1/α is at most α (Ville's inequality),
however often one looks. Counts are arrays, one entry for each look.
"""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from samefacts.stats.counts import Floats

FIRST_LOOK: Final = 30
LOOK_EVERY: Final = 10
MOST_PAIRS: Final = 400

# One bold stake clears a plain rate in a tenth fewer calls than the mixture (benchmarks/honesty.py).
# A net rate can be noisy in both directions, and needs the timid stakes too.
_RATE_STAKE: Final = 0.8
_STAKES: Final = np.array([[0.25], [0.5], [0.75], [0.95]])
_EXCESSES: Final = np.array([[0.05], [0.2], [0.5], [0.9]])


def looks(cases: int) -> NDArray[np.intp]:
    """The numbers of leading cases at which a cell with this many may stop."""
    return np.arange(FIRST_LOOK, min(cases, MOST_PAIRS) + 1, LOOK_EVERY)


def log_mean(log_values: Floats) -> Floats:
    """The log of the mean along the first axis. A mean of e-values is an e-value."""
    return np.asarray(np.logaddexp.reduce(log_values, axis=0) - np.log(len(log_values)))


def log_e_surface(b: Floats, c: Floats) -> Floats:
    """Evidence that discordant pairs of kind b outnumber those of kind c."""
    return log_mean(b * np.log1p(_STAKES) + c * np.log1p(-_STAKES))


def log_e_level(k: Floats, n: Floats, tolerance: float) -> Floats:
    """Evidence that the rate k/n exceeds the tolerance."""
    rates = tolerance + (1 - tolerance) * _EXCESSES
    return log_mean(k * np.log(rates / tolerance) + (n - k) * np.log1p(-_EXCESSES))


def log_e_hold(b: Floats, c: Floats | None, n: Floats, limit: float) -> Floats:
    """Evidence that the net rate (b − c)/n is below the limit, or with no c that the plain rate b/n is."""
    stakes, c = (np.array([[_RATE_STAKE]]), 0 * b) if c is None else (_STAKES, c)
    odds = stakes / (1 - limit)
    return log_mean(
        b * np.log1p(-stakes) + (n - b - c) * np.log1p(odds * limit) + c * np.log1p(odds * (1 + limit))
    )
