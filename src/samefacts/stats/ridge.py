"""Ridge logistic regression with C = 1 and an unpenalised intercept: one fit, or many refits at once."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from samefacts.stats.arrays import Floats, Mask
from samefacts.stats.matrix import Matrix

_NEWTON_STEPS = 100
_NEWTON_DECREMENT = 1e-12
_REFIT_STEPS = 300
_REFIT_TOLERANCE = 1e-6
_BATCH_FITS = 100
_BATCH_CELLS = 1_000_000  # fits × cases; keeps a batch's working arrays near 60 MB
_LEAST_DISPERSION = 1e-4


def logistic(scores: Floats) -> Floats:
    """Turn log-odds into probabilities. NumPy's vectorised `exp` makes this faster than SciPy's `expit`."""
    result = np.negative(scores)
    with np.errstate(over="ignore"):
        np.exp(result, out=result)
    result += 1
    return np.reciprocal(result, out=result)


@dataclass(frozen=True)
class Fit:
    """A fitted policy: the intercept, then a weight for each column."""

    coefficients: Floats

    @property
    def intercept(self) -> float:
        return float(self.coefficients[0])

    @property
    def weights(self) -> Floats:
        return self.coefficients[1:]

    def scores(self, features: Floats | Matrix) -> Floats:
        """Each case's log-odds of the favourable outcome."""
        return Matrix.of(features).scores(self.weights) + self.intercept


class Ridge:
    """Fits outcomes on one matrix of cases × columns.

    An outcome is 0 or 1, or a probability between them. Case weights count a row that many times.
    """

    def __init__(self, features: ArrayLike | Matrix) -> None:
        given = Matrix.of(features)
        written = np.column_stack([np.ones(len(given)), given.written])
        shifted = tuple(codes + 1 for codes in given.coded)
        self._design = Matrix(1 + given.width, written, np.r_[0, given.places + 1], shifted)
        self._penalty = np.diag(np.r_[0.0, np.ones(given.width)])
        self.features = replace(given, written=written[:, 1:])

    def penalised(self, penalty: Floats) -> Self:
        """The same cases, where weights w cost wᵀ × `penalty` × w / 2 in place of wᵀw / 2."""
        other = copy(self)
        other._penalty = np.pad(penalty, (1, 0))
        return other

    @cached_property
    def gram(self) -> Floats:
        """The cross-products of the intercept and the columns."""
        return self.gram_of(slice(None))

    def gram_of(self, rows: Mask | slice) -> Floats:
        """The part of `gram` that comes from some of the cases."""
        return self._design[rows].gram()

    def fit(self, outcome: ArrayLike, *, case_weights: ArrayLike = 1.0, start: Fit | None = None) -> Fit:
        """Fit by Newton's method, halving any step that would raise the loss."""
        design, penalty = self._design, self._penalty
        target, counts = np.asarray(outcome, dtype=float), np.asarray(case_weights, dtype=float)

        def loss(point: Floats) -> float:
            scores = design.scores(point)
            return float(
                np.sum(counts * (np.logaddexp(0, scores) - target * scores)) + point @ penalty @ point / 2
            )

        point = start.coefficients if start else np.zeros(len(penalty))
        current = loss(point)
        for _ in range(_NEWTON_STEPS):
            fitted = logistic(design.scores(point))
            gradient = design.totals(counts * (fitted - target)) + penalty @ point
            step = np.linalg.solve(self._information(fitted, counts) + penalty, gradient)
            if gradient @ step < _NEWTON_DECREMENT:
                return Fit(point - step)
            # The slack stops rounding error from rejecting the last, tiny steps.
            while (reached := loss(point - step)) > current + 1e-9 * (1 + current):
                step /= 2
            point, current = point - step, reached
        return Fit(point)

    def intercept_only(self, outcome: Floats) -> Fit:
        """The policy that ignores every column."""
        rate = np.clip(np.mean(outcome), 1e-9, 1 - 1e-9)
        return Fit(np.r_[np.log(rate / (1 - rate)), np.zeros(len(self._penalty) - 1)])

    def covariance(self, fit: Fit) -> Floats:
        """The sampling covariance of a fit's weights: H⁻¹FH⁻¹, with F the information and H = F + penalty."""
        information = self._information(logistic(self._design.scores(fit.coefficients)))
        inverse = np.linalg.inv(information + self._penalty)
        covariance: Floats = (inverse @ information @ inverse)[1:, 1:]
        return covariance

    def dispersion(self, fit: Fit, outcome: Floats) -> float:
        """How noisy an outcome is beside a yes-or-no draw, which is 1. Probabilities are far steadier."""
        if np.isin(outcome, (0, 1)).all():
            return 1.0
        fitted, freedom = logistic(self._design.scores(fit.coefficients)), len(outcome) - len(self._penalty)
        squares = np.sum((outcome - fitted) ** 2) / max(1, freedom)
        return float(np.clip(squares / np.mean(fitted * (1 - fitted)), _LEAST_DISPERSION, 1))

    def refit(self, problems: Iterable[tuple[Floats, Mask | None]], *, start: Fit) -> Floats:
        """Solve many nearby problems together, far faster than one at a time.

        Args:
            problems: For each fit, its outcomes and the cases to use, or None to use them all.
            start: A policy near the solutions. Its inverse Hessian preconditions every fit.

        Returns:
            A row for each problem: the intercept, then the weights.
        """
        scores = self._design.scores(start.coefficients)
        inverse = np.linalg.inv(self._information(logistic(scores)) + self._penalty)
        solved = [
            self._solve_batch(outcomes, used, start, scores, inverse)
            for outcomes, used in self._batches(problems)
        ]
        return np.vstack(solved)

    def _batches(self, problems: Iterable[tuple[Floats, Mask | None]]) -> Iterator[tuple[Floats, Mask]]:
        cases = len(self._design)
        size = max(1, min(_BATCH_FITS, _BATCH_CELLS // cases))
        everyone = np.ones(cases, dtype=bool)
        remaining = iter(problems)
        while batch := list(islice(remaining, size)):
            yield (
                np.array([outcome for outcome, _ in batch], dtype=float),
                np.array([everyone if used is None else used for _, used in batch]),
            )

    def _solve_batch(
        self, outcomes: Floats, used: Mask, start: Fit, start_scores: Floats, inverse: Floats
    ) -> Floats:
        """Polak–Ribière conjugate gradient, with one Newton step along each direction."""
        solutions = np.full((len(outcomes), len(self._penalty)), np.nan)
        open_fits = np.arange(len(outcomes))
        points = np.tile(start.coefficients, (len(outcomes), 1))
        scores = np.tile(start_scores, (len(outcomes), 1))
        targets, counts = outcomes * used, used.astype(float)
        direction, last_gradient, last_size = (
            np.zeros_like(points),
            np.zeros_like(points),
            np.ones(len(points)),
        )
        with np.errstate(all="ignore"):  # a fit that diverges is left to Newton's method, below
            for _ in range(_REFIT_STEPS):
                fitted = logistic(scores)
                fitted *= counts
                gradient = self._design.totals(fitted - targets) + points @ self._penalty
                descent = gradient @ inverse
                done = np.abs(descent).max(axis=1) < _REFIT_TOLERANCE
                solutions[open_fits[done]] = (points - descent)[done]
                if done.all():
                    break
                momentum = np.maximum(0, np.vecdot(descent, gradient - last_gradient) / last_size)
                direction = momentum[:, None] * direction - descent
                last_gradient, last_size = gradient, np.vecdot(descent, gradient)
                if done.any():
                    state = points, scores, targets, counts, fitted, direction, last_gradient, last_size
                    open_fits = open_fits[~done]
                    points, scores, targets, counts, fitted, direction, last_gradient, last_size = (
                        array[~done] for array in state
                    )
                moves = self._design.scores(direction)
                fitted *= 1 - fitted
                fitted *= moves
                curvature = np.vecdot(fitted, moves) + np.vecdot(direction @ self._penalty, direction)
                length = (-np.vecdot(last_gradient, direction) / curvature)[:, None]
                points += length * direction
                moves *= length
                scores += moves
        for index in np.flatnonzero(np.isnan(solutions[:, 0])):
            solutions[index] = self.fit(outcomes[index], case_weights=used[index]).coefficients
        return solutions

    def _information(self, fitted: Floats, counts: Floats | float = 1.0) -> Floats:
        # The floor keeps the Hessian invertible when every outcome is the same.
        return self._design.gram(counts * np.maximum(fitted * (1 - fitted), 1e-15))
