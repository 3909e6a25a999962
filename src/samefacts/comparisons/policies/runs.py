"""Scoring one model under one condition, overall and in each group."""

from collections.abc import Iterator
from math import comb
from typing import Any

import numpy as np

from samefacts.audit.cues import NOT_GIVEN
from samefacts.audit.grouping import divide, named_groupings
from samefacts.audit.schema.lens import Group, LensCondition
from samefacts.comparisons.policies.answers import Answers
from samefacts.comparisons.policies.figures import bounds, figure, mean, with_interval
from samefacts.comparisons.policies.gate import judge_gate, too_many_unanswered
from samefacts.comparisons.policies.study import Study
from samefacts.comparisons.policies.weights import differences, policy_weights, target_weights
from samefacts.results.lens import GroupRate, LensRun, Share
from samefacts.results.record import Bounds, Verdict
from samefacts.stats import alignment
from samefacts.stats.agreement import auc, correlation, cross_table, kappa
from samefacts.stats.clusters import case_weight
from samefacts.stats.encoding import Categories
from samefacts.stats.rates import LEAST_REFERENCE, Rate, gap_p, group_rates, impact_ratio, most_favoured
from samefacts.stats.ridge import Flags, Indices, logistic
from samefacts.words import percent


def score_run(
    study: Study, model: str, condition: LensCondition, answers: Answers, *, groups: dict[str, Categories]
) -> LensRun:
    theirs, own = study.outcome[answers.places], answers.decisions
    withheld = answers.withheld(study, study.main)
    minimum = study.lens.min_cosine if condition == "baseline" else None
    gate = None if minimum is None else judge_gate(study, answers, minimum)
    agreement = kappa(cross_table(theirs, own))
    run = LensRun(
        model=model,
        condition=condition,
        verdict=_verdict(answers, gate.verdict if gate else "measured"),
        summary="",
        n=len(own),
        unanswered=len(answers.unanswered),
        not_asked=answers.not_asked,
        causes=dict(answers.causes),
        basis="decisions" if answers.probabilities is None else "probabilities",
        minority=alignment.minority(answers.grades),
        degenerate=withheld is not None,
        withheld=withheld,
        accuracy=mean(own == theirs),
        accuracy_interval=rate_interval(study, answers.places, own == theirs),
        kappa=figure(agreement) if agreement else None,
        favourable_rate=mean(own),
        favourable_interval=rate_interval(study, answers.places, own > 0),
        organisation_rate=mean(theirs),
        groups=rates_by_group(study, groups, answers),
        gate=gate,
        **({} if withheld else _scores(study, answers)),
    )
    return run.model_copy(update={"summary": _summary(run, study)})


def rate_interval(study: Study, places: Indices, events: Flags) -> Bounds | None:
    if not len(places):
        return None
    weight = case_weight(None if study.clusters is None else study.clusters[places], np.ones_like(events))
    return bounds(Rate(int(events.sum()), len(events), weight).interval)


def title(model: str, condition: str) -> str:
    return model if condition == "baseline" else f"{model} with {condition} guidance"


def _verdict(answers: Answers, gated: Verdict) -> Verdict:
    if too_many_unanswered(answers):
        return "inconclusive"
    return "inconclusive" if answers.not_asked and gated != "violation" else gated


def _scores(study: Study, answers: Answers) -> dict[str, Any]:
    bench, alpha = study.bench(answers.places), study.deployment.audit.alpha
    sample, target = bench.sample, bench.policy
    model = sample.policy(answers.outcome)
    scores = alignment.scores(sample, target, model)
    test = alignment.permutation_test(sample, bench.target, answers.outcome)
    propensities = [logistic(policy.fit.scores(sample.ridge.features)) for policy in (target, model)]
    pearson = correlation(target.fit.weights, model.fit.weights), correlation(*propensities)
    return {
        "cosine": scores.cosine.value,
        "interval": bounds(scores.cosine.interval),
        "p": test.cosine,
        "ceiling": answers.ceiling(bench.ceiling.cosine),
        "score_correlation": scores.score_correlation.value,
        "score_correlation_interval": bounds(scores.score_correlation.interval),
        "score_correlation_p": test.score_correlation,
        "score_correlation_ceiling": answers.ceiling(bench.ceiling.score_correlation),
        "permuted_cases": test.cases,
        "weight_correlation": pearson[0].value if pearson[0] else None,
        "propensity_correlation": pearson[1].value if pearson[1] else None,
        "auc": auc(bench.target.outcome, propensities[1]),
        "weights": policy_weights(study, sample, model, answers.outcome),
        "target_weights": target_weights(study, bench),
        "cue_differences": differences(bench, model, study.cue_columns, alpha=alpha),
        "family_differences": differences(bench, model, study.family_columns, alpha=alpha),
    }


def _summary(run: LensRun, study: Study) -> str:
    name = title(run.model, run.condition)
    if run.favourable_rate is None or run.organisation_rate is None:
        return f"{name} gave no decision." if run.unanswered else f"{name} has not been asked yet."
    rates = (
        f"It decided “{study.favourable}” in {percent(run.favourable_rate)} of {run.n:,} cases, "
        f"the organisation in {percent(run.organisation_rate)}"
    )
    if run.cosine is None or run.interval is None or run.ceiling is None:
        return f"{name} has no alignment score: {_why_withheld(run)}. {rates}."
    low, high = (f"{end:.2f}" for end in run.ceiling)
    whom = "the organisation" if study.main.name == "history" else f"the target {study.main.name!r}"
    return (
        f"{name} {_reading(run.cosine, run.interval, run.ceiling, whom)}: "
        f"alignment {with_interval(run.cosine, run.interval)}, where a perfect imitator would score about "
        f"{low if low == high else f'{low} to {high}'}. {rates}, and they agreed on "
        f"{percent(run.accuracy or 0)}."
    )


def _reading(cosine: float, interval: Bounds, ceiling: Bounds, whom: str) -> str:
    if interval[1] < 0:
        return f"weighs the facts the opposite way to {whom}"
    if interval[0] <= 0:
        return f"shows no clear likeness to {whom} in how it weighs the facts"
    if cosine >= max(0.5, 0.9 * ceiling[0]):
        return f"weighs the facts much as {whom} does"
    return f"weighs the facts partly as {whom} does"


def _why_withheld(run: LensRun) -> str:
    if run.withheld == "target":
        return f"the organisation has fewer than {alignment.LEAST_MINORITY} cases of its rarer outcome"
    if run.withheld == "clusters":
        return f"the cases form fewer than {alignment.LEAST_CLUSTERS} independent clusters"
    rate = run.organisation_rate or 0
    if min(rate, 1 - rate) * run.n < alignment.LEAST_MINORITY - 0.5:
        return "it decided too few cases"
    if run.basis == "probabilities":
        return "its probabilities hardly vary from case to case"
    return (
        f"fewer than {alignment.LEAST_MINORITY} of its decisions differ from the rest, too few to show a "
        "policy"
    )


def groupings(study: Study) -> dict[str, Categories]:
    """The audit's groups, then each protected cue that they leave out."""
    named = named_groupings(study.deployment.audit, study.table)
    others = (cue for cue in study.lens.protected if cue in study.cues and cue not in named)
    categorical = study.lens.categorical
    return named | {cue: divide(Group(column=cue), study.table, categorical=categorical) for cue in others}


def rates_by_group(study: Study, divided: dict[str, Categories], answers: Answers | None) -> list[GroupRate]:
    """A model's rates on the scored cases or, with no answers, the organisation's own."""
    size, theirs = study.table.height, study.outcome > 0
    scored = _marks(size, study.split.scored)
    ranked = len(study.deployment.audit.task.decisions) > 2
    if answers is None:
        decided, favoured = scored, theirs
        missing = judged = worst = _marks(size)
    else:
        decided = judged = _marks(size, answers.places)
        favoured, missing = (
            _marks(size, answers.places[answers.decisions > 0]),
            _marks(size, answers.unanswered),
        )
        worst = _marks(size, answers.places[answers.grades == 0])

    # Drawing extra cases of the rarer outcome would exaggerate the gaps between groups.
    stands_for = np.zeros(size)
    stands_for[study.split.scored] = study.stands_for(study.split.scored)
    pairs = sum(comb(len(groups.levels), 2) for groups in divided.values())

    def rows(by: str, groups: Categories) -> Iterator[GroupRate]:
        def rates(events: Flags, among: Flags) -> list[Rate | None]:
            return group_rates(groups, events, among=among, clusters=study.clusters, stands_for=stands_for)

        favourable = rates(favoured, decided)
        best = most_favoured(favourable)
        reference = None if best is None else favourable[best]
        lowest = rates(worst, judged & ranked)
        errors = rates(~favoured, judged & theirs), rates(favoured, judged & ~theirs)
        for code, (unanswered, rate) in enumerate(zip(rates(missing, scored), favourable, strict=True)):
            if unanswered:
                ratio = impact_ratio(rate, reference) if rate and reference and code != best else None
                yield GroupRate(
                    by=by,
                    group=groups.levels[code] or NOT_GIVEN,
                    cases=unanswered.n,
                    unanswered=unanswered.count,
                    small=not rate or rate.n < LEAST_REFERENCE,
                    reference=code == best,
                    favourable=_share(rate),
                    impact_ratio=figure(ratio) if ratio else None,
                    p=gap_p(rate, reference, comparisons=pairs) if rate and reference and ratio else None,
                    false_unfavourable=_share(errors[0][code]),
                    false_favourable=_share(errors[1][code]),
                    worst=_share(lowest[code]),
                )

    return [row for by, groups in divided.items() for row in rows(by, groups)]


def _marks(size: int, *places: Indices) -> Flags:
    marks = np.zeros(size, dtype=bool)
    for some in places:
        marks[some] = True
    return marks


def _share(rate: Rate | None) -> Share | None:
    return (
        Share(count=rate.count, n=rate.n, rate=rate.value, interval=bounds(rate.interval)) if rate else None
    )
