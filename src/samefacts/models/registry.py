"""From a model's settings to its adapter. Importing this loads no SDK."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from samefacts.errors import ModelError
from samefacts.models.checks import check
from samefacts.models.endpoint import (
    Access,
    Endpoint,
    address,
    host,
    resolve,
    sent_variables,
    written_headers,
)
from samefacts.models.interface import Adapter, BatchAdapter, Reply, StopReason
from samefacts.models.providers import HOSTED
from samefacts.models.python_code import file_fingerprint, function_fingerprint, keep_fingerprint, locate
from samefacts.models.secrets import (
    host_of,
    looks_secret,
    public_url,
    seal,
    shown_settings,
    url_secrets,
    without_login,
)
from samefacts.models.settings import FromEnvironment, ModelSettings

if TYPE_CHECKING:
    from samefacts.models.hosted import HostedAdapter

__all__ = [
    "after_run",
    "check",
    "default_concurrency",
    "has_batches",
    "host",
    "identity",
    "open_adapter",
    "open_batch_adapter",
    "reads",
    "reply_advice",
    "reread",
    "without_secrets",
]

_PYTHON_CONCURRENCY = 8


def identity(settings: ModelSettings, folder: Path) -> dict[str, Any]:
    """Return, as JSON values, everything about a model that can change its reply.

    Its address, headers and params may hold a key, so store and show it only through `Keys`.
    """
    common = {"provider": settings.provider, "model": settings.name, "version": settings.version}
    if settings.provider == "python":
        if settings.classes:
            common["classes"] = str(settings.classes)
        if settings.function:
            return common | {"code": function_fingerprint(settings)}
        return common | {"code": file_fingerprint(settings.name, folder)}
    asked = common | {"params": settings.params, "structured_output": settings.structured_output}
    if settings.provider == "local":
        with _needs_package(settings):
            from samefacts.models.local.identity import local_identity

            return asked | dict(local_identity(settings, folder))
    if settings.provider not in HOSTED:
        return common
    url = public_url(address(settings) or "")
    login = " ".join(url_secrets(settings.base_url or settings.url or "")).strip()
    access = {"api_key_env": settings.api_key_env, "login": login and seal(login, url)}
    access["api"] = None if settings.api == "chat" else settings.api
    given = {name: value for name, value in access.items() if value}
    return asked | {"address": url, "headers": _header_marks(settings, url)} | given


def _header_marks(settings: ModelSettings, url: str) -> dict[str, str]:
    """Any header may choose a tenant or a model. Only a key from the environment may change freely."""
    marks = {
        name: value for name, value in written_headers(settings).items() if not looks_secret(name, value)
    }
    for name, value in settings.headers.items():
        if isinstance(value, FromEnvironment):
            held = os.environ.get(value.env, "").strip()
            is_key = not held or looks_secret(f"{name} {value.env}", held)
            marks[name.lower()] = f"${value.env}" if is_key else f"${value.env} {seal(held, url)}"
        elif name.lower() not in marks:
            marks[name.lower()] = seal(value, url)
    return marks


def after_run(settings: ModelSettings, asked_as: Mapping[str, Any]) -> None:
    """Let a live function keep its identity, whatever the run did to its own state."""
    if settings.function:
        keep_fingerprint(settings, asked_as["code"])


def without_secrets(settings: ModelSettings) -> dict[str, Any]:
    """Return the settings that the user gave, as JSON values fit to store and show."""
    stored: dict[str, Any] = shown_settings(settings.model_dump(mode="json", exclude_defaults=True))
    return stored


def reads(settings: ModelSettings, folder: Path) -> list[Access]:
    """List each environment variable and file that an entry reads, with where it goes."""
    if settings.provider in HOSTED:
        proxy = host_of(settings.proxy) if settings.proxy else None
        sent = [Access("variable", name, host(settings), proxy) for name in sent_variables(settings)]
        return sent + ([Access("file", str(folder / settings.ca_bundle))] if settings.ca_bundle else [])
    if settings.provider == "python" and not settings.function:
        with suppress(LookupError):
            return [Access("file", str(locate(settings.name, folder)[1]))]
    return []


def reread(settings: ModelSettings, key: str, raw: str) -> Reply | None:
    """Read a hosted model's raw reply as its adapter did, with no client. None if it holds no reply."""
    reply = _hosted_adapter(settings).read_body(key, raw) if settings.provider in HOSTED else None
    return reply if isinstance(reply, Reply) else None


def reply_advice(settings: ModelSettings, reply: Reply) -> str:
    """Say what to try, if anything is known, when replies such as this one hold no decision."""
    if settings.provider != "anthropic":
        return ""
    if reply.outcome is StopReason.REFUSED and '"reasoning_extraction"' in (reply.raw or ""):
        return (
            "Claude took the prompt as a request for its inner reasoning. Ask only for a short explanation."
        )
    sends_schema = settings.structured_output == "schema" and address(settings) != HOSTED["anthropic"].url
    if reply.outcome is StopReason.COMPLETE and sends_schema:
        return (
            "Some servers, such as llama-server, ignore the reply's schema on their Messages route. "
            "Name the model openai/NAME, with a base_url that ends in /v1."
        )
    return ""


def default_concurrency(settings: ModelSettings) -> int:
    """Return the most `answer` calls to run at once: the user's figure, else one that suits the provider."""
    if settings.concurrency:
        return settings.concurrency
    if settings.provider in HOSTED:
        return HOSTED[settings.provider].concurrency
    return _PYTHON_CONCURRENCY if settings.provider == "python" else 1


def has_batches(settings: ModelSettings) -> bool:
    return settings.provider in HOSTED and HOSTED[settings.provider].has_batches


def open_adapter(settings: ModelSettings, folder: Path) -> Adapter:
    """Make a model's adapter, without calling the model.

    Raises:
        ModelError: A key, a package or the user's function is missing.
    """
    with _needs_package(settings):
        if settings.provider == "python":
            from samefacts.models.python_agent import open_python_model

            return open_python_model(settings, folder)
        if settings.provider == "local":
            from samefacts.models.local.adapter import LocalAdapter

            return LocalAdapter(settings, folder)
        if settings.provider not in HOSTED:
            raise ModelError(f"{settings.title} is not a model that can be asked.")
    return _connect(settings, folder)


def _connect(settings: ModelSettings, folder: Path) -> "HostedAdapter":
    endpoint = resolve(settings, folder)
    with _needs_package(settings), _connecting(settings, endpoint):
        return _hosted_adapter(settings)(settings, endpoint)


def _hosted_adapter(settings: ModelSettings) -> type["HostedAdapter"]:
    match settings.api or HOSTED[settings.provider].api:
        case "service":
            from samefacts.models.service import ServiceAdapter

            return ServiceAdapter
        case "responses":
            from samefacts.models.responses import ResponsesAdapter

            return ResponsesAdapter
        case "chat":
            from samefacts.models.chat import ChatAdapter

            return ChatAdapter
        case "messages":
            from samefacts.models.messages import MessagesAdapter

            return MessagesAdapter
        case "gemini":
            from samefacts.models.gemini import GeminiAdapter

            return GeminiAdapter


def open_batch_adapter(settings: ModelSettings, folder: Path) -> BatchAdapter:
    """Make the adapter for a model's batch API.

    Raises:
        ModelError: The provider has no batch API here, or its key is missing.
    """
    if not has_batches(settings):
        raise ModelError(f"{settings.title}: only openai/ and anthropic/ models can be asked in batches.")
    live = _connect(settings, folder)
    if settings.provider == "openai":
        from samefacts.models.chat_batches import ChatBatches

        return ChatBatches(live)
    from samefacts.models.messages_batches import MessagesBatches

    return MessagesBatches(live)


@contextmanager
def _connecting(settings: ModelSettings, endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except (ModelError, ModuleNotFoundError):
        raise
    except Exception as error:  # Google's SDK and each HTTP library has its own classes
        cause = without_login(endpoint.redactor.error(str(error)))
        raise ModelError(
            f"{settings.title}: no connection can be set up: {cause}. Check its address, `proxy` and "
            "`headers`, and the variables HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and SSL_CERT_FILE."
        ) from None


@contextmanager
def _needs_package(settings: ModelSettings) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        extra = "[local]" if settings.provider == "local" else ""
        advice = f"Run pip install '.{extra}' in the clone."
        raise ModelError(f"{settings.title} needs the package {error.name}. {advice}") from error
