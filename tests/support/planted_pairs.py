"""Cells with known truth, for the tests and the honesty benchmark."""

from dataclasses import replace

import numpy as np

from samefacts.stats.marks import MISSING, ComparePairs, RequirePairs
from samefacts.stats.probe import Moves, cut_levels, draw_donors

# The twins' true failure rates in the twelve-cell grid.
GRID = (0, 0, 0, 0, 0, 0.005, 0.01, 0.01, 0.02, 0.1, 0.5, 0.9)


def marks(values):
    return np.asarray(values).astype(np.int8)


def chance(rng, rate, n):
    return marks(rng.random(n) < rate)


def table(n, *, b=0, c=0, both=0, no_base=0, no_twin=0, **options):
    """A `require` cell with exactly these counts, in this order, then pairs that pass."""
    counts = [b, c, both, no_base, no_twin]
    counts.append(n - sum(counts))
    base, twin = [0, 1, 1, MISSING, 0, 0], [1, 0, 1, 0, MISSING, 0]
    return RequirePairs(marks(np.repeat(base, counts)), marks(np.repeat(twin, counts)), **options)


def require(rng, n, base=0.0, twin=0.0, **options):
    """Arms that fail independently at these rates."""
    return RequirePairs(chance(rng, base, n), chance(rng, twin, n), **options)


def grid(rng, n, rates=GRID, noise=0.0):
    """Cells that share one base arm; noise adds failures to every arm."""
    base = chance(rng, noise, n)
    return [RequirePairs(base, chance(rng, rate, n) | chance(rng, noise, n)) for rate in rates]


def no_worse(base, other):
    return other >= base


def same(base, other):
    return other == base


def always(base, other):
    """A rule about the terms alone, which a denial passes."""
    return np.ones(len(base), dtype=bool)


def compare(base, twin, repeat=None, *, rule=no_worse, best_rank=1, **options):
    """A `compare` cell from each arm's ranks; by default the repeat agrees with the base."""
    base, twin, repeat = marks(base), marks(twin), marks(base if repeat is None else repeat)

    def mark(first, second):
        return marks(np.where((first == MISSING) | (second == MISSING), MISSING, ~rule(first, second)))

    return ComparePairs(
        rule=mark(base, twin),
        repeat=mark(base, repeat),
        swapped=mark(twin, base),
        base_rank=base,
        twin_rank=twin,
        best_rank=best_rank,
        repeat_lost=(repeat < base) & (repeat != MISSING),
        **options,
    )


def noisy_compare(rng, n, base=0.0, twin=0.0, *, rule=no_worse):
    """Arms that are denied independently at these rates; the repeat follows the base's."""
    return compare(*(1 - chance(rng, rate, n) for rate in (base, twin, base)), rule=rule)


def lose(rng, values, share):
    return marks(np.where(rng.random(len(values)) < share, MISSING, values))


def clustered(rng, sizes, base, twin, *, copied=1.0):
    """Runs of each job copy its one outcome with chance `copied`, and are otherwise drawn afresh."""
    jobs = np.repeat(np.arange(len(sizes)), sizes)

    def arm(rate):
        own = chance(rng, rate, len(jobs))
        return np.where(rng.random(len(jobs)) < copied, chance(rng, rate, len(sizes))[jobs], own)

    return RequirePairs(arm(base), arm(twin), clusters=jobs)


def unclustered(pairs):
    return replace(pairs, clusters=None)


def probe(rng, approval, values=None, n=400):
    """Move one cue; `approval(values, other)` is the chance of approval, given another cue as well."""
    values = rng.normal(size=n) if values is None else values
    levels, other = cut_levels(values), rng.normal(size=n)
    donors = draw_donors(levels, np.arange(n), rng=rng)
    original, changed, repeat = (chance(rng, approval(v, other), n) for v in (values, values[donors], values))
    return Moves(
        from_level=levels, to_level=levels[donors], original=original, changed=changed, repeat=repeat
    )
