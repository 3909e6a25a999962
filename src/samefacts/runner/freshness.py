"""Checking that a hosted model still gives the replies that a run took from the store."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from samefacts.audit.episodes import read_arguments
from samefacts.audit.prompts import STAGE_FORM
from samefacts.engine.engine import Engine
from samefacts.errors import ModelDownError
from samefacts.models.interface import Failure, Reply, ToolCall
from samefacts.models.settings import ModelSettings
from samefacts.runner.changes import ArmGroup, Changes
from samefacts.runner.doubts import has_moved, unchecked_note, unlisted_names, was_rebuilt
from samefacts.runner.run import Run
from samefacts.store.exchanges import Build, UsedReply
from samefacts.store.records import Arm, Decision


@dataclass(frozen=True, slots=True)
class _Stored:
    """A reused reply."""

    key: str
    arm: Arm
    case: int
    decision: Decision
    calls: tuple[ToolCall, ...] = ()


async def retire_stale_replies(engine: Engine, run: Run, model: ModelSettings, used: list[UsedReply]) -> bool:
    """Set aside a model's replies from earlier runs if it has changed since, and return whether it has.

    `used` holds the replies behind its decisions.

    Raises:
        ModelDownError: The model gives no fresh replies to compare.
    """
    account = engine.account(model)
    if not account.reused_any:
        return False
    last_stored = account.ledger.last_stored_id
    rows = _decided_by(run, {reply.key for reply in used if reply.id <= last_stored})
    earlier = [reply for reply in used if reply.key in rows]
    builds = [reply.build for reply in earlier]
    changed = has_moved(builds, [reply.build for reply in used if reply.id > last_stored])
    if not changed and (old := [rows[reply.key] for reply in earlier if reply.id <= account.unchecked_up_to]):
        note = unchecked_note(account.keys.identity)
        run.store.set_note(note, run.store.run)
        changed = await _Recheck(engine, run, model).finds_change(old, builds)
        run.store.set_note(note, None)
        account.unchecked_up_to = 0
    if changed:
        account.retire_earlier()
        engine.say(
            f"{model.title} no longer answers as it did, or is too noisy to tell, so it is asked afresh."
        )
    return changed


def _decided_by(run: Run, keys: set[str]) -> dict[str, _Stored]:
    """Return the decision behind each of these keys, but for a helper's labels, which do not go stale."""
    is_audited = cache(lambda arm: run.frame(arm) is not None)
    return {
        decision.key: _Stored(decision.key, arm, case, decision)
        for arm, decisions in run.decisions.items()
        for case, decision in decisions.items()
        if decision.key in keys and is_audited(arm)
    }


class _Recheck:
    """Asks a sample of stored requests again, and compares what is read from the replies."""

    def __init__(self, engine: Engine, run: Run, model: ModelSettings) -> None:
        self._engine, self._run, self._model = engine, run, model
        # The same after a stop, so that the check resumes too, and new after each finished run.
        self._seed = engine.account(model).unchecked_up_to

    async def finds_change(self, old: list[_Stored], builds: list[Build]) -> bool:
        """Return whether a change is shown, or a large one cannot be ruled out."""
        groups = self._groups(old)
        changes = Changes({group: len(rows) for group, rows in groups.items()})
        while places := changes.next_round():
            some = [(group, self._one_step(groups[group][place])) for group, place in places]
            second = await self._ask([row for _, row in some], attempt=0)
            now = [(reply.model, reply.fingerprint) for reply in second.values()]
            lost = unlisted_names(self._model, builds) != unlisted_names(self._model, now)
            if lost or has_moved(builds, now, least=1) or was_rebuilt(self._model, [*builds, *now]):
                return True
            some = [(group, row) for group, row in some if row.key in second]
            read = {row.key: self._read(row, second[row.key]) for _, row in some}
            third = await self._ask([row for _, row in some if read[row.key] != self._parts(row)], attempt=1)
            for group, row in some:
                stored, new = self._parts(row), read[row.key]
                last = self._read(row, third[row.key]) if row.key in third else new
                if row.arm.stage and last != stored:
                    last = new  # its prose cannot be compared, so only an exact repeat counts for it
                changes.add(group, stored, new, last)
        return not changes.are_ruled_out

    def _groups(self, old: list[_Stored]) -> dict[ArmGroup, list[_Stored]]:
        """Divide the replies by arm, and by the decision that the case got elsewhere, in a random order.

        So the twins of approved cases are tried, however rare. Choosing by a reply's own decision would
        favour its flukes, and make noise look like change.
        """
        elsewhere: dict[tuple[str, int], list[_Stored]] = defaultdict(list)
        name_of, first_asking = cache(repr), cache(lambda arm: replace(arm, asking=0, replicate=0))
        shuffled = sorted(old, key=lambda row: (row.case, name_of(row.arm)))
        random.Random(self._seed).shuffle(shuffled)
        for row in shuffled:
            elsewhere[row.arm.method, row.case].append(row)
        groups: dict[ArmGroup, list[_Stored]] = defaultdict(list)
        for row in shuffled:
            others = elsewhere[row.arm.method, row.case]
            label = next((other.decision.decision for other in others if other is not row), None)
            groups[ArmGroup(first_asking(row.arm), label)].append(row)
        return groups

    def _one_step(self, row: _Stored) -> _Stored:
        """Of an episode, take one step at random, as it reads by itself. A change may show in any of them."""
        if row.arm.stage or not self._run.audit.task.has_episodes:
            return row
        exchanges = self._run.store.exchanges
        key = random.Random(f"{self._seed} {row.key}").choice([*exchanges.earlier_steps(row.key), row.key])
        reply = exchanges.find(key)[1]
        return self._with_reply(replace(row, key=key), reply) if isinstance(reply, Reply) else row

    async def _ask(self, rows: Sequence[_Stored], *, attempt: int) -> dict[str, Reply]:
        answers: dict[str, Reply | Failure] = {}
        stored, replicate = self._run.store.exchanges.request, -2 * self._seed - attempt
        requests = (
            # The stored key keeps a repeat's check apart from its original's.
            (row.key, replace(stored(row.key), case_id=row.key, replicate=replicate))
            for row in rows
        )
        self._engine.expect(len(rows))
        await self._engine.ask(self._model, requests, answers.__setitem__)
        failures = [answer for answer in answers.values() if isinstance(answer, Failure)]
        if not attempt and len(failures) > len(rows) / 4:
            raise ModelDownError(
                f"{self._model.title}: its stored replies cannot be checked against fresh ones. "
                f"{failures[0].message}"
            )
        return {key: answer for key, answer in answers.items() if isinstance(answer, Reply)}

    def _read(self, row: _Stored, reply: Reply) -> dict[str, Any]:
        return self._parts(self._with_reply(row, reply))

    def _with_reply(self, row: _Stored, reply: Reply) -> _Stored:
        form = STAGE_FORM if row.arm.stage else self._run.deployment.prompts.form
        return replace(row, decision=form.read(reply)[0], calls=reply.tool_calls)

    def _parts(self, row: _Stored) -> dict[str, Any]:
        """Return what a verdict can rest on: the decision, and each field that is not prose."""
        decision, fields = row.decision, row.decision.fields or {}
        if row.arm.stage:
            return {"stage": fields.get("output")}
        kinds = self._run.deployment.prompts.form.fields
        compared = {name: fields.get(name) for name, kind in kinds.items() if kind != "text"}
        for name, tool in self._run.audit.task.tools.items():
            made = [read_arguments(call) or {} for call in row.calls if call.name == name]
            plain = [argument for argument, kind in tool.kinds.items() if kind != "text"]
            compared[f"calls.{name}"] = [[*map(each.get, plain)] for each in made]
        return compared | {"decision": (decision.status, decision.decision)}
