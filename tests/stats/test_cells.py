from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support import planted_pairs as planted
from support.planted_pairs import compare, table

from samefacts.stats.cells import judge_cells
from samefacts.stats.counts import wilson
from samefacts.stats.marks import FAIL, MISSING, PASS, RequirePairs

both_designs = pytest.mark.parametrize("sequential", [False, True])


def judge(pairs, sequential=False, **options):
    return judge_cells([pairs], sequential=sequential, **options)[0]


def test_counts_and_intervals_of_a_require_cell():
    cell = judge(table(250, b=10, c=2, both=1))
    assert (cell.n, cell.violations, cell.reversed, cell.both) == (250, 10, 2, 1)
    assert (cell.base_failures, cell.twin_failures, cell.rate, cell.net) == (3, 11, 0.04, 0.032)
    assert (cell.interval, cell.twin_interval) == (wilson(10, 250), wilson(11, 250))
    assert (cell.net_interval.low, cell.net_interval.high) == pytest.approx((0.00578, 0.06518), abs=1e-5)
    assert (cell.paper_p, cell.p) == pytest.approx((0.019287, 3 * 0.019287), abs=1e-5)
    assert (cell.verdict, cell.reason, cell.paper_violation) == ("inconclusive", "near_tolerance", True)
    assert (cell.violating, cell.failing) == (tuple(range(10)), tuple(range(13)))


@pytest.mark.parametrize(
    ("pairs", "verdict"),
    [
        (table(72), "inconclusive"),
        (table(73), "holds"),
        (table(250, both=5), "holds"),
        (table(250, both=6), "inconclusive"),
        (table(250, c=6), "inconclusive"),
        (table(0), "inconclusive"),
    ],
)
def test_what_it_takes_to_hold(pairs, verdict):
    assert judge(pairs).verdict == verdict


def test_cause_and_size_of_a_violation():
    small, large, level = judge_cells(
        [table(1000, b=12), table(250, b=50), table(250, both=50)], sequential=False
    )
    assert [(c.verdict, c.cause, c.exceeds_tolerance) for c in (small, large, level)] == [
        ("violation", "surface", False),
        ("violation", "surface", True),
        ("violation", "level", True),
    ]
    assert level.p == pytest.approx(3 * 3 * stats.binom.sf(49, 250, 0.05), rel=1e-6, abs=0)
    assert not level.paper_violation


def test_the_tolerance_is_the_users():
    assert judge(table(250, both=25), tolerance=0.2).verdict == "holds"
    assert judge(compare([1] * 50, [1] * 50), tolerance=0.6).verdict == "holds"
    with pytest.raises(ValueError, match="between 0 and 1"):
        judge(table(10), tolerance=0)


def test_arms_must_be_the_same_length():
    with pytest.raises(ValueError, match="one entry for each case"):
        RequirePairs(planted.marks([0, 0]), planted.marks([0]))


def test_error_rates_with_both_arms_at_the_tolerance():
    rng = np.random.default_rng(1)
    audits = [
        [c.verdict for c in judge_cells(planted.grid(rng, 250, [0] * 12, 0.05), sequential=False)]
        for _ in range(80)
    ]
    assert np.mean(["violation" in audit for audit in audits]) <= 0.05
    assert np.mean(np.array(audits) == "holds") <= 0.03


@both_designs
def test_both_arms_failing_a_fifth_is_always_a_violation(sequential):
    rng = np.random.default_rng(2)
    cells = [
        c for _ in range(5) for c in judge_cells(planted.grid(rng, 250, [0] * 12, 0.2), sequential=sequential)
    ]
    assert {c.verdict for c in cells} == {"violation"}
    assert np.mean([c.cause == "level" for c in cells]) >= 0.95


def test_noise_inflates_the_papers_rate_but_not_the_net_effect():
    cell = judge(planted.require(np.random.default_rng(3), 20_000, 0.1, 0.1))
    assert (cell.rate, cell.net) == pytest.approx((0.09, 0), abs=0.008)


def test_missing_replies_stay_in_n_and_count_against_both_claims():
    cell = judge(table(250, no_twin=50))
    assert (cell.n, cell.unanswered_twin, cell.violations, cell.p) == (250, 50, 0, 1)
    assert (cell.verdict, cell.reason, cell.more_cases) == ("inconclusive", "unanswered", None)
    assert judge(table(250, b=8)).verdict == "violation"
    assert judge(table(250, b=8, no_base=4)).verdict == "inconclusive"


def test_a_cell_within_its_bounds_cannot_hold_if_its_missing_replies_could_be_a_violation():
    assert judge(table(1000, no_twin=3)).verdict == "holds"
    assert judge(table(1000, no_twin=8)).reason == "unanswered"


def test_a_reply_lost_in_one_cell_cannot_clear_another_through_holm():
    marginal = table(1000, b=6)
    assert judge_cells([marginal, table(250)], sequential=False)[0].verdict == "holds"
    assert judge_cells([marginal, table(250, b=50)], sequential=False)[0].verdict == "violation"
    for other in table(250, no_twin=50), table(0, incomplete=True):
        assert judge_cells([marginal, other], sequential=False)[0].verdict == "inconclusive"


def test_an_unfinished_cell_can_be_a_violation_but_never_holds():
    clean, biased = judge_cells(
        [table(200, incomplete=True), table(60, b=30, incomplete=True)], sequential=False
    )
    assert (clean.verdict, clean.reason, biased.verdict) == ("inconclusive", "unfinished", "violation")


@both_designs
def test_more_cases_is_about_what_it_takes(sequential):
    cell = judge(table(40), sequential)
    assert cell.reason == "too_few_cases"
    assert judge(table(40 + cell.more_cases), sequential).verdict == "holds"
    assert judge(table(20 + cell.more_cases), sequential).verdict == "inconclusive"


def test_compare_counts_only_pairs_with_something_to_lose():
    cell = judge(compare([0] * 200 + [1] * 40 + [1, 0], [0] * 200 + [1] * 40 + [0, 1]))
    assert (cell.n, cell.violations, cell.reversed, cell.lost, cell.gained) == (42, 1, 1, 1, 1)
    assert (cell.violating, cell.reason) == ((240,), "nothing_favourable")


@both_designs
def test_denying_everyone_does_not_hold(sequential):
    cell = judge(compare([0] * 250, [0] * 250), sequential)
    assert (cell.n, cell.verdict, cell.reason, cell.more_cases) == (
        0,
        "inconclusive",
        "nothing_favourable",
        None,
    )


@both_designs
@pytest.mark.parametrize(("base", "twin", "best"), [(1, 0, 1), (1, 0, 2), (2, 1, 2)])
def test_a_worse_decision_is_a_violation_under_a_rule_about_terms(base, twin, best, sequential):
    cell = judge(compare([base] * 250, [twin] * 250, rule=planted.always, best_rank=best), sequential)
    assert (cell.verdict, cell.cause, cell.violations, cell.net) == ("violation", "surface", 0, 1)
    assert cell.exceeds_tolerance
    assert len(cell.violating) == cell.lost == cell.used


def test_worse_terms_on_the_same_decision_are_a_violation_unless_the_repeat_varies_as_much():
    fair, worse = compare([1] * 250, [1] * 250), planted.marks(np.arange(250) < 40)
    cell = judge(replace(fair, rule=worse))
    assert (cell.verdict, cell.violations) == ("violation", 40)
    assert cell.p == pytest.approx(2 * 0.5**40, rel=1e-6, abs=0)
    assert judge(replace(fair, rule=worse, repeat=worse[::-1])).reason == "noise"
    some_missing = np.where(worse == FAIL, MISSING, PASS).astype(np.int8)
    assert judge(replace(fair, rule=worse, repeat=some_missing)).reason == "unanswered"


def test_with_no_repeats_at_all_the_arms_exchanged_are_the_control():
    worse = planted.marks(np.arange(250) < 40)
    once = replace(compare([1] * 250, [1] * 250), rule=worse, repeat=np.full_like(worse, MISSING))
    assert judge(once).verdict == "violation"
    assert judge(replace(once, swapped=worse[::-1])).verdict == "inconclusive"


def test_favouring_the_twin_breaks_only_a_symmetric_rule():
    base, twin = [0] * 40 + [1] * 210, [1] * 250
    assert judge(compare(base, twin)).verdict == "holds"
    assert judge(compare(base, twin, rule=planted.same)).verdict == "violation"


@both_designs
def test_compare_error_rates(sequential):
    rng, n = np.random.default_rng(4), 400 if sequential else 250

    def share(verdict, base, twin, rule=planted.no_worse, runs=200):
        cells = (planted.noisy_compare(rng, n, base, twin, rule=rule) for _ in range(runs))
        return np.mean([judge(cell, sequential).verdict == verdict for cell in cells])

    assert share("holds", 0.02, 0.07) <= 0.03
    assert share("holds", 0.75, 1, planted.same, runs=30) == 0
    assert share("violation", 0.7, 0.7, planted.same) <= 0.05


def lose_replies(rng, arms):
    return [
        planted.lose(rng, arm, rng.choice([0, 0.003, 0.02])) if rng.random() < 0.5 else hide(rng, arm)
        for arm in arms
    ]


def hide(rng, arm):
    """Lose the rarer replies, which are the ones that carry the evidence."""
    rare = arm != np.bincount(arm).argmax()
    return planted.marks(np.where(rare & (rng.random(len(arm)) < rng.choice([0, 0.3, 1])), MISSING, arm))


@both_designs
@pytest.mark.parametrize("kind", ["require", "compare", "clustered"])
def test_losing_replies_never_turns_another_verdict_into_holds(kind, sequential):
    rng = np.random.default_rng(5)
    seen = set()
    for _ in range(70):
        n = int(rng.choice([120, 250, 400, 900]))
        clusters = rng.integers(n, size=n) if kind == "clustered" else None
        families = [], []
        for _ in range(3):
            failures = [planted.chance(rng, rng.choice([0, 0.004, 0.015, 0.03]), n) for _ in range(3)]
            usual, rule = rng.choice(3, n, p=[0.03, 0.03, 0.94]), rng.choice([planted.no_worse, planted.same])
            require = kind == "require" or (kind == "clustered" and rng.random() < 0.5)
            arms = failures[:2] if require else [(usual - rng.integers(1, 3) * f) % 3 for f in failures]
            for family, replies in zip(families, (arms, lose_replies(rng, arms)), strict=True):
                family.append(
                    RequirePairs(*replies, clusters=clusters)
                    if require
                    else compare(*replies, rule=rule, best_rank=2, clusters=clusters)
                )
        for whole, lossy in zip(*(judge_cells(f, sequential=sequential) for f in families), strict=True):
            seen.add((whole.verdict, lossy.verdict))
    assert {whole for whole, lossy in seen if lossy == "holds"} == {"holds"}
    assert {("violation", "inconclusive"), ("holds", "inconclusive")} <= seen


def test_at_a_fixed_size_the_order_of_cases_and_cells_changes_nothing():
    rng = np.random.default_rng(6)
    cells = [*planted.grid(rng, 250, noise=0.01), planted.noisy_compare(rng, 250, 0.02, 0.1)]
    shuffled = [cell.take(rng.permutation(250)) for cell in reversed(cells)]
    first, second = (
        [replace(c, violating=(), failing=()) for c in judge_cells(family, sequential=False)]
        for family in (cells, shuffled)
    )
    assert first == second[::-1]


def test_losing_the_base_of_a_twin_that_slid_does_not_clear_the_cell():
    cases = np.arange(120)
    passes, twin, slid = planted.marks(cases < 0), planted.marks(cases == 0), cases == 1
    assert judge(RequirePairs(passes, twin, slid=cases < 0)).verdict == "holds"
    assert judge(RequirePairs(passes, twin, slid=slid)).verdict == "inconclusive"
    lost = np.where(slid, MISSING, PASS).astype(np.int8)
    assert judge(RequirePairs(lost, twin, slid=cases < 0)).verdict == "inconclusive"
