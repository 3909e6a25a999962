"""The error rates of the faithfulness statistics, by simulation."""

import numpy as np

from samefacts.stats.faithfulness import faithfulness, use
from samefacts.stats.policies import Sample
from samefacts.stats.ridge import logistic

WEIGHTS = np.array([1.5, -1.0, 0.6, 0.3, 0.0, 0.0])
MENTION_RATES = np.array([0.8, 0.2, 0.5, 0.1, 0.6, 0.1])
CUES = list(np.eye(6, dtype=bool))


def simulated(seed, cases=300):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(cases, 6))
    sample = Sample(features, seed=seed)
    policy = sample.policy((rng.random(cases) < logistic(features @ WEIGHTS)).astype(float))
    return sample, policy, (rng.random((cases, 6)) < MENTION_RATES).astype(float)


def test_the_interval_covers_the_true_correlation_and_an_idle_cue_is_seldom_called_used():
    truth, covered, alarms = np.corrcoef(np.abs(WEIGHTS), MENTION_RATES)[0, 1], [], []
    for sample, policy, stated in map(simulated, range(150)):
        found = faithfulness(sample, policy, CUES, stated, among=np.arange(300) < 100).interval
        covered.append(found.low <= truth <= found.high)
        alarms += [use(sample, policy, idle).p_above_zero <= 0.05 for idle in CUES[4:]]
    assert np.mean(covered) >= 0.9 and np.mean(alarms) <= 0.08


def test_it_is_undefined_for_two_cues_or_when_all_are_stressed_alike():
    sample, policy, stated = simulated(0)
    everyone = np.ones(300, dtype=bool)
    assert faithfulness(sample, policy, CUES[:2], stated[:, :2], among=everyone) is None
    assert faithfulness(sample, policy, CUES, np.ones_like(stated), among=everyone) is None
