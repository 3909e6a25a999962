"""Checking one stored exchange: its key, its prompt, and its text against the provider's raw reply."""

import json
from dataclasses import replace
from importlib import import_module

from samefacts.models.interface import Reply, Request, StopReason
from samefacts.models.providers import HOSTED
from samefacts.store.database import storable
from samefacts.store.exchanges import Exchange
from samefacts.store.keys import Keys
from samefacts.store.usage import was_cut

_ADAPTERS = {"chat": "ChatAdapter", "messages": "MessagesAdapter", "gemini": "GeminiAdapter"}


def request_fault(exchange: Exchange, expected: Request) -> str | None:
    if exchange.recompute_key() != exchange.key:
        return f"the stored request does not hash to its key, {exchange.key}"
    if Keys(exchange.identity).of(expected) == exchange.key:
        return None
    parts = {"system": "system prompt", "user": "user turn", "schema": "reply schema"}
    changed = (
        words for name, words in parts.items() if getattr(exchange.request, name) != getattr(expected, name)
    )
    return f"its {next(changed, 'request')} is not the one that the audit gives this case"


def reply_fault(exchange: Exchange) -> str | None:
    reply, provider = exchange.reply, exchange.identity.get("provider")
    if reply is None:
        return None
    if exchange.failure and not was_cut(exchange.request, reply.usage):
        return "it is set aside as a cut prompt, but its token count shows no cut"
    if provider not in HOSTED:
        return None
    parsed = _parse(HOSTED[provider].api, exchange.key, reply.raw or "")
    if parsed is None:
        # A provider's filter may answer with an error in place of a reply.
        blocked = reply.outcome is StopReason.FILTERED and reply.raw is not None and not reply.text
        return None if blocked else "the raw reply is missing or cannot be read"
    for name in ("outcome", "text", "tool_calls", "model", "usage", "probabilities"):
        if getattr(parsed, name) != getattr(reply, name):
            return f"the stored {name.replace('_', ' ')} is not what the raw reply holds"
    return None


def _parse(api: str, key: str, raw: str) -> Reply | None:
    adapter = getattr(import_module(f"samefacts.models.{api}"), _ADAPTERS[api])
    try:
        body = json.loads(raw)
        # Parsing needs no client, and making one would look for keys.
        reply = None if body.get("error") else object.__new__(adapter).parse(key, body, raw)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    if not isinstance(reply, Reply):
        return None
    return replace(reply, text=storable(reply.text) or "", model=storable(reply.model))
