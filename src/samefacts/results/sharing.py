"""What a bundle states, and what `verify` and `review` found."""

from pathlib import Path
from typing import Any, Literal

from samefacts.results.cells import CellName, Effect, Shift
from samefacts.results.masking import JudgeShare
from samefacts.results.record import Bounds, Record
from samefacts.stats.comparison import CellVerdict, Extent


class BundleCounts(Record):
    n: int
    violations: int
    reversed: int
    both: int
    violating: int
    """Pairs that broke the rule or, under `compare`, lost a decision."""


class BundleFigures(Record):
    pairs: int
    """Any that `when` cannot place are included."""
    effect: Effect | None
    shifts: list[Shift]
    failures: int
    """The pairs that broke the rule, or that were treated differently."""


class BundleGroup(Record):
    """A group that the effect falls on, or that could not be cleared."""

    where: dict[str, str]
    verdict: CellVerdict
    figures: BundleFigures | None = None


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
    counts: BundleCounts
    verdict: CellVerdict
    p: float
    """As adjusted in the whole audit, for `family` cells."""
    family: int
    pairs: int | None = None
    """How many of the leading askings `overall` rests on. The first release gave none of what follows."""
    overall: BundleFigures | None = None
    groups: list[BundleGroup] = []
    extent: Extent | None = None
    outcome: str | None = None
    asked_again: int | None = None
    """Where effects cancel, the pairs that differed and so were asked again under a placebo edit."""
    moved_again: int | None = None
    """Those of them that differed in `outcome`, the same way both times."""


Layer = Literal["plan", "request", "reply", "decision", "results", "file"]


class Mismatch(Record):
    layer: Layer
    place: str
    problem: str

    def __str__(self) -> str:
        return f"{self.layer}: {self.place}: {self.problem}"


class Verification(Record):
    kind: Literal["bundle", "run"]
    decisions: int
    """The rows of the decisions table."""
    files: list[str]
    """The files that were compared with the evidence."""
    mismatches: list[Mismatch]
    """The first few of each layer."""
    counts: dict[Layer, int]
    """How many mismatches each layer has in all."""
    unchecked: list[str]
    """What this evidence cannot show."""
    changed: list[str] = []
    """Where today's method makes something else of an earlier method's evidence. None is a mismatch."""

    @property
    def ok(self) -> bool:
        return not self.counts

    @property
    def exit_code(self) -> int:
        return 0 if self.ok else 1


class ReviewSheet(Record):
    file: Path
    rows: int
    population: int
    """How many pairs the rows were drawn from."""
    warnings: list[str] = []


class Stratum(Record):
    rule: str
    finding: str
    """What samefacts made of these pairs."""
    pairs: int
    labels: dict[str, int]


class Agreement(Record):
    """Estimates for all the pairs of the labelled strata, not for the sample, which favours rare ones."""

    labelled: int
    agreed: int
    rate: float
    interval: Bounds
    kappa: float | None
    """Cohen's. Null when both sides give one and the same label throughout."""
    kappa_interval: Bounds | None
    strata: list[Stratum]


class LabelCounts(Record):
    rows: int
    blank: int
    unsure: int


class ReviewResult(LabelCounts):
    rule: Agreement | None
    masking: Agreement | None
    """With the classes that the classifier model gave."""
    warnings: list[str]


class TwinLevel(Record):
    surface: str
    twin: str
    kept_facts: JudgeShare


class TwinReviewResult(LabelCounts):
    levels: list[TwinLevel]
    changed: list[str]
    """The ids of the twins that were labelled as changing a fact."""
