"""A run whose decisions stay in the store, and the questions that a filter puts to one of its arms."""

from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import polars as pl

from samefacts.audit.logs import LoggedArm
from samefacts.comparisons.groups import CaseGroups
from samefacts.runner.run import Run
from samefacts.stats.arrays import Mask, Rows
from samefacts.stats.search import Subgroup
from samefacts.store.browsing import DecisionIndex
from samefacts.store.records import Arm, Decision, Decisions
from samefacts.store.store import Store

NO_DECISION, _OTHER_ANSWER = -1, -2


class BrowsedRun(Run):
    """`decisions` is empty: `arm` reads a decision from the store, and the filters read from an index."""

    index: DecisionIndex

    @classmethod
    def of(cls, store: Store, index: DecisionIndex | None = None) -> Self:
        run = cls.of_latest_plan(store, {})
        run.index = index or DecisionIndex()
        run.read_from(store)
        return run

    def read_from(self, store: Store) -> None:
        """Go on with a later opening of the same run's store."""
        self.index.outcomes.read(store.database)
        self.store, self._stored = store, store.arms()
        self._mentions = lru_cache(4)(self._find_mentions)
        self._places = np.array(
            [self._place(each.decision, each.answered) for each in self.index.outcomes.decisions], np.intp
        )

    def arm(self, arm: Arm) -> Mapping[int, Decision]:
        return self._stored[arm] if arm in self._stored else super().arm(arm)

    @property
    def arms(self) -> list[Arm]:
        return [*self._stored, *(each.arm for each in self.logged_arms)]

    def asked(self, arm: Arm) -> Rows:
        """Return an arm's cases, in order."""
        if (stored := self._stored.get(arm)) is not None:
            return self.index.outcomes.cases(stored.id)
        logged = self.arm(arm)
        return np.flatnonzero(logged.log.lines(arm) >= 0 if isinstance(logged, LoggedArm) else [])

    def in_memory(self, arms: Iterable[Arm], cases: Rows) -> Decisions:
        """Return some cases' decisions without their keys. A log's are left where they lie."""
        outcomes = self.index.outcomes
        return {
            arm: {case: outcomes.decisions[each] for case, each in zip(cases.tolist(), numbers, strict=True)}
            for arm in arms
            if arm in self._stored
            for numbers in outcomes.numbers(self._stored[arm].id, cases).tolist()
        }

    def decided(self, arm: Arm, cases: Rows) -> Rows:
        """Return the place of each case's decision among the task's, or `NO_DECISION`."""
        if isinstance(logged := self.arm(arm), LoggedArm):
            log, part = logged.log, logged.log.part("decision")
            places = part.each([self._place(value, True) for value in part.values])
            return np.asarray(np.where(log.answered(), places, NO_DECISION)[log.lines(arm)[cases]])
        return np.asarray(self._places[self.index.outcomes.numbers(self._stored[arm].id, cases)[0]])

    def _place(self, decision: str | None, is_answered: bool) -> int:
        known = self.audit.task.decisions
        return (
            NO_DECISION if not is_answered else known.index(decision) if decision in known else _OTHER_ANSWER
        )

    def mentioning(self, arm: Arm, cases: Rows, text: str) -> Mask:
        """Return which of an arm's cases hold a text: in their own row, or in their transcript."""
        in_table, in_log, in_store = self._mentions(text)
        found = in_table[cases]
        if (stored := self._stored.get(arm)) is not None:
            for holds, numbers in zip(in_store, self.index.texts.numbers(stored.id, cases), strict=True):
                found |= holds[numbers]
        elif in_log is not None and isinstance(logged := self.arm(arm), LoggedArm):
            found |= in_log[logged.log.lines(arm)[cases]]
        return found

    def _find_mentions(self, text: str) -> tuple[Mask, Mask | None, list[Mask]]:
        log = self.deployment.log_table
        in_log = None if log is None else _holding(log.drop("^_.*$"), text)
        return _holding(self.cases, text), in_log, self.index.texts.holding(self.store.database, text)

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


def _holding(table: pl.DataFrame, text: str) -> Mask:
    found = np.zeros(table.height, dtype=bool)
    for column in table:
        if not column.dtype.is_nested() and column.dtype != pl.Binary:
            holds = column.cast(pl.String).str.contains_any([text], ascii_case_insensitive=True)
            found |= holds.fill_null(False).to_numpy()
    return found
