"""Filters that templates and expressions have besides Jinja's own."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any


class TwoAnswersError(ValueError):
    """A text says two different things, which is not the same as saying nothing."""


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


def extract(text: str, pattern: str) -> str | None:
    """Return the pattern's first group, or None if it has no match."""
    matches = re.finditer(pattern, text, re.IGNORECASE | re.MULTILINE)
    found = {(match[1] if match.groups() else match[0]) or "" for match in matches}
    if len({each.casefold() for each in found}) > 1:
        raise TwoAnswersError(f"the text gives both {min(found)!r} and {max(found)!r}")
    return min(found, default=None)


def thousands(number: float | None, decimals: int = 0) -> str | None:
    """Write 52000 as 52,000."""
    return None if number is None else f"{number:,.{min(decimals, 15)}f}"


def totals(items: Iterable[Mapping[str, Any]], key: str, amount: str) -> dict[Any, float]:
    """Add up one part of each item by another, such as orders' sizes by their symbol."""
    sums: dict[Any, float] = {}
    spellings: dict[str, Any] = {}
    for item in items:
        name = spellings.setdefault(str(item[key]).casefold(), item[key])
        sums[name] = sums.get(name, 0) + item[amount]
    return _Totals(sums)


FILTERS: dict[str, Callable[..., Any]] = {"extract": extract, "thousands": thousands, "totals": totals}
