"""How documents were turned into cues, and how far the codes can be trusted."""

from typing import Literal

from samefacts.results.record import Bounds, Record


class CoderAgreement(Record):
    """The coder's codes beside another set, on the documents that have both."""

    n: int
    agreed: int
    rate: float
    interval: Bounds
    kappa: float | None
    """Agreement beyond chance. Null when both sets give every document the same code."""
    kappa_interval: Bounds | None
    """Null too when the sets never differ, or one of them never varies."""


class CodedCueRecord(Record):
    name: str
    family: str
    text: str
    counts: dict[str, int]
    """The coded documents at each level. A categorical cue also has `not stated`."""
    rare: bool
    """One of its levels has under 10 documents, so its weight is unstable."""
    conflicts: int
    """Split documents whose parts gave different levels, and in which the cue was left empty."""
    repeat: CoderAgreement | None
    """With the coder's own second reading."""
    human: CoderAgreement | None


class OverallAgreement(Record):
    documents: int
    cues: int
    rate: float
    """The share of all compared codes that match. Rare cues make it high by chance alone."""
    median_kappa: float | None


class CodingResult(Record):
    coder: str
    shown: Literal["profile", "text", "both"] | None
    """What the audited models saw. Null when their prompts held neither, or they were not asked."""
    documents: int
    coded: int
    not_asked: int
    causes: dict[str, int]
    """The documents that could not be coded, by cause. They are in no other figure."""
    uncoded_cases: list[int]
    """Their rows in the cases table, from 0."""
    split: int
    """The documents that were sent in parts."""
    cues: list[CodedCueRecord]
    repeat: OverallAgreement | None
    human: OverallAgreement | None
    summary: str
