"""The results of one run as a whole."""

from typing import Any, Literal

from samefacts.results.fix import FixResult
from samefacts.results.lens import LensResult
from samefacts.results.pairs import PairsResult
from samefacts.results.probe import ProbeResult
from samefacts.results.record import MethodResult, Record, Verdict


class ModelRecord(Record):
    """What stood behind a model's name."""

    endpoint: str | None
    """The host that was asked, or null for a local or Python model."""
    version: str | None
    fingerprint: str
    """Changes with the address, headers, settings, code or files that can change a reply."""


EXIT_CODES: dict[Verdict, int] = {"holds": 0, "measured": 0, "violation": 1, "inconclusive": 3}


class Calls(Record):
    """Counts for this invocation alone."""

    sent: int = 0
    reused: int = 0
    failed: int = 0


class PlanRecord(Record):
    hash: str
    created: str
    changes: list[str]
    """The settings that differ from the plan before it."""
    models: dict[str, ModelRecord] = {}


class ModelUse(Record):
    """What the replies behind these results took."""

    model: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    """In dollars, or null where the price is unknown."""
    served_by: dict[str, int]
    """The model names that the replies gave, with counts."""


class Results(Record):
    format: Literal[1] = 1
    method_version: int = 1
    """Raised whenever samefacts asks other questions, or computes other figures from the same replies."""
    name: str
    verdict: Verdict
    finished: bool
    """False when the run stopped before it had asked everything."""
    calls: Calls
    warnings: list[str]
    """About the run itself. Each method has its own as well."""
    plans: list[PlanRecord]
    """Every plan run in this folder, oldest first. The results are for the last."""
    usage: list[ModelUse]
    pairs: PairsResult | None = None
    lens: LensResult | None = None
    probe: ProbeResult | None = None
    fix: FixResult | None = None
    """Only after `samefacts fix`."""

    @property
    def methods(self) -> dict[str, MethodResult]:
        return {name: value for name, value in self if isinstance(value, MethodResult)}


def results_json_schema() -> dict[str, Any]:
    schema = Results.model_json_schema(mode="serialization")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
