"""Keeps keys out of everything that is stored or shown."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit, urlunsplit

from pydantic.alias_generators import to_snake

from samefacts.models.providers import HOSTED

HIDDEN = "[hidden]"
_SHORTEST_KEY = 6

_SECRET_NAME = re.compile(
    r"auth|key|token|secret|passw|pwd|credential|cookie|session|signature|jwt|bearer|^sig$|^code$", re.I
)
_SECRET_VALUE = re.compile(
    r"^(bearer|basic|token) |^(sk|pk|rk)[-_]|^eyJ|^AIza|(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{24}", re.I
)
_WORD = re.compile(r"[A-Za-z][a-z]{0,14}|[A-Z]{1,15}|\d{1,7}|\w{0,3}")
_MARK = re.compile(r"\[hidden(:[\da-f]{8})?\]")
_PLAIN_URL_PART = re.compile(
    r"|v\d{1,2}(alpha|beta)?\d?|api|openai|anthropic|gemini|deployments|api-version=([\d-]{1,10}|v1)?(-?preview)?"
)
# What the SDKs of OpenAI, Anthropic and Google name, and OpenRouter's `provider`, less the identifiers and
# labels, which hold any text that a gateway wants.
NAMED_PARAMS = frozenset(
    """
    audio audio_timestamp cache_control candidate_count enable_enhanced_civic_answers frequency_penalty
    function_call functions inference_geo logit_bias logprobs max_completion_tokens max_output_tokens
    max_tokens media_resolution modalities moderation n output_config parallel_tool_calls prediction
    presence_penalty prompt_cache_options prompt_cache_retention provider reasoning_effort response_format
    response_json_schema response_logprobs response_mime_type response_modalities response_schema
    safety_settings seed service_tier speed stop stop_sequences store stream temperature thinking
    thinking_config tool_choice tool_config tools top_k top_logprobs top_p verbosity web_search_options
    include max_tool_calls reasoning text truncation
    """.split()  # noqa: SIM905
)


def looks_secret(name: str, value: str) -> bool:
    """Tell whether a header or query parameter written out in a file seems to be a credential."""
    return bool(_SECRET_NAME.search(name) or _SECRET_VALUE.search(value))


@cache
def seal(secret: str, salt: str) -> str:
    """Return a mark that changes with a secret, and is too slow and short to give it back."""
    given = secret.encode(errors="replace")
    return hashlib.scrypt(given, salt=salt.encode(), n=2**14, r=8, p=1, dklen=4).hex()


def url_secrets(url: str) -> list[str]:
    """Return the credentials written into an address."""
    parts = urlsplit(url)
    in_query = [value for name, value in parse_qsl(parts.query) if looks_secret(name, value)]
    return [unquote(parts.password or parts.username or ""), *in_query]


def public_url(url: str) -> str:
    """Return an address as a model's identity has it: without what is plainly a credential."""
    parts = urlsplit(url)
    query = [pair for pair in parse_qsl(parts.query) if not looks_secret(*pair)]
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query=urlencode(query)).geturl()


def mark(value: object) -> str:
    """Return what is stored and shown in place of a value that could be a key."""
    if isinstance(value, str) and _MARK.fullmatch(value):
        return value
    return f"[hidden:{seal(repr(value), 'samefacts')}]"


def shown_url(url: str) -> str:
    """Return an address without its login, and with a mark for each part that could be a key."""

    def shown(text: str, separator: str) -> str:
        return separator.join(p if _PLAIN_URL_PART.fullmatch(p) else mark(p) for p in text.split(separator))

    scheme, host, path, query, _ = urlsplit(url)
    return urlunsplit((scheme, host.rpartition("@")[2], shown(path, "/"), shown(query, "&"), ""))


def without_login(text: str) -> str:
    """Return an error's text without the login of any address in it, such as a proxy's."""
    return re.sub(r"//\S*@", "//", text)


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def shown_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return `params` with a mark for each that no SDK names, and for each key inside the rest."""

    def shown(name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: shown(name if name == "headers" else str(key), part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return [shown(name, part) for part in value]
        # A tool that runs on another server comes with its address and its key.
        hide = isinstance(value, str) and (name.endswith(("headers", "url")) or looks_secret(name, value))
        return mark(value) if hide else value

    return {
        name: shown(name, value) if to_snake(name) in NAMED_PARAMS else mark(value)
        for name, value in params.items()
    }


def shown_settings(settings: Any) -> Any:
    """Return an audit's settings, or a part of them, with each hosted model's entry as it is stored."""
    if isinstance(settings, list):
        return list(map(shown_settings, settings))
    if not isinstance(settings, dict):
        return settings
    if isinstance(name := settings.get("model"), str) and name.partition("/")[0] in HOSTED:
        return _shown_entry(settings)
    return {key: shown_settings(part) for key, part in settings.items()}


def shown_identity(identity: Mapping[str, Any]) -> dict[str, Any]:
    return _shown_entry(identity) if identity.get("provider") in HOSTED else dict(identity)


def _shown_entry(entry: Mapping[str, Any]) -> dict[str, Any]:
    shown = dict(entry)
    for name, part in entry.items():
        if part and name in ("address", "base_url", "url", "proxy"):
            shown[name] = shown_url(part)
        elif name == "params":
            shown[name] = shown_params(part)
        elif name == "headers":
            shown[name] = {
                key: mark(value) if isinstance(value, str) else value for key, value in part.items()
            }
    return shown


def possible_secrets(url: str, params: Mapping[str, Any]) -> list[str]:
    """Return each text in an address or in `params` that is never shown."""
    parts = urlsplit(url)
    pieces = [
        p for p in (*parts.path.split("/"), *parts.query.split("&")) if not _PLAIN_URL_PART.fullmatch(p)
    ]
    pieces += [piece.partition("=")[2] for piece in pieces]
    return [*map(unquote, pieces), *{*_texts(params)} - {*_texts(shown_params(params))}]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(part)


class Redactor:
    """Hides secrets in what a server sends back, however JSON or a URL has escaped them.

    Args:
        secrets: Credentials.
        possible: Values that could be one, such as any header's.
    """

    def __init__(self, secrets: Iterable[str], possible: Iterable[str] = ()) -> None:
        # "Bearer abc" may come back as "abc".
        known = {form for secret in secrets if secret.strip() for form in (secret, secret.split()[-1])}
        others = {value for value in possible if len(value) >= _SHORTEST_KEY}
        self._in_errors = _pattern(known | others)
        # A reply may hold a word like "none" or "retail" innocently, and it is evidence.
        self._in_replies = _pattern(
            {secret for secret in known if not _is_ordinary(secret)} | {v for v in others if not _is_words(v)}
        )

    def reply(self, text: str) -> str:
        return self._in_replies.sub(HIDDEN, text) if self._in_replies else text

    def error(self, text: str) -> str:
        return self._in_errors.sub(HIDDEN, text) if self._in_errors else text


def _is_ordinary(secret: str) -> bool:
    """Tell whether a value is a few words or small numbers, as a tenant or a region is."""
    return len(secret) < 24 and _is_words(secret)


def _is_words(text: str) -> bool:
    return all(map(_WORD.fullmatch, re.split(r"[\W_]", text)))


def _pattern(secrets: set[str]) -> re.Pattern[str] | None:
    def spellings(secret: str) -> str:
        body = "".join(
            char if char.isalnum() else rf"(?:\\*{re.escape(char)}|(?i:\\+u{ord(char):04x}|%{ord(char):02x}))"
            for char in secret
        )
        return rf"\b{body}\b" if _is_ordinary(secret) else body

    longest_first = sorted(secrets, key=len, reverse=True)
    return re.compile("|".join(map(spellings, longest_first))) if secrets else None


def environment_secrets(environment: Mapping[str, str]) -> list[str]:
    """Return the values of variables named like credentials, any of which a user's code might repeat."""
    named = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)S?(_|$)", re.I)
    values = [value for name, value in environment.items() if named.search(name)]
    return [
        value for value in values if len(value) >= (16 if value.isalpha() else 8)
    ]  # not SORT_KEY=decision
