"""Sends one model's calls as half-price batch jobs, and picks up the jobs of earlier runs."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from samefacts.engine.account import Account
from samefacts.engine.calls import Call
from samefacts.engine.sender import Sender
from samefacts.engine.throttle import backoff
from samefacts.errors import ModelDownError, ModelError
from samefacts.models.interface import BatchAdapter, Failure, FailureKind, JobError, Reply, Request
from samefacts.models.settings import ModelSettings
from samefacts.store.exchanges import Job
from samefacts.words import counted

T = TypeVar("T")

_JOB_SIZE = 10_000
_GATHER_SECONDS = 0.2
_FIRST_POLL, _LONGEST_POLL = 0.25, 60.0


class Batches(Sender):
    """Each job is in the store before the provider hears of it, so none is submitted twice."""

    def __init__(
        self, settings: ModelSettings, account: Account, adapter: BatchAdapter, say: Callable[[str], None]
    ) -> None:
        super().__init__(settings, account, room=_JOB_SIZE)
        self._adapter = adapter
        self._say = say
        self._evidence = account.store.exchanges
        self._gathering = False
        self._checked = False
        self._under_way = 0
        self._most_under_way = math.inf  # until the provider says that its queue is full
        self._polls: dict[int, asyncio.Task[None]] = {}

    async def close(self) -> None:
        await self._adapter.close()

    def stop(self) -> None:
        super().stop()
        for poll in self._polls.values():
            poll.cancel()

    async def recover(self, job: Job) -> Job | None:
        """Find out whether a job that a killed run was submitting ever reached the provider."""
        if name := await self._retrying(lambda: self._find(job)):
            self._evidence.name_job(job.id, name)
            return replace(job, name=name)
        self._evidence.close_job(job.id)
        return None

    def pick_up(self, job: Job, call: Call) -> None:
        """Wait for a call that an earlier run put in a job."""
        self._account.open[call.key] = call
        if job.id not in self._polls:
            self._watch(job, "Waiting for the earlier")

    def _on_queued(self) -> None:
        if not self._gathering:
            self._gathering = True
            self._start(self._gather())

    async def _gather(self) -> None:
        """Submit the queue whenever it has stopped growing."""
        if not self._checked:
            await self._retrying(self._adapter.check)
            self._checked = True
        while self._queue and not self._stopped:
            size = len(self._queue)
            await asyncio.sleep(_GATHER_SECONDS)
            if len(self._queue) == size:
                calls = self._admit_queue()
                for requests in self._adapter.split([call.question for call in calls]) if calls else ():
                    if not self._stopped:
                        await self._submit(requests)
        self._gathering = False

    def _admit_queue(self) -> list[Call]:
        account, calls = self._account, list[Call]()
        while (
            self._queue
            and self._under_way < self._most_under_way
            and not account.must_wait(self._settings, self._queue[0], batch=True, under_way=self._under_way)
        ):
            call = self._take()
            if call.wanted and (call.reserved is not None or account.admit(self._settings, call, batch=True)):
                calls.append(call)
                self._under_way += 1
            else:
                account.drop(call)
        return calls

    async def _submit(self, requests: Sequence[Request]) -> None:
        keys = [request.key for request in requests]
        for key in keys:
            self._evidence.add_request(key, self._account.keys, self._account.open[key].request)
        job = self._evidence.add_job(self._account.keys.identity, keys)

        unsure = False

        async def submit() -> str:
            nonlocal unsure
            if unsure and (found := await self._find(job)):
                return found
            try:
                return await self._adapter.submit(requests)
            except JobError as error:
                # A 429 starts no job, but an attempt whose response was lost may have.
                unsure |= error.failure.kind is FailureKind.TRANSIENT
                raise

        name = await self._retrying(submit)
        self._evidence.name_job(job.id, name)
        if not self._stopped:
            self._watch(replace(job, name=name), "Submitted")

    async def _find(self, job: Job) -> str | None:
        return await self._adapter.recover(job.keys, since=job.submitted, known=self._evidence.job_names())

    async def _retrying(self, request: Callable[[], Awaitable[T]]) -> T:
        attempt = failures = 0
        while True:
            try:
                return await request()
            except JobError as error:
                failure = error.failure
                # Jobs take hours anyway, so being told to wait uses up no retries.
                waiting = failure.kind is FailureKind.THROTTLED
                passing = waiting or failure.kind is FailureKind.TRANSIENT
                if not passing or self._stopped or (failures >= self._settings.retries and not waiting):
                    kind = ModelDownError if passing else ModelError
                    raise kind(f"{self._settings.title}: {failure.message}") from None
                if waiting and not attempt:
                    self._say(f"{self._settings.title}: {failure.message}")
            await asyncio.sleep(backoff(attempt, failure, patient=True))
            attempt += 1
            failures += not waiting

    def _watch(self, job: Job, news: str) -> None:
        self._say(
            f"{self._settings.title}: {news} batch job {job.name} of {counted(len(job.keys), 'call')}. "
            "It can take a day; you can stop, and the same command picks it up."
        )
        self._polls[job.id] = self._start(self._collect(job))

    async def _poll(self, job: Job) -> list[Reply | Failure] | None:
        """A 404 may pass, or come from another project's key, so only a second run gives the job up."""
        note, misses = f"missing job {job.name}", 0
        store = self._account.store

        async def poll() -> list[Reply | Failure] | None:
            nonlocal misses
            try:
                return await self._adapter.collect(job.name or "")
            except JobError as error:
                if error.status != 404:
                    raise
            misses += 1
            if misses > self._settings.retries:
                if store.note(note):
                    return []
                store.set_note(note, True)
            message = (
                f"batch job {job.name} was not found. Check that the key is of the account that "
                "submitted it. If the next run cannot find it either, its calls count as failed."
            )
            raise JobError(Failure("", FailureKind.TRANSIENT, message))

        return await self._retrying(poll)

    async def _collect(self, job: Job) -> None:
        pause = _FIRST_POLL
        while (results := await self._poll(job)) is None:
            await asyncio.sleep(pause)
            pause = min(1.5 * pause, _LONGEST_POLL)
        account, answers = self._account, {answer.key: answer for answer in results}
        failures = [answer for answer in results if isinstance(answer, Failure)]
        works = len(failures) < len(results) or self._evidence.has_replies(account.keys.identity)
        if fatal := [f for f in failures if f.kind is FailureKind.FATAL and not (f.unexplained and works)]:
            self._halt(ModelError(f"{self._settings.title}: {fatal[0].message}"))
        full = sum(failure.kind is FailureKind.THROTTLED for failure in failures) == len(job.keys)
        if full:
            self._make_room(len(job.keys), failures[0])
        for key in job.keys:
            earlier = account.jobs.pop(key, None) is not None
            if isinstance(self._evidence.find(key)[1], Reply):
                continue  # stored by a run that was killed while it collected this job
            self._under_way -= not earlier
            if full:
                if call := account.open.get(key):
                    self._put_back(call)
                continue
            call = account.open.get(key) or Call(key, self._evidence.request(key))
            answer = answers.get(key) or Failure(key, FailureKind.TRANSIENT, "The batch job gave no answer.")
            account.ledger.collected += earlier
            account.settle(self._settings, call, answer, seconds=None)
        self._evidence.close_job(job.id)

    def _make_room(self, turned_away: int, failure: Failure) -> None:
        """The provider limits the tokens that wait in its queue, so keep fewer calls there."""
        others = self._under_way - turned_away
        self._most_under_way = min(self._most_under_way, max(others, turned_away // 2))
        if not self._most_under_way:
            self._halt(ModelDownError(f"{self._settings.title}: its batch queue is full. {failure.message}"))
