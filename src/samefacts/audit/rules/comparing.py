"""How expressions compare values: forgiving rounding and letter case, and refusing what makes no sense."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Self

from jinja2 import StrictUndefined, TemplateRuntimeError

_OPERATORS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
}
# Jinja's names for the same, as in `selectattr("side", "==", "buy")`.
_TEST_NAMES = {
    "eq": ("==", "eq", "equalto"),
    "ne": ("!=", "ne"),
    "lt": ("<", "lt", "lessthan"),
    "lteq": ("<=", "le"),
    "gt": (">", "gt", "greaterthan"),
    "gteq": (">=", "ge"),
    "in": ("in",),
}
_SCALAR = (str, int, float)


class NullValueError(TemplateRuntimeError):
    """An expression used an empty cell or a null field, so it is neither true nor false."""


NULL = StrictUndefined(hint="the value is empty", exc=NullValueError)


class Choice(str):
    """One of some options, which rise as they are listed. A decision has none, since `rank` orders it."""

    options: Sequence[str]

    def __new__(cls, value: str, options: Sequence[str] = ()) -> Self:
        choice = super().__new__(cls, value)
        choice.options = options
        return choice

    def place_of(self, value: str) -> int:
        folded = [option.casefold() for option in self.options]
        if not folded:
            raise TemplateRuntimeError("it puts decisions in order; compare their `rank`")
        if value.casefold() not in folded:
            raise TemplateRuntimeError(f"{value!r} is not among {', '.join(self.options)}")
        return folded.index(value.casefold())


def compare(left: Any, name: str, right: Any) -> bool:
    if name in ("in", "notin"):
        if isinstance(right, str):
            found = str(left).casefold() in right.casefold()
        else:
            found = any(compare(left, "eq", item) for item in right)
        return found == (name == "in")
    if isinstance(left, str) and isinstance(right, str):
        choice = left if isinstance(left, Choice) else right
        if isinstance(choice, Choice) and name not in ("eq", "ne"):
            left, right = choice.place_of(left), choice.place_of(right)
        else:
            left, right = left.casefold(), right.casefold()
    elif isinstance(left, int | float) and isinstance(right, int | float):
        if float in (type(left), type(right)) and math.isclose(left, right, rel_tol=1e-12, abs_tol=1e-12):
            left = right
    elif isinstance(left, _SCALAR) and isinstance(right, _SCALAR):
        raise TemplateRuntimeError(
            f"it compares {left!r} with {right!r}, and only one of them is text, or in quotes"
        )
    elif any(
        isinstance(a, list | dict) and isinstance(b, _SCALAR) for a, b in ((left, right), (right, left))
    ):
        raise TemplateRuntimeError(
            'it compares several values with one; to look for one, write `"x" in list`'
        )
    elif (left is None or right is None) and name in ("eq", "ne"):
        left, right = _is_none(left), _is_none(right)
    return bool(_OPERATORS[name](left, right))


def _is_none(value: Any) -> bool:
    return value is None or value is NULL


def _test(name: str) -> Callable[[Any, Any], bool]:
    return lambda left, right: compare(left, name, right)


TESTS = {"none": _is_none} | {
    alias: _test(name) for name, aliases in _TEST_NAMES.items() for alias in aliases
}
