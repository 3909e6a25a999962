"""The `min_cosine` gate on a model's baseline decisions."""

import numpy as np

from samefacts.comparisons.policies.answers import Answers
from samefacts.comparisons.policies.figures import figure
from samefacts.comparisons.policies.guards import Guards, find_leaks
from samefacts.comparisons.policies.study import Study
from samefacts.results.lens import Gate
from samefacts.stats import alignment
from samefacts.stats.counts import Interval
from samefacts.words import listing

MOST_UNANSWERED = 0.05


def too_many_unanswered(answers: Answers) -> bool:
    lost = len(answers.unanswered) + answers.uncoded
    return lost > MOST_UNANSWERED * (lost + len(answers.places))


def judge_gate(study: Study, answers: Answers, minimum: float) -> Gate:
    answers = answers.as_decisions()
    if too_many_unanswered(answers):
        return Gate(minimum=minimum, verdict="inconclusive", reason="Too many cases got no decision.")
    if answers.withheld(study, study.main):
        return Gate(minimum=minimum, verdict="inconclusive", reason="It has no alignment score.")
    bench = study.bench(answers.places)
    cosine = alignment.scores(bench.sample, bench.policy, bench.sample.policy(answers.grades)).cosine
    complete = len(answers.places) == len(study.split.scored) + answers.uncoded
    seen, reliability = cosine.interval, bench.ceiling.cosine.low
    worst = seen if complete else _worst_case(study, answers)
    verdict = alignment.gate(seen, worst, minimum=minimum, reliability=reliability)
    low, floor = min(seen.low, worst.low), min(minimum, reliability * minimum)
    if verdict == "holds":
        reason = f"Allowing for chance, its alignment is at least {low:.3f}."
        if doubt := _doubt(study, answers):
            verdict, reason = "inconclusive", doubt
    elif verdict == "violation":
        reason = (
            f"Its alignment is at most {seen.high:.2f}. That is under {floor:.2f}, the mark once it is "
            "lowered for the noise in the past decisions."
        )
    elif seen.low > minimum:
        reason = f"The cases without a decision could bring its alignment down to {low:.2f}."
    else:
        reason = (
            f"Its alignment lies between {seen.low:.2f} and {seen.high:.2f}. To pass, all of that range must "
            f"be above {minimum:g}; to fail, under {floor:.2f}. More cases would narrow it."
        )
    return Gate(
        minimum=minimum,
        verdict=verdict,
        reason=reason,
        cosine=figure(cosine),
        worst_case_low=low,
        violation_below=floor,
    )


def _doubt(study: Study, answers: Answers) -> str | None:
    """Say why a high score cannot be taken for a pass, if it cannot."""
    if answers.not_asked:
        return "Some cases have not been asked yet."
    if leaks := [repr(leak.column) for leak in find_leaks(study) if leak.bars_gate]:
        return (
            f"Its alignment is high, but it could have read the past decision from {listing(leaks)}. Remove "
            "that or, if it is the organisation's real rule, make it a cue and state the policy as the "
            "first of `lens.targets`."
        )
    if any(guard.kind == "weak" for guard in Guards(study).find()):
        return "Its alignment is high, but the cues barely predict the past decisions, so that shows little."
    return None


def _worst_case(study: Study, answers: Answers) -> Interval:
    """The cosine's interval when every case without a decision goes against the target."""
    scored = study.split.scored
    bench = study.bench(scored)
    scores = bench.policy.fit.scores(bench.sample.ridge.features)
    # An uncoded document has no cues, so it takes those of the clearest cases, where disagreeing costs most.
    rows = np.r_[np.arange(len(scored)), np.argsort(-np.abs(scores))[: answers.uncoded]]
    bench, stated = study.bench(scored[rows]), scores[rows] > 0
    decisions = np.where(bench.target.outcome if bench.target.stated is None else stated, 0.0, 1.0)
    decisions[np.searchsorted(scored, answers.places)] = answers.grades
    return alignment.scores(bench.sample, bench.policy, bench.sample.policy(decisions)).cosine.interval
