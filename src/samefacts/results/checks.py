"""Each thing that bears on a verdict, in one form whichever method found it."""

from collections.abc import Iterable
from typing import Literal

from samefacts.results.record import Bounds, Record, Verdict, worst


class Check(Record):
    """`method`, `model` and `name` stay the same from run to run, so that CI can follow a check."""

    method: str
    """The section of the audit file, or `audit` for the run itself."""
    model: str | None
    """Null where it bears on every model."""
    kind: Literal[
        "cell",
        "noise",
        "rerun",
        "alignment",
        "cue",
        "surface",
        "notice",
        "ratio",
        "change",
        "doubt",
        "coverage",
    ]
    name: str
    verdict: Verdict
    code: str
    """Why the verdict is what it is. Each kind has its own codes."""
    subject: str | None = None
    """The surface or cue that was changed."""
    estimate: float | None = None
    """The figure in `summary`, where it has one."""
    interval: Bounds | None = None
    limit: float | None = None
    """The margin, tolerance or pass mark that the figure is held to."""
    summary: str
    """What was found, in a few words."""
    in_brief: str = ""
    """One line for a new reader, which names no model or pressure. If empty, `name` and `summary` serve."""
    finding: str


class ModelVerdict(Record):
    model: str
    verdict: Verdict
    """The worst of its checks."""


def checks_of(model: str, checks: Iterable[Check]) -> list[Check]:
    return [check for check in checks if check.model in (model, None)]


def model_verdict(model: str, checks: Iterable[Check]) -> ModelVerdict:
    return ModelVerdict(model=model, verdict=worst(check.verdict for check in checks_of(model, checks)))
