"""Sends one model's calls as they come: so many at once, at a pace, with one layer of retries."""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from samefacts.engine.account import Account
from samefacts.engine.calls import Call
from samefacts.engine.sender import Sender
from samefacts.engine.throttle import Throttle
from samefacts.errors import ModelDownError, ModelError
from samefacts.models.interface import Adapter, Failure, FailureKind, Reply
from samefacts.models.settings import ModelSettings

_MOST_AWAITING_RETRY = 1000
_LONGEST_RETRY_AFTER = 900
_MOST_REFUSED_CASES = 4
# Providers cache prefixes from about 512 tokens, once one request has written them.
_CACHED_CHARACTERS = 2000
_MOST_WARM_UPS = 32  # more than this, and each case has its own system prompt
_WARM_UP_SECONDS = 10


class LiveSender(Sender):
    """A call that waits for its retry holds no slot, so a few bad calls do not slow the rest."""

    def __init__(self, settings: ModelSettings, account: Account, adapter: Adapter, concurrency: int) -> None:
        super().__init__(settings, account, room=2 * max(adapter.batch_size, min(concurrency, 8)))
        self._adapter = adapter
        self._is_hosted = settings.abilities.hosted
        self._throttle = Throttle(settings, concurrency)
        self._in_flight = 0
        self._retrying: dict[Call, Failure] = {}
        self._due: deque[Call] = deque()
        self._scouts: dict[str, tuple[Call, float]] = {}
        self._timer: asyncio.Handle | None = None
        self._pump_soon = False
        self._refused: set[str] = set()  # cases turned away since the last reply

    async def close(self) -> None:
        await self._adapter.close()

    def stop(self) -> None:
        super().stop()
        if self._timer:
            self._timer.cancel()

    def _on_queued(self) -> None:
        # Not at once: `ask` first fills the queue, so that an adapter gets whole batches.
        if not self._pump_soon:
            self._pump_soon = True
            self._loop.call_soon(self._pump)

    def _pump(self) -> None:
        self._pump_soon = False
        try:
            while not self._stopped and self._in_flight < int(self._throttle.limit):
                calls: list[Call] = []
                while len(calls) < self._adapter.batch_size and (call := self._next_call()):
                    calls.append(call)
                if not calls:
                    return
                self._in_flight += 1
                self._start(self._send(calls))
        except Exception as error:
            self._halt(error)

    def _next_call(self) -> Call | None:
        now = self._loop.time()
        while self._due or self._queue:
            if self._must_wait(self._throttle.resume_at, now):
                return None
            if self._due:
                call = self._due.popleft()
                del self._retrying[call]
            elif self._holding_back(self._queue[0], now):
                return None
            else:
                call = self._take()
            if call.wanted and self._admit(call, now):
                self._throttle.sending(call, now)
                return call
            self._account.drop(call)
        return None

    def _must_wait(self, until: float, now: float) -> bool:
        if until > now:
            if self._timer:
                self._timer.cancel()
            self._timer = self._loop.call_at(until, self._pump)
        return until > now

    def _holding_back(self, call: Call, now: float) -> bool:
        """Return whether a new call should wait for those that are under way."""
        if not self._in_flight and not self._retrying:
            return False
        if self._throttle.outage or len(self._retrying) >= _MOST_AWAITING_RETRY:
            return True
        if self._account.must_wait(self._settings, call, batch=False, under_way=self._in_flight):
            return True
        scout = self._scouts.get(call.request.system or "")
        return scout is not None and bool(scout[0].waiters) and self._must_wait(scout[1], now)

    def _admit(self, call: Call, now: float) -> bool:
        if call.reserved is not None:
            return not self._account.ledger.overdrawn
        if not self._account.admit(self._settings, call, batch=False):
            return False
        system = call.request.system or ""
        caches = len(system) >= _CACHED_CHARACTERS and self._is_hosted
        if caches and len(self._scouts) < _MOST_WARM_UPS:
            self._scouts.setdefault(system, (call, now + _WARM_UP_SECONDS))
        return True

    async def _send(self, calls: Sequence[Call]) -> None:
        waiting = {call.key: call for call in calls}
        sent_at = self._loop.time()
        try:
            async for answer in self._adapter.answer([call.question for call in calls]):
                self._receive(waiting.pop(answer.key), answer, sent_at)
            for call in waiting.values():
                self._receive(call, Failure(call.key, FailureKind.TRANSIENT, "No answer came."), sent_at)
        except Exception as error:
            self._halt(error)
        finally:
            self._in_flight -= 1
            self._pump()

    def _receive(self, call: Call, answer: Reply | Failure, sent_at: float) -> None:
        now = self._loop.time()
        if isinstance(answer, Reply):
            self._refused.clear()
        elif answer.timed_out:
            self._account.charge_time_out(self._settings, call)
        elif answer.unexplained and self._may_be_the_case(call):
            answer = replace(answer, kind=FailureKind.CALL)
        if isinstance(answer, Reply) or answer.kind is FailureKind.CALL:
            self._throttle.answered(call, answer, now)
        elif answer.kind is FailureKind.FATAL:
            self._give_up(ModelError, answer.message)
        elif (answer.retry_after or 0) > _LONGEST_RETRY_AFTER:
            wait = f"{answer.retry_after:,.0f} seconds"
            self._give_up(ModelDownError, f"the provider asks for a wait of {wait}. {answer.message}")
        elif (pause := self._throttle.failed(call, answer, sent_at=sent_at, now=now)) is None:
            if self._throttle.hung:
                advice = "Check that the server is working, or raise the model's `timeout`."
                self._give_up(ModelDownError, f"no call is getting through. {answer.message} {advice}")
            elif self._throttle.outage or self._throttle.locked_out or self._never_answered():
                self._give_up(ModelDownError, f"no call is getting through. The last error: {answer.message}")
        elif not self._stopped:
            self._retrying[call] = answer
            self._loop.call_later(pause, self._retry, call)
            return
        self._account.settle(self._settings, call, answer, seconds=now - sent_at)

    def _may_be_the_case(self, call: Call) -> bool:
        """Return whether a refusal may come from what this case says, as from a gateway's own filter."""
        if call.failed_before and not self._refused:
            return True  # or it would stop every resume
        self._refused.add(call.request.case_id or call.key)
        answers = self._account.store.exchanges.has_replies(self._account.keys.identity)
        return len(self._refused) <= _MOST_REFUSED_CASES and answers

    def _never_answered(self) -> bool:
        """Return whether the last open call has failed, of a model that has no reply in the store."""
        account = self._account
        return len(account.open) == 1 and not account.store.exchanges.has_replies(account.keys.identity)

    def _give_up(self, kind: type[ModelError], reason: str) -> None:
        who = f"{self._settings.title}: "
        self._halt(kind(who + reason.removeprefix(who)))
        while self._retrying:
            self._account.settle(self._settings, *self._retrying.popitem(), seconds=0.0)

    def _retry(self, call: Call) -> None:
        self._due.append(call)
        self._pump()
