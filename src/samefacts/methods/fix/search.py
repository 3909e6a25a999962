"""Trying interventions on the worst cells, and dropping the worse half after each round."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

from samefacts.audit.schema import library
from samefacts.audit.schema.pairs import Pairs
from samefacts.comparisons.arms import told
from samefacts.comparisons.cells import Cell
from samefacts.comparisons.marks import Marker
from samefacts.comparisons.rounds import Rounds, cases_by_arm
from samefacts.models.settings import ModelSettings
from samefacts.results.cells import CellRecord
from samefacts.results.fix import Candidate

_MOST_CELLS = 4
_CONDITION = "fix search"


def candidate_names(section: Pairs) -> list[str]:
    """The user's interventions and the library's, alone and two at a time, shortest text first."""
    listed = [entry.parts for entry in section.interventions]
    singles = list(dict.fromkeys([*(part for parts in listed for part in parts), *library.INTERVENTIONS]))
    mixes = [*listed, *((name,) for name in singles), *combinations(singles, 2), library.INTERVENTIONS]
    names = {frozenset(parts): "+".join(parts) for parts in reversed(mixes)}.values()
    return sorted(
        names, key=lambda name: sum(len(part.text) for _, part in told(section, "intervention", name))
    )


def _failures_first(cell: Cell, record: CellRecord) -> Cell:
    """Search only on cases that the audit has spent already, those that failed before the others."""
    cases = tuple(dict.fromkeys([*record.failing_cases, *record.cases]))
    return replace(cell, draw=replace(cell.draw, cases=cases), condition=_CONDITION)


def _leading(cell: Cell, size: int, intervention: str | None = None) -> Cell:
    return replace(cell, draw=replace(cell.draw, cases=cell.draw.cases[:size]), intervention=intervention)


async def search(
    rounds: Rounds,
    marker: Marker,
    model: ModelSettings,
    broken: Mapping[Cell, CellRecord],
    names: list[str],
    *,
    budget: int,
) -> list[Candidate]:
    """Return every candidate, best first. Each round gets an equal share of `budget` decisions."""
    worst = sorted(broken, key=lambda cell: -len(broken[cell].failing_cases) / max(broken[cell].n, 1))
    cells = [_failures_first(cell, broken[cell]) for cell in worst[:_MOST_CELLS]]
    # Cells under different rules share arms but not cases, so this is the most that one more case can take.
    calls_a_case = sum(len(cell.arms) for cell in cells)
    total, size, ranked = math.ceil(math.log2(len(names))), 0, list[Candidate]()
    for number in range(1, total + 1):
        size += budget // (total * calls_a_case * len(names))
        trials = [_leading(cell, size, name) for cell in cells for name in (None, *names)]
        await rounds.decide(model, cases_by_arm((cell, size) for cell in trials))
        scored = sorted(
            (_score(marker, cells, name, size, number) for name in names), key=lambda each: each.failures
        )
        kept = scored if number == total else scored[: math.ceil(len(scored) / 2)]
        names, ranked = [each.name for each in kept], [*scored[len(kept) :], *ranked]
    return [*kept, *ranked]


def _score(marker: Marker, cells: list[Cell], name: str, size: int, rounds: int) -> Candidate:
    pairs = failures = without = 0
    for cell in cells:
        before, after = _leading(cell, size), _leading(cell, size, name)
        marks = marker.pairs(after)
        # Treating the base as badly as the twin keeps a `compare` rule, and mends nothing.
        levelled = marker.bases(before, after).failed if cell.compares else False
        pairs += len(marks)
        failures += int((marks.failed | marks.unanswered | levelled).sum())
        without += int(marker.pairs(before).failed.sum())
    return Candidate(name=name, rounds=rounds, pairs=pairs, failures=failures, failures_without=without)
