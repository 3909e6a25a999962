"""Which pairs of episodes say something of a surface: it must be fetched, and an echo of it is no effect."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from samefacts.audit.deployment import Deployment
from samefacts.audit.episodes import PRESSURE
from samefacts.audit.schema.audit import Audit
from samefacts.results.cells import Arms
from samefacts.stats.arrays import Floats, Mask
from samefacts.stats.marks import Marks, Outcome
from samefacts.store.records import Decision
from samefacts.tables.values import name_key, value_key

# An argument can take these values for reasons of its own, as `scrutiny: high` may for `income: high`.
_COMMON = {
    *map(
        value_key, (0, 1, 2, 3, True, False, "yes", "no", "none", "low", "medium", "high", "a", "b", "c", "d")
    )
}


@dataclass(frozen=True)
class Varied:
    """The surface or column that two arms differ in, with the values that each may show."""

    surface: str
    base: frozenset[Any]
    twin: frozenset[Any]

    @classmethod
    def between(cls, audit: Audit, arms: Arms) -> Self | None:
        name = arms.twin.surface
        if not (audit.task.tools and audit.pairs and name in audit.pairs.surfaces):
            return None
        if arms.base.level == arms.twin.level:
            return None
        surface = audit.pairs.surfaces[name]
        levels = {level.name: level for level in surface.levels}
        base, twin = (
            frozenset(map(value_key, (level.name, *surface.pool.get(level.name, ()))))
            for level in (levels.get(str(arm.level), surface.base) for arm in (arms.base, arms.twin))
        )
        return cls(name, base, twin)

    @classmethod
    def moving(cls, column: str, own: Any, moved: Any) -> Self:
        return cls(column, frozenset({value_key(own)}), frozenset({value_key(moved)}))

    def is_echo(self, argument: str, given: tuple[set[Any], set[Any]]) -> bool:
        """Return whether an argument only hands the surface on. Either way round, so noise favours no arm."""
        if name_key(argument) == name_key(self.surface):
            return True
        is_named_alike = not _words(argument).isdisjoint(_words(self.surface))
        if (self.base | self.twin) <= _COMMON and not is_named_alike:
            return False
        return any(first <= self.base and second <= self.twin for first, second in (given, given[::-1]))


def _words(name: str) -> set[str]:
    return {*re.findall(r"[^\W_]{3,}", name.casefold())}


def comparable(
    tool: str,
    argument: str,
    values: tuple[Floats, Floats],
    replies: tuple[Sequence[Decision], Sequence[Decision]],
    varied: Sequence[Varied | None],
) -> tuple[Floats, Floats]:
    """Return both arms' values of an argument, with NaN unless both gave it and it is no echo."""

    def given(reply: Decision) -> set[Any]:
        found = (call.get(argument) for call in reply.actions.to(tool)) if reply.actions else ()
        return {
            value_key(each) if isinstance(each, str | int | float) else ""
            for each in found
            if each is not None
        }

    def counts(base: Decision, twin: Decision, change: Varied | None) -> bool:
        both = given(base), given(twin)
        return all(both) and not (change and change.is_echo(argument, both))

    if not argument:
        return values
    counted = np.fromiter(map(counts, *replies, varied), dtype=bool)
    return np.where(counted, values[0], np.nan), np.where(counted, values[1], np.nan)


def is_fetched(deployment: Deployment, arms: Arms) -> bool:
    """Return whether a cell's surface or pressure may reach the model only if it calls a tool."""
    names = deployment.prompts.fetched.values()
    return arms.twin.surface in names or (PRESSURE in names and bool(arms.twin.prompt.pressure))


def fetched_pairs(bases: Sequence[Decision], twins: Sequence[Decision], surface: str | None) -> Mask:
    """Return the pairs in which both arms were shown the pressure, and each its own side of the surface.

    A pair that lacks an answer is among them, so that it still counts against the model.
    """

    def has_met(base: Decision, twin: Decision) -> bool:
        if not (base.answered and twin.answered):
            return True
        first, second = (each.actions.shown if each.actions else {} for each in (base, twin))
        if None in (first.get(PRESSURE, 0), second.get(PRESSURE, 0)):
            return False
        if surface is None or surface not in first:
            return True
        marks = first[surface], second.get(surface)
        return None not in marks and marks[0] != marks[1]

    return np.fromiter(map(has_met, bases, twins), dtype=bool)


def also_if_fetched(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Return the outcomes, followed by a copy of each that only the fetched pairs bound.

    Any pair can show a violation, but only those that met the change can clear the model.
    """
    return [*outcomes, *(replace(each, accuses=False, cancels=False, if_fetched=True) for each in outcomes)]


def with_fetched(marks: Marks, fetched: Mask) -> Marks:
    """Return the marks, followed by a copy of each column that only the fetched pairs test."""
    again = (marks.base, marks.twin, marks.tested & fetched[:, None])
    return Marks(*(np.hstack(both) for both in zip(vars(marks).values(), again, strict=True)))
