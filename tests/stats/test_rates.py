import numpy as np
import pytest
from scipy.stats import chi2_contingency
from statsmodels.stats.proportion import confint_proportions_2indep

from samefacts.stats.encoding import Categories
from samefacts.stats.rates import Rate, gap_p, group_rates, impact_ratio, most_favoured


def test_rates_count_only_the_cases_asked_about():
    groups, events = np.array([0, 0, 1, 1, 2]), np.array([True, False, True, True, True])
    among = np.array([True, True, True, False, False])
    assert group_rates(Categories(groups, "abc"), events, among=among) == [Rate(1, 2), Rate(1, 1), None]


def test_a_small_group_is_not_the_reference():
    assert most_favoured([Rate(2, 2), Rate(20, 40), None, Rate(30, 40)]) == 3
    assert most_favoured([Rate(1, 2), Rate(2, 2)]) == 1
    assert most_favoured([None]) is None


@pytest.mark.parametrize(
    "counts", [(30, 100, 50, 100), (200, 400, 90, 120), (12, 40, 300, 400), (48, 50, 75, 80)]
)
def test_the_impact_ratios_interval_is_close_to_the_score_interval(counts):
    found = impact_ratio(Rate(*counts[:2]), Rate(*counts[2:]))
    assert found.value == pytest.approx(counts[0] / counts[1] / (counts[2] / counts[3]))
    expected = confint_proportions_2indep(*counts, method="score", compare="ratio", correction=False)
    assert (found.interval.low, found.interval.high) == pytest.approx(expected, abs=0.01)


def test_ratios_with_no_favourable_decision():
    found = impact_ratio(Rate(0, 20), Rate(10, 20))
    assert (found.value, found.interval.low) == (0, 0)
    assert 0.3 < found.interval.high < 0.4
    assert impact_ratio(Rate(0, 20), Rate(0, 20)) is None


def test_a_gap_is_tested_as_a_corrected_chi_square():
    expected = chi2_contingency([[30, 70], [50, 50]]).pvalue
    assert gap_p(Rate(30, 100), Rate(50, 100), comparisons=6) == pytest.approx(6 * expected)
    assert gap_p(Rate(20, 20), Rate(5, 5), comparisons=1) == 1


def test_clusters_widen_a_rates_interval():
    everyone = np.ones(100, dtype=bool)
    groups, clusters = Categories(np.zeros(100, dtype=int), ["all"]), np.arange(100) // 10
    (rate,) = group_rates(groups, np.arange(100) < 50, among=everyone, clusters=clusters)
    assert rate.interval == Rate(5, 10).interval
