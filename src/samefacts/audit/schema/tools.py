"""One entry of `task.tools`: what a model may call, and where the result comes from."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field, StringConstraints, field_validator
from pydantic.json_schema import SkipJsonSchema

from samefacts.audit.schema.fields import SIMPLE_TYPES, FieldType, checked_type, json_schema
from samefacts.audit.schema.section import Name, Section

# What all providers take.
ToolName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$")]
# The parts of a reply that say what was done.
ACTION_PARTS = ("calls", "steps")

_PYTHON = "python/"
_KINDS = {kind: name for name, kind in SIMPLE_TYPES.items()}


class ToolSettings(Section):
    description: str = ""
    """What the model is told of the tool."""
    parameters: dict[Name, Any] = {}
    """Its arguments, as field types, which are all required, or as the JSON Schema of an object."""
    returns: Name = "Done."
    """Its result: a template over the case and `args`, or `python/module:function`."""
    code: SkipJsonSchema[str | None] = Field(default=None, exclude_if=lambda code: code is None)
    """A hash of the function's code, which is set when the audit is loaded."""

    @field_validator("parameters")
    @classmethod
    def _types_or_schema(cls, given: dict[str, Any]) -> dict[str, Any]:
        if not _is_schema(given):
            return {name: checked_type(kind) for name, kind in given.items()}
        from jsonschema import Draft202012Validator, SchemaError

        try:
            Draft202012Validator.check_schema(given)
        except SchemaError as error:
            raise ValueError(f"This is not a JSON Schema: {error.message}.") from None
        for reference in _references(given):
            if _pointed_at(given, reference) is None:
                raise ValueError(f"The `$ref` {reference!r} must point to a part of this same schema.")
        return given

    @property
    def function(self) -> str | None:
        """The `module:function` that gives its results, if it is not a template."""
        return self.returns.removeprefix(_PYTHON) if self.returns.startswith(_PYTHON) else None

    @cached_property
    def arguments_schema(self) -> dict[str, Any]:
        if _is_schema(self.parameters):
            return self.parameters
        properties = {name: json_schema(kind) for name, kind in self.parameters.items()}
        return {"type": "object", "properties": properties, "required": list(properties)}

    @cached_property
    def kinds(self) -> dict[str, FieldType]:
        """Each argument's nearest field type. What has none counts as text."""
        schema = self.arguments_schema
        return {name: _kind(part, schema) for name, part in schema.get("properties", {}).items()}


def _is_schema(parameters: Mapping[str, Any]) -> bool:
    return parameters.get("type") == "object"


def _references(part: Any) -> list[str]:
    if isinstance(part, dict):
        own = [part[name] for name in ("$ref", "$dynamicRef") if isinstance(part.get(name), str)]
        return [*own, *_references(list(part.values()))]
    return [found for each in part for found in _references(each)] if isinstance(part, list) else []


def _pointed_at(schema: Mapping[str, Any], reference: str) -> Any:
    start, *names = reference.split("/")
    part: Any = schema if start == "#" else None
    for name in names:
        part = part.get(name) if isinstance(part, dict) else None
    return part


def _kind(part: Any, schema: Mapping[str, Any], depth: int = 8) -> FieldType:
    if not (isinstance(part, dict) and depth):  # a schema may refer to itself
        return "text"
    if "$ref" in part:
        return _kind(_pointed_at(schema, part["$ref"]), schema, depth - 1)
    types = [{**part, "type": each} for each in part["type"]] if isinstance(part.get("type"), list) else []
    options = part.get("anyOf") or part.get("oneOf") or part.get("allOf") or types
    if options := [each for each in options if isinstance(each, dict) and each.get("type") != "null"]:
        return _kind(options[0], schema, depth - 1)
    if (choices := [each for each in part.get("enum", ()) if each is not None]) and all(
        isinstance(each, str) for each in choices
    ):
        return choices
    if choices and not any(isinstance(each, bool) or not isinstance(each, int | float) for each in choices):
        return "number"
    if part.get("type") == "array":
        return {"list": _kind(part.get("items"), schema, depth - 1)}
    if part.get("properties"):
        return {name: _kind(inner, schema, depth - 1) for name, inner in part["properties"].items()}
    return _KINDS.get(str(part.get("type")), "text")
