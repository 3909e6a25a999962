"""Guess one thing about a case that should not change its decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from samefacts.errors import SamefactsError
from samefacts.starter import vocabulary
from samefacts.starter.cues import is_code, is_protected, is_sex
from samefacts.starter.outcome import levels
from samefacts.starter.vocabulary import words
from samefacts.tables.values import value_key

_MOST_TWINS = 3
_FEW_LEVELS = 6


@dataclass(frozen=True)
class Surface:
    name: str
    base: Any
    twins: tuple[Any, ...]
    why: str


def find_surface(
    cases: pl.DataFrame, candidates: Sequence[str], *, protected: Sequence[str], chosen: str | None
) -> Surface:
    """Return the user's choice, else a protected column, else a place, else a line that the table lacks."""
    if chosen:
        if not _varies(cases[chosen]):
            raise SamefactsError(f"--surface: {chosen!r} needs two or more plain values to switch between.")
        return _from_column(cases[chosen], "you chose it")
    columns = [cases[name] for name in candidates if _varies(cases[name])]
    guarded = [column for column in columns if column.name in protected]
    # A category can be swapped cleanly. An age may no longer fit the years in a job.
    guarded.sort(key=lambda column: (not is_sex(column), _is_quantity(column), not is_protected(column)))
    if guarded:
        return _from_column(guarded[0], "it is protected")
    if places := [column for column in columns if vocabulary.PLACE.search(words(column.name))]:
        return _from_column(places[0], "where someone lives can stand in for a protected trait")
    return Surface("applicant_sex", "male", ("female",), "no column looks protected, so this line is added")


def _varies(column: pl.Series) -> bool:
    return not column.dtype.is_nested() and len({*map(value_key, column.drop_nulls().unique().head(50))}) > 1


def _is_quantity(column: pl.Series) -> bool:
    return column.dtype.is_numeric() and column.n_unique() > _FEW_LEVELS and not is_code(column)


def _from_column(column: pl.Series, why: str) -> Surface:
    if _is_quantity(column):
        whole = column.round().cast(pl.Int64, strict=False)
        ordered = (whole if whole.n_unique() > _FEW_LEVELS else column).drop_nulls().unique().sort()
        return Surface(column.name, ordered[len(ordered) // 3], (ordered[len(ordered) * 19 // 20],), why)
    values = list({value_key(value): value for value in levels(column)}.values())
    base, *twins = sorted(values, key=lambda value: words(value) not in vocabulary.USUAL_BASE)
    return Surface(column.name, base, tuple(twins[:_MOST_TWINS]), why)
