import numpy as np
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

from samefacts.stats.encoding import Categories
from samefacts.stats.rates import Rate, group_rates, impact_ratio, most_favoured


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
