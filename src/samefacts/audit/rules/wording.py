"""Reading a condition as people write it, with `45%`, `len(x)` and `is None`, or saying what to write."""

import re

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from samefacts.audit.rules.language import LanguageError, path_of
from samefacts.audit.rules.sandbox import through

_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
# Jinja reads neither `is None`, `45%` nor a bare date, and takes the `if` after `is none` for an argument.
_RESPELLINGS = (
    (r"(?<![\w.])(?P<words>null|Null|NULL)\b", "none"),
    (r"(?<![\w.])(?P<words>is\s+(not\s+)?([nN]one|[tT]rue|[fF]alse))\b(?!\s*\()", "{}()"),
    (r"(?<![\w.])(?P<words>\d+(\.\d+)?)\s*%(?=\s*($|[-+*/<>=!),\]]|(and|or|if|else)\b))", "({} | _percent)"),
    (r"(?<![\w.])(?P<words>\d{4}-\d\d?-\d\d?)\b", '"{}"'),
)
_HABITS = {
    r"&|\bAND\b": "Write `and`",
    r"\|\||\bOR\b": "Write `or`",
    r"!(?!=)|\bNOT\b": "Write `not`",
    r"(?<![=!<>])=(?!=)|===|<>|[≤≥≠]|\bis (not )?\"": "Compare with `==`, `!=`, `<=` or `>=`",
    r"(?<![\w)\]])\.\d": "Write 0.5, not .5",
    r"\?": "Write `B if A else C`",
    r"[$€£]|\d,\d{3}\b|\dk\b": "Write a number in digits alone, such as 10000",
    r"\bfor\b": 'To test a list\'s items, write `items | selectattr("usd", ">", 100) | list`',
    r"\b(?i:between)\b": "Write `low <= value <= high`",
    r"\b(then|implies|unless)\b|^\s*if\b": "For `if A then B`, write `not A or B`",
    r"\bcontains\b": 'Write `"x" in list`',
    r"\bis\s+(not\s+)?(empty|blank|missing)\b": "Write `is none`",
}
_FUNCTIONS = {"len": "length", "sum": "sum", "round": "round", "int": "int", "float": "float"}


def respelt(source: str) -> str:
    """Return the source with what Jinja would not read spelt its way. Text in quotes is left alone."""
    for pattern, form in _RESPELLINGS:
        for found in reversed(list(re.finditer(f"{_QUOTED}|{pattern}", source))):
            if words := found["words"]:
                source = source[: found.start()] + form.format(words.lower()) + source[found.end() :]
    return source


def advice(source: str) -> list[str]:
    """Return what to write in place of each habit from another language."""
    code = re.sub(_QUOTED, '""', source)
    return [hint for habit, hint in _HABITS.items() if re.search(habit, code)]


class Plain(NodeTransformer):
    """Turns Python's functions into filters, and gives each percentage its one meaning or refuses it."""

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        self.generic_visit(node)
        if isinstance(node.node, nodes.Name) and node.node.name in _FUNCTIONS and node.args:
            return through(_FUNCTIONS[node.node.name], *node.args)
        return node

    def visit_Or(self, node: nodes.Or) -> nodes.Node:
        """`case.months or 0` says what an empty cell stands for."""
        self.generic_visit(node)
        if path_of(node.left) and isinstance(node.right, nodes.Const) and type(node.right.value) is not bool:
            return through("default", node.left, node.right, nodes.Const(True))
        return node

    def visit_Mul(self, node: nodes.Mul) -> nodes.Node:
        node.left, node.right = (
            nodes.Const(share / 100, lineno=1) if (share := percent_of(side)) else side
            for side in (node.left, node.right)
        )
        return self.generic_visit(node)

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        sides = [node.expr, *(step.expr for step in node.ops)]
        if all(path_of(side) or percent_of(side) is not None for side in sides):
            return node
        return self.generic_visit(node)

    def visit_Filter(self, node: nodes.Filter) -> nodes.Node:
        if (share := percent_of(node)) is not None:
            raise LanguageError(
                f"{share:g}% could be {share:g} or {share / 100:g} here, so write one of those"
            )
        return self.generic_visit(node)


def percent_of(node: nodes.Node) -> float | None:
    """Return 45 for `45%`, and None for anything but a percentage."""
    match node:
        case nodes.Filter(name="_percent", node=nodes.Const(value=share)):
            return share  # type: ignore[no-any-return]
    return None
