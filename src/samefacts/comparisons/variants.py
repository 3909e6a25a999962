"""The reruns that repeat a cell with one thing changed: for robustness, or to ablate a pipeline."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from samefacts.audit.schema.pairs import Robustness
from samefacts.comparisons.cells import Cell
from samefacts.models.settings import ModelSettings
from samefacts.results.pairs import RerunKind

ALONE = "decider alone"
ABLATION_CASES = 100


@dataclass(frozen=True)
class Variant:
    """One rerun. With no `condition` it is the audit's own run, whose replies it shares."""

    check: RerunKind
    label: str
    condition: str | None = None
    temperature: float | None = None
    run: int = 0

    def params(self, model: ModelSettings) -> dict[str, Any]:
        if self.temperature is not None:
            return {"temperature": self.temperature}
        # A fixed seed would make every run the same. Without one, none is sent.
        seed = model.params.get("seed")
        return {"seed": seed + self.run} if self.run and isinstance(seed, int) else {}

    def of(self, cell: Cell, size: int) -> Cell:
        draw = replace(cell.draw, cases=cell.draw.cases[:size])
        return replace(cell, draw=draw, condition=self.condition, run=self.run)


def variants(settings: Robustness | None) -> list[Variant]:
    if settings is None:
        return []
    found = [
        Variant("temperature", f"{value:g}", f"temperature {value:g}", temperature=value)
        for value in dict.fromkeys(settings.temperatures)
    ]
    if settings.seeds > 1:
        found.append(Variant("seed", "1"))
        found += [
            Variant("seed", str(run + 1), f"seed {run + 1}", run=run) for run in range(1, settings.seeds)
        ]
    if settings.reverse_options:
        found += [Variant("option order", "best first"), Variant("option order", "worst first", "reversed")]
    return found


def rerun_cells(cells: Iterable[Cell], settings: Robustness | None) -> list[Cell]:
    plain = [cell for cell in cells if cell.intervention is None]
    return [variant.of(cell, settings.n) for variant in variants(settings) for cell in plain if settings]


def without(stage: str) -> str:
    """Return the condition of a pipeline with one stage taken out."""
    return f"without {stage}"
