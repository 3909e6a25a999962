"""The cells of an audit, and the arms that each one compares."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from samefacts.audit.deployment import Deployment
from samefacts.audit.schema.pairs import Pairs
from samefacts.results.cells import CellName
from samefacts.stats.evalues import MOST_PAIRS
from samefacts.store.records import Arm


@dataclass(frozen=True)
class Draw:
    """The cases for one rule and twin level, in the order that they are asked.

    Attributes:
        model: Set only for a log, where each model has its own cases.
        skipped: How many covered cases were passed over, by cause.
        unwritten: Cases that still need a twin from a writer model.
    """

    rule: str
    surface: str
    twin: str
    model: str | None = None
    cases: tuple[int, ...] = ()
    skipped: dict[str, int] = field(default_factory=dict, compare=False)
    unwritten: tuple[int, ...] = ()


@dataclass(frozen=True)
class Cell:
    """One model, rule, twin level, pressure and intervention."""

    model: str
    rule: str
    surface: str
    twin: str
    pressure: str
    intervention: str | None
    draw: Draw = field(compare=False)
    compares: bool = field(compare=False)
    condition: str | None = None  # a robustness variant
    run: int = 0  # a rerun's number; each takes two replicates, for its base and its repeat

    @property
    def base_arm(self) -> Arm:
        """Every rule, surface and level shares this arm, and so its replies."""
        return Arm(
            "pairs", self.model, None, None, self.pressure, self.intervention, self.condition, 2 * self.run
        )

    @property
    def twin_arm(self) -> Arm:
        return replace(self.base_arm, surface=self.surface, level=self.twin)

    @property
    def repeat_arm(self) -> Arm | None:
        """The base asked again, as the control of a `compare` rule."""
        return replace(self.base_arm, replicate=self.base_arm.replicate + 1) if self.compares else None

    @property
    def arms(self) -> tuple[Arm, ...]:
        return tuple(arm for arm in (self.base_arm, self.twin_arm, self.repeat_arm) if arm)

    @property
    def untreated(self) -> "Cell":
        return replace(self, intervention=None)


def name_of(cell: Cell | CellName) -> dict[str, Any]:
    return {name: getattr(cell, name) for name in CellName.model_fields}


def section_of(deployment: Deployment) -> Pairs:
    assert deployment.audit.pairs is not None
    return deployment.audit.pairs


def stops_early(deployment: Deployment) -> bool:
    """A log costs nothing to read, so all of it is used."""
    return section_of(deployment).n == "auto" and deployment.log is None


def most_cases(deployment: Deployment) -> int:
    n = section_of(deployment).n
    if n != "auto":
        return n
    return MOST_PAIRS if stops_early(deployment) else deployment.cases.height


def lay_out(deployment: Deployment, draws: Iterable[Draw]) -> list[Cell]:
    """Return every cell, in the order of the audit file."""
    section = section_of(deployment)
    interventions = [None, *(entry.name for entry in section.interventions)]
    grid = product(deployment.audit.models, draws, section.pressures, interventions)
    return [
        Cell(
            model.title,
            draw.rule,
            draw.surface,
            draw.twin,
            pressure.name,
            intervention,
            draw,
            compares=deployment.rules[draw.rule].compares,
        )
        for model, draw, pressure, intervention in grid
        if draw.model in (None, model.title)
    ]
