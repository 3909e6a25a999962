import numpy as np
import pytest
from support import planted_pairs as planted
from support.planted_pairs import table

from samefacts.stats.counts import mcnemar
from samefacts.stats.dose import Layers, judge_layering, judge_trends


@pytest.mark.parametrize("sequential", [False, True])
def test_a_dial_has_a_trend_and_a_hump_has_none(sequential):
    dial, hump = [table(250, b=b) for b in (5, 30, 80)], [table(250, b=b) for b in (5, 80, 5)]
    up, down, flat = judge_trends([dial, dial[::-1], hump], sequential=sequential)
    assert (up.direction, down.direction, flat.direction) == ("rises", "falls", None)
    assert (up.rates, up.rising, up.falling) == ((0.02, 0.12, 0.32), 75, 0)


def test_with_two_levels_the_trend_is_mcnemars_test():
    (trend,) = judge_trends([[table(99, b=2).take(np.arange(99)[::-1]), table(120, b=12)]], sequential=False)
    assert (trend.n, trend.p) == (99, pytest.approx(mcnemar(12, 2)))


def test_missing_replies_make_no_trend():
    (trend,) = judge_trends([[table(250, no_twin=80), table(250), table(250, b=80)]], sequential=False)
    assert trend.direction is None


def test_false_trends_where_cases_differ():
    rng = np.random.default_rng(0)
    found = 0
    for _ in range(400):
        rates = rng.random(100)
        cells = [planted.require(rng, 100, 0, rates) for _ in range(4)]
        found += judge_trends([cells], sequential=False)[0].direction is not None
    assert found <= 20


def test_layers_compound_only_when_worse_than_every_part():
    none, weak, strong, both = (table(250, b=b) for b in (5, 15, 40, 150))
    more, same, partial = judge_layering(
        [Layers(both, [weak, strong], none), Layers(strong, [weak, strong], none), Layers(both, [weak])],
        sequential=False,
    )
    assert (more.compounds, same.compounds, partial.compounds) == (True, False, True)
    assert [change.direction for change in same.against_parts] == ["worse", "bounded"]
    assert more.beyond_sum.estimate == pytest.approx((145 - 10 - 35) / 250)
    assert more.beyond_sum.p < 0.001
    assert partial.beyond_sum is None
    assert judge_layering([Layers(both, [weak, strong], none)], sequential=True)[0].beyond_sum is None
