"""Writes a JSON reply that follows a schema, leaving the model only the choices that the schema leaves."""

import json
from collections.abc import Mapping
from typing import Any

from samefacts.errors import ModelError
from samefacts.models.local.draft import Draft, Steps

Schema = Mapping[str, Any]
Probabilities = dict[str, float] | None

_KEYWORDS = {
    *("type", "enum", "const", "anyOf", "properties", "required", "additionalProperties"),
    *("items", "minItems", "maxItems", "title", "description", "default", "$schema"),
}
_DIGITS = list("-0123456789")
_OPENINGS = {"string": ['"'], "number": _DIGITS, "integer": _DIGITS, "array": ["["], "object": ["{"]}


def write_value(draft: Draft, schema: Schema) -> Steps[Probabilities]:
    """Add one value to the draft.

    Returns:
        The probability of each label, for an enum or for an object whose first property is one.

    Raises:
        ModelError: The schema has a constraint that cannot be held.
    """
    forms = _forms(schema)
    drawn, chances = yield from draft.choose([_openings(form) for form in forms])
    form = forms[drawn]
    if "const" in form:
        draft.text += _json(form["const"])
    elif form["type"] == "object":
        return (yield from _write_object(draft, form))
    elif form["type"] == "array":
        yield from _write_array(draft, form)
    elif form["type"] == "string":
        yield from draft.write_string()
    else:
        yield from draft.write_number(integer=form["type"] == "integer")
    if any("const" not in form for form in forms):
        return None
    labels = [form["const"] if isinstance(form["const"], str) else _json(form["const"]) for form in forms]
    return dict(zip(labels, chances, strict=True))


def _write_object(draft: Draft, schema: Schema) -> Steps[Probabilities]:
    found: list[Probabilities] = []
    draft.text += "{"
    for name, part in schema.get("properties", {}).items():
        draft.text += f"{', ' if found else ''}{_json(name)}: "
        probabilities = yield from write_value(draft, part)
        found.append(None if part.get("type") == "object" else probabilities)
    draft.text += "}"
    return found[0] if found else None


def _write_array(draft: Draft, schema: Schema) -> Steps[None]:
    items = schema.get("items", {})
    first = ["\n", *(text for form in _forms(items) for text in _openings(form))]
    draft.text += "["
    count = 0
    while count != schema.get("maxItems"):
        if count >= schema.get("minItems", 0):
            closed, _ = yield from draft.choose([[","], ["]", "\n"]] if count else [first, ["]"]])
            if closed:
                break
        draft.spend_token()
        draft.text += ", " if count else ""
        start = len(draft.text)
        yield from write_value(draft, items)
        if schema.get("uniqueItems"):
            items = {"enum": [each for each in items["enum"] if _json(each) != draft.text[start:]]}
        count += 1
    draft.text += "]"


def _forms(schema: Schema) -> list[Schema]:
    """Split a schema into its alternatives, each a constant or of one type."""
    if unknown := set(schema) - _KEYWORDS - ({"uniqueItems"} if "enum" in schema.get("items", ()) else set()):
        raise ModelError(f"a local model cannot hold a reply to the schema keyword {min(unknown)!r}.")
    if "const" in schema:
        return [schema]
    if "enum" in schema:
        return [{"const": value} for value in schema["enum"]]
    if "anyOf" in schema:
        return [form for option in schema["anyOf"] for form in _forms(option)]
    kind = schema.get("type")
    if isinstance(kind, list):
        return [form for one in kind for form in _forms({**schema, "type": one})]
    if kind == "boolean":
        return [{"const": True}, {"const": False}]
    if kind == "null":
        return [{"const": None}]
    if kind not in _OPENINGS:
        raise ModelError(f"a local model cannot write a value of the schema type {kind!r}.")
    return [schema]


def _openings(form: Schema) -> list[str]:
    if "const" not in form:
        return _OPENINGS[form["type"]]
    text = _json(form["const"])
    # A quote ends a label, but only what follows it tells 1 from 10.
    return [text + end for end in ",}]\n"] if text[-1].isdigit() else [text]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
