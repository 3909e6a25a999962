"""Checking a store against itself: its plans, and every row that its audit should have asked."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from samefacts.audit.deployment import fingerprint
from samefacts.errors import StoreError
from samefacts.models.interface import Request, StopReason
from samefacts.models.registry import reread
from samefacts.models.settings import ModelSettings
from samefacts.runner.case_names import CaseNames
from samefacts.runner.identities import hash_with_models
from samefacts.runner.run import Run
from samefacts.runner.session import Answer, Session
from samefacts.runner.transcripts import StoredSteps
from samefacts.sharing.mismatches import Mismatches, row_name
from samefacts.sharing.replay import Replay
from samefacts.store.database import storable
from samefacts.store.exchanges import Exchange
from samefacts.store.keys import Keys, to_json
from samefacts.store.records import Arm, Decision


def check_plans(run: Run, found: Mismatches) -> None:
    plans = run.store.plans()
    for plan in plans:
        if hash_with_models(fingerprint([plan.audit, plan.extra.get("tables")]), plan.models) != plan.hash:
            found.add("plan", plan.hash, "the stored audit does not give this hash")
    for name, content in run.deployment.table_hashes.items():
        if plans[-1].extra.get("tables", {}).get(name) != content:
            found.add("plan", f"the {name} table", "it is not the table that the plan was run on")


class Checking(Session):
    """Asks the stored audit again, and compares all that it would write with what is stored.

    Asking afresh is what shows a row that was left out, a case that was swapped or a cell that was cut short.

    Attributes:
        unreached: Stored rows that the audit does not ask for. Set by `finish`.
    """

    def __init__(self, stored: Run, *, finished: bool, bundle: bool, batch: bool = False) -> None:
        replay, self._steps = Replay(self._answer), StoredSteps(stored)
        super().__init__(
            stored.deployment,
            stored.store,
            replay,
            batch=batch,
            plan_hash=stored.plan_hash,
            recall=self._steps.messages,
        )
        self.stored = stored
        self.finished = finished
        self.found = Mismatches()
        self.unreached = 0
        self._names = None if bundle else CaseNames(stored, identifies=True)
        self._bundle = bundle
        self._notes: dict[str, Any] = {}
        self._broken = False

    def place(self, arm: Arm, case: int) -> str:
        """Name a row of the decisions table. An altered one may be of no case at all."""
        return row_name(arm, case, self._names if case in range(self.cases.height) else None)

    def expected(self, arm: Arm, request: Request) -> Request:
        """Return what the run should have sent where today's method sends `request`."""
        return request

    def checked_exchange(self, arm: Arm, case: int, expected: Request | None) -> Exchange | None:
        """Return a row's exchange, or one step of it, having checked its request and its reply."""
        place = self.place(arm, case)
        try:
            exchange = self._steps.find(arm, case, expected)
            if exchange is None:
                raise StoreError("the audit asks this, but the decisions table has no reply to it")
        except StoreError as error:
            self._broken = True
            self.found.add("decision", place, str(error))
            return None
        if fault := _request_fault(exchange, expected or exchange.request):
            self.found.add("request", place, fault)
        if fault := _reply_fault(exchange):
            self.found.add("reply", place, fault)
        return exchange

    def _answer(self, model: ModelSettings, arm: Arm, case: int, request: Request) -> Answer | None:
        if case not in self.stored.arm(arm) and not self.finished:
            return None
        if (exchange := self.checked_exchange(arm, case, self.expected(arm, request))) is None:
            return None
        provider, name = exchange.identity.get("provider"), str(exchange.identity.get("model"))
        # The identity of a model that is loaded from its weights gives its whole name.
        asked = name if model.abilities.loads_weights else f"{provider}/{name}"
        # A bundle's audit does not name the models of a pipeline's stages.
        if asked != model.model and not (self._bundle and arm.stage):
            self.found.add("request", self.place(arm, case), f"it went to {asked}, not to {model.model}")
        return exchange.answer

    def save(self, name: str, value: Any) -> None:
        self._notes[name] = json.loads(to_json(value))

    def note(self, name: str) -> Any:
        return self._notes[name] if name in self._notes else self.stored.note(name)

    def remember(self, name: str, inputs: Any, compute: Callable[[], Any]) -> Any:
        # It may rest on replies of an earlier run. The prompts that hold it are checked all the same.
        return compute() if (value := self.stored.note(name)) is None else value

    def finish(self) -> None:
        """Compare the notes, and look for rows that were never asked for."""
        if self._broken:
            return  # the asking stopped at the missing row, so all that follows it would be listed
        for name, value in self._notes.items():
            if (stored := self.stored.note(name)) is not None or self.finished:
                self.found.compare("plan", f"the note {name!r}", stored, value)
        for arm, rows in self.stored.decisions.items():
            for case in sorted(rows.keys() - self.arm(arm).keys()):
                self.unreached += 1
                self.found.add("decision", self.place(arm, case), "the audit does not ask this")

    def _add(self, arm: Arm, case: int, decision: Decision, reasoning: str | None) -> None:
        self.decisions.setdefault(arm, {})[case] = decision
        stored = self.stored.arm(arm).get(case)
        if stored is None:
            if self.finished:
                self.found.add("decision", self.place(arm, case), "the decisions table lacks this row")
        # Where there is no decision, the reasoning is our own wording of the cause.
        elif stored != decision or (stored.answered and self.reasoning(arm, case) != storable(reasoning)):
            self.on_difference(arm, case, decision, reasoning)

    def on_difference(self, arm: Arm, case: int, decision: Decision, reasoning: str | None) -> None:
        """Report a stored row that is not what its reply gives."""
        stated = _as_json(self.stored.arm(arm)[case], self.reasoning(arm, case))
        self.found.compare("decision", self.place(arm, case), stated, _as_json(decision, storable(reasoning)))


def _request_fault(exchange: Exchange, expected: Request) -> str | None:
    """Return how a stored request differs from its key, or from the one that the audit gives."""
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


def _reply_fault(exchange: Exchange) -> str | None:
    """Return how a stored reply differs from what the provider's raw one holds."""
    reply, identity = exchange.reply, exchange.identity
    model = ModelSettings(model=f"{identity.get('provider')}/any", api=identity.get("api"))
    if reply is None or not model.abilities.hosted:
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


def _as_json(decision: Decision, reasoning: str | None) -> Any:
    return json.loads(to_json(asdict(decision) | {"reasoning": reasoning}))
