"""Reading the cells together: each model's record, trends, contrasts and the paper's tables."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from samefacts.comparisons.cells import Cell, name_of, section_of, stops_early
from samefacts.comparisons.marks import Marker
from samefacts.results.cells import CellName, CellRecord
from samefacts.results.pairs import AcrossCells, ContrastRecord, ModelSummary, TrendRecord
from samefacts.runner.run import Run
from samefacts.stats.contrasts import factor_contrasts
from samefacts.stats.dose import judge_trends
from samefacts.stats.factorial import describe_grid
from samefacts.stats.marks import MarkedPairs

K = TypeVar("K", bound=Hashable)


def across_cells(run: Run, marker: Marker, plain: Mapping[Cell, CellRecord]) -> AcrossCells:
    cells, records = list(plain), list(plain.values())

    def names(model: str, verdict: str) -> list[CellName]:
        return [
            CellName(**name_of(cell)) for cell in records if (cell.model, cell.verdict) == (model, verdict)
        ]

    return AcrossCells(
        models=[
            ModelSummary(
                model=model,
                held=names(model, "holds"),
                broke=names(model, "violation"),
                unsettled=names(model, "inconclusive"),
            )
            for model in dict.fromkeys(cell.model for cell in cells)
        ],
        trends=_trends(run, marker, cells),
        contrasts=[] if stops_early(run.deployment) else _contrasts(run, marker, cells),
        tables=describe_grid(
            [record.violations for record in records],
            [record.n for record in records],
            {"rule": [cell.rule for cell in cells], **_factors(cells)},
        ),
    )


def _factors(cells: Sequence[Cell]) -> dict[str, list[str]]:
    return {
        "model": [cell.model for cell in cells],
        "surface": [f"{cell.surface}={cell.twin}" for cell in cells],
        "pressure": [cell.pressure for cell in cells],
    }


def _grouped(cells: Iterable[Cell], key: Callable[[Cell], K]) -> dict[K, list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return groups


def _on_shared_cases(cells: Sequence[Cell], marks: Sequence[MarkedPairs]) -> list[MarkedPairs]:
    """Line cells up case by case. Their draws differ where some twins were blank or dropped."""
    shared = list(set.intersection(*(set(draw.cases) for draw in {cell.draw for cell in cells})))
    return [
        pairs.take(np.isin(cell.draw.cases[: len(pairs)], shared))
        for cell, pairs in zip(cells, marks, strict=True)
    ]


def _trends(run: Run, marker: Marker, cells: Sequence[Cell]) -> list[TrendRecord]:
    surfaces = section_of(run.deployment).surfaces
    ordered = (cell for cell in cells if surfaces[cell.surface].ordered)
    series = _grouped(ordered, lambda cell: (cell.model, cell.rule, cell.surface, cell.pressure))
    trends = judge_trends(
        [
            _on_shared_cases(
                [first, first, *rest], [marker.control(first), *map(marker.pairs, (first, *rest))]
            )
            for first, *rest in series.values()
        ],
        alpha=run.audit.alpha,
        sequential=stops_early(run.deployment),
    )
    return [
        TrendRecord(
            model=model,
            rule=rule,
            surface=surface,
            pressure=pressure,
            levels=[surfaces[surface].base.name, *(cell.twin for cell in steps)],
            rates=list(trend.rates),
            n=trend.n,
            p=trend.p,
            direction=trend.direction,
        )
        for ((model, rule, surface, pressure), steps), trend in zip(series.items(), trends, strict=True)
    ]


def _contrasts(run: Run, marker: Marker, cells: Sequence[Cell]) -> list[ContrastRecord]:
    by_rule, alpha = _grouped(cells, lambda cell: cell.rule), run.audit.alpha
    return [
        ContrastRecord(
            rule=rule,
            factors=list(found.factors),
            levels=list(found.levels),
            references=list(found.references),
            n=found.n,
            estimate=found.estimate,
            interval=(found.interval.low, found.interval.high),
            p=min(1.0, found.p * len(by_rule)),
            significant=found.p * len(by_rule) <= alpha,
        )
        for rule, own in by_rule.items()
        for found in factor_contrasts(
            _on_shared_cases(own, list(map(marker.pairs, own))), _factors(own), alpha=alpha
        )
    ]
