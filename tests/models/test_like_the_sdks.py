"""Each adapter sends what the provider's own SDK sends for the same request."""

import asyncio
import json
from dataclasses import replace
from pathlib import Path

import anthropic
import openai
import pytest
from aiohttp import test_utils, web
from support.asking import QUESTION, SCHEMA

from samefacts.models.interface import Tool
from samefacts.models.registry import open_adapter, open_batch_adapter
from samefacts.models.settings import ModelSettings

NAME = "gpt-5.4"
TOOL = Tool("score", "Gives a score.", {"type": "object", "properties": {}})
REQUEST = replace(QUESTION, tools=(TOOL,), params={"service_tier": "auto"})
SYSTEM, USER = REQUEST.messages
FORMAT = {"name": "reply", "strict": True, "schema": SCHEMA}
CHAT = {
    "model": NAME,
    "service_tier": "auto",
    "messages": [SYSTEM, USER],
    "tools": [{"type": "function", "function": TOOL.as_function}],
    "response_format": {"type": "json_schema", "json_schema": FORMAT},
}
RESPONSES = {
    "model": NAME,
    "service_tier": "auto",
    "store": False,
    "input": [SYSTEM, USER],
    "tools": [{"type": "function", **TOOL.as_function, "strict": False}],
    "text": {"format": {"type": "json_schema", **FORMAT}},
}
MESSAGES = {
    "model": "claude-haiku-4-5",
    "service_tier": "auto",
    "max_tokens": 8192,
    "system": [{"type": "text", "text": REQUEST.system, "cache_control": {"type": "ephemeral"}}],
    "messages": [USER],
    "tools": [{"name": TOOL.name, "description": TOOL.description, "input_schema": TOOL.parameters}],
    "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
}
CLAUDE = {"model": f"anthropic/{MESSAGES['model']}"}
# These describe the client or the transfer, and ask nothing of the API.
ABOUT_THE_CLIENT = ("x-stainless-", "user-agent", "accept-encoding", "connection", "content-length")


class Listener:
    """Keeps each request, and answers that there is one job, which has ended with no results."""

    def __init__(self):
        self._heard = []

    async def handle(self, http):
        headers = {name.lower(): value for name, value in http.headers.items()}
        body = await http.json() if http.content_type == "application/json" and http.body_exists else None
        if http.content_type == "multipart/form-data":
            headers["content-type"] = http.content_type  # without the random boundary
            body = {name: _form_value(part) for name, part in (await http.post()).items()}
        if not http.body_exists:
            headers.pop("content-type", None)
        headers = {name: value for name, value in headers.items() if not name.startswith(ABOUT_THE_CLIENT)}
        self._heard.append((http.method, http.path, dict(http.query), headers, body))
        if http.path.endswith(("/content", "/results")):
            return web.Response()
        job = {"id": "one", "status": "completed", "processing_status": "ended", "output_file_id": "out"}
        return web.json_response(job | {"results_url": f"{http.url}/results", "data": []})

    def take(self):
        heard, self._heard = self._heard, []
        return heard


def _form_value(part):
    if isinstance(part, str):
        return part
    with part.file as file:
        return part.filename, part.content_type, [json.loads(line) for line in file]


@pytest.fixture
def run():
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture
def listener(run, monkeypatch):
    """Points the environment at a listener. The SDKs and the adapters each read it for themselves."""
    listener = Listener()

    async def start():
        server = test_utils.RawTestServer(listener.handle)
        await server.start_server()
        return server

    server = run(start())
    listener.origin = f"http://127.0.0.1:{server.port}"
    for name, value in {
        "OPENAI_BASE_URL": f"{listener.origin}/v1",
        "OPENAI_API_KEY": "openai-key",
        "OPENAI_ORG_ID": "org-bank",
        "OPENAI_PROJECT_ID": "proj_audit",
        "OPENAI_CUSTOM_HEADERS": "X-Desk: risk\nOpenAI-Beta: trial=v1",
        "ANTHROPIC_BASE_URL": listener.origin,
        "ANTHROPIC_API_KEY": "anthropic-key",
        "ANTHROPIC_CUSTOM_HEADERS": "X-Desk: risk\nanthropic-beta: trial-2027-01-01",
    }.items():
        monkeypatch.setenv(name, value)
    yield listener
    run(server.close())


async def ask(entry):
    adapter = open_adapter(ModelSettings(**entry), Path())
    [_] = [answer async for answer in adapter.answer([REQUEST])]
    await adapter.close()


async def run_a_batch(entry):
    batches = open_batch_adapter(ModelSettings(**entry), Path())
    await batches.collect(await batches.submit([REQUEST]))
    await batches.list_jobs("earlier")
    await batches.close()


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_openai(listener, run, api):
    run(ask({"model": f"openai/{NAME}", "api": api}))
    ours, sdk = listener.take(), openai.AsyncOpenAI()
    run(sdk.chat.completions.create(**CHAT) if api == "chat" else sdk.responses.create(**RESPONSES))
    run(sdk.close())
    assert ours == listener.take()


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_azure(listener, run, monkeypatch, api):
    for name in ("ORG_ID", "PROJECT_ID", "CUSTOM_HEADERS"):  # the SDK would send Azure these of OpenAI's
        monkeypatch.delenv(f"OPENAI_{name}")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    root = f"{listener.origin}/openai/" + (f"deployments/{NAME}" if api == "chat" else "v1")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{root}?api-version=preview")
    run(ask({"model": f"azure/{NAME}", "api": api}))
    ours, sdk = listener.take(), openai.AsyncAzureOpenAI(base_url=root, api_version="preview")
    run(sdk.chat.completions.create(**CHAT) if api == "chat" else sdk.responses.create(**RESPONSES))
    run(sdk.close())
    assert ours == listener.take()


@pytest.mark.parametrize("variable", ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
def test_anthropic(listener, run, monkeypatch, variable):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv(variable, "anthropic-key")
    run(ask(CLAUDE))
    ours, sdk = listener.take(), anthropic.AsyncAnthropic()
    run(sdk.messages.create(**MESSAGES))
    run(sdk.close())
    assert ours == listener.take()


@pytest.mark.parametrize(
    ("api", "path", "body"),
    [("chat", "/v1/chat/completions", CHAT), ("responses", "/v1/responses", RESPONSES)],
)
def test_openais_batches(listener, run, api, path, body):
    async def through_the_sdk(metadata):
        line = {"custom_id": REQUEST.key, "method": "POST", "url": path, "body": body}
        async with openai.AsyncOpenAI() as sdk:
            file = await sdk.files.create(file=("requests.jsonl", json.dumps(line).encode()), purpose="batch")
            job = await sdk.batches.create(
                input_file_id=file.id, endpoint=path, completion_window="24h", metadata=metadata
            )
            await sdk.files.content((await sdk.batches.retrieve(job.id)).output_file_id)
            await sdk.batches.list(limit=100, after="earlier")

    run(run_a_batch({"model": f"openai/{NAME}", "api": api}))
    ours = listener.take()
    run(through_the_sdk(ours[1][-1]["metadata"]))
    assert ours == listener.take()


def test_anthropics_batches(listener, run):
    async def through_the_sdk():
        async with anthropic.AsyncAnthropic() as sdk:
            batches = sdk.messages.batches
            job = await batches.create(requests=[{"custom_id": REQUEST.key, "params": MESSAGES}])
            assert [each async for each in await batches.results(job.id)] == []
            await batches.list(limit=100, after_id="earlier")

    run(run_a_batch(CLAUDE))
    ours = listener.take()
    run(through_the_sdk())
    assert ours == listener.take()
