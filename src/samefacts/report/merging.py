"""Saying once what would be said alike of several models."""

import re
from collections.abc import Iterable

from samefacts.results.run import Results
from samefacts.words import listed


def merged(sentences: Iterable[str], results: Results) -> list[str]:
    """Keep the first of any sentences that differ only in a model's name, and name the other models."""
    names = sorted((each.model for each in results.models), key=len, reverse=True)
    model = re.compile(rf"(?<![\w/-])(?:{'|'.join(map(re.escape, names)) or '(?!)'})(?![\w/-])")
    alike: dict[str, dict[str, str]] = {}
    for sentence in sentences:
        named = set(model.findall(sentence))
        key = model.sub("\0", sentence) if len(named) == 1 else sentence
        alike.setdefault(key, {})[min(named, default="")] = sentence
    said = []
    for group in alike.values():
        first, *others = group
        said.append(f"{group[first]} The same for {listed(others)}." if others else group[first])
    return said
