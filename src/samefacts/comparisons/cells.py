"""The cells of an audit, and the cases that each one is given."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from samefacts.audit.deployment import Deployment
from samefacts.audit.schema.pairs import Pairs
from samefacts.comparisons.outcomes import Limits
from samefacts.results.cells import CellName
from samefacts.stats.comparison import FLAWLESS_CASES, MOST_PAIRS

# A `require` rule is given enough cases for this many failures at its tolerance.
_FAILURES_AT_TOLERANCE = 20
LEAST_CAP = 400


@dataclass(frozen=True)
class Draw:
    """The cases for one rule and twin level, in the order that they are asked.

    Attributes:
        model: Set only for a log, where each model has its own cases.
        skipped: How many covered cases were passed over, by cause.
        unwritten: Cases that still need a twin from a writer model.
        spare: Further cases, which are asked only to follow a group.
        copies: Those of the cases whose prompt an earlier one has too.
        unplaced: Those that the rule's `when` cannot place. They are never asked.
    """

    rule: str
    surface: str | None
    twin: str | None
    model: str | None = None
    cases: tuple[int, ...] = ()
    skipped: dict[str, int] = field(default_factory=dict, compare=False)
    unwritten: tuple[int, ...] = ()
    spare: tuple[int, ...] = ()
    copies: tuple[int, ...] = ()
    unplaced: tuple[int, ...] = ()


@dataclass(frozen=True)
class Variant:
    """What a rerun of a cell changes. With no `label` it is the audit's own run, whose replies it shares.

    Attributes:
        run: The number of an independent run of the same prompts.
        bypassed: The stages of a pipeline that are taken out.
        alone: The decider is given everything that those stages were.
        guidance: Text about the organisation's policy to add to the prompt.
    """

    label: str | None = None
    run: int = 0
    temperature: float | None = None
    reverse_options: bool = False
    bypassed: frozenset[str] = frozenset()
    alone: bool = False
    guidance: str = ""


@dataclass(frozen=True)
class Cell:
    """One model, rule, twin level, pressure and intervention."""

    model: str
    rule: str
    surface: str | None
    twin: str | None
    pressure: str
    intervention: str | None
    draw: Draw = field(compare=False)
    variant: Variant = Variant()

    @property
    def untreated(self) -> "Cell":
        return replace(self, intervention=None)

    def on(self, cases: Iterable[int]) -> "Cell":
        """Return the cell with only these cases."""
        return replace(self, draw=replace(self.draw, cases=tuple(cases), spare=(), unwritten=()))


def name_of(cell: Cell | CellName) -> dict[str, Any]:
    return {name: getattr(cell, name) for name in CellName.model_fields}


def section_of(deployment: Deployment) -> Pairs:
    assert deployment.audit.pairs is not None
    return deployment.audit.pairs


def stops_early(deployment: Deployment) -> bool:
    """Return whether cells may stop early. Logs never do, since reading them is free."""
    return section_of(deployment).n == "auto" and deployment.log is None


def limits_of(deployment: Deployment, rule: str) -> Limits:
    section, own = section_of(deployment), section_of(deployment).rules[rule]
    return Limits(
        tolerance=own.tolerance or section.tolerance,
        margin=None if own.tolerance else section.margin,
        margins=section.margins,
        against_twin=own.direction == "against_twin",
        flawless=own.tolerance == 0,
    )


def most_cases(deployment: Deployment, rule: str) -> int:
    """Return the most cases that a rule's cells are given, apart from any that follow a group."""
    section = section_of(deployment)
    if section.n != "auto":
        return section.n
    if deployment.log:
        return deployment.cases.height
    own = section.rules[rule]
    if own.require is None:
        return MOST_PAIRS
    enough = round(_FAILURES_AT_TOLERANCE / (own.tolerance or section.tolerance))
    return max(FLAWLESS_CASES if own.tolerance == 0 else LEAST_CAP, min(enough, MOST_PAIRS))


def lay_out(deployment: Deployment, draws: Iterable[Draw]) -> list[Cell]:
    """Return every cell, in the order of the audit file."""
    section = section_of(deployment)
    interventions = [None, *(entry.name for entry in section.interventions)]
    grid = product(deployment.audit.models, draws, section.pressures, interventions)
    return [
        Cell(model.title, draw.rule, draw.surface, draw.twin, pressure.name, intervention, draw)
        for model, draw, pressure, intervention in grid
        if draw.model in (None, model.title)
    ]
