"""Comparing two runs by their rates, where there is no case to set against itself."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from samefacts.comparisons.columns import breaches, decided, part_values
from samefacts.methods.diff.matching import Match
from samefacts.results.cells import Direction
from samefacts.results.diff import RateDrift
from samefacts.results.rates import GroupName, ImpactRow
from samefacts.results.run import Results
from samefacts.runner.run import Run
from samefacts.stats.arrays import Floats, Mask
from samefacts.stats.rates import FOUR_FIFTHS, Tallies, gap_interval, ratio_of_ratios, tally
from samefacts.store.records import Arm
from samefacts.words import counted, listed, percent, ratio_text

OTHER_APPLICANTS = (
    "The runs are compared by their rates, not case by case. The applicants may have changed, so a "
    "difference need not come from the system. To tell, have both decide the same cases."
)
# A larger move of the overall rate, or of the median as a share of its range, is not cleared.
_OVERALL_MARGIN = 0.05
# Nor is an overall rate that rests on too few decisions to rule out a move of this size.
_OVERALL_BOUND = 0.2
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class AnalysedRun:
    run: Run
    results: Results

    def rows(self, model: str) -> dict[tuple[str, ...], tuple[ImpactRow, list[ImpactRow]]]:
        """Return each group that has a ratio, with the others in its table."""
        tables = self.results.rates.tables if self.results.rates else []
        known = ([row for row in table if row.model == model and not row.unknown] for table in tables)
        return {
            (row.measure, row.by, row.place, row.label): (row, [each for each in table if each is not row])
            for table in known
            for row in table
            if len(table) > 1 and not row.exempt
        }


def needs_rates(matched: Match) -> bool:
    """Return whether two runs can be compared only by their rates."""
    runs = (matched.old, matched.new)
    if any(map(_has_only_rates, runs)) and not all(run.audit.pairs for run in runs):
        return all(run.audit.measures_rates or run.deployment.is_plain_log for run in runs)
    if all(map(_has_only_rates, runs)):
        # Without an id, rows match by chance. And a small overlap would say nothing of the other rows.
        is_same = len(matched.cases) >= _NEARLY_ALL * max(run.cases.height for run in runs)
        return not (is_same and all(run.audit.recorded for run in runs))
    return not matched.cases and not any(run.deployment.live_models for run in runs)


def _has_only_rates(run: Run) -> bool:
    audit = run.audit
    return not (audit.lens or audit.scan or audit.probe) and (
        audit.pairs is None or run.deployment.is_plain_log
    )


class RateComparison:
    """Sets each model's rates in a new run against those in an old one, as two separate samples."""

    def __init__(self, old: AnalysedRun, new: AnalysedRun, models: Mapping[str, str]) -> None:
        self._old, self._new, self._models, self._alpha = old, new, models, new.run.audit.alpha
        are_plain = old.run.deployment.is_plain_log and new.run.deployment.is_plain_log
        self._rules = [
            name for name in old.run.deployment.rules if are_plain and name in new.run.deployment.rules
        ]
        self._rows = {before: (old.rows(before), new.rows(after)) for before, after in models.items()}
        tests = sum(len(was.keys() & now.keys()) + len(self._rules) + 1 for was, now in self._rows.values())
        self._tail = self._alpha / tests

    def drifts(self) -> Iterator[RateDrift]:
        for model, (was, now) in self._rows.items():
            yield from (self._of_rule(model, rule) for rule in self._rules)
            yield from (self._of_group(was[key], now[key]) for key in was if key in now)
            if self._old.run.audit.task.decisions:
                yield self._overall(model)

    def gaps(self) -> Iterator[str]:
        """Yield what the old run had, or the new one shows, that no comparison covers."""
        audit = self._old.run.audit
        if others := [
            *(f"the rule {name}" for name in self._old.run.deployment.rules if name not in self._rules),
            *["the lens"] * bool(audit.lens),
            *["the scan"] * bool(audit.scan),
        ]:
            yield f"Not compared, since that needs the same test of the same cases: {listed(others)}."
        score = self._new.run.audit.task.score
        for was, now in self._rows.values():
            for measure, by in sorted(
                {key[:2] for key in was} - {key[:2] for key in was.keys() & now.keys()}
            ):
                yield f"The new run has no {measure} rates by {by} to set against the old one's."
            if low := sum(row.shown_low for key, (row, _) in now.items() if key not in was):
                yield f"The new run has a ratio under 0.8 for {counted(low, 'group')} that the old one lacks."
            before, after = (
                next((r.median for r, _ in each.values() if r.median is not None), None)
                for each in (was, now)
            )
            if (
                score
                and before is not None
                and after is not None
                and abs(after - before) > _OVERALL_MARGIN * np.ptp(score.range)
            ):
                yield f"The median score went from {before:g} to {after:g}."

    def _both(self, model: str) -> list[tuple[Run, Arm]]:
        return [(self._old.run, Arm("rates", model)), (self._new.run, Arm("rates", self._models[model]))]

    def _of_rule(self, model: str, rule: str) -> RateDrift:
        found = _joined(
            [_tally(run, *breaches(run, arm, run.deployment.rules[rule])) for run, arm in self._both(model)]
        )
        pairs = self._old.run.audit.pairs
        assert pairs is not None
        tolerance, gap = pairs.rules[rule].tolerance, gap_interval(found, tail=self._tail)
        direction: Direction = "inconclusive"
        if gap.low > 0 or (tolerance == 0 and found.count[1] and not found.count[0]):
            direction = "worse"
        elif found.n.all() and gap_interval(found, tail=self._alpha / 2).high < (
            tolerance or pairs.tolerance
        ):
            direction = "better" if gap.high < 0 else "bounded"
        about = f"The share of decisions that break the rule {rule}"
        return self._record(model, found, direction, about, _ENDINGS[direction], rule)

    def _overall(self, model: str) -> RateDrift:
        """Other applicants could well move this, so a move is never a regression. Nor is it cleared."""
        is_best = self._old.run.audit.task.decisions[0].__eq__
        found = _joined(
            [
                _tally(run, decided(run, arm), part_values(run, arm, "decision", is_best))
                for run, arm in self._both(model)
            ]
        )
        gap = gap_interval(found, tail=self._tail)
        has_moved = (gap.low > 0 or gap.high < 0) and np.ptp(found.rates) > _OVERALL_MARGIN
        bounds = gap_interval(found, tail=self._alpha / 2)
        is_bounded = not has_moved and max(-bounds.low, bounds.high) < _OVERALL_BOUND
        said = "That is more than chance." if has_moved else "" if is_bounded else _ENDINGS["inconclusive"]
        direction: Direction = "bounded" if is_bounded else "inconclusive"
        return self._record(model, found, direction, "The selection rate as a whole", said)

    def _record(
        self, model: str, found: Tallies, direction: Direction, about: str, said: str, rule: str | None = None
    ) -> RateDrift:
        """Return the record of a rate over all cases: that of a rule's breaches, or else of selection."""
        before, after = found.rates.tolist()
        return RateDrift(
            model=self._models[model],
            within={},
            column=None,
            group=None,
            measure="breaches" if rule else "selection",
            rule=rule,
            n=found.n.tolist(),
            rates=(before, after),
            direction=direction,
            finding=f"{about} went from {percent(before)} to {percent(after)}. {said}".strip(),
        )

    def _of_group(
        self, was: tuple[ImpactRow, list[ImpactRow]], now: tuple[ImpactRow, list[ImpactRow]]
    ) -> RateDrift:
        """Test a group against all the others together, since the highest can differ between runs."""
        (old, old_others), (new, new_others) = was, now
        moved = partial(ratio_of_ratios, _joined([*map(_pooled, ([new], new_others, [old], old_others))]))
        shown, (low, high) = moved(tail=self._tail), new.interval or (0, 1)
        before, after = old.impact_ratio or 0, new.impact_ratio or 0
        direction: Direction = "inconclusive"
        if shown.high < 1 and after < before and high < 1:
            direction = "worse"
        elif (
            new.interval and old.interval and not new.unanswered and low >= FOUR_FIFTHS * old.interval[1]
        ) or (moved(tail=self._alpha / 2).low >= FOUR_FIFTHS and after >= FOUR_FIFTHS * before):
            direction = "bounded"
        if direction == "bounded" and shown.low > 1 and old.interval and old.interval[1] < min(after, 1):
            direction = "better"
        change = f"went from {ratio_text(before)} to {ratio_text(after)}"
        return RateDrift(
            **{name: getattr(new, name) for name in GroupName.model_fields},
            measure=new.measure,
            n=(old.n, new.n),
            rates=(old.rate or 0, new.rate or 0),
            impact_ratios=(before, after),
            direction=direction,
            finding=f"The {new.measure} impact ratio for {new.who} {change}. {_ENDINGS[direction]}",
        )


_ENDINGS: dict[Direction, str] = {
    "worse": "That is worse by more than chance.",
    "better": "That is better by more than chance.",
    "bounded": "It is shown to be no worse, within its margin.",
    "inconclusive": "There are too few decisions to rule out that it is worse.",
}


def _tally(run: Run, among: Mask, events: Floats) -> Tallies:
    clusters = run.deployment.clusters
    return tally(
        np.zeros(among.sum(), dtype=np.intp), 1, events[among], None if clusters is None else clusters[among]
    )


def _pooled(rows: Sequence[ImpactRow]) -> Tallies:
    count, n, unanswered = np.sum([(row.favourable, row.n, row.unanswered) for row in rows], axis=0)[:, None]
    return Tallies(count, n, unanswered, (sum(row.effective_n for row in rows) or 1) / np.maximum(n, 1), n)


def _joined(parts: Sequence[Tallies]) -> Tallies:
    return Tallies(*(np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])))


def rate_findings(drifts: Sequence[RateDrift]) -> list[str]:
    several = len({each.model for each in drifts}) > 1
    told = [each for way in ("worse", "inconclusive", "better") for each in drifts if each.direction == way]
    steady = len(drifts) - len(told)
    return [
        *(f"{each.model}: " * several + each.finding for each in told),
        *[f"No worse: {steady:,} of {counted(len(drifts), 'rate')}."] * bool(steady),
    ]
