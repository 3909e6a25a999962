"""Reasoning about a condition when only some of its clauses are known.

A formula is True, False, a clause, or an `If` of three formulas. What is asked of one here depends on its
truth table alone, so two wordings of one condition get the same answers.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

_REMEMBERED = 20_000

Formula = Any


class If(NamedTuple):
    test: Formula
    then: Formula
    otherwise: Formula


def negation(formula: Formula) -> Formula:
    return If(formula, False, True)


def settled(formula: Formula, truth_of: Callable[[Any], bool | None]) -> Formula:
    """Return what is left of a formula once each clause is given its truth. None leaves a clause open."""
    if type(formula) is bool:
        return formula
    if type(formula) is not If:
        return formula if (truth := truth_of(formula)) is None else truth
    test = settled(formula.test, truth_of)
    if type(test) is bool:
        return settled(formula.then if test else formula.otherwise, truth_of)
    then, otherwise = settled(formula.then, truth_of), settled(formula.otherwise, truth_of)
    return then if then == otherwise else If(test, then, otherwise)


@lru_cache(_REMEMBERED)
def can_be(formula: Formula, outcome: bool) -> bool:
    """Return whether the open clauses could give the formula this outcome."""
    if (first := next(_clauses(formula), None)) is None:
        return settled(formula, bool) is outcome
    return any(can_be(each, outcome) for each in _both_ways(formula, first))


@lru_cache(_REMEMBERED)
def deciding(formula: Formula) -> tuple[Any, ...]:
    """Return the open clauses on which the outcome can turn, in their written order."""

    def decides(clause: Any) -> bool:
        if_true, if_false = _both_ways(formula, clause)
        return can_be(If(if_true, negation(if_false), if_false), True)

    return tuple(filter(decides, dict.fromkeys(_clauses(formula))))


@lru_cache(_REMEMBERED)
def waived(formula: Formula, clause: Any) -> Formula:
    """Return the formula with a clause taken whichever way keeps it true."""
    if_true, if_false = _both_ways(formula, clause)
    return If(if_true, True, if_false)


def _both_ways(formula: Formula, clause: Any) -> tuple[Formula, Formula]:
    return settled(formula, {clause: True}.get), settled(formula, {clause: False}.get)


def _clauses(formula: Formula) -> Iterator[Any]:
    if type(formula) is If:
        for part in formula:
            yield from _clauses(part)
    elif type(formula) is not bool:
        yield formula
