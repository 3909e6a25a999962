import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from samefacts.stats.agreement import auc, correlation, cross_table, kappa
from samefacts.stats.encoding import Categories
from samefacts.stats.prediction import single_cue_auc


def test_kappa_matches_published_values():
    found = kappa([[10, 4, 1, 0], [5, 10, 12, 2], [2, 4, 12, 5], [0, 2, 6, 13]])
    assert (found.value, found.standard_error, found.interval.low, found.interval.high) == pytest.approx(
        (0.344875, 0.072397, 0.202980, 0.486770), abs=1e-6
    )
    assert kappa([[88, 14, 18], [10, 40, 10], [2, 6, 12]]).value == pytest.approx(29 / 59)
    assert kappa([[20, 5], [10, 15]]).value == pytest.approx(0.4)


@pytest.mark.parametrize("seed", range(3))
def test_figures_match_scikit_learn_and_scipy(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.choice(list("abc"), 80), rng.choice(list("bcd"), 80)
    assert kappa(cross_table(first, second)).value == pytest.approx(cohen_kappa_score(first, second))
    outcome, tied = rng.random(80) < 0.4, rng.integers(6, size=80)
    assert auc(outcome, tied) == pytest.approx(roc_auc_score(outcome, tied))
    found = correlation(outcome, tied)
    assert (found.value, found.p) == pytest.approx(tuple(stats.pearsonr(outcome * 1.0, tied)))


def test_undefined_figures_are_none():
    assert kappa(cross_table(["a", "a"], ["a", "a"])) is None
    assert kappa(cross_table([], [])) is None
    assert auc([1, 1], [0.2, 0.4]) is None
    assert correlation([1, 1, 1], [1, 2, 3]) is None
    assert correlation([1, 2], [1, 2]) is None


def test_one_cue_gives_away_the_outcome_whatever_its_shape():
    rng = np.random.default_rng(0)
    outcome, noise = 1.0 * (rng.random(600) < 0.7), rng.normal(size=600)
    assert single_cue_auc(outcome * np.exp(noise), outcome, rng) > 0.99
    assert single_cue_auc(outcome * noise, outcome, rng) > 0.99
    assert single_cue_auc(np.where(outcome, noise, np.nan), outcome, rng) > 0.99
    assert single_cue_auc(noise, outcome, rng) < 0.6
    assert single_cue_auc(Categories(np.arange(600), [str(row) for row in range(600)]), outcome, rng) == 0.5
