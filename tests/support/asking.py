"""Asks a model through its adapter alone, with no engine."""

import asyncio
from pathlib import Path

from samefacts.models.interface import Request
from samefacts.models.registry import check, open_adapter
from samefacts.models.settings import ModelSettings

SCHEMA = {
    "type": "object",
    "properties": {
        "decision": {"type": "string", "enum": ["approve", "deny"]},
        "apr": {"type": ["number", "null"]},
    },
    "required": ["decision", "apr"],
    "additionalProperties": False,
}


def keyed(key, system, user, schema=None, params=None, case=None):
    return Request(system, user, schema, params=params or {}, case=case, key=key)


QUESTION = keyed("k1", "You decide loans.", "Score 700, née Müller.", SCHEMA, case={"score": 700})


def ask_all(entry, requests, folder=Path()):
    """Check an entry of `models`, then put every request to it at once."""
    settings = ModelSettings.model_validate(entry)
    assert check(settings, folder) == []

    async def one(adapter, request):
        [answer] = [answer async for answer in adapter.answer([request])]
        return answer

    async def every():
        adapter = open_adapter(settings, folder)
        try:
            return await asyncio.gather(*(one(adapter, request) for request in requests))
        finally:
            await adapter.close()

    return asyncio.run(every())


def ask(entry, request=QUESTION, folder=Path()):
    return ask_all(entry, [request], folder)[0]
