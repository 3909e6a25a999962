"""Tool calls through a model's own chat template."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from samefacts.errors import ModelError
from samefacts.models.interface import Message, Reply, Request, Tool, ToolCall

_TRIAL_CALL = ToolCall("trial_tool", '{"word": "trial_argument"}', "call00000")
_TRIAL = Request(
    None,
    "Go on.",
    tools=(Tool("trial_tool", "trial_description", {"type": "object", "properties": {}}),),
    later=(Message("assistant", "", (_TRIAL_CALL,)), Message("tool", "trial_result", call=_TRIAL_CALL)),
)


class TemplateTools:
    """Writes tools, calls and results for a chat template, and reads the calls in what the model wrote.

    Args:
        literal: Marks a text so that no control token is found in it.
    """

    def __init__(self, tokenizer: Any, config: Any, literal: Callable[[str], str]) -> None:
        self._tokenizer, self._config, self._literal = tokenizer, config, literal

    def offered(self, request: Request) -> list[dict[str, Any]]:
        if "trial_description" not in self._trial or "trial_result" not in self._trial:
            raise ModelError("its chat template has no place for tools, so it could never call one.")
        return _functions(request)

    def message(self, message: Message) -> dict[str, Any]:
        # Some templates, such as Granite's, show only a turn's text, so a call goes back as it was written.
        if message.tool_calls and "trial_argument" not in self._trial:
            return {"role": "assistant", "content": message.provider_body["written"]}
        return self._structured(message)

    def read(self, reply: Reply, request: Request, prompt: Sequence[int], written: Sequence[int]) -> Reply:
        """Return the reply with the calls in it, if there are any."""
        text, functions = "", list(_written_as_json(reply.text))
        if self._response_template and written:
            with suppress(ValueError, LookupError):  # a malformed call
                parsed = self._tokenizer.parse_response(
                    list(written), self._response_template, prefix=list(prompt), tools=_functions(request)
                )
                if found := [call["function"] for call in parsed.get("tool_calls") or ()]:
                    text, functions = parsed.get("content") or "", found
        if not functions:
            return reply
        # Mistral's template wants ids of nine letters and digits.
        calls = (_call(each, f"call{len(request.later) + place:05}") for place, each in enumerate(functions))
        raw = json.dumps(
            {"written": self._tokenizer.decode(list(written), clean_up_tokenization_spaces=False)}
        )
        return replace(reply, text=text, tool_calls=tuple(calls), raw=raw)

    def _structured(self, message: Message) -> dict[str, Any]:
        turn: dict[str, Any] = message.as_chat | {"content": self._literal(message.text)}
        if message.call:
            turn["name"] = message.call.name
        for call in turn.get("tool_calls", ()):  # templates take the arguments as a mapping
            try:
                arguments = json.loads(self._literal(call["function"]["arguments"]))
            except ValueError:
                arguments = None
            call["function"]["arguments"] = arguments if isinstance(arguments, dict) else {}
        return turn

    @cached_property
    def _trial(self) -> str:
        """A short episode in this template, which shows what it leaves out without a word."""
        messages = [_TRIAL.messages[0], *map(self._structured, _TRIAL.later)]
        try:
            return str(
                self._tokenizer.apply_chat_template(messages, tools=_functions(_TRIAL), tokenize=False)
            )
        except TemplateError:
            return ""

    @cached_property
    def _response_template(self) -> Any:
        """The tokenizer's own way to parse a reply, or the one that transformers has for its family."""
        from transformers.cli.serving.utils import get_response_template

        return get_response_template(self._tokenizer, self._config)


def _functions(request: Request) -> list[dict[str, Any]]:
    return [{"type": "function", "function": tool.as_function} for tool in request.tools]


def _written_as_json(text: str) -> Iterator[Mapping[str, Any]]:
    """Find calls as Granite, Llama and Mistral write them, for which transformers has no parser."""
    text, end = text.rpartition("</think>")[2], 0
    while (start := text.find("{", end)) >= 0:
        end = start + 1
        with suppress(ValueError, RecursionError):
            found, end = json.JSONDecoder().raw_decode(text, start)
            if "name" in found and found.keys() & {"arguments", "parameters"}:
                yield found


def _call(function: Mapping[str, Any], call_id: str) -> ToolCall:
    given = function.get("arguments", function.get("parameters", {}))
    return ToolCall(
        str(function.get("name")), given if isinstance(given, str) else json.dumps(given), call_id
    )
