"""A matrix of cases × columns that stays small when a category has hundreds of levels."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from samefacts.stats.arrays import Floats, Mask, Rows

_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True, eq=False)
class Matrix:
    """Most columns are written out. Those of a large category, nearly all zeros, are kept as one code a case.

    Attributes:
        written: Cases × the columns that are written out.
        places: Where those columns stand among all `width` of them.
        coded: For each large category, the column in which each case has its 1.
    """

    width: int
    written: Floats
    places: Rows
    coded: tuple[Rows, ...] = ()

    @classmethod
    def of(cls, values: "ArrayLike | Matrix") -> "Matrix":
        if isinstance(values, Matrix):
            return values
        written = np.asarray(values, dtype=float)
        return cls(written.shape[1], written, np.arange(written.shape[1]))

    def __len__(self) -> int:
        return len(self.written)

    def __getitem__(self, rows: Rows | Mask | slice) -> Self:
        return replace(self, written=self.written[rows], coded=tuple(codes[rows] for codes in self.coded))

    def column(self, place: int) -> Floats:
        own = self.written[:, self.places == place].sum(axis=1)
        return np.asarray(sum((codes == place for codes in self.coded), own))

    def scores(self, weights: Floats) -> Floats:
        """Return each case's weighted sum of the columns. With rows of weights, there is a row for each."""
        scores: Floats = weights[..., self.places] @ self.written.T
        for codes in self.coded:
            scores += weights.take(codes, axis=-1)
        return scores

    def totals(self, counts: Floats) -> Floats:
        """Return each column's sum with each case counted so many times, for one row of counts or several."""
        totals = np.zeros((*counts.shape[:-1], self.width))
        totals[..., self.places] = counts @ self.written
        for codes, row in product(self.coded, np.ndindex(counts.shape[:-1])):
            totals[row] += np.bincount(codes, counts[row], self.width)
        return totals

    def gram(self, counts: Floats | None = None) -> Floats:
        """Return the cross-products of the columns, with each case counted so many times or once."""
        counts, gram = np.ones(len(self)) if counts is None else counts, np.zeros((self.width, self.width))
        for first in range(0, len(self), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            gram[self.places] += self[rows].totals(self.written[rows].T * counts[rows])
        gram[:, self.places] = gram[self.places].T
        for down, across in product(self.coded, repeat=2):
            gram += np.bincount(down * self.width + across, counts, gram.size).reshape(gram.shape)
        return gram
