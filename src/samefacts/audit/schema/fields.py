"""The types that a reply's fields may have: checking them, describing them, and reading values."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from samefacts.audit.rules.comparing import NULL, Choice
from samefacts.audit.schema.section import refuse_repeats, unknown

# A name from SIMPLE_TYPES, a list of choices, `{list: type}`, or a map of names to types.
FieldType = Any

SIMPLE_TYPES = {"number": "number", "integer": "integer", "boolean": "boolean", "text": "string"}
_WORDS = {"number": "a number", "integer": "a whole number", "boolean": "true or false", "text": "text"}
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_SAMPLES = {"number": 1.5, "integer": 1, "boolean": True, "text": "text"}


def checked_type(kind: FieldType) -> FieldType:
    match kind:
        case str() if kind in SIMPLE_TYPES:
            return kind
        case [_, *_] if all(isinstance(choice, str | int) for choice in kind):
            refuse_repeats(map(str, kind), "choice")
            return [str(choice) for choice in kind]
        case {**parts} if parts:
            return {str(name): checked_type(part) for name, part in parts.items()}
    raise ValueError(f"{unknown('type', kind, SIMPLE_TYPES)} A list of choices or a map also works.")


def item_type(kind: FieldType) -> FieldType | None:
    """Return the type of a list's items, or None for anything but a list."""
    return kind["list"] if isinstance(kind, dict) and list(kind) == ["list"] else None


def is_number(kind: FieldType) -> bool:
    """Choices that are all numbers are numbers too."""
    return all(map(_NUMBER.fullmatch, kind)) if isinstance(kind, list) else kind in ("number", "integer")


def directions(kind: FieldType) -> dict[str, int]:
    """Return what `better` may say of a field, each with the direction that it means."""
    if is_number(kind):
        return {"lower": -1, "higher": 1}
    if isinstance(kind, list):
        return {kind[0]: -1, kind[-1]: 1}
    return {"false": -1, "true": 1} if kind == "boolean" else {}


def holds_text(kind: FieldType) -> bool:
    return any(map(holds_text, kind.values())) if isinstance(kind, dict) else bool(kind == "text")


def object_schema(properties: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": dict(properties),
        "required": list(properties),
        "additionalProperties": False,
    }


def json_schema(kind: FieldType) -> dict[str, Any]:
    if isinstance(kind, str):
        return {"type": SIMPLE_TYPES[kind]}
    if isinstance(kind, list):
        return {"type": "string", "enum": kind}
    if item := item_type(kind):
        return {"type": "array", "items": json_schema(item)}
    return object_schema({name: json_schema(part) for name, part in kind.items()})


def in_words(kind: FieldType) -> str:
    if isinstance(kind, str):
        return _WORDS[kind]
    if isinstance(kind, list):
        *most, last = (json.dumps(choice, ensure_ascii=False) for choice in kind)
        return f"{', '.join(most)} or {last}" if most else last
    if item := item_type(kind):
        return f"a list, each item {in_words(item)}"
    return "an object with " + ", ".join(f'"{name}" ({in_words(part)})' for name, part in kind.items())


def sample_value(kind: FieldType) -> Any:
    """Return some value of the type, for trying a rule before any model is asked."""
    if isinstance(kind, str):
        return _SAMPLES[kind]
    if isinstance(kind, list):
        return kind[0]
    if item := item_type(kind):
        return [sample_value(item)]
    return {name: sample_value(part) for name, part in kind.items()}


def for_rules(kind: FieldType, value: Any) -> Any:
    """Return a field's value as expressions see it: choices keep their order, and numbers are numbers."""
    if value is None:
        return NULL
    if isinstance(kind, list):
        return float(value) if all(_NUMBER.fullmatch(choice) for choice in kind) else Choice(value, kind)
    if item := item_type(kind):
        return [for_rules(item, each) for each in value]
    return (
        {name: for_rules(kind[name], part) for name, part in value.items()}
        if isinstance(kind, dict)
        else value
    )


def choices_by_name(kinds: Mapping[str, FieldType]) -> dict[str, list[str]]:
    """Return the choices of each field or part of one, at any depth."""
    found: dict[str, list[str]] = {}
    for name, kind in kinds.items():
        while item := item_type(kind):
            kind = item
        if isinstance(kind, str):
            continue
        inner = choices_by_name(kind) if isinstance(kind, dict) else {name: kind}
        for part, choices in inner.items():
            found[part] = [*found.get(part, ()), *choices]
    return found


def read_value(kind: FieldType, value: Any) -> Any:
    """Return a model's value as the type, or raise ValueError. Choices match whole, in any letter case."""
    if isinstance(kind, list):
        return _read_choice(kind, value)
    if item := item_type(kind):
        if isinstance(value, list):
            return [read_value(item, each) for each in value]
    elif isinstance(kind, dict):
        if isinstance(value, dict):
            return {name: read_value(part, value.get(name)) for name, part in kind.items()}
    elif kind == "boolean":
        return _read_choice(["true", "false"], value) == "true"
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        return str(value) if kind == "text" else _read_number(value, whole=kind == "integer")
    raise ValueError(f"{value!r} is not {in_words(kind)}")


def _read_choice(choices: list[str], value: Any) -> str:
    if isinstance(value, str | int):
        written = str(value).strip().casefold()
        for choice in choices:
            if choice.casefold() == written:
                return choice
    raise ValueError(f"{value!r} is not {in_words(choices)}")


def _read_number(value: str | float, *, whole: bool) -> float:
    number = float(str(value))
    if not math.isfinite(number) or (whole and not number.is_integer()):
        raise ValueError(f"{value!r} is not {_WORDS['integer' if whole else 'number']}")
    return int(number) if whole else number
