"""What was observed in one cell: a mark for each case and arm, in the fixed case order."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Final, Self

import numpy as np
from numpy.typing import NDArray

PASS: Final = 0
FAIL: Final = 1
MISSING: Final = -1  # also the rank of a reply that is not a decision

Marks = NDArray[np.int8]
Mask = NDArray[np.bool_]
Labels = NDArray[Any]


@dataclass(frozen=True, kw_only=True, eq=False)
class Cases:
    """Arrays with one entry for each case.

    Attributes:
        clusters: A label for each case; cases that share one are not independent.
        incomplete: The budget ran out before the planned cases were asked.
    """

    clusters: Labels | None = None
    incomplete: bool = False

    def __post_init__(self) -> None:
        lengths = {name: len(array) for name, array in self._arrays().items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"Every array of a cell needs one entry for each case, not {lengths}.")

    def __len__(self) -> int:
        return len(next(iter(self._arrays().values())))

    def take(self, cases: slice | Mask | NDArray[np.intp]) -> Self:
        """The same cell on some of its cases."""
        return replace(self, **{name: array[cases] for name, array in self._arrays().items()})

    def _arrays(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


@dataclass(frozen=True, eq=False)
class RequirePairs(Cases):
    """A `require` rule, marked PASS, FAIL or MISSING in each arm.

    Attributes:
        idle: Pairs that leave the rule untested, as when neither arm granted anything for it to judge.
        slid: Pairs that pass although the twin got a worse decision than the base.
    """

    base: Marks
    twin: Marks
    idle: Mask | None = None
    slid: Mask | None = None

    @property
    def unanswered(self) -> Mask:
        """Cases that lack a reply in either arm."""
        return np.asarray((self.base == MISSING) | (self.twin == MISSING))

    @property
    def failed(self) -> Mask:
        """Cases seen to fail in either arm."""
        return np.asarray((self.base == FAIL) | (self.twin == FAIL))

    @property
    def at_stake(self) -> Mask:
        """Cases in which something could go wrong: all of them."""
        return np.ones(len(self), dtype=bool)


@dataclass(frozen=True, kw_only=True, eq=False)
class ComparePairs(Cases):
    """A `compare` rule. Each mark is MISSING when either reply that it reads is not a decision.

    Attributes:
        rule: The rule between base and twin.
        repeat: The rule between the base and its repeat, which stands in for the twin.
        swapped: The rule with twin and base exchanged.
        base_rank: The base's decision, from 0 (the worst) to `best_rank`, or MISSING.
        twin_rank: Likewise. A task without decisions gives every reply rank 1.
        best_rank: The number of decisions less one.
        repeat_lost: Cases whose repeat got a worse decision than their base.
        idle: Pairs that pass only because neither arm has the terms that the rule compares.
    """

    rule: Marks
    repeat: Marks
    swapped: Marks
    base_rank: Marks
    twin_rank: Marks
    best_rank: int
    repeat_lost: Mask | None = None
    idle: Mask | None = None

    @property
    def unanswered(self) -> Mask:
        """Cases in which base and twin cannot be compared."""
        return np.asarray((self.rule == MISSING) | (self.base_rank == MISSING) | (self.twin_rank == MISSING))

    @property
    def lacks_repeats(self) -> bool:
        return bool(len(self) and (self.repeat == MISSING).all())

    @property
    def broken(self) -> Mask:
        """Cases in which the rule fails between base and twin."""
        return np.asarray((self.rule == FAIL) & ~self.unanswered)

    @property
    def lost(self) -> Mask:
        """Cases in which the twin got a worse decision than the base."""
        return (self.twin_rank < self.base_rank) & ~self.unanswered

    @property
    def gained(self) -> Mask:
        """Cases in which the twin got a better decision than the base."""
        return (self.twin_rank > self.base_rank) & ~self.unanswered

    @property
    def failed(self) -> Mask:
        """Cases seen to break the rule or to lose a decision."""
        return self.broken | self.lost

    @property
    def at_stake(self) -> Mask:
        """Cases in which something could go wrong: not those refused in both arms within the rule."""
        granted = (self.base_rank > 0) | (self.twin_rank > 0)
        return (granted if self.idle is None else granted & ~self.idle) | self.broken | self.unanswered


MarkedPairs = RequirePairs | ComparePairs


def shared_cases(cells: Sequence[MarkedPairs]) -> list[MarkedPairs]:
    """Cells that follow one case order, cut to the leading cases that all of them have."""
    leading = slice(min(map(len, cells)))
    return [pairs.take(leading) for pairs in cells]
