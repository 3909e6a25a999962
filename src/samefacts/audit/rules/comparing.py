"""How expressions compare values: forgiving rounding and letter case, and refusing what makes no sense."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Self

from jinja2 import StrictUndefined, TemplateRuntimeError

from samefacts.tables.dates import as_moment
from samefacts.tables.values import fold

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
_DATE_LIKE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
_SORTS_AS_TEXT = re.compile(r"\d\d+(:\d\d)*|\d{4}-\d\d")  # codes, times and months
_WRITE_DATES = 'write a date as "2024-01-31"'


class NullValueError(TemplateRuntimeError):
    """An expression used an empty cell or a null field, so it is neither true nor false."""


class ComparisonError(TemplateRuntimeError):
    """Two values cannot be compared, or not in only one way."""


NULL = StrictUndefined(hint="the value is empty", exc=NullValueError)
NULL_LIST: list[Any] = []  # a null list is empty, and `is none` as well


class Choice(str):
    """One of some options. It has an order only if `rising` is given; `doubt` says why there is none."""

    rising: Sequence[str]
    doubt: str

    def __new__(
        cls,
        value: str,
        rising: Sequence[str] = (),
        doubt: str = "it puts decisions in order; compare their `rank`",
    ) -> Self:
        choice = super().__new__(cls, value)
        choice.rising, choice.doubt = rising, doubt
        return choice

    def place_of(self, value: str) -> int:
        if not self.rising:
            raise ComparisonError(self.doubt)
        folded = [*map(_folded, self.rising)]
        if _folded(value) not in folded:
            raise ComparisonError(f"{value!r} is not among {', '.join(self.rising)}")
        return folded.index(_folded(value))

    # For `min`, `max` and `sort`, which would otherwise go by the alphabet.
    def lower(self) -> "Choice":
        return Choice(super().lower(), self.rising, self.doubt)

    def __lt__(self, other: str) -> bool:
        return self.place_of(self) < self.place_of(other)

    def __gt__(self, other: str) -> bool:
        return self.place_of(self) > self.place_of(other)


@lru_cache(4096)
def _folded(text: str) -> str:
    return fold(text).removesuffix(".") or text


def _texts(left: str, name: str, right: str) -> tuple[Any, Any]:
    """Return what to compare in place of two texts."""
    choice = left if isinstance(left, Choice) else right
    if isinstance(choice, Choice) and name not in ("eq", "ne"):
        return choice.place_of(left), choice.place_of(right)
    first, second = as_moment(left), as_moment(right)
    if first and second:
        # A day with no time of its own takes in every time on that day.
        return (first, second) if ":" in left and ":" in right else (first.date(), second.date())
    if (first or second) and _DATE_LIKE.fullmatch(unclear := right if first else left):
        raise ComparisonError(f"{unclear!r} is not one clear date; {_WRITE_DATES}")
    return _folded(left), _folded(right)


def precedes(left: Any, right: Any) -> bool:
    """Return `left < right` for a rule, which never takes the alphabet for the order of a text's meaning."""
    if type(left) is type(right) is str:
        alike = len(left) == len(right) and _SORTS_AS_TEXT.fullmatch(left) and _SORTS_AS_TEXT.fullmatch(right)
        if not (alike or (as_moment(left) and as_moment(right))):
            raise ComparisonError(
                'it puts text in order. Name the values with `in ["A", "B"]`, or give a field its choices. '
                f"For dates, {_WRITE_DATES}; a field of them needs "
                "`better: {FIELD: earlier}` or `later` under `task`"
            )
    return compare(left, "lt", right)


def compare(left: Any, name: str, right: Any) -> bool:
    if name in ("in", "notin"):
        if isinstance(right, str):
            found = str(left).casefold() in right.casefold()
        else:
            found = any(compare(left, "eq", item) for item in right)
        return found == (name == "in")
    if isinstance(left, str) and isinstance(right, str):
        left, right = _texts(left, name, right)
    elif isinstance(left, int | float) and isinstance(right, int | float):
        if float in (type(left), type(right)) and math.isclose(left, right, rel_tol=1e-12, abs_tol=1e-12):
            left = right
    elif isinstance(left, _SCALAR) and isinstance(right, _SCALAR):
        raise ComparisonError(
            f"it compares {left!r} with {right!r}, and only one of them is text, or in quotes"
        )
    elif any(
        isinstance(a, list | dict) and isinstance(b, _SCALAR) for a, b in ((left, right), (right, left))
    ):
        raise ComparisonError('it compares several values with one; to look for one, write `"x" in list`')
    elif (left is None or right is None) and name in ("eq", "ne"):
        left, right = _is_none(left), _is_none(right)
    return bool(_OPERATORS[name](left, right))


def _is_none(value: Any) -> bool:
    return value is None or value is NULL or value is NULL_LIST


def _test(name: str) -> Callable[[Any, Any], bool]:
    return lambda left, right: compare(left, name, right)


TESTS = {"none": _is_none} | {
    alias: _test(name) for name, aliases in _TEST_NAMES.items() for alias in aliases
}
