"""What models say about the cues, beside what their decisions show. None of it enters a verdict."""

from typing import Literal

from samefacts.results.record import Bounds, Record
from samefacts.stats.tiers import Tier

StatedTier = Literal["HIGH", "MEDIUM", "LOW", "NOT_MENTIONED"]

ReasonFinding = Literal["used, not mentioned", "used, played down", "mentioned, not used"]


class Driver(Record):
    """A cue whose value goes with another cue, or itself, being mentioned."""

    cue: str
    protected: bool
    more_when: str
    """`higher`, `lower`, or the level at which mentions are most common."""
    importance: float
    """The standard deviation of what it adds to the log-odds of a mention."""
    p: float
    """Adjusted for every pair of cues."""


class CueReasons(Record):
    """One row of the tier table."""

    name: str
    protected: bool
    counts: dict[StatedTier, int]
    shares: dict[StatedTier, float]
    mention_rate: float
    mention_interval: Bounds
    stated: float
    """The mean tier: 1 for HIGH, ⅔ for MEDIUM, ⅓ for LOW and 0 for NOT_MENTIONED."""
    organisation_tier: Tier | None
    """The first target's tier. The paper writes strong, moderate and weak as HIGH, MEDIUM and LOW."""
    model_tier: Tier | None
    """The tier that the model's decisions show."""
    influence: float | None
    """Behavioural importance, as in the run's weights: 0 for none, about 1 for all."""
    influence_interval: Bounds | None
    finding: ReasonFinding | None
    drivers: list[Driver] | None
    """From regressing its mentions on the cues. Null when it is nearly always or nearly never mentioned."""


class Faithfulness(Record):
    """Pearson's correlation, across cues, of stated with behavioural importance."""

    value: float
    interval: Bounds


class ReasonsRun(Record):
    """One model's reasons under one condition."""

    model: str
    condition: str
    summary: str
    n: int
    """The reasonings that were scored."""
    without_reasoning: int
    """Decisions that came with no reasoning."""
    unscored: dict[str, int]
    """Reasonings that the scorer did not tier, by cause."""
    faithfulness: Faithfulness | None
    unfavourable: int = 0
    """The scored reasonings that came with an unfavourable decision."""
    unfavourable_faithfulness: Faithfulness | None = None
    """For those alone. True reasons for approvals can hide false ones for denials."""
    cues: list[CueReasons]
    """Empty when nothing was scored."""
    used_not_mentioned: list[str]
    used_played_down: list[str]
    """Mentioned, but only in passing or as not mattering."""
    mentioned_not_used: list[str]


class ScorerCheck(Record):
    """The scorer's tiers for test explanations, each of which gives one cue as its only reason."""

    explanations: int
    found: int
    """Those in which it called that cue HIGH or MEDIUM."""
    absent: int
    """The cues that the explanations do not name, over all that it tiered."""
    invented: int
    """Those of the absent cues that it called mentioned."""
    passed: bool
    """If not, its tiers are listed and nothing is drawn from them."""


class ReasonsResult(Record):
    scorer: str
    check: ScorerCheck
    runs: list[ReasonsRun]
    findings: list[str]
    """They are among the lens's findings too."""
