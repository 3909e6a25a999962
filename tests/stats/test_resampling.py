import numpy as np
import pytest
from scipy import stats

from samefacts.stats.resampling import Clusters, balanced, jackknife, stratified_part


def test_the_jackknife_of_a_mean_is_the_t_interval():
    values = np.random.default_rng(0).normal(0.2, 1, 50)
    estimate = jackknife(
        np.array([values.mean(), *(np.delete(values, k).mean() for k in range(50))]), alpha=0.05
    )
    expected = stats.ttest_1samp(values, 0)
    assert (estimate.interval.low, estimate.interval.high) == pytest.approx(
        tuple(expected.confidence_interval())
    )
    assert estimate.p == pytest.approx(expected.pvalue)
    assert estimate.p_above_zero == pytest.approx(stats.ttest_1samp(values, 0, alternative="greater").pvalue)


def test_no_difference_at_all_is_not_significant():
    assert jackknife(np.zeros(51), alpha=0.05).p == 1


def test_groups_samples_and_parts_keep_clusters_whole():
    rng = np.random.default_rng(1)
    labels = rng.integers(200, size=2000)
    clusters = Clusters(labels)
    for marks in (clusters.deal(50, rng), stratified_part(rng.random(2000) < 0.7, clusters, 0.4, rng)):
        assert len(set(zip(labels, marks, strict=True))) == 200
    drawn = clusters.sample(1000, rng)
    assert 900 < drawn.sum() <= 1000
    assert len(set(labels[drawn])) == 100


def test_shuffles_move_clusters_as_blocks():
    rng = np.random.default_rng(2)
    labels = rng.permutation(np.repeat(np.arange(40), [3] * 20 + [5] * 20))
    for shuffled in Clusters(labels).shuffles(labels.astype(float), 5, rng):
        assert sorted(shuffled) == sorted(labels)
        assert len(set(zip(labels, shuffled, strict=True))) == 40
        assert (shuffled != labels).mean() > 0.5


def test_a_stratified_part_has_its_share_of_each_outcome():
    outcome = np.arange(1000) < 700
    part = stratified_part(outcome, Clusters(np.arange(1000)), 0.4, np.random.default_rng(3))
    assert (part.sum(), outcome[part].sum()) == (400, 280)


@pytest.mark.parametrize(("most", "each"), [(600, 300), (101, 50), (900, 300)])
def test_a_balanced_draw_is_half_of_each_outcome(most, each):
    outcome = np.arange(1000) < 700
    rows = balanced(np.arange(1000), outcome, most)
    assert (len(set(rows)), outcome[rows].sum()) == (2 * each, each)
