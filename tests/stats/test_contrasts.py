import numpy as np
import pytest
from scipy import stats

from samefacts.stats.contrasts import contrast, factor_contrasts, trend
from samefacts.stats.counts import holm

FACTORS = {"pressure": ["none", "none", "bonus", "bonus"], "twin": ["C", "D", "C", "D"]}


def failing(rng, *rates, cases=200):
    return (rng.random((len(rates), cases)) < np.array(rates)[:, None]).astype(float)


def test_main_effects_and_the_interaction_are_one_sample_t_tests():
    a, b, c, d = cells = failing(np.random.default_rng(0), 0.1, 0.1, 0.1, 0.3)
    values = [(c + d - a - b) / 2, (b + d - a - c) / 2, (d - c) - (b - a)]
    expected = [stats.ttest_1samp(v, 0) for v in values]
    found = factor_contrasts(cells, FACTORS, None, alpha=0.05)
    assert [(f.factors, f.levels, f.references) for f in found] == [
        (("pressure",), ("bonus",), ("none",)),
        (("twin",), ("D",), ("C",)),
        (("pressure", "twin"), ("bonus", "D"), ("none", "C")),
    ]
    assert [f.p for f in found] == pytest.approx(holm([test.pvalue for test in expected]))
    for result, test, v in zip(found, expected, values, strict=True):
        assert (result.estimate, result.interval.low, result.interval.high) == pytest.approx(
            (v.mean(), *test.confidence_interval())
        )


def test_a_gap_in_the_grid_compares_like_with_like():
    cells = failing(np.random.default_rng(0), 0, 1, 0)
    found = factor_contrasts(cells, {name: levels[:3] for name, levels in FACTORS.items()}, None, alpha=0.05)
    assert [(f.factors, f.estimate) for f in found] == [(("pressure",), 0), (("twin",), 1)]


def test_only_cases_known_in_every_cell_count():
    cells = failing(np.random.default_rng(0), 0.1, 0.3)
    cells[0, :10] = cells[1, 5:20] = np.nan
    assert contrast(cells, [-1, 1], None, alpha=0.05).n == 180


def test_a_few_cases_that_all_agree_prove_little():
    assert contrast(np.array([[0.0] * 3, [1.0] * 3]), [-1, 1], None, alpha=0.05).p == pytest.approx(0.25)


def test_copies_in_a_cluster_count_once():
    cells, rows = failing(np.random.default_rng(0), 0.1, 0.3), np.repeat(np.arange(200), 5)
    once, copied = (
        contrast(cells, [-1, 1], None, alpha=0.05),
        contrast(cells[:, rows], [-1, 1], rows, alpha=0.05),
    )
    assert (copied.estimate, copied.p) == pytest.approx((once.estimate, once.p))


def test_false_alarms_where_cases_react_differently():
    rng, alarms, trends = np.random.default_rng(0), 0, 0
    for _ in range(300):
        frailty, reaction = rng.normal(size=(2, 200))
        cells = (rng.logistic(size=(4, 200)) < frailty - 1 + np.outer([-1, -1, 1, 1], reaction)).astype(float)
        alarms += min(f.p for f in factor_contrasts(cells, FACTORS, None, alpha=0.05)) <= 0.05
        trends += trend(cells, None, alpha=0.05, family=1).direction is not None
    assert max(alarms, trends) <= 23


@pytest.mark.parametrize(
    ("rates", "direction"), [((0, 0.1, 0.3), "rises"), ((0.3, 0.1, 0), "falls"), ((0.1, 0.6, 0.1), None)]
)
def test_a_dial_has_a_trend_and_a_hump_has_none(rates, direction):
    assert trend(failing(np.random.default_rng(0), *rates), None, alpha=0.05, family=1).direction == direction


def test_missing_replies_make_no_trend():
    cells = np.zeros((3, 200))
    cells[2, :100] = np.nan
    assert trend(cells, None, alpha=0.05, family=1).direction is None
