"""Reading the parts of a reply as their types, however the model spelt their names."""

import math
import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from samefacts.audit.rules.filters import UnreadableError, is_blank, read_number
from samefacts.audit.schema.fields import FieldType, in_words, item_type

# The names and values that a model wrote. A name may come twice.
Written = Collection[tuple[str, Any]]

_DECORATION = " \t\r\n*_`\"'“”.!"
_SEPARATORS = re.compile(r"[\s_-]+")


@lru_cache
def loose_name(name: str) -> str:
    return _SEPARATORS.sub("", name).casefold()


def read_values(kinds: Mapping[str, FieldType], written: Written, *, nullable: bool) -> dict[str, Any]:
    """Return each part as its type, or raise UnreadableError. A decision is never null."""
    by_loose_name = {loose_name(name): name for name in kinds}
    found: dict[str, list[Any]] = {name: [] for name in kinds}
    for key, value in written:
        if name := key if key in kinds else by_loose_name.get(loose_name(key)):
            found[name].append(value)
    values = {}
    for name, kind in kinds.items():
        optional = nullable and name != "decision"
        try:
            first, *others = [_read(kind, each, optional=optional) for each in found[name] or [None]]
            if differing := others and [other for other in others if other != first]:
                raise UnreadableError(f"the reply gives both {first!r} and {differing[0]!r}")
        except UnreadableError as error:
            raise UnreadableError(f"{name}: {error}") from None
        values[name] = first
    return values


def _read(kind: FieldType, value: Any, *, optional: bool) -> Any:
    if value is None and optional:
        return None
    try:
        return read_value(kind, value)
    except UnreadableError:
        # Tried second, since "none" may be one of a field's choices.
        if optional and is_blank(value):
            return None
        raise


def read_value(kind: FieldType, value: Any) -> Any:
    """Return a model's value as the type, or raise UnreadableError."""
    if isinstance(kind, list):
        return _read_choice(kind, value)
    if item := item_type(kind):
        if isinstance(value, list):
            return [read_value(item, each) for each in value]
    elif isinstance(kind, dict):
        if isinstance(value, dict):
            return read_values(kind, value.items(), nullable=False)
    elif kind == "boolean":
        return _read_choice(["true", "false", "yes", "no"], value) in ("true", "yes")
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        if kind == "text":
            return str(value)
        number = value if isinstance(value, float) and math.isfinite(value) else read_number(value)
        if kind == "number":
            return number
        if number.is_integer():
            return int(number)
    raise UnreadableError(f"{value!r} is not {in_words(kind)}")


def _read_choice(choices: list[str], value: Any) -> str:
    """A choice matches whole, in any letter case, with or without bold marks, quotes and a full stop."""
    if isinstance(value, str | int):
        written = str(value).strip().casefold()
        for spelling in (written, written.lstrip(_DECORATION.replace(".", "")).rstrip(_DECORATION)):
            for choice in choices:
                if choice.casefold() == spelling:
                    return choice
    raise UnreadableError(f"{value!r} is not {in_words(choices)}")
