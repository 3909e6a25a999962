"""The error rates of the faithfulness statistics, by simulation."""

import numpy as np
import pytest

from samefacts.stats.policies import FittedCases
from samefacts.stats.ridge import logistic
from samefacts.stats.tiers import faithfulness, use_p

WEIGHTS = np.array([1.5, -1.0, 0.6, 0.3, 0.0, 0.0])
MENTION_RATES = np.array([0.8, 0.2, 0.5, 0.1, 0.6, 0.1])
CUES = list(np.eye(6, dtype=bool))


def simulated(seed, *, consistent=False, closeness=0.8):
    """300 cases, in which the last cue is ignored but correlates with the first."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(300, 6))
    features[:, 5] = closeness * features[:, 0] + np.sqrt(1 - closeness**2) * features[:, 5]
    decisions = (0.5 if consistent else rng.random(300)) < logistic(features @ WEIGHTS)
    stated = rng.random((300, 6)) < MENTION_RATES
    return FittedCases(features, seed=seed), decisions.astype(float), stated.astype(float)


def test_the_interval_covers_the_true_correlation():
    truth, covered = np.corrcoef(np.abs(WEIGHTS), MENTION_RATES)[0, 1], []
    for sample, decisions, stated in map(simulated, range(100)):
        found = faithfulness(sample, sample.policy(decisions), CUES, stated, among=np.arange(300) < 100)
        covered.append(found.interval.low <= truth <= found.interval.high)
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize("consistent", [False, True])
def test_a_cue_is_called_used_when_it_is_and_not_for_travelling_with_one(consistent):
    runs = [simulated(seed, consistent=consistent, closeness=0.95) for seed in range(40)]
    used, idle, bystander = (
        np.mean([6 * use_p(*run[:2], CUES[cue]) <= 0.05 for run in runs]) for cue in (1, 4, 5)
    )
    assert used >= 0.95 and idle <= 0.05 and bystander <= 0.05


def test_it_is_undefined_for_two_cues_or_when_all_are_stressed_alike():
    sample, decisions, stated = simulated(0)
    policy, everyone = sample.policy(decisions), np.ones(300, dtype=bool)
    assert faithfulness(sample, policy, CUES[:2], stated[:, :2], among=everyone) is None
    assert faithfulness(sample, policy, CUES, np.ones_like(stated), among=everyone) is None
