"""Drives the engine on numbered requests, with no audit around it."""

import asyncio
from dataclasses import dataclass, field

import polars as pl

from samefacts.engine.budget import RunOptions
from samefacts.engine.engine import CallTally, Engine
from samefacts.models.interface import Reply, Request
from samefacts.models.settings import ModelSettings
from samefacts.store.records import Arm, Decision, Status
from samefacts.store.store import Store

ARM = Arm("pairs", "planted")
SCHEMA = {
    "type": "object",
    "properties": {"decision": {"type": "string"}},
    "required": ["decision"],
    "additionalProperties": False,
}


def numbered(count, *, system="Decide in JSON.", start=0):
    return ((n, Request(system, f"Case {n}.", SCHEMA, case_id=str(n))) for n in range(start, count))


def number(request):
    return int(request.find(r"Case (\d+)"))


def echo(request):
    return f"Answer {number(request)}"


def begin(store, plan="first"):
    store.begin_plan({"name": plan}, plan, {"cases": pl.DataFrame({"plan": [plan]})}, {})


def with_engine(folder, work, *, plan="first", progress=None, **options):
    """Return what `work(engine, store)` returns."""

    async def run():
        with Store.open(folder, write=True) as store:
            begin(store, plan)
            async with Engine(store, folder, RunOptions(**options), progress) as engine:
                return await work(engine, store)

    return asyncio.run(run())


@dataclass
class Asked:
    answers: dict = field(default_factory=dict)
    calls: CallTally = field(default_factory=CallTally)
    error: Exception | None = None

    @property
    def texts(self):
        return {tag: answer.text for tag, answer in self.answers.items() if isinstance(answer, Reply)}


def echoed(count):
    return {n: f"Answer {n}" for n in range(count)}


def ask(folder, entry, items, *, expect=(), **options):
    """Ask once, recording a decision for each answer. An error of the `expect` class is kept, not raised."""
    asked = Asked()

    async def work(engine, store):
        def record(tag, answer):
            asked.answers[tag] = answer
            status = Status.ANSWERED if isinstance(answer, Reply) else Status.FAILED
            store.add_decision(ARM, tag, Decision(status, key=answer.key), None)

        try:
            await engine.ask(ModelSettings.model_validate(entry), items, record)
        finally:
            asked.calls = engine.calls

    try:
        with_engine(folder, work, **options)
    except expect as error:
        asked.error = error
    assert bool(asked.error) == bool(expect), f"expected {expect}"
    return asked
