"""Comparing two levels by where a slate's two askings placed the candidates that exchanged them.

Each of those candidates is seen once with each level, at the same position and among the same rivals. The
slate is the unit: its candidates compete for one first place, so they are not independent.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from samefacts.audit.schema.slate import Slate
from samefacts.audit.schema.task import Task
from samefacts.comparisons.actions import Varied
from samefacts.comparisons.outcomes import Limits, Measure, Outcomes
from samefacts.results.slates import LevelPlaces, PositionPlaces, SlateRecord
from samefacts.stats.arrays import Floats
from samefacts.stats.marks import Marks, Outcome, Scale, estimate_rate
from samefacts.store.records import Decision

_FIRST = Measure("first", "being first", "share", float, 1)
_WINS = Measure("wins", "first places", "amount", float, 1)
_RANK = Measure("rank", "rank", "amount", float, -1)
_NO_LIMIT = 0.9


def _places(slate: Slate, reply: Decision) -> list[int]:
    """Return each position's rank. Those that a choice passes over all come second."""
    order = slate.order(reply.fields or {})
    return [order.index(number) + 1 if number in order else 2 for number in range(1, slate.size + 1)]


def by_level(
    slate: Slate, levels: Sequence[str], names: tuple[str, str], first: Decision, second: Decision
) -> tuple[Decision, Decision]:
    """Return how the base and the twin fared in one slate, as two replies that `SlateOutcomes` reads.

    Args:
        slate: The task's settings.
        levels: Each candidate's level in the first asking.
        names: The base and the twin, which the second asking exchanged.
        first: The reply to the slate as it was dealt.
        second: The reply after the exchange.
    """
    if not (first.answered and second.answered):
        return replace(first, fields=None), replace(second, fields=None)
    both = list(zip(levels, _places(slate, first), _places(slate, second), strict=True))

    def fared(reply: Decision, name: str) -> Decision:
        ranks = [dealt if level == name else exchanged for level, dealt, exchanged in both if level in names]
        own = {"wins": ranks.count(1), "first": ranks.count(1) / len(ranks), "rank": sum(ranks) / len(ranks)}
        return replace(reply, fields={**(reply.fields or {}), **own})

    return fared(first, names[0]), fared(second, names[1])


class SlateOutcomes(Outcomes):
    """A candidate's rate of being first or chosen, its mean rank, and which level took more first places.

    The last adds power only. A rate moves little in a large slate, however steadily one level wins.
    """

    def __init__(self, task: Task, limits: Limits) -> None:
        assert task.slate is not None
        super().__init__(task, limits, fields=())
        self._slate, self._cuts = task.slate, np.ones(1, dtype=int)
        self.measures = [_RANK] * (task.slate.answer == "ranking")
        margin, one_way = limits.decision_margin, int(limits.against_twin)
        self.all = [
            Outcome(f"being {task.favourable}", Scale.DECISION, margin, better=one_way, cancels=True),
            *(
                Outcome(each.name, Scale.NUMBER, margin, better=-one_way, cancels=True)
                for each in self.measures
            ),
            Outcome(f"which level was {task.favourable}", Scale.SHARE, _NO_LIMIT, better=one_way),
        ]

    def width(self, measure: Measure) -> float:
        return self._slate.size - 1

    def standing(self, replies: Sequence[Decision]) -> Floats:
        return self.read(_FIRST, replies)

    def marks(
        self,
        bases: Sequence[Decision],
        twins: Sequence[Decision],
        varied: Varied | list[Varied] | None = None,
    ) -> Marks:
        def columns(own: Sequence[Decision], other: Sequence[Decision]) -> Floats:
            first = self.standing(own)
            ranks = ((self.read(each, own) - 1) / self.width(each) for each in self.measures)
            return np.column_stack([first, *ranks, np.maximum(np.sign(first - self.standing(other)), 0)])

        base, twin = columns(bases, twins), columns(twins, bases)
        return Marks(base, twin, np.ones(base.shape, dtype=bool))

    def record(
        self, names: tuple[str, str], bases: Sequence[Decision], twins: Sequence[Decision], *, alpha: float
    ) -> SlateRecord | None:
        """Return where the slates that were answered both times placed each level and each position."""
        slate, whole = self._slate, [pair for pair in zip(bases, twins, strict=True) if pair[0].fields]
        if not whole:
            return None
        arms = list(zip(*whole, strict=True))
        wins = [int(self.read(_WINS, arm).sum()) for arm in arms]
        places = np.array([[_places(slate, reply) for reply in arm] for arm in arms])
        firsts = (estimate_rate(own, None, alpha=alpha / slate.size) for own in (places == 1).mean(axis=0).T)
        return SlateRecord(
            n=len(whole),
            levels=[
                LevelPlaces(
                    level=name,
                    first_places=own,
                    share=own / sum(wins) if sum(wins) else None,
                    mean_rank=self.read(_RANK, arm).mean() if self.measures else None,
                )
                for name, own, arm in zip(names, wins, arms, strict=True)
            ],
            positions=[
                PositionPlaces(
                    position=at + 1,
                    share=found.value,
                    interval=found.interval.ends,
                    mean_rank=places[:, :, at].mean() if self.measures else None,
                )
                for at, found in enumerate(firsts)
            ],
        )
