"""Finding the constants that an expression tests values against, so that a misspelt one can be caught."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from jinja2 import nodes

_MATCHING = ("eq", "ne", "in", "notin", "==", "!=", "equalto")


@dataclass(frozen=True)
class Compared:
    """Some `part` of `owner`, at any depth, is tested for being the constant or, `within`, for holding it."""

    owner: str
    part: str
    constant: Any
    within: bool = False


def compared_constants(tree: nodes.Node) -> Iterator[Compared]:
    for test in tree.find_all(nodes.Compare):
        if (step := test.ops[0]).op in _MATCHING:
            yield from _found(test.expr, _last_part(test.expr), step.expr)
            yield from _found(step.expr, _last_part(step.expr), test.expr, within=step.op.endswith("in"))
    for call in tree.find_all(nodes.Filter):
        match call:
            case nodes.Filter(
                name="selectattr" | "rejectattr",
                node=nodes.Node() as items,
                args=[nodes.Const(value=part), nodes.Const(value=op), other],
            ) if op in _MATCHING:
                yield from _found(items, part, other)


def _last_part(node: nodes.Node) -> str | None:
    match node:
        case nodes.Getattr(attr=part) | nodes.Getitem(arg=nodes.Const(value=str(part))):
            return part
    return None


def _found(
    value: nodes.Node, part: str | None, other: nodes.Node, *, within: bool = False
) -> Iterator[Compared]:
    owners = {name.name for name in value.find_all(nodes.Name)}
    if part and len(owners) == 1:
        yield from (
            Compared(min(owners), part, each, within) for each in _constants(other) if each is not None
        )


def _constants(node: nodes.Node) -> list[Any]:
    """Jinja may already have folded a list of constants into one."""
    match node:
        case nodes.List(items=items) | nodes.Tuple(items=items):
            return [constant for item in items for constant in _constants(item)]
        case nodes.Const(value=value):
            return list(value) if isinstance(value, list | tuple) else [value]
    return []
