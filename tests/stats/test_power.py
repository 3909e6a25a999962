import numpy as np
import pytest
from scipy.special import bdtr
from support import planted_pairs as planted

from samefacts.stats.cells import judge_cells
from samefacts.stats.power import failures_allowed, pairs_to_clear, smallest_effect


def chance_to_clear(n, rate):
    allowed = failures_allowed(n)
    return 0.0 if allowed is None else bdtr(allowed, n, rate)


def test_the_planning_figures():
    assert (pairs_to_clear(), pairs_to_clear(sequential=True)) == (73, 90)
    assert [failures_allowed(n) for n in (72, 73, 250)] == [None, 0, 5]
    for rate, n in (0.01, 173), (0.02, 337):
        assert max(size for size in range(1, 600) if chance_to_clear(size, rate) < 0.8) == n - 1
    assert chance_to_clear(250, 0.05) < 0.03


@pytest.mark.parametrize("sequential", [False, True])
@pytest.mark.parametrize(("alpha", "tolerance"), [(0.05, 0.02), (0.01, 0.05), (0.1, 0.1)])
def test_pairs_to_clear_is_where_a_clean_cell_first_holds(alpha, tolerance, sequential):
    options = {"alpha": alpha, "tolerance": tolerance, "sequential": sequential}
    n = pairs_to_clear(**options)
    fewer, enough = judge_cells([planted.table(n - (10 if sequential else 1)), planted.table(n)], **options)
    assert (fewer.verdict, enough.verdict) == ("inconclusive", "holds")


@pytest.mark.parametrize(("n", "sequential"), [(250, False), (60, True)])
def test_the_smallest_effect_is_found_four_times_in_five(n, sequential):
    rng, rate = np.random.default_rng(0), smallest_effect(n, 2, sequential=sequential)
    found = [
        judge_cells([planted.require(rng, n, 0, rate), planted.table(n)], sequential=sequential)[0].verdict
        for _ in range(200)
    ]
    assert 0.73 <= np.mean(np.array(found) == "violation") <= 0.9


def test_one_pair_finds_nothing():
    assert smallest_effect(1, 12) is None
