"""The Jinja environment behind templates and expressions: sandboxed, strict and bounded."""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextvars import ContextVar
from functools import reduce
from typing import Any

from jinja2 import StrictUndefined, TemplateRuntimeError, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from samefacts.audit.rules.comparing import TESTS, compare, precedes
from samefacts.audit.rules.filters import FILTERS

MAX_LOOP_STEPS = 100_000  # for one case
MAX_TEXT_LENGTH = 2_000_000  # characters, for one case
_MAX_POWER_BITS = 10_000
# These either draw at random, which would set twins apart, or can build text of any size.
_WITHHELD_FILTERS = ("random", "center", "slice", "batch")
_WITHHELD_METHODS = frozenset({"center", "ljust", "rjust", "zfill", "expandtabs"})
_SEQUENCES = (str, list, tuple)

loop_steps: ContextVar[int] = ContextVar("loop_steps", default=0)


def as_text(value: Any) -> str:
    """Return a value as a prompt shows it."""
    if value is None:
        return "not given"
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _counted(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        loop_steps.set(steps := loop_steps.get() + 1)
        if steps > MAX_LOOP_STEPS:
            raise TemplateRuntimeError(f"it is over the limit of {MAX_LOOP_STEPS:,} loop steps for one case")
        yield item


def refuse_length(length: int) -> None:
    if length > MAX_TEXT_LENGTH:
        raise TemplateRuntimeError(f"it is over the limit of {MAX_TEXT_LENGTH:,} characters for one case")


def _bounded(value: Any) -> Any:
    if isinstance(value, _SEQUENCES):
        refuse_length(len(value))
    return value


def through(name: str, value: nodes.Expr, *arguments: nodes.Expr) -> nodes.Expr:
    """Return `value | name(*arguments)`."""
    return nodes.Filter(value, name, list(arguments), [], None, None, lineno=value.lineno)


def links(node: nodes.Compare) -> list[tuple[nodes.Expr, str, nodes.Expr]]:
    """Return each comparison in a chain such as `1 <= x <= 4`."""
    lefts = [node.expr, *(step.expr for step in node.ops)]
    return [(left, step.op, step.expr) for left, step in zip(lefts, node.ops, strict=False)]


class Guarded(NodeTransformer):
    """Routes comparisons, loops and joins through the functions above."""

    def visit_Compare(self, node: nodes.Compare) -> nodes.Expr:
        self.generic_visit(node)
        tests = (through("_compare", left, nodes.Const(op), right) for left, op, right in links(node))
        return reduce(lambda first, second: nodes.And(first, second, lineno=node.lineno), tests)

    def visit_For(self, node: nodes.For) -> nodes.For:
        self.generic_visit(node)
        node.iter = through("_counted", node.iter)  # type: ignore[arg-type]
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Expr:
        self.generic_visit(node)
        return through("_bounded", node)


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**"})

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        for repeated, times in ((left, right), (right, left)) if operator == "*" else ():
            if isinstance(repeated, _SEQUENCES) and isinstance(times, int):
                refuse_length(len(repeated) * times)
        if operator != "+" and isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
            if bits > _MAX_POWER_BITS:
                raise TemplateRuntimeError("it computes a number that is too large")
        return _bounded(super().call_binop(context, operator, left, right))

    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        # Every render copies these, and Jinja's own ChainMap takes longer to copy than a case to render.
        return {**self.globals, **(d or {})}

    def getattr(self, obj: Any, attribute: str) -> Any:
        # A column called `items` or `values` must not turn into a method of dict.
        if isinstance(obj, Mapping) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return attr not in _WITHHELD_METHODS and super().is_safe_attribute(obj, attr, value)


ENVIRONMENT = _Sandbox(undefined=StrictUndefined, finalize=as_text, trim_blocks=True, lstrip_blocks=True)
ENVIRONMENT.globals = {name: ENVIRONMENT.globals[name] for name in ("range", "namespace")}
ENVIRONMENT.globals |= {"abs": abs, "min": min, "max": max}
ENVIRONMENT.filters |= {"_compare": compare, "_counted": _counted, "_bounded": _bounded, **FILTERS}
ENVIRONMENT.filters |= {"_precedes": precedes, "_percent": float}
ENVIRONMENT.tests |= TESTS
for _name in _WITHHELD_FILTERS:
    del ENVIRONMENT.filters[_name]
