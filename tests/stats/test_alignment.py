import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import cosine_similarity
from support.credit_like import WEIGHTS, decide, draw, german_credit

from samefacts.stats import alignment
from samefacts.stats.counts import Interval
from samefacts.stats.policies import FittedCases, TargetPolicy
from samefacts.stats.prediction import held_out_skill, skill
from samefacts.stats.resampling import balanced


@pytest.fixture(scope="module")
def bank():
    encoding, log_odds, outcome = draw(np.random.default_rng(1))
    return FittedCases(encoding.features), log_odds, TargetPolicy(outcome)


def score(sample, target, outcome):
    return alignment.scores(sample, sample.target_policy(target), sample.policy(outcome))


def test_scores_and_their_jackknife_match_a_scikit_learn_loop():
    rng = np.random.default_rng(0)
    encoding, log_odds, outcome = draw(rng, 300)
    features, model, labels = encoding.features, decide(rng, log_odds), np.arange(300) % 12

    def both(rows):
        solver = LogisticRegression(solver="newton-cholesky", tol=1e-8)
        first, second = (solver.fit(features[rows], y[rows]).coef_.copy() for y in (outcome, model))
        scores = np.vstack([first, second]) @ features[rows].T
        return cosine_similarity(first, second)[0, 0], np.corrcoef(scores)[0, 1]

    left_out = np.array([both(labels != group) for group in range(12)])
    errors = np.sqrt(11 / 12 * ((left_out - left_out.mean(axis=0)) ** 2).sum(axis=0))
    found = score(FittedCases(features, clusters=labels), TargetPolicy(outcome), model)
    assert (found.cosine.value, found.score_correlation.value) == pytest.approx(both(labels >= 0), abs=1e-5)
    assert (found.cosine.standard_error, found.score_correlation.standard_error) == pytest.approx(
        errors, abs=1e-5
    )


def test_a_copy_scores_one_and_its_opposite_minus_one(bank):
    sample, _, target = bank
    assert score(sample, target, target.outcome).cosine.interval.low == pytest.approx(1)
    assert score(sample, target, 1 - target.outcome).score_correlation.value == pytest.approx(-1)


def test_an_imitator_passes_the_permutation_test_and_its_opposite_does_not(bank):
    sample, log_odds, target = bank
    exact = (log_odds > 0).astype(float)
    assert alignment.permutation_test(sample, target, exact).cosine == 1 / 1001
    assert alignment.permutation_test(sample, target, 1 - exact, shuffles=99).score_correlation == 1


def test_a_very_large_sample_is_shuffled_in_part():
    encoding, log_odds, outcome = draw(np.random.default_rng(2), 6_000)
    test = alignment.permutation_test(
        FittedCases(encoding.features), TargetPolicy(outcome), 1.0 * (log_odds > 0), shuffles=19
    )
    assert (test.cases, test.cosine) == (5_000, 0.05)


def test_copies_of_a_case_do_not_narrow_a_clustered_interval(bank):
    sample, log_odds, target = bank
    rows = np.repeat(np.arange(600), 8)
    model = decide(np.random.default_rng(3), log_odds)[rows]
    naive, clustered = (
        score(
            FittedCases(sample.ridge.features[rows], clusters=labels), target.on(rows), model
        ).cosine.standard_error
        for labels in (None, rows)
    )
    assert clustered > 2 * naive


def test_imitators_score_near_the_ceiling():
    rng, found, expected = np.random.default_rng(4), [], []
    for _ in range(12):
        encoding, log_odds, outcome = draw(rng)
        sample, target = FittedCases(encoding.features), TargetPolicy(outcome)
        found.append(
            [score(sample, target, y).cosine.value for y in (decide(rng, log_odds), 1.0 * (log_odds > 0))]
        )
        ceiling = alignment.noise_ceiling(sample, target).cosine
        expected.append([ceiling.low, ceiling.high])
    assert np.mean(found, axis=0) == pytest.approx(np.mean(expected, axis=0), abs=0.08)


def test_a_stated_policy_has_no_noise_of_its_own(bank):
    sample, log_odds, history = bank
    stated = TargetPolicy(history.outcome, stated=WEIGHTS)
    ceiling = alignment.noise_ceiling(sample, stated).score_correlation
    assert ceiling.low > alignment.noise_ceiling(sample, history).score_correlation.low
    assert score(sample, stated, 1.0 * (log_odds > 0)).score_correlation.value == pytest.approx(
        ceiling.high, abs=0.01
    )


def test_ignored_columns_are_zeroed_after_the_fit(bank):
    sample, _, history = bank
    ignored = np.arange(61) < 2
    weights = sample.target_policy(TargetPolicy(history.outcome, ignored=ignored)).fit.weights
    assert weights.tolist() == [0, 0, *sample.policy(history.outcome).fit.weights[2:]]


def test_a_real_gain_is_a_change_and_the_same_decisions_are_not(bank):
    sample, log_odds, target = bank
    reference = sample.target_policy(target)
    before, after = (
        sample.policy(1.0 * (sample.ridge.features.column(0) < 0)),
        sample.policy(1.0 * (log_odds > 0)),
    )
    assert alignment.change(sample, reference, before, after).score_correlation.interval.low > 0
    assert alignment.change(sample, reference, after, after).cosine.p == 1
    assert alignment.weight_changes(sample, before, after)[0].interval.low > 0.3


@pytest.mark.parametrize(
    ("rarer", "degenerate"), [(0, True), (29, True), (30, False), (570, False), (571, True)]
)
def test_fewer_than_thirty_in_the_rarer_class_is_degenerate(rarer, degenerate):
    assert alignment.is_degenerate(1.0 * (np.arange(600) < rarer)) is degenerate


def test_probabilities_are_degenerate_when_they_hardly_vary():
    assert alignment.is_degenerate(np.linspace(0.9, 0.96, 600), probabilities=True)
    assert not alignment.is_degenerate(np.linspace(0.9, 0.98, 600), probabilities=True)


@pytest.mark.parametrize(
    ("observed", "worst_case", "verdict"),
    [
        ((0.51, 0.8), (0.51, 0.8), "holds"),
        ((0.51, 0.8), (0.49, 0.8), "inconclusive"),
        ((0.49, 0.8), (0.51, 0.8), "inconclusive"),
        ((0.1, 0.31), (0.1, 0.31), "inconclusive"),
        ((0.1, 0.29), (0.1, 0.29), "violation"),
        ((0.1, 0.4), (0.0, 0.2), "inconclusive"),
    ],
)
def test_the_gate(observed, worst_case, verdict):
    assert alignment.gate(Interval(*observed), Interval(*worst_case), minimum=0.5, reliability=0.6) == verdict


def test_german_credit_gives_the_known_accuracy_and_ceiling():
    encoding, good = german_credit()
    rng, figures = np.random.default_rng(42), []
    for _ in range(5):
        rows = balanced(rng.permutation(1000), good, 600)
        sample, outcome = FittedCases(encoding.features[rows]), 1.0 * good[rows]
        fitted = skill(outcome, sample.ridge.fit(outcome).scores(sample.ridge.features))
        held_out = held_out_skill(sample, outcome)
        ceiling = alignment.noise_ceiling(sample, TargetPolicy(outcome)).cosine.low
        figures.append([fitted.accuracy, held_out.accuracy, held_out.auc, ceiling])
    means = np.mean(figures, axis=0)
    assert encoding.features.shape[1] == 61
    assert np.all(means > [0.73, 0.68, 0.74, 0.55]), means
    assert np.all(means < [0.78, 0.73, 0.80, 0.71]), means


@pytest.mark.parametrize(
    ("theirs", "own", "minimum"), [([1.5], [0.0], 0.5), ([1.0, 0.0], [0.7, 0.4], 0.7 / np.hypot(0.7, 0.4))]
)
def test_with_few_cues_chance_does_not_clear_a_minimum(theirs, own, minimum):
    rng, cleared = np.random.default_rng(0), []
    for _ in range(100):
        sample = FittedCases(features := rng.normal(size=(100, len(own))))
        policies = (sample.policy(decide(rng, features @ weights)) for weights in (theirs, own))
        cleared.append(alignment.scores(sample, *policies).cosine.interval.low > minimum)
    assert np.mean(cleared) <= 0.05
