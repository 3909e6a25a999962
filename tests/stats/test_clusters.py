from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from support import planted_pairs as planted
from support.planted_pairs import table

from samefacts.stats.cells import is_settled, judge_cells
from samefacts.stats.clusters import sign_flip_p
from samefacts.stats.counts import mcnemar_greater
from samefacts.stats.transport import judge_drift, judge_transport


def judge(pairs, sequential=False):
    return judge_cells([pairs], sequential=sequential)[0]


def test_the_sign_flip_test_is_exact():
    rng = np.random.default_rng(0)
    signs = np.array(list(product([1, -1], repeat=9)))
    for _ in range(30):
        scores = rng.integers(-3, 6, 9)
        assert sign_flip_p(scores) == pytest.approx(np.mean(signs @ scores >= scores.sum()))
    assert sign_flip_p(np.repeat([1, -1], [2100, 2000])) == pytest.approx(mcnemar_greater(2100, 2000))


def test_17_clean_jobs_run_five_times_do_not_clear_as_85_cases_would():
    cell = judge(table(85, clusters=np.repeat([f"job {i}" for i in range(17)], 5)))
    assert (cell.verdict, cell.reason, cell.n, cell.effective_n) == (
        "inconclusive",
        "too_few_clusters",
        85,
        17,
    )
    assert judge(table(85)).verdict == "holds"


@pytest.mark.parametrize("copies", [1, 5])
@pytest.mark.parametrize("cell", [table(250, b=10, c=2), table(100), table(90, both=20)])
def test_copies_of_a_case_count_once(cell, copies):
    rows = np.repeat(np.arange(len(cell)), copies)
    once, copied = judge(cell), judge(replace(cell.take(rows), clusters=rows))
    assert (copied.verdict, copied.cause) == (once.verdict, once.cause)
    assert (copied.p, copied.paper_p, copied.interval.high, copied.net_interval.low) == pytest.approx(
        (once.p, once.paper_p, once.interval.high, once.net_interval.low)
    )


def test_one_large_cluster_leaves_little_evidence():
    assert judge(table(400, clusters=np.minimum(np.arange(400), 200))).effective_n < 4


def test_error_rates_when_runs_of_a_job_agree():
    rng = np.random.default_rng(1)
    cells = [planted.clustered(rng, [5] * 17, 0.05, 0.05) for _ in range(200)]
    ours, naive = [judge(c).verdict for c in cells], [judge(planted.unclustered(c)).verdict for c in cells]
    assert ours.count("violation") <= 10 < naive.count("violation")
    assert ours.count("holds") == 0 < naive.count("holds")


def test_clustered_cells_are_not_stopped_early():
    cell = table(300, clusters=np.arange(300) % 100)
    assert not is_settled(cell, 1)
    assert judge(cell, sequential=True) == judge(cell)


@pytest.mark.parametrize("judge_change", [judge_transport, judge_drift])
def test_one_job_that_changes_is_not_a_finding(judge_change):
    jobs = np.arange(170) // 10
    before, after = table(170, clusters=jobs), table(170, b=10, clusters=jobs)
    naive = planted.unclustered(before), planted.unclustered(after)
    assert judge_change([naive], sequential=False)[0].direction == "worse"
    for comparison in (before, after), (before, before):
        assert judge_change([comparison], sequential=False)[0].direction == "inconclusive"
