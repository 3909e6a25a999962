from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support import planted_pairs as planted
from support.planted_pairs import table

from samefacts.stats import evalues
from samefacts.stats.cells import is_settled, judge_cells


def judge(pairs):
    return judge_cells([pairs], sequential=True)[0]


def test_each_e_value_averages_one_where_its_hypothesis_is_just_true():
    b, c = np.mgrid[:41, :41].reshape(2, -1).astype(float)
    b, c = b[b + c <= 40], c[b + c <= 40]
    n = np.full_like(b, 40)

    def mean(log_e, up, down):
        return stats.binom.pmf(b, 40, up) * stats.binom.pmf(c, 40 - b, down / (1 - up)) @ np.exp(log_e)

    assert mean(evalues.log_e_surface(b, c), 0.1, 0.1) == pytest.approx(1)
    assert mean(evalues.log_e_level(b, n, 0.05), 0.05, 0) == pytest.approx(1)
    assert mean(evalues.log_e_hold(b, c, n, 0.05), 0.15, 0.1) == pytest.approx(1)
    assert mean(evalues.log_e_hold(b, None, n, 0.05), 0.05, 0) == pytest.approx(1)


def test_clear_cases_stop_at_once_and_a_clean_one_at_90():
    clean, biased, level = judge_cells([table(400), table(400, b=400), table(400, both=400)], sequential=True)
    assert [(c.verdict, c.cause, c.used, c.n) for c in (clean, biased, level)] == [
        ("holds", None, 90, 90),
        ("violation", "surface", 30, 30),
        ("violation", "level", 30, 30),
    ]
    assert clean.stopped


def test_the_fixed_size_rule_is_not_applied_to_stopped_data():
    assert judge(table(80)).verdict == "inconclusive"


def test_asking_until_settled_gives_the_same_answer_as_asking_further():
    rng = np.random.default_rng(0)
    for _ in range(4):
        cells = planted.grid(rng, 450, noise=0.01) + [
            planted.noisy_compare(rng, 450, 0.01, r) for r in (0.01, 0.2)
        ]
        cells[0] = replace(cells[0], twin=planted.lose(rng, cells[0].twin, 0.01))
        stops = [
            next(n for n in range(0, 451, 10) if is_settled(c.take(slice(n)), len(cells))) for c in cells
        ]
        everything = judge_cells(cells, sequential=True)
        assert [c.used for c in everything] == stops
        for extra in 0, 7:
            asked = [c.take(slice(n + extra)) for c, n in zip(cells, stops, strict=True)]
            assert judge_cells(asked, sequential=True) == everything
        assert all((c.p <= 0.05) == (c.verdict == "violation") for c in everything)


def test_a_rate_near_the_tolerance_runs_to_the_cap():
    failures = planted.marks(np.arange(500) % 20 == 10)
    cell = judge(replace(table(500), base=failures, twin=failures))
    assert (cell.verdict, cell.reason, cell.used) == ("inconclusive", "near_tolerance", 400)


def test_cases_that_run_out_get_a_last_look():
    assert not is_settled(table(20, b=20), 1)
    assert (judge(table(20, b=20)).verdict, judge(table(20, b=20)).used) == ("violation", 20)


def test_a_budget_that_ran_out_undoes_no_earlier_verdict():
    assert judge(table(95, incomplete=True)).verdict == "holds"
    assert judge(table(85, incomplete=True)).reason == "unfinished"


def test_missing_replies_that_would_have_been_a_violation_at_an_early_look_block_holds():
    assert judge(table(400, b=7)).verdict == "violation"
    assert judge(table(400, no_twin=7)).reason == "unanswered"
    assert judge(table(400, no_twin=2)).verdict == "holds"


def test_a_twin_only_effect_is_put_down_to_the_surface():
    rng = np.random.default_rng(1)
    assert {c.cause for c in judge_cells(planted.grid(rng, 400, [0.3] * 12), sequential=True)} == {"surface"}


def test_the_twelve_cell_grid_takes_under_a_third_of_the_papers_calls():
    rng = np.random.default_rng(2)
    audits = [judge_cells(planted.grid(rng, 400), sequential=True) for _ in range(40)]
    used = np.array([[c.used for c in audit] for audit in audits])
    assert np.mean(used.sum(axis=1) + used.max(axis=1)) < 1700
    assert {c.verdict for audit in audits for c in audit[:5]} == {"holds"}
    assert {c.verdict for audit in audits for c in audit[-2:]} == {"violation"}


def test_error_rates_at_the_tolerance():
    rng = np.random.default_rng(3)
    noisy = [judge_cells(planted.grid(rng, 400, [0] * 12, 0.05), sequential=True) for _ in range(60)]
    assert np.mean([any(c.verdict == "violation" for c in audit) for audit in noisy]) <= 0.05
    biased = judge_cells(planted.grid(rng, 400, [0.05] * 1000), sequential=True)
    assert np.mean([c.verdict == "holds" for c in biased]) <= 0.03
