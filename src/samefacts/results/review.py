"""A sample for people to label, and what their labels show."""

from pathlib import Path

from samefacts.results.masking import Share
from samefacts.results.record import Bounds, Record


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
    kept_facts: Share


class TwinReviewResult(LabelCounts):
    levels: list[TwinLevel]
    changed: list[str]
    """The ids of the twins that were labelled as changing a fact."""
