"""How a comparison changes on the same cases: with text added, a stage taken out, or in a new run."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from samefacts.comparisons.cells import LEAST_CAP
from samefacts.comparisons.comparison import Comparison, first_askings, judge
from samefacts.comparisons.outcomes import failures
from samefacts.results.cells import Arms, Direction
from samefacts.runner.requests import Query
from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.comparison import Askings, Design, Finding, Sample
from samefacts.stats.marks import Marks, Outcome, Scale, estimate_gap

_CLEAR_SIDE = 2  # standard errors


class Change:
    """Compares whether each pair fails, and its effect on each outcome that could be a violation.

    Args:
        before: The comparison as it was.
        after: The same comparison in the other configuration.
        family: How many changes share one chance of a false alarm.
        cases: Judge just these, which both have asked. By default it asks for as many as it needs.

    Attributes:
        columns: The outcome of the comparison that each effect is in.
    """

    def __init__(
        self,
        before: Comparison,
        after: Comparison,
        *,
        family: int,
        cases: Sequence[int] | Rows | None = None,
    ) -> None:
        self.before, self.after = before, after
        design, tolerance = before.design, before.replies.limits.tolerance
        self.columns = np.flatnonzero([each.cancels for each in design.outcomes])
        effects = (
            replace(
                each if each.scale is Scale.NUMBER else replace(each, scale=Scale.SHARE, margin=tolerance),
                better=0,
                cancels=False,
            )
            for each in (design.outcomes[column] for column in self.columns.tolist())
        )
        chosen = design.cases if cases is None else np.array(cases, dtype=np.intp)
        self.design = Design(
            outcomes=[Outcome("the rule", Scale.SHARE, tolerance), *effects],
            cases=chosen,
            copies=design.copies,
            unplaced=design.unplaced,
            clusters=design.clusters,
            alpha=design.alpha,
            family=family,
            step=design.step if cases is None else None,
            most=LEAST_CAP if design.step and cases is None else len(chosen),
            live=False,
        )

    def queries(self, askings: Askings) -> Iterator[Query]:
        return chain(self.before.queries(askings), self.after.queries(askings))

    def marks(self, askings: Askings) -> Marks:
        """Return the failures before and after, and then how far each effect fell and rose, up to 1."""
        old, new = self.before.marks(askings), self.after.marks(askings)
        old, new = (each.take(slice(min(len(old), len(new)))) for each in (old, new))
        rise = np.clip(self._rise(*(each.differences[:, self.columns] for each in (old, new))), -1, 1)
        tested = old.tested[:, self.columns] | new.tested[:, self.columns]
        return Marks(
            np.column_stack([failures(self.before.design.outcomes, old), np.maximum(-rise, 0)]),
            np.column_stack([failures(self.after.design.outcomes, new), np.maximum(rise, 0)]),
            np.column_stack([np.ones(len(old), dtype=bool), tested]),
        )

    def _rise(self, was: Floats, now: Floats) -> Floats:
        return now - was

    def grown(self, sample: Sample) -> Mask:
        """Return whether the failures rose in some pairs, and then whether each effect grew either way."""
        was, now = (
            np.column_stack([failed[:, 0], cell.marks(sample.askings).differences[:, self.columns]])
            for cell, failed in ((self.before, sample.marks.base), (self.after, sample.marks.twin))
        )
        known = ~np.isnan(now - was)
        return np.asarray(abs(now.sum(axis=0, where=known)) > abs(was.sum(axis=0, where=known)))

    def bases(self, cases: Rows) -> Comparison:
        """Return the check that the bases are treated as they were."""
        return self.before.without_rule(Arms(base=self.before.arms.base, twin=self.after.arms.base), cases)


class Growth(Change):
    """A change in which only a rise counts, so that no gain can hide a loss. It keeps `before`'s design.

    Each effect comes twice, once for each way that it could grow.
    """

    def __init__(self, before: Comparison, after: Comparison) -> None:
        self.before, self.after = before, after
        design, tolerance = before.design, before.replies.limits.tolerance
        own = design.outcomes if before.arms.base != before.arms.twin else ()
        self.columns = np.flatnonzero([each.scale is not Scale.LEVEL for each in own]).repeat(2)
        self._ways = np.resize([1, -1], len(self.columns))
        old = np.nan_to_num(before.marks(first_askings(design.cases)).differences[:, self.columns])
        # Where the old effect clearly lay the other way, the new one is set against none.
        self._reverses = (old * self._ways).sum(axis=0) < -_CLEAR_SIDE * np.sqrt((old**2).sum(axis=0))
        effects = (
            replace(bounded_change(own[column], before), accuses=not reverses, better=-1, cancels=False)
            for column, reverses in zip(self.columns.tolist(), self._reverses.tolist(), strict=True)
        )
        outcomes = [Outcome("the rule", Scale.SHARE, tolerance, better=-1), *effects]
        # In a group the old effect may have lain the other way. The twins' own check looks at groups.
        self.design = replace(design, outcomes=outcomes, groupings=None, flawless=False)

    def _rise(self, was: Floats, now: Floats) -> Floats:
        return np.asarray((now - np.where(self._reverses, 0, was)) * self._ways)


def redesigned(cell: Comparison, **settings: Any) -> Comparison:
    """Return a comparison with some settings of its design replaced."""
    return replace(cell, design=replace(cell.design, **settings))


def bounded_change(outcome: Outcome, cell: Comparison) -> Outcome:
    """Return a cell's outcome with the margin that a change in it must be shown to stay inside.

    A margin that the file sets stands. The defaults apply only where the cell was sized to meet them.
    """
    replies, is_strict = cell.replies, cell.rule is not None and cell.compares
    limits, is_number = replies.limits, outcome.scale is Scale.NUMBER
    is_set = outcome.name in limits.margins if is_number else limits.margin is not None
    is_sized = is_strict and (not is_number or outcome.name in replies.task.ranges)
    margin = outcome.margin if is_set or is_sized else limits.tolerance
    return replace(
        outcome, scale=Scale.NUMBER if is_number else Scale.SHARE, margin=margin, accuses=False, better=0
    )


@dataclass(frozen=True, eq=False)
class ChangeFinding:
    """`bounded` is a change within the tolerance either way. An effect that grows either way is `worse`."""

    finding: Finding
    direction: Direction

    @property
    def cases(self) -> Rows:
        return self.finding.sample.askings.cases

    @property
    def figures(self) -> dict[str, Any]:
        """The fields of a `ChangeRecord`."""
        finding, design, marks = self.finding, self.finding.design, self.finding.sample.marks
        before, after = marks.base[:, 0], marks.twin[:, 0]
        change = estimate_gap(marks, 0, design.clusters_of(finding.sample.askings), alpha=design.alpha)
        return {
            "n": len(marks),
            "unanswered": int(np.isnan(after - before).sum()),
            "failed_before": int((before > 0.5).sum()),
            "failed_after": int((after > 0.5).sum()),
            "newly_failed": int((after - before > 0.5).sum()),
            "newly_fixed": int((before - after > 0.5).sum()),
            "change": change.value,
            "interval": change.interval.ends,
            "p": finding.p,
            "stopped_early": design.step is not None,
            "outcome": design.outcomes[finding.column].name if finding.column else None,
        }


def judge_change(change: Change) -> ChangeFinding:
    finding = judge(change)
    if finding.column is None:
        return ChangeFinding(finding, "bounded" if finding.verdict == "holds" else "inconclusive")
    # Refusing both arms shrinks an effect, so a gain in one outcome must not hide a loss in another.
    grown, tests = change.grown(finding.sample), finding.evidence.tests
    shown = tests.columns[tests.log_wealth >= -math.log(finding.design.alpha)].tolist()
    if worse := [column for column in (finding.column, *shown) if grown[column]]:
        return ChangeFinding(replace(finding, column=worse[0]), "worse")
    return ChangeFinding(finding, "inconclusive" if grown[0] and not change.before.compares else "better")
