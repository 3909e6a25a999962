"""What differs between the hosted providers: addresses, environment variables and settings."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Provider:
    """A provider that is reached over HTTP.

    Attributes:
        api: The wire format that it speaks.
        url: Its own address, or None when each customer has their own.
        url_env: The variable that replaces that address.
        path: Added to an address that has no path.
        key_envs: The variables that hold its own key, first match first.
        key_header: The header that carries a key. `authorization` takes it as a bearer token.
        header_envs: Headers that its SDK fills from variables, and those variables.
        headers_env: The variable in which its SDK finds more headers, one on each line.
    """

    api: Literal["chat", "messages", "gemini", "service"]
    url: str | None
    url_env: str
    path: str = ""
    key_envs: tuple[str, ...] = ()
    key_header: str = "authorization"
    header_envs: Mapping[str, str] = field(default_factory=dict)
    headers_env: str | None = None
    concurrency: int = 16
    has_batches: bool = False


HOSTED = {
    "openai": Provider(
        api="chat",
        url="https://api.openai.com/v1",
        url_env="OPENAI_BASE_URL",
        key_envs=("OPENAI_API_KEY",),
        header_envs={"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"},
        headers_env="OPENAI_CUSTOM_HEADERS",
        concurrency=32,
        has_batches=True,
    ),
    "azure": Provider(
        api="chat",
        url=None,
        url_env="AZURE_OPENAI_ENDPOINT",
        path="/openai/v1",
        key_envs=("AZURE_OPENAI_API_KEY",),
        key_header="api-key",
    ),
    "anthropic": Provider(
        api="messages",
        url="https://api.anthropic.com",
        url_env="ANTHROPIC_BASE_URL",
        key_envs=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        headers_env="ANTHROPIC_CUSTOM_HEADERS",
        has_batches=True,
    ),
    "google": Provider(
        api="gemini",
        url="https://generativelanguage.googleapis.com",
        url_env="GOOGLE_GEMINI_BASE_URL",
        key_envs=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        key_header="x-goog-api-key",
    ),
    "openrouter": Provider(
        api="chat",
        url="https://openrouter.ai/api/v1",
        url_env="OPENROUTER_BASE_URL",
        key_envs=("OPENROUTER_API_KEY",),
    ),
    "ollama": Provider(
        api="chat", url="http://127.0.0.1:11434", url_env="OLLAMA_HOST", path="/v1", concurrency=4
    ),
    "http": Provider(api="service", url=None, url_env="", concurrency=8),
}

PROVIDERS = (*HOSTED, "local", "python", "recorded")

TOOLS_NEED_NO_REASONING = (
    "On Chat Completions this model takes function tools only with `reasoning_effort: none` in `params`. "
    "If production reasons and calls tools, set `api: responses`."
)
# The first that rejects a temperature.
ANTHROPIC_VERSION = "2026-10-21"


def generation(family: str, name: str) -> tuple[int, int]:
    """Return the version in a model's name, such as (5, 4) for gpt-5.4-mini, or (0, 0) in another family."""
    found = re.search(rf"\b{family}-(\d)(?:\.(\d+))?\b", name)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def takes_schema_beside_tools(model: str) -> bool:
    """Tell whether a model can still call a tool while its reply is held to a schema.

    Gemini before 3 refuses the request. Servers of open models force the schema from the first token, so
    that no tool is ever called, and every rule on actions would seem to be kept.
    """
    if "gemini" in model:
        return generation("gemini", model) >= (3, 0) or model.endswith("-latest")
    return generation("gpt", model) >= (4, 0) or bool(re.search(r"gpt-4o|/o\d\b|^anthropic/.*claude", model))


def takes_temperature(model: str, params: Mapping[str, Any], headers: Mapping[str, Any]) -> bool:
    """Tell whether a hosted model heeds a temperature. Its name decides, even behind a gateway."""
    if model.startswith("anthropic/") and "claude" in model:
        versions = (value for name, value in headers.items() if name.lower() == "anthropic-version")
        return any(isinstance(value, str) and value < ANTHROPIC_VERSION for value in versions)
    if generation("gemini", model) >= (3, 6) or re.search(r"gemini-(3\.5-flash-lite|[a-z-]+-latest)", model):
        return False
    reasoning = params.get("reasoning")  # the Responses API's spelling
    effort = reasoning.get("effort") if isinstance(reasoning, Mapping) else params.get("reasoning_effort")
    reasons = generation("gpt", model) >= (5, 0) and effort not in (None, "none")
    return not (reasons or re.search(r"(openai|azure)/o\d\b", model))
