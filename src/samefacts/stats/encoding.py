"""Cues as columns of numbers: every level of a category, and z-scores."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from samefacts.stats.counts import Floats
from samefacts.stats.ridge import Flags, Indices


@dataclass(frozen=True)
class Categories:
    """A categorical cue: each case's position in `levels`, where None is the empty level."""

    codes: Indices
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

    features: Floats
    terms: tuple[Term, ...]

    def columns(self, cues: Collection[str]) -> Flags:
        """Which columns belong to these cues."""
        return np.array([term.cue in cues for term in self.terms], dtype=bool)


def width(cue: Cue) -> int:
    """How many columns a cue takes."""
    return len(cue.levels) if isinstance(cue, Categories) else 1 + bool(np.isnan(cue).any())


def encode(cues: Mapping[str, Cue]) -> Encoding:
    """Encode cues once for every fit. No level is dropped, so none is an arbitrary reference."""
    columns = [column for name, cue in cues.items() for column in _columns(name, cue)]
    return Encoding(
        features=np.stack([values for _, values in columns], axis=1, dtype=float),
        terms=tuple(term for term, _ in columns),
    )


def _columns(name: str, cue: Cue) -> list[tuple[Term, Floats | Flags]]:
    if isinstance(cue, Categories):
        return [
            (Term(name, "empty" if level is None else "level", level), cue.codes == code)
            for code, level in enumerate(cue.levels)
        ]
    empty = np.isnan(cue)
    given = cue[~empty]
    varies = given.size > 0 and given.min() < given.max()
    centre = float(given.mean()) if given.size else 0.0
    scale = float(given.std()) if varies else 1.0
    scores = np.where(empty | (not varies), 0.0, (cue - centre) / scale)
    number = Term(name, "number", centre=centre, scale=scale)
    return [(number, scores), (Term(name, "empty"), empty)] if empty.any() else [(number, scores)]


def renumber(codes: Indices) -> tuple[Indices, Indices]:
    """Return the codes that occur, in order, and each row's place among them. Small codes need no sort."""
    if codes.max(initial=0) > 4 * len(codes):
        return np.unique(codes, return_inverse=True)
    occurs = np.bincount(codes) > 0
    return np.flatnonzero(occurs), (occurs.cumsum() - 1)[codes]
