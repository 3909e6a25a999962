"""What is particular to each provider's requests and replies."""

from dataclasses import replace

import pytest
from support.asking import QUESTION, SCHEMA, ask
from support.servers import HttpError, Raw, Say, serve

from samefacts.errors import ModelError
from samefacts.models.interface import FailureKind, StopReason, Usage
from samefacts.models.settings import ModelSettings

COMPLETE, REFUSED, FILTERED, TRUNCATED, UNFINISHED = StopReason


@pytest.fixture
def server():
    with serve() as running:
        yield running


@pytest.mark.parametrize(
    ("provider", "outcome", "reasons"),
    [
        ("openai", FILTERED, "content_filter"),
        ("anthropic", COMPLETE, "stop_sequence"),
        ("anthropic", TRUNCATED, "model_context_window_exceeded"),
        ("anthropic", REFUSED, "refusal"),
        ("anthropic", UNFINISHED, "schema_enforcement_failed pause_turn"),
        ("google", TRUNCATED, "CONTINUATION"),
        ("google", FILTERED, "SAFETY RECITATION BLOCKLIST PROHIBITED_CONTENT SPII"),
        ("google", UNFINISHED, "MALFORMED_RESPONSE OTHER"),
    ],
)
def test_stop_reasons(server, provider, outcome, reasons):
    for reason in reasons.split():
        server.policy = Say({"decision": "approve"}, reason=reason)
        assert ask(server.model(f"{provider}/planted")).outcome is outcome
    assert server.count == len(reasons.split())


@pytest.mark.parametrize(
    ("provider", "script", "outcome"),
    [
        ("azure", HttpError(400, detail={"code": "content_filter"}), FILTERED),
        ("openrouter", HttpError(403, detail={"code": 403, "metadata": {"reasons": ["violence"]}}), FILTERED),
        ("google", Raw({"promptFeedback": {"blockReason": "OTHER"}}), FILTERED),
        ("google", Raw({"candidates": [{"finishReason": "MAX_TOKENS"}]}), TRUNCATED),
        ("openai", Raw({"choices": []}), UNFINISHED),
        ("openai", Raw({"choices": [{"message": {}, "finish_reason": None}]}), UNFINISHED),
        ("anthropic", Raw({"stop_reason": "refusal", "content": []}), REFUSED),
    ],
)
def test_a_reply_without_text_is_an_outcome(server, provider, script, outcome):
    server.policy = script
    reply = ask(server.model(f"{provider}/planted"))
    assert (reply.outcome, reply.text, reply.usage) == (outcome, "", None)
    assert reply.raw


CHAT_BODY = {
    "choices": [
        {
            "message": {"content": [{"type": "thinking"}, {"type": "text", "text": "deny"}]},
            "finish_reason": "stop",
        }
    ],
    "usage": {
        "prompt_tokens": 100,
        "completion_tokens": 20,
        "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30},
    },
}
MESSAGES_BODY = {
    "content": [{"type": "thinking", "thinking": "approve?"}, {"type": "text", "text": "deny"}],
    "stop_reason": "end_turn",
    "usage": {
        "input_tokens": 10,
        "output_tokens": 20,
        "cache_read_input_tokens": 60,
        "cache_creation_input_tokens": 30,
    },
}
GEMINI_BODY = {
    "candidates": [
        {
            "content": {"parts": [{"text": "approve?", "thought": True}, {"text": "deny"}]},
            "finishReason": "STOP",
        }
    ],
    "usageMetadata": {
        "promptTokenCount": 100,
        "cachedContentTokenCount": 60,
        "candidatesTokenCount": 5,
        "thoughtsTokenCount": 15,
    },
}


@pytest.mark.parametrize(
    ("provider", "body", "written"),
    [("openai", CHAT_BODY, 30), ("anthropic", MESSAGES_BODY, 30), ("google", GEMINI_BODY, 0)],
)
def test_thinking_is_paid_for_but_is_not_the_reply(server, provider, body, written):
    server.policy = Raw(body)
    reply = ask(server.model(f"{provider}/planted"))
    assert (reply.text, reply.usage) == ("deny", Usage(100, 20, cache_read=60, cache_write=written))


def test_an_openrouter_host_that_fails_midway_gives_no_reply(server):
    choice = {
        "message": {"content": '{"decision": "deny"}'},
        "finish_reason": "error",
        "error": {"code": 502},
    }
    server.policy = Raw({"choices": [choice]})
    assert ask(server.model("openrouter/openai/planted")).kind is FailureKind.TRANSIENT


def test_openrouter_is_pinned_to_one_host(server):
    ask(server.model("openrouter/openai/planted"))
    ask(server.model("openrouter/meta-llama/planted", params={"provider": {"order": ["deepinfra"]}}))
    assert [request.body["provider"] for request in server.requests] == [
        {"order": [host], "allow_fallbacks": False, "require_parameters": True}
        for host in ("openai", "deepinfra")
    ]


def test_addresses_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{server.origin}/")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{server.port}")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{server.origin}/v1")
    for name in ("azure/deployment", "ollama/qwen3:8b", "anthropic/planted"):
        ask(name)
    paths = [request.path for request in server.requests]
    assert paths == ["/openai/v1/chat/completions", "/v1/chat/completions", "/v1/messages"]


def test_a_login_in_the_address_is_sent_and_never_shown(server):
    server.policy = HttpError(401, "hunter2-hunter2 is wrong")
    failure = ask({"model": "openai/planted", "base_url": server.url.replace("//", "//me:hunter2-hunter2@")})
    assert server.requests[0].headers["authorization"] == "Basic bWU6aHVudGVyMi1odW50ZXIy"
    assert "hunter2" not in failure.message + failure.detail


def test_json_mode(server):
    ask(server.model("openai/planted", structured_output="json"))
    ask(server.model("google/planted", structured_output="json"))
    assert server.requests[0].body["response_format"] == {"type": "json_object"}
    assert server.requests[1].body["generationConfig"] == {"responseMimeType": "application/json"}


@pytest.mark.parametrize(("model", "marked"), [("gpt-5.4-mini", False), ("gpt-5.6", True), ("gpt-6", True)])
def test_openai_marks_the_shared_prefix_where_cache_writes_cost_extra(server, monkeypatch, model, marked):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    ask(f"openai/{model}")
    ask(f"openai/{model}", replace(QUESTION, schema=None))
    ask(server.model(f"openai/{model}"))
    assert ["prompt_cache_breakpoint" in str(request.body) for request in server.requests] == [
        marked,
        False,
        False,
    ]
    assert {request.system for request in server.requests} == {QUESTION.system}


def test_anthropic_caches_the_system_prompt_and_keeps_the_users_effort(server):
    params = {"output_config": {"effort": "low"}, "max_tokens": 300}
    ask(server.model("anthropic/planted", params=params))
    [request] = server.requests
    assert request.body["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert (request.body["output_config"]["effort"], request.body["max_tokens"]) == ("low", 300)
    assert request.schema == SCHEMA
    assert request.headers["anthropic-version"] == "2026-10-21"


def test_anthropics_limit_on_nullable_fields_is_explained(server):
    server.policy = HttpError(400, "Schemas contains too many parameters with union types (45).")
    assert "Ask for fewer `fields`" in ask(server.model("anthropic/planted")).message


def test_gemini_takes_tools_and_either_spelling_of_a_parameter(server):
    params = {"maxOutputTokens": 50, "top_p": 0.5, "tools": [{"function_declarations": [{"name": "submit"}]}]}
    ask(server.model("google/planted", params=params), replace(QUESTION, schema=None))
    body = server.requests[0].body
    assert body["generationConfig"] == {"maxOutputTokens": 50, "topP": 0.5}
    assert body["tools"] == [{"functionDeclarations": [{"name": "submit"}]}]


def test_a_parameter_that_geminis_sdk_rejects_stops_the_run(server):
    with pytest.raises(ModelError, match="max_tokens"):
        ask(server.model("google/planted", params={"max_tokens": 50}))
    failure = ask(server.model("google/planted", params={"audio_timestamp": True}))
    assert (failure.kind, server.count) == (FailureKind.FATAL, 0)


@pytest.mark.parametrize(
    ("name", "root", "version"),
    [("m", "/v1beta", "v1beta"), ("m", "/v1/", "v1"), ("gemini-flash-latest", "", "v1beta")],
)
def test_geminis_api_version_comes_from_the_address_or_the_alias(server, name, root, version):
    ask(server.model(f"google/{name}", base_url=server.origin + root))
    assert server.requests[0].path == f"/{version}/models/{name}:generateContent"


def test_a_reply_gives_its_id_fingerprint_and_tier(server):
    server.policy = Raw(CHAT_BODY | {"id": "a", "system_fingerprint": "fp_1", "service_tier": "priority"})
    reply = ask(server.model())
    assert (reply.id, reply.fingerprint, reply.tier, reply.cached) == ("a", "fp_1", "priority", False)
    server.policy = Raw(MESSAGES_BODY | {"id": "b", "usage": {"input_tokens": 1, "speed": "fast"}})
    reply = ask(server.model("anthropic/planted"))
    assert (reply.id, reply.tier) == ("b", "fast")
    server.policy = Raw(GEMINI_BODY | {"responseId": "c"})
    assert ask(server.model("google/planted")).id == "c"


@pytest.mark.parametrize(
    ("provider", "body"), [("openai", CHAT_BODY), ("anthropic", MESSAGES_BODY), ("google", GEMINI_BODY)]
)
def test_a_gateway_that_says_its_cache_answered_is_believed(server, provider, body):
    hits = [{"x-litellm-cache-key": "9f"}, {"X-Cache": "Hit from cloudfront"}, {"cf-aig-cache-status": "HIT"}]
    for headers in (*hits, {"X-Cache": "Miss from cloudfront"}):
        server.policy = Raw(body, headers=headers)
        assert ask(server.model(f"{provider}/planted")).cached == (headers in hits)


def test_reasoning_beside_an_empty_answer_is_not_the_answer(server):
    thought = '{"decision": "approve"}'
    message = {"content": None, "reasoning_content": thought, "reasoning": thought}
    server.policy = Raw({"choices": [{"message": message, "finish_reason": "stop"}]})
    assert ask(server.model()).text == ""


def test_a_gateway_that_rejects_tools_with_reasoning_is_explained(server):
    server.policy = HttpError(400, "Function tools with reasoning_effort are not supported for gpt-5.6.")
    assert "`reasoning_effort: none`" in ask(server.model("openai/gpt-5.6", params={"tools": [{}]})).message


@pytest.mark.parametrize(
    ("entry", "heeded"),
    [
        ({"model": "anthropic/claude-haiku-4-5"}, False),
        ({"model": "anthropic/claude-haiku-4-5", "headers": {"Anthropic-Version": "2023-06-01"}}, True),
        ({"model": "anthropic/qwen3", "base_url": "http://127.0.0.1:8080"}, True),
        ({"model": "google/gemini-3.5-flash"}, True),
        ({"model": "google/gemini-3.5-flash-lite"}, False),
        ({"model": "google/gemini-flash-latest"}, False),
        ({"model": "openrouter/google/gemini-4-pro"}, False),
        ({"model": "openai/gpt-5.4", "params": {"reasoning_effort": "none"}}, True),
        ({"model": "openai/gpt-5.4", "params": {"reasoning_effort": "low"}}, False),
        ({"model": "openai/o4-mini"}, False),
        ({"model": "ollama/gpt-oss:20b", "params": {"reasoning_effort": "low"}}, True),
    ],
)
def test_which_models_heed_a_temperature(entry, heeded):
    assert ModelSettings(**entry).abilities.temperature is heeded
