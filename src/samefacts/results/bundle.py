"""What a bundle says of the audit that its cell came from."""

from typing import Any, Literal, Self

from samefacts.results.cells import CellName, CellRecord
from samefacts.results.record import Record
from samefacts.stats.cells import Verdict


class CellCounts(Record):
    n: int
    violations: int
    reversed: int
    both: int
    violating: int
    """Pairs that broke the rule or, under `compare`, lost a decision."""

    @classmethod
    def of(cls, cell: CellRecord) -> Self:
        return cls.model_validate(dict(cell) | {"violating": len(cell.violating_cases)})


class Manifest(Record):
    """The contents of `bundle.json`."""

    format: Literal[1] = 1
    cell: CellName
    plan: str
    """The hash of the whole audit's plan."""
    asked: tuple[str, str] | None
    """When the first and the last reply came."""
    params: dict[str, Any]
    """The sampling settings that the model was asked with. They are a record, and are never applied."""
    local_parts: list[str]
    """The parts of a reply that the whole audit asks of a `local/` model."""
    cases_used: int
    """How many of the leading cases the whole audit's verdict rests on."""
    counts: CellCounts
    verdict: Verdict
    p: float
    """As adjusted in the whole audit, for `family` cells."""
    family: int
