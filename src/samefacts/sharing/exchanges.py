"""Checking one stored exchange: its key, its prompt, and its text against the provider's raw reply."""

from dataclasses import replace

from samefacts.models.interface import Request, StopReason
from samefacts.models.registry import reread
from samefacts.models.settings import ModelSettings
from samefacts.store.database import storable
from samefacts.store.exchanges import Exchange
from samefacts.store.keys import Keys


def request_fault(exchange: Exchange, expected: Request) -> str | None:
    if exchange.recompute_key() != exchange.key:
        return f"the stored request does not hash to its key, {exchange.key}"
    if Keys(exchange.identity).of(expected) == exchange.key:
        return None
    parts = {"system": "system prompt", "user": "user turn", "schema": "reply schema"}
    parts |= {"tools": "list of tools", "later": "transcript"}
    changed = (
        words for name, words in parts.items() if getattr(exchange.request, name) != getattr(expected, name)
    )
    return f"its {next(changed, 'request')} is not the one that the audit gives this case"


def reply_fault(exchange: Exchange) -> str | None:
    reply, identity = exchange.reply, exchange.identity
    model = ModelSettings(model=f"{identity.get('provider')}/any", api=identity.get("api"))
    if reply is None:
        return None
    if not model.abilities.hosted:
        return None
    parsed = reread(model, exchange.key, reply.raw or "")
    if parsed is None:
        # A provider may report a filter or the output limit as an error, in place of a reply.
        stopped = (
            reply.outcome in (StopReason.FILTERED, StopReason.TRUNCATED) and reply.raw and not reply.text
        )
        return None if stopped else "the raw reply is missing or cannot be read"
    parsed = replace(parsed, text=storable(parsed.text) or "", model=storable(parsed.model))
    for name in ("outcome", "text", "tool_calls", "model", "usage", "probabilities"):
        if getattr(parsed, name) != getattr(reply, name):
            return f"the stored {name.replace('_', ' ')} is not what the raw reply holds"
    return None
