"""Filters that templates and expressions have besides Jinja's own."""

import re
from collections.abc import Callable
from typing import Any


def extract(text: str, pattern: str) -> str | None:
    """Return the pattern's first group, or None unless all its matches in the text agree."""
    matches = re.finditer(pattern, text, re.IGNORECASE | re.MULTILINE)
    found = {(match[1] if match.groups() else match[0]) or "" for match in matches}
    return min(found) if len({each.casefold() for each in found}) == 1 else None


def thousands(number: float | None, decimals: int = 0) -> str | None:
    """Write 52000 as 52,000."""
    return None if number is None else f"{number:,.{min(decimals, 15)}f}"


FILTERS: dict[str, Callable[..., Any]] = {"extract": extract, "thousands": thousands}
