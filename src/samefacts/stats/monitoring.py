"""Whether a rate has changed, by a test that may be looked at after every period.

For each period, a bettor holds that the rate is one thing before it and another from then on. Her wealth is
the chance that she gave the data over the chance that the best steady rate gives them. If the rate is steady,
it reaches 1/α at any time with a chance of at most α, like the wealths in `bets`.
"""

from dataclasses import dataclass
from typing import Final

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaln, xlogy

from samefacts.stats.bets import Rows, log_mean
from samefacts.stats.counts import Floats, Interval, critical_z

# How many cases' worth of faith each bettor has that the rate stays near its old value.
_FAITHS: Final = np.array([0.0, 16, 128, 1024, 8192])[:, None]
# Half of the chance of a false alarm goes to changes in this many periods, and the rest to all later ones.
_EARLY_PERIODS: Final = 12


@dataclass(frozen=True)
class Turn:
    """The likeliest change. Periods are numbered from 0.

    Attributes:
        p: Valid however often it was looked at, and adjusted for the family.
        since: The first period with the new rate.
        until: The last one with which it is clearest.
        seen: The period after which the change was first shown or, if it never was, the likeliest.
    """

    p: float
    since: int
    until: int
    seen: int


def find_turn(
    periods: Rows, events: Floats, clusters: Rows | None, *, alpha: float, family: int = 1
) -> Turn | None:
    """Test one series of ones and zeros. None if they are all in one period."""
    held, periods = np.unique(periods, return_inverse=True)
    if len(held) < 2:
        return None
    counts, sizes = (np.append(0, np.bincount(periods, each).cumsum()) for each in (events, None))
    since, seen = np.triu_indices(len(held) - 1)
    since, seen = since + 1, seen + 1
    squares = _squared_sizes(periods, clusters, len(held))

    def worth(first: Rows, end: Rows) -> tuple[Floats, Floats]:
        n = sizes[end] - sizes[first]
        within = squares[end, end] - 2 * squares[first, end] + squares[first, first]
        return (counts[end] - counts[first]) * n / within, (n - counts[end] + counts[first]) * n / within

    (ones, zeros), (later_ones, later_zeros) = worth(0 * since, since), worth(since, seen + 1)
    old = ones / (ones + zeros)
    prior = 0.5 + _FAITHS * old, 0.5 + _FAITHS * (1 - old)
    given = betaln(ones + 0.5, zeros + 0.5) - betaln(0.5, 0.5)
    given += log_mean(betaln(prior[0] + later_ones, prior[1] + later_zeros) - betaln(*prior))
    ones, zeros = ones + later_ones, zeros + later_zeros
    steady = xlogy(ones, ones / (ones + zeros)) + xlogy(zeros, zeros / (ones + zeros))
    share = _EARLY_PERIODS / ((since + _EARLY_PERIODS - 1) * (since + _EARLY_PERIODS))
    evidence = given - steady + np.log(share / family)
    best, shown = int(evidence.argmax()), evidence >= -np.log(alpha)
    first_seen = seen[shown & (seen >= since[best])].min(initial=seen[best])
    return Turn(float(np.exp(-max(evidence[best], 0))), *held[[since[best], seen[best], first_seen]].tolist())


def _squared_sizes(periods: Rows, clusters: Rows | None, size: int) -> Floats:
    """Return, at [a, b], the pairs of rows in one cluster with one before period a and one before b."""
    pairs = np.diag(np.bincount(periods)).astype(float)
    if clusters is not None:
        table = csr_array((np.ones(len(periods)), (periods, np.unique(clusters, return_inverse=True)[1])))
        pairs = (table @ table.T).toarray()
    totals = np.zeros((size + 1, size + 1))
    totals[1:, 1:] = pairs.cumsum(axis=0).cumsum(axis=1)
    return totals


def ratio_of_ratios(counts: Floats, sizes: Floats, *, alpha: float) -> Interval:
    """Return the interval of (a/b)/(c/d) for four independent rates, by Katz's method on the log scale."""
    counts, sizes = counts + 0.5, sizes + 0.5
    centre = float(np.log(counts / sizes) @ [1, -1, -1, 1])
    # Half a case more each way keeps a rate of 100% from looking certain.
    half = critical_z(alpha) * float(np.sqrt((1 / counts - 1 / (sizes + 0.5)).sum()))
    return Interval(float(np.exp(centre - half)), float(np.exp(centre + half)))
