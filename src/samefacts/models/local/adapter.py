"""The `local/` provider."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from samefacts.errors import ModelError
from samefacts.models.interface import Failure, FailureKind, Reply, Request
from samefacts.models.local.options import read_options
from samefacts.models.settings import ModelSettings

if TYPE_CHECKING:
    from samefacts.models.local.runtime import Runtime


class LocalAdapter:
    """Runs a Hugging Face model on a thread of its own, loading it when first asked.

    Raises:
        ModelError: The `params` are not valid, or the `local` extra is not installed.
    """

    batch_size = 64  # for one task on a cluster

    def __init__(self, settings: ModelSettings, folder: Path) -> None:
        read_options(settings.model, settings.params)
        if not (find_spec("torch") and find_spec("transformers")):
            raise ModelError(
                f"{settings.model} needs torch and transformers: pip install '.[local]' in the clone"
            )
        # The more prompts are sorted together, the more they share. The runtime divides them to fit.
        self.batch_size = 2048
        self._settings = settings
        self._folder = folder
        self._runtime: Runtime | None = None
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="samefacts-local")

    async def answer(self, requests: Sequence[Request]) -> AsyncIterator[Reply | Failure]:
        loop = asyncio.get_running_loop()
        stop = Event()
        groups = self._groups(requests, stop)
        unanswered = {request.key for request in requests}
        try:
            while (group := await loop.run_in_executor(self._thread, next, groups, None)) is not None:
                for result in group:
                    unanswered.discard(result.key)
                    yield result
        except ModelError as error:
            for key in unanswered:
                yield Failure(key, FailureKind.FATAL, str(error))
        finally:
            stop.set()  # a cancelled run need not wait for long replies to end

    async def close(self) -> None:
        await asyncio.to_thread(self._thread.shutdown, cancel_futures=True)
        self._runtime = None

    def _groups(self, requests: Sequence[Request], stop: Event) -> Iterator[list[Reply | Failure]]:
        from samefacts.models.local.runtime import Runtime

        if self._runtime is None:
            self._runtime = Runtime(self._settings, self._folder)
        yield from self._runtime.answer(requests, stop=stop)
