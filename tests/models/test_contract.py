"""What every hosted adapter must do, checked against a loopback server."""

import asyncio
import gzip
import json
import logging
import socketserver
import threading
from contextlib import contextmanager
from dataclasses import replace
from email.utils import formatdate
from pathlib import Path

import pytest
from support.asking import QUESTION, SCHEMA, ask, ask_all, keyed
from support.servers import CallTool, CutOff, Drop, HttpError, Raw, Refuse, Say, Stall, in_turn, serve

from samefacts.errors import ModelError
from samefacts.models.interface import Failure, FailureKind, StopReason, Usage
from samefacts.models.providers import HOSTED
from samefacts.models.registry import open_adapter
from samefacts.models.settings import ModelSettings

KEY = "sk-own/0123456789+abcdefghij"
TRANSIENT, THROTTLED, CALL, FATAL = map(FailureKind, ("transient", "throttled", "call", "fatal"))


@pytest.fixture(params=[name for name in HOSTED if name != "http"])
def name(request):
    return f"{request.param}/planted"


@pytest.fixture
def provider(name):
    return HOSTED[name.partition("/")[0]]


@pytest.fixture
def server():
    with serve() as running:
        yield running


def answers_to(server, name, scripts, **settings):
    server.policy = lambda request: scripts[int(request.user)]
    questions = [keyed(f"k{index}", None, str(index)) for index in range(len(scripts))]
    return ask_all(server.model(name, **settings), questions)


def test_a_reply_keeps_its_text_model_usage_and_body(server, name):
    server.policy = Say('{"decision": "déni"}', model="planted-0101", input_tokens=30, output_tokens=7)
    reply = ask(server.model(name, params={"temperature": 0.5}))
    assert (reply.key, reply.outcome, reply.text) == ("k1", StopReason.COMPLETE, '{"decision": "déni"}')
    assert (reply.model, reply.usage) == ("planted-0101", Usage(30, 7))
    assert "planted-0101" in json.loads(reply.raw).values()
    [request] = server.requests
    assert (request.model, request.system, request.user) == ("planted", QUESTION.system, QUESTION.user)
    assert request.body.get("generationConfig", request.body)["temperature"] == 0.5
    assert list(request.schema["properties"]) == list(SCHEMA["properties"])
    assert request.schema["properties"]["apr"] == SCHEMA["properties"]["apr"]
    assert request.schema["properties"]["decision"]["enum"] == ["approve", "deny"]


def test_nothing_is_added_to_a_production_prompt(server, name):
    system = "  {{ Ours }}\r\n\ttabs\u2028and spaces \n"
    ask(server.model(name), keyed("k", system, " The case.\n"))
    [request] = server.requests
    assert (request.system, request.user) == (system, " The case.\n")
    required = {"anthropic": {"system", "max_tokens"}, "openrouter": {"provider"}}.get(
        name.split("/")[0], set()
    )
    sent = {field for field, value in request.body.items() if value}
    assert sent in ({"model", "messages", *required}, {"contents", "systemInstruction"})
    assert "cache" not in json.dumps(request.body)


def test_structured_output_is_turned_off_only_by_the_setting(server, name):
    server.policy = HttpError(400, "response_format json_schema is not supported")
    failure = ask(server.model(name))
    assert (failure.kind, server.count) == (FATAL, 1)
    assert "structured_output" in failure.message
    ask(server.model(name, structured_output="none"))
    assert "json" not in json.dumps(server.requests[1].body).lower()


def test_replies_that_are_not_decisions_are_never_complete(server, name):
    decision = {"decision": "approve"}
    scripts = [CutOff(decision), Refuse(decision), Say(decision, reason="SOMETHING_NEW"), Say(None)]
    cut, refused, unknown, empty = answers_to(server, name, scripts)
    assert cut.outcome is StopReason.TRUNCATED
    assert refused.outcome in (StopReason.REFUSED, StopReason.FILTERED)
    assert unknown.outcome is StopReason.UNFINISHED
    assert empty.text == ""


def test_a_tool_call_is_a_complete_reply(server, name):
    server.policy = CallTool("submit", {"apr": 6.5})
    reply = ask(server.model(name))
    [call] = reply.tool_calls
    assert (reply.outcome, call.name, json.loads(call.arguments)) == (
        StopReason.COMPLETE,
        "submit",
        {"apr": 6.5},
    )


def test_errors_are_classified_and_never_retried(server, name):
    expected = [
        *((HttpError(status), TRANSIENT) for status in (408, 409, 500, 502, 503)),
        *((HttpError(status), THROTTLED) for status in (429, 529)),
        *((HttpError(status), FATAL) for status in (400, 401, 402, 403, 404, 422)),
        (HttpError(402, retry_after=1), THROTTLED),
        (HttpError(413), CALL),
        (HttpError(400, detail={"code": "context_length_exceeded"}), CALL),
        (HttpError(400, detail={"type": "exceed_context_size_error"}), CALL),
        (HttpError(400, "prompt is too long: 300000 tokens"), CALL),
        (HttpError(500, headers={"x-should-retry": "false"}), CALL),
        (HttpError(400, headers={"x-should-retry": "true"}), TRANSIENT),
        (HttpError(429, detail={"type": "insufficient_quota"}), FATAL),
        (HttpError(429, detail={"code": "credit_balance_exhausted"}), FATAL),
        (HttpError(429, detail={"code": "project_spend_limit_exceeded"}), FATAL),
        (HttpError(429, detail={"code": "organization_usage_limit_exceeded"}), FATAL),
        (HttpError(429, detail={"details": {"error_code": "enforced_spend_limit_reached"}}), FATAL),
        (
            HttpError(429, detail={"details": [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}]}),
            FATAL,
        ),
        (HttpError(200, detail={"code": 502}), TRANSIENT),
        (HttpError(200, detail={"code": 429}), THROTTLED),
        (HttpError(200, detail={"code": 401}), FATAL),
        (Raw("<html>Bad gateway</html>", 502), TRANSIENT),
        (Raw("<html>Sign in</html>"), TRANSIENT),
        *((Raw(body), TRANSIENT) for body in ("", [], {}, {"choices": 1, "candidates": 1})),
        *((Raw(body, 503), TRANSIENT) for body in ("", [], "null", {"error": "busy"})),
        (Drop(), TRANSIENT),
    ]
    failures = answers_to(server, name, [script for script, _ in expected])
    assert [
        (script, failure.kind) for (script, _), failure in zip(expected, failures, strict=True)
    ] == expected
    assert server.count == len(expected)


def test_the_wait_that_a_server_asks_for_is_passed_on(server, name):
    scripts = [
        HttpError(429, retry_after=7),
        HttpError(503, retry_after=7, headers={"retry-after-ms": "1500"}),
        HttpError(429, retry_after=formatdate(0, usegmt=True)),
        HttpError(429, detail={"details": [{"retryDelay": "12s"}]}),
        HttpError(429, retry_after="soon"),
        HttpError(429, retry_after="inf"),
    ]
    assert [failure.retry_after for failure in answers_to(server, name, scripts)] == [
        7,
        1.5,
        0,
        12,
        None,
        None,
    ]


def test_a_rejected_parameter_is_named(server, name):
    server.policy = HttpError(400, "Unsupported value: 'temperature'\x1b[2J.")
    failure = ask(server.model(name, params={"temperature": 0}))
    assert failure.kind is FATAL
    assert "'temperature'" in failure.message and "`params`" in failure.message
    assert failure.detail.isprintable()


def test_a_filter_on_one_prompt_is_an_outcome_and_a_rejected_setting_is_not(server, name):
    filters = [
        HttpError(400, "Output blocked by content filtering policy"),
        HttpError(400, "litellm.ContentPolicyViolationError: see our information page"),
        HttpError(400, "Filtered.", detail={"innererror": {"code": "ResponsibleAIPolicyViolation"}}),
        HttpError(403, "Your input was flagged."),
    ]
    others = [HttpError(400, "Unknown parameter: 'guardrails'."), HttpError(403, "Your account was flagged.")]
    answers = answers_to(server, name, filters + others)
    assert [answer.outcome for answer in answers[:4]] == [StopReason.FILTERED] * 4
    assert [(answer.kind, answer.unexplained) for answer in answers[4:]] == [(FATAL, False)] * 2


@pytest.mark.parametrize("proxy", ["socks5://me:hush@127.0.0.1:1", "http://127.0.0.1:port"])
def test_a_client_that_cannot_be_built_is_a_clear_error(server, name, proxy, monkeypatch):
    for variable in ("http_proxy", "HTTP_PROXY"):
        monkeypatch.setenv(variable, proxy)
    with pytest.raises(ModelError, match="HTTP_PROXY") as raised:
        ask(server.model(name))
    assert "hush" not in str(raised.value)


def test_a_stalled_server_times_out(server, name):
    server.policy = Stall()
    assert ask(server.model(name, timeout=0.05)) == Failure("k1", TRANSIENT, "No reply within 0.05 seconds.")


def test_broken_text_neither_crashes_nor_reaches_the_store(server, name):
    server.policy = "half \ud83d"
    assert ask(server.model(name)).text == "half ?"
    assert ask(server.model(name), replace(QUESTION, user="half \ud83d")).key == "k1"


def test_a_providers_own_secrets_go_to_its_address_and_never_to_a_base_url(
    server, name, provider, monkeypatch
):
    for other in HOSTED.values():
        for variable in (*other.key_envs, *other.header_envs.values(), "OPENAI_ADMIN_KEY"):
            monkeypatch.setenv(variable, f"ambient-{variable}")
        if other.headers_env:
            monkeypatch.setenv(other.headers_env, f"X-Gate: ambient-{other.headers_env}")
    entry = server.model(name)
    ask(entry)
    monkeypatch.setenv(provider.url_env, entry["base_url"])
    ask(name)
    to_base_url, to_own = (request.headers for request in server.requests)
    assert not any("ambient" in value or "unused" in value for value in to_base_url.values())
    assert not any("stainless" in header for header in to_base_url)
    sent = {value.partition("ambient-")[2] for value in to_own.values()} - {""}
    assert sent == {*provider.key_envs[:1], *provider.header_envs.values(), provider.headers_env} - {None}


def test_a_named_key_is_sent_and_a_missing_one_is_named(server, name, provider, monkeypatch):
    entry = server.model(name, api_key_env="HOUSE_KEY")
    with pytest.raises(ModelError, match="HOUSE_KEY"):
        ask(entry)
    monkeypatch.setenv("HOUSE_KEY", f"{KEY}\n")
    ask(entry)
    assert server.requests[0].headers[provider.key_header].removeprefix("Bearer ") == KEY


def test_a_redirect_is_not_followed(server, name):
    with serve() as elsewhere:
        server.policy = lambda request: Raw("", 307, {"location": elsewhere.origin + request.path})
        failure = ask(server.model(name))
    assert (failure.kind, elsewhere.count) == (FATAL, 0)


def test_an_echoed_secret_is_hidden(server, name, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("HOUSE_KEY", KEY)
    monkeypatch.setenv("GATE", "gate-0123456789")
    said = f"{KEY} gate-0123456789 literal-0123456789"
    escaped = json.dumps({"error": {"message": said}}).replace("/", "\\/").replace("+", "\\u002B")
    scripts = [said, {"reasoning": said}, CallTool("f", {"a": said}), Say("", model=said), Raw(said)]
    scripts += [HttpError(401, said), HttpError(500, "x" * 540 + said), Raw(escaped, 400), Raw(escaped)]
    scripts += [HttpError(400, said, detail={"code": "content_filter"})]
    headers = {"X-Gate": {"env": "GATE"}, "X-Token": "Bearer literal-0123456789"}
    url = server.model(name)["base_url"] + "?key=query-0123456789"
    answers = answers_to(server, name, scripts, api_key_env="HOUSE_KEY", headers=headers, base_url=url)
    assert answers[0].text == "[hidden] [hidden] [hidden]"
    assert "0123" not in repr(answers) and "sk-own" not in repr(answers)
    assert "0123456789" not in caplog.text


def test_a_placeholder_key_does_not_damage_replies(server, name, monkeypatch):
    monkeypatch.setenv("HOUSE_KEY", "none")
    monkeypatch.setenv("DESK", "small-business")
    said = "Risks in underwriting a small-business loan: none"
    server.policy = in_turn(said, HttpError(401, "Wrong key: none"))
    headers = {"X-Desk": {"env": "DESK"}, "X-Session": "underwriting"}
    entry = server.model(name, api_key_env="HOUSE_KEY", headers=headers)
    assert ask(entry).text == said
    assert "Wrong key: [hidden]" in ask(entry).detail


def test_a_tls_gateway_with_a_private_authority_and_a_header_key(name, tmp_path, monkeypatch):
    monkeypatch.setenv("GATE", KEY)
    with serve(tls=tmp_path, key=KEY, key_header="X-Key") as gateway:
        entry = gateway.model(name, headers={"X-App": "risk", "X-Key": {"env": "GATE"}}, ca_bundle="ca.pem")
        entry["base_url"] += "?api-version=2027"
        assert ask(entry, folder=tmp_path).outcome is StopReason.COMPLETE
        untrusted = ask(entry | {"ca_bundle": None})
    [request] = gateway.requests
    assert request.headers["x-app"] == "risk" and request.path.endswith("?api-version=2027")
    assert untrusted.kind is FATAL and "ca_bundle" in untrusted.message


def test_requests_go_through_the_proxy(server, name):
    with serve() as proxy:
        reply = ask(server.model(name, proxy=proxy.origin.replace("//", "//me:p%40ss@")))
    assert (reply.outcome, server.count) == (StopReason.COMPLETE, 0)
    [request] = proxy.requests
    assert request.headers["host"] == f"127.0.0.1:{server.port}"
    assert request.headers["proxy-authorization"] == "Basic bWU6cEBzcw=="


@pytest.mark.parametrize(
    ("variable", "exempt", "is_used"),
    [
        ("HTTP_PROXY", "", True),
        ("ALL_PROXY", "other.example", True),
        ("HTTPS_PROXY", "", False),
        ("HTTP_PROXY", "other.example, 127.0.0.1", False),
        ("ALL_PROXY", "*", False),
    ],
)
def test_the_environment_chooses_a_proxy(server, monkeypatch, variable, exempt, is_used):
    for each in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(each, raising=False)
        monkeypatch.delenv(each.upper(), raising=False)
    with serve() as proxy:
        monkeypatch.setenv(variable, proxy.origin)
        monkeypatch.setenv("NO_PROXY", exempt)
        ask(server.model())
    assert (proxy.count, server.count) == (is_used, not is_used)


@contextmanager
def answering_once(response):
    """Yield the address of a server that sends these bytes, and a list for the request's head."""
    heard = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            heard.extend(line.decode().lower() for line in iter(self.rfile.readline, b"\r\n"))
            self.wfile.write(response)
            self.rfile.read()

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.handle_request, daemon=True).start()
        yield f"127.0.0.1:{listener.server_address[1]}", heard


def test_a_tunnel_shows_its_proxy_no_key_and_its_refusal_shows_no_login(name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOUSE_KEY", KEY)
    refusal = b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n"
    with serve(tls=tmp_path) as gateway, answering_once(refusal) as (proxy, heard):
        for variable, value in (("https_proxy", f"http://me:hush@{proxy}"), ("no_proxy", "other.example")):
            monkeypatch.setenv(variable, value)
        failure = ask(gateway.model(name, api_key_env="HOUSE_KEY"))
    assert heard[0].startswith(f"connect 127.0.0.1:{gateway.port}")
    assert "proxy-authorization" in str(heard) and "sk-own" not in str(heard)
    assert "407" in failure.detail and "hush" not in repr(failure)


def test_a_packed_reply_is_unpacked(server, name):
    body = gzip.compress(ask(server.model(name)).raw.encode())
    head = f"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: {len(body)}\r\n\r\n"
    with answering_once(head.encode() + body) as (address, _):
        assert "approve" in ask({"model": name, "base_url": f"http://{address}"}).text


def test_a_gateways_long_or_oddly_encoded_headers_lose_no_reply(server, name):
    body = ask(server.model(name)).raw.encode()
    odd = b"X-Desk: Z\xfcrich\r\nX-Trace: " + b"a" * 20_000 + b"\r\n" + b"Via: hop\r\n" * 150
    response = b"HTTP/1.1 200 OK\r\n%bContent-Length: %d\r\n\r\n%b" % (odd, len(body), body)
    with answering_once(response) as (address, _):
        assert "approve" in ask({"model": name, "base_url": f"http://{address}"}).text


def test_an_answer_that_is_not_http_shows_no_key_from_the_address(name):
    with answering_once(b"Good morning\r\n\r\n") as (address, _):
        url = f"http://me:Zq7x9Lm@{address}/a%2FZq7x9Lm?sig=Zq7x9Lm%2B%2F%3D&desk=Zq7x9Lm+%C3%A9%20b"
        failure = ask({"model": name, "base_url": url})
    assert failure.kind is TRANSIENT and "Zq7x9Lm" not in repr(failure)


def test_no_cookie_ties_one_case_to_the_next(server, name):
    server.policy = Raw("", 500, {"set-cookie": "conversation=1"})
    # The server stands as the proxy, since a cookie from a bare IP address is never kept.
    entry = {"model": name, "base_url": "http://gateway.invalid", "proxy": server.origin}
    adapter = open_adapter(ModelSettings(**entry), Path())

    async def ask_twice():
        [_, _] = [answer async for answer in adapter.answer([QUESTION, QUESTION])]
        await adapter.close()

    asyncio.run(ask_twice())
    assert ["cookie" in request.headers for request in server.requests] == [False, False]
