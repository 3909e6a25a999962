"""A reply's key: a hash of everything that can change it. Changing this orphans every stored reply."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any

from samefacts.models.interface import Message, Request, Tool, Toolbox, ToolCall
from samefacts.models.secrets import shown_identity


def _plain(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else str(value)


# Order is kept where a model can see it: a schema's properties are answered in order.
to_json = json.JSONEncoder(separators=(",", ":"), default=_plain).encode


def by_name(values: Mapping[str, Any]) -> dict[str, Any]:
    """Sort settings, but nothing inside them: a model sees the order of a tool's properties."""
    return dict(sorted(values.items()))


def digest(content: str | bytes) -> str:
    return sha256(content.encode() if isinstance(content, str) else content).hexdigest()[:32]


# For the few long texts that many requests share.
shared_digest = lru_cache(maxsize=1024)(digest)


def call_values(call: ToolCall) -> dict[str, str]:
    return {"name": call.name, "arguments": call.arguments} | ({"id": call.id} if call.id else {})


def messages_json(messages: Sequence[Message]) -> str | None:
    """Write messages as they are hashed and stored, without the parts that are empty."""
    return to_json([_message_values(message) for message in messages]) if messages else None


def _message_values(message: Message) -> dict[str, Any]:
    parts = {
        "tool_calls": [*map(call_values, message.tool_calls)],
        "raw": message.raw,
        "call": message.call and call_values(message.call),
        "is_error": message.is_error,
    }
    return {"role": message.role, "text": message.text} | {name: part for name, part in parts.items() if part}


def toolbox_json(toolbox: Toolbox | None) -> str | None:
    return (
        to_json({"fingerprint": toolbox.fingerprint, "most_calls": toolbox.most_calls}) if toolbox else None
    )


class Keys:
    """Makes the keys of one model's requests.

    Attributes:
        identity: The hash of all that stands behind the model's name.
        identity_json: That description as it is stored. If a part that could be a key is hidden there, it
            also holds the hash, which can then be had in no other way.
    """

    def __init__(self, identity: Mapping[str, Any]) -> None:
        whole = by_name(
            {name: by_name(part) if isinstance(part, Mapping) else part for name, part in identity.items()}
        )
        self.identity: str = whole.get("digest") or digest(to_json(whole))
        shown = shown_identity(whole)
        self.identity_json = to_json(whole if shown == whole else by_name(shown | {"digest": self.identity}))
        self._schema: Mapping[str, Any] | None = None
        self._schema_json: str | None = None
        self._tools: tuple[Tool, ...] = ()
        self._tools_json: str | None = None

    def schema_json(self, request: Request) -> str | None:
        if request.schema is not self._schema:
            self._schema = request.schema
            self._schema_json = None if request.schema is None else to_json(request.schema)
        return self._schema_json

    def tools_json(self, request: Request) -> str | None:
        if request.tools is not self._tools:
            self._tools = request.tools
            described = [(tool.name, tool.description, tool.parameters) for tool in request.tools]
            self._tools_json = to_json(described) if described else None
        return self._tools_json

    def of(self, request: Request) -> str:
        shared = (request.system, self.schema_json(request))
        system, schema = (None if text is None else shared_digest(text) for text in shared)
        params, case = request.params and by_name(request.params), request.case and by_name(request.case)
        own = [request.user, request.case_id, request.replicate, params, case]
        if request.tools or request.later:
            tools = shared_digest(self.tools_json(request) or "")
            own += [tools, toolbox_json(request.toolbox), digest(messages_json(request.later) or "")]
        return digest(to_json((self.identity, system, schema, *own)))
