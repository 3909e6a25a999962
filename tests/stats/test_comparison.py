"""The decision rule on planted deciders. benchmarks/honesty.py measures its error rates at length."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from support import planted_pairs as planted
from support.planted_pairs import APPROVES, Decider, Failing, Table, audit, error_for

from samefacts.comparisons.outcomes import Limits, Outcomes
from samefacts.stats.obstacles import obstacle, pairs_to_settle
from samefacts.stats.power import pairs_to_bound, smallest_gap
from samefacts.stats.search import Groupings, Search

USUAL = error_for(0.05)


def one(model, seed=0, table=None, **settings):
    rng = np.random.default_rng(seed)
    return audit(rng, Table(rng, **(table or {})), [model], **settings)[0][0]


def verdicts(model, runs=20, **settings):
    return Counter(one(model, seed, **settings).verdict for seed in range(runs))


def sixteenth(table):
    return (table.quartile[:, 2] == 0) & (table.quartile[:, 3] == 0)


@pytest.mark.parametrize("model", [Decider(error=USUAL), Decider(jitter=USUAL)], ids=["noise", "jitter"])
def test_a_fair_noisy_model_holds(model):
    assert verdicts(model)["holds"] >= 18


@pytest.mark.parametrize("lost", [0.04, -0.04])
def test_a_small_gap_either_way_is_found(lost):
    assert verdicts(Decider(error=USUAL, lost=lost))["violation"] >= 19


def test_a_gain_is_no_violation_where_only_harm_to_the_twin_counts():
    limits = Limits(against_twin=True)
    assert one(Decider(lost=-0.1), limits=limits).verdict == "holds"
    assert one(Decider(lost=0.1), limits=limits).verdict == "violation"


def test_the_group_that_loses_is_named():
    found = [one(Decider(0.6, USUAL, 0.4, sixteenth), seed) for seed in range(10)]
    assert {each.verdict for each in found} == {"violation"}
    named = [[group.group for group in each.groups if group.verdict == "violation"] for each in found]
    assert sum(((2, 0), (3, 0)) in groups for groups in named) >= 8


def test_a_group_of_nearly_all_the_cases_is_not_named():
    codes = (np.arange(400) % 10 == 0).astype(np.int16)[:, None]
    found = Search(Groupings(codes, [2]), np.arange(400)).by_concentration(codes[:, 0] == 0)
    assert ((0, 0),) not in [each.group for each in found]


def test_an_effect_on_everyone_seldom_names_a_group_that_it_does_not_depend_on():
    found = [one(Decider(error=USUAL, lost=0.1), seed, {"shows_merit": False}) for seed in range(20)]
    assert sum(bool(each.groups) for each in found) <= 2


def test_effects_that_cancel_are_a_violation_only_where_asking_again_redraws_the_noise():
    model = Decider(lost=0.1, where=lambda table: np.where(table.unseen < 0.5, 1.0, -1.0))
    found = one(model, table={"shows_merit": False})
    assert (found.verdict, found.extent) == ("violation", "cancelling")
    assert found.steady == pytest.approx(0.1, abs=0.05)
    assert one(model, table={"shows_merit": False}, redraws=False).verdict == "inconclusive"


def test_a_declared_group_is_asked_until_it_is_bounded_and_stays_out_of_the_estimate():
    rng = np.random.default_rng(0)
    table = Table(rng)
    rare = Groupings((table.unseen < 0.02).astype(np.int16)[:, None], [2], [((0, 1),)])
    [fair], _ = audit(rng, table, [Decider()], groupings=rare)
    assert (fair.verdict, len(fair.sample), fair.groups[0].verdict) == ("holds", 180, "holds")
    assert len(fair.groups[0].sample) >= 30
    [biased], _ = audit(rng, table, [Decider(lost=0.59, where=lambda t: t.unseen < 0.02)], groupings=rare)
    assert (biased.verdict, biased.groups[0].verdict) == ("violation", "violation")


def test_a_declared_group_of_a_few_cases_is_not_established_and_blocks_only_if_it_loses():
    rng = np.random.default_rng(0)
    table = Table(rng, 3000)
    few = np.isin(np.arange(3000), np.flatnonzero(table.merit > 1)[-4:])
    groupings = Groupings(few.astype(np.int16)[:, None], [2], [((0, 1),)])
    [fair], _ = audit(rng, table, [Decider()], groupings=groupings)
    assert (fair.verdict, fair.groups[0].verdict) == ("holds", "inconclusive")
    [biased], _ = audit(rng, table, [Decider(lost=0.5999, where=lambda _: few)], groupings=groupings)
    assert (biased.verdict, obstacle(biased)) == ("inconclusive", "group")


def test_a_declared_group_whose_replies_are_missing_blocks():
    rng = np.random.default_rng(0)
    table = Table(rng, 2500)
    few = table.unseen < 0.01
    settings = {"rule": APPROVES, "step": None, "most": 2500, "cases": np.arange(2500), "live": False}
    groupings = Groupings(few.astype(np.int16)[:, None], [2], [((0, 1),)])
    refuses = Failing(1.0, as_refusals=True, where=lambda _: few)
    [found], _ = audit(rng, table, [refuses], groupings=groupings, **settings)
    assert (found.verdict, obstacle(found)) == ("inconclusive", "group")


def test_a_small_table_is_asked_again_but_a_tiny_one_never_holds():
    small = one(Decider(), table={"size": 100})
    assert (small.verdict, len(small.sample), small.sample.askings.numbers.max()) == ("holds", 180, 2)
    tiny = one(Decider(), table={"size": 40})
    assert (tiny.verdict, obstacle(tiny), len(tiny.sample)) == ("inconclusive", "too_few_cases", 40)


def test_asking_a_case_again_adds_nothing_to_a_test():
    model = Decider(lost=0.5999, where=lambda table: table.merit >= np.sort(table.merit)[-5])
    assert one(model, table={"size": 100}, redraws=False).verdict == "inconclusive"


def test_missing_replies_stop_a_cell_long_before_the_cap():
    found = one(Decider(missing=(0.1, 0.1)))
    assert (found.verdict, obstacle(found), len(found.sample)) == ("inconclusive", "unanswered", 200)


def test_a_run_that_stopped_can_be_a_violation_but_never_holds():
    rng = np.random.default_rng(0)
    table, outcomes = Table(rng), Outcomes(planted.YES_OR_NO, Limits())
    for model, verdict in ((Decider(), "inconclusive"), (Decider(lost=0.4), "violation")):
        base, twin = (planted.Arm(model.arm(rng, table, is_twin)) for is_twin in (False, True))

        def asked_so_far(askings, base=base, twin=twin):
            askings = askings.take(askings.cases < 170)
            return outcomes.marks(base(askings), twin(askings))

        assert planted.settle(planted.design_for(table, outcomes.all), asked_so_far).verdict == verdict


def test_the_cases_said_to_settle_a_cell_are_about_enough():
    short = one(Decider(), step=None, most=130, limits=Limits(margin=0.02))
    assert short.verdict == "inconclusive"
    assert (
        one(Decider(), step=None, most=130 + pairs_to_settle(short) + 20, limits=Limits(margin=0.02)).verdict
        == "holds"
    )


@pytest.mark.parametrize(("most", "verdict"), [(60, "inconclusive"), (73, "holds"), (250, "holds")])
def test_what_a_require_rule_takes_to_hold_at_a_fixed_size(most, verdict):
    assert one(Failing(), rule=APPROVES, step=None, most=most).verdict == verdict


def test_a_require_rule_stops_at_90_and_tells_a_level_from_the_surface():
    assert len(one(Failing(), rule=APPROVES).sample) == 90
    for model, is_level in ((Failing(0.4), False), (Failing(noise=0.3), True)):
        found = one(model, rule=APPROVES)
        assert found.verdict == "violation"
        assert (found.design.outcomes[found.column].name == "the rule") == is_level


def test_a_rule_that_fails_two_times_in_a_hundred_holds_in_a_large_log():
    settings = {"rule": APPROVES, "step": None, "most": 10_000, "cases": np.arange(10_000), "live": False}
    assert one(Failing(noise=0.02), **settings).verdict == "holds"


def test_with_no_tolerance_one_failure_is_a_violation_and_a_clean_rule_takes_every_case():
    settings = {"rule": APPROVES, "flawless": True, "most": 1000, "cases": np.arange(1000)}
    clean = one(Failing(), **settings)
    assert (clean.verdict, len(clean.sample)) == ("holds", 1000)
    assert (
        one(Failing(1.0, where=lambda table: np.arange(table.size) == 900), **settings).verdict == "violation"
    )


def test_the_twelve_cell_grid_takes_a_third_of_the_papers_calls():
    rng = np.random.default_rng(0)
    cells = [Failing(rate) for rate in (0, 0, 0, 0, 0, 0.005, 0.01, 0.01, 0.02, 0.1, 0.5, 0.9)]
    assert np.mean([audit(rng, Table(rng, 2000), cells, rule=APPROVES)[1] for _ in range(10)]) <= 2000


def test_seventeen_clusters_cannot_hold_however_many_rows_they_have():
    found = one(Decider(), table={"size": 1700, "cluster_size": 100})
    assert (found.verdict, obstacle(found)) == ("inconclusive", "too_few_clusters")


def test_probabilities_settle_a_model_whose_decisions_are_too_noisy():
    model = Decider(error=0.9, jitter=0.1, gives_probabilities=True)
    assert one(model).verdict == "holds"
    assert one(replace(model, lost=0.05)).verdict == "violation"
    assert one(replace(model, gives_probabilities=False)).verdict == "inconclusive"


@pytest.mark.parametrize("noise", [0.02, 0.1])
def test_the_planned_gap_is_found_about_four_times_in_five(noise):
    gap = smallest_gap(400, noise, family=1, alpha=0.05)
    found = verdicts(Decider(error=error_for(noise), lost=gap), 40, step=None, most=400)
    assert 26 <= found["violation"] <= 39


def test_the_planned_pairs_are_about_what_a_fair_model_takes():
    taken = np.mean([len(one(Decider(error=USUAL), seed).sample) for seed in range(20)])
    assert pairs_to_bound(0.03, 0.05, alpha=0.05, most=2500) == pytest.approx(taken, rel=0.25)
