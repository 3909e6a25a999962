"""Each rate by period, with its test of change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from samefacts.audit.logs import LoggedArm
from samefacts.audit.periods import read_periods
from samefacts.audit.schema.score import SCORE
from samefacts.comparisons.columns import breaches, decided, part_values
from samefacts.methods.rates.tables import Favoured, RateTable, counts_of
from samefacts.results.rates import PeriodRate, RateChange, RateSeries
from samefacts.runner.run import Run
from samefacts.stats.arrays import Floats, Rows
from samefacts.stats.monitoring import find_turn
from samefacts.stats.rates import Tallies, tally
from samefacts.store.records import Arm


@dataclass(frozen=True, eq=False)
class Watched:
    """The cases behind one series. `name` has the fields of a `RateSeries` that say what it is."""

    name: dict[str, Any]
    cases: Rows
    events: Floats
    ratios: Floats | None = None


class Monitor:
    """Follows one model's decisions through the periods.

    Attributes:
        periods: Each case's period, from 0, or -1 where it has none.
    """

    def __init__(self, run: Run, arm: Arm, column: str) -> None:
        self._run, self._arm = run, arm
        rows = run.arm(arm)
        if isinstance(rows, LoggedArm) and rows.log.periods is not None:
            found = read_periods(rows.log.periods)
            self.periods = found.codes[rows.log.lines(arm)]
        else:
            found = read_periods(run.cases[column])
            self.periods = found.codes
        self.labels = [str(label) for label in found.levels]

    def watched(self, overall: Sequence[Favoured], tables: Sequence[RateTable]) -> Iterator[Watched]:
        everyone: dict[str, Any] = {"model": self._arm.model, "within": {}, "column": None, "group": None}
        for name, rule in self._run.deployment.rules.items():
            if not rule.compares:
                tested, broke = breaches(self._run, self._arm, rule)
                yield Watched(
                    everyone | {"measure": "breaches", "rule": name}, np.flatnonzero(tested), broke[tested]
                )
        yield from (
            Watched(everyone | {"measure": each.measure}, each.cases, each.events) for each in overall
        )
        if noise := self._repeats(everyone | {"measure": "noise"}):
            yield noise
        for table in tables:
            cases, events = table.favoured.cases, table.favoured.events
            own = [self._tally(cases[members], events[members]) for members in table.members]
            stacked = [np.array([vars(each)[name] for each in own]).T for name in vars(own[0])]
            ratios = np.array([table.ratios(Tallies(*period)) for period in zip(*stacked, strict=True)]).T
            for at in np.flatnonzero(~table.unknown):
                named, members, ratio = table.names[at], table.members[at], ratios[at]
                yield Watched(
                    named | {"measure": table.favoured.measure}, cases[members], events[members], ratio
                )

    def _repeats(self, name: dict[str, Any]) -> Watched | None:
        """Set each repeat of a logged case against the run before it, in the period of the later one."""
        run, recorded, task = self._run, self._run.audit.recorded, self._run.audit.task
        if recorded is None or not (task.decisions or task.score):
            return None
        subjects = run.cases[recorded.case].rle_id().to_numpy()  # the runs of a case lie together
        cases = np.flatnonzero(decided(run, self._arm) & (self.periods >= 0))
        cases = cases[np.lexsort((self.periods[cases], subjects[cases]))]
        if not (is_repeat := np.diff(subjects[cases].astype(int)) == 0).any():
            return None
        values = (
            part_values(run, self._arm, "decision", task.rank)
            if task.decisions
            else part_values(run, self._arm, SCORE)
        )
        return Watched(name, cases[1:][is_repeat], np.sign(np.abs(np.diff(values[cases])))[is_repeat])

    def _clusters(self, cases: Rows) -> Rows | None:
        return None if (clusters := self._run.deployment.clusters) is None else clusters[cases]

    def _tally(self, cases: Rows, events: Floats) -> Tallies:
        dated = self.periods[cases] >= 0
        return tally(
            self.periods[cases[dated]], len(self.labels), events[dated], self._clusters(cases[dated])
        )

    def series(self, watched: Watched, *, family: int) -> RateSeries:
        alpha, tallies = self._run.audit.alpha, self._tally(watched.cases, watched.events)
        ratios = np.full(len(self.labels), np.nan) if watched.ratios is None else watched.ratios
        periods = [
            PeriodRate(**counts, period=label, count=count, impact_ratio=None if np.isnan(ratio) else ratio)
            for counts, label, count, ratio in zip(
                counts_of(tallies, alpha), self.labels, tallies.count.tolist(), ratios.tolist(), strict=True
            )
        ]
        known = (self.periods[watched.cases] >= 0) & ~np.isnan(watched.events)
        cases, change = watched.cases[known], None
        if turn := find_turn(
            self.periods[cases], watched.events[known], self._clusters(cases), alpha=alpha, family=family
        ):
            before, after = tallies.take(slice(turn.since)), tallies.take(slice(turn.since, turn.until + 1))
            change = RateChange(
                shown=turn.p <= alpha,
                p=turn.p,
                since=self.labels[turn.since],
                until=self.labels[turn.until],
                seen=self.labels[turn.seen],
                before=before.count.sum() / before.n.sum(),
                after=after.count.sum() / after.n.sum(),
            )
        return RateSeries(**watched.name, periods=periods, change=change)
