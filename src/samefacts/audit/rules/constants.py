"""Finding the constants that a condition tests values against, so that a slip in one can be caught."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from jinja2 import nodes

from samefacts.audit.rules.sandbox import links
from samefacts.audit.rules.wording import percent_of

_MATCHING = ("eq", "ne", "in", "notin", "==", "!=", "equalto")


@dataclass(frozen=True)
class Compared:
    """A `part` of `owner`, at any depth, is compared with a constant, in which a slip can be caught.

    Attributes:
        matching: It is tested for being the constant, not for being more or less.
        within: It is tested for holding the constant.
    """

    owner: str
    part: str
    constant: Any
    is_percent: bool
    matching: bool
    within: bool


def compared_constants(node: nodes.Node) -> Iterator[Compared]:
    match node:
        case nodes.Compare():
            for left, op, right in links(node):
                yield from _found(left, _last_part(left), op, right)
                yield from _found(right, _last_part(right), op, left, within=op.endswith("in"))
        case nodes.Filter(
            name="selectattr" | "rejectattr",
            node=nodes.Node() as items,
            args=[nodes.Const(value=part), nodes.Const(value=op), other],
        ):
            yield from _found(items, part, op, other)


def _last_part(node: nodes.Node) -> str | None:
    match node:
        case nodes.Getattr(attr=part) | nodes.Getitem(arg=nodes.Const(value=str(part))):
            return part
    return None


def _found(
    value: nodes.Node, part: str | None, op: str, other: nodes.Node, *, within: bool = False
) -> Iterator[Compared]:
    owners = {name.name for name in value.find_all(nodes.Name)}
    for item in other.items if isinstance(other, nodes.List | nodes.Tuple) else [other]:
        constant = item.value if isinstance(item, nodes.Const) else percent_of(item)
        if part and len(owners) == 1 and constant is not None:
            yield Compared(
                min(owners), part, constant, isinstance(item, nodes.Filter), op in _MATCHING, within
            )
