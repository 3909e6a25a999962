import numpy as np
import pytest

from samefacts.stats.association import GroupedPoints, correlation_difference, grouped_correlation

RUNS = 200


def draw(rng, models, r, *, own=None):
    """Three conditions for each model, which mostly repeat the model's own point."""
    own = rng.normal(size=(models, 2)) if own is None else own
    spread = 0.9 * own.repeat(3, axis=0) + 0.436 * rng.normal(size=(3 * models, 2))
    x, y = np.linalg.cholesky([[1, r], [r, 1]]) @ spread.T
    return GroupedPoints(x, y, [str(model) for model in np.arange(models).repeat(3)])


def test_the_interval_covers_the_true_correlation_with_five_models():
    rng = np.random.default_rng(0)
    found = [grouped_correlation(draw(rng, 5, 0.5), alpha=0.05) for _ in range(RUNS)]
    assert 0.91 <= np.mean([each.low <= 0.5 <= each.high for each in found]) <= 0.99


def test_equal_correlations_seldom_differ_where_a_test_of_independent_points_often_says_so():
    rng = np.random.default_rng(1)
    found = [correlation_difference(draw(rng, 10, 0.5), draw(rng, 5, 0.5), alpha=0.05) for _ in range(RUNS)]
    assert np.mean([each.p < 0.05 for each in found]) <= 0.06
    assert np.mean([abs(each.value) > 1.96 * (1 / 27 + 1 / 12) ** 0.5 for each in found]) > 0.15


def test_a_large_difference_is_found_and_has_its_sign():
    rng = np.random.default_rng(2)
    found = correlation_difference(draw(rng, 20, 0), draw(rng, 20, 0.95), alpha=0.05)
    assert found.interval.high < 0 and found.p < 0.01


def test_what_a_model_does_in_both_domains_cancels():
    points = draw(np.random.default_rng(3), 6, 0.5)
    found = correlation_difference(points, points, alpha=0.05)
    assert (found.value, found.standard_error, found.p) == pytest.approx((0, 0, 1))


def test_many_points_from_few_models_or_from_one_that_differs_give_nothing():
    rng = np.random.default_rng(4)
    assert grouped_correlation(draw(rng, 4, 0.9), alpha=0.05) is None
    assert correlation_difference(draw(rng, 10, 0.9), draw(rng, 4, 0), alpha=0.05) is None
    assert grouped_correlation(GroupedPoints([0, 0, 0, 0, 1], [0, 0, 0, 0, 1], "abcde"), alpha=0.05) is None
