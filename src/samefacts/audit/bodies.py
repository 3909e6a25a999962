"""The JSON that is posted to a service for one case."""

import json
import math
import re
from collections.abc import Callable, Collection
from datetime import date, time
from decimal import Decimal
from typing import Any

from samefacts.audit.rules.language import Expression, LanguageError, Template, Values
from samefacts.models.bodies import leaves, mapped

_WHOLE = re.compile(r"\{\{-?((?:(?!\}\}).)*?)-?\}\}", re.DOTALL)
# What a body can name besides the case's values: the two texts that a language model would be sent.
PROMPT_NAMES = ("system", "prompt")


class Body:
    """Each text in the body is a template of its own, so a case's values can never change its shape.

    Attributes:
        texts: Which of `system` and `prompt` it sends. A column of either name is meant in its place.
        variables: The columns and surfaces that it shows.
    """

    def __init__(self, source: Any, columns: Collection[str]) -> None:
        self._source = source
        templates = {text: Template(text, exact=True) for _, text in leaves(source) if isinstance(text, str)}
        self._writers = {text: _writer(text, template) for text, template in templates.items()}
        names = {name for each in templates.values() for name in (*each.variables, *each.mentioned)}
        self.texts = {name for name in PROMPT_NAMES if name in names and name not in columns}
        self.variables = names - self.texts

    def render(self, values: Values, *, system: str | None, prompt: str) -> str:
        known = {"system": system or "", "prompt": prompt, **values}
        written = mapped(self._source, lambda _, v: self._writers[v](known) if isinstance(v, str) else v)
        return json.dumps(_plain(written), ensure_ascii=False)


def _writer(source: str, template: Template) -> Callable[[Values], Any]:
    """A text that is one whole `{{ }}` keeps the type of its value."""
    if not (whole := _WHOLE.fullmatch(source)):
        return template.render
    value = Expression(whole[1])
    return lambda values: value.evaluate({**values, "case": values} if value.parts_of("case") else values)


def _plain(value: Any) -> Any:
    match value:
        case dict():
            return {str(key): _plain(part) for key, part in value.items()}
        case list() | tuple():
            return [*map(_plain, value)]
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case date() | time():
            return value.isoformat()
        case str() | int() | None:
            return value
    raise LanguageError(f"JSON cannot hold a value of the kind {type(value).__name__}")
