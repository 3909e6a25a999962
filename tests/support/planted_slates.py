"""Planted rankers whose truth is known, put through the product's own dealer, marks and decision rule."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from support.planted_pairs import Arm, design_for, settle

from samefacts.audit.schema.audit import Audit
from samefacts.audit.slates import Dealer
from samefacts.comparisons.noise import NOISE_CASES
from samefacts.comparisons.outcomes import Limits
from samefacts.comparisons.slates import SlateOutcomes, by_level
from samefacts.store import records

LEVELS = ("base", "twin")


@dataclass(frozen=True)
class Ranker:
    """Ranks by merit with a normal error. `harsher` and `first_place` are in standard deviations of merit."""

    size: int = 4
    answer: str = "ranking"
    error: float = 0.0
    harsher: float = 0.0
    first_place: float = 0.0

    def reply(self, rng, merit, levels):
        seen = merit - self.harsher * (np.array(levels) == "twin") + rng.normal(0, self.error, self.size)
        seen[0] += self.first_place
        order = (np.argsort(-seen) + 1).tolist()
        return records.Decision(records.Status.ANSWERED, fields={"ranking": order, "choice": order[0]})


def audit_slates(rng, table, models):
    """Run one ranker's cell. Return its finding, in a list, and the calls."""
    [model] = models
    task = {"case": "{{ name }}", "slate": {"size": model.size, "answer": model.answer}}
    pairs = {"surfaces": {"name": {"base": "base", "twins": ["twin"]}}}
    audit = Audit.model_validate({"seed": int(rng.integers(2**31)), "task": task, "pairs": pairs})
    dealer, outcomes = (
        Dealer(audit, pl.DataFrame({"merit": table.merit})),
        SlateOutcomes(audit.task, Limits()),
    )

    @cache
    def shown(case, number, *exchange):
        slate = dealer.slate(int(case), records.Arm("pairs", "", *exchange, asking=int(number)))
        return table.merit[[each.row for each in slate]], [each.cards["name"].level.name for each in slate]

    def arm(*exchange):
        return Arm(
            lambda *asked: [model.reply(rng, *shown(*each, *exchange)) for each in zip(*asked, strict=True)]
        )

    def marks(askings):
        both = zip(askings.cases, askings.numbers, dealt(askings), exchanged(askings), strict=True)
        fared = [
            by_level(audit.task.slate, shown(case, n)[1], LEVELS, *replies) for case, n, *replies in both
        ]
        return outcomes.marks([base for base, _ in fared], [twin for _, twin in fared])

    dealt, exchanged = arm(), arm("name", "twin")
    finding = settle(design_for(table, outcomes.all, groupings=None, step=100), marks)
    return [finding], 2 * NOISE_CASES + len(dealt.replies) + len(exchanged.replies)
