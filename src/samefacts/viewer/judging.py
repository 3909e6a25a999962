"""Finding the failing pairs of a run that has no results yet, a little at a time."""

import math
import time
from collections import defaultdict

import numpy as np

from samefacts.comparisons.cells import Cell
from samefacts.comparisons.comparison import CellComparisons
from samefacts.comparisons.judging import JudgedPairs
from samefacts.runner.run import Run
from samefacts.stats.arrays import Mask, Rows
from samefacts.viewer.browsed import BrowsedRun

_UNJUDGED, _PASSES, _FAILS = range(3)
_PAIRS_AT_ONCE = 1000


class Judgements:
    """Judges each pair once, from the decisions in memory, so the store need not be open.

    Attributes:
        is_behind: Since `allow`, some pair was called passing because there was no time to judge it.
    """

    def __init__(self, run: BrowsedRun) -> None:
        self._browsed, self._run = run, Run(run.deployment, run.store, {}, run.plan_hash)
        self._comparisons: CellComparisons | None = None
        self._known = defaultdict[Cell, np.ndarray](lambda: np.zeros(run.cases.height, np.int8))
        self.allow(math.inf)

    def allow(self, seconds: float, least_pairs: int = 1) -> None:
        """Limit the judging that follows to some CPU time, once it has done some pairs."""
        self._deadline, self._owed, self.is_behind = time.thread_time() + seconds, least_pairs, False

    def fails(self, cell: Cell, cases: Rows) -> Mask:
        known = self._known[cell]
        new = cases[known[cases] == _UNJUDGED]
        for start in range(0, len(new), _PAIRS_AT_ONCE):
            if self.is_behind or (self._owed <= 0 and time.thread_time() > self._deadline):
                self.is_behind = True
                break
            some = new[start : start + _PAIRS_AT_ONCE]
            known[some] = np.where(self._judge(cell, some), _FAILS, _PASSES)
            self._owed -= len(some)
        return np.asarray(known[cases] == _FAILS)

    def _judge(self, cell: Cell, cases: Rows) -> Mask:
        self._comparisons = self._comparisons or CellComparisons(self._run)
        comparison = self._comparisons.of(cell)
        self._run.decisions = self._browsed.in_memory([comparison.arms.base, comparison.arms.twin], cases)
        return JudgedPairs(comparison, cases).failing
