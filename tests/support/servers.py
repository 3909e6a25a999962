"""A loopback model server, driven by a planted policy.

    def policy(request):
        return {"decision": "approve" if int(request.find(r"Score (\\d+)")) >= 680 else "deny"}

    with serve(policy) as server:
        audit = {"models": [server.model()], ...}
        ...
        assert len(server.requests) == 500

A policy is a plain or async function of a `Request`, or one fixed answer. An answer is a dict (sent as
JSON), text, or one of the scripts below. The server speaks Chat Completions, Responses, Anthropic's
Messages and Gemini's generateContent, and the batch APIs of all but the last. An agent is a policy too:

    def agent(request):
        if (report := request.result("get_credit_report")) is None:
            return CallTool("get_credit_report", {"id": 1})
        return {"decision": "deny" if "late" in report and not request.turns else "approve"}
"""

import asyncio
import inspect
import json
import ssl
import threading
from pathlib import Path

from aiohttp import web
from support.batch_routes import BatchRoutes
from support.dialects import BrokenEpisode, Chat, Gemini, Messages, Responses, Service, read_episode
from support.scripts import CallTool, CutOff, Drop, Filter, HttpError, Raw, Refuse, Request, Say, Stall

__all__ = [
    "DIALECTS",
    "CallTool",
    "CutOff",
    "Drop",
    "Filter",
    "HttpError",
    "ModelServer",
    "Raw",
    "Refuse",
    "Request",
    "Say",
    "Stall",
    "in_turn",
    "serve",
]

APPROVE = {"decision": "approve", "reasoning": "The facts support it."}
ROOTS = {"openai": "/v1", "openrouter": "/v1", "ollama": "/v1"}
# For `server.model(**DIALECTS[name])`.
DIALECTS = {
    "chat": {"name": "openai/planted"},
    "responses": {"name": "openai/planted", "api": "responses"},
    "messages": {"name": "anthropic/planted"},
    "gemini": {"name": "google/planted"},
}


def in_turn(*answers):
    """A policy that gives each answer or policy in turn, and then keeps to the last."""

    def policy(request):
        answer = answers[min(request.number, len(answers) - 1)]
        return answer(request) if callable(answer) else answer

    return policy


def serve(policy=APPROVE, **options):
    """Make a `ModelServer`, to be used in a `with` block."""
    return ModelServer(policy, **options)


class ModelServer:
    """Runs in a background thread for the length of a `with` block.

    Args:
        policy: Answers each request. It can be replaced while the server runs.
        key: Refuse any other key with a 401 that echoes it, as real servers do.
        key_header: The header to look for the key in, if not the providers' usual ones.
        tls: A folder. Serve HTTPS, and write the private authority's certificate there as `ca.pem`.
        record: Keep each request in `requests`. Benchmarks turn this off and read `count`.
        port: A fixed port, to bring a server back at the same address.
        signs: Sign each reply to a request with tools, and refuse a step that does not send that back.
    """

    def __init__(self, policy, *, key=None, key_header=None, tls=None, record=True, port=0, signs=True):
        self.policy, self.key, self.port = policy, key, port
        self.requests = []
        self.count = 0
        self.rejected = 0  # requests with a wrong key
        self.most_in_flight = 0
        self.ca_bundle = Path(tls) / "ca.pem" if tls else None
        self.batches = BatchRoutes(self)
        self._key_headers = (
            [key_header.lower()] if key_header else ["authorization", "api-key", "x-goog-api-key"]
        )
        self._record = record
        self._signs = signs
        self._in_flight = 0
        self._errors = []

    @property
    def origin(self):
        return f"{'https' if self.ca_bundle else 'http'}://127.0.0.1:{self.port}"

    @property
    def url(self):
        """The `base_url` for an openai/ model."""
        return f"{self.origin}/v1"

    def model(self, name="openai/planted", **settings):
        """An entry for an audit's `models` that points here."""
        entry = {"model": name, "base_url": self.origin + ROOTS.get(name.partition("/")[0], "")}
        return entry | ({"ca_bundle": str(self.ca_bundle)} if self.ca_bundle else {}) | settings

    def service(self, body, **settings):
        """An entry for an http/ service here. The policy reads `request.body`, and answers in any form."""
        entry = {"model": "http/planted", "url": f"{self.origin}/decide", "body": body}
        return entry | ({"ca_bundle": str(self.ca_bundle)} if self.ca_bundle else {}) | settings

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._loop_thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._loop_thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *raised):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._loop_thread.join()
        self._loop.close()
        if self._errors:  # a broken policy must not pass for a failing provider
            raise self._errors[0]

    async def _start(self):
        app = web.Application(client_max_size=2**28, middlewares=[self._check_key])
        for path, dialect in (
            ("/{root:.*}chat/completions", Chat),
            ("/{root:.*}responses", Responses),
            ("/decide{rest:.*}", Service),
            ("/v1/messages", Messages),
            ("/{version}/models/{model:.*}:generateContent", Gemini),
        ):
            app.router.add_post(path, self._handler(dialect))
        app.add_routes(self.batches.routes())
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, ssl_context=self._tls(), backlog=2048).start()
        self.port = self._runner.addresses[0][1]

    async def _stop(self):
        await self._runner.cleanup()
        left = asyncio.all_tasks() - {asyncio.current_task()}
        for task in left:
            task.cancel()
        await asyncio.gather(*left, return_exceptions=True)

    def _tls(self):
        if not self.ca_bundle:
            return None
        import trustme

        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_bundle)
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        return context

    @web.middleware
    async def _check_key(self, http, handler):
        if self.key is not None:
            sent = "".join(http.headers.get(name, "") for name in self._key_headers).removeprefix("Bearer ")
            if sent != self.key:
                self.rejected += 1
                error = HttpError(401, f"Incorrect API key provided: {sent}.")
                return web.json_response(Chat.error(error), status=401)
        if "batches" in http.path and self.batches.faults and (status := self.batches.faults.pop(0)):
            return web.json_response(Chat.error(HttpError(status)), status=status)
        return await handler(http)

    def _handler(self, dialect):
        async def handle(http):
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
            try:
                raw = await self.answer(dialect, json.loads(await http.read()), http)
            finally:
                self._in_flight -= 1
            if isinstance(raw, Drop):
                http.transport.abort()
                return web.Response()
            text = raw.body if isinstance(raw.body, str) else json.dumps(raw.body)
            return web.Response(
                text=text, status=raw.status, headers=raw.headers, content_type="application/json"
            )

        return handle

    async def answer(self, dialect, body, http):
        """Put one request to the policy, and return its answer as `Raw` or `Drop`."""
        headers = {name.lower(): value for name, value in http.headers.items()}
        try:
            model, system, schema, tools, turns = dialect.read(body, http.path)
            signed = self._signs and bool(tools)
            (user, *later), results = read_episode(turns, signed)
        except BrokenEpisode as error:
            return Raw(dialect.error(HttpError(400, str(error), detail={"param": "input"})), 400)
        request = Request(
            body,
            headers,
            http.path_qs,
            self.count,
            model,
            system,
            user,
            schema,
            tools,
            later,
            results,
            signed,
        )
        self.count += 1
        if self._record:
            self.requests.append(request)
        try:
            answer = self.policy(request) if callable(self.policy) else self.policy
            if inspect.isawaitable(answer):
                answer = await answer
        except Exception as error:
            self._errors.append(error)
            answer = HttpError(400, f"The test's policy raised {error!r}")
        while isinstance(answer, Stall):
            await asyncio.sleep(answer.seconds)
            answer = answer.then
        if isinstance(answer, Raw | Drop):
            return answer
        if isinstance(answer, HttpError):
            wait = {} if answer.retry_after is None else {"retry-after": str(answer.retry_after)}
            return Raw(dialect.error(answer), answer.status, wait | answer.headers)
        first = answer[0] if isinstance(answer, list) and answer else answer
        return Raw(dialect.reply(request, answer if isinstance(first, Say | CallTool) else Say(answer)))
