"""What guidance changed, and which guidance to recommend."""

from collections.abc import Sequence

import numpy as np

from samefacts.audit.schema.lens import LensCondition
from samefacts.comparisons.policies.answers import Answers
from samefacts.comparisons.policies.figures import bounds, with_interval
from samefacts.comparisons.policies.gate import too_many_unanswered
from samefacts.comparisons.policies.study import Study
from samefacts.results.lens import LensChange, LensRun, Recommendation, ScoreChange, ScoreEffect
from samefacts.stats import alignment
from samefacts.stats.counts import Floats
from samefacts.stats.encoding import Categories
from samefacts.stats.rates import Rate, group_rates
from samefacts.stats.resampling import Estimate
from samefacts.stats.ridge import Indices
from samefacts.words import listing, percent

# How far past the organisation's favourable rate a model must clearly go to have over-corrected.
_OVERSHOOT = 0.15
NO_GAIN = "none was shown to bring it closer to the target"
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
    old, new, theirs = (_rate(study, after.places, each) for each in decided)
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
    return change.model_copy(update={"summary": _summary(change, study.favourable, why)})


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
        and each.score_correlation.p * len(changes) <= 0.025
    }
    used = {run.condition: {*run.weights.protected_used} if run.weights else set() for run in runs}
    # A model can come closer to a biased history by taking up its bias.
    taken_up = {each: used[each] - used["baseline"] for each in gains if not study.lens.guide_protected}
    gains = {condition: gain for condition, gain in gains.items() if not taken_up.get(condition)}
    inflated = study.lens.guidance_share == "all"
    if inflated or not gains:
        why = NO_GAIN
        if inflated:
            why = "guidance was scored on the cases that it came from, so its gains cannot be trusted"
        elif cues := sorted(set().union(*taken_up.values())):
            why = f"it came closer to the target, but began to weigh what is protected: {listing(cues)}"
        return Recommendation(model=model, condition="baseline", reason=f"Give {model} no guidance: {why}.")
    best = max(gains, key=lambda condition: gains[condition].change)
    gain = with_interval(gains[best].change, gains[best].interval, sign="+")
    reason = (
        f"Give {model} the {best} guidance: on cases that it did not come from, it raised the likeness "
        f"of its ranking of cases to the target's by {gain}."
    )
    return Recommendation(model=model, condition=best, reason=reason)


def _score_change(moved: Estimate) -> ScoreChange:
    effect: ScoreEffect = "no clear change"
    if moved.interval.low > 0 or moved.interval.high < 0:
        effect = "improved" if moved.value > 0 else "worsened"
    return ScoreChange(
        change=moved.value, interval=bounds(moved.interval), p=moved.p_above_zero, effect=effect
    )


def _rate(study: Study, places: Indices, decisions: Floats) -> Rate | None:
    """The favourable rate as it would be on all the cases, where guidance would be used."""
    everyone = Categories(np.zeros_like(places), [None])
    clusters = None if study.clusters is None else study.clusters[places]
    sizes = study.stands_for(places)
    return group_rates(everyone, decisions > 0, among=sizes > 0, clusters=clusters, stands_for=sizes)[0]


def _over_corrected(before: Rate, after: Rate, theirs: float) -> bool:
    """Whether the favourable rate ended far to a side of the organisation's where it had not been."""
    old, new = before.interval, after.interval
    # Near 0% or 100% there is less room to overshoot.
    up, down = min(_OVERSHOOT, (1 - theirs) / 2), min(_OVERSHOOT, theirs / 2)
    return (old.low <= theirs < new.low - up) or (new.high + down < theirs <= old.high)


def _summary(change: LensChange, favourable: str, why_unmeasured: str) -> str:
    subject = f"{change.condition.capitalize()} guidance ({_GUIDANCE_IS.get(change.condition, 'none')})"
    rates = ""
    if (
        change.rate_before is not None
        and change.rate_after is not None
        and change.organisation_rate is not None
    ):
        rates = (
            f" Its rate of “{favourable}” went from {percent(change.rate_before)} to "
            f"{percent(change.rate_after)}; the organisation's is {percent(change.organisation_rate)}."
        )
    if change.finding == "over-corrected":
        return f"{subject} made {change.model} over-correct.{rates}"
    if change.cosine is None or (correlation := change.score_correlation) is None:
        return f"The effect of {subject.lower()} on {change.model} is not measured: {why_unmeasured}.{rates}"
    verb = {"improved": "improved", "worsened": "worsened", "no clear change": "made no clear change to"}
    ranking = with_interval(correlation.change, correlation.interval, sign="+")
    return (
        f"{subject} {verb[correlation.effect]} the match of {change.model} to the target: the likeness of "
        f"their rankings of cases moved by {ranking}, and alignment by {change.cosine.change:+z.2f}.{rates}"
    )
