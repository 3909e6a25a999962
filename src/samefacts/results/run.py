"""The results of one run as a whole."""

from datetime import datetime
from typing import Any, Literal

from samefacts.results.checks import Check, ModelVerdict
from samefacts.results.fix import FixResult
from samefacts.results.lens import LensResult
from samefacts.results.notices import NoticesResult
from samefacts.results.pairs import NoiseRecord, PairsResult
from samefacts.results.probe import ProbeResult
from samefacts.results.rates import RatesResult
from samefacts.results.record import MethodResult, Record, Verdict
from samefacts.results.scan import ScanResult
from samefacts.words import counted, listing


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


_REUSED = (
    "Stored replies were reused, so a change in the model since then, such as a new bias of a few points, "
    "could be missed. To ask afresh, use a new --out folder."
)


class ModelUse(Record):
    """What the replies behind these results took."""

    model: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    """In dollars, or null where the price is unknown."""
    served_by: dict[str, int]
    """The model names in the replies behind the decisions, with counts."""
    asked: tuple[str, str] | None = None
    """When the oldest and the newest of those replies came."""
    days_old: int = 0
    """The age of the oldest when this run began."""
    may_be_stale: bool = False
    """Whether some are from an earlier run, of a model that can change without notice."""
    unread: list[str] = []
    """The messages that a Python model never read: `system`, `user` or both."""

    @property
    def provenance(self) -> str | None:
        """Which model answered, and when, for every summary."""
        if self.asked is None:
            return None
        first, last = (f"{(at := datetime.fromisoformat(iso)).day} {at:%B %Y, %H:%M}" for iso in self.asked)
        names = f" as {listing(list(self.served_by))}" if self.served_by else ""
        age = f"up to {counted(self.days_old, 'day')}" if self.days_old else "under a day"
        when = f"on {first}" if first == last else f"from {first} to {last}"
        said = f"{self.model} answered{names} {when} UTC; its replies were {age} old at this run."
        return f"{said} {_REUSED}" if self.may_be_stale else said


DoubtCode = Literal["other_model", "changed_build", "unchecked", "cached", "cut_prompt", "unread_text"]


class Doubt(Record):
    """Why some replies are not evidence about a model. They count as unanswered, and so against "holds"."""

    model: str
    code: DoubtCode
    message: str


class Results(Record):
    format: Literal[1] = 1
    method_version: int = 1
    """Raised whenever samefacts asks other questions, or computes other figures from the same replies."""
    name: str
    verdict: Verdict
    """The worst of the checks."""
    models: list[ModelVerdict] = []
    checks: list[Check] = []
    """Everything that bears on a verdict, worst first."""
    finished: bool
    """False when the run stopped before it had asked everything."""
    calls: Calls
    warnings: list[str]
    """About the run itself. Each method has its own as well."""
    doubts: list[Doubt] = []
    """Each is among the warnings too."""
    plans: list[PlanRecord]
    """Every plan run in this folder, oldest first. The results are for the last."""
    usage: list[ModelUse]
    pairs: PairsResult | None = None
    lens: LensResult | None = None
    scan: ScanResult | None = None
    probe: ProbeResult | None = None
    notices: NoticesResult | None = None
    rates: RatesResult | None = None
    fix: FixResult | None = None
    """Only after `samefacts fix`."""

    @property
    def provenance(self) -> list[str]:
        return [said for use in self.usage if (said := use.provenance)]

    @property
    def noise_records(self) -> list[NoiseRecord]:
        """Each model's noise, from whichever method measured it."""
        return [record for method in (self.pairs, self.probe) if method for record in method.noise]

    @property
    def methods(self) -> dict[str, MethodResult]:
        return {name: value for name, value in self if isinstance(value, MethodResult)}


def results_json_schema() -> dict[str, Any]:
    schema = Results.model_json_schema(mode="serialization")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
