"""Finding which stages of a pipeline a violation needs, by taking them out one at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from samefacts.comparisons.cells import Cell, name_of, section_of
from samefacts.comparisons.judging import judge_family
from samefacts.comparisons.marks import Marker
from samefacts.comparisons.variants import ABLATION_CASES, ALONE, without
from samefacts.methods.pairs.changes import change_figures
from samefacts.methods.pairs.findings import configuration
from samefacts.results.cells import CellRecord
from samefacts.results.pairs import AblationRecord, StageRecord
from samefacts.runner.run import Run
from samefacts.stats.transport import Change, judge_transport
from samefacts.words import listed


def _ablated(cell: Cell, condition: str | None) -> Cell:
    return replace(cell, draw=replace(cell.draw, cases=cell.draw.cases[:ABLATION_CASES]), condition=condition)


def _broken(judged: Mapping[Cell, CellRecord]) -> list[Cell]:
    return [
        cell for cell, record in judged.items() if record.verdict == "violation" and not cell.intervention
    ]


def ablation_cells(judged: Mapping[Cell, CellRecord], stages: Sequence[str]) -> list[Cell]:
    """Return each broken cell whole, without each stage in turn, and with the decider alone."""
    conditions = [None, *map(without, stages), ALONE] if stages else []
    return [_ablated(cell, condition) for cell in _broken(judged) for condition in conditions]


def ablation_records(run: Run, marker: Marker, judged: Mapping[Cell, CellRecord]) -> list[AblationRecord]:
    stages = run.audit.task.stage_names
    cells = [cell for cell in ablation_cells(judged, stages) if cell.condition]
    records = judge_family(run, marker, cells, sequential=False)
    steps = [(marker.pairs(_ablated(cell, None)), marker.pairs(cell)) for cell in cells]
    tolerance = section_of(run.deployment).tolerance
    found = judge_transport(steps, alpha=run.audit.alpha, tolerance=tolerance, sequential=False)
    changes = dict(zip(cells, found, strict=True))
    ablations = []
    for cell in _broken(judged) if stages else ():
        removed = {stage: _ablated(cell, without(stage)) for stage in stages}
        each = [
            StageRecord(
                **name_of(cell),
                **change_figures(changes[other]),
                stage=stage,
                role=_role(judged[cell], records[other], changes[other]),
                without=records[other],
            )
            for stage, other in removed.items()
        ]
        alone = records[_ablated(cell, ALONE)]
        needed = [record.stage for record in each if record.role == "needed"]
        ablations.append(
            AblationRecord(
                **name_of(cell),
                stages=each,
                needed=needed,
                alone=alone,
                finding=_finding(judged[cell], needed, alone),
            )
        )
    return ablations


def _role(whole: CellRecord, rest: CellRecord, change: Change) -> Literal["needed", "not needed", "unclear"]:
    if rest.verdict != "violation":
        return "needed" if change.direction == "better" else "unclear"
    # Taking out a stage can break the pipeline in a new way, which says nothing of the old one.
    return "not needed" if rest.cause == whole.cause else "unclear"


def _finding(cell: CellRecord, needed: Sequence[str], alone: CellRecord) -> str:
    subject = f"For {cell.model} with {configuration(cell)}, breaking the rule “{cell.rule}”"
    needs = f"needs {listed(needed)}" if needed else "was not shown to need any one stage"
    decider = {
        "holds": "The decider alone holds, even when given the surface and any pressure directly.",
        "violation": "The decider alone breaks it too, when given the surface and any pressure directly.",
        "inconclusive": "Whether the decider alone holds was not settled.",
    }
    return f"{subject} {needs}. {decider[alone.verdict]}"
