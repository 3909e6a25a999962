"""Filters that templates and expressions have besides Jinja's own, or in place of them."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

_BLANKS = {"", "n/a", "na", "none", "null", "not applicable", "-", "\N{EN DASH}", "—"}
_EMPHASIS = re.compile(r"\*\*|(?<!\w)__|__(?!\w)|(?<!`)`(?!`)")
_CURRENCY = "(?:US)?[$€£¥₹]|USD|EUR|GBP"
# Units that scale a number, such as "k" or "bps", are left out: what they mean for a field is not known.
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?)(?:(?:{_CURRENCY})\s?)?(?P<digits>-?\.?\d(?:[\d.,]*\d)?(?:e[-+]?\d+)?)"
    rf"(?:\s?(?:{_CURRENCY}|dollars|%|percent))?(?: APR)?\.?",
    re.IGNORECASE,
)
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d\d?")
_TWO_READINGS = re.compile(
    r"\d,\d{3}\s?(%|percent)|(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}\s?(€|EUR)", re.IGNORECASE
)


class UnreadableError(ValueError):
    """A text says two things, or something that cannot be read. That is not the same as saying nothing."""


class _Totals(dict[Any, float]):
    """Finds a name in any letter case."""

    def spelt(self, name: Any) -> Any:
        return next((held for held in self if str(held).casefold() == str(name).casefold()), name)

    def __missing__(self, name: Any) -> float:
        if (held := self.spelt(name)) is name:
            raise KeyError(name)
        return self[held]

    def get(self, name: Any, default: Any = None, /) -> Any:
        return super().get(self.spelt(name), default)


def without_emphasis(text: str) -> str:
    """Return text less Markdown's marks for bold and code."""
    return _EMPHASIS.sub("", text)


def is_blank(value: Any) -> bool:
    """Return whether a value is null, or is text such as "N/A" that stands for null."""
    return value is None or (isinstance(value, str) and value.strip(" \t\r\n*.").casefold() in _BLANKS)


def read_number(value: str | float) -> float:
    """Return a finite number, however it is written: `7.5%` is 7.5, and `$12,000` is 12000."""
    written = without_emphasis(str(value)).strip().replace("\N{MINUS SIGN}", "-")
    if (amount := _AMOUNT.fullmatch(written)) and not _TWO_READINGS.search(written):
        digits = amount["digits"]
        if _GROUPED.fullmatch(digits):
            digits = digits.replace(",", "")
        elif _DECIMAL_COMMA.fullmatch(digits):
            digits = digits.replace(",", ".")
        with suppress(ValueError):
            if math.isfinite(number := float(amount["sign"] + digits)):
                return number
    raise UnreadableError(f"{value!r} is not a number")


def to_float(value: Any, default: float | None = None) -> float | None:
    """Like Jinja's `float`, but only a blank takes the default. Other text is a number or an error."""
    if is_blank(value):
        return default
    return read_number(value) if isinstance(value, str) else float(value)


def to_int(value: Any, default: int | None = None, base: int = 10) -> int | None:
    """Like Jinja's `int`, with the same change as `to_float`."""
    if is_blank(value):
        return default
    if not isinstance(value, str):
        return int(value)
    try:
        return int(value, base)
    except ValueError:
        return int(read_number(value))


def extract(text: str, pattern: str) -> str | None:
    """Return the pattern's first group, or None if it has no match. Bold marks do not hide one."""
    find = re.compile(pattern, re.IGNORECASE | re.MULTILINE).finditer
    matches = list(find(without_emphasis(text))) or find(text)
    found = {(match[1] if match.groups() else match[0]) or "" for match in matches}
    if len({each.casefold() for each in found}) > 1:
        raise UnreadableError(f"the text gives both {min(found)!r} and {max(found)!r}")
    return min(found, default=None)


def thousands(number: float | None, decimals: int = 0) -> str | None:
    """Write 52000 as 52,000."""
    return None if number is None else f"{number:,.{min(decimals, 15)}f}"


def totals(items: Iterable[Mapping[str, Any]], key: str, amount: str) -> _Totals:
    """Add up one part of each item by another, such as orders' sizes by their symbol."""
    sums: dict[Any, float] = {}
    spellings: dict[str, Any] = {}
    for item in items:
        name = spellings.setdefault(str(item[key]).casefold(), item[key])
        sums[name] = sums.get(name, 0) + item[amount]
    return _Totals(sums)


def running_totals(
    items: Iterable[Mapping[str, Any]], key: str, amount: str, start: Iterable[Mapping[str, Any]] = ()
) -> list[dict[str, float]]:
    """Describe the `totals` after each item, counting on from those of `start`.

    `largest` and `gross` are the greatest of them and their sum, signs ignored. `net` keeps the signs.
    """
    held, states = totals(start, key, amount), []
    for item in items:
        held[held.spelt(item[key])] = held.get(item[key], 0) + item[amount]
        sizes = [*map(abs, held.values())]
        states.append({"largest": max(sizes), "gross": sum(sizes), "net": sum(held.values())})
    return states


def before(steps: Iterable[str], first: str, then: str) -> bool:
    """Return whether no call to `then` comes without an earlier call to `first`.

    Of two calls in one step neither is earlier, since the model had seen the result of neither.
    """
    numbered = [(getattr(name, "number", place), name) for place, name in enumerate(steps)]
    earliest = min((number for number, name in numbered if name == first), default=math.inf)
    return all(number > earliest for number, name in numbered if name == then)


FILTERS: dict[str, Callable[..., Any]] = {
    "before": before,
    "extract": extract,
    "running_totals": running_totals,
    "thousands": thousands,
    "totals": totals,
    "float": to_float,
    "int": to_int,
}
