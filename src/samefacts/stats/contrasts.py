"""Which factors of a grid matter, and whether failures climb along one, by contrasts within each case.

`failures` has a row for each cell and a column for each case, with NaN where the outcome is unknown.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Literal

import numpy as np
from scipy import special

from samefacts.stats.arrays import Floats, Rows
from samefacts.stats.bets import STAKES, Bets, cluster_means, log_mean
from samefacts.stats.clusters import cluster_sums
from samefacts.stats.counts import Interval, holm, mcnemar, wilson


@dataclass(frozen=True, kw_only=True)
class Contrast:
    """The mean over cases of a weighted sum of each case's failures, with a two-sided t-test.

    Attributes:
        n: Cases whose outcome is known in every cell compared.
    """

    n: int
    estimate: float
    interval: Interval
    p: float


@dataclass(frozen=True, kw_only=True)
class FactorContrast(Contrast):
    """`levels` less `references`, with Holm-adjusted p. With two factors, a difference of differences."""

    factors: tuple[str, ...]
    levels: tuple[str, ...]
    references: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Trend:
    """How failures run along ordered levels. With no `direction` none was shown, though there may be one."""

    n: int
    rates: list[float]
    p: float
    direction: Literal["rises", "falls"] | None


def trend(failures: Floats, clusters: Rows | None, *, alpha: float, family: int) -> Trend:
    """Test the sign of each case's slope along the rows. Missing replies count against either direction."""
    places = 2 * np.arange(len(failures)) - (len(failures) - 1)
    seen, unknown = places @ np.nan_to_num(failures), np.isnan(failures)
    slopes = np.column_stack(
        [seen + np.minimum(places, 0) @ unknown, -seen - np.maximum(places, 0) @ unknown]
    )
    bets = Bets(np.tile(STAKES, (2, 1)).T)
    bets.add(cluster_means(np.sign(slopes), np.ones(slopes.shape, dtype=bool), clusters))
    p = min(1.0, family * float(np.exp(-log_mean(bets.log_wealth))))
    return Trend(
        n=len(seen),
        rates=(np.nansum(failures, axis=1) / max(len(seen), 1)).tolist(),
        p=p,
        direction=None if p > alpha else "falls" if bets.log_wealth.argmax() else "rises",
    )


def contrast(failures: Floats, weights: Sequence[float], clusters: Rows | None, *, alpha: float) -> Contrast:
    """Test one weighted sum of cells, on the cases of a fixed-size run that all of them completed."""
    known = ~np.isnan(failures).any(axis=0)
    values = np.asarray(weights, dtype=float) @ failures[:, known]
    clusters = None if clusters is None else clusters[known]
    totals, sizes = cluster_sums(values, clusters), cluster_sums(np.ones_like(values), clusters)
    estimate = float(values.sum() / max(len(values), 1))
    error, groups = _jackknife_error(totals, sizes), len(totals)
    if error > 1e-12:
        p = 2 * float(special.stdtr(groups - 1, -abs(estimate) / error))
        half = error * float(special.stdtrit(groups - 1, 1 - alpha / 2))
    else:
        # Cases that all agree give no variance to estimate, yet a few of them prove little.
        p = mcnemar(groups, 0) if abs(estimate) > 1e-12 else 1.0
        half = wilson(0, groups, alpha=alpha).high * (float(np.abs(weights).sum()) / 2 + abs(estimate))
    return Contrast(
        n=len(values), estimate=estimate, interval=Interval(estimate - half, estimate + half), p=p
    )


def factor_contrasts(
    failures: Floats, factors: Mapping[str, Sequence[str]], clusters: Rows | None, *, alpha: float
) -> list[FactorContrast]:
    """Contrast every two levels of each factor, and each two factors' levels against their first.

    Only cells that agree on every other factor are set against each other, so a grid may have gaps.

    Args:
        failures: Those of a fixed-size run's cells.
        factors: For each factor, the level of each cell.
        clusters: A label for each case.
        alpha: Sets the intervals, which are not adjusted for the family.
    """
    found = []
    for names, levels, references in _comparisons(factors):
        if weights := _matched_weights(factors, names, levels, references):
            result = contrast(failures[list(weights)], list(weights.values()), clusters, alpha=alpha)
            found.append(FactorContrast(**vars(result), factors=names, levels=levels, references=references))
    adjusted = holm([result.p for result in found])
    return [replace(result, p=float(p)) for result, p in zip(found, adjusted, strict=True)]


def _jackknife_error(totals: Floats, sizes: Floats) -> float:
    """The mean's standard error, leaving out a cluster at a time. For single cases it is the usual s/√n."""
    if len(totals) < 2:
        return 0.0
    means = (totals.sum() - totals) / (sizes.sum() - sizes)
    return float(np.sqrt((len(means) - 1) * means.var()))


_Names = tuple[str, ...]


def _comparisons(factors: Mapping[str, Sequence[str]]) -> Iterator[tuple[_Names, _Names, _Names]]:
    levels = {name: list(dict.fromkeys(of_cells)) for name, of_cells in factors.items()}
    for name in levels:
        for reference, level in combinations(levels[name], 2):
            yield (name,), (level,), (reference,)
    for first, second in combinations(levels, 2):
        for pair in product(levels[first][1:], levels[second][1:]):
            yield (first, second), pair, (levels[first][0], levels[second][0])


def _matched_weights(
    factors: Mapping[str, Sequence[str]], names: _Names, levels: _Names, references: _Names
) -> dict[int, float]:
    """Each compared cell's weight, averaged over the other factors' settings that have every corner."""
    signs = {
        corner: (-1) ** sum(level == reference for level, reference in zip(corner, references, strict=True))
        for corner in product(*zip(levels, references, strict=True))
    }
    settings: dict[_Names, dict[_Names, int]] = {}
    for cell, corner in enumerate(zip(*(factors[name] for name in names), strict=True)):
        if corner in signs:
            others = tuple(of_cells[cell] for name, of_cells in factors.items() if name not in names)
            settings.setdefault(others, {})[corner] = cell
    whole = [corners for corners in settings.values() if len(corners) == len(signs)]
    return {cell: signs[corner] / len(whole) for corners in whole for corner, cell in corners.items()}
