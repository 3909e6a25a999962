"""Tools and later turns in each provider's dialect, and how their steps are stored."""

import asyncio
import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from support import engine_runs
from support.asking import QUESTION, ask
from support.servers import DIALECTS, CallTool, CutOff, Filter, Raw, Refuse, serve

from samefacts.models.interface import FailureKind, Message, StopReason, Tool, Usage
from samefacts.models.registry import check, identity, open_batch_adapter, reread
from samefacts.models.settings import ModelSettings
from samefacts.store.store import Store

NUMBER = {"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]}
TOOLS = (
    Tool("report", "The credit report.", {"type": "object", "properties": {}}),
    Tool("pay", "Pay.", NUMBER),
)
FIRST = replace(QUESTION, tools=TOOLS)


def agent(request):
    if request.result("report") is None:
        return CallTool("report")
    if request.result("pay") is None:
        return [CallTool("pay", {"amount": 5}), CallTool("pay", {"amount": 5}), CallTool("other")]
    return {"decision": "approve" if request.turns else "deny"}


def results(reply):
    return [
        Message("tool", f"{call.name} {number}", call=call, raw='{"note": 1}', is_error=call.name == "other")
        for number, call in enumerate(reply.tool_calls)
    ]


@pytest.fixture(params=DIALECTS.values(), ids=DIALECTS)
def dialect(request):
    return request.param


def test_an_episode_keeps_every_call_result_turn_and_signature(dialect):
    with serve(agent) as server:
        entry, request = server.model(**dialect), FIRST
        while (reply := ask(entry, request)).tool_calls:
            request = request.followed_by(reply, *results(reply))
        last = ask(entry, request.followed_by(reply, Message("user", "Please look again.")))
    assert [json.loads(each.text)["decision"] for each in (reply, last)] == ["deny", "approve"]
    seen = server.requests[-1]
    assert (seen.system, seen.user, seen.turns) == (FIRST.system, FIRST.user, ["Please look again."])
    assert seen.tools == ["report", "pay"] and json.dumps(NUMBER) in json.dumps(seen.body)
    assert [(each.name, each.arguments, each.text) for each in seen.results] == [
        ("report", {}, "report 0"),
        ("pay", {"amount": 5}, "pay 0"),
        ("pay", {"amount": 5}, "pay 1"),
        ("other", {}, "other 2"),
    ]
    assert reread(ModelSettings(**entry), "", last.raw) == last


def test_the_server_refuses_a_step_without_its_signature_or_its_result(dialect):
    with serve(agent) as server:
        entry = server.model(**dialect)
        reply = ask(entry, FIRST)
        names = ("signature", "thoughtSignature", "encrypted_content", "reasoning_content")
        unsigned = json.loads(reply.raw, object_hook=lambda o: {k: o[k] for k in o if k not in names})
        dropped = ask(entry, FIRST.followed_by(replace(reply, raw=json.dumps(unsigned)), *results(reply)))
        unanswered = ask(entry, FIRST.followed_by(reply, Message("user", "Well?")))
    assert dropped.kind is FailureKind.FATAL and "signature" in dropped.detail
    assert unanswered.kind is FailureKind.FATAL and "result" in unanswered.detail


@pytest.mark.parametrize(
    ("name", "api", "enforced"),
    [
        ("openai/gpt-4o", None, True),
        ("openai/gpt-5.6", "responses", True),
        ("anthropic/claude-haiku-4-5", None, True),
        ("google/gemini-3.6-flash", None, True),
        ("google/gemini-2.5-pro", None, False),
        ("openai/gpt-oss-20b", None, False),
        ("ollama/qwen3", None, False),
    ],
)
def test_the_schema_is_enforced_beside_tools_only_where_they_can_still_be_called(name, api, enforced):
    with serve() as server:
        ask(server.model(name, api=api), FIRST)
        ask(server.model(name, api=api), QUESTION)
    assert [request.schema is not None for request in server.requests] == [enforced, True]


def test_tools_in_params_are_still_sent():
    own = {"type": "function", "function": {"name": "submit"}}
    with serve() as server:
        ask(server.model(params={"tools": [own]}), FIRST)
    assert server.requests[0].tools == ["submit", "report", "pay"]


def test_gemini_gets_back_parts_that_its_sdk_does_not_know():
    part = {"functionCall": {"id": "c7", "name": "report", "args": {}}, "thoughtSignature": "a+/b", "new": 1}
    body = {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    with serve(Raw(body), signs=False) as server:
        reply = ask(server.model("google/planted"), FIRST)
        ask(server.model("google/planted"), FIRST.followed_by(reply, *results(reply)))
    _, said, returned = server.requests[1].body["contents"]
    assert said["parts"] == [part] and returned["parts"][0]["functionResponse"]["id"] == "c7"


def test_responses_are_not_kept_by_the_provider_and_only_an_answer_is_complete():
    aside = {"type": "message", "phase": "commentary", "content": [{"type": "output_text", "text": "deny?"}]}
    final = aside | {"phase": "final_answer", "content": [{"type": "output_text", "text": "approve"}]}
    usage = {"input_tokens": 9, "output_tokens": 4, "input_tokens_details": {"cached_tokens": 2}}
    with serve() as server:

        def reply_to(script):
            server.policy = script
            return ask(server.model(api="responses", params={"text": {"verbosity": "low"}}))

        both = reply_to(Raw({"status": "completed", "output": [aside, final], "usage": usage}))
        others = [CutOff(), Refuse(), Filter("x"), Raw({"status": "completed", "output": [aside]})]
        outcomes = [reply_to(script).outcome.value for script in others]
        failed = reply_to(Raw({"status": "failed", "output": [], "error": {"code": "server_error"}}))
    assert (both.outcome, both.text, both.usage) == (StopReason.COMPLETE, "approve", Usage(9, 4, 2))
    assert outcomes == ["truncated", "refused", "filtered", "unfinished"]
    assert failed.kind is FailureKind.TRANSIENT
    sent = server.requests[0].body
    assert (sent["store"], sent["text"]["verbosity"], sent["text"]["format"]["strict"]) == (
        False,
        "low",
        True,
    )


def test_the_choice_of_api_is_checked_and_keeps_replies_apart():
    def faults(tools=True, **entry):
        return [problem.message for problem in check(ModelSettings(**entry), Path(), tools=tools)]

    assert "api: responses" in faults(model="openai/gpt-5.6")[0]
    assert faults(model="openai/gpt-5.6", api="responses") == faults(False, model="openai/gpt-5.6") == []
    assert "does not speak" in faults(model="anthropic/x", api="responses")[0]
    plain, chat, responses = (
        identity(ModelSettings(model="openai/x", api=api), Path()) for api in (None, "chat", "responses")
    )
    assert plain == chat != responses


@pytest.mark.parametrize("name", ["chat", "responses", "messages"])
def test_an_episode_goes_through_a_batch_api(name):
    async def episode(entry):
        batches, request = open_batch_adapter(ModelSettings(**entry), Path()), FIRST
        try:
            while True:
                [reply] = await batches.collect(await batches.submit([replace(request, key="k")]))
                if not reply.tool_calls:
                    return reply
                request = request.followed_by(reply, *results(reply))
        finally:
            await batches.close()

    with serve(agent) as server:
        assert asyncio.run(episode(server.model(**DIALECTS[name]))).text == '{"decision": "deny"}'
        assert len(server.batches.jobs) == 3


def test_a_step_is_stored_as_what_it_adds_and_comes_back_whole(tmp_path, dialect):
    def episode(entry):
        request, keys = replace(FIRST, key=""), []
        while True:
            reply = engine_runs.ask(tmp_path, entry, [(0, request)]).answers[0]
            keys.append(reply.key)
            if not reply.tool_calls:
                return request, keys
            request = request.followed_by(reply, *results(reply))

    with serve(agent) as server:
        request, keys = episode(server.model(**dialect))
        assert episode(server.model(**dialect)) == (request, keys) and server.count == 3
    with Store.open(tmp_path, write=False) as store:
        stored = store.exchange(keys[-1])
        assert (stored.request, stored.recompute_key()) == (request, keys[-1])
        assert store.exchanges.earlier_steps(keys[-1]) == keys[:-1]
    with closing(sqlite3.connect(tmp_path / "evidence.sqlite")) as database:
        written = "".join(
            text for (text,) in database.execute("SELECT user || ifnull(later, '') FROM requests")
        )
    assert (written.count("Score 700"), written.count("report 0"), written.count("assistant")) == (1, 1, 0)
