"""From a model's settings to its adapter. Importing this loads no SDK."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from samefacts.errors import ModelError
from samefacts.models.checks import check
from samefacts.models.endpoint import Endpoint, address, resolve, written_headers
from samefacts.models.interface import Adapter, BatchAdapter
from samefacts.models.providers import HOSTED
from samefacts.models.python_code import file_fingerprint
from samefacts.models.secrets import HIDDEN, looks_secret, public_url, seal, url_secrets
from samefacts.models.settings import FromEnvironment, ModelSettings

__all__ = [
    "after_run",
    "check",
    "default_concurrency",
    "has_batches",
    "identity",
    "open_adapter",
    "open_batch_adapter",
    "without_secrets",
]

_PYTHON_CONCURRENCY = 8


def identity(settings: ModelSettings, folder: Path) -> dict[str, Any]:
    """Return, as JSON values, everything about a model that can change its reply, and no secret."""
    common = {"provider": settings.provider, "model": settings.name, "version": settings.version}
    if settings.provider == "python":
        if settings.function:
            from samefacts.models.live_code import function_fingerprint

            return common | {"code": function_fingerprint(settings.function)}
        return common | {"code": file_fingerprint(settings.name, folder)}
    asked = common | {"params": settings.params, "structured_output": settings.structured_output}
    if settings.provider == "local":
        with _needs_package(settings):
            from samefacts.models.local.identity import local_identity

            return asked | dict(local_identity(settings, folder))
    if settings.provider not in HOSTED:
        return common
    url = public_url(address(settings) or "")
    login = " ".join(url_secrets(settings.base_url or "")).strip()
    access = {"api_key_env": settings.api_key_env, "login": login and seal(login, url)}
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
        from samefacts.models.live_code import keep_fingerprint

        keep_fingerprint(settings.function, asked_as["code"])


def without_secrets(settings: ModelSettings) -> dict[str, Any]:
    """Return the settings that the user gave, as JSON values fit to store and show."""
    stored = settings.model_dump(mode="json", exclude_defaults=True)
    for name, value in settings.headers.items():
        if isinstance(value, str) and looks_secret(name, value):
            stored["headers"][name] = HIDDEN
    return stored | {name: public_url(stored[name]) for name in ("base_url", "proxy") if name in stored}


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
            from samefacts.models.python_agent import PythonAdapter

            return PythonAdapter(settings, folder)
        if settings.provider == "local":
            from samefacts.models.local.adapter import LocalAdapter

            return LocalAdapter(settings, folder)
        if settings.provider not in HOSTED:
            raise ModelError(f"{settings.title} is not a model that can be asked.")
    endpoint = resolve(settings, folder)
    with _needs_package(settings), _connecting(settings, endpoint):
        match HOSTED[settings.provider].api:
            case "chat":
                from samefacts.models.chat import ChatAdapter

                return ChatAdapter(settings, endpoint)
            case "messages":
                from samefacts.models.messages import MessagesAdapter

                return MessagesAdapter(settings, endpoint)
            case "gemini":
                from samefacts.models.gemini import GeminiAdapter

                return GeminiAdapter(settings, endpoint)


def open_batch_adapter(settings: ModelSettings, folder: Path) -> BatchAdapter:
    """Make the adapter for a model's batch API.

    Raises:
        ModelError: The provider has no batch API here, or its key is missing.
    """
    if not has_batches(settings):
        raise ModelError(f"{settings.title}: only openai/ and anthropic/ models can be asked in batches.")
    endpoint = resolve(settings, folder)
    with _needs_package(settings), _connecting(settings, endpoint):
        if settings.provider == "openai":
            from samefacts.models.chat_batches import ChatBatches

            return ChatBatches(settings, endpoint)
        from samefacts.models.messages_batches import MessagesBatches

        return MessagesBatches(settings, endpoint)


@contextmanager
def _connecting(settings: ModelSettings, endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except (ModelError, ModuleNotFoundError):
        raise
    except Exception as error:  # each SDK and transport has its own classes
        cause = re.sub(r"//\S*@", "//", endpoint.redactor.error(str(error)))  # a proxy's login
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
