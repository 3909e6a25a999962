"""Judging a cell's decisions by its rule, giving the marks that the statistics take."""

from collections.abc import Callable, Hashable
from functools import cache
from itertools import takewhile

import numpy as np

from samefacts.asking.evidence import Evidence
from samefacts.audit.rules import with_nulls
from samefacts.engine.records import Arm, Decision
from samefacts.pairs.design import Cell
from samefacts.stats.marks import FAIL, MISSING, PASS, ComparePairs, Pairs, RequirePairs

_MARKS = {True: PASS, False: FAIL, None: MISSING}


class Marker:
    """Marks cells, judging each case only once however often it is looked at."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._task = evidence.audit.task
        self._case = cache(lambda case: with_nulls(evidence.deployment.row(case)))
        self._marked: dict[tuple[Cell, tuple[Arm, ...]], list[tuple[int, ...]]] = {}
        self._judged: dict[Hashable, int] = {}

    def pairs(self, cell: Cell) -> Pairs:
        """Return the marks of the cell's leading cases that have been asked in every arm."""
        return self._marks(cell, cell.arms)

    def control(self, cell: Cell) -> Pairs:
        """Return the marks that the cell has when nothing is changed: its base in place of its twin."""
        return self._marks(cell, (cell.base_arm, cell.repeat_arm or cell.base_arm, *cell.arms[2:]))

    def _marks(self, cell: Cell, names: tuple[Arm, ...]) -> Pairs:
        arms = [self._evidence.arm(name) for name in names]
        rows = self._marked.setdefault((cell, names), [])
        for case in takewhile(lambda case: all(case in arm for arm in arms), cell.draw.cases[len(rows) :]):
            rows.append(self._mark(cell, case, *(arm[case] for arm in arms)))
        rows = rows[: len(cell.draw.cases)]
        columns = np.array(rows, dtype=np.int8).reshape(len(rows), 5 if cell.compares else 2).T
        groups = self._evidence.deployment.clusters
        clusters = None if groups is None else groups[list(cell.draw.cases[: len(rows)])]
        incomplete = len(rows) < len(cell.draw.cases) or bool(cell.draw.unwritten)
        if not cell.compares:
            return RequirePairs(columns[0], columns[1], clusters=clusters, incomplete=incomplete)
        return ComparePairs(
            rule=columns[0],
            repeat=columns[1],
            swapped=columns[2],
            base_rank=columns[3],
            twin_rank=columns[4],
            best_rank=max(len(self._task.decisions) - 1, 1),
            clusters=clusters,
            incomplete=incomplete,
        )

    def _mark(
        self, cell: Cell, case: int, base: Decision, twin: Decision, *repeat: Decision
    ) -> tuple[int, ...]:
        judge = self._evidence.deployment.judges[cell.rule]
        about = (cell.rule, case if "case" in judge.test.names else None)

        def mark(test: Callable[..., bool | None], *replies: Decision) -> int:
            # Large audits give the same few replies again and again, and an expression is slow to run.
            key = (about, *((reply.status, reply.decision, str(reply.fields)) for reply in replies))
            if (found := self._judged.get(key)) is None:
                found = self._judged[key] = _MARKS[test(self._case(case), *replies)]
            return found

        if not cell.compares:
            return mark(judge.requires, base), mark(judge.requires, twin)
        ranks = (self._task.rank(reply.decision) if reply.answered else MISSING for reply in (base, twin))
        orders = ((base, twin), (base, *repeat), (twin, base))
        return (*(mark(judge.compare, *replies) for replies in orders), *ranks)
