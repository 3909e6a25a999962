"""What the two ways of sending calls share: a short queue that holds `ask` back, and tasks that may fail."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Coroutine
from typing import Any

from samefacts.engine.account import Account
from samefacts.engine.calls import Asking, Call
from samefacts.models.settings import ModelSettings


class Sender(ABC):
    """Takes one model's calls from `ask` and settles each in the model's account.

    Attributes:
        tasks: The work in flight.
    """

    def __init__(self, settings: ModelSettings, account: Account, *, room: int) -> None:
        self.tasks: set[asyncio.Task[None]] = set()
        self._settings = settings
        self._account = account
        self._loop = asyncio.get_running_loop()
        self._queue: deque[Call] = deque()
        self._room = room
        self._stopped = False

    @abstractmethod
    def _on_queued(self) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    async def put(self, call: Call, asking: Asking) -> None:
        """Queue a call, and return once its asker has room for another."""
        self._account.open[call.key] = call
        self._queue.append(call)
        self._on_queued()
        asking.queued += 1
        if asking.queued >= self._room:
            await asking.sleep()

    def stop(self) -> None:
        """Send nothing more. What is in flight goes on."""
        self._stopped = True

    def _take(self) -> Call:
        call = self._queue.popleft()
        asking = call.waiters[0][0]
        asking.queued -= 1
        # Refilling from half full keeps an asker's calls together, and saves a task switch a call.
        if asking.queued == self._room // 2:
            asking.wake()
        return call

    def _put_back(self, call: Call) -> None:
        call.waiters[0][0].queued += 1
        self._queue.appendleft(call)
        self._on_queued()

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[None]) -> None:
        self.tasks.discard(task)
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self._halt(error)

    def _halt(self, error: Exception) -> None:
        self.stop()
        self._account.fail(error)
