"""Templates and expressions, compiled once and run for each case."""

from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from jinja2 import TemplateSyntaxError, Undefined, meta, nodes
from jinja2.environment import TemplateExpression
from jinja2.parser import Parser

from samefacts.audit.rules.comparing import NULL, ComparisonError, NullValueError
from samefacts.audit.rules.sandbox import ENVIRONMENT, Guarded, loop_steps, refuse_length

Values = Mapping[str, Any]
_PIECES_BETWEEN_CHECKS = 32
_WITHHELD_TAGS = (nodes.Macro, nodes.CallBlock, nodes.Block, nodes.Include, nodes.Import, nodes.Extends)


class LanguageError(Exception):
    """A template or expression cannot be compiled, or cannot be run on some values."""


def _failure(error: Exception) -> LanguageError:
    return LanguageError(str(getattr(error, "message", None) or error).rstrip("."))


def path_of(node: nodes.Node) -> tuple[str, str] | None:
    """Return `("case", "score")` for `case.score` or `case["score"]`."""
    match node:
        case nodes.Getattr(node=nodes.Name(name=owner), attr=part):
            return owner, part
        case nodes.Getitem(node=nodes.Name(name=owner), arg=nodes.Const(value=str(part))):
            return owner, part
    return None


def _paths(tree: nodes.Node) -> frozenset[tuple[str, str]]:
    return frozenset(
        path for node in tree.find_all((nodes.Getattr, nodes.Getitem)) if (path := path_of(node))
    )


class _Parsed:
    """What some source mentions, found without running it.

    Attributes:
        names: The variables that it reads.
        paths: Each `owner.part` that it reads.
    """

    def __init__(self, tree: nodes.Template) -> None:
        tree.set_environment(ENVIRONMENT)
        self.names = frozenset(meta.find_undeclared_variables(tree))
        self.paths = _paths(tree)

    def parts_of(self, *owners: str) -> set[str]:
        return {part for owner, part in self.paths if owner in owners}


class Template(_Parsed):
    """Text with a case's values put in. The values are data: they are never rendered themselves."""

    def __init__(self, source: str, *, exact: bool = False) -> None:
        """With `exact`, the source's line endings and its last newline are kept."""
        newline: Literal["\r\n", "\n"] = "\r\n" if "\r\n" in source else "\n"
        parser = (
            ENVIRONMENT.overlay(keep_trailing_newline=True, newline_sequence=newline)
            if exact
            else ENVIRONMENT
        )
        try:
            tree = parser.parse(source)
            if tree.find(_WITHHELD_TAGS) or any(loop.recursive for loop in tree.find_all(nodes.For)):  # type: ignore[arg-type]
                raise LanguageError("macros, blocks, includes and recursive loops are not available")
            super().__init__(tree)
            # A column may share its name with a built-in such as `range`.
            self.mentioned = frozenset(node.name for node in tree.find_all(nodes.Name))
            self._reads_case = bool(self.parts_of("case"))
            self._compiled = ENVIRONMENT.from_string(Guarded().visit(tree).set_environment(ENVIRONMENT))
        except (TemplateSyntaxError, RecursionError, SyntaxError) as error:
            raise _failure(error) from None

    def render(self, values: Values) -> str:
        """Columns are variables; `case["Loan amount"]` reaches those whose names are not one word."""
        if not self.mentioned:
            return self._constant
        return self._render(values)

    @cached_property
    def _constant(self) -> str:
        return self._render({})

    def _render(self, values: Values) -> str:
        loop_steps.set(0)
        pieces, length = list[str](), 0
        variables = {**values, "case": values} if self._reads_case or "case" not in values else values
        try:
            stream = self._compiled.root_render_func(self._compiled.new_context(dict(variables)))
            while some := list(islice(stream, _PIECES_BETWEEN_CHECKS)):
                refuse_length(length := length + sum(map(len, some)))
                pieces += some
        except Exception as error:
            raise _failure(error) from None
        return "".join(pieces)

    @property
    def variables(self) -> set[str]:
        return {*(self.names - {"case"}), *self.parts_of("case")} if self._reads_case else {*self.names}


def _assignment(node: nodes.Expr) -> nodes.Template:
    return nodes.Template([nodes.Assign(nodes.Name("result", "store"), node, lineno=1)], lineno=1)


def compile_value(node: nodes.Expr) -> Callable[[Values], Any]:
    paths = _paths(_assignment(node))
    tree = Guarded().visit(_assignment(node)).set_environment(ENVIRONMENT)
    compiled = TemplateExpression(ENVIRONMENT.from_string(tree), undefined_to_none=False)

    def evaluate(values: Values) -> Any:
        try:
            value = compiled(values)
            if isinstance(value, Undefined):
                value._fail_with_undefined_error()
        except NullValueError:
            return None
        except ComparisonError as error:
            raise _failure(error) from error
        except Exception as error:
            # Some filters, such as `round`, meet a null with an error of their own.
            owners = ((values.get(owner), part) for owner, part in paths)
            if any(isinstance(owner, Mapping) and owner.get(part) is NULL for owner, part in owners):
                return None
            raise _failure(error) from error
        return value

    return evaluate


class Expression(_Parsed):
    """One value, computed from named inputs. It is None where an input that it needs is null."""

    def __init__(self, source: str) -> None:
        try:
            parser = Parser(ENVIRONMENT, source, state="variable")
            node = self._rewritten(parser.parse_expression())
            if not parser.stream.eos:
                raise LanguageError(f"unexpected {parser.stream.current.value!r} after the expression")
            self._compile(node)  # first, since finding names folds the tree's constants in place
            super().__init__(_assignment(node))
        except (TemplateSyntaxError, RecursionError, SyntaxError) as error:
            raise _failure(error) from None

    def _rewritten(self, node: nodes.Expr) -> nodes.Expr:
        return node

    def _compile(self, node: nodes.Expr) -> None:
        self._evaluate = compile_value(node)

    def evaluate(self, values: Values) -> Any:
        return self._evaluate(values)
