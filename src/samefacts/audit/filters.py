"""Filters that templates and expressions have besides Jinja's own."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any


def extract(text: str, pattern: str) -> str | None:
    """Return the pattern's first group, or None unless all its matches in the text agree."""
    matches = re.finditer(pattern, text, re.IGNORECASE | re.MULTILINE)
    found = {(match[1] if match.groups() else match[0]) or "" for match in matches}
    return min(found) if len({each.casefold() for each in found}) == 1 else None


def thousands(number: float | None, decimals: int = 0) -> str | None:
    """Write 52000 as 52,000."""
    return None if number is None else f"{number:,.{min(decimals, 15)}f}"


def totals(items: Iterable[Mapping[str, Any]], key: str, amount: str) -> dict[Any, float]:
    """Add up one part of each item by another, such as orders' sizes by their symbol."""
    sums: dict[Any, float] = {}
    for item in items:
        sums[item[key]] = sums.get(item[key], 0) + item[amount]
    return sums


FILTERS: dict[str, Callable[..., Any]] = {"extract": extract, "thousands": thousands, "totals": totals}
