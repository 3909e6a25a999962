"""Finding a rule's thresholds, and moving a case to just either side of one.

A threshold is found by running the rule's clause on other values of a column. So `>` and `>=`, percentages,
and limits that depend on another column need no reading of how the rule is written.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np
import polars as pl

from samefacts.audit.rules.conditions import Clause
from samefacts.audit.rules.judging import CompiledRule
from samefacts.audit.rules.language import LanguageError, Values
from samefacts.tables.dates import ISO_DATE

_FEW_VALUES, _MOST_CATEGORIES = 12, 60
_MOST_DECIMALS = 4
_MOST_OTHERS_MOVED = 2


@dataclass(frozen=True)
class _Steps(Sequence[Any]):
    """Every value from a column's least to its greatest, in the finest step that the column uses."""

    units: range
    scale: int
    is_whole: bool

    def __len__(self) -> int:
        return len(self.units)

    def __getitem__(self, place: Any) -> Any:
        return self.units[place] if self.is_whole else self.units[place] / self.scale


def _steps(values: pl.Series) -> _Steps:
    numbers = values.to_numpy().astype(float)
    exact = (
        places for places in range(_MOST_DECIMALS) if np.allclose(numbers, numbers.round(places), rtol=0)
    )
    scale = 10 ** next(exact, _MOST_DECIMALS)
    units = np.rint(numbers * scale).astype(np.int64)
    step = int(np.gcd.reduce(units - units.min())) or 1
    return _Steps(range(units.min(), units.max() + 1, step), scale, values.dtype.is_integer())


class Threshold:
    """Where one clause of a rule turns from false to true as one column moves, within the table's values."""

    def __init__(self, clause: Clause, column: pl.Series) -> None:
        self.column, self._clause = column.name, clause
        self._others = sorted(part for _, part in clause.paths if part != column.name)
        self._known: dict[str, tuple[Any, Any] | None] = {}
        values = column.drop_nulls().unique().sort()
        self._is_ordered = column.dtype.is_numeric() or (
            column.dtype == pl.String and values.str.contains(ISO_DATE).all()
        )
        self._values: Sequence[Any] = values.to_list()
        if column.dtype.is_numeric() and len(values) > _FEW_VALUES:
            self._values = _steps(values)
        elif not self._is_ordered:
            counts = column.drop_nulls().alias("value").value_counts().sort("count", "value", descending=True)
            self._values = counts["value"].head(_MOST_CATEGORIES).to_list()

    def sides(self, case: Values) -> tuple[Any, Any] | None:
        """Return the nearest two values between which the clause turns. Of categories, the commonest."""
        if (key := repr([case[name] for name in self._others])) not in self._known:
            self._known[key] = self._find_sides(case) if self._values else None
        return self._known[key]

    def _find_sides(self, case: Values) -> tuple[Any, Any] | None:
        def truth(value: Any) -> bool | None:
            return self._clause.truth({"case": {**case, self.column: value}})

        values = self._values
        if (first := truth(values[0])) is None:
            return None
        if self._is_ordered and len(values) > _FEW_VALUES:
            turn = bisect_left(values, True, key=lambda value: truth(value) is not first)
        else:
            turn = next((at for at, value in enumerate(values) if truth(value) is not first), len(values))
        if turn == len(values) or truth(values[turn]) is None:
            return None
        return values[turn - 1 if self._is_ordered else 0], values[turn]


class Thresholds:
    """A rule's thresholds on the columns that may be moved."""

    def __init__(self, rule: CompiledRule, cases: pl.DataFrame, movable: Collection[str]) -> None:
        self._rule = rule
        clauses = [*(rule.when.clauses if rule.when else ()), *rule.test.clauses]
        self.all = [
            Threshold(clause, cases[name])
            for clause in clauses
            if all(owner == "case" for owner, _ in clause.paths)
            for _, name in sorted(clause.paths)
            if name in movable and not cases[name].dtype.is_nested()
        ]

    def asked(self, case: Values) -> object:
        """Return what the rule asks on a case: False for nothing, and None where that cannot be told."""
        try:
            covered, demands = self._rule.covers(case), self._rule.demands(case)
        except LanguageError:
            return None
        if covered is False or not demands.can_break:
            return False
        return demands.of if covered and not demands.is_unplaced else None

    def either_side(self, threshold: Threshold, case: Values) -> tuple[Values, Values] | None:
        """Return the least changes that put a case on each side of a threshold, where the side matters."""
        for others in self._other_moves(threshold, case):
            if values := threshold.sides({**case, **others}):
                first, second = ({**others, threshold.column: value} for value in values)
                asked = [self.asked({**case, **changes}) for changes in (first, second)]
                if None not in asked and asked[0] != asked[1]:
                    return first, second
        return None

    def _other_moves(self, threshold: Threshold, case: Values) -> Iterator[Values]:
        """Yield no move at all, and then ever more columns put at their own thresholds."""
        options = [
            [(other.column, value) for value in other.sides(case) or ()]
            for other in self.all
            if other.column != threshold.column
        ]
        for count in range(_MOST_OTHERS_MOVED + 1):
            for chosen in combinations(options, count):
                yield from map(dict, product(*chosen))
