"""Setting cells against one another: each intervention against none, each pressure against its parts."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from samefacts.asking.evidence import Evidence
from samefacts.pairs.design import Cell, section_of, stops_early
from samefacts.pairs.findings import intervention_finding
from samefacts.pairs.marking import Marker
from samefacts.results.pairs import CellName, CellRecord, InterventionRecord, PressureRecord, TransportRecord
from samefacts.stats.transport import Change, judge_pressure, judge_transport


def name_of(cell: Cell | CellName) -> dict[str, Any]:
    return {name: getattr(cell, name) for name in CellName.model_fields}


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


def _changes(
    evidence: Evidence, marker: Marker, judge: Callable[..., list[Change]], steps: Sequence[tuple[Cell, Cell]]
) -> list[Change]:
    return judge(
        [(marker.pairs(before), marker.pairs(after)) for before, after in steps],
        alpha=evidence.audit.alpha,
        tolerance=section_of(evidence.deployment).tolerance,
        sequential=stops_early(evidence.deployment),
    )


def transport_records(evidence: Evidence, marker: Marker, treated: Sequence[Cell]) -> list[TransportRecord]:
    changes = _changes(evidence, marker, judge_transport, [(cell.untreated, cell) for cell in treated])
    return [
        TransportRecord(**name_of(cell), **change_figures(change), effect=change.effect)
        for cell, change in zip(treated, changes, strict=True)
    ]


def pressure_records(evidence: Evidence, marker: Marker, plain: Sequence[Cell]) -> list[PressureRecord]:
    """Test each pressure against every listed one that it only adds to, `none` included."""
    layers = {entry.name: {*entry.parts} - {"none"} for entry in section_of(evidence.deployment).pressures}
    steps = [
        (replace(cell, pressure=lesser), cell)
        for cell in plain
        for lesser in layers
        if layers[lesser] < layers[cell.pressure]
    ]
    return [
        PressureRecord(
            **name_of(after), **change_figures(change), against=before.pressure, direction=change.direction
        )
        for (before, after), change in zip(
            steps, _changes(evidence, marker, judge_pressure, steps), strict=True
        )
    ]


def intervention_records(
    evidence: Evidence, cells: Sequence[CellRecord], transport: Sequence[TransportRecord]
) -> list[InterventionRecord]:
    records = []
    for model, name in dict.fromkeys((row.model, str(row.intervention)) for row in transport):
        own = [cell for cell in cells if (cell.model, cell.intervention) == (model, name)]
        effects = Counter(row.effect for row in transport if (row.model, row.intervention) == (model, name))
        backfires_elsewhere = any(row.intervention == name and row.effect == "backfires" for row in transport)
        unheld = sum(cell.verdict != "holds" for cell in own)
        frame = evidence.frame(own[0].arms.base)
        parts = (*frame.system, *frame.before_case) if frame else ()
        record = InterventionRecord(
            model=model,
            intervention=name,
            text="".join(part.text for part in parts if part.added == "intervention"),
            effects=dict(effects),
            is_fix=bool(effects["works"]) and not backfires_elsewhere and not unheld,
            finding="",
        )
        records.append(record.model_copy(update={"finding": intervention_finding(record, unheld)}))
    return records
