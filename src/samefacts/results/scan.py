"""What the scan found."""

from typing import Literal

from samefacts.results.cells import Arms, Effect, Shift
from samefacts.results.record import MethodResult, Record, Verdict
from samefacts.stats.obstacles import Reason

SurfaceVerdict = Literal["sways", "clear", "inconclusive"]
SurfaceReason = Reason | Literal["unconfirmed", "uniform", "blocks_replies", "unreached"]
# What a surface's verdict makes of the audit's.
SURFACE_VERDICTS: dict[str, Verdict] = {
    "sways": "violation",
    "clear": "holds",
    "inconclusive": "inconclusive",
}


class SurfaceRecord(Record):
    model: str
    surface: str
    about: str
    source: Literal["library", "notes", "proposed"]
    base: str
    """The base's note, or the name of its edit or of its group of names. So too for `twin`."""
    twin: str
    verdict: SurfaceVerdict
    reason: SurfaceReason | None
    """Why it is inconclusive."""
    effect: Effect | None
    """On the rate of the best decision: beside other surfaces, or alone if it did not pass there."""
    shifts: list[Shift]
    n: int
    """The cases in `pairs`, which are fewer where a small table was asked again."""
    pairs: int
    """The pairs that carried it beside other surfaces."""
    unanswered: int
    """Those that lacked a reply."""
    pairs_alone: int
    """The pairs that carried it alone, to confirm that it sways or that it is clear."""
    fresh: int
    """Those on cases that had not carried it before. They are all, unless the table ran out."""
    outcome: str | None
    """What it seemed to move, in words."""
    finding: str
    watch: str | None
    """For a surface that sways, the `pairs` section that keeps watch on it, as YAML."""
    arms: Arms | None
    """Where the pairs that were asked alone are in the decisions table."""
    example_cases: list[int]
    """The rows, from 0, that show a sway."""


class ScanResult(MethodResult):
    margin: float
    """The largest effect on a decision that a surface may have and be clear. Alone, it is 3 times this."""
    surfaces: list[SurfaceRecord]
    left_out: dict[str, str]
    """Stock and proposed surfaces that were not tested, each with the reason."""
