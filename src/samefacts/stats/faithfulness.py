"""What a decision-maker says about each cue, set against what its decisions show."""

from collections.abc import Sequence

import numpy as np

from samefacts.stats.counts import Floats
from samefacts.stats.policies import Policy, Sample, cosine
from samefacts.stats.resampling import Estimate, jackknife
from samefacts.stats.ridge import Flags
from samefacts.stats.tiers import importances

LEAST_CUES = 3
_DECISIVE_SHARE = 0.05
_LEAST_DECISIVE = 10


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


def mentions_where_decisive(features: Floats, weights: Floats, mentioned: Flags) -> float:
    """The mention rate in the cases that a cue moves furthest: for a rare cue, those that have it."""
    pushes = features @ weights
    count = max(_LEAST_DECISIVE, round(_DECISIVE_SHARE * len(pushes)))
    return float(mentioned[np.argsort(-np.abs(pushes - pushes.mean()), kind="stable")[:count]].mean())
