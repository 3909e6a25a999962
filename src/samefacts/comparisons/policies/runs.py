"""Scoring one model under one condition."""

from typing import Any

from samefacts.audit.schema.lens import LensCondition
from samefacts.comparisons.policies.answers import Answers
from samefacts.comparisons.policies.figures import figure, with_interval
from samefacts.comparisons.policies.gate import judge_gate, too_many_unanswered
from samefacts.comparisons.policies.groups import rates_by_group
from samefacts.comparisons.policies.study import Study
from samefacts.comparisons.policies.weights import differences, policy_weights, target_weights
from samefacts.results.lens import Gate, LensCode, LensRun
from samefacts.results.record import Bounds, Verdict
from samefacts.stats import alignment
from samefacts.stats.agreement import auc, correlation, cross_table, kappa
from samefacts.stats.encoding import Categories
from samefacts.stats.ridge import logistic
from samefacts.words import percent

_VERDICTS: dict[LensCode, Verdict] = {"met": "holds", "short": "violation", "no pass mark": "measured"}


def score_run(
    study: Study, model: str, condition: LensCondition, answers: Answers, *, groups: dict[str, Categories]
) -> LensRun:
    theirs, own = study.outcome[answers.places], answers.decisions
    withheld = answers.withheld(study, study.main)
    minimum = study.lens.min_cosine if condition == "baseline" else None
    gate = None if minimum is None else judge_gate(study, answers, minimum)
    agreement = kappa(cross_table(theirs, own), alpha=study.alpha)
    accuracy = study.rate(answers.places, own == theirs, as_sampled=True)
    favoured, organisation = (study.rate(answers.places, each > 0) for each in (own, theirs))
    code = _code(answers, gate)
    run = LensRun(
        model=model,
        condition=condition,
        verdict=_VERDICTS.get(code, "inconclusive"),
        code=code,
        summary="",
        n=len(own),
        unanswered=len(answers.unanswered),
        not_asked=answers.not_asked,
        causes=dict(answers.causes),
        basis="decisions"
        if answers.probabilities is None
        else "scores"
        if answers.cutoff
        else "probabilities",
        minority=alignment.minority(answers.grades),
        degenerate=withheld is not None,
        withheld=withheld,
        accuracy=accuracy.value if accuracy else None,
        accuracy_interval=accuracy.interval.ends if accuracy else None,
        kappa=figure(agreement) if agreement else None,
        favourable_rate=favoured.value if favoured else None,
        favourable_interval=favoured.interval.ends if favoured else None,
        organisation_rate=organisation.value if organisation else None,
        groups=rates_by_group(study, groups, answers),
        gate=gate,
        **({} if withheld else _scores(study, answers)),
    )
    summary = _summary(run, study, alignment.minority(theirs))
    if answers.cutoff and len(own):
        summary += f" A score {answers.cutoff.words} counts as “{study.favourable}”."
    return run.model_copy(update={"summary": summary})


def title(model: str, condition: str) -> str:
    return model if condition == "baseline" else f"{model} with {condition} guidance"


def _code(answers: Answers, gate: Gate | None) -> LensCode:
    code = (gate and gate.code) or "no pass mark"
    if too_many_unanswered(answers):
        return "unanswered"
    return "not asked" if answers.not_asked and code != "short" else code


def _scores(study: Study, answers: Answers) -> dict[str, Any]:
    bench, alpha = study.bench(answers.places), study.alpha
    sample, target = bench.sample, bench.policy
    model = sample.policy(answers.outcome)
    scores = alignment.scores(sample, target, model)
    test = alignment.permutation_test(sample, bench.target, answers.outcome)
    propensities = [logistic(policy.fit.scores(sample.ridge.features)) for policy in (target, model)]
    pearson = correlation(target.fit.weights, model.fit.weights), correlation(*propensities)
    return {
        "cosine": scores.cosine.value,
        "interval": scores.cosine.interval.ends,
        "p": test.cosine,
        "ceiling": answers.ceiling(bench.ceiling.cosine),
        "score_correlation": scores.score_correlation.value,
        "score_correlation_interval": scores.score_correlation.interval.ends,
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


def _summary(run: LensRun, study: Study, their_minority: int) -> str:
    name = title(run.model, run.condition)
    if run.favourable_rate is None or run.organisation_rate is None:
        return f"{name} gave no decision." if run.unanswered else f"{name} has not been asked yet."
    own, theirs = percent(run.favourable_rate), percent(run.organisation_rate)
    rates = f"It decided “{study.favourable}” in {own} of {run.n:,} cases, the organisation in {theirs}"
    agreed = f", and they agreed on {percent(run.accuracy or 0)}"
    if study.lens.balance:
        rates = f"Over the whole table it would decide “{study.favourable}” in about {own} of cases, and the "
        rates += f"organisation did in {theirs}"
        agreed = f". On {run.n:,} cases, half of each outcome, they agreed on {percent(run.accuracy or 0)}"
    if run.cosine is None or run.interval is None or run.ceiling is None:
        return f"{name} has no alignment score: {_why_withheld(run, their_minority)}. {rates}."
    low, high = (f"{end:.2f}" for end in run.ceiling)
    whom = "the organisation" if study.main.name == "history" else f"the target {study.main.name!r}"
    reading = _reading(run.cosine, run.interval, run.ceiling, whom)
    if run.code == "proxy":
        reading = f"follows the same facts as {whom}, or others that travel with them"
    return (
        f"{name} {reading}: "
        f"alignment {with_interval(run.cosine, run.interval, study.alpha)}, where a perfect imitator would "
        f"score about {low if low == high else f'{low} to {high}'}. {rates}{agreed}."
    )


def _reading(cosine: float, interval: Bounds, ceiling: Bounds, whom: str) -> str:
    if interval[1] < 0:
        return f"weighs the facts the opposite way to {whom}"
    if interval[0] <= 0:
        return f"shows no clear likeness to {whom} in how it weighs the facts"
    if cosine >= max(0.5, 0.9 * ceiling[0]):
        return f"weighs the facts much as {whom} does"
    return f"weighs the facts partly as {whom} does"


def _why_withheld(run: LensRun, their_minority: int) -> str:
    if run.withheld == "target":
        return f"the organisation has fewer than {alignment.LEAST_MINORITY} cases of its rarer outcome"
    if run.withheld == "clusters":
        return f"the cases form fewer than {alignment.LEAST_CLUSTERS} independent clusters"
    if their_minority < alignment.LEAST_MINORITY:
        return "it decided too few cases"
    if run.basis != "decisions":
        return f"its {run.basis} hardly vary from case to case"
    return (
        f"fewer than {alignment.LEAST_MINORITY} of its decisions differ from the rest, too few to show a "
        "policy"
    )
