"""What a decision-maker says about each cue, set against what its decisions show."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from samefacts.stats.policies import Policy, Sample, cosine
from samefacts.stats.resampling import Estimate, jackknife
from samefacts.stats.ridge import Fit, Flags, Floats, Ridge
from samefacts.stats.tiers import importances

LEAST_CUES = 3
_DECISIVE_SHARE = 0.05
_LEAST_DECISIVE = 10


def evidence_of_use(sample: Sample, outcome: Floats, columns: Flags, *, tests: int) -> float:
    """A p-value against the outcome ignoring these columns, with Bonferroni's correction for `tests`.

    Ridge lends weight to a column that only travels with a used one, and for a very consistent
    decision-maker it does so steadily enough to pass the jackknife. So the fit must also be worse without it.
    """
    policy, features = sample.policy(outcome), sample.ridge.features
    steady = tests * jackknife(importances(sample, policy, columns)).p_above_zero
    freedom = np.linalg.matrix_rank(sample.covariances[0][np.ix_(columns, columns)], tol=1e-9)
    if steady >= 1 or not freedom:
        return 1.0
    others = features[:, ~columns]
    lost = _deviance(Ridge(others).fit(outcome), others, outcome) - _deviance(policy.fit, features, outcome)
    return min(1.0, max(steady, tests * float(chdtrc(freedom, max(0.0, lost)))))


def faithfulness(
    sample: Sample, policy: Policy, cues: Sequence[Flags], stated: Floats, *, among: Flags
) -> Estimate | None:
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
    return jackknife(cosine(*centred), least=-1, most=1)


def _deviance(fit: Fit, features: Floats, outcome: Floats) -> float:
    """Twice the negative log-likelihood, with the ridge penalty."""
    scores = fit.scores(features)
    return float(2 * np.sum(np.logaddexp(0, scores) - outcome * scores) + fit.weights @ fit.weights)


def mentions_where_decisive(features: Floats, weights: Floats, mentioned: Flags) -> float:
    """The mention rate in the cases that a cue moves furthest: for a rare cue, those that have it."""
    pushes = features @ weights
    count = max(_LEAST_DECISIVE, round(_DECISIVE_SHARE * len(pushes)))
    return float(mentioned[np.argsort(-np.abs(pushes - pushes.mean()), kind="stable")[:count]].mean())
