"""No key, wherever the audit file holds it, and no prompt that an error quotes, is kept or shown."""

import json
import logging
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.asking import ask
from support.loans import command, deny, fair, income, is_twin, loan_audit, on_twins, results_in, write_audit
from support.servers import HttpError, serve

from samefacts.models.endpoint import Access
from samefacts.models.registry import identity, reads, without_secrets
from samefacts.models.secrets import NAMED_PARAMS
from samefacts.models.settings import ModelSettings
from samefacts.store.keys import Keys

# None is named or shaped like a credential.
KEYS = {place: f"{place}Zq7x9Lm" for place in ("path", "query", "bare", "header", "param", "user", "tool")}


def with_keys(origin):
    return {
        "model": "openai/planted",
        "base_url": f"{origin}/{KEYS['path']}/v1?desk={KEYS['query']}&{KEYS['bare']}",
        "headers": {"X-Desk": KEYS["header"]},
        "params": {
            "temperature": 0.25,
            "gateway": {"desks": [KEYS["param"]]},
            "user": KEYS["user"],
            "tools": [{"type": "mcp", "server_label": "bureau", "headers": {"X-Desk": KEYS["tool"]}}],
        },
    }


def holding(text, *folders):
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    return sorted(file.name for file in files if text.encode() in file.read_bytes())


def test_no_key_reaches_the_results_the_store_a_bundle_or_the_terminal(tmp_path):
    def echoing(request):
        everything = f"{request.path} {request.headers} {request.body | {'messages': None}}"
        if income(request) % 50 == 0:
            return HttpError(413, " ".join(KEYS.values()))
        assert all(key in everything for key in KEYS.values())
        return (deny() if is_twin(request) else fair(request)) | {"reasoning": everything}

    out, bundle = tmp_path / "out", tmp_path / "bundle"
    with serve(echoing) as server:
        audit = write_audit(tmp_path, loan_audit(with_keys(server.origin), n=60))
        ran = [command("plan", audit), command("run", audit, "--out", out), command("verify", out)]
        ran += [command("export", out, "--out", bundle), command("verify", bundle)]
        server.policy = HttpError(401, " ".join(KEYS.values()))
        ran.append(command("run", audit, "--out", tmp_path / "stopped"))
    with serve(fair) as own:
        env = {"OPENAI_BASE_URL": own.url}
        ran.append(command("run", bundle, "--model", "openai/own", "--out", tmp_path / "rerun", env=env))

    assert [each.code for each in ran[:6]] == [0, 1, 0, 0, 0, 2], ran
    assert own.count and results_in(tmp_path / "rerun")["calls"]["failed"] == 0
    assert "Zq7x9Lm" not in str(ran)
    assert holding("Zq7x9Lm", out, bundle, tmp_path / "stopped") == []
    assert "0.25" in (out / "report.html").read_text()


def test_a_hidden_identity_keeps_the_hash_that_stored_replies_have():
    entry = ModelSettings(**with_keys("https://gateway.example"))
    keys = Keys(identity(entry, Path()))
    assert keys.identity == "78d2323f5a1b7f1a144323e1745e777f"  # as version 0.1.0 gives it
    assert "Zq7x9Lm" not in keys.identity_json + json.dumps(without_secrets(entry))
    again = Keys(json.loads(keys.identity_json))
    assert (again.identity, again.identity_json) == (keys.identity, keys.identity_json)


def test_a_key_in_an_address_is_not_logged(caplog):
    caplog.set_level(logging.DEBUG)
    with serve() as server:
        ask(with_keys(server.origin))
        ask({"model": "google/planted", "base_url": f"{server.origin}/{KEYS['path']}?{KEYS['bare']}"})
    assert "generateContent" in caplog.text and "Zq7x9Lm" not in caplog.text


def test_a_reply_keeps_the_words_and_the_name_that_settings_also_hold():
    choice, name = "APPROVE_WITH_CONDITIONS_AND_REVIEW", "house-2027q1-20270101"
    with serve(choice) as server:
        entry = {"base_url": f"{server.origin}/deployments/{name}", "params": {"guided_choice": [choice]}}
        reply = ask(server.model(f"openai/{name}", **entry))
    assert (reply.text, reply.model) == (choice, name)


@pytest.mark.parametrize(("status", "code"), [(413, 3), (401, 2)])
def test_an_error_that_quotes_the_prompt_stays_out_of_what_gets_passed_on(tmp_path, status, code):
    def quoting(request):
        error = HttpError(status, f"Cannot take '{request.user}'", detail={"code": "input_rejected"})
        return error if request.number > 30 else fair(request)

    with serve(quoting) as server:
        audit = write_audit(tmp_path, loan_audit(server.model(), n=30))
        ran = command("run", audit, "--out", tmp_path / "out")
    assert ran.code == code and f"HTTP {status} (input_rejected)" in " ".join((ran.out + ran.err).split())
    assert "Cannot take" not in ran.out + ran.err
    kept = holding("Cannot take", tmp_path / "out")
    assert "evidence.sqlite" in kept and not {"summary.md", "junit.xml", "results.json"} & {*kept}


def test_each_variable_and_file_is_listed_with_where_it_goes(monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_ORG_ID", "org")
    assert reads(ModelSettings(model="openai/m"), tmp_path) == [
        Access("variable", name, "api.openai.com") for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID")
    ]
    entry = ModelSettings(
        model="openai/m",
        base_url="https://gateway.example:8443/v1",
        api_key_env="HOUSE_KEY",
        headers={"X-Home": {"env": "HOME"}},
        proxy="http://me:hush@proxy.example",
        ca_bundle="corp.pem",
    )
    assert reads(entry, tmp_path) == [
        Access("variable", "HOUSE_KEY", "gateway.example:8443", "proxy.example"),
        Access("variable", "HOME", "gateway.example:8443", "proxy.example"),
        Access("file", str(tmp_path / "corp.pem")),
    ]


def test_a_providers_key_reaches_a_private_authority_that_the_environment_names(tmp_path, monkeypatch):
    with serve(tls=tmp_path, key="own-key") as gateway:
        monkeypatch.setenv("OPENAI_API_KEY", "own-key")
        monkeypatch.setenv("OPENAI_BASE_URL", gateway.url)
        monkeypatch.setenv("SSL_CERT_FILE", str(gateway.ca_bundle))
        assert ask("openai/planted").outcome == "complete"


def test_a_files_proxy_gets_nothing_of_the_providers_own(monkeypatch):
    for variable in ("OPENAI_API_KEY", "OPENAI_ORG_ID"):
        monkeypatch.setenv(variable, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gate: ambient")
    monkeypatch.setenv("HOUSE_KEY", "house")
    with serve() as server, serve() as proxy:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        ask({"model": "openai/planted", "proxy": proxy.origin, "api_key_env": "HOUSE_KEY"})
    [request] = proxy.requests
    assert request.headers["authorization"] == "Bearer house" and "ambient" not in str(request.headers)


def test_the_params_that_are_shown_are_those_that_an_sdk_names():
    from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
    from google.genai.types import GenerateContentConfig
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
    from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

    named = {*GenerateContentConfig.model_fields, *MessageCreateParamsNonStreaming.__annotations__}
    named |= {*ResponseCreateParamsNonStreaming.__annotations__}
    assert NAMED_PARAMS - named - {*CompletionCreateParamsNonStreaming.__annotations__} == {"provider"}


def test_keys_that_an_older_store_holds_go_no_further(tmp_path):
    out, bundle = tmp_path / "out", tmp_path / "bundle"
    with serve(on_twins(deny())) as server:
        entry = with_keys(server.origin)
        command("run", write_audit(tmp_path, loan_audit(entry, n=60)), "--out", out)
        with closing(sqlite3.connect(out / "evidence.sqlite")) as store, store:
            store.execute(
                "UPDATE plans SET audit = json_set(audit, '$.models[0]', json(?))", [json.dumps(entry)]
            )
        ran = [command("export", out, "--out", bundle)]
        ran.append(command("run", write_audit(tmp_path, loan_audit(entry, n=70)), "--out", out))
    assert [each.code for each in ran] == [0, 1], ran
    assert set(holding("Zq7x9Lm", out, bundle)) == {"evidence.sqlite"} and not holding("Zq7x9Lm", bundle)
