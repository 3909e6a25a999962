"""Anthropic's Messages API."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from samefacts.models.failures import ProviderError
from samefacts.models.hosted import HostedAdapter, name_of, text_of, usage_of
from samefacts.models.interface import FailureKind, Message, Reply, Request, StopReason, ToolCall, Usage
from samefacts.models.providers import ANTHROPIC_VERSION, takes_schema_beside_tools

# The API requires a limit. Thinking spends it too, so it leaves room.
_MAX_TOKENS = 8192
_OUTCOMES = {
    "end_turn": StopReason.COMPLETE,
    "stop_sequence": StopReason.COMPLETE,
    "tool_use": StopReason.COMPLETE,
    "max_tokens": StopReason.TRUNCATED,
    "model_context_window_exceeded": StopReason.TRUNCATED,
    "refusal": StopReason.REFUSED,
}
# Claude may refuse, and bill, a schema with a field of these names, as an attempt to extract its reasoning.
_STAND_INS = {
    "reasoning": "explanation_in_brief",
    "thinking": "remarks_in_brief",
    "trace": "account_in_brief",
}


class MessagesAdapter(HostedAdapter):
    path = "/v1/messages"
    headers = {"anthropic-version": ANTHROPIC_VERSION}

    def body(self, request: Request) -> dict[str, Any]:
        body = {"max_tokens": _MAX_TOKENS, **self.settings.params, **request.params}
        body |= {
            "model": self.settings.name,
            "messages": _turns([Message("user", request.user), *request.later]),
        }
        if request.tools:
            tools = [
                {"name": tool.name, "description": tool.description, "input_schema": dict(tool.parameters)}
                for tool in request.tools
            ]
            body["tools"] = [*body.get("tools", ()), *tools]
        if request.system is not None:
            body["system"] = request.system
        if request.schema is None:
            return body
        if request.system:
            body["system"] = [
                {"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}
            ]
        may_enforce = not request.tools or takes_schema_beside_tools(self.settings.model)
        if self.settings.structured_output == "schema" and may_enforce:
            # Anthropic rejects bounds on numbers and lengths. The audit's schemas have none.
            schema = {"type": "json_schema", "schema": _with_stand_ins(request.schema)}
            body["output_config"] = {**body.get("output_config", {}), "format": schema}
        return body

    @staticmethod
    def parse(key: str, body: dict[str, Any], raw: str) -> Reply:
        outcome = _OUTCOMES.get(body["stop_reason"], StopReason.UNFINISHED)
        blocks = body.get("content") or []
        text = "".join(text_of(block.get("text")) for block in blocks if block.get("type") == "text")
        calls = tuple(
            ToolCall(text_of(block["name"]), json.dumps(block.get("input")), text_of(block.get("id")))
            for block in blocks
            if block.get("type") == "tool_use"
        )
        usage = body["usage"] if isinstance(body.get("usage"), dict) else {}
        return Reply(
            key,
            outcome,
            _with_own_names(text),
            calls,
            name_of(body.get("model")),
            _usage(usage),
            raw,
            id=name_of(body.get("id")),
            tier=name_of(usage.get("speed")),
        )

    def advice(self, error: ProviderError) -> str:
        if error.kind is FailureKind.FATAL and any(word in error.message for word in ("union", "optional")):
            # Making fields non-null would force the model to invent terms for a denial.
            return (
                "Anthropic limits the fields that may be null. Ask for fewer `fields`, or set "
                "`structured_output: none`; the prompt still describes the reply."
            )
        return super().advice(error)


def _turns(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """The model's blocks go back as they came, for their signatures. A step's results share one turn."""
    turns: list[dict[str, Any]] = []
    for role, group in groupby(messages, key=lambda message: message.role):
        if role == "tool":
            results = [
                {"type": "tool_result", "tool_use_id": each.call.id, "content": each.text}
                | ({"is_error": True} if each.is_error else {})
                for each in group
                if each.call
            ]
            turns.append({"role": "user", "content": results})
        else:
            contents = ((each.provider_body or {}).get("content", each.text) for each in group)
            turns += [{"role": role, "content": content} for content in contents]
    return turns


def _with_stand_ins(schema: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **schema,
        "properties": {_STAND_INS.get(name, name): part for name, part in schema["properties"].items()},
        "required": [_STAND_INS.get(name, name) for name in schema["required"]],
    }


def _with_own_names(text: str) -> str:
    """Give a reply's keys the audit's names again, leaving the rest as written."""
    for name, stand_in in _STAND_INS.items():
        text = re.sub(rf'"{stand_in}"(?=\s*:)', f'"{name}"', text)
    return text


def _usage(usage: dict[str, Any]) -> Usage | None:
    if not usage:
        return None
    counts = usage_of(
        input=usage.get("input_tokens"),
        output=usage.get("output_tokens"),
        cache_read=usage.get("cache_read_input_tokens"),
        cache_write=usage.get("cache_creation_input_tokens"),
    )
    return counts and replace(counts, input=counts.input + counts.cache_read + counts.cache_write)
