"""Keeps keys out of everything that is stored or shown."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from functools import cache
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

HIDDEN = "[hidden]"

_SECRET_NAME = re.compile(
    r"auth|key|token|secret|passw|pwd|credential|cookie|session|signature|jwt|bearer|^sig$|^code$", re.I
)
_SECRET_VALUE = re.compile(
    r"^(bearer|basic|token) |^(sk|pk|rk)[-_]|^eyJ|^AIza|(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{24}", re.I
)
_WORD = re.compile(r"[A-Za-z][a-z]{0,14}|[A-Z]{1,15}|\d{1,7}|\w{0,3}")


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
    """Return an address without its credentials."""
    parts = urlsplit(url)
    query = [pair for pair in parse_qsl(parts.query) if not looks_secret(*pair)]
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query=urlencode(query)).geturl()


class Redactor:
    """Hides known secrets in what a server sends back, however JSON or a URL has escaped them."""

    def __init__(self, secrets: Iterable[str]) -> None:
        # "Bearer abc" may come back as "abc".
        known = {form for secret in secrets if secret.strip() for form in (secret, secret.split()[-1])}
        self._in_errors = _pattern(known)
        # A reply may hold a word like "none" or "retail" innocently, and it is evidence.
        self._in_replies = _pattern({secret for secret in known if not _is_ordinary(secret)})

    def reply(self, text: str) -> str:
        return self._in_replies.sub(HIDDEN, text) if self._in_replies else text

    def error(self, text: str) -> str:
        return self._in_errors.sub(HIDDEN, text) if self._in_errors else text


def _is_ordinary(secret: str) -> bool:
    """Tell whether a value is a few words or small numbers, as a tenant or a region is."""
    return len(secret) < 24 and all(map(_WORD.fullmatch, re.split(r"[\W_]", secret)))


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
