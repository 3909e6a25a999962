"""How closely one policy matches another: scores, their reference range, their test and the gate."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from samefacts.stats.arrays import Floats, Mask
from samefacts.stats.counts import Interval
from samefacts.stats.policies import (
    FittedCases,
    Policy,
    TargetPolicy,
    column_covariance,
    cosine,
    ratio,
    score_correlation,
    score_covariance,
)
from samefacts.stats.resampling import Clusters, Jackknifed
from samefacts.stats.ridge import Ridge, logistic

LEAST_MINORITY = 30
SOUND_MINORITY = 60
LEAST_PROBABILITY_SPREAD = 0.02
LEAST_CLUSTERS = 10
PERMUTATION_CASES = 5_000
_CEILING_SPLITS = 20
_TANGLED = 0.25  # of the variance that independent cues would have: two that correlate at 0.75 or more


@dataclass(frozen=True)
class Scores:
    """The paper's cosine and the score correlation; or the change in each."""

    cosine: Jackknifed
    score_correlation: Jackknifed


@dataclass(frozen=True)
class Ceiling:
    """About what a perfect imitator scores: from one as noisy as the organisation to a deterministic one."""

    cosine: Interval
    score_correlation: Interval


@dataclass(frozen=True)
class PermutationTest:
    """P-values against decisions that ignore the cues.

    Attributes:
        cases: How many cases were shuffled: a random subsample when there are very many.
    """

    cosine: float
    score_correlation: float
    cases: int


def minority(decisions: Floats | Mask) -> int:
    """How many decisions differ from the most common one."""
    return len(decisions) - int(np.unique(decisions, return_counts=True)[1].max(initial=0))


def is_degenerate(outcome: Floats, *, probabilities: bool = False) -> bool:
    """Whether outcomes vary too little to reveal a policy."""
    if probabilities:
        return len(outcome) < 2 * LEAST_MINORITY or float(np.std(outcome)) < LEAST_PROBABILITY_SPREAD
    return minority(outcome) < LEAST_MINORITY


def scores(sample: FittedCases, target: Policy, model: Policy) -> Scores:
    """Score a model against a target. The intervals cover the expected score at this sample size."""
    stacks = _both_scores(target.stack, model.stack, sample.covariances)
    products = (
        np.vecdot(target.stack, model.stack),
        score_covariance(target.stack, model.stack, sample.covariances),
    )
    return Scores(*map(partial(_score, sample), stacks, products))


def untangled_cosine(sample: FittedCases, target: TargetPolicy, outcome: Floats) -> Jackknifed:
    """The cosine once the penalty has stopped sharing weight between cues that travel together.

    Ridge shrinks hardest the differences between correlated cues, so a model that follows a proxy is credited
    with the real cue. Stretching those directions to the spread of an ordinary cue shrinks them no more than
    the rest. Where the cases cannot tell the cues apart, the interval is wide.
    """
    covariance = sample.covariances[0]
    spreads = np.sqrt(np.maximum(np.diag(covariance), 1e-12))
    variances, directions = np.linalg.eigh(covariance / np.outer(spreads, spreads))
    # A direction with no variance, such as the sum of a category's levels, moves no score.
    stretches = np.where((variances > 1e-9) & (variances < _TANGLED), variances, 1) ** -0.5
    stretch = (directions * stretches) @ directions.T * spreads / spreads[:, None]
    # A fit to the stretched columns is a fit to the columns as they are, under this penalty.
    ridge = sample.ridge.penalised(np.linalg.inv(stretch @ stretch.T))
    varying = np.linalg.pinv(covariance, rtol=1e-10, hermitian=True) @ covariance
    theirs, own = (sample.stack(ridge, each, ridge.fit(each)) @ varying for each in (target.outcome, outcome))
    theirs = target.weights_from(theirs)
    return _score(sample, cosine(theirs, own), np.vecdot(theirs, own))


def change(sample: FittedCases, target: Policy, before: Policy, after: Policy) -> Scores:
    """How far each score moved between two conditions on the same cases."""
    old, new = (_both_scores(target.stack, policy.stack, sample.covariances) for policy in (before, after))
    return Scores(*(sample.estimate(stack, least=-2, most=2) for stack in new - old))


def weight_changes(sample: FittedCases, before: Policy, after: Policy) -> list[Jackknifed]:
    """How far each `scaled` weight moved between two policies."""
    return [sample.estimate(stack) for stack in (scaled(sample, after) - scaled(sample, before)).T]


def scaled(sample: FittedCases, policy: Policy) -> Floats:
    """Stacked weights over the standard deviation of their scores.

    A consistent decision-maker has larger raw weights than a noisy one with the same priorities.
    """
    return ratio(policy.stack, sample.variance(policy)[:, None])


def permutation_test(
    sample: FittedCases, target: TargetPolicy, outcome: Floats, *, shuffles: int = 1_000
) -> PermutationTest:
    """Shuffle the model's decisions, refit, and count how often chance scores as high."""
    rng, ridge, clusters = sample.rng("shuffles"), sample.ridge, sample.clusters
    if len(sample) > PERMUTATION_CASES:
        rows = clusters.sample(PERMUTATION_CASES, rng)
        ridge, clusters = Ridge(ridge.features[rows]), Clusters(clusters.of_case[rows])
        target, outcome = target.on(rows), outcome[rows]
    reference = target.weights_from(ridge.fit(target.outcome).weights)
    problems = ((shuffled, None) for shuffled in clusters.shuffles(outcome, shuffles, rng))
    chance = ridge.refit(problems, start=ridge.intercept_only(outcome))[:, 1:]
    weights = np.vstack([ridge.fit(outcome).weights, chance])
    found = _both_scores(reference, weights, column_covariance(ridge.gram))
    # Scores within the solver's tolerance are ties, and ties count against the claim.
    p_cosine, p_correlation = np.mean(found >= found[:, :1] - 1e-5, axis=1).tolist()
    return PermutationTest(p_cosine, p_correlation, len(outcome))


def noise_ceiling(sample: FittedCases, target: TargetPolicy) -> Ceiling:
    """Estimate what a perfect imitator of the target would score on these cases."""
    low, high = (
        _split_half(sample, target) if target.stated is None else _imitated(sample, target, target.stated)
    )
    return Ceiling(*(Interval(float(min(ends)), float(max(ends))) for ends in zip(low, high, strict=True)))


def gate(
    observed: Interval, worst_case: Interval, *, minimum: float, reliability: float
) -> Literal["holds", "violation", "inconclusive"]:
    """Judge a cosine against a minimum.

    Args:
        observed: The cosine's interval on the answered cases.
        worst_case: Its interval with unanswered cases decided against the organisation.
        reliability: The ceiling's lower end. Even a perfect imitator scores only about that much.
    """
    if min(observed.low, worst_case.low) > minimum:
        return "holds"
    return "violation" if observed.high < min(minimum, reliability * minimum) else "inconclusive"


def _score(sample: FittedCases, cosines: Floats, products: Floats) -> Jackknifed:
    """Jackknife a stacked cosine, given also its numerator.

    With few columns the plain interval is too narrow. The cosine is flat near 1, so the angle's interval is
    joined to it. And weights that are only noise still point somewhere: with one cue, exactly at the target
    half the time. So the interval reaches 0 unless the numerator is clearly on one side of it.
    """
    plain = sample.estimate(cosines, least=-1, most=1)
    angle = sample.estimate(np.arccos(np.clip(cosines, -1, 1)), least=0, most=np.pi).interval
    ends = [plain.interval.low, plain.interval.high, *np.cos([angle.low, angle.high]).tolist()]
    if sample.estimate(products).p > sample.alpha:
        ends.append(0.0)
    return replace(plain, interval=Interval(min(ends), max(ends)))


def _both_scores(first: Floats, second: Floats, covariance: Floats) -> Floats:
    return np.array([cosine(first, second), score_correlation(first, second, covariance)])


def _split_half(sample: FittedCases, target: TargetPolicy) -> tuple[Floats, Floats]:
    """Agreement between halves, stepped up to the whole sample by the Spearman–Brown formula."""
    rng = sample.rng("halves")
    splits = (sample.clusters.deal(2, rng) for _ in range(_CEILING_SPLITS))
    problems = ((target.outcome, split == half) for split in splits for half in (0, 1))
    fits = sample.ridge.refit(problems, start=sample.fit(target.outcome))
    halves = target.weights_from(fits[:, 1:])
    agreement = np.clip(_both_scores(halves[::2], halves[1::2], sample.covariances[0]).mean(axis=1), 0, 1)
    reliability = 2 * agreement / (1 + agreement)
    return reliability, np.sqrt(reliability)


def _imitated(sample: FittedCases, target: TargetPolicy, stated: Floats) -> tuple[Floats, Floats]:
    """A stated policy has no noise to measure, so simulate imitators: as noisy as history, and exact."""
    ridge, rng = sample.ridge, sample.rng("imitators")
    history, own = sample.fit(target.outcome).scores(ridge.features), ridge.features.scores(stated)
    log_odds = history.mean() + ratio(own - own.mean(), own.var()) * history.std()
    chances = logistic(log_odds)
    noisy = (((rng.random(len(own)) < chances).astype(float), None) for _ in range(_CEILING_SPLITS))
    exact = ridge.fit(own > own.mean()).weights
    found = _both_scores(stated, ridge.refit(noisy, start=ridge.fit(chances))[:, 1:], sample.covariances[0])
    return np.clip(found.mean(axis=1), 0, 1), np.clip(
        _both_scores(stated, exact, sample.covariances[0]), 0, 1
    )
