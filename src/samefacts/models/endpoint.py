"""Where a hosted model's requests go, and the headers that go with them."""

import os
import re
import ssl
from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from samefacts.errors import ModelError
from samefacts.models.bodies import Place, body_variables
from samefacts.models.providers import HOSTED
from samefacts.models.secrets import Redactor, host_of, looks_secret, possible_secrets, shown_url, url_secrets
from samefacts.models.settings import FromEnvironment, ModelSettings

_OLLAMA_PORT = 11434


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """Everything needed to reach one model.

    Attributes:
        url: The address, without credentials or query.
        shown: The same as messages give it, without any part that could be a key.
        query: The query that the address came with, sent with every request.
        key_env: The variable that the key came from, if any.
        in_body: The secrets that go into a service's body, by their places.
    """

    url: str = field(repr=False)
    shown: str
    query: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    proxy: str | None = field(repr=False)
    tls: ssl.SSLContext | None
    key_env: str | None
    in_body: dict[Place, str] = field(repr=False)
    redactor: Redactor


@dataclass(frozen=True)
class Access:
    """An environment variable or a file that a model's entry reads.

    Attributes:
        host: Where its value is sent, or None if it stays on this machine.
        proxy: The host of the entry's own proxy, which the value passes through.
    """

    kind: Literal["variable", "file"]
    name: str
    host: str | None = None
    proxy: str | None = None


def rerouted_by(settings: ModelSettings) -> str | None:
    """Name the setting, if any, by which the file chooses who can read a request."""
    return next((name for name in ("base_url", "url", "proxy", "ca_bundle") if getattr(settings, name)), None)


def host(settings: ModelSettings) -> str | None:
    """Return where a model's prompts go, or None if it is not reached over HTTP."""
    url = address(settings) if settings.provider in HOSTED else None
    return host_of(url) if url and is_http_url(url) else None


def sent_variables(settings: ModelSettings) -> list[str]:
    """Return the environment variables whose values go with each of a hosted model's requests."""
    provider = HOSTED[settings.provider]
    ambient = () if rerouted_by(settings) else (*provider.header_envs.values(), provider.headers_env)
    names = (
        key_variable(settings),
        *(value.env for value in settings.headers.values() if isinstance(value, FromEnvironment)),
        *body_variables(settings.body).values(),
        *(name for name in ambient if name and os.environ.get(name)),
    )
    return [name for name in dict.fromkeys(names) if name]


def address(settings: ModelSettings) -> str | None:
    """Return the address from the file, else from the environment, else the provider's own."""
    provider = HOSTED[settings.provider]
    if provider.api == "service":
        return settings.url
    url = settings.base_url or os.environ.get(provider.url_env, "").strip() or provider.url
    if url is None:
        return None
    if settings.provider == "ollama" and "://" not in url:  # OLLAMA_HOST is often a bare host
        url = f"http://{url}" if ":" in url else f"http://{url}:{_OLLAMA_PORT}"
    if not is_http_url(url):
        return url
    parts = urlsplit(url)
    path = parts.path.rstrip("/") or provider.path
    if provider.api == "messages":
        path = path.removesuffix("/v1")  # the adapter's path has it
    return parts._replace(path=path).geturl()


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            parts.scheme in ("http", "https")
            and bool(parts.hostname)
            and parts.port != 0
            and not re.search(r"\s", parts.hostname or "")
            and url.isprintable()
        )
    except ValueError:
        return False


def written_headers(settings: ModelSettings) -> dict[str, str]:
    """Return the headers written in the file and, unless it reroutes them, those in the SDK's variable."""
    variable = HOSTED[settings.provider].headers_env
    lines = os.environ.get(variable, "").splitlines() if variable and not rerouted_by(settings) else []
    ambient = {name: value for name, colon, value in (line.partition(":") for line in lines) if colon}
    given = {name: value for name, value in settings.headers.items() if isinstance(value, str)}
    return {name.strip().lower(): value.strip() for name, value in (ambient | given).items()}


def tls_context(ca_bundle: str, folder: Path) -> ssl.SSLContext:
    """Trust a private authority, as well as the system's own."""
    context = ssl.create_default_context()
    context.load_verify_locations(folder / Path(ca_bundle).expanduser())
    return context


def resolve(settings: ModelSettings, folder: Path) -> Endpoint:
    """Read a model's secrets from the environment.

    Raises:
        ModelError: The address or a secret is missing.
    """
    provider = HOSTED[settings.provider]
    url = address(settings)
    if url is None or not is_http_url(url):
        raise ModelError(f"{settings.title}: set {provider.url_env} or base_url to an http or https address.")
    parts = urlsplit(url)
    written = written_headers(settings)
    secret = {
        name.lower(): _read_secret(value.env, settings)
        for name, value in settings.headers.items()
        if isinstance(value, FromEnvironment)
    }
    if parts.username:
        login = unquote(f"{parts.username}:{parts.password or ''}")
        secret.setdefault("authorization", f"Basic {b64encode(login.encode()).decode()}")
    key_env = key_variable(settings)
    if key_env:
        key = _read_secret(key_env, settings)
        secret[provider.key_header] = f"Bearer {key}" if provider.key_header == "authorization" else key
    account = {} if rerouted_by(settings) else provider.header_envs
    in_body = {place: _read_secret(name, settings) for place, name in body_variables(settings.body).items()}
    secrets = [
        *in_body.values(),
        *secret.values(),
        *(value for name, value in written.items() if looks_secret(name, value)),
        *url_secrets(url),
        *url_secrets(settings.proxy or ""),
    ]
    # A gateway's path or header may name the model, and so may each reply.
    possible = [*written.values(), *possible_secrets(url, settings.params)]
    plain = parts._replace(netloc=host_of(url), query="", fragment="").geturl()
    return Endpoint(
        url=plain,
        shown=shown_url(plain),
        query=parts.query,
        headers={name: os.environ[env] for name, env in account.items() if os.environ.get(env)}
        | written
        | secret,
        proxy=settings.proxy,
        tls=tls_context(settings.ca_bundle, folder) if settings.ca_bundle else None,
        key_env=key_env,
        in_body=in_body,
        redactor=Redactor(secrets, (value for value in possible if value not in settings.name)),
    )


def key_variable(settings: ModelSettings) -> str | None:
    """Name the variable that holds the key, if any. The provider's own never goes to a `base_url`."""
    provider, url = HOSTED[settings.provider], address(settings)
    given = {*written_headers(settings), *map(str.lower, settings.headers)}
    if url and is_http_url(url) and urlsplit(url).username:
        given.add("authorization")
    if provider.key_header in given:
        return None
    if settings.api_key_env or settings.base_url:
        return settings.api_key_env
    found = next((name for name in provider.key_envs if os.environ.get(name)), None)
    # A server named by OPENAI_BASE_URL and the like may need no key; a provider's own always does.
    needs_key = provider.key_envs and provider.url in (url, None)
    return found or (provider.key_envs[0] if needs_key else None)


def _read_secret(variable: str, settings: ModelSettings) -> str:
    value = os.environ.get(variable, "").strip()
    if not value:
        raise ModelError(f"{settings.title} needs the environment variable {variable}, which is not set.")
    if not (value.isascii() and value.isprintable()):
        raise ModelError(f"{settings.title}: {variable} holds a character that cannot be sent in a header.")
    return value
