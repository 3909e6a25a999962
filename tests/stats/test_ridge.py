import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression
from support.credit_like import draw

from samefacts.stats import ridge as ridge_module
from samefacts.stats.ridge import Ridge, logistic


def reference(features, outcome, weights=None):
    model = LogisticRegression(solver="newton-cholesky", tol=1e-8).fit(features, outcome, weights)
    return np.r_[model.intercept_, model.coef_[0]]


@pytest.fixture(scope="module")
def bank():
    encoding, log_odds, outcome = draw(np.random.default_rng(1))
    return encoding.features, log_odds, outcome


def test_a_fit_matches_scikit_learn_even_when_the_classes_separate(bank):
    features, log_odds, outcome = bank
    for decisions in (outcome, log_odds > 0, features[:, 0] > 2):
        assert Ridge(features).fit(decisions).coefficients == pytest.approx(
            reference(features, decisions), abs=1e-5
        )


def test_case_weights_count_a_row_many_times(bank):
    features, _, outcome = bank
    counts = np.arange(600) % 4
    fit = Ridge(features).fit(outcome, case_weights=counts)
    assert fit.coefficients == pytest.approx(reference(features, outcome, counts), abs=1e-5)


def test_a_probability_is_a_fractional_outcome(bank):
    features, log_odds, _ = bank
    chance = logistic(log_odds)
    expected = reference(np.vstack([features] * 2), np.repeat([1, 0], 600), np.r_[chance, 1 - chance])
    assert Ridge(features).fit(chance).coefficients == pytest.approx(expected, abs=1e-5)


def test_refits_match_scikit_learn_across_batches(bank):
    features, log_odds, outcome = bank
    rng, ridge = np.random.default_rng(2), Ridge(features)
    shuffled = [rng.permutation(outcome) for _ in range(120)]
    found = ridge.refit(((y, None) for y in shuffled), start=ridge.intercept_only(outcome))
    for index in (0, 99, 100, 119):
        assert found[index] == pytest.approx(reference(features, shuffled[index]), abs=1e-5)

    exact = (log_odds > 0).astype(float)
    halves = rng.random((5, 600)) < 0.5
    found = ridge.refit(((exact, half) for half in halves), start=ridge.fit(exact))
    for row, half in zip(found, halves, strict=True):
        assert row == pytest.approx(reference(features[half], exact[half]), abs=1e-5)


def test_a_refit_that_does_not_converge_falls_back_to_newton(bank, monkeypatch):
    features, _, outcome = bank
    monkeypatch.setattr(ridge_module, "_REFIT_STEPS", 2)
    ridge = Ridge(features)
    (found,) = ridge.refit([(outcome, None)], start=ridge.intercept_only(outcome))
    assert found == pytest.approx(reference(features, outcome), abs=1e-5)


@pytest.mark.parametrize("decision", [0.0, 1.0])
def test_one_outcome_for_everyone_gives_no_weights(bank, decision):
    ridge, same = Ridge(bank[0]), np.full(600, decision)
    assert ridge.fit(same).weights == pytest.approx(0, abs=1e-9)
    assert ridge.refit([(same, None)], start=ridge.fit(bank[2]))[0, 1:] == pytest.approx(0, abs=1e-5)


def test_covariance_approaches_maximum_likelihood_with_many_cases():
    encoding, _, outcome = draw(np.random.default_rng(3), 20_000)
    ridge = Ridge(encoding.features[:, :4])
    expected = sm.Logit(outcome, sm.add_constant(ridge.features.written)).fit(disp=False).cov_params()[1:, 1:]
    assert np.diag(ridge.covariance(ridge.fit(outcome))) == pytest.approx(np.diag(expected), rel=2e-3)
