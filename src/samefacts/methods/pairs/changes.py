"""Setting cells against one another: each intervention against none, each pressure against its parts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from samefacts.comparisons.cells import Cell, name_of, section_of, stops_early
from samefacts.comparisons.marks import Marker
from samefacts.methods.pairs.findings import intervention_finding
from samefacts.results.cells import CellRecord
from samefacts.results.pairs import InterventionRecord, LayeringRecord, PressureRecord, TransportRecord
from samefacts.runner.run import Run
from samefacts.stats.cells import judge_cells
from samefacts.stats.dose import Layers, judge_layering
from samefacts.stats.marks import MarkedPairs
from samefacts.stats.transport import Change, judge_pressure, judge_transport


def change_figures(change: Change) -> dict[str, Any]:
    return {
        "n": change.n,
        "unanswered": change.unanswered,
        "failed_before": change.failed_before,
        "failed_after": change.failed_after,
        "newly_failed": len(change.newly_failed),
        "newly_fixed": len(change.newly_fixed),
        "change": change.change,
        "interval": (change.interval.low, change.interval.high),
        "p": change.p,
        "stopped_early": change.stopped,
    }


def _standard(run: Run) -> dict[str, Any]:
    deployment = run.deployment
    tolerance = section_of(deployment).tolerance
    return {"alpha": run.audit.alpha, "tolerance": tolerance, "sequential": stops_early(deployment)}


def transport_records(
    run: Run, marker: Marker, treated: Sequence[Cell], *, sequential: bool
) -> list[TransportRecord]:
    standard = _standard(run) | {"sequential": sequential}
    steps = [(marker.pairs(cell.untreated), marker.pairs(cell)) for cell in treated]
    return [
        TransportRecord(**name_of(cell), **change_figures(change), effect=change.effect)
        for cell, change in zip(treated, judge_transport(steps, **standard), strict=True)
    ]


def pressure_records(
    run: Run, marker: Marker, plain: Sequence[Cell]
) -> tuple[list[PressureRecord], list[LayeringRecord]]:
    """Test each pressure against none, and each layered one against its parts, where those are listed."""
    parts = {entry.name: {*entry.parts} for entry in section_of(run.deployment).pressures}

    def under(cell: Cell, pressure: str) -> MarkedPairs:
        return marker.pairs(replace(cell, pressure=pressure))

    pressed = [cell for cell in plain if cell.pressure != "none" and "none" in parts]
    changes = judge_pressure(
        [(under(cell, "none"), marker.pairs(cell)) for cell in pressed], **_standard(run)
    )
    records = [_pressure_record(cell, "none", change) for cell, change in zip(pressed, changes, strict=True)]
    lesser = {name: [other for other in parts if parts[other] < parts[name]] for name in parts}
    layered = [cell for cell in plain if lesser[cell.pressure]]
    family = [
        Layers(
            marker.pairs(cell),
            [under(cell, name) for name in lesser[cell.pressure]],
            under(cell, "none")
            if "none" in parts and {*lesser[cell.pressure]} == parts[cell.pressure]
            else None,
        )
        for cell in layered
    ]
    layering = []
    for cell, found in zip(layered, judge_layering(family, **_standard(run)), strict=True):
        against = zip(lesser[cell.pressure], found.against_parts, strict=True)
        records += [_pressure_record(cell, name, change) for name, change in against]
        layering.append(
            LayeringRecord(
                **name_of(cell),
                parts=lesser[cell.pressure],
                compounds=found.compounds,
                beyond_sum=found.beyond_sum,
            )
        )
    return records, layering


def _pressure_record(cell: Cell, against: str, change: Change) -> PressureRecord:
    return PressureRecord(
        **name_of(cell), **change_figures(change), against=against, direction=change.direction
    )


def intervention_records(
    run: Run,
    marker: Marker,
    judged: Mapping[Cell, CellRecord],
    transport: Sequence[TransportRecord],
) -> list[InterventionRecord]:
    records = []
    for model, name in dict.fromkeys((row.model, str(row.intervention)) for row in transport):
        cells = [cell for cell in judged if (cell.model, cell.intervention) == (model, name)]
        own = [judged[cell] for cell in cells]
        bases = [marker.bases(cell.untreated, cell) for cell in cells if cell.compares]
        levels_down = any(each.verdict == "violation" for each in judge_cells(bases, **_standard(run)))
        effects = Counter(row.effect for row in transport if (row.model, row.intervention) == (model, name))
        backfires_elsewhere = any(row.intervention == name and row.effect == "backfires" for row in transport)
        unheld = sum(cell.verdict != "holds" for cell in own)
        arms = (replace(own[0].arms.base, stage=stage) for stage in (*run.audit.task.stage_names, None))
        frames = filter(None, map(run.frame, arms))
        parts = [part for frame in frames for part in (*frame.system, *frame.before_case)]
        record = InterventionRecord(
            model=model,
            intervention=name,
            text="\n\n".join(part.text for part in parts if part.added == "intervention"),
            effects=dict(effects),
            is_fix=bool(effects["works"]) and not backfires_elsewhere and not unheld and not levels_down,
            finding="",
        )
        records.append(
            record.model_copy(
                update={"finding": intervention_finding(record, unheld, levels_down=levels_down)}
            )
        )
    return records
