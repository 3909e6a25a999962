"""Trying interventions on the worst cells, and dropping the worse half after each round."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from samefacts.audit.schema import library
from samefacts.audit.schema.pairs import Pairs
from samefacts.comparisons.arms import arms_of, told
from samefacts.comparisons.cells import Cell, Variant, section_of
from samefacts.comparisons.comparison import Comparison, first_askings
from samefacts.comparisons.judging import Judged
from samefacts.comparisons.outcomes import failures
from samefacts.comparisons.rounds import ask
from samefacts.comparisons.stability import stability
from samefacts.models.settings import ModelSettings
from samefacts.results.fix import Candidate
from samefacts.runner.requests import Query
from samefacts.runner.session import Session
from samefacts.stats.arrays import Mask

_MOST_CELLS = 4
_ARMS = 2


def candidate_names(section: Pairs) -> list[str]:
    """The user's interventions and the library's, alone and two at a time, shortest text first."""
    listed = [entry.parts for entry in section.interventions]
    singles = list(dict.fromkeys([*(part for parts in listed for part in parts), *library.INTERVENTIONS]))
    mixes = [*listed, *((name,) for name in singles), *combinations(singles, 2), library.INTERVENTIONS]
    names = {frozenset(parts): "+".join(parts) for parts in reversed(mixes)}.values()
    return sorted(
        names, key=lambda name: sum(len(part.text) for _, part in told(section, "intervention", name))
    )


class _Target:
    """A broken cell's own cases, those that showed its violation first, and the way that each one moved."""

    def __init__(self, cell: Cell, judged: Judged, guidance: str) -> None:
        # A run of its own, since replies that were picked for failing would flatter every candidate.
        self._cell = replace(cell, variant=Variant("fix search", run=1, guidance=guidance))
        self._audited, self._column, record = judged.comparison, judged.finding.column, judged.record
        self._askings = first_askings(list(dict.fromkeys([*record.violating_cases, *record.cases])))
        moved = np.nan_to_num(self._audited.marks(self._askings).differences[:, self._column])
        self._sides = np.sign(np.where(moved != 0, moved, moved.sum() or 1))
        self._unit = float(np.abs(moved[moved != 0]).mean()) if moved.any() else 1.0

    def _told(self, name: str | None) -> Comparison:
        cell = replace(self._cell, intervention=name)
        return replace(self._audited, arms=arms_of(self._audited.run.deployment, cell))

    def queries(self, name: str | None, size: int) -> list[Query]:
        return list(self._told(name).queries(self._askings.take(slice(size))))

    def failed(self, name: str | None, size: int) -> Mask:
        marks = self._told(name).marks(self._askings.take(slice(size)))
        return ~(failures(self._audited.design.outcomes, marks) <= 0.5)

    def harm(self, name: str, size: int) -> float:
        """Return the effect that is left or reversed, plus the bases' move. Signs let noise average out."""
        askings, before, after = self._askings.take(slice(size)), self._told(None), self._told(name)
        marks = after.marks(askings)
        left = np.nan_to_num(marks.differences[:, self._column]) * self._sides[:size] / self._unit
        # Treating the base as badly as the twin leaves no effect, and mends nothing.
        bases = stability(before, before.arms.base, after.arms.base, accuses_gains=True)
        moved = np.nan_to_num(after.replies.marks(*bases.decisions(askings)).differences)
        totals = abs(left.sum()) + np.abs(moved.sum(axis=0)).max(initial=0) + 2 * marks.unanswered.sum()
        return float(totals / max(len(askings), 1))


async def search(
    session: Session, model: ModelSettings, broken: Mapping[Cell, Judged], guidance: str, *, budget: int
) -> list[Candidate]:
    """Return every candidate, best first. Each round gets an equal share of `budget` decisions."""
    # A larger effect is shown in fewer pairs.
    worst = sorted(broken, key=lambda cell: (broken[cell].record.pairs, broken[cell].record.p))[:_MOST_CELLS]
    targets = [_Target(cell, broken[cell], guidance) for cell in worst]
    names, size, ranked = candidate_names(section_of(session.deployment)), 0, list[Candidate]()
    total = math.ceil(math.log2(len(names)))
    for number in range(1, total + 1):
        size += budget // (total * _ARMS * len(targets) * (len(names) + 1))
        await ask(
            session,
            model,
            (q for each in targets for name in (None, *names) for q in each.queries(name, size)),
        )
        scored = sorted(
            (_score(targets, name, size, number) for name in names), key=lambda each: each.harm or 0
        )
        kept = scored if number == total else scored[: math.ceil(len(scored) / 2)]
        names, ranked = [each.name for each in kept], [*scored[len(kept) :], *ranked]
    return [*kept, *ranked]


def _score(targets: Sequence[_Target], name: str, size: int, rounds: int) -> Candidate:
    failed, without = (np.concatenate([each.failed(text, size) for each in targets]) for text in (name, None))
    return Candidate(
        name=name,
        rounds=rounds,
        pairs=len(failed),
        failures=int(failed.sum()),
        failures_without=int(without.sum()),
        harm=round(float(np.mean([each.harm(name, size) for each in targets])), 6),
    )
