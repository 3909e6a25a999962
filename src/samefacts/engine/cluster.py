"""Calls models on Dask workers. Only questions and replies travel; keys stay where the workers are."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import CancelledError as DaskCancelledError
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from samefacts.errors import ModelError
from samefacts.models import registry
from samefacts.models.interface import Adapter, Failure, FailureKind, Reply, Request
from samefacts.models.settings import ModelSettings
from samefacts.store.keys import Keys, digest

CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 60

# On a worker: its open adapters, so that a model is loaded once.
_adapters: dict[str, Adapter] = {}


@dataclass(frozen=True)
class _Order:
    """Tells a worker which model to call."""

    name: str
    settings: ModelSettings
    folder: Path
    identity: str

    def open(self) -> Adapter:
        folder = self.folder if self.folder.is_dir() else Path.cwd()
        try:
            same = self.settings.function or _identity(self.settings, folder) == self.identity
        except LookupError as error:
            raise ModelError(f"{self.settings.title}: {error}") from None
        if not same:
            problem = (
                f"{self.settings.title}: its code, files, address or headers differ from this machine's."
            )
            advice = (
                " If the devices differ, set `params.dtype`." if self.settings.abilities.loads_weights else ""
            )
            raise ModelError(problem + advice)
        return registry.open_adapter(self.settings, folder)


def _identity(settings: ModelSettings, folder: Path) -> str:
    return Keys(registry.identity(settings, folder)).identity


async def _answer_on_worker(order: _Order, requests: Sequence[Request]) -> list[Reply | Failure]:
    try:
        if order.name not in _adapters:
            _adapters[order.name] = order.open()
    except ModelError as error:
        return _all_fail(requests, FailureKind.FATAL, f"On a Dask worker: {error}")
    return [answer async for answer in _adapters[order.name].answer(requests)]


async def _close_on_worker(name: str) -> None:
    if adapter := _adapters.pop(name, None):
        await adapter.close()


def _all_fail(requests: Sequence[Request], kind: FailureKind, message: str) -> list[Reply | Failure]:
    return [Failure(request.key, kind, message) for request in requests]


@dataclass(frozen=True)
class Cluster:
    """A connected Dask client, and the threads of each worker that it had at the start."""

    client: Any
    threads: Mapping[str, int]

    def concurrency(self, settings: ModelSettings) -> int:
        """Keep a task waiting behind each running one. A worker runs a local model on one thread."""
        slots = len(self.threads) if settings.abilities.loads_weights else sum(self.threads.values())
        return settings.concurrency or 2 * slots


@asynccontextmanager
async def connect(address: str) -> AsyncIterator[Cluster]:
    """Connect to a scheduler and wait for its first worker.

    Raises:
        ModelError: Dask is not installed, the scheduler cannot be reached, or no worker joins it.
    """
    try:
        import distributed
    except ModuleNotFoundError:
        raise ModelError("--scheduler needs Dask: pip install '.[dask]' in the clone") from None
    dask: Any = distributed
    try:
        client = await dask.Client(address, asynchronous=True, set_as_default=False, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ModelError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    try:
        with suppress(TimeoutError):
            await client.wait_for_workers(1, timeout=NO_WORKER_SECONDS)
        if not (threads := await client.nthreads()):
            raise ModelError(f"The Dask scheduler at {address} has no workers.")
        yield Cluster(client, threads)
    finally:
        await client.close()


class ClusterAdapter:
    """Makes each batch of questions a Dask task. Dask moves the tasks of a worker that dies."""

    def __init__(self, cluster: Cluster, settings: ModelSettings, folder: Path) -> None:
        self.batch_size = 1
        if settings.abilities.loads_weights:
            from samefacts.models.local.adapter import LocalAdapter

            self.batch_size = LocalAdapter.batch_size
        identity = _identity(settings, folder)
        name = digest(identity + settings.model_dump_json())
        self._order = _Order(name, settings, folder.resolve(), identity)
        self._client = cluster.client

    async def answer(self, requests: Sequence[Request]) -> AsyncIterator[Reply | Failure]:
        for answer in await self._answers(requests):
            yield answer

    async def close(self) -> None:
        if self._client.status == "running":
            # This includes a time-out: the replies are safe, and the cluster is the user's.
            with suppress(OSError):
                closing = self._client.run(_close_on_worker, self._order.name, on_error="ignore")
                await asyncio.wait_for(closing, CONNECT_SECONDS)

    async def _answers(self, requests: Sequence[Request]) -> list[Reply | Failure]:
        from distributed import KilledWorker

        try:
            return await self._result(requests)
        except KilledWorker:
            return _all_fail(requests, FailureKind.CALL, "Every Dask worker that took this call died.")
        except (OSError, DaskCancelledError) as error:
            return _all_fail(requests, FailureKind.FATAL, f"The Dask cluster was lost: {error}")
        except Exception as error:
            problem = f"A Dask worker raised {error!r}. Install the same samefacts on every machine."
            return _all_fail(requests, FailureKind.FATAL, problem)

    async def _result(self, requests: Sequence[Request]) -> list[Reply | Failure]:
        if self._client.status != "running":
            raise ConnectionError("the scheduler has gone")
        # Bound in a partial, since Dask searches a task's arguments for names of other tasks.
        future = self._client.submit(partial(_answer_on_worker, self._order, requests), pure=False)
        result: asyncio.Future[list[Reply | Failure]] = asyncio.ensure_future(future.result())
        try:
            idle = 0
            while not (await asyncio.wait([result], timeout=NO_WORKER_SECONDS / 2))[0]:
                idle = 0 if await self._client.nthreads() else idle + 1
                if idle > 1:
                    raise ConnectionError("it has no workers left")
            return result.result()
        finally:
            result.cancel()
            future.release()
