"""Running asynchronous work from plain code, in a script or a notebook."""

import asyncio
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from samefacts.errors import ModelError

T = TypeVar("T")


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _wait_in_thread(work)
    with asyncio.Runner() as runner, _refusing_exit(runner.get_loop()):
        return runner.run(work)


def _wait_in_thread(work: Coroutine[Any, Any, T]) -> T:
    """A notebook's own loop is busy running the cell, so the work gets another."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    def run() -> T:
        with asyncio.Runner(loop_factory=lambda: loop), _refusing_exit(loop):
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(run)
        try:
            return result.result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise


@contextmanager
def _refusing_exit(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """A task in the user's own code can call sys.exit(), whose code of 0 would read as "holds"."""
    try:
        yield
    except SystemExit:
        # More of its tasks may exit before ours have closed the store.
        while tasks := asyncio.all_tasks(loop):
            for task in tasks:
                task.cancel()
            with suppress(SystemExit):
                loop.run_until_complete(asyncio.gather(*tasks, return_exceptions=True))
        raise ModelError("A python/ model called sys.exit(). Every reply so far is kept.") from None
