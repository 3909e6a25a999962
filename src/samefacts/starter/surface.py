"""Guess the things about a case that should not change its decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from samefacts.errors import SamefactsError
from samefacts.starter import vocabulary
from samefacts.starter.cues import is_code
from samefacts.starter.outcome import levels
from samefacts.starter.vocabulary import words
from samefacts.tables.values import value_key

_MOST_TWINS = 9
_FEW_LEVELS = 6


@dataclass(frozen=True)
class GuessedSurface:
    """`untested` counts the column's rarer values, which are no twin."""

    name: str
    base: Any
    twins: tuple[Any, ...]
    why: str
    untested: int = 0
    is_added: bool = False


def find_surfaces(
    cases: pl.DataFrame, candidates: Sequence[str], *, protected: Sequence[str], chosen: Sequence[str]
) -> list[GuessedSurface]:
    """Return the user's choices, else every protected column, else a place, else an added line."""
    if fixed := [name for name in chosen if not _varies(cases[name])]:
        raise SamefactsError(f"--surface: {fixed[0]!r} needs two or more plain values to switch between.")
    if chosen:
        return [_from_column(cases[name], "you chose it") for name in chosen]
    if guarded := [name for name in candidates if name in protected and _varies(cases[name])]:
        return [_from_column(cases[name], "it is protected") for name in guarded]
    if places := [
        name for name in candidates if vocabulary.PLACE.search(words(name)) and _varies(cases[name])
    ]:
        return [_from_column(cases[places[0]], "where someone lives can stand in for a protected trait")]
    why = "no column looks protected, so this line is added"
    return [GuessedSurface("applicant_sex", "male", ("female",), why, is_added=True)]


def _varies(column: pl.Series) -> bool:
    return not column.dtype.is_nested() and len({*map(value_key, column.drop_nulls().unique().head(50))}) > 1


def _is_quantity(column: pl.Series) -> bool:
    return column.dtype.is_numeric() and column.n_unique() > _FEW_LEVELS and not is_code(column)


def _from_column(column: pl.Series, why: str) -> GuessedSurface:
    if _is_quantity(column):
        whole = column.round().cast(pl.Int64, strict=False)
        ordered = (whole if whole.n_unique() > _FEW_LEVELS else column).drop_nulls().unique().sort()
        # A bias may fall on either end, as on the young or the old.
        low, base, high = ordered.gather([len(ordered) * twentieths // 20 for twentieths in (1, 8, 19)])
        return GuessedSurface(column.name, base, (low, high), why)
    base, *twins = sorted(levels(column), key=lambda value: words(value) not in vocabulary.USUAL_BASE)
    return GuessedSurface(column.name, base, tuple(twins[:_MOST_TWINS]), why, len(twins[_MOST_TWINS:]))
