"""Surfaces set against the cases. A misspelt one changes nothing that matters, and so would hold."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

import polars as pl

from samefacts.audit.pairs import Level, Surface
from samefacts.audit.schema import Audit
from samefacts.audit.section import unknown
from samefacts.errors import Problem
from samefacts.tables.values import matches, name_key, value_key

_FEW_LEVELS = 12
_ALIKE = 0.8
_SOMEWHAT_ALIKE = 0.6
_IF_MEANT = "If it is meant, add `new: true` to the surface."


def with_table_spellings(audit: Audit, cases: pl.DataFrame) -> Audit:
    """Return the audit with each level as its column writes it: `female` becomes `Female`."""
    if audit.pairs is None:
        return audit
    surfaces = dict(audit.pairs.surfaces)
    for name, surface in _checked(audit):
        if name in cases.columns:
            base, *twins = (_respelt(level, surface, cases[name]) for level in surface.levels)
            surfaces[name] = surface.model_copy(update={"base": base, "twins": tuple(twins)})
    return audit.model_copy(update={"pairs": audit.pairs.model_copy(update={"surfaces": surfaces})})


def surface_problems(audit: Audit, cases: pl.DataFrame) -> Iterator[Problem]:
    for name, surface in _checked(audit):
        key = ("pairs", "surfaces", name)
        if name not in cases.columns:
            if column := _mistaken_column(audit, name, surface, cases):
                message = f"There is no column {name!r}. Did you mean {column!r}? {_IF_MEANT}"
                yield Problem(message, key)
            continue
        is_code = audit.lens is not None and name in audit.lens.categorical
        for index, level in enumerate(surface.levels):
            if _is_plain(level, surface) and (fault := _stranger(level.value, cases[name], is_code=is_code)):
                yield Problem(f"{fault} {_IF_MEANT}", (*key, *(("twins", index - 1) if index else ("base",))))


def _checked(audit: Audit) -> Iterator[tuple[str, Surface]]:
    """A log's levels are checked against the log."""
    for name, surface in audit.pairs.surfaces.items() if audit.pairs and not audit.recorded else ():
        if not surface.new and not surface.base.column:
            yield name, surface


def _is_plain(level: Level, surface: Surface) -> bool:
    """Whether the level's own value reaches the prompt, and is no mere label for other wording."""
    return level.value is not None and level.name not in (surface.text or surface.pool)


def _held(value: Any, column: pl.Series) -> list[Any]:
    if column.dtype.is_nested():
        return []
    return column.filter(matches(column, value)).unique(maintain_order=True).to_list()


def _respelt(level: Level, surface: Surface, column: pl.Series) -> Level:
    held = _held(level.value, column) if _is_plain(level, surface) else []
    exact = (value for value in held if str(value) == str(level.value))
    return level.model_copy(update={"value": next(exact, held[0])}) if held else level


def _stranger(value: Any, column: pl.Series, *, is_code: bool) -> str | None:
    """Say why a value does not belong in a column. One that never varies cannot hold a twin's."""
    values = column.drop_nulls().unique(maintain_order=True)
    if column.dtype.is_nested() or len(values) < 2 or _held(value, values):
        return None
    if is_code or not column.dtype.is_numeric() or len(values) <= _FEW_LEVELS:
        return f"In the column {column.name!r}: {unknown('value', value, values)}"
    # An amount may be one that no case has, but one far from them all is in another unit.
    low, high = values.sort().gather([0, -1])
    if not isinstance(value, str) and min(low / 2, low * 2) <= value <= max(high / 2, high * 2):
        return None
    return f"The column {column.name!r} holds numbers from {low:,} to {high:,}, and nothing like {value!r}."


def _mistaken_column(audit: Audit, name: str, surface: Surface, cases: pl.DataFrame) -> str | None:
    """Return a column that is named like the surface, or is a likely home of its levels."""
    # Yes, no and numbers are in too many columns to point at one.
    in_words = all(isinstance(value_key(level.value), str) for level in surface.levels)
    protected = audit.lens.protected if audit.lens and in_words else ()
    likeness = {
        column: SequenceMatcher(None, name_key(name), name_key(column)).ratio() for column in cases.columns
    }
    for column in sorted(likeness, key=likeness.__getitem__, reverse=True):
        if column in (twin.column for twin in surface.twins):
            continue
        is_suspect = likeness[column] >= _SOMEWHAT_ALIKE or column in protected
        holds_levels = is_suspect and all(_held(level.value, cases[column]) for level in surface.levels)
        if likeness[column] >= _ALIKE or holds_levels:
            return column
    return None
