"""What every adapter over HTTP shares: the connection, the time limit, and reading what comes back."""

import asyncio
import json
import re
import ssl
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from aiohttp import ClientError
from pydantic_core import PydanticSerializationError

from samefacts.models.connection import Connection, Response
from samefacts.models.endpoint import Endpoint
from samefacts.models.failures import ProviderError
from samefacts.models.interface import Failure, FailureKind, Reply, Request, Usage
from samefacts.models.secrets import without_login
from samefacts.models.settings import ModelSettings

_CACHE_HEADERS = {"x-cache", "cf-aig-cache-status", "helicone-cache", "x-portkey-cache-status"}
_FALLBACKS_HEADER = "x-litellm-attempted-fallbacks"
_LONGEST_MESSAGE = 600
_MOST_TOKENS = 20_000_000


def _is_from_cache(headers: Mapping[str, str]) -> bool:
    """Tell whether a gateway says that its cache answered. LiteLLM names its cache key only then."""
    said = [value.lower() for name, value in headers.items() if name.lower() in _CACHE_HEADERS]
    return "hit" in " ".join(said) or bool(headers.get("x-litellm-cache-key"))


def name_of(value: object) -> str | None:
    return text_of(value) or None


def text_of(value: object) -> str:
    """Return a reply's text, without the lone surrogates that JSON allows and UTF-8 does not."""
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value)
    return value if value.isascii() else value.encode(errors="replace").decode()


def usage_of(*, input: object, output: object, cache_read: object, cache_write: object = 0) -> Usage | None:
    """Return a server's token counts, or None if one of them cannot be a count."""
    given = (input or 0, output or 0, cache_read or 0, cache_write or 0)
    counts = [int(count) for count in given if isinstance(count, int | float) and 0 <= count <= _MOST_TOKENS]
    return Usage(*counts) if len(counts) == len(given) else None


class HostedAdapter(ABC):
    """Sends one request a call. A subclass says how to write and read one.

    Attributes:
        path: Where requests are posted, under the endpoint's address.
        headers: What the provider's API needs besides a key.
    """

    batch_size = 1
    path: ClassVar[str] = ""
    headers: ClassVar[Mapping[str, str]] = {}

    def __init__(self, settings: ModelSettings, endpoint: Endpoint) -> None:
        self.settings = settings
        self.endpoint = endpoint
        self.connection = Connection(endpoint, self.headers)

    @abstractmethod
    def body(self, request: Request) -> dict[str, Any]:
        """Write the request."""

    @staticmethod
    @abstractmethod
    def parse(key: str, body: dict[str, Any], raw: str) -> Reply | ProviderError:
        """Read a successful response. A body of another shape may raise a lookup or type error."""

    def url(self, path: str) -> str:
        return self.endpoint.url.rstrip("/") + path if path else self.endpoint.url

    def send(self, body: dict[str, Any]) -> Awaitable[Response]:
        return self.connection.post(self.url(self.path), body)

    async def close(self) -> None:
        await self.connection.close()

    async def answer(self, requests: Sequence[Request]) -> AsyncIterator[Reply | Failure]:
        for request in requests:
            sent = await self.attempt(request.key, self.send(self.body(request)), self.settings.timeout)
            if isinstance(sent, Failure):
                yield sent
            else:
                yield self.read(request.key, sent.status, sent.text, sent.headers)

    async def attempt(self, key: str, request: Awaitable[Response], seconds: float) -> Response | Failure:
        """Return the server's response, whatever its status, or say why there was none."""
        try:
            async with asyncio.timeout(seconds):
                return await request
        except TimeoutError:
            return Failure(
                key, FailureKind.TRANSIENT, f"No reply within {seconds:g} seconds.", timed_out=True
            )
        except (ClientError, OSError) as error:
            return self._unreachable(key, error)
        except (UnicodeError, PydanticSerializationError):
            return Failure(key, FailureKind.CALL, "The prompt or reply is not valid text.")
        except (ValueError, TypeError) as error:
            return self._failure(key, FailureKind.FATAL, "The request could not be written.", str(error))
        except Exception as error:  # a reply that is not HTTP, or that Google's SDK cannot read
            return self._unreachable(key, error)

    def read(self, key: str, status: int, text: str, headers: Mapping[str, str]) -> Reply | Failure:
        """Turn one response, live or from a batch, into a reply or a failure."""
        redactor = self.endpoint.redactor
        result = self.read_body(key, redactor.reply(text)) if status < 300 else None
        if isinstance(result, Reply):
            cached, fell_back = _is_from_cache(headers), headers.get(_FALLBACKS_HEADER, "0") != "0"
            return replace(result, cached=cached, fell_back=fell_back) if cached or fell_back else result
        if result is None and status < 300:
            message = f"{self.endpoint.shown} sent something other than a model's reply."
            return self._failure(key, FailureKind.TRANSIENT, message, text)
        error = replace(result, headers=headers) if result else ProviderError.read(status, text, headers)
        if error.outcome:
            return Reply(key, error.outcome, "", raw=redactor.error(text))
        return self.failure(key, error)

    @classmethod
    def read_body(cls, key: str, raw: str) -> Reply | ProviderError | None:
        """Read the body of a 200, which may hold an error. None if it has another shape."""
        try:
            body = json.loads(raw)
            return ProviderError.read(200, raw, {}) if body.get("error") else cls.parse(key, body, raw)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None

    def failure(self, key: str, error: ProviderError) -> Failure:
        code = f" ({self.endpoint.redactor.error(error.code)})" if error.code else ""
        message = f"HTTP {error.status}{code} from {self.endpoint.shown}. {self.advice(error)}"
        failure = self._failure(key, error.kind, message, error.message)
        return replace(failure, retry_after=error.retry_after, unexplained=error.is_unexplained)

    def advice(self, error: ProviderError) -> str:
        """Say what the user can do about an error."""
        said = error.message.lower()
        if error.is_crowded:
            return "The server's context is full. Lower `concurrency`, or start the server with a larger one."
        if error.is_too_long:
            return "The prompt is too long for this model."
        if error.kind is not FailureKind.FATAL:
            return ""
        if error.is_blocked:
            return "The provider has blocked the whole account or resource. Ask it to lift the block."
        if error.is_out_of_money:
            return "The account's quota or credit is spent."
        if error.status < 400:
            return "Redirects are not followed, since the key would go with them. Give the final address."
        if error.status == 407:
            return "Check the proxy's login."
        if error.status == 401 or "api key" in said:
            return f"Check {self._key_source().rstrip(',')}."
        if error.status == 403:
            return f"Check that {self._key_source()} may use this model, from this network."
        if error.status in (404, 405):
            return "Check the model's name and the address."
        about_schema = any(word in said for word in ("response_format", "schema", "output_config", "grammar"))
        if about_schema and self.settings.structured_output != "none" and "tool" not in said:
            return (
                "If this server cannot enforce the reply's schema, set `structured_output` to json or none."
            )
        if named := [
            name for name in self.settings.params if re.search(rf"\b{re.escape(name.lower())}\b", said)
        ]:
            return f"The server's error names '{named[0]}'. Check this model's `params`."
        about_params = self.settings.params and ("param" in said or "tool" in said)
        return "Check this model's `params`." if about_params else ""

    def _key_source(self) -> str:
        if self.endpoint.key_env:
            return f"the key in {self.endpoint.key_env}"
        return "the key, which belongs in `headers` or in the variable that `api_key_env` names,"

    def _unreachable(self, key: str, error: BaseException) -> Failure:
        while (cause := error.__cause__) and not isinstance(error, OSError):
            error = cause
        # The system's own errors cannot quote the prompt. A transport's may quote what the server sent.
        reason = self._safe(str(error)) if isinstance(error, OSError) else ""
        message = f"Could not reach {self.endpoint.shown}: {reason or type(error).__name__}"
        if isinstance(error, ssl.SSLCertVerificationError):
            advice = "If a private authority signed its certificate, name that authority in `ca_bundle`."
            if any(fault in reason for fault in ("mismatch", "expired")):
                advice = "Its certificate has expired or is for another host."
            return Failure(key, FailureKind.FATAL, f"{message} {advice}")
        return self._failure(key, FailureKind.TRANSIENT, message, "" if reason else without_login(str(error)))

    def _failure(self, key: str, kind: FailureKind, message: str, detail: str) -> Failure:
        """Keep our own words apart from those of a server or SDK, which may quote the prompt."""
        return Failure(key, kind, message.strip(), detail=self._safe(detail))

    def _safe(self, message: str) -> str:
        """Hide secrets before shortening, so that half of one is never left."""
        hidden = self.endpoint.redactor.error(message)[:_LONGEST_MESSAGE]
        return "".join(char if char.isprintable() else " " for char in hidden)
