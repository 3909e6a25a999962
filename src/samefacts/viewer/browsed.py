"""A run whose decisions stay in the store, and the questions that a filter puts to one of its arms."""

from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from typing import Self

import numpy as np
import polars as pl

from samefacts.audit.logs import LoggedArm
from samefacts.comparisons.groups import CaseGroups
from samefacts.runner.run import Run
from samefacts.stats.bets import Mask, Rows
from samefacts.stats.search import Subgroup
from samefacts.store.records import Arm, Decision
from samefacts.store.store import Store

_REMEMBERED = 256


class BrowsedRun(Run):
    """Opens in the same time however many decisions there are. `decisions` is empty: use `arm`."""

    @classmethod
    def of(cls, store: Store) -> Self:
        run = cls.of_latest_plan(store, {})
        run.read_from(store)
        return run

    def read_from(self, store: Store) -> None:
        """Go on with a later opening of the same run's store."""
        self.store, self._stored = store, store.arms()
        self.asked = cache(self._asked)
        self.with_decision = lru_cache(_REMEMBERED)(self._with_decision)
        self._by_decision = cache(store.cases_by_decision)
        self._mentions = lru_cache(4)(self._find_mentions)

    def arm(self, arm: Arm) -> Mapping[int, Decision]:
        return self._stored[arm] if arm in self._stored else super().arm(arm)

    @property
    def arms(self) -> list[Arm]:
        return [*self._stored, *(each.arm for each in self.logged_arms)]

    def _asked(self, arm: Arm) -> Rows:
        return np.sort(np.fromiter(self.arm(arm), np.intp))

    def _with_decision(self, arm: Arm, decision: str | None) -> Rows:
        """Return the cases that got a decision or, with None, that got none."""
        if not isinstance(logged := self.arm(arm), LoggedArm):
            return np.array(self._by_decision().get((arm, decision), []), np.intp)
        answered = logged.log.answered()
        if decision is None:
            return _cases_on(logged, ~answered)
        part = logged.log.part("decision")
        return _cases_on(logged, answered & part.each([value == decision for value in part.values]))

    def mentioning(self, arm: Arm, text: str) -> Mask:
        """Return the cases of the table that hold a text: in their own row, or in this arm's transcript."""
        in_table, in_log, in_store = self._mentions(text)
        found = in_table.copy()
        found[in_store.get(arm, [])] = True
        if in_log is not None and isinstance(logged := self.arm(arm), LoggedArm):
            found[_cases_on(logged, in_log)] = True
        return found

    def _find_mentions(self, text: str) -> tuple[Mask, Mask | None, dict[Arm, list[int]]]:
        log = self.deployment.log_table
        in_log = None if log is None else _holding(log.drop("^_.*$"), text)
        return _holding(self.cases, text), in_log, self.store.mentions(text)

    @cached_property
    def _groups(self) -> CaseGroups:
        return CaseGroups(self.deployment)

    @cached_property
    def groups(self) -> dict[str, Subgroup]:
        """Each level of each column that is declared or searched, by a name such as "age: under 30"."""
        sizes = self._groups.groupings.sizes if self._groups.groupings else ()
        levels = (((column, level),) for column, size in enumerate(sizes) for level in range(size))
        return {group_name(self._groups.where(group)): group for group in levels}

    def members(self, group: str, cases: Rows) -> Mask:
        assert self._groups.groupings is not None
        return self._groups.groupings.members(self.groups[group], cases)


def group_name(where: Mapping[str, str]) -> str:
    return ", ".join(f"{column}: {level}" for column, level in where.items())


def _cases_on(logged: LoggedArm, wanted_lines: Mask) -> Rows:
    lines = logged.log.lines(logged.arm)
    return np.flatnonzero((lines >= 0) & wanted_lines[lines])


def _holding(table: pl.DataFrame, text: str) -> Mask:
    found = np.zeros(table.height, dtype=bool)
    for column in table:
        if not column.dtype.is_nested() and column.dtype != pl.Binary:
            holds = column.cast(pl.String).str.contains_any([text], ascii_case_insensitive=True)
            found |= holds.fill_null(False).to_numpy()
    return found
