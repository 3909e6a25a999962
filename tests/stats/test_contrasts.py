from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support import planted_pairs as planted
from support.planted_pairs import table

from samefacts.stats.contrasts import contrast, factor_contrasts
from samefacts.stats.counts import holm

FACTORS = {"pressure": ["none", "none", "bonus", "bonus"], "twin": ["C", "D", "C", "D"]}


def test_main_effects_and_the_interaction_are_one_sample_t_tests():
    rng = np.random.default_rng(0)
    cells = [planted.require(rng, 200, 0, rate) for rate in (0.1, 0.1, 0.1, 0.3)]
    a, b, c, d = (cell.twin.astype(float) for cell in cells)
    values = [(c + d - a - b) / 2, (b + d - a - c) / 2, (d - c) - (b - a)]
    expected = [stats.ttest_1samp(v, 0) for v in values]
    found = factor_contrasts(cells, FACTORS)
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
    cells = [table(100), table(100, b=90), table(100)]
    pressure, twin = factor_contrasts(cells, {name: levels[:3] for name, levels in FACTORS.items()})
    assert (pressure.estimate, pressure.p, twin.estimate) == (0, 1, 0.9)


def test_only_cases_known_in_every_cell_count():
    assert contrast([table(100, no_twin=10), table(80, b=30)], [-1, 1]).n == 70
    assert contrast([table(5, no_twin=5), table(5)], [-1, 1]).p == 1


def test_a_few_cases_that_all_agree_prove_little():
    assert contrast([table(3), table(3, b=3)], [-1, 1]).p == 0.25
    nothing = contrast([table(20), table(20)], [-1, 1])
    assert (nothing.p, nothing.interval.high) == (1, pytest.approx(0.161125, abs=1e-6))


def test_copies_in_a_cluster_count_once():
    cells, rows = [table(40, b=3), table(40, b=9)], np.repeat(np.arange(40), 5)
    copied = [replace(cell.take(rows), clusters=rows) for cell in cells]
    assert contrast(copied, [-1, 1]).p == pytest.approx(contrast(cells, [-1, 1]).p)


@pytest.mark.parametrize("empty_cells", [False, True])
def test_false_alarms_where_cases_react_differently(empty_cells):
    rng, alarms = np.random.default_rng(1), 0
    for _ in range(1000):
        leaning = rng.random(250) < 0.5
        cells = [planted.require(rng, 250, 0, np.where(leaning == side, 0.6, 0.02)) for side in (0, 0, 1, 1)]
        if empty_cells:
            cells[1] = cells[3] = table(250)
        alarms += contrast(cells, [-0.5, -0.5, 0.5, 0.5]).p <= 0.05
    assert 35 <= alarms <= 65
