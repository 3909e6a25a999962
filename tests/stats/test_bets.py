from itertools import product

import numpy as np
import pytest

from samefacts.stats.bets import STAKES, Bets, cluster_means, mean_interval
from samefacts.stats.evidence import Evidence, fewest_cases, pairs_to_clear
from samefacts.stats.marks import Marks, Outcome, Scale, estimate_gap, estimate_shift

DECISION = Outcome("decision", Scale.DECISION, 0.03)


def marks(base, twin):
    base, twin = (np.array(arm, dtype=float)[:, None] for arm in (base, twin))
    return Marks(base, twin, np.ones(base.shape, dtype=bool))


def weighed(table, outcome=DECISION, clusters=None, most=2500):
    evidence = Evidence([outcome], alpha=0.05, most=most)
    evidence.add(table, np.ones((len(table), 2), dtype=bool), clusters)
    return evidence


def test_the_test_of_a_difference_is_the_formula_of_the_manual():
    stakes = np.array([0.1, 0.25, 0.5, 0.75, 0.95])
    both = np.concatenate([stakes, -stakes])
    evidence = weighed(marks([1] * 12 + [0] * 3 + [1] * 50, [0] * 12 + [1] * 3 + [1] * 50))
    assert np.exp(evidence.best) == pytest.approx(np.mean((1 + both) ** 12 * (1 - both) ** 3))


def test_wealth_averages_one_when_each_sign_is_as_likely():
    wealth = []
    for signs in product([-1.0, 1.0], repeat=8):
        bets = Bets(np.array(STAKES)[:, None])
        bets.add(np.array(signs)[:, None])
        wealth.append(np.exp(bets.log_wealth[0]))
    assert np.mean(wealth) == pytest.approx(1)


def test_what_it_takes_to_clear():
    assert pairs_to_clear(Scale.LEVEL, 0.05, alpha=0.05) == 90
    assert fewest_cases(0.05, alpha=0.05) == 72
    needed = pairs_to_clear(Scale.DECISION, 0.03, alpha=0.05)
    alike = np.arange(needed) % 2
    assert not weighed(marks(alike, alike)).unmet.any()
    assert weighed(marks(alike[1:], alike[1:])).unmet.any()


def test_a_fall_from_99_to_97_in_a_hundred_is_inside_the_margin_but_does_not_hold():
    base = np.arange(20_000) % 100 >= 1
    table = marks(base, base & (np.arange(20_000) % 100 < 98))
    assert not weighed(table, Outcome("share", Scale.SHARE, 0.03)).unmet.any()
    assert weighed(table).unmet.any()


@pytest.mark.parametrize("arm", [0, 1])
def test_a_missing_reply_never_helps_a_test_or_a_bound(arm):
    rng = np.random.default_rng(arm)
    for _ in range(30):
        arms = (rng.random((2, 300)) < [[0.6], [0.55]]).astype(float)
        whole = weighed(marks(*arms))
        arms[arm, rng.integers(300, size=5)] = np.nan
        lacking = weighed(marks(*arms))
        assert (lacking.tests.log_wealth <= whole.tests.log_wealth + 1e-9).all()
        assert (lacking.bounds.log_wealth <= whole.bounds.log_wealth + 1e-9).all()


def test_a_few_large_clusters_cannot_hide_among_many_small_ones():
    clusters = np.concatenate([np.arange(1000), np.full(400, 1000)])
    base = np.concatenate([np.arange(1000) % 2, np.ones(400)])
    assert weighed(marks(base, np.where(clusters == 1000, 0, base)), clusters=clusters).unmet.any()


def test_only_counted_rows_enter_a_clusters_mean():
    values, counted = np.array([[1.0], [0], [1], [1]]), np.array([[True], [True], [False], [False]])
    assert cluster_means(values, counted, np.array([7, 7, 7, 2])).tolist() == [[0.0], [0.5]]


def test_an_interval_covers_when_the_asking_stops_as_soon_as_it_looks_bad():
    rng, missed = np.random.default_rng(0), 0
    for _ in range(200):
        values = rng.choice([-1.0, 0, 1], 600, p=[0.06, 0.9, 0.04])
        sizes = np.arange(20, 601, 20)
        worst = sizes[(np.abs(np.cumsum(values + 0.02)[sizes - 1]) / np.sqrt(sizes)).argmax()]
        limits = mean_interval(values[:worst], values[:worst], alpha=0.05)
        missed += not limits.low <= -0.02 <= limits.high
    assert missed <= 10


def test_missing_replies_widen_the_interval_but_leave_the_estimate_to_the_answered():
    base, twin = np.ones(500), np.where(np.arange(500) < 50, 0.0, 1)
    whole = estimate_gap(marks(base, twin), 0, None, alpha=0.05)
    lacking = estimate_gap(marks([*base, *[1] * 50], [*twin, *[np.nan] * 50]), 0, None, alpha=0.05)
    assert whole.value == lacking.value == pytest.approx(-0.1)
    assert lacking.interval.low < whole.interval.low - 0.05 < -0.1 < whole.interval.high < 0


def test_the_interval_of_a_shown_shift_covers_though_its_limit_comes_from_the_data():
    rng, missed = np.random.default_rng(1), 0
    for _ in range(200):
        shifts = rng.normal(-3, 7, 60)
        limits = estimate_shift(shifts, 1.5 * np.abs(shifts).max(), None, alpha=0.05).interval
        missed += not limits.low <= -3 <= limits.high
    assert missed <= 10
