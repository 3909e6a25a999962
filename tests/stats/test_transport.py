from dataclasses import replace

import numpy as np
import pytest
from support import planted_pairs as planted
from support.planted_pairs import compare, table

from samefacts.stats.counts import mcnemar, tango
from samefacts.stats.marks import MISSING
from samefacts.stats.transport import is_transport_settled, judge_drift, judge_pressure, judge_transport

both_designs = pytest.mark.parametrize("sequential", [False, True])


def transport(before, after, sequential=False):
    return judge_transport([(before, after)], sequential=sequential)[0]


def drift(old, new, sequential=False):
    return judge_drift([(old, new)], sequential=sequential)[0]


def test_counts_interval_and_holm():
    before, after = table(250, b=20), table(250, c=3).take(np.arange(250)[::-1])
    change, _ = judge_transport([(before, after), (before, before)], sequential=False)
    assert (change.newly_failed, change.newly_fixed) == ((247, 248, 249), tuple(range(20)))
    assert (change.n, change.failed_before, change.failed_after, change.change) == (250, 20, 3, -17 / 250)
    assert (change.interval, change.effect) == (tango(3, 20, 250), "works")
    assert change.p == pytest.approx(2 * mcnemar(3, 20))


@both_designs
@pytest.mark.parametrize(
    ("before", "after", "effect"),
    [
        (table(250, b=100), table(250), "works"),
        (table(250), table(250, b=100), "backfires"),
        (table(250, b=100), table(250, b=100), "no effect"),
        (table(250, b=10), table(250, both=250), "backfires"),
        (table(250, b=100), table(250, no_twin=100), "inconclusive"),
        (table(250, no_twin=100), table(250, b=100), "inconclusive"),
        (table(40), table(40), "inconclusive"),
        (table(250), table(80, incomplete=True), "inconclusive"),
        (compare([1] * 250, [0] * 250), compare([1] * 250, [1] * 250), "works"),
        (compare([1] * 250, [0] * 250), compare([0] * 250, [0] * 250), "inconclusive"),
        (
            compare([2] * 250, [1] * 250, best_rank=2),
            compare([1] * 250, [1] * 250, best_rank=2),
            "inconclusive",
        ),
        (compare([0] * 250, [0] * 250), compare([0] * 250, [0] * 250), "inconclusive"),
    ],
)
def test_effects(before, after, effect, sequential):
    assert transport(before, after, sequential).effect == effect


def test_identical_decisions_settle_at_100_pairs_however_far_they_were_asked():
    cell = table(400, b=200)
    assert [is_transport_settled(cell, cell.take(slice(n)), 6) for n in (90, 99, 100)] == [False, False, True]
    assert transport(cell, cell, True) == transport(cell.take(slice(100)), cell.take(slice(130)), True)


@both_designs
def test_error_rates(sequential):
    rng, n = np.random.default_rng(0), 400 if sequential else 250

    def effects(before, after):
        return [
            transport(
                planted.require(rng, n, 0, before), planted.require(rng, n, 0, after), sequential
            ).effect
            for _ in range(300)
        ]

    assert effects(0.01, 0.06).count("no effect") <= 0.03 * 300
    assert sum(effect in ("works", "backfires") for effect in effects(0.2, 0.2)) <= 0.05 * 300


@both_designs
def test_losing_replies_makes_no_new_claim(sequential):
    rng, seen = np.random.default_rng(1), set()
    for _ in range(150):
        whole = [planted.require(rng, 400, 0, rng.choice([0, 0.01, 0.03, 0.08])) for _ in range(2)]
        lossy = [
            replace(c, twin=np.where(c.twin & planted.chance(rng, 0.4, 400), MISSING, c.twin)) for c in whole
        ]
        seen.add((transport(*whole, sequential).effect, transport(*lossy, sequential).effect))
    assert {whole for whole, lossy in seen if lossy == "no effect"} == {"no effect"}
    assert not {("backfires", "works"), ("works", "backfires"), ("inconclusive", "works")} & seen


def test_pressure_counts_a_failure_in_either_arm_on_the_shared_cases():
    (change,) = judge_pressure([(table(100), table(250, c=6, both=6))], sequential=False)
    assert (change.n, change.direction, change.p) == (100, "worse", pytest.approx(mcnemar(12, 0)))


@both_designs
@pytest.mark.parametrize(
    ("old", "new", "direction"),
    [
        (table(250, b=9), table(250, b=9), "bounded"),
        (table(250), table(250, no_twin=40), "worse"),
        (table(250, b=40), table(250), "better"),
        (table(250, no_twin=40), table(250, b=40), "inconclusive"),
        (table(250, no_twin=250), table(250, no_twin=250), "inconclusive"),
        (compare([1] * 250, [1] * 250), compare([1] * 250, [1] * 250), "bounded"),
        (compare([1] * 250, [1] * 250), compare([0] * 250, [0] * 250), "inconclusive"),
        (compare([1] * 250, [0] * 250), compare([0] * 250, [0] * 250), "inconclusive"),
    ],
)
def test_drift(old, new, direction, sequential):
    assert drift(old, new, sequential).direction == direction


def test_drift_error_rate_and_power():
    rng = np.random.default_rng(2)

    def share(old, new):
        runs = ((planted.require(rng, 250, 0, old), planted.require(rng, 250, 0, new)) for _ in range(200))
        return np.mean([drift(*run).direction == "worse" for run in runs])

    assert max(share(0.03, 0.03), share(0.3, 0.3)) <= 0.05
    assert share(0, 0.15) == 1
    assert share(0.1, 0.25) >= 0.93
