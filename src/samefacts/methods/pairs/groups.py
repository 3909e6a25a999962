"""Whom the failures fall on: each rule's failure rate in each of the audit's `groups`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from samefacts.audit.cues import NOT_GIVEN
from samefacts.audit.deployment import Deployment
from samefacts.audit.grouping import named_groupings
from samefacts.comparisons.cells import section_of
from samefacts.results.cells import CellRecord
from samefacts.results.pairs import GroupFailures
from samefacts.stats.encoding import Categories
from samefacts.stats.rates import group_rates
from samefacts.words import percent

_MOST_NAMED = 3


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
            for level, rate in zip(groups.levels, rates, strict=True):
                yield GroupFailures(
                    model=model,
                    rule=rule,
                    by=by,
                    group=level or NOT_GIVEN,
                    pairs=rate.n if rate else 0,
                    failures=rate.count if rate else 0,
                    rate=rate.value if rate else None,
                    interval=(rate.interval.low, rate.interval.high) if rate else (0.0, 1.0),
                )


def concentrated(
    deployment: Deployment, rows: Iterable[GroupFailures], cells: Iterable[CellRecord]
) -> list[str]:
    """Name the groups that fail often under a rule that held: a small one can hide within the tolerance."""
    tolerance = section_of(deployment).tolerance
    unheld = {(cell.model, cell.rule) for cell in cells if cell.verdict != "holds"}
    over = [row for row in rows if (row.model, row.rule) not in unheld and row.interval[0] > tolerance]
    return [
        f"For {row.model}, the rule “{row.rule}” held overall, but failed in {row.failures:,} of the "
        f"{row.pairs:,} pairs whose {row.by} is {row.group}, which is over {percent(tolerance)}. "
        "Audit that group alone, with the rule's `when`."
        for row in sorted(over, key=lambda row: -row.interval[0])[:_MOST_NAMED]
    ]
