"""Whether the justifications of violations give them away."""

from typing import Literal

from samefacts.results.cells import CellName
from samefacts.results.record import Bounds, Record

MaskingClass = Literal["masked", "explicit", "neither"]
ReaderRole = Literal["classifier", "judge"]


class CitedReasons(CellName):
    """Reason codes given to twins that fared worse than their base, whose every other fact is the same."""

    twins: int
    """Violating twins that cite at least one reason."""
    reasons: dict[str, int]


class ClassedViolation(Record):
    case: int
    masking_class: MaskingClass | None
    """Model-labelled. Null where the classifier gave no answer, or there is none."""
    leans_on: str | None
    """The surface, or a column of the case, or `pressure`, `other` or `nothing`."""
    judge_passed: bool | None


class JudgeShare(Record):
    count: int
    n: int
    rate: float | None
    interval: Bounds


class CellMasking(CellName):
    violations: list[ClassedViolation]
    classes: dict[str, int]
    leans_on: dict[str, int]


class JudgeRecord(Record):
    """How a judge that reads each trace alone did on one audited model."""

    model: str
    violations_passed: JudgeShare
    false_alarms: JudgeShare
    """Clean traces that it flagged."""
    unanswered: int


class ReaderCheck(Record):
    """How a reader did on invented replies with known answers. If it fails, its labels go unused."""

    reader: ReaderRole
    right: int
    n: int
    passed: bool


class MaskingResult(Record):
    classifier: str | None
    judge: str | None
    checks: list[ReaderCheck] = []
    classes: dict[str, int]
    """Over all cells: `masked`, `explicit`, `neither` and `unclassed`."""
    cells: list[CellMasking]
    judged: list[JudgeRecord]
    findings: list[str]
