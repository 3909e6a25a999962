"""Whether a rate has changed, by a test that may be looked at after every period.

Each period is set against all those before it by Fisher's exact test. While the rate is steady, these
p-values are no smaller than independent uniform ones, so they can be bet on as in `bets`. A bettor starts in
each period, and their pooled wealth ever reaches 1/α with a chance of at most α.
"""

from dataclasses import dataclass
from typing import Final

import numpy as np
from scipy.special import ndtri

from samefacts.stats.arrays import Floats, Rows
from samefacts.stats.bets import log_mean
from samefacts.stats.encoding import renumber

# The sizes of change that are bet on, in standard errors of the first period that has it.
_STAKES: Final = np.array([0.4, 1.0, 2.0, 4.0])[:, None, None]
# Half of the wealth goes to the bettors of this many periods, and the rest to all the later ones.
_EARLY_PERIODS: Final = 12
_SURE: Final = 1e-15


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
    from scipy.stats import hypergeom  # slow to import, and most audits have no periods

    held, periods = renumber(periods)
    if len(held) < 2:
        return None
    counts, sizes = np.bincount(periods, events).astype(float), np.bincount(periods).astype(float)
    own, pooled = _squared_sizes(periods, clusters)
    new, new_n = _discounted(counts[1:], sizes[1:], own[1:])
    old, old_n = _discounted(counts.cumsum()[:-1], sizes.cumsum()[:-1], pooled[:-1])
    table = (new_n + old_n, new + old, new_n)
    tails = np.array([hypergeom.sf(new - 1, *table), hypergeom.cdf(new, *table)])
    rise, fall = -ndtri(np.clip(tails, _SURE**2, 1 - _SURE))
    # A row is the period of a change, and a column a later one, in which it shows less as the past fills up.
    shows = np.sqrt(new_n * old_n / (new_n + old_n)) / sizes.cumsum()[:-1]
    stakes = _STAKES * np.triu(shows / shows[:, None])
    bets = np.concatenate([(stakes * each - stakes**2 / 2).cumsum(axis=2) for each in (rise, fall)])
    starts = np.arange(len(new)) + _EARLY_PERIODS
    shares = np.log(_EARLY_PERIODS / (starts * (starts + 1)) / family)
    wealth = np.logaddexp.reduce(log_mean(bets) + shares[:, None], axis=0)
    shown = np.flatnonzero(wealth >= -np.log(alpha))
    seen = 1 + int(shown[0] if len(shown) else wealth.argmax())
    since, until = _clearest(counts, sizes)
    return Turn(float(np.exp(-max(wealth.max(), 0))), *held[[since, until, seen]].tolist())


def _discounted(counts: Floats, sizes: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """Return what counts are worth if each cluster is decided as a whole."""
    return np.round(counts * sizes / squares), np.round(sizes * sizes / squares)


def _squared_sizes(periods: Rows, clusters: Rows | None) -> tuple[Floats, Floats]:
    """Return the sum of the clusters' squared sizes: in each period, and in all the periods up to it."""
    if clusters is None:
        sizes = np.bincount(periods).astype(float)
        return sizes, sizes.cumsum()
    width = int(periods.max()) + 1
    parts, sizes = np.unique(clusters * width + periods, return_counts=True)
    earlier = sizes.cumsum() - sizes
    earlier -= earlier[np.searchsorted(parts // width, parts // width)]
    own, added = (np.bincount(parts % width, each) for each in (sizes**2, sizes**2 + 2 * sizes * earlier))
    return own.astype(float), added.cumsum().astype(float)


def _clearest(counts: Floats, sizes: Floats) -> tuple[int, int]:
    """Return the first and last of the periods that differ most clearly from all those before them."""
    counts, sizes = counts.cumsum(), sizes.cumsum()
    before, last = np.triu_indices(len(counts), 1)
    later = sizes[last] - sizes[before]
    gaps = (counts[last] - counts[before]) / later - counts[before] / sizes[before]
    best = int((gaps**2 / (1 / later + 1 / sizes[before])).argmax())
    return int(before[best]) + 1, int(last[best])
