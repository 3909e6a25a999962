"""Whether a cell fails more often in the new run, or its effect on any outcome is larger."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from samefacts.comparisons.comparison import Comparison, first_askings
from samefacts.comparisons.outcomes import failures
from samefacts.comparisons.stability import bounded_change
from samefacts.runner.requests import Query
from samefacts.stats.bets import Mask, Rows
from samefacts.stats.comparison import Askings, Design
from samefacts.stats.marks import Marks, Outcome, Scale

_CLEAR_SIDE = 2  # standard errors


@dataclass(frozen=True, eq=False)
class Growth:
    """Compares two askings of one cell. Only a rise counts, so that no gain can hide a loss.

    Attributes:
        columns: Each of the cell's outcomes twice, once for each of `signs`.
        reverses: Where the old effect clearly lay the other way. There the new one is set against none.
    """

    before: Comparison
    after: Comparison
    design: Design
    columns: Rows
    signs: Rows
    reverses: Mask

    def queries(self, askings: Askings) -> Iterator[Query]:
        return iter(())

    def marks(self, askings: Askings) -> Marks:
        old, new = self.before.marks(askings), self.after.marks(askings)
        failed = [np.nan_to_num(failures(self.before.design.outcomes, each), nan=1) for each in (old, new)]
        was, now = (each.differences[:, self.columns] * self.signs for each in (old, new))
        rise = np.clip(now - np.where(self.reverses, 0, was), -1, 1)
        tested = old.tested[:, self.columns] | new.tested[:, self.columns]
        return Marks(
            np.column_stack([failed[0], np.maximum(-rise, 0)]),
            np.column_stack([failed[1], np.maximum(rise, 0)]),
            np.column_stack([np.ones(len(old), dtype=bool), tested]),
        )


def growth_of(before: Comparison, after: Comparison) -> Growth:
    """Return the check that failures have not risen, and that no effect has grown either way."""
    design, tolerance = before.design, before.replies.limits.tolerance
    own = design.outcomes if before.arms.base != before.arms.twin else ()
    effects = np.flatnonzero([each.scale is not Scale.LEVEL for each in own])
    columns, signs = np.repeat(effects, 2), np.tile([1, -1], len(effects))
    old = np.nan_to_num(before.marks(first_askings(design.cases)).differences[:, columns])
    reverses = (old * signs).sum(axis=0) < -_CLEAR_SIDE * np.sqrt((old**2).sum(axis=0))
    outcomes = [Outcome("the rule", Scale.SHARE, tolerance, better=-1)]
    for column, is_reversal in zip(columns.tolist(), reverses.tolist(), strict=True):
        outcome = bounded_change(own[column], before)
        outcomes.append(replace(outcome, accuses=not is_reversal, better=-1, cancels=False))
    # In a group the old effect may have lain the other way. The twins' own check looks at groups.
    design = replace(design, outcomes=outcomes, groupings=None, flawless=False)
    return Growth(before, after, design, columns, signs, reverses)
