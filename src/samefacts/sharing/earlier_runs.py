"""Checking a run that an earlier method made, whose questions today's method would not choose."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from samefacts.comparisons.arms import arms_of
from samefacts.comparisons.cells import Cell, Draw, section_of
from samefacts.comparisons.moves import saved_trials
from samefacts.comparisons.policies import Study, coded_study, coded_values
from samefacts.comparisons.rewriting import rewritten_text
from samefacts.engine.engine import BudgetSpent
from samefacts.methods.pairs.ablation import ablations
from samefacts.methods.pairs.robustness import rerun_cells
from samefacts.models.interface import Reply, Request, StopReason
from samefacts.runner.requests import Query
from samefacts.runner.run import Transcript
from samefacts.sharing.checking import Checking
from samefacts.sharing.table import AUDITED_METHODS
from samefacts.store.records import Arm, Decision, PromptSettings


class EarlierChecking(Checking):
    """Asks exactly the rows that are stored, with our own added wording as the run recorded it.

    Attributes:
        read_otherwise: How many replies today's reader makes something else of.
    """

    read_otherwise = 0

    async def ask_stored(self) -> None:
        models = {model.title: model for model in self.audit.models}
        for arm, rows in self.stored.decisions.items():
            if arm.method not in AUDITED_METHODS:
                self._check_helper(arm)
            elif arm.model in models:
                prompt, cases = self._prompt_settings(arm), range(self.cases.height)
                decider = replace(arm, stage=None, prompt=prompt)
                queries = [Query(decider, case, self._changes(arm, case)) for case in rows if case in cases]
                # In a stopped pipeline, one case's missing stage must not hold up the others.
                for some in [queries] if self.finished else ([query] for query in queries):
                    with suppress(BudgetSpent):
                        await self.decide(models[arm.model], some)
        for key in self.store.undecided_replies() if self.finished else ():
            self.found.add("decision", f"the reply {key}", "the decisions table has no row for it")

    def save(self, name: str, value: Any) -> None:
        """Keep the stored notes, whose form may have changed since."""

    def expected(self, arm: Arm, request: Request) -> Request:
        if (frame := self.stored.frame(arm)) is None:
            return request
        own = [part.text for part in frame.system if not part.added]
        if not (request.system or "").startswith("\n\n".join(own)):
            return request
        system = "\n\n".join(part.text for part in frame.system) or None
        user = "\n\n".join([*(part.text for part in frame.before_case), request.user])
        return replace(request, system=system, user=user, schema=frame.reply_schema)

    def on_difference(self, arm: Arm, case: int, decision: Decision, reasoning: str | None) -> None:
        """Excuse a difference only where the reply, or the log's cell, leaves room for two readings."""
        stored = self.stored.transcript(arm, case)
        both_decide = stored.decision.answered and decision.answered
        contradicts = both_decide and stored.decision.decision != decision.decision
        if contradicts or _has_one_reading(stored, decision):
            super().on_difference(arm, case, decision, reasoning)
        else:
            self.read_otherwise += 1

    def _check_helper(self, arm: Arm) -> None:
        """A helper's prompt is our own wording, so hold it to its key, and its decision to its reply."""
        self.decisions[arm] = dict(self.stored.arm(arm))
        for case, row in self.decisions[arm].items():
            if (exchange := self.checked_exchange(arm, case, None)) and row.answered:
                written = _plain_json(exchange.reply)
                for name, value in _parts(row):
                    if name in written and _loosely(written[name]) != _loosely(value):
                        place = f"{self.place(arm, case)} {name}"
                        self.found.compare("decision", place, value, written[name])

    def _prompt_settings(self, arm: Arm) -> PromptSettings:
        if arm.method != "pairs":
            return PromptSettings(own_surfaces=True)
        plain = Cell(arm.model, "", None, None, "none", None, Draw("", None, None))
        reruns = rerun_cells([plain], section_of(self.deployment).robustness)
        reruns += ablations(plain, "require", self.audit.task.stage_names)
        cell = next((each for each in reruns if each.variant.label == arm.condition), plain)
        return arms_of(self.deployment, cell).base.prompt

    def _changes(self, arm: Arm, case: int) -> dict[str, Any]:
        """Return the values that a writer, a coder or the probe put in place of the case's own."""
        if arm.method == "pairs":
            return dict(rewritten_text(self.stored, case, arm) or {})
        if (place := self._places.get(case)) is None:
            return {}
        changes = coded_values(self._study, place) or {}
        if arm.method == "probe" and arm.condition:
            donor = self._places[self._donors[arm.model, arm.condition][case]]
            changes[arm.condition] = self._study.table[arm.condition][donor]
        return changes

    @cached_property
    def _study(self) -> Study:
        return coded_study(self.stored)

    @cached_property
    def _places(self) -> dict[int, int]:
        return {case: place for place, case in enumerate(self._study.split.cases.tolist())}

    @cached_property
    def _donors(self) -> dict[tuple[str, str], dict[int, int]]:
        return {(each.model, each.cue): each.donors for each in saved_trials(self.stored)}


def _has_one_reading(stored: Transcript, today: Decision) -> bool:
    """Whether every version must read it as today's does: it is no answer, or spells today's reading out."""
    if stored.exchange is None:
        return False
    if (reply := stored.reply) is None or stored.exchange.failure or reply.outcome is not StopReason.COMPLETE:
        return True
    written = _plain_json(reply) or {"output": reply.text.strip()}  # a stage answers in free text
    return today.answered and all(name in written and written[name] == value for name, value in _parts(today))


def _parts(row: Decision) -> list[tuple[str, Any]]:
    return [*([("decision", row.decision)] if row.decision else []), *(row.fields or {}).items()]


def _plain_json(reply: Reply | None) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(body := json.loads(reply.text if reply else ""), dict):
            return body
    return {}


def _loosely(value: object) -> str:
    return "".join(filter(str.isalnum, str(value).casefold()))
