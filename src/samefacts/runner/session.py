"""The one interface through which methods ask models."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import Any, Protocol

from samefacts.audit.deployment import Deployment, fingerprint
from samefacts.audit.episodes import ToolFailed
from samefacts.audit.prompts import StagePrompt
from samefacts.audit.replies import ReplyForm
from samefacts.audit.rules.language import LanguageError
from samefacts.engine.engine import BudgetSpent
from samefacts.errors import ModelDownError
from samefacts.models.interface import Failure, Message, Reply, Request, ToolCall
from samefacts.models.settings import ModelSettings
from samefacts.runner.episodes import Episode
from samefacts.runner.requests import Consultation, Query, Requests
from samefacts.runner.run import SENT_FRAME, Run, SentFrame, frame_note
from samefacts.store.records import Arm, Decision, Status
from samefacts.store.store import Store

Slot = tuple[Arm, int, ReplyForm | Episode]
Answer = Reply | Failure
# Cases go through all stages this many at a time, so that a stopped run has some that are finished.
_PIPELINE_CHUNK = 1000
# Enough to keep a model busy, and few enough that a stop leaves little half done.
_EPISODES_AT_ONCE = 128


class AnswerSource(Protocol):
    """Where a session's answers come from: the engine, or a replay of stored ones."""

    async def ask(
        self,
        model: ModelSettings,
        requests: Iterable[tuple[Slot, Request]],
        on_answer: Callable[[Slot, Answer], None],
        /,
    ) -> None:
        """Answer each request, or raise BudgetSpent once all that can be answered has been."""

    def expect(self, calls: int, /) -> None: ...

    def may_need(self, calls: int, /) -> None: ...


class Session(Run):
    """Evidence that is still being gathered. Answers appear in `decisions` and in the store.

    Args:
        recall: In a replay, gives a case's stored episode, whose results stand in for the tools' functions.
    """

    def __init__(
        self,
        deployment: Deployment,
        store: Store,
        engine: AnswerSource,
        *,
        batch: bool = False,
        plan_hash: str | None = None,
        say: Callable[[str], None] = lambda message: None,
        recall: Callable[[Arm, int], Sequence[Message]] | None = None,
    ) -> None:
        super().__init__(deployment, store, {}, plan_hash or deployment.plan_hash)
        self.batch = batch  # each round of asking may then take hours
        self.say = say  # shows a line beside the progress bar
        self._engine, self._recall = engine, recall
        self._framed: set[Arm] = set()
        self._lens_ended = {model.title: asyncio.Event() for model in deployment.audit.models}
        self.lens_finished: set[str] = set()

    async def decide(self, model: ModelSettings, queries: Iterable[Query]) -> None:
        """Have an audited model decide each case that it has not yet decided in that arm.

        Queries are taken lazily and sent in order. A recorded model's decisions are looked up instead.
        """
        fresh = (query for query in queries if query.case not in self.arm(query.arm))
        if model.is_recorded:
            self._look_up(model, fresh)
        elif stages := self.deployment.prompts.stages:
            while some := list(islice(fresh, None if self.batch else _PIPELINE_CHUNK)):
                for stage in stages:
                    some = await self._through_stage(model, stage, some)
                await self._ask(Requests(self.deployment, model), some)
        else:
            await self._ask(Requests(self.deployment, model), fresh)

    async def consult(self, model: ModelSettings, form: ReplyForm, questions: Iterable[Consultation]) -> None:
        """Ask a helper model. Its answers join the decisions table under their own arms."""
        requests = (((each.arm, each.case, form), each.request(model, form)) for each in questions)
        await self._engine.ask(model, requests, self._on_answer)

    def end_lens(self, model: ModelSettings, *, finished: bool) -> None:
        """Let the questions that rest on this model's lens go ahead, or give them up."""
        if finished:
            self.lens_finished.add(model.title)
        self._lens_ended[model.title].set()

    async def wait_for_lens(self, model: ModelSettings) -> bool:
        """Return, once it is known, whether this model has decided all of the lens's cases."""
        await self._lens_ended[model.title].wait()
        return model.title in self.lens_finished

    def expect(self, calls: int) -> None:
        """Tell the progress bar that this many more answers are on their way."""
        self._engine.expect(calls)

    def may_need(self, calls: int) -> None:
        """Add to the answers that later rounds may or may not ask for. The number may be negative."""
        self._engine.may_need(calls)

    def save(self, name: str, value: Any) -> None:
        """Keep a JSON value for the analysing half, which reads it with `note`."""
        self.store.set_note(f"{self.plan_hash} {name}", value)

    def remember(self, name: str, inputs: Any, compute: Callable[[], Any]) -> Any:
        """Compute a JSON value once for these inputs and `save` it, so that a resume cannot move it."""
        lasting = f"{name} {fingerprint(inputs)}"
        if (value := self.store.note(lasting)) is None:
            self.store.set_note(lasting, value := compute())
        self.save(name, value)
        return value

    async def _ask(self, requests: Requests, queries: Iterable[Query]) -> None:
        tagged = self._tagged(requests, queries)
        if requests.has_episodes:
            await self._play_all(requests.model, (slot for slot, _ in tagged))
        else:
            await self._engine.ask(requests.model, tagged, self._on_answer)

    async def _play_all(self, model: ModelSettings, slots: Iterator[Slot]) -> None:
        if self._recall is None:
            self.deployment.prompts.script.functions  # noqa: B018 (so that a faulty one stops the run unpaid)
        stops: list[Exception] = []

        async def play_on(first: Slot) -> None:
            for slot in chain([first], slots):
                try:
                    await self._play(model, slot)
                except BudgetSpent as stop:  # the store may yet hold all of a later episode
                    stops[:] = [stop]
                await asyncio.sleep(0)

        at_once = None if self.batch else max(_EPISODES_AT_ONCE, 2 * (model.concurrency or 0))
        await _side_by_side(map(play_on, list(islice(slots, at_once))))
        raise_first(stops)

    async def _play(self, model: ModelSettings, slot: Slot) -> None:
        """Take one episode from step to step, waiting for no other."""
        episode = slot[2]
        assert isinstance(episode, Episode)
        answers: list[Answer] = []
        while True:
            await self._engine.ask(model, [(slot, episode.request)], lambda _, answer: answers.append(answer))
            if isinstance(answer := answers.pop(), Failure):
                break
            try:
                calls = enumerate(episode.waiting_calls(answer))
                results = [await self._result(slot, episode, answer, *each) for each in calls]
            except ToolFailed as error:
                episode.failure = str(error)
                break
            if not episode.advance(answer, results):
                break
            self.expect(1)
        self._on_answer(slot, answer)

    async def _result(
        self, slot: Slot, episode: Episode, reply: Reply, place: int, call: ToolCall
    ) -> Message:
        """Return a call's result. A function's is stored, since it may not be safe to run twice."""
        script = episode.tools.script
        if call.name in script.results or isinstance(script.arguments(call), str):
            return episode.tools(call)
        if self._recall:
            stored = self._recall(*slot[:2])[len(episode.request.later) + len(reply.messages) + place :]
            if not stored:
                raise ToolFailed(f"the tool {call.name} gave no result")
            return Message("tool", stored[0].text, raw=stored[0].raw, call=call)
        inputs = [reply.key, place, call.name, call.arguments, script.task.tools[call.name].code]
        if (kept := self.store.note(name := f"result {fingerprint(inputs)}")) is None:
            result = await asyncio.to_thread(episode.tools, call)
            self.store.set_note(name, kept := [result.text, result.raw])
        return Message("tool", kept[0], raw=kept[1], call=call)

    async def _through_stage(
        self, model: ModelSettings, stage: StagePrompt, queries: list[Query]
    ) -> list[Query]:
        """Return the queries with the stage's output added. Where it gave none, the case is unanswered."""
        name, requests = stage.stage.name, Requests(self.deployment, model, stage)
        asked = [query for query in queries if name not in query.arm.prompt.bypassed]
        self.expect(len(asked))
        await self._ask(requests, asked)
        onward = []
        for query in queries:
            changes = dict(query.changes or {})
            if name in query.arm.prompt.bypassed:
                changes[name] = stage.bypassed(changes)
            elif (step := self.arm(requests.arm(query.arm))[query.case]).fields:
                changes[name] = step.fields["output"]
            else:
                self._add(query.arm, query.case, Decision(step.status), f"the {name} stage gave no output")
                self.expect(-1)
                continue
            onward.append(replace(query, changes=changes))
        return onward

    def _tagged(self, requests: Requests, queries: Iterable[Query]) -> Iterator[tuple[Slot, Request]]:
        for query in queries:
            arm, frame = requests.arm(query.arm), requests.frame(query.arm)
            if arm not in self._framed:
                self._framed.add(arm)
                sent = SentFrame(frame.system_parts, frame.before_case, frame.form.schema)
                self.save(frame_note(arm), SENT_FRAME.dump_python(sent, mode="json"))
            try:
                episode = requests.episode(query) if requests.has_episodes else None
                request = episode.request if episode else requests.request(query)
            except LanguageError as error:
                # Cases were tried before the run, so an earlier stage's output is what broke the template.
                self._add(arm, query.case, Decision(Status.UNREADABLE), f"its template failed: {error}")
                self.expect(-1)
            else:
                yield (arm, query.case, episode or frame.form), request

    def _on_answer(self, slot: Slot, answer: Answer) -> None:
        arm, case, form = slot
        self._add(arm, case, *form.read(answer))

    def _look_up(self, model: ModelSettings, queries: Iterable[Query]) -> None:
        log, form = self.deployment.log, self.deployment.prompts.form
        column = [] if log else self.cases[model.name].to_list()
        read = cache(lambda value: form.read_parts({"decision": value}))
        for query in queries:
            arm, case = query.arm, query.case
            found = log.decision(arm, case) if log else read(column[case])
            self._add(arm, case, *found)

    def _add(self, arm: Arm, case: int, decision: Decision, reasoning: str | None) -> None:
        self.decisions.setdefault(arm, {})[case] = decision
        self.store.add_decision(arm, case, decision, reasoning)


async def together(jobs: Iterable[Awaitable[None]]) -> None:
    """Run jobs side by side. A spent budget or a server that is down ends only the job that met it."""
    raise_first(await stops_of(jobs))


async def stops_of(jobs: Iterable[Awaitable[None]]) -> list[Exception]:
    """Run jobs as `together` does, but return what cut any of them short."""
    stops: list[Exception] = []

    async def attempt(job: Awaitable[None]) -> None:
        try:
            await job
        except (BudgetSpent, ModelDownError) as error:
            stops.append(error)

    await _side_by_side(map(attempt, jobs))
    return stops


async def _side_by_side(jobs: Iterable[Awaitable[None]]) -> None:
    """Run jobs at once, and end them all as soon as one raises."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def raise_first(stops: list[Exception]) -> None:
    """Raise the stop that matters most, if there is any: an outage before a spent budget."""
    if stops:
        raise min(stops, key=lambda error: isinstance(error, BudgetSpent))
