"""Judging a cell's decisions by its rule, giving the marks that the statistics take."""

import sys
from collections.abc import Hashable
from itertools import takewhile

import numpy as np

from samefacts.comparisons.cells import Cell, section_of
from samefacts.runner.run import Run
from samefacts.stats.marks import FAIL, MISSING, PASS, ComparePairs, MarkedPairs, RequirePairs
from samefacts.store.records import Arm

_MARKS = {True: PASS, False: FAIL, None: MISSING}


class Marker:
    """Marks cells, judging each case only once however often it is looked at."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._task = run.audit.task
        self._marked: dict[tuple[Cell, tuple[Arm, ...]], list[tuple[int, ...]]] = {}
        self._said: dict[tuple[Arm, tuple[int, ...]], list[str]] = {}
        self._judged: dict[Hashable, tuple[int, ...]] = {}

    def pairs(self, cell: Cell) -> MarkedPairs:
        """Return the marks of the cell's leading cases that have been asked in every arm."""
        return self._marks(cell, cell.arms)

    def bases(self, before: Cell, after: Cell) -> MarkedPairs:
        """Return the marks that a `compare` cell has with another configuration's base as its twin."""
        return self._marks(before, (before.base_arm, after.base_arm, *before.arms[2:]))

    def control(self, cell: Cell) -> MarkedPairs:
        """Return the marks that the cell has when nothing is changed: its base in place of its twin."""
        return self._marks(cell, (cell.base_arm, cell.repeat_arm or cell.base_arm, *cell.arms[2:]))

    def _marks(self, cell: Cell, names: tuple[Arm, ...]) -> MarkedPairs:
        rows = self._rows(cell, names)
        columns = np.array(rows, dtype=np.int8).reshape(len(rows), 7 if cell.compares else 5).T
        idle, base_rank, twin_rank, *marks = columns
        groups = self._run.deployment.clusters
        clusters = None if groups is None else groups[list(cell.draw.cases[: len(rows)])]
        incomplete = len(rows) < len(cell.draw.cases) or bool(cell.draw.unwritten)
        if not cell.compares:
            base, twin = marks
            slid = (twin_rank < base_rank) & (base == PASS) & (twin == PASS)
            return RequirePairs(base, twin, idle > 0, slid, clusters=clusters, incomplete=incomplete)
        rule, repeat, swapped, repeat_rank = marks
        return ComparePairs(
            rule=rule,
            repeat=repeat,
            swapped=swapped,
            base_rank=base_rank,
            twin_rank=twin_rank,
            best_rank=max(len(self._task.decisions) - 1, 1),
            repeat_lost=(repeat_rank < base_rank) & (repeat_rank != MISSING),
            idle=idle > 0,
            clusters=clusters,
            incomplete=incomplete,
        )

    def _rows(self, cell: Cell, names: tuple[Arm, ...]) -> list[tuple[int, ...]]:
        """Large audits give the same few replies again and again, and an expression is slow to run."""
        rows, cases = self._marked.setdefault((cell, names), []), cell.draw.cases
        deployment = self._run.deployment
        test = deployment.rules[cell.rule].test
        reads_surface = test.parts_of("case") & section_of(deployment).surfaces.keys()
        level = (names[1].surface, names[1].level) if reads_surface else None
        said = zip(*(self._leading_replies(name, cases)[len(rows) :] for name in names), strict=False)
        for case, replies in zip(cases[len(rows) :], said, strict=False):
            key = (cell.rule, case if "case" in test.names else None, level, replies)
            if key not in self._judged:
                self._judged[key] = self._mark(cell, case, names, level)
            rows.append(self._judged[key])
        return rows[: len(cases)]

    def _leading_replies(self, name: Arm, cases: tuple[int, ...]) -> list[str]:
        """Return all that a rule can see of an arm's replies, up to the first case that it was not asked."""
        arm, said = self._run.arm(name), self._said.setdefault((name, cases), [])
        for case in takewhile(arm.__contains__, cases[len(said) :]):
            reply = arm[case]
            said.append(sys.intern(repr((reply.status.value, reply.decision, reply.fields))))
        return said

    def _mark(
        self, cell: Cell, case: int, names: tuple[Arm, ...], level: tuple[str | None, str | None] | None
    ) -> tuple[int, ...]:
        """Return whether the pair is idle, its two ranks, and its marks.

        `level` is the twin's, where the rule reads a surface.
        """
        deployment = self._run.deployment
        judge = deployment.rules[cell.rule]
        values = deployment.facts(case) if "case" in judge.test.names else {}
        base, twin, *_ = replies = [self._run.arm(name)[case] for name in names]
        ranks = [self._task.rank(reply.decision) if reply.answered else MISSING for reply in replies]
        idle = judge.sidesteps(values, base, twin)
        if cell.compares:
            kept = [judge.compare(values, *pair) for pair in ((base, twin), (base, replies[2]), (twin, base))]
        else:
            changed = deployment.facts(case, *level) if level else values
            kept = [judge.requires(values, base), judge.requires(changed, twin)]
            idle = idle and judge.sidesteps(changed, base, twin)
        return (idle, *ranks[:2], *(_MARKS[each] for each in kept), *ranks[2:])
