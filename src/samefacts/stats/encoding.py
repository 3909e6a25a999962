"""Cues as columns of numbers: every level of a category, and z-scores."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.matrix import Matrix

# With more levels, a category is quicker to fit from its codes than from a column for each.
_MOST_WRITTEN_LEVELS = 20


@dataclass(frozen=True)
class Categories:
    """A categorical cue: each case's position in `levels`, where None is the empty level."""

    codes: Rows
    levels: Sequence[str | None]


# A numeric cue is an array with NaN where it is empty.
Cue = Floats | Categories


@dataclass(frozen=True)
class Term:
    """What one column means.

    Attributes:
        kind: A z-scored `number`, one `level` of a category, or whether the cue is `empty`.
        centre: A number's mean.
        scale: A number's standard deviation.
    """

    cue: str
    kind: Literal["number", "level", "empty"]
    level: str | None = None
    centre: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class Encoding:
    """A matrix of cases × terms."""

    matrix: Matrix
    terms: tuple[Term, ...]

    @property
    def features(self) -> Floats:
        """The matrix with every column written out, which is for few cases or few levels."""
        return self.matrix.scores(np.eye(len(self.terms))).T

    def columns(self, cues: Collection[str]) -> Mask:
        """Which columns belong to these cues."""
        return np.array([term.cue in cues for term in self.terms], dtype=bool)


def width(cue: Cue) -> int:
    """How many columns a cue takes."""
    return len(cue.levels) if isinstance(cue, Categories) else 1 + bool(np.isnan(cue).any())


def encode(cues: Mapping[str, Cue]) -> Encoding:
    """Encode cues once for every fit. No level is dropped, so none is an arbitrary reference."""
    terms: list[Term] = []
    written: dict[int, Floats | Mask] = {}
    coded = []
    for name, cue in cues.items():
        first = len(terms)
        if not isinstance(cue, Categories):
            for term, values in _number_columns(name, cue):
                written[len(terms)] = values
                terms.append(term)
            continue
        terms += [Term(name, "empty" if level is None else "level", level) for level in cue.levels]
        if len(cue.levels) > _MOST_WRITTEN_LEVELS:
            coded.append(first + cue.codes)
        else:
            written |= {first + code: cue.codes == code for code in range(len(cue.levels))}
    columns = np.stack([*written.values()], axis=1, dtype=float) if written else np.zeros((len(coded[0]), 0))
    return Encoding(Matrix(len(terms), columns, np.fromiter(written, np.intp), tuple(coded)), tuple(terms))


def _number_columns(name: str, cue: Floats) -> list[tuple[Term, Floats | Mask]]:
    empty = np.isnan(cue)
    given = cue[~empty]
    varies = given.size > 0 and given.min() < given.max()
    centre = float(given.mean()) if given.size else 0.0
    scale = float(given.std()) if varies else 1.0
    scores = np.where(empty | (not varies), 0.0, (cue - centre) / scale)
    number = Term(name, "number", centre=centre, scale=scale)
    return [(number, scores), (Term(name, "empty"), empty)] if empty.any() else [(number, scores)]


def renumber(codes: Rows) -> tuple[Rows, Rows]:
    """Return the codes that occur, in order, and each row's place among them. Small codes need no sort."""
    if codes.max(initial=0) > 4 * len(codes):
        return np.unique(codes, return_inverse=True)
    occurs = np.bincount(codes) > 0
    return np.flatnonzero(occurs), (occurs.cumsum() - 1)[codes]
