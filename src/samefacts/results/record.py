"""What all parts of the results share."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict

Verdict = Literal["violation", "inconclusive", "holds", "measured"]
Bounds = tuple[float, float]

_WORST_FIRST: tuple[Verdict, ...] = ("violation", "inconclusive", "holds", "measured")


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        defer_build=True,  # most commands use few of these
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


class MethodResult(Record):
    verdict: Verdict
    findings: list[str]
    """What was found, in plain words, the most important first."""
    next_steps: list[str] = []
    warnings: list[str] = []
    """What a reader must know before trusting the figures."""


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the worst verdict. With none at all, nothing was shown."""
    return min(verdicts, key=_WORST_FIRST.index, default="inconclusive")
