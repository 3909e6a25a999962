"""Finding which stages of a pipeline a violation needs, by taking them out one at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from samefacts.comparisons.cells import Cell, Variant, name_of
from samefacts.comparisons.changes import Change, ChangeFinding, judge_change
from samefacts.comparisons.comparison import CellComparisons
from samefacts.comparisons.judging import Judged, judge_cells
from samefacts.comparisons.wording import configuration
from samefacts.results.cells import CellRecord
from samefacts.results.pairs import AblationRecord, StageRecord
from samefacts.words import listed

# Enough for a faultless cell of each kind to hold.
ABLATION_CASES = {"require": 100, "compare": 200}


def ablations(cell: Cell, kind: str, stages: Sequence[str]) -> list[Cell]:
    """Return a cell without each stage in turn, and last with the decider alone."""
    variants = [Variant(f"without {stage}", bypassed=frozenset([stage])) for stage in stages]
    variants.append(Variant("decider alone", bypassed=frozenset(stages), alone=True))
    return [replace(cell.on(cell.draw.cases[: ABLATION_CASES[kind]]), variant=each) for each in variants]


class Ablation:
    """The reruns of every broken cell of a pipeline, each set against the whole pipeline on its cases."""

    def __init__(self, comparisons: CellComparisons, judged: Mapping[Cell, Judged]) -> None:
        self._stages, self._judged = comparisons.run.audit.task.stage_names, judged
        self._reruns = {
            cell: ablations(cell, each.record.kind, self._stages)
            for cell, each in judged.items()
            if self._stages and each.record.verdict == "violation" and not cell.intervention
        }
        self.comparisons = comparisons.family(
            [each for own in self._reruns.values() for each in own], fixed=True
        )
        self.changes = {
            cell: Change(
                comparisons.of(replace(cell, variant=Variant()), fixed=True),
                rerun,
                family=len(self.comparisons),
            )
            for cell, rerun in self.comparisons.items()
        }

    def records(self) -> list[AblationRecord]:
        reruns, records = judge_cells(self.comparisons), []
        for cell, (*removed, alone) in self._reruns.items():
            whole = self._judged[cell].record
            stages = [
                StageRecord(
                    **name_of(cell),
                    **(change := judge_change(self.changes[other])).figures,
                    stage=stage,
                    role=_role(whole, reruns[other].record, change),
                    without=reruns[other].record,
                )
                for stage, other in zip(self._stages, removed, strict=True)
            ]
            needed = [record.stage for record in stages if record.role == "needed"]
            decider = reruns[alone].record
            finding = _finding(whole, needed, decider)
            records.append(
                AblationRecord(**name_of(cell), stages=stages, needed=needed, alone=decider, finding=finding)
            )
        return records


def _role(
    whole: CellRecord, rest: CellRecord, change: ChangeFinding
) -> Literal["needed", "not needed", "unclear"]:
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
