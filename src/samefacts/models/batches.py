"""What the batch APIs of OpenAI and Anthropic share."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Sequence
from typing import Any, ClassVar

from samefacts.models.connection import Response
from samefacts.models.failures import ProviderError
from samefacts.models.hosted import HostedAdapter
from samefacts.models.interface import Failure, FailureKind, JobError, Reply, Request

# Jobs and their results run to hundreds of megabytes.
_TRANSFER_SECONDS = 1800
# How far this machine's clock may be ahead of the provider's.
_CLOCK_SLACK_SECONDS = 600


class HostedBatches(ABC):
    """Writes and reads each request as the live adapter does, so that a reply is the same either way."""

    most_requests: ClassVar[int]
    most_bytes: ClassVar[int]

    def __init__(self, live: HostedAdapter) -> None:
        self.live = live

    @abstractmethod
    def line(self, request: Request) -> dict[str, Any]:
        """Write one request of a job."""

    @abstractmethod
    def list_jobs(self, after: str | None) -> Awaitable[Response]:
        """Ask for one page of the account's jobs, newest first."""

    @abstractmethod
    def created(self, job: dict[str, Any]) -> float:
        """Return the Unix time at which a job was submitted."""

    @abstractmethod
    def get_job(self, job: str) -> Awaitable[Response]:
        """Ask for one job's state."""

    @abstractmethod
    async def results(self, job: str, state: dict[str, Any]) -> list[Reply | Failure] | None:
        """Return the results of a job in this state, or None while it is still running."""

    async def collect(self, job: str) -> list[Reply | Failure] | None:
        return await self.results(job, await self.fetch(self.get_job(job)))

    async def check(self) -> None:
        try:
            if isinstance((await self.fetch(self.list_jobs(None))).get("data"), list):
                return
        except JobError as error:
            if error.status not in (200, 400, 404, 405, 501):
                raise
        message = f"{self.live.endpoint.shown} has no batch API. Run without --batch."
        raise JobError(Failure("", FailureKind.FATAL, message))

    def encode(self, request: Request) -> bytes:
        return json.dumps(self.line(request), separators=(",", ":")).encode()

    def split(self, requests: Sequence[Request]) -> list[Sequence[Request]]:
        jobs: list[Sequence[Request]] = []
        start = total = 0
        for index, request in enumerate(requests):
            size = len(self.encode(request)) + 1
            if index > start and (index - start == self.most_requests or total + size > self.most_bytes):
                jobs.append(requests[start:index])
                start, total = index, 0
            total += size
        return [*jobs, requests[start:]] if requests else []

    async def jobs_since(self, since: float) -> AsyncIterator[dict[str, Any]]:
        after = None
        while True:
            page = await self.fetch(self.list_jobs(after))
            for job in page["data"]:
                if self.created(job) < since - _CLOCK_SLACK_SECONDS:
                    return
                yield job
            if not (page["data"] and page.get("has_more")):
                return
            after = page["data"][-1]["id"]

    def get(self, path: str, **query: str) -> Awaitable[Response]:
        return self.live.connection.get(self.live.url(path), **query)

    async def create(self, path: str, job: dict[str, Any]) -> str:
        """Post a job, and return the provider's name for it."""
        return str((await self.fetch(self.live.connection.post(self.live.url(path), job)))["id"])

    async def fetch(self, request: Awaitable[Response]) -> dict[str, Any]:
        """Return the one JSON object that a request brings."""
        return self._decode(await self._content(request))

    async def download(self, path: str) -> list[dict[str, Any]]:
        """Return the JSON objects in a file, one on each line."""
        content = await self._content(self.get(path, accept="application/binary"))
        return [self._decode(line) for line in content.splitlines() if line.strip()]

    async def _content(self, request: Awaitable[Response]) -> bytes:
        sent = await self.live.attempt("", request, _TRANSFER_SECONDS)
        if isinstance(sent, Failure):
            raise JobError(sent)
        if sent.status >= 300:
            error = ProviderError.read(sent.status, sent.text, sent.headers)
            raise JobError(self.live.failure("", error), sent.status)
        return sent.content

    def _decode(self, content: bytes) -> dict[str, Any]:
        try:
            return dict(json.loads(content))
        except (ValueError, TypeError):
            message = f"{self.live.endpoint.shown} sent something other than JSON about a batch."
            raise JobError(Failure("", FailureKind.TRANSIENT, message), 200) from None

    async def close(self) -> None:
        await self.live.close()
