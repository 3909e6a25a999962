"""Finds the faults in a model's settings, with no key, no SDK and no call."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from samefacts.errors import Problem, suggestion
from samefacts.models.bodies import body_variables, leaves
from samefacts.models.endpoint import address, is_http_url, key_variable, rerouted_by, tls_context
from samefacts.models.providers import HOSTED, PROVIDERS, TOOLS_NEED_NO_REASONING, generation
from samefacts.models.python_code import locate
from samefacts.models.secrets import looks_secret
from samefacts.models.settings import FromEnvironment, ModelSettings

_HTTP_SETTINGS = ("api", "base_url", "api_key_env", "headers", "proxy", "ca_bundle")
_PROVIDER_KEYS = {name: provider.url_env for provider in HOSTED.values() for name in provider.key_envs}
_ROUTE_VARIABLES = {"proxy": "HTTPS_PROXY", "ca_bundle": "SSL_CERT_FILE"}

_JSON_VALUES = (str, int, float, dict, type(None))
_CREDENTIAL = re.compile(r"(^key|api.?key|access.?key|token|secret|password|authorization)$", re.I)

_PROMPT = "would replace the audit's own prompt or model"
_STREAM = "is not supported: each reply is read whole"
_FALLBACK = "would let another model answer"
_FORBIDDEN = {
    **dict.fromkeys(("model", "messages", "system", "contents", "systeminstruction", "prefill"), _PROMPT),
    **dict.fromkeys(("input", "instructions", "previousresponseid", "conversation"), _PROMPT),
    **dict.fromkeys(("background", "stream", "streamoptions"), _STREAM),
    **dict.fromkeys(("models", "route", "fallbacks"), _FALLBACK),
    **dict.fromkeys(("extrabody", "extraheaders", "httpoptions"), "is an SDK's option, not a provider's"),
    "apikey": "would be stored with the audit. Use `api_key_env`",
}
_CHOICES = ("n", "candidatecount")
_FORMATS = ("responseformat", "responseschema", "responsejsonschema", "responsemimetype")
_IGNORED_BY_OLLAMA = {
    "max_completion_tokens": "Use max_tokens.",
    "num_ctx": "Set OLLAMA_CONTEXT_LENGTH on the server.",
    "options": "Write temperature, top_p, seed and max_tokens directly under params.",
}


def check(
    settings: ModelSettings, folder: Path, *, verbatim: bool = False, tools: bool = False
) -> list[Problem]:
    """Return every fault in one entry of `models`. Each problem's key is relative to that entry.

    Args:
        settings: The entry.
        folder: The audit file's folder.
        verbatim: Whether the task sends no schema of ours, which leaves `params` free to hold one.
        tools: Whether the task has tools.
    """
    if settings.provider not in PROVIDERS or not settings.name:
        prefixes = [f"{name}/" for name in PROVIDERS]
        hint = suggestion(f"{settings.provider}/", prefixes) if settings.name else suggestion("", prefixes)
        message = f"{settings.model!r} is not a known provider, a slash and a model's name. {hint}"
        return [Problem(message, ("model",))]
    if settings.classes and settings.provider != "python":
        return [Problem("is only for a scikit-learn classifier.", ("classes",))]
    if settings.abilities.takes_body:
        return [
            *_service_problems(settings),
            *_address_problems(settings, folder),
            *_secret_problems(settings),
        ]
    if for_a_service := [name for name in ("url", "body") if getattr(settings, name) is not None]:
        hint = " A model's own address is its `base_url`." if "url" in for_a_service else ""
        return [Problem(f"is only for an http/ service.{hint}", (for_a_service[0],))]
    if settings.provider in HOSTED:
        return [
            *_address_problems(settings, folder),
            *_secret_problems(settings),
            *_param_problems(settings, verbatim),
            *_provider_problems(settings, tools),
        ]
    unused = _HTTP_SETTINGS if settings.provider == "local" else (*_HTTP_SETTINGS, "params")
    problems = [
        Problem(f"has no effect on a {settings.provider}/ model.", (name,))
        for name in unused
        if getattr(settings, name)
    ]
    if settings.provider == "python" and settings.function is None:
        try:
            locate(settings.name, folder)
        except LookupError as error:
            problems.append(Problem(str(error), ("model",)))
    return problems


def _service_problems(settings: ModelSettings) -> Iterator[Problem]:
    for name in ("api", "base_url", "params", "answers_as", "price", "tokens_per_minute"):
        if getattr(settings, name):
            yield Problem("has no effect on an http/ service, which takes a `url` and a `body`.", (name,))
    if not (settings.url and settings.body):
        yield Problem("needs a `url`, and the `body` to post to it.", ("model",))
    if "{{" in (settings.url or ""):
        yield Problem("is never a template. Put what varies by case in `body`.", ("url",))
    for place, value in leaves(settings.body):
        if not all(isinstance(key, str | int) for key in place) or not isinstance(value, _JSON_VALUES):
            yield Problem("cannot be sent as JSON. Put dates in quotes.", ("body", *place))
        elif isinstance(value, str) and value and "{{" not in value and _is_credential(place, value):
            message = "looks like a secret, and would be stored with every case. Write {env: VARIABLE}."
            yield Problem(message, ("body", *place))


def _is_credential(place: tuple[str | int, ...], value: str) -> bool:
    return bool(_CREDENTIAL.search(str(place[-1]))) or looks_secret("", value)


def _address_problems(settings: ModelSettings, folder: Path) -> Iterator[Problem]:
    for name in ("base_url", "url", "proxy"):
        if (url := getattr(settings, name)) is not None and not is_http_url(url):
            yield Problem("must be an address that starts with http:// or https://.", (name,))
    base_url = settings.base_url or ""
    if base_url.rstrip("/").endswith(("/chat/completions", "/responses", "/v1/messages")):
        yield Problem("must stop at the API's root, such as https://host/v1.", ("base_url",))
    if not (base_url or settings.abilities.takes_body):
        variable = HOSTED[settings.provider].url_env
        if (url := address(settings)) is None:
            yield Problem(f"needs a base_url, or the variable {variable}.", ("model",))
        elif not is_http_url(url):
            yield Problem(
                f"{variable} must hold an address that starts with http:// or https://.", ("model",)
            )
    if settings.ca_bundle:
        try:
            tls_context(settings.ca_bundle, folder)
        except (OSError, ValueError, RuntimeError) as error:
            causes: dict[type, str] = {FileNotFoundError: "does not exist", PermissionError: "cannot be read"}
            cause = causes.get(type(error), "is not a PEM certificate")
            yield Problem(f"{folder / settings.ca_bundle} {cause}.", ("ca_bundle",))


def _secret_problems(settings: ModelSettings) -> Iterator[Problem]:
    variables = {("body", *place): name for place, name in body_variables(settings.body).items()}
    if settings.api_key_env is not None:
        variables["api_key_env",] = settings.api_key_env
    for name, value in settings.headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            yield Problem("holds a name that is not a valid header.", ("headers",))
        elif isinstance(value, FromEnvironment):
            variables["headers", name] = value.env
        elif not (value.isascii() and value.isprintable()):
            yield Problem("must be one line of ASCII text.", ("headers", name))
    route = rerouted_by(settings)
    if route and not settings.api_key_env and (own := key_variable(settings)):
        variables[route,] = own
    for key, variable in variables.items():
        if not _is_variable(variable):  # not repeated here: it may be the key itself
            message = "must be the name of an environment variable, such as HOUSE_KEY, not the secret itself."
            yield Problem(message, key)
        elif route and variable.upper() in _PROVIDER_KEYS:
            instead = _ROUTE_VARIABLES.get(route, _PROVIDER_KEYS[variable.upper()])
            either = "Put" if route == "url" else f"Set {instead} in place of {route}, or put"
            yield Problem(
                f"{variable} is a provider's own key, which is never sent where a file names a {route}. "
                f"{either} the key in another variable and name that one "
                "in api_key_env.",
                key,
            )


def _is_variable(name: str) -> bool:
    """Many keys would pass as names, so a variable that is not set must look like one."""
    in_capitals = re.fullmatch(r"[A-Z_][A-Z\d_]*", name) and not re.search(r"(?=[A-Z]*\d)[A-Z\d]{16}", name)
    return bool(in_capitals) or (name.isidentifier() and name in os.environ)


def _param_problems(settings: ModelSettings, verbatim: bool) -> Iterator[Problem]:
    sends_schema = settings.structured_output != "none" and not verbatim
    for name, value in settings.params.items():
        plain = name.replace("_", "").lower()  # Gemini takes both spellings
        is_format = plain in _FORMATS or (plain in ("outputconfig", "text") and "format" in _mapping(value))
        key = ("params", name)
        if plain in _FORBIDDEN and value:
            yield Problem(f"{_FORBIDDEN[plain]}.", key)
        elif plain in _CHOICES and value != 1:
            yield Problem("must be 1: only the first of several replies would be read.", key)
        elif is_format and sends_schema:
            yield Problem("clashes with the reply's schema. To send yours, set structured_output: none.", key)
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError):
            yield Problem("cannot be sent as JSON. Put dates in quotes.", key)


def _provider_problems(settings: ModelSettings, tools: bool) -> Iterator[Problem]:
    if settings.api and HOSTED[settings.provider].api != "chat":
        yield Problem(f"chooses between OpenAI's APIs, which {settings.provider}/ does not speak.", ("api",))
    if settings.provider == "anthropic" and settings.structured_output == "json":
        yield Problem("Anthropic has no plain JSON mode. Choose schema or none.", ("structured_output",))
    if settings.provider == "openai" and (tools or settings.params.get("tools")) and _rejects_tools(settings):
        yield Problem(TOOLS_NEED_NO_REASONING, ("model",) if tools else ("params", "tools"))
    if settings.provider == "ollama":
        for name in sorted(_IGNORED_BY_OLLAMA.keys() & settings.params.keys()):
            yield Problem(f"Ollama would silently ignore this. {_IGNORED_BY_OLLAMA[name]}", ("params", name))
    if settings.provider == "openrouter" and "provider" in settings.params:
        routing = _mapping(settings.params["provider"])
        hosts = routing.get("order", routing.get("only", ["the maker's"]))
        if not routing or not isinstance(hosts, list) or len(hosts) != 1 or routing.get("allow_fallbacks"):
            message = "must name one host and allow no fallback, as in {order: [deepinfra]}."
            yield Problem(message, ("params", "provider"))


def _rejects_tools(settings: ModelSettings) -> bool:
    """Only at OpenAI itself: a gateway may pass the call on to the Responses API."""
    version = generation("gpt", settings.name)
    effort = settings.params.get("reasoning_effort", "medium" if version >= (5, 6) else "none")
    on_chat = settings.api != "responses" and address(settings) == HOSTED["openai"].url
    return version >= (5, 4) and effort != "none" and on_chat


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}
