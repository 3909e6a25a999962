"""Sorts a provider's errors by what the engine should do about them."""

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

from samefacts.models.interface import FailureKind, StopReason

# Codes of OpenAI and Anthropic, and the name of Gemini's daily quotas.
_OUT_OF_MONEY = re.compile(
    r"insufficient_quota|credit_balance_exhausted|spend_limit_(exceeded|reached)|usage_limit_exceeded|PerDay"
)
_PROMPT_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size_error|prompt is too long|maximum context length"
    r"|input token count.*exceeds",
    re.I,
)
_OUTPUT_LIMIT = re.compile(r"model output limit was reached", re.I)
# llama-server's slots share one context, so fewer calls at once may fit.
_CONTEXT_IS_FULL = re.compile(r"context size has been exceeded", re.I)
# Azure cites its content policy when it turns away every call to a resource.
_ACCOUNT_BLOCKED = re.compile(
    r"(resource|subscription|account) (has been|is|was) (temporarily )?blocked", re.I
)
_FILTER_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
_FILTER_WORDS = re.compile(
    r"content[ _-]?(filter|polic|management|moderation|safety)|ResponsibleAI|guardrail|data_?inspection"
    r"|(prohibited|inappropriate|sensitive|unsafe)[ _]content|content exists risk|flagged|usage polic",
    re.I,
)
_ABOUT_THE_SETUP = re.compile(
    r"param|argument|\bfield|extra inputs|(un|not )support|schema|_format|\bkey|token|auth|credential"
    r"|permission|account|organi[sz]ation|billing|credit|model (name|id)|(invalid|unknown) model",
    re.I,
)
_REFUSALS = (400, 403, 422, 451)
# An error inside a 200 or a batch result has a type in place of a status.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "insufficient_quota": 429,
    "overloaded_error": 529,
}


@dataclass(frozen=True)
class ProviderError:
    """An error that a server sent, with a failing status or inside a 200.

    Attributes:
        status: The HTTP status, or the one that an error inside a 200 stands for.
        detail: The body's `error` object.
    """

    status: int
    detail: Mapping[str, Any]
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, status: int, text: str, headers: Mapping[str, str]) -> "ProviderError":
        try:
            body = json.loads(text)
        except ValueError:
            body = text
        detail = (body.get("error") or body) if isinstance(body, dict) else body
        if not isinstance(detail, dict):
            detail = {"message": str(detail)}
        if status < 300:
            code = str(detail.get("code"))
            named = int(code) if re.fullmatch(r"[45]\d\d", code) else None
            status = named or _STATUS_OF_TYPE.get(str(detail.get("type")), 500)
        return cls(status, detail, headers)

    @property
    def message(self) -> str:
        return " ".join(str(self.detail.get("message") or json.dumps(self.detail)).split())

    @property
    def code(self) -> str:
        """The provider's name for this kind of error, such as `invalid_api_key`. It holds no free text."""
        names = (str(self.detail.get(part)) for part in ("code", "type", "status"))
        return next((name for name in names if re.fullmatch(r"[A-Za-z]+(_[A-Za-z]+){1,5}", name)), "")

    @property
    def outcome(self) -> StopReason | None:
        """How this one call ended, if the error stands for a reply that was filtered or cut off."""
        if self.status == 400 and _OUTPUT_LIMIT.search(self.message):
            return StopReason.TRUNCATED
        return StopReason.FILTERED if self._is_filter and not self.is_blocked else None

    @property
    def is_blocked(self) -> bool:
        return self.status == 403 and bool(_ACCOUNT_BLOCKED.search(self.message))

    @property
    def is_too_long(self) -> bool:
        return self.status == 413 or bool(_PROMPT_TOO_LONG.search(json.dumps(self.detail)))

    @property
    def is_crowded(self) -> bool:
        return self.status >= 500 and bool(_CONTEXT_IS_FULL.search(self.message))

    @property
    def _is_filter(self) -> bool:
        metadata = self.detail.get("metadata")
        flagged = self.status == 403 and isinstance(metadata, dict) and "reasons" in metadata  # OpenRouter
        if flagged or self.detail.get("code") in _FILTER_CODES:
            return True
        return self.is_unexplained and bool(_FILTER_WORDS.search(json.dumps(self.detail)))

    @property
    def is_unexplained(self) -> bool:
        """Whether a request was refused with no word of a setting, a key or the account."""
        blames = self.detail.get("param") not in (None, "", "None", "prompt", "messages")
        refused = self.status in _REFUSALS and self.kind is FailureKind.FATAL and not self.is_out_of_money
        return refused and not (blames or self.is_blocked or _ABOUT_THE_SETUP.search(self.message))

    @property
    def is_out_of_money(self) -> bool:
        if self.status == 402:
            return self.retry_after is None  # OpenRouter's temporary 402 says when to come back
        return bool(_OUT_OF_MONEY.search(json.dumps(self.detail)))

    @property
    def kind(self) -> FailureKind:
        should_retry = self.headers.get("x-should-retry")
        if self.is_out_of_money:
            return FailureKind.FATAL
        if self.status in (402, 429, 529) or self.is_crowded:
            return FailureKind.CALL if should_retry == "false" else FailureKind.THROTTLED
        if self.is_too_long:
            return FailureKind.CALL
        if self.status in (408, 409, 499) or self.status >= 500:
            return FailureKind.CALL if should_retry == "false" else FailureKind.TRANSIENT
        return FailureKind.TRANSIENT if should_retry == "true" else FailureKind.FATAL

    @property
    def retry_after(self) -> float | None:
        """The seconds that the server asked us to wait."""
        if (milliseconds := _seconds(self.headers.get("retry-after-ms"))) is not None:
            return milliseconds / 1000
        in_body = re.search(r'"retryDelay": "([\d.]+)s"', json.dumps(self.detail))  # Gemini
        return _seconds(self.headers.get("retry-after") or (in_body[1] if in_body else None))


def _seconds(value: str | None) -> float | None:
    """Read a delay, which HTTP writes as a number or as a date."""
    if value is None:
        return None
    try:
        seconds = float(value)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        except ValueError:
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
