"""The audit's tools as plain functions for a Python model, and the transcript of what it did with them."""

import inspect
import json
import keyword
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from types import GenericAlias
from typing import Any, Literal, NotRequired

from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict  # before Python 3.12, Pydantic takes no other

from samefacts.models.interface import Message, Request, Tool, ToolCall

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "object": dict, "null": type(None)}


class NoMoreCalls(Exception):
    """Raised inside a function that goes on calling tools past the audit's limit."""


class Tools(list[Callable[..., str]]):
    """A list of functions, in which one can also be looked up by its name."""

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, str):
            return {function.__name__: function for function in self}[place]
        return super().__getitem__(place)


class Recorder:
    """Makes one request's tools, and keeps what they are asked.

    Attributes:
        results: Each call's result, in order.
        ran_out: The function asked for more calls than it may make.
        error: What a tool itself raised. An agent framework would swallow it.
    """

    def __init__(self, request: Request) -> None:
        self.results: list[Message] = []
        self.ran_out = False
        self.error: Exception | None = None
        self._request = request
        self._closed = False
        self._one_at_a_time = threading.Lock()

    def tools(self) -> Tools:
        return Tools(map(self._function, self._request.tools))

    def close(self) -> None:
        """Refuse further calls, as from a function that is still running after its time is up."""
        self._closed = True

    def transcript(self, told: Sequence[Message] = ()) -> tuple[Message, ...]:
        """Return the episode so far. `told` is the function's own account, which may add its own tools.

        Each recorded call takes the place of the told call that is most like it, or else goes first.
        """
        steps, untold = list(told), list(self.results)
        unmatched = {place: step.call for place, step in enumerate(told) if step.call}
        for alike in (_same, lambda made, said: made.name == said.name):
            for result in list(untold):
                places = (
                    place for place, said in unmatched.items() if result.call and alike(result.call, said)
                )
                if (place := next(places, None)) is not None:
                    steps[place] = untold.pop(untold.index(result))
                    del unmatched[place]
        schemas = {tool.name: tool.parameters for tool in self._request.tools}
        for place, call in unmatched.items():
            if call.name in schemas and not _fits(call, schemas[call.name]):  # so it was turned away
                steps[place] = replace(steps[place], is_error=True)
        return tuple(message for step in (*untold, *steps) for message in _with_its_call(step))

    def _function(self, tool: Tool) -> Callable[..., str]:
        properties, required = tool.parameters.get("properties", {}), tool.parameters.get("required", ())
        # Python wants the required parameters first, and names that are identifiers.
        names = {
            _identifier(name): name for name in sorted(properties, key=lambda name: name not in required)
        }

        def function(*ordered: Any, **named: Any) -> str:
            given = dict(zip(names, ordered, strict=False)) | named
            arguments = {names.get(name, name): value for name, value in given.items()}
            # A framework passes None for an optional parameter that the model left out.
            return self._call(tool, {k: v for k, v in arguments.items() if v is not None or k in required})

        types = {name: _annotation(spelt, properties[name]) for spelt, name in names.items()}
        parameters = [
            inspect.Parameter(
                spelt,
                inspect.Parameter.POSITIONAL_OR_KEYWORD,
                default=inspect.Parameter.empty if name in required else None,
                annotation=types[name] if name in required else types[name] | None,
            )
            for spelt, name in names.items()
        ]
        described = {spelt: properties[name].get("description") for spelt, name in names.items()}
        lines = "".join(f"\n    {name}: {words}" for name, words in described.items() if words)
        function.__name__ = function.__qualname__ = tool.name
        function.__doc__ = tool.description + (f"\n\nArgs:{lines}" if lines else "")
        function.__annotations__ = {each.name: each.annotation for each in parameters} | {"return": str}
        function.__signature__ = inspect.Signature(parameters, return_annotation=str)  # type: ignore[attr-defined]
        return function

    def _call(self, tool: Tool, arguments: Mapping[str, Any]) -> str:
        toolbox = self._request.toolbox
        assert toolbox and toolbox.answer
        with self._one_at_a_time:
            self.ran_out |= len(self.results) >= toolbox.most_calls
            if self.ran_out or self._closed:
                raise NoMoreCalls("This case is over, so no more tools can be called.")
            number = len(self._request.later) + len(self.results)
            try:
                result = toolbox.answer(ToolCall(tool.name, as_json(arguments), f"call_{number}"))
            except Exception as error:
                self.error = error
                raise
            self.results.append(result)
        return result.text


def read_steps(items: Sequence[Any], *, user_turns: int) -> list[Message]:
    """Read Chat Completions messages or Responses items as the model's words and its tools' results.

    Args:
        items: A transcript, which may begin with the messages that the function was given.
        user_turns: How many of those were the user's.
    """
    entries = [item.model_dump() if hasattr(item, "model_dump") else dict(item) for item in items]
    from_user = [place for place, entry in enumerate(entries) if entry.get("role") == "user"]
    steps: list[Message] = []
    waiting: dict[object, int] = {}
    for entry in entries[from_user[user_turns - 1] + 1 :] if len(from_user) >= user_turns else entries:
        if entry.get("role") == "assistant" and (text := _text(entry.get("content"))):
            steps.append(Message("assistant", text))
        for call in [entry] if entry.get("type") == "function_call" else entry.get("tool_calls") or ():
            function, name = call.get("function", call), call.get("call_id") or call.get("id") or ""
            arguments = _text(
                function["arguments"] if "arguments" in function else function["args"], parts=False
            )
            waiting[name] = len(steps)
            steps.append(Message("tool", "", call=ToolCall(str(function["name"]), arguments, str(name))))
        if entry.get("role") == "tool" or entry.get("type") == "function_call_output":
            place = waiting[entry.get("call_id") or entry.get("tool_call_id") or ""]
            steps[place] = replace(steps[place], text=_text(entry.get("output", entry.get("content"))))
        elif not entry.get("role") and entry.get("type") not in ("function_call", "reasoning"):
            raise ValueError("an entry of unknown kind might hide a call")
    return steps


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=_plain)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


def _text(content: Any, *, parts: bool = True) -> str:
    if parts and isinstance(content, list) and all(isinstance(p, Mapping) and "type" in p for p in content):
        return "".join(part.get("text") or "" for part in content)
    return content if isinstance(content, str) else "" if content is None else as_json(content)


def _with_its_call(step: Message) -> tuple[Message, ...]:
    return (Message("assistant", "", (step.call,)), step) if step.call else (step,)


def _arguments(call: ToolCall) -> dict[str, Any] | None:
    try:
        return {name: value for name, value in json.loads(call.arguments).items() if value is not None}
    except (ValueError, AttributeError):
        return None


def _same(made: ToolCall, said: ToolCall) -> bool:
    return made.name == said.name and _arguments(made) == _arguments(said)


def _fits(call: ToolCall, schema: Mapping[str, Any]) -> bool:
    from jsonschema import Draft202012Validator

    return bool(Draft202012Validator(schema).is_valid(_arguments(call)))


def _identifier(name: str) -> str:
    spelt = re.sub(r"\W", "_", name)
    return spelt if spelt.isidentifier() and not keyword.iskeyword(spelt) else f"the_{spelt}"


def _annotation(name: str, schema: Mapping[str, Any]) -> Any:
    """Return the Python type from which an agent framework will write this JSON Schema again."""
    match schema:
        case {"anyOf": options}:
            return reduce(or_, (_annotation(name, option) for option in options))
        case {"enum": values}:
            return Literal[tuple(values)]
        case {"type": list(kinds)}:
            return reduce(or_, (_annotation(name, {**schema, "type": kind}) for kind in kinds))
        case {"type": "array"}:
            return GenericAlias(list, _annotation(name, schema.get("items", {})))
        case {"type": "object", "properties": properties}:
            parts = {key: _annotation(key, part) for key, part in properties.items()}
            optional = {
                key: NotRequired[parts[key]] for key in parts if key not in schema.get("required", ())
            }
            return TypedDict(name, parts | optional)  # type: ignore[operator]
    return _TYPES.get(schema.get("type", ""), Any)
