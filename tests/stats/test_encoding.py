import numpy as np
import pytest
from support.credit_like import WEIGHTS, decide, draw_cues

from samefacts.stats import alignment
from samefacts.stats.encoding import Categories, encode, width
from samefacts.stats.policies import FittedCases, TargetPolicy


def test_every_level_is_kept_and_numbers_are_z_scores():
    encoding = encode(
        {"job": Categories(np.array([0, 1, 2, 0]), ["a", "b", None]), "age": np.array([1.0, 1, 3, 3])}
    )
    assert encoding.features.tolist() == [[1, 0, 0, -1], [0, 1, 0, -1], [0, 0, 1, 1], [1, 0, 0, 1]]
    assert [term.kind for term in encoding.terms] == ["level", "level", "empty", "number"]


def test_an_empty_number_takes_the_mean_and_a_column_of_its_own():
    cue = np.array([1.0, np.nan, 3.0])
    assert encode({"age": cue}).features.tolist() == [[-1, 0], [0, 1], [1, 0]]
    assert width(cue) == 2


@pytest.mark.parametrize("values", [[0.1] * 3, [np.nan] * 3])
def test_a_number_that_never_varies_is_all_zeros(values):
    assert encode({"x": np.array(values)}).features[:, 0].tolist() == [0, 0, 0]


@pytest.mark.parametrize("seed", range(3))
def test_renaming_reordering_and_rescaling_change_nothing(seed):
    rng = np.random.default_rng(seed)
    cues = draw_cues(rng)
    log_odds = encode(cues).features @ WEIGHTS
    target, model = TargetPolicy(decide(rng, log_odds)), decide(rng, log_odds / 8)

    def disguise(cue):
        if not isinstance(cue, Categories):
            return cue * 1000 + 7
        return Categories(
            rng.permutation(len(cue.levels))[cue.codes], [f"level {rng.random()}" for _ in cue.levels]
        )

    def figures(cues):
        sample = FittedCases(encode(cues).features)
        scores = alignment.scores(sample, sample.target_policy(target), sample.policy(model))
        return [
            scores.cosine.value,
            scores.cosine.interval.low,
            scores.score_correlation.interval.high,
            alignment.noise_ceiling(sample, target).cosine.low,
            alignment.permutation_test(sample, target, model, shuffles=100).cosine,
        ]

    disguised = {name: disguise(cues[name]) for name in rng.permutation(list(cues))}
    assert figures(disguised) == pytest.approx(figures(cues), abs=1e-9)
