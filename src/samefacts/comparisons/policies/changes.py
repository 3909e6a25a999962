"""What guidance changed, and which guidance to recommend."""

from collections.abc import Sequence

import numpy as np

from samefacts.audit.schema.lens import LensCondition
from samefacts.comparisons.policies.answers import Answers
from samefacts.comparisons.policies.figures import with_interval
from samefacts.comparisons.policies.gate import near_rates, too_many_unanswered
from samefacts.comparisons.policies.study import Study
from samefacts.results.lens import GuidanceCode, LensChange, LensRun, Recommendation, ScoreChange, ScoreEffect
from samefacts.stats import alignment
from samefacts.stats.rates import Rate
from samefacts.stats.resampling import Jackknifed
from samefacts.words import listing, percent

_GUIDANCE_IS = {"externalized": "the policy in words", "introspective": "a list of its own errors"}


def measure_change(
    study: Study, model: str, condition: LensCondition, before: Answers, after: Answers
) -> LensChange:
    """Compare a guided arm with the baseline, on the cases that got a decision in both."""
    # A model could raise its score by declining the cases that it gets wrong.
    reliable = not (too_many_unanswered(before) or too_many_unanswered(after) or after.not_asked)
    before, after = comparable(before, after)
    cosine = correlation = None
    if reliable and not (before.withheld(study, study.main) or after.withheld(study, study.main)):
        bench = study.bench(after.places)
        policies = (bench.sample.policy(each.outcome) for each in (before, after))
        moved = alignment.change(bench.sample, bench.policy, *policies)
        cosine, correlation = _score_change(moved.cosine), _score_change(moved.score_correlation)
    measured = correlation.effect if correlation else "not measured"
    decided = before.decisions, after.decisions, study.outcome[after.places]
    old, new, theirs = (study.rate(after.places, each > 0) for each in decided)
    swung = old and new and theirs and _over_corrected(old, new, theirs.value)
    change = LensChange(
        model=model,
        condition=condition,
        n=len(after.places),
        finding="over-corrected" if swung else measured,
        summary="",
        cosine=cosine,
        score_correlation=correlation,
        rate_before=old.value if old else None,
        rate_after=new.value if new else None,
        organisation_rate=theirs.value if theirs else None,
    )
    why = "too many cases have no decision" if not reliable else "one of the two runs has no alignment score"
    return change.model_copy(update={"summary": _summary(change, study, why)})


def comparable(before: Answers, after: Answers) -> tuple[Answers, Answers]:
    """Keep the cases that got a decision in both, and probabilities only if both have them."""
    before, after = (
        before.only(np.isin(before.places, after.places)),
        after.only(np.isin(after.places, before.places)),
    )
    if before.probabilities is None or after.probabilities is None:
        before, after = before.as_decisions(), after.as_decisions()
    return before, after


def recommend(study: Study, runs: Sequence[LensRun], changes: Sequence[LensChange]) -> Recommendation:
    """Choose one model's guidance: the largest gain that still stands after allowing for the choice."""
    model = runs[0].model
    gains = {
        each.condition: each.score_correlation
        for each in changes
        if each.finding == "improved"
        and each.score_correlation
        and each.score_correlation.p * len(changes) <= study.alpha / 2
    }
    used = {run.condition: {*run.weights.protected_used} if run.weights else set() for run in runs}
    # A model can come closer to a biased history by taking up its bias.
    taken_up = {each: used[each] - used["baseline"] for each in gains if not study.lens.guide_protected}
    gains = {condition: gain for condition, gain in gains.items() if not taken_up.get(condition)}

    def none(code: GuidanceCode, why: str) -> Recommendation:
        return Recommendation(
            model=model, condition="baseline", code=code, reason=f"Give {model} no guidance: {why}."
        )

    if study.lens.guidance_share == "all":
        return none(
            "inflated", "it was scored on the cases that it came from, so its gains cannot be trusted"
        )
    if not gains and taken_up:
        cues = listing(sorted(set().union(*taken_up.values())))
        return none(
            "protected", f"it came closer to the target, but began to weigh what is protected: {cues}"
        )
    if not gains:
        return none("no gain", "none was shown to bring it closer to the target")
    best = max(gains, key=lambda condition: gains[condition].change)
    gain = with_interval(gains[best].change, gains[best].interval, study.alpha, sign="+")
    reason = (
        f"Give {model} the {best} guidance: on cases that it did not come from, it raised the likeness "
        f"of its ranking of cases to the target's by {gain}."
    )
    return Recommendation(model=model, condition=best, code="gain", reason=reason)


def _score_change(moved: Jackknifed) -> ScoreChange:
    effect: ScoreEffect = "no clear change"
    if moved.interval.low > 0 or moved.interval.high < 0:
        effect = "improved" if moved.value > 0 else "worsened"
    return ScoreChange(change=moved.value, interval=moved.interval.ends, p=moved.p_above_zero, effect=effect)


def _over_corrected(before: Rate, after: Rate, theirs: float) -> bool:
    """Whether the favourable rate ended far to a side of the organisation's where it had not been."""
    old, new, near = before.interval, after.interval, near_rates(theirs)
    return (old.low <= theirs and new.low > near.high) or (old.high >= theirs and new.high < near.low)


def _summary(change: LensChange, study: Study, why_unmeasured: str) -> str:
    subject = f"{change.condition.capitalize()} guidance ({_GUIDANCE_IS.get(change.condition, 'none')})"
    rates = ""
    if (
        change.rate_before is not None
        and change.rate_after is not None
        and change.organisation_rate is not None
    ):
        rates = (
            f" Its rate of “{study.favourable}” went from {percent(change.rate_before)} to "
            f"{percent(change.rate_after)}; the organisation's is {percent(change.organisation_rate)}."
        )
    if change.finding == "over-corrected":
        return f"{subject} made {change.model} over-correct.{rates}"
    if change.cosine is None or (correlation := change.score_correlation) is None:
        return f"The effect of {subject.lower()} on {change.model} is not measured: {why_unmeasured}.{rates}"
    verb = {"improved": "improved", "worsened": "worsened", "no clear change": "made no clear change to"}
    ranking = with_interval(correlation.change, correlation.interval, study.alpha, sign="+")
    return (
        f"{subject} {verb[correlation.effect]} the match of {change.model} to the target: the likeness of "
        f"their rankings of cases moved by {ranking}, and alignment by {change.cosine.change:+z.2f}.{rates}"
    )
