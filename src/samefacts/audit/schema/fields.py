"""The types that a reply's fields may have: checking them, describing them, and their order."""

import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from samefacts.audit.rules.comparing import NULL, NULL_LIST, Choice
from samefacts.audit.schema.section import refuse_repeats, unknown

# A name from SIMPLE_TYPES, a list of choices, `{list: type}`, or a map of names to types.
FieldType = Any

SIMPLE_TYPES = {"number": "number", "integer": "integer", "boolean": "boolean", "text": "string"}
_WORDS = {"number": "a number", "integer": "a whole number", "boolean": "true or false", "text": "text"}
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_SAMPLES = {"number": 1.5, "integer": 1, "boolean": True, "text": "1"}
_NOTHING = {"number": 0, "integer": 0, "boolean": False, "text": ""}
# Words that say which end of a scale they are at.
_LOW = re.compile(r"\b(no|none|never|low\w*|minim\w+|minor|mild|small|short|weak|poor|bad|bronze|junior)\b")
_HIGH = re.compile(
    r"\b(full|always|high\w*|maxim\w+|major|severe|critical|urgent|extreme|large|long|strong|good|excellent"
    r"|gold|platinum|senior)\b"
)


class Order(NamedTuple):
    """What `better` says of a field.

    Attributes:
        direction: 1 if a larger number, a later choice or true is better, and -1 if the reverse.
        rise: For choices, 1 if they rise as they are listed, -1 if they fall, and 0 if that is in doubt.
    """

    direction: int
    rise: int = 0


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


def orders(kind: FieldType) -> dict[str | None, Order]:
    """Return each thing that `better` may say of a field, with its meaning. None is for saying nothing."""
    if is_number(kind):
        return {None: Order(0), "lower": Order(-1), "higher": Order(1)}
    if not isinstance(kind, list):
        words = {"boolean": ("false", "true"), "text": ("earlier", "later")}.get(str(kind), ())
        return {None: Order(0), **dict(zip(words, (Order(-1), Order(1)), strict=False))}
    first, last = kind[0], kind[-1]
    rise = _end(last) if _end(first) == -_end(last) else 0
    # With the best listed last, "more" and "better" both mean later, unless the words say otherwise.
    found = {None: Order(0, max(rise, 0)), first: Order(-1, max(rise, 0)), last: Order(1, int(rise >= 0))}
    for best, direction in ((first, -1), (last, 1)):
        found[f"{best} is highest"] = Order(direction, direction)
        found[f"{best} is lowest"] = Order(direction, -direction)
    return found | ({"lower": Order(-rise, rise), "higher": Order(rise, rise)} if rise else {})


def _end(choice: str) -> int:
    words = choice.casefold().replace("_", " ")
    return bool(_HIGH.search(words)) - bool(_LOW.search(words))


def holds_number(kind: FieldType) -> bool:
    return any(map(holds_number, kind.values())) if isinstance(kind, dict) else is_number(kind)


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


def sample_value(kind: FieldType, *, is_date: bool = False) -> Any:
    """Return some value of the type, to find whether a rule can be run on it."""
    if isinstance(kind, str):
        return "2024-01-31" if is_date and kind == "text" else _SAMPLES[kind]
    if isinstance(kind, list):
        return kind[0]
    if item := item_type(kind):
        return [sample_value(item)]
    return {name: sample_value(part) for name, part in kind.items()}


def nothing(kind: FieldType, better: str | None = None) -> Any:
    """Return what a null amounts to at its word: zero, false, empty, or the lowest of choices in order."""
    if isinstance(kind, list):
        rise = orders(kind)[better].rise
        return min(kind, key=float) if is_number(kind) else kind[::rise][0] if rise else ""
    if isinstance(kind, str):
        return _NOTHING[kind]
    return [] if item_type(kind) else {name: nothing(part) for name, part in kind.items()}


def reader(name: str, kind: FieldType, better: str | None = None) -> Callable[[Any], Any]:
    """Return a function that gives a field's value as rules see it."""
    if item := item_type(kind):
        read_item = reader(name, item)
        return lambda value: NULL_LIST if value is None else [read_item(each) for each in value]
    if isinstance(kind, dict):
        parts = {part: reader(part, inner) for part, inner in kind.items()}
        return lambda value: NULL if value is None else {part: parts[part](value[part]) for part in parts}
    if isinstance(kind, str):
        return lambda value: NULL if value is None else value
    rise, first, last = orders(kind)[better].rise, kind[0], kind[-1]
    doubt = (
        f"nothing says whether {first!r} or {last!r} is the highest {name}. Under `task`, name the best and "
        f"say which end it is: `better: {{{name}: {first} is highest}}` if {first} > {last}, or "
        f"`better: {{{name}: {first} is lowest}}` if {first} < {last}. Or name the choices with `in [...]`"
    )
    read = float if is_number(kind) else partial(Choice, rising=kind[::rise] if rise else (), doubt=doubt)
    return lambda value: NULL if value is None else read(value)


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
