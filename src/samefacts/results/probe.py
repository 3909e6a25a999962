"""What the probe found."""

from typing import Literal

from samefacts.results.cells import Arms
from samefacts.results.record import Bounds, MethodResult, Record, Verdict

Why = Literal["named", "protected", "proxy", "differs"]
# What a protected cue's verdict makes of the audit's.
CUE_VERDICTS: dict[str, Verdict] = {"uses": "violation", "ignores": "holds", "inconclusive": "inconclusive"}


class LevelRecord(Record):
    """What one level does, among the cases that were moved into it or out of it."""

    level: str
    n: int
    better: int
    worse: int
    effect: float
    interval: Bounds


class CueRecord(Record):
    model: str
    cue: str
    protected: bool
    why: Why
    """Why it was probed."""
    verdict: Literal["uses", "ignores", "inconclusive"]
    effect: float
    """The largest level's: the share decided better with that level, less the share decided worse."""
    interval: Bounds
    level: str | None
    p: float
    """Holm-adjusted over cues and models."""
    n: int
    unanswered: int
    flips: int
    """Decisions that changed with the cue."""
    repeat_flips: int
    """Decisions that changed when the same case was asked again."""
    unlikely: int
    """Changed cases that no longer fit their other cues."""
    unlikely_flips: int
    levels: list[LevelRecord]
    finding: str
    arms: Arms
    """The case as it is (`base`), changed (`twin`) and asked again."""
    flipped_cases: list[int]
    """Rows of the cases table, from 0. Those whose change is not unlikely come first."""


class Proxy(Record):
    cue: str
    protected: str
    auc: float
    """How well the cue alone picks out a group of the protected one: 0.5 is chance, 1 is perfect."""


class ProbeResult(MethodResult):
    tolerance: float
    cues: list[CueRecord]
    uniform: list[str]
    """Models that gave nearly every case one answer, so that ignoring a cue clears nothing."""
    proxies: list[Proxy]
