"""Anthropic's Message Batches API."""

import json
from collections.abc import Awaitable, Collection, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote

from samefacts.models.batches import HostedBatches
from samefacts.models.connection import Response
from samefacts.models.interface import Failure, FailureKind, JobError, Reply, Request

_PATH = "/v1/messages/batches"


class MessagesBatches(HostedBatches):
    most_requests = 100_000
    most_bytes = 250_000_000

    def line(self, request: Request) -> dict[str, Any]:
        return {"custom_id": request.key, "params": self.live.body(request)}

    async def submit(self, requests: Sequence[Request]) -> str:
        return await self.create(_PATH, {"requests": [self.line(request) for request in requests]})

    async def recover(self, keys: Collection[str], *, since: float, known: Collection[str]) -> str | None:
        """Find a job by its size, and then by its results: Anthropic keeps no label on a job.

        Raises:
            JobError: A job of that size is still running, so it is too soon to tell. Try again later.
        """
        undecided = False
        async for job in self.jobs_since(since):
            if job["id"] in known or sum(job["request_counts"].values()) != len(keys):
                continue
            results = await self.collect(job["id"])
            if results is None:
                undecided = True
            elif {result.key for result in results} == set(keys):
                return str(job["id"])
        if undecided:
            message = "Waiting for a running batch to end, to see whether it is this run's."
            raise JobError(Failure("", FailureKind.THROTTLED, message))
        return None

    def get_job(self, job: str) -> Awaitable[Response]:
        return self.get(f"{_PATH}/{quote(job, safe='')}")

    async def results(self, job: str, state: dict[str, Any]) -> list[Reply | Failure] | None:
        if state["processing_status"] != "ended":
            return None
        # Not the job's `results_url`: behind a gateway that would take the key to another host.
        lines = await self.download(f"{_PATH}/{quote(job, safe='')}/results")
        return [self._result(line) for line in lines]

    def _result(self, line: dict[str, Any]) -> Reply | Failure:
        key, result = line["custom_id"], line["result"]
        if body := result.get("message") or result.get("error"):
            return self.live.read(key, 200, json.dumps(body), {})
        return Failure(
            key, FailureKind.TRANSIENT, f"The batch ended without this request ({result['type']})."
        )

    def list_jobs(self, after: str | None) -> Awaitable[Response]:
        return self.get(_PATH, limit="100", **({"after_id": after} if after else {}))

    def created(self, job: dict[str, Any]) -> float:
        return datetime.fromisoformat(job["created_at"]).timestamp()
