"""A cue's levels: where each case is moved to, and which way round each moved pair counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Final, Self

import numpy as np

from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.encoding import Categories, Cue
from samefacts.stats.marks import Marks

_CUTS: Final = (10, 35, 65, 90)
# With so many, no level gets enough pairs to be cleared, so pooling the rest hides nothing.
_MOST_LEVELS: Final = 200


@dataclass(frozen=True, eq=False)
class Levels:
    """Each row's level of one cue, from 0.

    Attributes:
        ordered: How many of the levels, from the first, are bands of a number.
    """

    codes: Rows
    ordered: int = 0

    @classmethod
    def of(cls, cue: Cue) -> Self:
        """Cut a number into five bands at most, with one more level for empty cells."""
        if isinstance(cue, Categories):
            common = np.argsort(-np.bincount(cue.codes), kind="stable")[:_MOST_LEVELS]
            pooled = np.where(np.isin(cue.codes, common), cue.codes, len(cue.levels))
            return cls(np.unique(pooled, return_inverse=True)[1])
        known = cue[~np.isnan(cue)]
        cuts = np.unique(known)
        if len(cuts) > len(_CUTS) + 1:
            # A cut at the largest value would leave nothing above it.
            cuts = np.unique(np.minimum(np.percentile(known, _CUTS, method="lower"), cuts[-2]))
        bands = np.where(np.isnan(cue), len(cuts) + 1, np.searchsorted(cuts, cue))
        found, codes = np.unique(bands, return_inverse=True)
        return cls(codes, int(np.sum(found <= len(cuts))))

    @cached_property
    def _sizes(self) -> Rows:
        return np.bincount(self.codes)

    @property
    def count(self) -> int:
        return len(self._sizes)

    @cached_property
    def sides(self) -> Mask:
        """A row for each set of levels that is compared with the rest.

        Each level is one, though of two levels either speaks for both. So are the bands above each inner cut,
        since a step in the middle of a number shows only in part at any one level.
        """
        levels = np.arange(self.count)
        above = [(levels >= cut) & (levels < self.ordered) for cut in range(2, self.ordered - 1)]
        return np.array([*np.eye(self.count, dtype=bool)[self.count == 2 :], *above])

    @cached_property
    def _chances(self) -> Floats:
        """The chance of a move from each level to each other. It favours rare ones, which few leave."""
        weights = (1 - self._sizes / len(self.codes)) ** 2 * (1 - np.eye(self.count))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def reach(self, pairs: int) -> Floats:
        """Return the share of so many moves that can be counted on to enter or leave each side."""
        moves = self._chances * self._sizes[:, None] / len(self.codes)
        shares = np.array([moves[side[:, None] != side].sum() for side in self.sides]).round(9)
        return np.asarray(np.maximum(shares - 3 * np.sqrt(shares * (1 - shares) / max(pairs, 1)), shares / 2))

    def donors(self, rng: np.random.Generator) -> Rows:
        """Return, for each row, a row of another level whose value it takes."""
        for_level, for_row = rng.random((len(self.codes), 2)).T
        targets, ends = np.zeros_like(self.codes), self._chances.cumsum(axis=1)
        for level in range(self.count):
            own = self.codes == level
            targets[own] = np.searchsorted(ends[level], for_level[own] * ends[level, -1], side="right")
        places = (np.cumsum(self._sizes) - self._sizes)[targets] + (for_row * self._sizes[targets]).astype(
            int
        )
        return np.asarray(np.argsort(self.codes, kind="stable")[places])

    def orient(self, marks: Marks, cases: Rows, donors: Rows) -> Marks:
        """Repeat the outcomes for each side, in the pairs that cross it, with the arm inside as the twin."""
        before, after = (self.sides.T[self.codes[rows]][:, :, None] for rows in (cases, donors))
        crosses, own, moved = before != after, marks.base[:, None], marks.twin[:, None]
        outside, inside = (
            np.where(crosses, np.where(after, *arms), 0.0) for arms in ((own, moved), (moved, own))
        )
        shape = (len(marks), len(self.sides) * marks.base.shape[1])
        return Marks(*(part.reshape(shape) for part in (outside, inside, crosses & marks.tested[:, None])))
