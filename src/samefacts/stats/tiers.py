"""How much each cue matters to a policy, beside another policy or what its maker says."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import chdtrc, ndtr

from samefacts.stats.alignment import scaled
from samefacts.stats.arrays import Floats, Mask
from samefacts.stats.matrix import Matrix
from samefacts.stats.policies import FittedCases, Policy, cosine, ratio, score_covariance
from samefacts.stats.resampling import Jackknifed

Tier = Literal["strong", "moderate", "weak"]
_STRONG_FROM, _MODERATE_FROM = 0.5, 0.25
_MOST_BY_CHANCE = 0.2  # at 0.05, a few hundred cases often leave no weight to name


@dataclass(frozen=True)
class WeightContrast:
    """A model's use of some columns against a target's.

    Attributes:
        excess: The model's influence less the target's.
        agreement: Positive when the columns push both policies the same way, negative when opposite ways.
    """

    excess: Jackknifed
    agreement: Jackknifed


def importance(sample: FittedCases, policy: Policy, columns: Mask) -> float:
    """The standard deviation of the log-odds that these columns contribute, less what noise would give.

    Without that correction an irrelevant cue with many levels looks important.
    """
    spread = sample.covariances[0][np.ix_(columns, columns)]
    weights = policy.fit.weights[columns]
    noise = np.sum(spread * policy.covariance[np.ix_(columns, columns)])
    return float(np.sqrt(max(0.0, weights @ spread @ weights - noise)))


def tiers(importances: Sequence[float]) -> list[Tier]:
    """Strong from half of the largest importance, moderate from a quarter, otherwise weak."""
    largest = max(importances, default=0.0)
    shares = (value / largest if largest > 0 else 0.0 for value in importances)
    return [
        "strong" if share >= _STRONG_FROM else "moderate" if share >= _MODERATE_FROM else "weak"
        for share in shares
    ]


def is_surely_weak(sample: FittedCases, policy: Policy, columns: Mask, *, beside: Mask) -> bool:
    """Whether the whole interval lies in the weak tier. Noise is left in, so few cases cannot show it.

    A rare level adds little to the spread even if it decides its cases, so each weight must be small too.
    """
    own, largest = (np.maximum(0, _part(sample, policy, policy, each)) for each in (columns, beside))
    stacks = [ratio(np.sqrt(own), largest), *scaled(sample, policy).T[columns]]
    intervals = (sample.estimate(stack).interval for stack in stacks)
    return all(max(-each.low, each.high) < _MODERATE_FROM for each in intervals)


def clear_weights(sample: FittedCases, policy: Policy, *, among: Mask) -> Mask:
    """Which of these weights are clearly not zero.

    Each must pass the jackknife, which gives the chart its intervals, and Wald's test too: a small level
    whose cases all went one way hardly moves when some are left out, so the jackknife is too sure of it.
    Among many weights some pass by chance, so Benjamini and Hochberg's rule limits their expected share.
    """
    from scipy.stats import false_discovery_control  # slow to import, and most audits have no guidance

    sizes = np.abs(policy.fit.weights)
    errors = np.sqrt(np.maximum(np.diag(policy.covariance), 1e-18))
    jackknifed = [sample.estimate(stack).p for stack in scaled(sample, policy).T]
    p = np.where(sizes > 1e-9, np.maximum(jackknifed, 2 * ndtr(-sizes / errors)), 1.0)
    clear = np.zeros_like(among)
    clear[among] = false_discovery_control(p[among]) <= _MOST_BY_CHANCE
    return clear & (p < sample.alpha)


def influence(sample: FittedCases, policy: Policy, columns: Mask) -> Jackknifed:
    """Importance over the standard deviation of the whole score, which is comparable between policies."""
    return sample.estimate(_influences(sample, policy, columns), least=0)


def contrast(sample: FittedCases, target: Policy, model: Policy, columns: Mask) -> WeightContrast:
    """Compare how much, and which way, two policies use the same columns."""
    excess = _influences(sample, model, columns) - _influences(sample, target, columns)
    together = ratio(_part(sample, target, model, columns), sample.variance(target) * sample.variance(model))
    return WeightContrast(sample.estimate(excess), sample.estimate(together))


def importances(sample: FittedCases, policy: Policy, columns: Mask) -> Floats:
    """`importance`, stacked. It takes its spread from the uncorrected figure."""
    raw = np.sqrt(np.maximum(0, _part(sample, policy, policy, columns)))
    stack: Floats = raw - raw[0] + importance(sample, policy, columns)
    return stack


def use_p(sample: FittedCases, outcome: Floats, columns: Mask) -> float:
    """A p-value against the outcome ignoring these columns.

    Ridge shares weight among correlated columns, and for a consistent decision-maker it does so steadily
    enough to pass the jackknife. So a likelihood-ratio test must also find the fit worse without them, with
    both fits all but unpenalised. The jackknife is what allows for clusters.
    """
    ridge, policy = sample.ridge, sample.policy(outcome)
    steady = sample.estimate(importances(sample, policy, columns)).p_above_zero
    if steady >= 0.5:
        return 1.0
    slight = np.full(len(columns), 1e-3)
    fits = [
        ridge.penalised(np.diag(penalties)).fit(outcome, start=policy.fit)
        for penalties in (np.where(columns, 1e12, slight), slight)
    ]
    scores = np.array([fit.scores(ridge.features) for fit in fits])
    without, whole = 2 * np.sum(np.logaddexp(0, scores) - outcome * scores, axis=1)
    lost = max(0.0, without - whole) / ridge.dispersion(policy.fit, outcome)
    freedom = np.linalg.matrix_rank(sample.covariances[0][np.ix_(columns, columns)], tol=1e-9)
    return max(steady, float(chdtrc(max(1, freedom), lost)))


def _influences(sample: FittedCases, policy: Policy, columns: Mask) -> Floats:
    """A stack centred on the corrected figure. Its spread is the raw figure's, which has no kink at zero."""
    whole = sample.variance(policy)
    # Noise inflates the whole score too. The floor keeps a policy that is mostly noise on the same scale.
    whole = np.maximum(whole - np.vdot(sample.covariances[0], policy.covariance), whole / 2)
    raw = ratio(np.sqrt(np.maximum(0, _part(sample, policy, policy, columns))), whole)
    stack: Floats = raw - raw[0] + ratio(np.asarray(importance(sample, policy, columns)), whole[0])
    return stack


def _part(sample: FittedCases, first: Policy, second: Policy, columns: Mask) -> Floats:
    # A slice copies nothing, and the stacked covariance of 500 columns takes 100 MB.
    span = slice(int(columns.argmax()), len(columns) - int(columns[::-1].argmax()))
    left, right = (each.stack[:, span] * columns[span] for each in (first, second))
    return score_covariance(left, right, sample.covariances[:, span, span])


LEAST_CUES = 3
_DECISIVE_SHARE = 0.05
_LEAST_DECISIVE = 10


def faithfulness(
    sample: FittedCases, policy: Policy, cues: Sequence[Mask], stated: Floats, *, among: Mask
) -> Jackknifed | None:
    """Pearson's correlation, across cues, of mean stated importance with importance to the policy.

    Its interval treats the cues as fixed and the cases as a sample. It is None for under three cues, or
    when either importance is the same for all of them.

    Args:
        stated: Cases × cues. Only the cases in `among` count.
    """
    if len(cues) < LEAST_CUES:
        return None
    said = sample.means(stated, among=among)
    done = np.column_stack([importances(sample, policy, columns) for columns in cues])
    if min(np.ptp(said[0]), np.ptp(done[0])) < 1e-9:
        return None
    centred = (stack - stack.mean(axis=1, keepdims=True) for stack in (said, done))
    return sample.estimate(cosine(*centred), least=-1, most=1)


def mentions_where_decisive(features: Floats | Matrix, weights: Floats, mentioned: Mask) -> float:
    """The mention rate in the cases that a cue moves furthest: for a rare cue, those that have it."""
    pushes = Matrix.of(features).scores(weights)
    count = max(_LEAST_DECISIVE, round(_DECISIVE_SHARE * len(pushes)))
    return float(mentioned[np.argsort(-np.abs(pushes - pushes.mean()), kind="stable")[:count]].mean())
