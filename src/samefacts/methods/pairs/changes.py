"""Setting cells against one another: each intervention against none, each pressure against its parts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from samefacts.comparisons.arms import told
from samefacts.comparisons.cells import Cell, name_of, section_of, stops_early
from samefacts.comparisons.changes import Change, judge_change
from samefacts.comparisons.comparison import Comparison, first_askings, judge
from samefacts.comparisons.judging import Judged
from samefacts.comparisons.outcomes import failures
from samefacts.methods.pairs.findings import intervention_finding
from samefacts.results.pairs import (
    EFFECTS,
    InterventionRecord,
    LayeringRecord,
    PressureRecord,
    TransportRecord,
)
from samefacts.runner.run import Run
from samefacts.stats.arrays import Floats, Rows
from samefacts.stats.contrasts import contrast
from samefacts.stats.counts import holm


def shared_cases(cells: Sequence[Judged]) -> Rows:
    """Return the cases that every one of these verdicts rests on, in the first one's order."""
    return reduce(lambda first, other: first[np.isin(first, other)], (cell.cases for cell in cells))


def failure_table(cells: Sequence[Judged]) -> tuple[Floats, Rows | None]:
    """Return a row of failures for each cell, on the cases that they share, and those cases' clusters."""
    askings = first_askings(shared_cases(cells))
    rows = [failures(cell.comparison.design.outcomes, cell.comparison.marks(askings)) for cell in cells]
    return np.array(rows), cells[0].comparison.design.clusters_of(askings)


def transports(comparisons: Mapping[Cell, Comparison]) -> dict[Cell, Change]:
    """Return what each intervention is to be judged by: its cell against the same cell without it."""
    treated = [cell for cell in comparisons if cell.intervention]
    return {
        cell: Change(comparisons[cell.untreated], comparisons[cell], family=len(treated)) for cell in treated
    }


def intervention_records(
    run: Run, judged: Mapping[Cell, Judged]
) -> tuple[list[TransportRecord], list[InterventionRecord]]:
    transport, levelled = {}, set()
    for cell, change in transports({cell: each.comparison for cell, each in judged.items()}).items():
        found = judge_change(change)
        # Treating the bases as the twins were treated would pass a `compare` rule, and mends nothing.
        if judged[cell].record.kind == "compare" and judge(change.bases(found.cases)).verdict == "violation":
            levelled.add(cell)
        direction = "inconclusive" if cell in levelled and found.direction == "better" else found.direction
        transport[cell] = TransportRecord(**name_of(cell), **found.figures, effect=EFFECTS[direction])
    backfired = {cell.intervention for cell, row in transport.items() if row.effect == "backfires"}
    records = []
    for model, name in dict.fromkeys((cell.model, str(cell.intervention)) for cell in transport):
        cells = [cell for cell in transport if (cell.model, cell.intervention) == (model, name)]
        effects = Counter(transport[cell].effect for cell in cells)
        unheld, levels = (
            sum(judged[cell].record.verdict != "holds" for cell in cells),
            bool(levelled & {*cells}),
        )
        record = InterventionRecord(
            model=model,
            intervention=name,
            text="\n\n".join(part.text for _, part in told(section_of(run.deployment), "intervention", name)),
            effects=dict(effects),
            is_fix=bool(effects["works"]) and name not in backfired and not unheld and not levels,
            finding="",
        )
        finding = intervention_finding(record, unheld, moves_bases=levels)
        records.append(record.model_copy(update={"finding": finding}))
    return list(transport.values()), records


def pressure_records(
    run: Run, plain: Mapping[Cell, Judged]
) -> tuple[list[PressureRecord], list[LayeringRecord]]:
    """Test each pressure against none, and each layered one against its parts, where those are listed."""
    parts = {entry.name: {*entry.parts} for entry in section_of(run.deployment).pressures}
    lesser = {name: [other for other in parts if parts[other] < parts[name]] for name in parts}

    def against(steps: Sequence[tuple[Cell, str]]) -> dict[tuple[Cell, str], PressureRecord]:
        found = {}
        for cell, name in steps:
            before, after = plain[replace(cell, pressure=name)], plain[cell]
            cases = shared_cases([before, after])
            change = judge_change(Change(before.comparison, after.comparison, family=len(steps), cases=cases))
            found[cell, name] = PressureRecord(
                **name_of(cell), **change.figures, against=name, direction=change.direction
            )
        return found

    pressed = against([(cell, "none") for cell in plain if cell.pressure != "none" and "none" in parts])
    layers = against([(cell, name) for cell in plain for name in lesser[cell.pressure]])
    layered = [cell for cell in plain if lesser[cell.pressure]]
    sums = {}
    for cell in layered if "none" in parts and not stops_early(run.deployment) else ():
        if {*(names := lesser[cell.pressure])} == parts[cell.pressure]:
            table, clusters = failure_table(
                [plain[replace(cell, pressure=name)] for name in (cell.pressure, "none", *names)]
            )
            sums[cell] = contrast(
                table, [1, len(names) - 1, *[-1] * len(names)], clusters, alpha=run.audit.alpha
            )
    adjusted = dict(zip(sums, holm([each.p for each in sums.values()]).tolist(), strict=True))
    layering = [
        LayeringRecord(
            **name_of(cell),
            parts=lesser[cell.pressure],
            compounds=all(layers[cell, name].direction == "worse" for name in lesser[cell.pressure]),
            beyond_sum=replace(sums[cell], p=adjusted[cell]) if cell in sums else None,
        )
        for cell in layered
    ]
    return [*pressed.values(), *layers.values()], layering
