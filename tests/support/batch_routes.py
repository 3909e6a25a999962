"""The batch APIs of OpenAI and Anthropic, for the loopback server."""

import json
import math
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web
from support.dialects import Chat, Messages, Responses
from support.scripts import Drop


@dataclass
class Job:
    id: str
    dialect: type
    results: list  # (custom_id, Raw), or (custom_id, Drop) for a request that expired
    given: dict  # what OpenAI repeats from the submission
    created: float = field(default_factory=time.time)
    polls: int = 0


class BatchRoutes:
    """`server.batches`. The policy answers a job's requests when the job is submitted; `Drop` expires one.

    Attributes:
        jobs: Every job submitted, by its id.
        polls_needed: How many times a job says that it is still running.
        held: While true, no job ends.
        drop_after_submit: Accept the next job, but close the connection before naming it.
        invalid: OpenAI only: fail every job's validation with this error object.
        largest: OpenAI only: a job of more requests is turned away for the tokens that it would queue.
        faults: A status, or None, for each of the next requests about batches.
    """

    def __init__(self, server):
        self.jobs = {}
        self.files = {}
        self.polls_needed = 0
        self.held = False
        self.drop_after_submit = False
        self.invalid = None
        self.largest = math.inf
        self.faults = []
        self._server = server

    def routes(self):
        return [
            web.post("/v1/files", self._upload),
            web.get("/v1/files/{id}/content", self._download),
            web.post("/v1/batches", self._create_chat),
            web.get("/v1/batches", self._list),
            web.get("/v1/batches/{id}", self._poll),
            web.post("/v1/messages/batches", self._create_messages),
            web.get("/v1/messages/batches", self._list),
            web.get("/v1/messages/batches/{id}", self._poll),
            web.get("/v1/messages/batches/{id}/results", self._results),
        ]

    async def _upload(self, http):
        form = await http.post()
        assert form["purpose"] == "batch"
        with form["file"].file as file:
            name = self._keep([json.loads(line) for line in file])
        return web.json_response({"id": name, "object": "file", "purpose": "batch"})

    def _keep(self, lines):
        if not lines:
            return None
        name = f"file-{len(self.files)}"
        self.files[name] = lines
        return name

    async def _download(self, http):
        return _json_lines(self.files[http.match_info["id"]])

    async def _create_chat(self, http):
        body = await http.json()
        requests = [(line["custom_id"], line["body"]) for line in self.files[body["input_file_id"]]]
        assert {line["url"] for line in self.files[body["input_file_id"]]} == {body["endpoint"]}
        dialect = {"/v1/chat/completions": Chat, "/v1/responses": Responses}[body["endpoint"]]
        return await self._create(
            http, dialect, requests, {name: body.get(name) for name in ("metadata", "input_file_id")}
        )

    async def _create_messages(self, http):
        requests = [(line["custom_id"], line["params"]) for line in (await http.json())["requests"]]
        return await self._create(http, Messages, requests, {})

    async def _create(self, http, dialect, requests, given):
        assert all(len(name) <= 64 for name, _ in requests)
        results = [(name, await self._server.answer(dialect, body, http)) for name, body in requests]
        job = Job(f"batch_{len(self.jobs)}", dialect, results[::-1], given)  # results come in any order
        self.jobs[job.id] = job
        if self.drop_after_submit:
            self.drop_after_submit = False
            http.transport.abort()
        return web.json_response(self._describe(job, ended=False))

    async def _list(self, http):
        anthropic = "messages" in http.path
        jobs = [job for job in reversed(self.jobs.values()) if (job.dialect is Messages) == anthropic]
        if after := http.query.get("after") or http.query.get("after_id"):
            jobs = jobs[[job.id for job in jobs].index(after) + 1 :]
        page = [self._describe(job, self._has_ended(job)) for job in jobs[:2]]
        return web.json_response({"data": page, "has_more": len(jobs) > 2})

    def _has_ended(self, job):
        return not self.held and job.polls >= self.polls_needed

    async def _poll(self, http):
        if (job := self.jobs.get(http.match_info["id"])) is None:
            return web.json_response({"error": {"message": "No such batch."}}, status=404)
        described = self._describe(job, self._has_ended(job))
        job.polls += 1
        return web.json_response(described)

    def _describe(self, job, ended):
        if job.dialect is Messages:
            return {
                "id": job.id,
                "created_at": datetime.fromtimestamp(job.created, UTC).isoformat(),
                "processing_status": "ended" if ended else "in_progress",
                "request_counts": {"succeeded" if ended else "processing": len(job.results)},
            }
        described = {"id": job.id, "created_at": int(job.created), **job.given}
        if not ended:
            return described | {"status": "in_progress"}
        full = len(job.results) > self.largest and {"code": "token_limit_exceeded", "message": "Full."}
        if invalid := self.invalid or full:
            return described | {"status": "failed", "errors": {"data": [invalid]}}
        good, bad = [], []
        for name, raw in job.results:
            if isinstance(raw, Drop):
                error = {"code": "batch_expired", "message": "The completion window expired."}
                bad.append({"custom_id": name, "response": None, "error": error})
            else:
                response = {"status_code": raw.status, "body": raw.body}
                (good if raw.status == 200 else bad).append({"custom_id": name, "response": response})
        expired = any(isinstance(raw, Drop) for _, raw in job.results)
        files = {"output_file_id": self._keep(good), "error_file_id": self._keep(bad)}
        return described | files | {"status": "expired" if expired else "completed"}

    async def _results(self, http):
        def result(raw):
            if isinstance(raw, Drop):
                return {"type": "expired"}
            if raw.status == 200:
                return {"type": "succeeded", "message": raw.body}
            return {"type": "errored", "error": raw.body}

        results = self.jobs[http.match_info["id"]].results
        return _json_lines({"custom_id": name, "result": result(raw)} for name, raw in results)


def _json_lines(lines):
    return web.Response(text="".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines))
