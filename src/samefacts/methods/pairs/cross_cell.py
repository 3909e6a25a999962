"""Reading the cells together: each model's record, trends, contrasts, groups and the paper's tables."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from samefacts.audit.cues import NOT_GIVEN
from samefacts.audit.deployment import Deployment
from samefacts.audit.grouping import named_groupings
from samefacts.comparisons.cells import Cell, name_of, section_of, stops_early
from samefacts.comparisons.comparison import first_askings
from samefacts.comparisons.groups import is_rare
from samefacts.comparisons.judging import Judged
from samefacts.comparisons.outcomes import failures
from samefacts.methods.pairs.changes import failure_table, shared_cases
from samefacts.results.cells import CellName, CellRecord
from samefacts.results.pairs import AcrossCells, ContrastRecord, GroupFailures, ModelSummary, TrendRecord
from samefacts.runner.run import Run
from samefacts.stats.contrasts import factor_contrasts, trend
from samefacts.stats.encoding import Categories
from samefacts.stats.factorial import describe_grid
from samefacts.stats.rates import group_rates

K = TypeVar("K", bound=Hashable)


def across_cells(run: Run, plain: Mapping[Cell, Judged]) -> AcrossCells:
    cells, records = list(plain), [each.record for each in plain.values()]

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
        trends=_trends(run, plain),
        contrasts=[] if stops_early(run.deployment) else _contrasts(run, plain),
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


def _trends(run: Run, plain: Mapping[Cell, Judged]) -> list[TrendRecord]:
    surfaces = section_of(run.deployment).surfaces
    ordered = (cell for cell in plain if cell.surface and surfaces[cell.surface].ordered)
    series = _grouped(ordered, lambda cell: (cell.model, cell.rule, str(cell.surface), cell.pressure))
    records = []
    for (model, rule, surface, pressure), steps in series.items():
        cells = [plain[cell] for cell in steps]
        table, clusters = failure_table(cells)
        # At the base itself a pair cannot differ, but it can break a `require` rule.
        first = cells[0].comparison
        unchanged = replace(first, arms=first.arms.model_copy(update={"twin": first.arms.base}))
        at_base = failures(first.design.outcomes, unchanged.marks(first_askings(shared_cases(cells))))
        found = trend(np.vstack([at_base, table]), clusters, alpha=run.audit.alpha, family=len(series))
        levels = [surfaces[surface].base.name, *(str(cell.twin) for cell in steps)]
        records.append(
            TrendRecord(
                model=model, rule=rule, surface=surface, pressure=pressure, levels=levels, **vars(found)
            )
        )
    return records


def _contrasts(run: Run, plain: Mapping[Cell, Judged]) -> list[ContrastRecord]:
    by_rule, alpha = _grouped(plain, lambda cell: cell.rule), run.audit.alpha
    return [
        ContrastRecord(
            rule=rule,
            factors=list(found.factors),
            levels=list(found.levels),
            references=list(found.references),
            n=found.n,
            estimate=found.estimate,
            interval=found.interval.ends,
            p=min(1.0, found.p * len(by_rule)),
            significant=found.p * len(by_rule) <= alpha,
        )
        for rule, own in by_rule.items()
        for table, clusters in [failure_table([plain[cell] for cell in own])]
        for found in factor_contrasts(table, _factors(own), clusters, alpha=alpha)
    ]


def group_failures(deployment: Deployment, cells: Iterable[CellRecord]) -> Iterator[GroupFailures]:
    """Pool each model's cells of a rule. A case that is in several cells counts as one cluster."""
    groupings = named_groupings(deployment.audit, deployment.cases)
    pooled = defaultdict(list)
    for cell in cells if groupings else ():
        pooled[cell.model, cell.rule].append(cell)
    for (model, rule), own in pooled.items():
        cases = np.array([case for cell in own for case in cell.cases], dtype=np.intp)
        failed = np.concatenate([np.isin(cell.cases, cell.failing_cases) for cell in own])
        clusters = cases if deployment.clusters is None else deployment.clusters[cases]
        for by, groups in groupings.items():
            members = Categories(groups.codes[cases], groups.levels)
            rates = group_rates(members, failed, among=np.ones_like(failed), clusters=clusters)
            for code, (level, rate) in enumerate(zip(groups.levels, rates, strict=True)):
                yield GroupFailures(
                    model=model,
                    rule=rule,
                    by=by,
                    group=level or NOT_GIVEN,
                    pairs=rate.n if rate else 0,
                    failures=rate.count if rate else 0,
                    rate=rate.value if rate else None,
                    interval=rate.interval.ends if rate else (0.0, 1.0),
                    rare=is_rare(deployment, groups.codes == code),
                )
