"""Calls on their way to a model, the `ask`s that wait for them, and the end of the budget."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from samefacts.errors import SamefactsError
from samefacts.models.interface import Failure, Reply, Request


class BudgetSpent(SamefactsError):
    """`max_cost` or `max_calls` left some questions unasked. The same command continues."""


class Asking:
    """One call of `Engine.ask`: how many answers it still waits for, and why it stopped, if it did."""

    def __init__(
        self, on_answer: Callable[[Any, Reply | Failure], None], on_done: Callable[[], None]
    ) -> None:
        self.waiting = 0
        self.queued = 0
        self.short_of_budget = False
        self.error: BaseException | None = None
        self.closed = False
        self._on_answer = on_answer
        self._on_done = on_done
        self._changed = asyncio.Event()

    def deliver(self, tag: object, answer: Reply | Failure | None) -> None:
        """Hand over an answer. None means that the budget did not reach this question."""
        if self.closed:
            return
        if answer is None:
            self.short_of_budget = True
            return
        self._on_done()
        try:
            self._on_answer(tag, answer)
        except Exception as error:
            self.fail(error)

    def fail(self, error: BaseException) -> None:
        if not self.closed:
            self.closed, self.error = True, error
            self.wake()

    def wake(self) -> None:
        self._changed.set()

    async def sleep(self) -> None:
        """Wait to be woken."""
        self._changed.clear()
        if not self.closed:
            await self._changed.wait()


@dataclass(slots=True, eq=False)
class Call:
    """One question that needs sending, shared by everyone who asked it.

    Attributes:
        failed_before: An earlier run sent it and got no reply.
        strikes: How many of its retries it has used.
        reserved: Dollars set aside for it, or None while the budget has not admitted it.
    """

    key: str
    request: Request
    failed_before: bool = False
    waiters: list[tuple[Asking, object]] = field(default_factory=list)
    strikes: float = 0
    reserved: float | None = None

    @property
    def wanted(self) -> bool:
        return any(not asking.closed for asking, _ in self.waiters)

    @property
    def question(self) -> Request:
        return replace(self.request, key=self.key)

    def add_waiter(self, asking: Asking, tag: object) -> None:
        asking.waiting += 1
        self.waiters.append((asking, tag))

    def finish(self, answer: Reply | Failure | None) -> None:
        for asking, tag in self.waiters:
            asking.deliver(tag, answer)
            asking.waiting -= 1
            if not asking.waiting:
                asking.wake()
        self.waiters.clear()
