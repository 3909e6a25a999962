"""OpenAI's batch API."""

import hashlib
import json
from collections.abc import Awaitable, Collection, Sequence
from typing import Any
from urllib.parse import quote

from samefacts.models.batches import HostedBatches
from samefacts.models.connection import Response
from samefacts.models.failures import ProviderError
from samefacts.models.interface import Failure, FailureKind, Reply, Request

_ENDED = ("completed", "expired", "cancelled", "failed")


class ChatBatches(HostedBatches):
    most_requests = 50_000
    most_bytes = 190_000_000

    def line(self, request: Request) -> dict[str, Any]:
        return {
            "custom_id": request.key,
            "method": "POST",
            "url": f"/v1{self.live.path}",
            "body": self.live.body(request),
        }

    async def submit(self, requests: Sequence[Request]) -> str:
        content = b"".join(self.encode(request) + b"\n" for request in requests)
        upload = self.live.connection.upload(
            self.live.url("/files"), "requests.jsonl", content, purpose="batch"
        )
        job = {
            "input_file_id": (await self.fetch(upload))["id"],
            "endpoint": f"/v1{self.live.path}",
            "completion_window": "24h",
            "metadata": {"samefacts": _digest([request.key for request in requests])},
        }
        return await self.create("/batches", job)

    async def recover(self, keys: Collection[str], *, since: float, known: Collection[str]) -> str | None:
        digest = _digest(keys)
        async for job in self.jobs_since(since):
            if (job.get("metadata") or {}).get("samefacts") == digest and job["id"] not in known:
                return str(job["id"])
        return None

    def get_job(self, job: str) -> Awaitable[Response]:
        return self.get(f"/batches/{quote(job, safe='')}")

    async def results(self, job: str, state: dict[str, Any]) -> list[Reply | Failure] | None:
        if state["status"] not in _ENDED:
            return None
        files = [state.get("output_file_id"), state.get("error_file_id")]
        if state["status"] == "failed" and not any(files):
            return await self._rejected(state)
        return [self._result(line) for file in files if file for line in await self._lines(file)]

    async def _rejected(self, state: dict[str, Any]) -> list[Reply | Failure]:
        """Fail each request of a job that never started."""
        detail = ((state.get("errors") or {}).get("data") or [{"message": "The batch failed."}])[0]
        queue_is_full = detail.get("code") == "token_limit_exceeded"
        error = ProviderError(429 if queue_is_full else 400, detail)
        return [
            self.live.failure(line["custom_id"], error) for line in await self._lines(state["input_file_id"])
        ]

    def _result(self, line: dict[str, Any]) -> Reply | Failure:
        key = line["custom_id"]
        if response := line.get("response"):
            return self.live.read(key, response["status_code"], json.dumps(response["body"]), {})
        cause = ProviderError(500, line.get("error") or {}).code or "no cause given"
        return Failure(key, FailureKind.TRANSIENT, f"The batch ended without this request ({cause}).")

    def list_jobs(self, after: str | None) -> Awaitable[Response]:
        return self.get("/batches", limit="100", **({"after": after} if after else {}))

    def created(self, job: dict[str, Any]) -> float:
        return float(job["created_at"])

    async def _lines(self, file: str) -> list[dict[str, Any]]:
        return await self.download(f"/files/{quote(file, safe='')}/content")


def _digest(keys: Collection[str]) -> str:
    return hashlib.sha256("\n".join(sorted(keys)).encode()).hexdigest()
