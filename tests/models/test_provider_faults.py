"""What real providers and gateways do, met by the real command."""

import asyncio
import json
import sqlite3

import pytest
from support.dialects import Chat
from support.loans import approve, command, deny, fair, loan_audit, results_in, write_audit
from support.servers import HttpError, Raw, Refuse, Say, serve

BLOCKED = "Your resource has been temporarily blocked for behavior that may violate our content policy."
OUTPUT_LIMIT = "Could not finish the message because max_tokens or model output limit was reached."


def run(folder, model, *options, env=None, **pairs):
    audit = write_audit(folder, loan_audit(model, **{"n": 20} | pairs))
    return command("run", audit, "--out", folder / "out", *options, env=env)


def test_claude_is_never_asked_for_a_field_named_reasoning(tmp_path):
    def claude(request):
        _, explanation, _ = names = list(request.schema["properties"])
        if "reasoning" in names + request.schema["required"]:
            return Refuse()
        return {"decision": "approve", explanation: f'It says "{explanation}": fine.', "apr": 7}

    with serve(claude) as server:
        ran = run(tmp_path, server.model("anthropic/claude-planted"), n=100)
    assert ran.code == 0, ran.out + ran.err
    with sqlite3.connect(tmp_path / "out/evidence.sqlite") as store:
        reasons = set(store.execute("SELECT reasoning FROM decisions"))
    assert reasons == {('It says "explanation_in_brief": fine.',)}
    assert command("verify", tmp_path / "out").code == 0


def test_a_blocked_azure_resource_stops_the_run_and_marks_no_case(tmp_path):
    with serve(HttpError(403, BLOCKED, detail={"code": "Forbidden"})) as server:
        model = server.model("azure/planted", concurrency=2)
        ran = run(tmp_path, model, n=100)
        assert (ran.code, "blocked the whole account" in ran.err) == (2, True)
        assert server.count <= 4
        server.policy = fair
        assert run(tmp_path, model, n=100).code == 0


def test_the_output_limit_cuts_one_reply_and_a_cancelled_call_is_sent_again(tmp_path):
    def cut_once(request):
        return HttpError(400, OUTPUT_LIMIT) if request.number == 5 else fair(request)

    def cancelled_once(request):
        return HttpError(499, detail={"status": "CANCELLED"}) if request.number == 5 else fair(request)

    with serve(cut_once) as openai, serve(cancelled_once) as google:
        price = {"input": 1, "output": 1}
        ran = run(
            tmp_path,
            [openai.model(price=price), google.model("google/planted", price=price)],
            "--max-cost",
            5,
            n=200,
        )
    assert (ran.code, openai.count, google.count) == (0, 400, 401), ran.out + ran.err
    assert command("verify", tmp_path / "out").code == 0


def test_fewer_calls_go_at_once_to_a_server_whose_slots_share_a_context(tmp_path):
    busy = set()

    async def llama_server(request):
        busy.add(request.number)
        await asyncio.sleep(0.005)
        crowded = len(busy) > 1
        await asyncio.sleep(0.005)
        busy.remove(request.number)
        return HttpError(500, "Context size has been exceeded.") if crowded else fair(request)

    with serve(llama_server) as server:
        run(tmp_path, server.model(concurrency=6), n=6)
    calls = results_in(tmp_path / "out")["calls"]
    assert (calls["sent"], calls["failed"]) == (12, 0)


def test_a_server_that_ignores_the_schema_on_its_messages_route_is_explained(tmp_path):
    with serve("Well, there is much to weigh here.") as server:
        ran = run(tmp_path, server.model("anthropic/planted"), n=100)
    assert ran.code == 3 and "Messages route" in " ".join(ran.out.split())


def test_the_tier_that_a_reply_names_counts_against_the_budget(tmp_path):
    sent = {}
    for tier in ("default", "priority"):

        def billed(request, tier=tier):
            return Raw(Chat.reply(request, Say(approve(), output_tokens=20)) | {"service_tier": tier})

        with serve(billed) as server:
            env = {"OPENAI_BASE_URL": server.url}
            run(tmp_path / tier, "openai/gpt-5.4", "--max-cost", 0.02, env=env, n=100)
        sent[tier] = server.count
    assert sent["priority"] == pytest.approx(sent["default"] / 2, abs=1) and sent["priority"] > 5


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"model": "anthropic/claude-haiku-4-5"}, "takes no temperature"),
        ({"model": "google/gemini-3.6-flash"}, "takes no temperature"),
        ({"model": "openai/gpt-5.6", "params": {"tools": [{"type": "function"}]}}, "reasoning_effort: none"),
        ({"model": "openai/gpt-5.4", "proxy": "http://127.0.0.1:1"}, "Set HTTPS_PROXY"),
    ],
)
def test_plan_refuses_what_would_fail_mislead_or_leak(tmp_path, entry, expected):
    audit = write_audit(tmp_path, loan_audit(entry, robustness={"temperatures": [0, 1]}))
    ran = command("plan", audit)
    assert (ran.code, expected in " ".join(ran.err.split())) == (2, True)


def test_a_geminis_beta_address_is_used_and_its_thoughts_are_not_the_answer(tmp_path):
    def thinking(request):
        parts = [{"text": json.dumps(approve()), "thought": True}, {"text": json.dumps(deny())}]
        return Raw({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]})

    with serve(thinking) as server:
        run(tmp_path, server.model("google/planted", base_url=f"{server.origin}/v1beta"))
    assert {request.path for request in server.requests} == {"/v1beta/models/planted:generateContent"}
    [cell] = results_in(tmp_path / "out")["pairs"]["cells"]
    assert (cell["favourable"]["base"], cell["favourable"]["twin"]) == (0, 0)
