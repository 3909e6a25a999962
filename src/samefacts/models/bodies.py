"""Walking the `body` of a service's entry, and finding the secrets that it names."""

import re
from collections.abc import Callable, Iterator
from typing import Any

Place = tuple[str | int, ...]


def _names_variable(value: Any) -> bool:
    alone = isinstance(value, dict) and list(value) == ["env"]
    return alone and bool(re.fullmatch(r"[A-Z_][A-Z\d_]*", str(value["env"])))


def mapped(body: Any, change: Callable[[Place, Any], Any], place: Place = ()) -> Any:
    """Return a body with each of its values changed. `{env: VARIABLE}` is one value."""
    if isinstance(body, dict) and not (place and _names_variable(body)):
        return {key: mapped(part, change, (*place, key)) for key, part in body.items()}
    if isinstance(body, list | tuple):
        return [mapped(part, change, (*place, index)) for index, part in enumerate(body)]
    return change(place, body)


def leaves(body: Any) -> Iterator[tuple[Place, Any]]:
    found: list[tuple[Place, Any]] = []
    mapped(body, lambda place, value: found.append((place, value)))
    return iter(found)


def body_variables(body: Any) -> dict[Place, str]:
    """Return the environment variable that belongs at each place."""
    return {place: value["env"] for place, value in leaves(body) if isinstance(value, dict)}
