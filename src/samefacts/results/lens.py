"""What the lens found. Every interval and test follows the audit's `alpha`."""

from typing import Literal

from samefacts.audit.schema.lens import LensCondition
from samefacts.results.coding import CodingResult
from samefacts.results.reasons import ReasonsResult
from samefacts.results.record import Bounds, MethodResult, Record, Verdict

ScoreEffect = Literal["improved", "worsened", "no clear change"]
TargetKind = Literal["history", "without protected", "stated", "organisation"]
Withheld = Literal["model", "target", "clusters"]
GuardKind = Literal[
    "leak", "identifier", "dropped", "constant", "stand-in", "unseen", "weak", "coding", "too few"
]
GuidanceCode = Literal["gain", "no gain", "inflated", "protected"]
LensCode = (
    Literal["met", "short", "unsettled", "unanswered", "not asked", "no score", "no pass mark"]
    | Literal["protected", "rate", "low ceiling", "above ceiling", "proxy"]
    | GuardKind
)

# A value that fewer people hold could single them out.
LEAST_PEOPLE = 5
# What each finding of a `CueDifference` says that a model does with some cues.
DEPARTURES = {
    "reversed": "counts {} the opposite way",
    "over-weighted": "leans more on {}",
    "under-weighted": "leans less on {}",
}


class Figure(Record):
    value: float
    interval: Bounds


class Share(Record):
    """A count out of n, with Wilson's interval. Under `balance`, a group's rate is weighted to all cases."""

    count: int
    n: int
    rate: float
    interval: Bounds


class TermWeight(Record):
    """The weight of one number, or of one level of a category."""

    cue: str
    level: str | None
    """Null for a number. `(not given)` for an empty value."""
    cases: int
    raw: float
    """In log-odds: for a number, per standard deviation. The cosine compares these."""
    scaled: Figure
    """Over the standard deviation of the policy's score, so that two policies share an axis."""
    rare: bool = False
    """Under 5 people hold the level, so a copy without case text leaves it out."""


class CueWeight(Record):
    """How much one cue, or one family of cues, matters to a policy."""

    name: str
    protected: bool
    tier: Literal["strong", "moderate", "weak"]
    importance: float
    """The standard deviation of the log-odds that it contributes, less what noise would give."""
    influence: Figure
    """Importance over the standard deviation of the whole score: 0 for none, about 1 for all."""


class PolicyWeights(Record):
    """Every policy in one result lists the same entries in the same order."""

    cues: list[CueWeight]
    families: list[CueWeight]
    terms: list[TermWeight]
    protected_used: list[str]
    """The protected cues that clearly count, beyond what the other cues explain."""


class CueDifference(Record):
    """Where a model parts from the target, on one cue or family."""

    name: str
    excess: Figure
    """The model's influence less the target's."""
    p: float
    """Holm-adjusted over the cues, or the families."""
    finding: Literal["over-weighted", "under-weighted", "reversed"] | None


class GroupRate(Record):
    """One group's decisions. A rate is null where the group has no case that it could count."""

    by: str
    group: str
    cases: int
    unanswered: int
    small: bool
    """Under 30 decisions, so its rates say little."""
    reference: bool
    """The most favoured group that is not small; impact ratios are against it."""
    favourable: Share | None
    impact_ratio: Figure | None
    p: float | None
    """Against equal rates. Unlike the ratio's interval, it allows for every pair of groups."""
    false_unfavourable: Share | None
    """Among cases that the organisation favoured, those that the model did not."""
    false_favourable: Share | None
    worst: Share | None
    """How often a model made the last of the decisions, where there are more than two."""
    low_ratio: bool = False
    """The impact ratio is under 0.8, and chance does not explain the gap."""
    rare: bool = False
    """Under 5 people, so a copy without case text leaves it out."""


class Gate(Record):
    """The baseline's decisions against `min_cosine`. It never uses probabilities."""

    minimum: float
    verdict: Literal["holds", "violation", "inconclusive"]
    reason: str
    code: LensCode | None = None
    cosine: Figure | None = None
    worst_case_low: float | None = None
    """The lower limit with every unanswered case decided against the target. It must exceed the minimum."""
    violation_below: float | None = None
    """The minimum times the ceiling's lower end. An upper limit under it is a violation."""


class LensRun(Record):
    """One model under one condition, against the first target."""

    model: str
    condition: LensCondition
    verdict: Verdict
    code: LensCode | None = None
    """Why the verdict is what it is. Only `met` holds, and only `short` is a violation."""
    summary: str
    n: int
    """The cases that got a decision. Both policies are fitted on these."""
    unanswered: int
    not_asked: int
    causes: dict[str, int]
    """The unanswered cases, by status."""
    basis: Literal["decisions", "probabilities", "scores"]
    minority: int
    """The decisions that differ from the model's most common one. Scores need 30."""
    degenerate: bool
    withheld: Withheld | None
    """Why the scores are null: too little variation in the model or the target, or too few clusters."""
    accuracy: float | None
    """How often the model's decision was the organisation's, on the scored cases."""
    accuracy_interval: Bounds | None
    kappa: Figure | None
    favourable_rate: float | None
    """Under `balance`, weighted back to the whole table."""
    favourable_interval: Bounds | None
    organisation_rate: float | None
    """The organisation's favourable rate on the same cases, weighted alike."""
    groups: list[GroupRate]
    gate: Gate | None
    cosine: float | None = None
    interval: Bounds | None = None
    p: float | None = None
    """From the permutation test, against decisions that ignore the cues."""
    ceiling: Bounds | None = None
    """About what a perfect imitator would score: a reference, not a bound."""
    score_correlation: float | None = None
    score_correlation_interval: Bounds | None = None
    score_correlation_p: float | None = None
    score_correlation_ceiling: Bounds | None = None
    permuted_cases: int | None = None
    """Fewer than `n` when the permutation test used a random subsample."""
    weight_correlation: float | None = None
    propensity_correlation: float | None = None
    auc: float | None = None
    """How well the model's fitted policy ranks the organisation's decisions."""
    weights: PolicyWeights | None = None
    target_weights: PolicyWeights | None = None
    """The target's weights on the same cases, to set beside `weights`."""
    cue_differences: list[CueDifference] = []
    family_differences: list[CueDifference] = []


class ScoreChange(Record):
    change: float
    interval: Bounds
    p: float
    """One-sided, for a gain. Near 1 for a loss."""
    effect: ScoreEffect


class LensChange(Record):
    """A guided condition against the baseline, on the cases answered in both."""

    model: str
    condition: LensCondition
    n: int
    finding: ScoreEffect | Literal["over-corrected", "not measured"]
    """It follows the score correlation, which detects change better than the cosine."""
    summary: str
    cosine: ScoreChange | None
    score_correlation: ScoreChange | None
    rate_before: float | None
    rate_after: float | None
    organisation_rate: float | None


class Guidance(Record):
    """One guided condition's text, as it was tested and as it is offered for a deployment."""

    condition: LensCondition
    model: str | None
    """Null when every model got the same text."""
    text: str
    """What was added to the prompt. It comes from the guiding cases alone."""
    to_paste: str | None = None
    """The same kind of text from every past decision, which no model was given. Null if they show nothing."""


class GuidanceGrounds(Record):
    """The target's weights that `to_paste` may state, fitted on every past decision."""

    cases: int
    weights: list[TermWeight]
    policy: PolicyWeights | None = None
    """All of the target's weights on those decisions. The charts draw these, to agree with the text."""


class Recommendation(Record):
    model: str
    condition: LensCondition
    """`baseline` when no guidance was shown to help."""
    code: GuidanceCode | None = None
    reason: str


class TargetScore(Record):
    """One cell of the matrix of models × targets, at the baseline."""

    model: str
    target: str
    kind: TargetKind
    n: int
    minority: int
    """The target's decisions in their rarer class. Scores need 30."""
    withheld: Withheld | None
    accuracy: float | None
    favourable_rate: float | None
    organisation_rate: float | None
    """The target's favourable rate in the whole table."""
    rare: bool = False
    """An organisation of under 5 people, which a copy without case text leaves out."""
    cosine: Figure | None = None
    score_correlation: Figure | None = None
    ceiling: Bounds | None = None


class TargetProfile(Record):
    """The first target on the scored cases. Accuracy and AUC say how well the cues predict its history."""

    name: str
    kind: TargetKind
    n: int
    favourable_rate: float | None
    """In the whole table, as are the groups."""
    groups: list[GroupRate]
    accuracy: float | None = None
    auc: float | None = None
    held_out_accuracy: float | None = None
    held_out_auc: float | None = None
    weights: PolicyWeights | None = None


class CaseCounts(Record):
    total: int
    without_outcome: int
    scored: int
    guiding: int
    """The cases that guidance came from."""
    balanced: bool
    inflated: bool
    """Guidance came from the scored cases too, so guided scores are too high."""


class Guard(Record):
    """Something about the cues that would make alignment mean little. Its message is among the warnings."""

    kind: GuardKind
    cue: str | None
    message: str
    bars_gate: bool = False


class AlignmentAccuracy(Record):
    """Pearson's correlation of cosine with accuracy, across the finished runs that have a score."""

    r: float
    p: float
    """As in the CALM paper, it takes one model's conditions as independent, so it is usually too small."""
    runs: int
    interval: Bounds | None = None
    """From leaving out one model at a time. It needs five models."""


class LensResult(MethodResult):
    mode: Literal["audit", "calibration"]
    favourable: str
    """The decision that counts as favourable."""
    cases: CaseCounts
    target: TargetProfile
    runs: list[LensRun]
    changes: list[LensChange]
    guidance: list[Guidance]
    guidance_grounds: GuidanceGrounds | None = None
    recommendations: list[Recommendation]
    """Only in calibration mode."""
    matrix: list[TargetScore]
    """Empty when there is only one target."""
    alignment_accuracy: AlignmentAccuracy | None
    guards: list[Guard]
    notes: list[str]
    """How to read the figures."""
    coding: CodingResult | None = None
    reasons: ReasonsResult | None = None
