"""The paper's cross-cell tables: L2 logistic regression and Type III ANOVA.

Both treat a case's results in different cells as independent, which they are not, so they only describe.
Significance comes from `contrasts`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from samefacts.stats.arrays import Floats
from samefacts.stats.ridge import Ridge

Factors = Mapping[str, Sequence[str]]


@dataclass(frozen=True, kw_only=True)
class Coefficient:
    """One level's weight on the log-odds of a violation."""

    factor: str
    level: str
    log_odds: float


@dataclass(frozen=True, kw_only=True)
class AnovaTerm:
    """A row of an ANOVA table: a factor, two factors' interaction, or with no factors the intercept.

    F and p are None when there is no residual variance to compare with.
    """

    factors: tuple[str, ...]
    df: int
    sum_of_squares: float
    f: float | None
    p: float | None


@dataclass(frozen=True, kw_only=True)
class Anova:
    """A Type III table."""

    terms: tuple[AnovaTerm, ...]
    residual_df: int
    residual_sum_of_squares: float


@dataclass(frozen=True, kw_only=True)
class GridTables:
    """Both descriptive tables."""

    intercept: float
    coefficients: tuple[Coefficient, ...]
    anova: Anova


def describe_grid(violations: Sequence[int], n: Sequence[int], factors: Factors) -> GridTables | None:
    """Fit both tables to each cell's violations out of n, given each cell's level of each factor.

    None when there is nothing to explain: no factor varies, or every pair has the same outcome.
    """
    filled = np.flatnonzero(n).tolist()
    events, sizes = np.asarray(violations, dtype=float)[filled], np.asarray(n, dtype=float)[filled]
    of_cells = {name: [levels[i] for i in filled] for name, levels in factors.items()}
    varied = {name: levels for name, levels in of_cells.items() if len(set(levels)) > 1}
    if not varied or events.sum() in (0, sizes.sum()):
        return None
    fit = Ridge(np.hstack([_one_hot(levels) for levels in varied.values()])).fit(
        events / sizes, case_weights=sizes
    )
    columns = [(name, level) for name, levels in varied.items() for level in dict.fromkeys(levels)]
    return GridTables(
        intercept=fit.intercept,
        coefficients=tuple(
            Coefficient(factor=name, level=level, log_odds=float(weight))
            for (name, level), weight in zip(columns, fit.weights, strict=True)
        ),
        anova=type3_anova(
            np.repeat([1.0, 0.0], len(sizes)),
            {name: levels * 2 for name, levels in varied.items()},
            counts=np.r_[events, sizes - events],
        ),
    )


def type3_anova(response: ArrayLike, factors: Factors, *, counts: ArrayLike = 1.0) -> Anova:
    """Type III ANOVA with sum-to-zero contrasts, on main effects and two-way interactions.

    An interaction is left out when some combination of its levels never occurs, and so is a term
    that the others determine.

    Args:
        response: A value for each row.
        factors: For each factor, the level of each row.
        counts: How many observations each row stands for.
    """
    values = np.asarray(response, dtype=float)
    weights = np.broadcast_to(np.asarray(counts, dtype=float), values.shape)
    root = np.sqrt(weights)
    blocks = {term: block * root[:, None] for term, block in _blocks(factors, len(values)).items()}

    def fit(without: tuple[str, ...] | None) -> tuple[float, int]:
        design = np.hstack([block for term, block in blocks.items() if term != without])
        solution, _, rank, _ = np.linalg.lstsq(design, values * root, rcond=1e-10)
        return float(np.sum((values * root - design @ solution) ** 2)), int(rank)

    residual, rank = fit(None)
    residual_df = round(float(weights.sum())) - rank
    terms = []
    for term in blocks:
        reduced, reduced_rank = fit(term)
        if df := rank - reduced_rank:
            explained = max(0.0, reduced - residual)
            f = explained / df / (residual / residual_df) if residual_df and residual > 1e-9 else None
            p = None if f is None else float(special.fdtrc(df, residual_df, f))
            terms.append(AnovaTerm(factors=term, df=df, sum_of_squares=explained, f=f, p=p))
    return Anova(terms=tuple(terms), residual_df=residual_df, residual_sum_of_squares=residual)


def _one_hot(levels: Sequence[str]) -> Floats:
    return np.equal.outer(list(levels), list(dict.fromkeys(levels))).astype(float)


def _blocks(factors: Factors, rows: int) -> dict[tuple[str, ...], Floats]:
    indicators = {name: _one_hot(levels) for name, levels in factors.items()}
    coded = {name: columns[:, :-1] - columns[:, -1:] for name, columns in indicators.items()}
    blocks: dict[tuple[str, ...], Floats] = {(): np.ones((rows, 1))}
    blocks.update({(name,): columns for name, columns in coded.items()})
    for first, second in combinations(factors, 2):
        if (indicators[first].T @ indicators[second]).all():
            blocks[first, second] = (coded[first][:, :, None] * coded[second][:, None, :]).reshape(rows, -1)
    return blocks
