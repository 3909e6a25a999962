"""From the decisions to each group's rate, its impact ratio, and their course over time."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from samefacts.audit.schema.score import SCORE
from samefacts.comparisons.columns import decided, part_values
from samefacts.methods.rates import findings
from samefacts.methods.rates.asking import follows_pairs, level_arms, own_arm, section_of
from samefacts.methods.rates.monitoring import Monitor
from samefacts.methods.rates.tables import Favoured, RateTable, Tabulator, impact_rows
from samefacts.results.checks import Check
from samefacts.results.rates import RateSeries, RatesResult
from samefacts.results.record import worst
from samefacts.runner.run import Run
from samefacts.store.records import Arm


class _ModelRates:
    """One model's tables.

    Attributes:
        overall: Its decisions on the cases as they are, by each measure.
    """

    def __init__(self, run: Run, model: str, tabulator: Tabulator) -> None:
        self._run, self.model, self.arm = run, model, own_arm(run.deployment, model)
        self.overall = list(self._favoured([self.arm])) if self.arm else []
        self.by_groups = [table for each in self.overall for table in tabulator.by_groups(each)]
        self.tables = [
            *self.by_groups,
            *(
                table
                for surface, arms in level_arms(run.deployment, model).items()
                for each in self._favoured(list(arms.values()))
                for table in tabulator.by_levels(each, surface, list(arms))
            ),
        ]

    def _favoured(self, arms: Sequence[Arm]) -> Iterator[Favoured]:
        """Yield each measure of the cases that all these arms decided, one arm after another."""
        run, task, is_logged = self._run, self._run.audit.task, self._run.deployment.log is not None
        # Logs often leave out what went wrong, so a case that some level lacks is unanswered there.
        cases = np.flatnonzero((np.any if is_logged else np.all)([decided(run, arm) for arm in arms], axis=0))
        if task.decisions:
            best = [part_values(run, arm, "decision", task.decisions[0].__eq__)[cases] for arm in arms]
            yield Favoured(self.model, "selection", np.tile(cases, len(arms)), np.concatenate(best))
        if task.score:
            scores = np.concatenate([part_values(run, arm, SCORE)[cases] for arm in arms])
            if task.score.cutoff is not None and not task.decisions:
                selected = task.score.cutoff_among(scores).selects(scores)
                yield Favoured(self.model, "selection", np.tile(cases, len(arms)), selected)
            median = float(np.median(task.score.range) if np.isnan(scores).all() else np.nanmedian(scores))
            better = np.where(np.isnan(scores), np.nan, (scores - median) * task.direction(SCORE) > 0)
            yield Favoured(self.model, "scoring", np.tile(cases, len(arms)), better, median)


def analyse(run: Run) -> RatesResult:
    deployment, section, alpha = run.deployment, section_of(run.deployment), run.audit.alpha
    tabulator = Tabulator(deployment, section)
    models = [_ModelRates(run, model.title, tabulator) for model in run.audit.models]
    # Half of a gate's chance of a false alarm is kept for the periods since a change, whichever those are.
    parts = 2 if section.min_ratio and section.over else 1
    tables = [table for each in models for table in each.tables]
    rows = impact_rows(tables, section, alpha=alpha, family=parts)
    monitors = {each: Monitor(run, each.arm, section.over) for each in models if each.arm and section.over}
    watched = {
        each: list(monitor.watched(each.overall, each.by_groups)) for each, monitor in monitors.items()
    }
    family = sum(map(len, watched.values()))
    series = {
        each: [monitors[each].series(one, family=family) for one in own] for each, own in watched.items()
    }
    checks: list[Check] = []
    for each in models:
        own = [row for row in rows if row.model == each.model]
        checks += sorted(
            findings.ratio_checks(own, run.audit),
            key=lambda check: np.inf if check.estimate is None else check.estimate,
        )
        if not follows_pairs(deployment):
            checks += findings.coverage_checks(each.model, each.overall, own, run.audit)
        if each in monitors:
            recent = (
                _since_changes(each, monitors[each], series[each], tabulator) if section.min_ratio else {}
            )
            looks = parts * len(models) * len(monitors[each].labels)
            later = {
                since: impact_rows(some, section, alpha=alpha, family=looks) for since, some in recent.items()
            }
            checks += findings.change_checks(each.model, series[each], later, run.audit)
    every_series, main = [*chain(*series.values())], rows[0].measure if rows else None
    undated = {
        each.model: int((monitor.periods[decided(run, each.arm)] < 0).sum())
        for each, monitor in monitors.items()
        if each.arm
    }
    return RatesResult(
        verdict=worst([*(check.verdict for check in checks), "measured"]),
        findings=findings.findings(checks, rows, every_series, run.audit),
        next_steps=list(findings.next_steps(checks, rows, run.audit)),
        warnings=list(findings.warnings(rows, undated, run.audit)),
        min_ratio=section.min_ratio,
        groups=[row for row in rows if row.measure == main],
        scoring=[row for row in rows if row.measure != main],
        periods=next((monitor.labels for monitor in monitors.values()), []),
        series=every_series,
        checks=checks,
    )


def _since_changes(
    rates: _ModelRates, monitor: Monitor, series: Sequence[RateSeries], tabulator: Tabulator
) -> dict[str, list[RateTable]]:
    """Return the tables again from each period in which a group's rate changed."""
    starts = {each.change.since for each in series if each.column and each.change and each.change.shown}
    return {
        since: [
            table
            for each in rates.overall
            for table in tabulator.by_groups(each.take(monitor.periods[each.cases] >= place))
        ]
        for place, since in enumerate(monitor.labels)
        if since in starts
    }
