"""The schema's faults in words that say how to mend them."""

import re
from typing import Any

from pydantic_core import ErrorDetails

from samefacts.audit.schema.audit import Audit, Key
from samefacts.audit.schema.section import unknown
from samefacts.errors import Problem, nearest

_SHARES = ("tolerance", "alpha", "guidance_share")
_OWN = ("value_error", "literal_error")  # faults that no entry within the setting can have caused
_LIMITS = {"gt": "greater than", "ge": "at least", "lt": "less than", "le": "at most"}


def schema_problems(errors: list[ErrorDetails], settings: Any, within: Key = ()) -> list[Problem]:
    """Return a problem for each faulty setting, less those that only echo another."""
    placed: list[tuple[Key, ErrorDetails]] = [
        (_written_key(error, settings), {**error, "loc": (*within, *error["loc"])}) for error in errors
    ]
    # A faulty entry also makes its list look short, and a misspelt key makes the right one look missing.
    holders = {key[:end] for key, _ in placed for end in range(len(key))}
    meant = {
        (*key[:-1], nearest(error["loc"][-1], _settings_at(error["loc"][:-1])))
        for key, error in placed
        if error["type"] == "extra_forbidden"
    }
    messages: dict[Key, list[str]] = {}
    for key, error in placed:
        is_echo = key in meant if error["type"] == "missing" else key in holders and error["type"] not in _OWN
        if not is_echo:
            messages.setdefault(key, []).append(_message(error))
    return [Problem(" Or: ".join(dict.fromkeys(found)), key) for key, found in messages.items()]


def _written_key(error: ErrorDetails, settings: Any) -> Key:
    """Return an error's place without the names that pydantic gives to a union's members."""
    key: list[str | int] = []
    for part in error["loc"]:
        if (isinstance(settings, dict) and part in settings) or (
            isinstance(settings, list | tuple) and isinstance(part, int)
        ):
            key.append(part)
            settings = settings[part]  # type: ignore[index]
    return (*key, error["loc"][-1]) if error["type"] == "missing" else tuple(key)


def _message(error: ErrorDetails) -> str:
    given = error["input"]
    match error["type"]:
        case kind if given is None and kind.endswith("_type"):
            return "This is empty. Give it a value, or remove the line."
        case "missing":
            return "This setting is needed."
        case "extra_forbidden":
            return unknown("setting", error["loc"][-1], _settings_at(error["loc"][:-1]))
        case "value_error":
            return error["msg"].removeprefix("Value error, ")
        case "literal_error":
            return unknown("choice", given, re.findall(r"'([^']*)'", error["ctx"]["expected"]))
        case "model_type" | "dict_type":
            return "This needs settings under it, each as `name: value`."
        case "tuple_type" | "list_type":
            return "This needs a list, such as `[a, b]`."
        case "too_short" | "string_too_short":
            return "This cannot be empty."
        case "float_parsing" | "int_parsing" | "int_from_float":
            return _not_a_number(given, whole=error["type"] != "float_parsing")
        case "greater_than" | "greater_than_equal" | "less_than" | "less_than_equal":
            [(limit, bound)] = error["ctx"].items()
            is_percent = limit in ("lt", "le") and {*_SHARES} & {*error["loc"]}
            hint = " It is a share, so 5% is 0.05." if is_percent else ""
            return f"This must be {_LIMITS[limit]} {bound:g}, not {given}.{hint}"
        case "bool_parsing" | "bool_type":
            return f"This needs `true` or `false`, not {given!r}."
        case "string_type":
            return "This needs text. Put quotes around it."
    return f"{error['msg']}."


def _not_a_number(given: object, *, whole: bool) -> str:
    if not whole and (percent := re.fullmatch(r"(\d+(?:[.,]\d+)?)\s*%", str(given))):
        return f"Write {given} as a share: {float(percent[1].replace(',', '.')) / 100:g}."
    example = "a whole number, such as 1000" if whole else "a number, such as 0.05"
    return f"This needs {example}, not {given!r}."


def _settings_at(place: Key) -> list[str]:
    schema = Audit.model_json_schema()

    def forms(node: Any) -> list[dict[str, Any]]:
        if not isinstance(node, dict):
            return []
        if "$ref" in node:
            return forms(schema["$defs"][node["$ref"].rpartition("/")[2]])
        return [form for option in node.get("anyOf", ()) for form in forms(option)] or [node]

    nodes = [schema]
    for part in place:
        inner = (
            node.get("properties", {}).get(part) or node.get("items") or node.get("additionalProperties")
            for node in nodes
        )
        nodes = [form for node in inner for form in forms(node)] or nodes
    return [name for node in nodes for name in node.get("properties", ())]
