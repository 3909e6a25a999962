"""How a comparison changes on the same cases: under an intervention, a pressure or an ablation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from samefacts.comparisons.cells import LEAST_CAP
from samefacts.comparisons.comparison import Comparison, judge
from samefacts.comparisons.outcomes import failures
from samefacts.results.cells import Arms, Direction
from samefacts.runner.requests import Query
from samefacts.stats.bets import Rows
from samefacts.stats.comparison import Askings, Design, Finding
from samefacts.stats.marks import Marks, Outcome, Scale, estimate_gap


class Change:
    """Compares whether each pair fails, and its difference in each outcome that could be a violation.

    Args:
        before: The comparison as it was.
        after: The same comparison in the other configuration.
        family: How many changes share one chance of a false alarm.
        cases: Judge just these, which both have asked. By default it asks for as many as it needs.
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
        self._columns = [at for at, each in enumerate(design.outcomes) if each.cancels]
        # A difference of two differences is halved to lie between -1 and 1, and so is its margin.
        effects = (
            replace(
                each,
                scale=Scale.NUMBER if each.scale is Scale.NUMBER else Scale.SHARE,
                better=0,
                cancels=False,
            )
            for each in (design.outcomes[column] for column in self._columns)
        )
        chosen = design.cases if cases is None else np.array(cases, dtype=np.intp)
        self.design = Design(
            outcomes=[
                Outcome("the rule", Scale.SHARE, tolerance),
                *(
                    replace(each, margin=each.margin if each.scale is Scale.NUMBER else tolerance / 2)
                    for each in effects
                ),
            ],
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
        old, new = self.before.marks(askings), self.after.marks(askings)
        old, new = (each.take(slice(min(len(old), len(new)))) for each in (old, new))
        base, twin = (
            np.column_stack(
                [failures(own.design.outcomes, marks), (1 + marks.differences[:, self._columns]) / 2]
            )
            for own, marks in ((self.before, old), (self.after, new))
        )
        tested = old.tested[:, self._columns] | new.tested[:, self._columns]
        return Marks(base, twin, np.column_stack([np.ones(len(old), dtype=bool), tested]))

    def bases(self, cases: Rows) -> Comparison:
        """Return the check that the bases are treated as they were."""
        return self.before.without_rule(Arms(base=self.before.arms.base, twin=self.after.arms.base), cases)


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
            "interval": (change.interval.low, change.interval.high),
            "p": finding.p,
            "stopped_early": design.step is not None,
            "outcome": design.outcomes[finding.column].name if finding.column else None,
        }


def judge_change(change: Change) -> ChangeFinding:
    finding = judge(change)
    if finding.column is None:
        return ChangeFinding(finding, "bounded" if finding.verdict == "holds" else "inconclusive")
    marks, no_effect = finding.sample.marks, 0.5 if finding.column else 0.0
    known = marks.take(~np.isnan(marks.differences[:, finding.column]))
    before, after = (abs(arm[:, finding.column].mean() - no_effect) for arm in (known.base, known.twin))
    return ChangeFinding(finding, "better" if after < before else "worse")
