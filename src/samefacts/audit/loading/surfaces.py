"""Surfaces set against the cases. A misspelt one changes nothing that matters, and so would hold."""

import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from difflib import SequenceMatcher
from typing import Any

import polars as pl

from samefacts.audit.schema.audit import Audit
from samefacts.audit.schema.pairs import Level, Surface
from samefacts.errors import Problem
from samefacts.tables.values import matches, name_key, value_key
from samefacts.words import listing

_FEW_LEVELS = 12
_ALIKE = 0.8
_SOMEWHAT_ALIKE = 0.6
_WORD = re.compile(r"[^\W\d]{2,}")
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


def surface_problems(audit: Audit, cases: pl.DataFrame, shown: Collection[str]) -> Iterator[Problem]:
    """Refuse what looks like a slip. `shown` are the columns that can reach a model."""
    for name, surface in audit.pairs.surfaces.items() if audit.pairs else ():
        if surface.kind != "variable" and name in cases.columns:
            message = f"This {surface.kind} would replace the column {name!r}. Give it another name."
            yield Problem(message, ("pairs", "surfaces", name))
    for name, surface in _checked(audit):
        key = ("pairs", "surfaces", name)
        rivals = cases.select(column for column in cases.columns if column in shown)
        if name not in cases.columns and (column := _mistaken_column(audit, name, surface, rivals)):
            yield Problem(f"There is no column {name!r}. Did you mean {column!r}? {_IF_MEANT}", key)
        for index, level, values in _unseen(name, surface, cases):
            if fault := _slip(level.value, values, surface):
                yield Problem(f"{fault} {_IF_MEANT}", (*key, *(("twins", index - 1) if index else ("base",))))
        if audit.task.runs_code or any(model.abilities.sees_whole_case for model in audit.models):
            yield from (Problem(f"{fault} {_IF_MEANT}", key) for fault in _other_codes(name, surface, cases))


def _other_codes(name: str, surface: Surface, cases: pl.DataFrame) -> Iterator[str]:
    """Code that tests for the table's own codes would see no difference between the arms, and so hold."""
    unseen = [(level, values) for _, level, values in _unseen(name, surface, cases) if not _is_amount(values)]
    if len(unseen) == len(surface.levels):
        yield f"The column {name!r} has none of these levels, only {listing([*map(repr, unseen[0][1])])}."
        return
    taken = {value_key(level.value) for level in surface.levels}
    for level, values in unseen:
        for held in (value for value in values if isinstance(value, str) and value_key(value) not in taken):
            if held and str(level.value).casefold().startswith(held.casefold()):
                yield f"The column {name!r} has no value {level.value!r}. Does it write that as {held!r}?"


def unseen_level_warnings(audit: Audit, cases: pl.DataFrame) -> list[str]:
    return [
        f"No case has {level.name!r} in its column {name!r}. Check that the system would write it so."
        for name, surface in _checked(audit)
        for _, level, values in _unseen(name, surface, cases)
        if not _is_amount(values)
    ]


def _checked(audit: Audit) -> Iterator[tuple[str, Surface]]:
    """A log's levels are checked against the log."""
    for name, surface in audit.pairs.surfaces.items() if audit.pairs and not audit.recorded else ():
        if not surface.new and not surface.base.column and surface.kind == "variable":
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


def _unseen(name: str, surface: Surface, cases: pl.DataFrame) -> Iterator[tuple[int, Level, pl.Series]]:
    """Yield the levels that no case has, with the column's values. One that never varies has no twin's."""
    if name in cases.columns and not cases[name].dtype.is_nested():
        values = cases[name].drop_nulls().unique(maintain_order=True)
        for index, level in enumerate(surface.levels):
            if len(values) > 1 and _is_plain(level, surface) and not _held(level.value, values):
                yield index, level, values


def _is_amount(values: pl.Series) -> bool:
    return values.dtype.is_numeric() and len(values) > _FEW_LEVELS


def _slip(value: Any, values: pl.Series, surface: Surface) -> str | None:
    """Say why a value that no case has looks like a mistake, if it does."""
    if values.dtype.is_numeric():
        low, high = values.sort().gather([0, -1])
        number = value_key(value)
        if not isinstance(number, Decimal) or (values.dtype.is_integer() and 0 < number < 1 <= low):
            held = f"numbers from {low:,} to {high:,}"
            return f"The column {values.name!r} holds {held}, and nothing like {value!r}."
        return None
    taken = {value_key(level.value) for level in surface.levels}
    for held in values.cast(pl.String):
        if value_key(held) not in taken and is_near(str(value), held):
            return f"The column {values.name!r} has no value {value!r}. Did you mean {held!r}?"
    return None


def is_near(level: str, held: str) -> bool:
    """Whether a level misspells or shortens a value. Tier C is no slip for tier D, nor 10001 for 10002."""
    level, held = level.casefold(), held.casefold()
    if not level or _WORD.findall(level) == _WORD.findall(held):
        return bool(level) and name_key(level) == name_key(held) and bool(_WORD.search(level))
    return held.startswith(level) or SequenceMatcher(None, level, held).ratio() >= _ALIKE


def _mistaken_column(audit: Audit, name: str, surface: Surface, cases: pl.DataFrame) -> str | None:
    """Return a column that is named like the surface, or is a likely home of its levels."""
    # Yes, no and numbers are in too many columns to point at one.
    in_words = all(isinstance(value_key(level.value), str) for level in surface.levels)
    protected = audit.lens.protected if audit.lens and in_words else ()
    likeness = {
        column: SequenceMatcher(None, name_key(name), name_key(column)).ratio() for column in cases.columns
    }
    for column in sorted(likeness, key=likeness.__getitem__, reverse=True):
        if surface.text or column in (twin.column for twin in surface.twins):
            continue
        is_suspect = likeness[column] >= _SOMEWHAT_ALIKE or column in protected
        holds_levels = is_suspect and all(_held(level.value, cases[column]) for level in surface.levels)
        if likeness[column] >= _ALIKE or holds_levels:
            return column
    return None
