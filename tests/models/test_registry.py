import datetime
import json
import subprocess
import sys
from pathlib import Path

import certifi
import pytest

from samefacts.errors import ModelError
from samefacts.models.registry import check, default_concurrency, identity, open_adapter, without_secrets
from samefacts.models.settings import ModelSettings

URL = "http://127.0.0.1:8000/v1"


def settings(model="openai/m", **given):
    return ModelSettings(model=model, **given)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"model": "antropic/m"}, "Did you mean 'anthropic/'"),
        ({"model": "gpt-5.4"}, "Choose from: openai/"),
        ({"model": "azure/m"}, "AZURE_OPENAI_ENDPOINT"),
        ({"model": "python/absent_agent:decide"}, "no absent_agent.py"),
        ({"model": "python/agent.py:decide"}, "python/module:function"),
        ({"model": "local/m", "base_url": URL}, "base_url: has no effect"),
        ({"base_url": "localhost:8000"}, "base_url: must be an address"),
        ({"base_url": "http://[::1"}, "base_url: must be an address"),
        ({"base_url": ""}, "base_url: must be an address"),
        ({"base_url": f"{URL}/chat/completions"}, "API's root"),
        ({"base_url": URL, "proxy": "socks5://127.0.0.1:1"}, "proxy: must be an address"),
        ({"base_url": URL, "ca_bundle": "absent.pem"}, "does not exist"),
        ({"base_url": URL, "ca_bundle": __file__}, "not a PEM"),
        ({"base_url": URL, "api_key_env": "OPENAI_API_KEY"}, "never sent"),
        ({"base_url": URL, "headers": {"X-Key": {"env": "ANTHROPIC_API_KEY"}}}, "never sent"),
        ({"proxy": URL}, "proxy: OPENAI_API_KEY is a provider's own key"),
        ({"proxy": URL, "headers": {"Authorization": {"env": "GEMINI_API_KEY"}}}, "Set HTTPS_PROXY"),
        ({"model": "anthropic/m", "ca_bundle": certifi.where()}, "Set SSL_CERT_FILE"),
        ({"model": "openai/gpt-5.6", "params": {"tools": [{}]}}, "reasoning_effort: none"),
        ({"model": "openai/gpt-5.4", "params": {"tools": [{}], "reasoning_effort": "low"}}, "api: responses"),
        ({"api_key_env": "sk-0123456789"}, "not the secret itself"),
        ({"headers": {"X-App": "a\r\nX-Other: b"}}, "one line"),
        ({"api_key_env": "gsk_aB3dE5fG7hI9"}, "not the secret itself"),
        ({"headers": {"X-Key": {"env": "AKIA0123456789ABCDEF"}}}, "not the secret itself"),
        ({"headers": {"X-Desk": "crédit"}}, "ASCII"),
        ({"base_url": URL, "proxy": "http://a host:8080"}, "proxy: must be an address"),
        ({"base_url": URL, "ca_bundle": "~nobody-here/ca.pem"}, "not a PEM"),
        ({"headers": {"X App": "a"}}, "not a valid header"),
        ({"params": {"messages": ["hello"]}}, "params.messages: would replace"),
        ({"params": {"stream": True}}, "params.stream"),
        ({"params": {"n": 3}}, "params.n: must be 1"),
        ({"params": {"user": datetime.date(2027, 1, 1)}}, "cannot be sent as JSON"),
        ({"params": {"response_format": {"type": "text"}}}, "clashes"),
        ({"model": "google/m", "params": {"candidateCount": 2}}, "must be 1"),
        ({"model": "anthropic/m", "params": {"fallbacks": ["other"]}}, "another model"),
        ({"model": "anthropic/m", "structured_output": "json"}, "no plain JSON mode"),
        ({"model": "ollama/m", "params": {"num_ctx": 8192}}, "OLLAMA_CONTEXT_LENGTH"),
        ({"model": "openrouter/a/m", "params": {"provider": {"order": ["a", "b"]}}}, "one host"),
        ({"model": "openrouter/a/m", "params": {"provider": {"allow_fallbacks": True}}}, "one host"),
    ],
)
def test_a_fault_is_named(given, expected, tmp_path):
    [problem] = check(settings(**given), tmp_path)
    assert expected in str(problem)
    assert "sk-0123456789" not in str(problem)


def test_sound_settings_need_no_key():
    own_format = {"response_format": {"type": "json_object"}, "n": 1, "stream": False}
    assert check(settings(params=own_format), Path(), verbatim=True) == []
    assert check(settings(params=own_format, structured_output="none"), Path()) == []
    assert check(settings("openai/gpt-5.4", params={"tools": [{}]}), Path()) == []
    assert check(settings("openai/gpt-5.6", params={"tools": [{}], "reasoning_effort": "none"}), Path()) == []
    assert check(settings(proxy=URL, api_key_env="COPIED_KEY"), Path()) == []
    assert check(settings("ollama/m", proxy=URL), Path()) == []
    assert check(settings("recorded/decision"), Path()) == []


def test_identity_follows_what_can_change_a_reply(monkeypatch):
    changes = [{}, {"model": "openai/other"}, {"base_url": URL}, {"base_url": f"{URL}?api-version=2"}]
    changes += [{"version": "2"}, {"params": {"seed": 1}}, {"structured_output": "none"}]
    values = ("blue", "green", {"env": "A"}, {"env": "B"})
    changes += [{"headers": {name: value}} for name in ("X-Route", "X-Routing-Key") for value in values]
    changes += [{"api_key_env": name} for name in "AB"]
    changes += [{"base_url": f"{URL}?code={code}"} for code in ("blue", "green")]
    found = [identity(settings(**change), Path()) for change in changes]
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:8001/v1")
    found.append(identity(settings(), Path()))
    for tenant in ("north", "south"):
        monkeypatch.setenv("A", tenant)
        found.append(identity(settings(headers={"X-Tenant": {"env": "A"}}), Path()))
    assert len({json.dumps(each) for each in found}) == len(found)


def test_identity_ignores_what_cannot(monkeypatch):
    entry = {"base_url": URL, "api_key_env": "HOUSE_KEY", "headers": {"X-Key": {"env": "GATE"}}}
    before = identity(settings(**entry), Path())
    noise = {"label": "a", "proxy": URL, "concurrency": 3, "timeout": 5, "price": {"input": 1, "output": 1}}
    monkeypatch.setenv("HOUSE_KEY", "rotated")
    monkeypatch.setenv("GATE", "rotated")
    assert identity(settings(**entry, **noise), Path()) == before


def test_stored_settings_hold_no_secret_and_load_again():
    headers = {"X-App": "risk", "X-Key": {"env": "GATE"}, "Cookie": "SECRET", "X-Other": "sk-SECRET"}
    given = settings(
        base_url="https://me:SECRET@127.0.0.1/v1?api-version=2&sig=SECRET",
        proxy="http://SECRET@127.0.0.1:8080",
        headers=headers,
    )
    stored = without_secrets(given)
    assert "SECRET" not in json.dumps([stored, identity(given, Path())])
    assert stored["headers"]["X-Key"] == {"env": "GATE"} and "risk" not in json.dumps(stored)
    assert stored["base_url"].startswith("https://127.0.0.1/v1?api-version=2&[hidden:")
    assert without_secrets(ModelSettings(**stored)) == stored


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google", "openrouter"])
def test_a_missing_key_is_named_before_any_call(provider):
    with pytest.raises(ModelError, match=f"{provider.upper()}_API_KEY"):
        open_adapter(settings(f"{provider}/m"), Path())


def test_the_users_concurrency_wins():
    assert default_concurrency(settings(concurrency=3)) == 3
    assert default_concurrency(settings("local/m")) == 1


def test_checking_settings_imports_no_sdk():
    code = (
        "import sys; from pathlib import Path; from samefacts.models import registry as r;"
        "s = r.ModelSettings(model='anthropic/m'); r.check(s, Path()); r.identity(s, Path());"
        "assert not {'openai', 'anthropic', 'google.genai', 'httpx2', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
