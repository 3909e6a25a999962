"""A rule's condition, split into clauses that can be known or unknown one by one."""

from collections.abc import Iterator
from copy import deepcopy
from functools import reduce

from jinja2 import nodes

from samefacts.audit.rules.comparing import NULL
from samefacts.audit.rules.constants import compared_constants
from samefacts.audit.rules.language import Expression, LanguageError, Values, compile_value, path_of
from samefacts.audit.rules.logic import Formula, If, can_be, deciding, negation, settled
from samefacts.audit.rules.sandbox import ENVIRONMENT, links, through
from samefacts.audit.rules.wording import Plain, advice, respelt

_TRUTHS = (nodes.Compare, nodes.Not)


class Clause:
    """A part of a condition that has no `and`, `or` or `not` at its top.

    Attributes:
        paths: Each `owner.part` that it reads.
        valued: Those whose value it reads, and not only whether there is one.
    """

    def __init__(self, node: nodes.Expr) -> None:
        self.node = node
        self.paths = frozenset(filter(None, map(path_of, walk(node))))
        self.valued = frozenset(filter(None, map(path_of, walk(node, into_null_tests=False))))
        self._evaluate = compile_value(deepcopy(node, {id(ENVIRONMENT): ENVIRONMENT}))

    def evaluate(self, values: Values) -> bool | None:
        """Return None where a value that it needs is null. Raise LanguageError if it cannot be run."""
        value = self._evaluate(values)
        if isinstance(value, list) or value in (None, 0, 1):
            return None if value is None else bool(value)
        raise LanguageError(
            "it gives a value, not true or false; compare it with something, or write `is not none`"
        )

    def truth(self, values: Values) -> bool | None:
        """Like `evaluate`, but a failure is None too, so that another clause can still decide."""
        try:
            return self.evaluate(values)
        except LanguageError:
            return None

    def nulls(self, values: Values) -> set[tuple[str, str]]:
        return {(owner, part) for owner, part in self.valued if values[owner][part] is NULL}


class Condition(Expression):
    """An expression that is True, False, or None for unknown.

    Attributes:
        formula: How its clauses are joined.
        compared: The constants that it compares values with.
        whole: The names that it uses otherwise than as `name.part`.
    """

    def __init__(self, source: str) -> None:
        self._clauses: dict[str, Clause] = {}
        try:
            super().__init__(respelt(source))
        except LanguageError as error:
            raise LanguageError(". ".join([str(error), *advice(source)])) from None

    def _rewritten(self, node: nodes.Expr) -> nodes.Expr:
        return Plain().visit(node)  # type: ignore[no-any-return]

    def _compile(self, node: nodes.Expr) -> None:
        self.compared = tuple(found for each in walk(node) for found in compared_constants(each))
        owners = {id(each.node) for each in walk(node) if path_of(each)}  # type: ignore[attr-defined]
        self.whole = {each.name for each in node.find_all(nodes.Name) if id(each) not in owners}
        self.formula = self._formula(node)
        self.clauses = tuple(self._clauses.values())

    def evaluate(self, values: Values) -> bool | None:
        left = settled(self.formula, lambda clause: clause.truth(values))
        for clause in (undecided := deciding(left)):
            clause.evaluate(values)  # raises if it was a failure, not a null, that left it undecided
        return None if undecided else can_be(left, True)

    def _formula(self, node: nodes.Expr) -> Formula:
        match node:
            case nodes.Const(value=bool(truth)):
                return truth
            case nodes.Not():
                return negation(self._formula(node.node))
            case nodes.And():
                return If(self._formula(node.left), self._formula(node.right), False)
            case nodes.Or():
                return If(self._formula(node.left), True, self._formula(node.right))
            case nodes.CondExpr(expr2=nodes.Expr() as otherwise):
                return If(*map(self._formula, (node.test, node.expr1, otherwise)))
            case nodes.CondExpr():
                raise LanguageError("its `if` has no `else`; write `else true`")
            case nodes.Compare():
                tests = [self._comparison(*link) for link in links(node)]
                return reduce(lambda first, second: If(first, second, False), tests)
            case nodes.Test(name="defined" | "undefined") if path_of(node.node):
                return self._comparison(
                    node.node, "ne" if node.name == "defined" else "eq", nodes.Const(None)
                )
            case nodes.Test(name="true" | "false") if (path := path_of(node.node)) and path[0] != "case":
                return self._comparison(node.node, "eq", nodes.Const(node.name == "true"))
        return self._clause(node)

    def _comparison(self, left: nodes.Expr, op: str, right: nodes.Expr) -> Formula:
        """Write a comparison as `<`, `==`, `in` or `is none`, so that one test is always one clause."""
        match left, op, right:
            case nodes.CondExpr(test=test, expr1=then, expr2=nodes.Expr() as otherwise), _, _:
                return If(self._formula(test), *(self._comparison(e, op, right) for e in (then, otherwise)))
            case _, _, nodes.CondExpr(test=test, expr1=then, expr2=nodes.Expr() as otherwise):
                return If(self._formula(test), *(self._comparison(left, op, e) for e in (then, otherwise)))
            case _, "ne" | "gteq" | "lteq" | "notin", _:
                opposite = {"ne": "eq", "gteq": "lt", "lteq": "gt", "notin": "in"}[op]
                return negation(self._comparison(left, opposite, right))
            case _, "lt" | "gt", _:
                return self._clause(through("_precedes", *((left, right) if op == "lt" else (right, left))))
            case _, "in", nodes.List(items=items) | nodes.Tuple(items=items) if _is_worth_splitting(items):
                tests = [self._comparison(left, "eq", item) for item in items]
                return reduce(lambda first, second: If(first, True, second), tests)
            case (nodes.Const(value=None), "eq", other) | (other, "eq", nodes.Const(value=None)):
                return self._clause(nodes.Test(other, "none", [], [], None, None))
            case _, "eq", _ if isinstance(left, _TRUTHS) and isinstance(right, _TRUTHS):
                return If(self._formula(left), then := self._formula(right), negation(then))
            case _, "eq", _:
                left, right = sorted((left, right), key=repr)
        return self._clause(nodes.Compare(left, [nodes.Operand(op, right)]))

    def _clause(self, node: nodes.Expr) -> Clause:
        if (key := repr(node)) not in self._clauses:
            self._clauses[key] = Clause(node.set_lineno(1))  # type: ignore[arg-type]
        return self._clauses[key]


def _is_worth_splitting(items: list[nodes.Expr]) -> bool:
    """A long list of constants is faster as one clause, and cannot be partly null."""
    is_constant = (isinstance(item, nodes.Const) and item.value is not None for item in items)
    return 0 < len(items) < 5 or not all(is_constant)


def walk(node: nodes.Node, *, into_null_tests: bool = True) -> Iterator[nodes.Node]:
    if into_null_tests or not (isinstance(node, nodes.Test) and node.name == "none" and path_of(node.node)):
        yield node
        for child in node.iter_child_nodes():
            yield from walk(child, into_null_tests=into_null_tests)
