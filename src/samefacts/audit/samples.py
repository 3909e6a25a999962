"""Turning a reply that a user pasted into one that a `ReplyForm` can read."""

import json
from typing import Any

from samefacts.audit.replies import parse_json
from samefacts.models.interface import Outcome, Reply, ToolCall


def reply_from_sample(sample: str) -> Reply:
    """Take a reply's text, or a Chat Completions or Messages body or message, which may hold tool calls."""
    body = parse_json(sample)
    match body:
        case {"choices": [{"message": message}, *_]}:
            body = message
    match body:
        case {"role": "assistant", "content": list(blocks)}:
            text = "".join(block.get("text", "") for block in blocks if isinstance(block, dict))
            return Reply("", Outcome.COMPLETE, text, _tool_calls(blocks))
        case {"role": "assistant"} | {"tool_calls": list()}:
            return Reply(
                "", Outcome.COMPLETE, str(body.get("content") or ""), _tool_calls(body.get("tool_calls"))
            )
    return Reply("", Outcome.COMPLETE, sample)


def _tool_calls(entries: Any) -> tuple[ToolCall, ...]:
    calls = []
    for entry in entries or ():
        match entry:
            case {"function": {"name": str(name), "arguments": given}} | {"name": str(name), "input": given}:
                calls.append(ToolCall(name, given if isinstance(given, str) else json.dumps(given)))
    return tuple(calls)
