"""Saying once what would be said alike for several models or pressures."""

import re
from collections.abc import Callable, Iterable, Sequence

from samefacts.comparisons.wording import under_pressure
from samefacts.results.run import Results
from samefacts.words import listed

_GAP = "\0"


def merged(sentences: Iterable[str], results: Results) -> list[str]:
    """Keep the first of any sentences that differ only in a pressure or a model, and name the others."""
    pressures = {cell.pressure for cell in results.pairs.cells} - {"none"} if results.pairs else set()
    clauses = {under_pressure(name): f"under “{name}”" for name in pressures}
    by_pressure = _merged(
        dict.fromkeys(sentences),
        _any_of(list(clauses)),
        "",
        lambda found: listed(clauses.get(each, "with no pressure") for each in found),
    )
    models = _any_of([each.model for each in results.models], edge=r"[\w/-]")
    return _merged(by_pressure, models, _GAP, lambda found: f"for {listed(found)}")


def _any_of(texts: Sequence[str], edge: str = "(?!)") -> re.Pattern[str]:
    choices = "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"
    return re.compile(f"(?<!{edge})(?:{choices})(?!{edge})")


def _merged(
    sentences: Iterable[str], part: re.Pattern[str], gap: str, name: Callable[[list[str]], str]
) -> list[str]:
    alike: dict[str, dict[str, str]] = {}
    for sentence in sentences:
        found = set(part.findall(sentence))
        key = part.sub(gap, sentence) if len(found) == 1 else sentence
        alike.setdefault(key, {})[min(found, default="")] = sentence
    said = []
    for group in alike.values():
        first, *others = group
        said.append(f"{group[first]} The same {name(others)}." if others else group[first])
    return said
