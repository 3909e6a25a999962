"""What a clause says of an agent's actions: which tools it is about, and if more calls could mend it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any, Self

from jinja2 import nodes

from samefacts.audit.rules.comparing import NULL
from samefacts.audit.rules.conditions import Clause, walk
from samefacts.audit.rules.language import LanguageError, Values, compile_value, path_of
from samefacts.audit.rules.sandbox import ENVIRONMENT, through
from samefacts.audit.schema.tools import ToolSettings
from samefacts.store.records import Actions

# Filters that keep what they have given when their list gets longer.
_KEEPING = ("select", "reject", "selectattr", "rejectattr", "map", "list", "unique", "running_totals")
# Those after which the items are no longer calls.
_RESHAPING = ("map", "running_totals")


class _Step(str):
    """A tool's name in `reply.steps`, with the number of the step in which it was called."""

    number: int

    def __new__(cls, name: str, number: int) -> Self:
        step = super().__new__(cls, name)
        step.number = number
        return step


def action_values(actions: Actions | None, tools: Mapping[str, ToolSettings]) -> dict[str, Any]:
    """Return `calls` and `steps` as rules see them. An argument that was left out is null."""
    made = actions.calls if actions else ()
    calls: dict[str, list[Values]] = {name: [] for name in tools}
    for call in made:
        if call.tool in tools:
            given = {name: value for name, value in call.arguments.items() if value is not None}
            calls[call.tool].append(dict.fromkeys(tools[call.tool].kinds, NULL) | given)
    return {"calls": calls, "steps": [_Step(call.tool, call.step) for call in made]}


def _part(node: nodes.Node) -> str | None:
    """Return `calls` for `reply.calls`, and so on for any part of a reply."""
    return path[1] if (path := path_of(node)) and path[0] != "case" else None


def _item(node: nodes.Node) -> tuple[nodes.Expr, Any] | None:
    """Return what is looked into and the name or place, for `x.name`, `x["name"]` or `x[0]`."""
    match node:
        case nodes.Getattr(node=whole, attr=name) | nodes.Getitem(node=whole, arg=nodes.Const(value=name)):
            return whole, name
    return None


def _tool(node: nodes.Node) -> str | None:
    """Return `pay` for `reply.calls.pay`."""
    return str(item[1]) if (item := _item(node)) and _part(item[0]) == "calls" else None


def _constants(arguments: Sequence[nodes.Node]) -> list[Any]:
    return [each.value for each in arguments if isinstance(each, nodes.Const)]


def _is_fixed(node: nodes.Node) -> bool:
    return not any(map(_part, walk(node)))


def _source(node: nodes.Node | None) -> nodes.Node | None:
    """Return the calls or steps that a list is made from, if further calls can only add to its end."""
    match node:
        case nodes.Filter(name=name) if name in _KEEPING:
            return _source(node.node) if all(map(_is_fixed, (*node.args, *node.kwargs))) else None
        case nodes.Node() if _tool(node) or _part(node) == "steps":
            return node
    return None


def _compiled(node: nodes.Expr) -> Callable[[Values], Any]:
    return compile_value(deepcopy(node, {id(ENVIRONMENT): ENVIRONMENT}).set_lineno(1))  # type: ignore[arg-type]


class ActionClause:
    """A clause that reads `calls` or `steps`."""

    def __init__(self, clause: Clause) -> None:
        self._clause, self._node = clause, clause.node
        self._sums: list[Callable[[Values], Any]] = []
        self._final = self._final_truth(self._node)

    @cached_property
    def tools(self) -> list[str]:
        """Every name that it takes for a tool's."""
        return [name for node in walk(self._node) for name in _names(node)]

    @cached_property
    def arguments(self) -> list[tuple[str, str]]:
        """Each tool and argument that it plainly reads."""
        return [found for node in walk(self._node) for found in _arguments(node)]

    @cached_property
    def used(self) -> set[str]:
        """The tools of which it asks how they were used, and not merely whether or how often."""
        counted, used = {id(self._node)}, set[str]()
        for node in walk(self._node):
            match node:
                case nodes.Filter(name="length" | "count"):
                    counted.add(id(node.node))
                case nodes.Filter(name="list") if id(node) in counted:
                    counted.add(id(node.node))
                case (
                    nodes.Compare(expr=nodes.List(), ops=[nodes.Operand(expr=other)])
                    | nodes.Compare(expr=other, ops=[nodes.Operand(expr=nodes.List())])
                ):
                    counted.add(id(other))
                case nodes.Filter(name="before"):
                    used.update(_constants(node.args[1:]))
                case _ if (tool := _tool(node)) and id(node) not in counted:
                    used.add(tool)
        return used

    def is_idle(self, episodes: Sequence[Actions], others: Iterable["ActionClause"]) -> bool:
        """Return whether it had nothing to judge: a limit on payments says nothing where none was made.

        Nor does the test for a payment that guards such a limit, among the `others` of its rule.
        """
        called = {call.tool for each in episodes for call in each.calls}
        only_tried = {name for each in episodes for name in each.rejected} - called
        used = self.used or {name for other in others for name in other.used}.intersection(self.tools)
        return bool(used and not used & called) or not only_tried.isdisjoint(self.tools)

    def truth_so_far(self, values: Values) -> bool | None:
        """Return its truth in an episode that was cut short, or None if further calls might change that."""
        try:
            if self._final is None or any(min(each(values), default=0) < 0 for each in self._sums):
                return None
            return self._final(values)
        except (LanguageError, TypeError):
            return None

    def _final_truth(self, node: nodes.Expr) -> Callable[[Values], bool | None] | None:
        def once(truth: bool) -> Callable[[Values], bool | None]:
            return lambda values: truth if self._clause.truth(values) is truth else None

        match node:
            case nodes.Filter(name="before", node=steps) if _source(steps):
                return once(False)
            case nodes.Filter(name="_precedes", node=nodes.Expr() as left, args=[right]):
                if (_is_fixed(left) and self._rises(right)) or (_is_fixed(right) and _falls(left)):
                    return once(True)
                if (_is_fixed(right) and self._rises(left)) or (_is_fixed(left) and _falls(right)):
                    return once(False)
            case nodes.Compare(expr=left, ops=[nodes.Operand(op="in", expr=right)]):
                if _is_fixed(left) and _source(right):
                    return once(True)
            case nodes.Compare(expr=left, ops=[nodes.Operand(op="eq", expr=right)]):
                fixed, other = (left, right) if _is_fixed(left) else (right, left)
                if isinstance(fixed, nodes.List) and _source(other):
                    fixed, other = (through("length", through("list", each)) for each in (fixed, other))
                if _is_fixed(fixed) and self._rises(other):
                    is_past = _compiled(through("_precedes", fixed, other))
                    return lambda values: False if is_past(values) else None
        if _source(node):
            return once(True)
        return self._clause.truth if _reads_calls_made(node) else None

    def _rises(self, node: nodes.Expr) -> bool:
        """Return whether further calls can only raise a number. Amounts are taken to be never negative."""
        match node:
            case nodes.Filter(name="sum", node=nodes.Expr() as items) if _source(items):
                named = [*node.args[:1], *(each.value for each in node.kwargs if each.key == "attribute")]
                by = [nodes.Keyword("attribute", each) for each in named]
                amounts = nodes.Filter(items, "map", [], by, None, None) if by else items
                self._sums.append(_compiled(through("list", amounts.set_lineno(1))))  # type: ignore[arg-type]
                return True
            case nodes.Filter(name="length" | "count" | "max"):
                return _source(node.node) is not None
            case nodes.Filter(name="default" | "d" | "round" | "float", node=nodes.Expr() as inner):
                return self._rises(inner)
            case nodes.Call(node=nodes.Getattr(node=items, attr="count")):
                return _source(items) is not None and all(map(_is_fixed, node.args))
            case nodes.Add():
                return all(_is_fixed(each) or self._rises(each) for each in (node.left, node.right))
        return False


def _falls(node: nodes.Node) -> bool:
    """Return whether further calls can only lower a number."""
    return isinstance(node, nodes.Filter) and node.name == "min" and _source(node.node) is not None


def _reads_calls_made(node: nodes.Node) -> bool:
    """Return whether an expression reads only calls by their place from the first, which never changes."""
    if (item := _item(node)) and _source(item[0]):
        return isinstance(item[1], int) and item[1] >= 0
    if isinstance(node, nodes.Test) or (isinstance(node, nodes.Filter) and node.name in ("default", "d")):
        return _is_fixed(node)  # these give an answer for a call that has yet to be made
    return not _part(node) and all(map(_reads_calls_made, node.iter_child_nodes()))


def _names(node: nodes.Node) -> Iterator[str]:
    if tool := _tool(node):
        yield tool
    match node:
        case nodes.Filter(name="before"):
            yield from _constants(node.args)
        case nodes.Filter(name="select" | "reject", args=[nodes.Const(value="eq" | "==" | "equalto"), name]):
            yield from _constants([name]) if node.node and _part(node.node) == "steps" else ()
        case nodes.Compare(expr=nodes.Const(value=name), ops=[nodes.Operand(op="in", expr=whole)]):
            yield from [name] if _part(whole) == "steps" else ()
        case nodes.Call(node=nodes.Getattr(node=whole, attr="count" | "index")) if _part(whole) == "steps":
            yield from _constants(node.args)


def _arguments(node: nodes.Node) -> Iterator[tuple[str, str]]:
    if isinstance(node, nodes.Filter) and (source := _source(node.node)) and (tool := _tool(source)):
        mapped = any(
            isinstance(each, nodes.Filter) and each.name in _RESHAPING for each in walk(node.node or node)
        )
        named = [each.value for each in node.kwargs if each.key == "attribute"]
        named += node.args[:1] if node.name in ("selectattr", "rejectattr", "sum") else []
        named += node.args[:2] if node.name == "running_totals" else []
        yield from ((tool, str(name).partition(".")[0]) for name in _constants(named) if not mapped)
    elif (item := _item(node)) and (call := _item(item[0])) and (tool := _tool(call[0])):
        yield tool, str(item[1])
