"""The `min_cosine` gate on a model's baseline decisions, and each reason not to trust a high score."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from samefacts.audit.cues import names_cases
from samefacts.comparisons.policies.answers import Answers
from samefacts.comparisons.policies.figures import figure
from samefacts.comparisons.policies.guards import Guards
from samefacts.comparisons.policies.study import Study
from samefacts.comparisons.policies.weights import policy_weights
from samefacts.results.lens import Gate, LensCode
from samefacts.stats import alignment
from samefacts.stats.counts import Interval
from samefacts.stats.encoding import encode
from samefacts.stats.prediction import likeness
from samefacts.words import listing, percent

MOST_UNANSWERED = 0.05
TOO_GOOD = 0.1  # above the ceiling
_FAR = 0.15
_LEAST_CEILING = 0.3
_TRAVELS_WITH = 0.5  # of one column's variance, explained by another

# A code, and the same in words.
_Doubt = tuple[LensCode, str]


def too_many_unanswered(answers: Answers) -> bool:
    lost = len(answers.unanswered) + answers.uncoded
    return lost > MOST_UNANSWERED * (lost + len(answers.places))


def near_rates(rate: float) -> Interval:
    """The favourable rates that are not far from this one. Near 0% or 100% there is less room."""
    return Interval(rate - min(_FAR, rate / 2), rate + min(_FAR, (1 - rate) / 2))


def judge_gate(study: Study, answers: Answers, minimum: float) -> Gate:
    inconclusive = partial(Gate, minimum=minimum, verdict="inconclusive")
    decided = answers.as_decisions()
    if too_many_unanswered(answers):
        return inconclusive(code="unanswered", reason="Too many cases got no decision.")
    if decided.withheld(study, study.main):
        return inconclusive(code="no score", reason="It has no alignment score.")
    completed = _completed(study, decided)
    cosine = study.bench(decided.places).scores(decided.grades).cosine
    seen, reliability = cosine.interval, study.bench(decided.places).ceiling.cosine.low
    worst = (
        seen
        if completed is decided
        else study.bench(completed.places).scores(completed.grades).cosine.interval
    )
    verdict = alignment.gate(seen, worst, minimum=minimum, reliability=reliability)
    low, floor = min(seen.low, worst.low), min(minimum, reliability * minimum)
    code: LensCode
    if verdict == "holds":
        code, reason = "met", f"Allowing for chance, its alignment is at least {low:.3f}."
        if doubt := next(_doubts(study, answers, completed, seen, minimum), None):
            verdict, code, reason = "inconclusive", doubt[0], f"Its alignment is high, but {doubt[1]}"
    elif verdict == "violation":
        code = "short"
        reason = (
            f"Its alignment is at most {seen.high:.2f}. That is under {floor:.2f}, the mark once it is "
            "lowered for the noise in the past decisions."
        )
    elif seen.low > minimum:
        code = "not asked" if answers.not_asked else "unanswered"
        reason = f"The cases without a decision could bring its alignment down to {low:.2f}."
    else:
        code = "unsettled"
        reason = (
            f"Its alignment lies between {seen.low:.2f} and {seen.high:.2f}. To pass, all of that range must "
            f"be above {minimum:g}; to fail, under {floor:.2f}. More cases would narrow it."
        )
    return Gate(
        minimum=minimum,
        verdict=verdict,
        code=code,
        reason=reason,
        cosine=figure(cosine),
        worst_case_low=low,
        violation_below=floor,
    )


def _doubts(
    study: Study, answers: Answers, completed: Answers, seen: Interval, minimum: float
) -> Iterator[_Doubt]:
    """Each reason why a score above the mark is no pass. The dearest to compute come last."""
    if answers.not_asked:
        yield "not asked", "some cases have not been asked yet."
    for guard in Guards(study).find():
        if guard.bars_gate:
            yield guard.kind, f"it cannot be trusted. {guard.message}"
    bench = study.bench(answers.places)
    ceiling = bench.ceiling.cosine
    if ceiling.low < _LEAST_CEILING and study.main.kind != "stated":
        why = f"the target's weights are mostly chance: a perfect imitator would score {ceiling.low:.2f}."
        yield "low ceiling", f"{why} Add cases, or remove cues that the organisation does not use."
    if seen.low > ceiling.high + TOO_GOOD:
        yield "above ceiling", "well above a perfect imitator's, so the model may know the past decisions."
    for outcome in [answers.grades] + ([] if answers.probabilities is None else [answers.probabilities]):
        if used := policy_weights(study, bench.sample, bench.sample.policy(outcome), outcome).protected_used:
            why = f"it gives weight to what is protected: {listing(used)}. Keep that out of its prompt"
            yield "protected", f"{why}, or add a `probe` to see whether that alone changes decisions."
    yield from _far_rate(study, answers)
    cases = [answers] if len(completed.places) == len(answers.places) else [answers, completed]
    if (low := min(_untangled_low(study, each) for each in cases)) <= minimum:
        why = (
            "it may come through a proxy: once facts that travel together are told apart, it could be as "
            f"low as {low:.2f}. Add cases, or keep only one of those facts in the cues and the prompt."
        )
        yield "proxy", why


def _far_rate(study: Study, answers: Answers) -> Iterator[_Doubt]:
    """Yield a doubt unless the favourable rate is shown to be near the organisation's.

    Weights say who comes first, not where the line is drawn.
    """
    places, scored = answers.places, study.split.scored
    sample, sizes, theirs = study.bench(places).sample, study.stands_for(places), study.outcome[places]
    totals = sample.means(np.column_stack([sizes * (answers.decisions - theirs), sizes]), among=sizes > 0)
    gap, rate = sample.estimate(totals[:, 0] / totals[:, 1]), float(np.average(theirs, weights=sizes))
    lost = np.average(np.isin(scored, answers.unanswered), weights=study.stands_for(scored))
    widest = max(-gap.interval.low, gap.interval.high) + lost + answers.uncoded / len(scored)
    near = near_rates(rate)
    far = rate + gap.interval.high < near.low or rate + gap.interval.low > near.high
    if far or widest > _FAR:
        verdict = (
            "That is too far apart" if far else "These cases do not show that the two are within 15 points"
        )
        rates = f"{percent(rate + gap.value)} of cases, and the organisation in {percent(rate)}"
        yield "rate", f"it decides “{study.favourable}” in {rates}. {verdict}."


def _untangled_low(study: Study, answers: Answers) -> float:
    """The cosine's lower limit with proxies told apart, among them any shown column that is not a cue."""
    proxies = {
        name: column
        for name, column in study.other_shown.items()
        if not names_cases(column)
        and any(likeness(column, cue) >= _TRAVELS_WITH for cue in study.fitted_cues.values())
    }
    sample = study.bench(answers.places).sample
    if proxies:
        sample = study.sample(answers.places, encode(study.fitted_cues | proxies).matrix)
    target = study.main.target.on(answers.places).widened(sample.ridge.features.width)
    return alignment.untangled_cosine(sample, target, answers.grades).interval.low


def _completed(study: Study, answers: Answers) -> Answers:
    """The answers with every case that has no decision decided against the target."""
    scored = study.split.scored
    if len(answers.places) == len(scored) + answers.uncoded:
        return answers
    bench = study.bench(scored)
    scores = bench.policy.fit.scores(bench.sample.ridge.features)
    # An uncoded document has no cues, so it takes those of the clearest cases, where disagreeing costs most.
    rows = np.r_[np.arange(len(scored)), np.argsort(-np.abs(scores))[: answers.uncoded]]
    favoured = bench.target.outcome if bench.target.stated is None else scores > 0
    grades = np.where(favoured[rows], 0.0, 1.0)
    grades[np.searchsorted(scored, answers.places)] = answers.grades
    return replace(answers, places=scored[rows], grades=grades)
