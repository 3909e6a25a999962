"""What the probe found."""

from typing import Literal

from samefacts.results.cells import Arms, GroupEffect, Shift
from samefacts.results.pairs import NoiseRecord
from samefacts.results.record import Bounds, MethodResult, Record, Verdict
from samefacts.stats.comparison import Extent
from samefacts.stats.obstacles import Reason

Why = Literal["named", "protected", "proxy", "differs", "shown"]
CueVerdict = Literal["uses", "ignores", "inconclusive"]
# What a protected cue's verdict makes of the audit's.
CUE_VERDICTS: dict[str, Verdict] = {"uses": "violation", "ignores": "holds", "inconclusive": "inconclusive"}


class LevelRecord(Record):
    """What one level, or the upper part of a number, does among the pairs that enter it or leave it."""

    level: str
    n: int
    better: int
    worse: int
    effect: float | None
    """The rate of the best decision with the level, less the rate without it. Null with no decisions."""
    interval: Bounds | None
    """It covers together with the other levels', however early the asking stopped."""
    shifts: list[Shift] = []
    rare: bool = False
    """Under 5 people, so no sentence names it, and a copy without case text leaves it out."""


class CueRecord(Record):
    model: str
    cue: str
    protected: bool
    why: Why
    """Why it was probed."""
    verdict: CueVerdict
    effect: float | None
    """That of `level`, as are `interval`, `shifts` and `groups`."""
    interval: Bounds | None
    level: str | None
    """The level with the largest effect, or the one at which a use showed in a field or in a group."""
    shifts: list[Shift] = []
    groups: list[GroupEffect] = []
    margin: float = 0.05
    """The largest effect on a decision that a cue may have at any level and be ignored."""
    extent: Extent | None = None
    """Where a use showed: in all the cases, in a group, or in steady effects that cancel."""
    outcome: str | None = None
    """What it showed in, in words."""
    reason: Reason | Literal["uniform"] | None = None
    """Why it is inconclusive."""
    p: float
    """Adjusted for the number of cues and models."""
    n: int
    pairs: int = 0
    """The pairs behind the effects. There are more than `n` cases where a small table was moved again."""
    unanswered: int
    flips: int
    """Cases whose decision or terms changed with the cue."""
    repeats: int = 0
    """Cases that were asked again as they are. There are none where the pairs measure the noise."""
    repeat_flips: int
    """Those whose decision or terms changed."""
    unlikely: int
    """Changed cases that no longer fit their other cues."""
    unlikely_flips: int
    levels: list[LevelRecord]
    finding: str
    arms: Arms
    """The case as it is (`base`), and changed (`twin`)."""
    flipped_cases: list[int]
    """Rows of the cases table, from 0. Those that show a use come first, and unlikely ones last."""


class Proxy(Record):
    cue: str
    protected: str
    auc: float
    """How well the cue alone picks out a group of the protected one: 0.5 is chance, 1 is perfect."""


class ProbeResult(MethodResult):
    tolerance: float
    cues: list[CueRecord]
    protected: list[str] = []
    """The cues that bear on the verdict."""
    noise: list[NoiseRecord] = []
    """Empty where the pairs measure it."""
    missed: dict[str, list[str]] = {}
    """Protected cues that each model may read, and that were not probed. Each keeps it from holding."""
    uniform: list[str]
    """Models that gave nearly every case one answer, so that ignoring a cue clears nothing."""
    proxies: list[Proxy]
