"""Checking that a hosted model still gives the replies that a run took from the store."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from samefacts.audit.episodes import read_arguments
from samefacts.audit.prompts import STAGE_FORM
from samefacts.engine.engine import Engine
from samefacts.errors import ModelDownError
from samefacts.models.interface import Failure, Reply, ToolCall
from samefacts.models.settings import ModelSettings
from samefacts.runner.doubts import has_moved, unchecked_note, unlisted_names, was_rebuilt
from samefacts.runner.run import Run
from samefacts.store.exchanges import Build
from samefacts.store.records import Arm, Decision

_ROUND, _MOST_ROUNDS = 40, 4
# The chance of the votes under noise alone: at which a change is shown, shown after the last round, or open.
_SHOWN, _SHOWN_AT_LAST, _OPEN = 0.002, 0.02, 0.25


@dataclass(frozen=True)
class _Stored:
    """A reused reply. `elsewhere` is the decision that its case got in another arm."""

    key: str
    arm: Arm
    case: int
    decision: Decision
    elsewhere: str | None = None
    calls: tuple[ToolCall, ...] = ()


class _Group(NamedTuple):
    method: str
    is_base: bool
    elsewhere: str | None


@dataclass
class _Votes:
    """For one part of the replies: where a new one differed from the stored one, which a third sided with.

    Noise sides with each equally often. A changed model sides with the new one, often in one group alone.
    """

    asked: Counter[_Group] = field(default_factory=Counter)
    with_new: Counter[_Group] = field(default_factory=Counter)
    with_stored: Counter[_Group] = field(default_factory=Counter)

    def add(self, group: _Group, stored: Any, new: Any, third: Any) -> None:
        if all(isinstance(value, int | float) for value in (stored, new, third)):
            from_stored, from_new = abs(third - stored), abs(third - new)
        else:
            from_stored, from_new = third != stored, third != new
        self.asked[group] += 1
        self.with_new[group] += from_new < from_stored
        self.with_stored[group] += from_stored < from_new

    @property
    def chance(self) -> float:
        """The chance that noise would side with the new replies so often, in the worst group or in all."""
        every = list(self.asked)
        # Noise differs between decisions, so a group is judged by that of cases like its own.
        alike = ([other for other in every if other.elsewhere == group.elsewhere] for group in every)
        each = (self._chance([group], others) for group, others in zip(every, alike, strict=True))
        return min(self._chance(every, every), *each)

    def _chance(self, tested: list[_Group], others: list[_Group]) -> float:
        from scipy.special import bdtrc

        votes, asked = (sum(counts[group] for group in tested) for counts in (self.with_new, self.asked))
        noise, among = (sum(counts[group] for group in others) for counts in (self.with_stored, self.asked))
        return float(bdtrc(votes - 1, votes + noise, asked / (asked + among))) if votes else 1.0

    @property
    def unopposed(self) -> int:
        """The changes seen in a model that has shown no noise."""
        return 0 if self.with_stored.total() else self.with_new.total()


async def retire_stale_replies(engine: Engine, run: Run, model: ModelSettings) -> bool:
    """Set aside a model's replies from earlier runs if it has changed since, and return whether it has.

    Raises:
        ModelDownError: The model gives no fresh replies to compare.
    """
    account = engine.account(model)
    rows = {
        decision.key: _Stored(decision.key, arm, case, decision)
        for arm, decisions in (run.decisions if account.reused_any else {}).items()
        if run.frame(arm)  # a helper's labels do not go stale
        for case, decision in decisions.items()
        if decision.key
    }
    used = run.store.exchanges.used(run.store.run, account.keys.identity) if rows else []
    earlier = [reply for reply in used if reply.id <= account.ledger.last_stored_id and reply.key in rows]
    fresh = [reply.build for reply in used if reply.id > account.ledger.last_stored_id]
    builds = [reply.build for reply in earlier]
    changed = has_moved(builds, fresh)
    if not changed and (old := [rows[reply.key] for reply in earlier if reply.id <= account.unchecked_up_to]):
        note = unchecked_note(account.keys.identity)
        run.store.set_note(note, run.store.run)
        changed = await _Recheck(engine, run, model).finds_change(old, builds)
        run.store.set_note(note, None)
        account.unchecked_up_to = 0
    if changed:
        account.retire_earlier()
        engine.say(f"{model.title} no longer answers as it did, so its stored replies are asked again.")
    return changed


class _Recheck:
    """Asks a sample of stored requests again, and compares what is read from the replies."""

    def __init__(self, engine: Engine, run: Run, model: ModelSettings) -> None:
        self._engine, self._run, self._model = engine, run, model
        # The same after a stop, so that the check resumes too, and new after each finished run.
        self._seed = engine.account(model).unchecked_up_to

    async def finds_change(self, old: list[_Stored], builds: list[Build]) -> bool:
        sample, votes = map(self._one_step, self._across_arms(old)), defaultdict[str, _Votes](_Votes)
        for _ in range(_MOST_ROUNDS):
            if not (some := list(islice(sample, _ROUND))):
                break
            second = await self._ask(some, attempt=0)
            now = [(reply.model, reply.fingerprint) for reply in second.values()]
            lost = unlisted_names(self._model, builds) != unlisted_names(self._model, now)
            if lost or has_moved(builds, now, least=1) or was_rebuilt(self._model, [*builds, *now]):
                return True
            read = {row.key: self._read(row, second[row.key]) for row in some if row.key in second}
            differing = [row for row in some if row.key in read and read[row.key] != self._parts(row)]
            third = await self._ask(differing, attempt=1)
            for row in (row for row in some if row.key in read):
                stored, new = self._parts(row), read[row.key]
                last = self._read(row, third[row.key]) if row.key in third else new
                if row.arm.stage and last != stored:
                    last = new  # its prose cannot be compared, so only an exact repeat counts for it
                group = _Group(row.arm.method, row.arm.surface is None, row.elsewhere)
                for part in stored:
                    votes[part].add(group, stored[part], new[part], last[part])
            if any(each.chance <= _SHOWN for each in votes.values()):
                return True
            if not any(each.chance <= _OPEN or each.unopposed for each in votes.values()):
                return False
        return any(each.chance <= _SHOWN_AT_LAST or each.unopposed > 1 for each in votes.values())

    def _across_arms(self, old: list[_Stored]) -> Iterator[_Stored]:
        """Take turns among the arms and, within each, among the decisions that the case got elsewhere.

        So the twins of approved cases are tried, however rare. Choosing by a reply's own decision would
        favour its flukes, and make noise look like change.
        """
        elsewhere: dict[tuple[str, int], list[_Stored]] = defaultdict(list)
        shuffled = sorted(old, key=lambda row: row.key)
        random.Random(self._seed).shuffle(shuffled)
        for row in shuffled:
            elsewhere[row.arm.method, row.case].append(row)
        groups: dict[object, list[_Stored]] = defaultdict(list)
        for row in shuffled:
            arm, others = row.arm, elsewhere[row.arm.method, row.case]
            label = next((other.decision.decision for other in others if other is not row), None)
            groups[arm.method, arm.stage, arm.surface, arm.level, arm.pressure, label].append(
                replace(row, elsewhere=label)
            )
        return filter(None, chain.from_iterable(zip_longest(*groups.values())))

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
