"""What a model is given after the first user turn: its tools' results, and the later turns."""

import asyncio
import inspect
import json
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from samefacts.audit.rules.language import LanguageError, Template, Values
from samefacts.audit.rules.sandbox import as_text
from samefacts.audit.schema.fields import sample_value
from samefacts.audit.schema.task import Task
from samefacts.errors import ModelError
from samefacts.models import python_code
from samefacts.models.interface import Message, Tool, ToolCall

ARGUMENTS, PRESSURE = "args", "pressure"
_LONGEST_ERROR = 300


class ToolFailed(Exception):
    """A tool's own template or function failed. The message quotes no case."""


class Script:
    """A task's tools and later turns, compiled.

    Args:
        folder: Where the tools' functions are found. Without it, none can be run.
    """

    def __init__(self, task: Task, folder: Path | None = None) -> None:
        self.task, self._folder = task, folder
        self.tools = tuple(
            Tool(name, tool.description, tool.arguments_schema) for name, tool in task.tools.items()
        )
        self.results = {
            name: Template(tool.returns) for name, tool in task.tools.items() if not tool.function
        }
        self.turns = [Template(turn) for turn in task.turns]
        self.templates = [*self.results.values(), *self.turns]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.task.model_dump_json(include=_SCRIPT_PARTS), self._folder)

    def is_read_by_tools(self, names: Collection[str]) -> bool:
        """Return whether some tool's result may show one of these variables."""
        return self.task.runs_code or any(each.variables & {*names} for each in self.results.values())

    def arguments(self, call: ToolCall) -> dict[str, Any] | str:
        """Return a call's arguments, or the error that the model gets back."""
        if call.name not in self.task.tools:
            known = f"The tools are: {', '.join(self.task.tools)}." if self.task.tools else "There are none."
            return f"Error: there is no tool named {call.name!r}. {known}"
        if (arguments := read_arguments(call)) is None:
            return "Error: the arguments are not one JSON object."
        if fault := next(self._validators[call.name].iter_errors(arguments), None):
            place = "".join(f"{part}: " for part in fault.absolute_path)
            return f"Error: bad arguments. {place}{fault.message}"[:_LONGEST_ERROR]
        return arguments

    def preview(self, values: Values) -> Iterator[str]:
        """Yield all that the tools and turns can show of a case, without running any function."""
        for name, tool in self.task.tools.items():
            template, text, heading = self.results.get(name), None, f"{name} returns"
            if template and ARGUMENTS not in template.variables:
                text = template.render(values)
            # Under a condition, other arguments might show more of the case.
            elif template and (" if " not in tool.returns or template.variables == {ARGUMENTS}):
                with suppress(LanguageError):
                    text = template.render({**values, ARGUMENTS: sample_value(tool.kinds)})
                    heading += ", given made-up arguments"
            if text is None:
                read = (each for each in values if template is None or each in template.variables)
                text = f"[made from {', '.join(f'{each}: {as_text(values[each])}' for each in read)}]"
            yield f"[{heading}]\n{text}"
        yield from (f"[later turn]\n{text}" for turn in self.turns if (text := turn.render(values)).strip())

    @cached_property
    def _validators(self) -> dict[str, Any]:
        from jsonschema import Draft202012Validator
        from referencing import Registry

        # With an empty registry, no reference is ever fetched.
        return {tool.name: Draft202012Validator(tool.parameters, registry=Registry()) for tool in self.tools}

    @cached_property
    def functions(self) -> dict[str, Callable[[Values, Values], Any]]:
        """Each tool's function, taking the case and the arguments. Reading this imports the user's code."""
        found = {}
        for name, tool in self.task.tools.items():
            if tool.function and self._folder:
                try:
                    function = python_code.load(tool.function, self._folder)
                    found[name] = _given_by_name(function, tool.kinds)
                except (Exception, SystemExit) as error:
                    raise ModelError(f"The tool {name} cannot use {tool.returns}: {error}") from None
        return found


_SCRIPT_PARTS = {"tools", "turns", "decisions", "fields"}


@lru_cache(8)
def _unpickled(task: str, folder: Path | None) -> Script:
    return Script(Task.model_validate_json(task), folder)


def read_arguments(call: ToolCall) -> dict[str, Any] | None:
    def finite(number: str) -> float:
        if abs(value := float(number)) < float("inf"):  # NaN would pass any limit
            return value
        raise ValueError(number)

    with suppress(ValueError, RecursionError):
        arguments = json.loads(call.arguments.strip() or "{}", parse_constant=finite, parse_float=finite)
        return arguments if isinstance(arguments, dict) else None
    return None


def _given_by_name(
    function: Callable[..., Any], declared: Collection[str]
) -> Callable[[Values, Values], Any]:
    """Give a function whichever it asks for of `case`, `args` and the tool's own arguments."""
    parameters = inspect.signature(function).parameters.values()
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    named = {
        each.name: each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    }
    required = [name for name, each in named.items() if each.default is each.empty]
    if strangers := [name for name in required if name not in ("case", ARGUMENTS, *declared)]:
        raise TypeError(f"its parameter {strangers[0]!r} is not `case`, `args` or one of the tool's own")

    def call(case: Values, arguments: Values) -> Any:
        own = {name: value for name, value in arguments.items() if takes_any or name in named}
        ours = {name: value for name, value in (("case", case), (ARGUMENTS, arguments)) if name in named}
        return function(**dict.fromkeys(required) | own | ours)

    return call


class _WatchedCase(dict[str, Any]):
    """A case that notes which values are read, since a result can show no others."""

    def __init__(self, values: Values) -> None:
        super().__init__(values)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None, /) -> Any:
        self.read.add(name)
        return super().get(name, default)

    def __iter__(self) -> Iterator[str]:
        """Being defined at all, this makes `dict(case)` and `**case` go through `__getitem__`."""
        return super().__iter__()

    def items(self) -> Any:
        return self.copy().items()

    def values(self) -> Any:
        return self.copy().values()

    def copy(self) -> dict[str, Any]:
        return {name: self[name] for name in self}

    def __repr__(self) -> str:
        return repr(self.copy())


@dataclass(frozen=True)
class CaseTools:
    """The tools as they answer for one case in one arm.

    Attributes:
        ending: White space after each result that shows the case. It is the placebo edit of a result,
            whose inside is left alone since code may parse it.
    """

    script: Script
    values: Values
    ending: str = ""

    def __call__(self, call: ToolCall) -> Message:
        """Return a call's result. A function's has in `raw` the names that it read of the case."""
        if isinstance(arguments := self.script.arguments(call), str):
            return Message("tool", arguments, call=call, is_error=True)
        if (template := self.script.results.get(call.name)) is None:
            return self._run(call, arguments)
        given = dict.fromkeys(self.script.task.tools[call.name].kinds) | arguments
        try:
            text = template.render({**self.values, ARGUMENTS: given})
        except LanguageError as error:
            kind = type(error.__context__).__name__
            raise ToolFailed(f"the template of the tool {call.name} failed with {kind}") from None
        return Message("tool", text + self.ending * bool(template.variables - {ARGUMENTS}), call=call)

    def _run(self, call: ToolCall, arguments: Mapping[str, Any]) -> Message:
        function, case = self.script.functions[call.name], _WatchedCase(self.values)
        try:
            result = function(case, arguments)
            result = asyncio.run(result) if inspect.iscoroutine(result) else result
            result = result.copy() if result is case else result
            text = result if isinstance(result, str) else to_json(result, fallback=_plain).decode()
        except (Exception, SystemExit) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{Path(frame.filename).name}, line {frame.lineno}"
            raise ToolFailed(f"the tool {call.name} raised {type(error).__name__} ({place})") from None
        return Message(
            "tool", text.encode(errors="replace").decode(), call=call, raw=json.dumps(sorted(case.read))
        )

    def names_read(self, result: Message) -> Collection[str]:
        """Return the variables that a tool's result may show."""
        if result.is_error or result.call is None:
            return ()
        template = self.script.results.get(result.call.name)
        return template.variables if template else json.loads(result.raw or "[]")


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)  # NumPy
