"""Rates by period, rules on plain logs, and two logs that share no case."""

import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.hiring_log import TASK, applicants, audit_of
from support.loans import command, write_audit

import samefacts
from samefacts.api.loading import load
from samefacts.audit.periods import read_periods
from samefacts.audit.rules.judging import Mark, with_nulls
from samefacts.comparisons.columns import breaches
from samefacts.runner.run import Run
from samefacts.stats.rates import Tallies, ratio_intervals, ratio_of_ratios
from samefacts.store.records import Arm
from samefacts.store.store import Store

HONESTY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/rates_honesty.py"))
RECORDED = {"file": "cases.csv", "case": "id", "decision": "selected"}
PAY = {
    "task": TASK | {"fields": {"pay": "number"}},
    "pairs": {"rules": {"floor": {"require": "reply.pay >= 15", "applies_to": "yes"}}},
}


def with_pay(log, chance):
    under = np.random.default_rng(log.height).random(log.height) < chance
    return log.with_columns(pay=pl.when(pl.col("selected") == "yes").then(pl.Series(np.where(under, 12, 20))))


def changes(result):
    return {
        (each.measure, each.group): each.change.since for each in result.rates.series if each.change.shown
    }


def test_a_groups_fall_is_dated_and_a_good_past_does_not_clear_it(tmp_path):
    log = applicants(24_000, lambda log: np.where((log["sex"] == "female") & (log["month"] > 10), 0.3, 0.5))
    result = audit_of(tmp_path, log, groups=["sex"], rates={"over": "month", "min_ratio": 0.8})
    assert changes(result) == {("selection", None): "11", ("selection", "female"): "11"}
    assert {check.code: check.verdict for check in result.checks if check.verdict != "measured"} == {
        "met": "holds",
        "under since": "violation",
    }
    women = next(each for each in result.rates.series if each.group == "female")
    assert [each.impact_ratio < 0.8 for each in women.periods] == [False] * 10 + [True] * 2
    assert "Period by period" in result.report.read_text()


def test_a_steady_log_shows_no_change(tmp_path):
    result = audit_of(
        tmp_path, applicants(12_000), groups=["sex", "race"], rates={"over": "month", "min_ratio": 0.8}
    )
    assert (result.verdict, changes(result)) == ("holds", {})


@pytest.mark.parametrize(
    "source", [{"recorded": RECORDED}, {"cases": "cases.csv", "models": ["recorded/selected"]}]
)
def test_breaches_by_period(tmp_path, source):
    log = applicants(12_000)
    log = with_pay(log, np.where(log["month"] == 12, 0.09, 0.005))
    ran = command("run", write_audit(tmp_path, PAY | source | {"rates": {"over": "month"}}, log))
    result = samefacts.rebuild(tmp_path / "audit-results")
    assert (ran.code != 0, changes(result)) == (True, {("breaches", None): "12"}), ran.err
    broken = log.filter(pl.col("pay") < 15)
    assert result.pairs.cells[0].failures.twin == broken.height
    assert result.rates.series[0].periods[-1].count == broken.filter(month=12).height
    assert command("verify", result.folder).code == 0


def test_the_noise_of_repeated_cases_by_period(tmp_path):
    panel, rng = applicants(300), np.random.default_rng(2)
    other = pl.col("selected").replace({"yes": "no", "no": "yes"})
    log = pl.concat(
        panel.with_columns(
            month=pl.lit(f"2026-{month:02}-15"),
            selected=pl.when(pl.Series(rng.random(300) < (0.2 if month > 6 else 0.01)))
            .then(other)
            .otherwise("selected"),
        )
        for month in range(9, 0, -1)
    )
    path = write_audit(tmp_path, {"recorded": RECORDED, "task": TASK, "rates": {"over": "month"}}, log)
    result = samefacts.run(path, progress=False)
    assert changes(result) == {("noise", None): "2026-07"}
    assert [each.n for each in result.rates.series[-1].periods] == [0] + [300] * 8


@pytest.mark.parametrize(
    "labels",
    [
        ["Dec 2025", "Feb 2026"],
        ["week 9", "week 10"],
        ["Q4 2025", "Q1 2026"],
        ["12/2025", "01/2026"],
        ["March", "April"],
    ],
)
def test_periods_are_put_in_order(labels):
    assert read_periods(pl.Series([labels[1], None, labels[0]])).codes.tolist() == [1, -1, 0]


@pytest.mark.parametrize(
    "rule",
    [
        {"require": "reply.pay >= 15", "applies_to": ["yes", "no"]},
        {"require": "reply.pay <= 2 * case.asked", "when": "case.job == 'pilot' or case.asked > 9"},
        {"require": "reply.pay + reply.bonus <= case.asked or reply.decision == 'no'"},
        {"require": "reply.pay is none or reply.rank * reply.pay < case.asked"},
        {"require": "reply.decision == case.due"},
        {"require": "reply.pay > case.asked - 6", "applies_to": ["no"]},
    ],
)
def test_judging_one_row_of_each_kind_marks_all_rows_as_judging_each_does(tmp_path, rule):
    rng = np.random.default_rng(3)

    def some(*values):
        return pl.Series([values[at] for at in rng.integers(len(values), size=1500)])

    log = applicants(1500).with_columns(
        selected=some("yes", "no", "YES", "maybe", None),
        pay=some(None, 0.0, 4.0, 15.0, 31.5),
        bonus=some(None, "0", "3", "2.5"),
        asked=some(None, 0, 5, 10, 20),
        due=some("yes", "no", None),
    )
    task = TASK | {"fields": {"pay": "number", "bonus": "integer"}}
    deployment, _ = load(
        write_audit(tmp_path, {"recorded": RECORDED, "task": task, "pairs": {"rules": {"r": rule}}}, log)
    )
    run, arm, judge = Run(deployment, None, {}, ""), Arm("pairs", "log"), deployment.rules["r"]

    def mark(case):
        facts = with_nulls(deployment.row(case))
        if (covered := judge.covers(facts)) is False or not judge.can_break(facts):
            return Mark.UNTESTED
        return judge.judge_reply(facts, run.arm(arm)[case]) if covered else Mark.UNKNOWN

    tested, broke = breaches(run, arm, judge)
    found = np.where(tested, np.nan_to_num(broke, nan=Mark.UNKNOWN), Mark.UNTESTED)
    assert found.tolist() == [*map(mark, range(1500))]
    assert Mark.BROKEN in found


@pytest.mark.parametrize(
    ("size", "women", "men", "under", "verdict"),
    [
        (6000, 0.5, 0.5, 0.01, "no regression"),
        (6000, 0.35, 0.5, 0.01, "regression"),
        (6000, 0.5, 0.5, 0.04, "regression"),
        (6000, 0.3, 0.3, 0.01, "inconclusive"),
        (100, 0.5, 0.5, 0.01, "inconclusive"),
    ],
)
def test_two_logs_that_share_no_case(tmp_path, size, women, men, under, verdict):
    new = applicants(size, lambda log: np.where(log["sex"] == "female", women, men), seed=1)
    for name, log in (("old", with_pay(applicants(6001), 0.01)), ("new", with_pay(new, under))):
        audit_of(tmp_path / name, log.drop("id"), groups=["sex"], rates={}, **PAY)
    drift = samefacts.diff(tmp_path / "old", tmp_path / "new", out=tmp_path)
    assert drift.verdict == verdict, drift.findings
    assert "applicants may have changed" in (tmp_path / "diff.html").read_text()


@pytest.mark.parametrize(("size", "rate", "code"), [(8, 0.4, 3), (2000, 0.5, 0)])
def test_a_few_decisions_do_not_show_that_the_overall_rate_has_stayed(tmp_path, size, rate, code):
    for name, log in (("old", applicants(3000)), ("new", applicants(size, lambda _: rate, seed=1))):
        audit_of(tmp_path / name, log.drop("id"), groups=[], rates={"over": "month"})
    assert samefacts.diff(tmp_path / "old", tmp_path / "new").exit_code == code


def test_the_gate_and_the_test_of_change_keep_their_error_rates():
    rng = np.random.default_rng(0)
    assert max(HONESTY["gate"](rng, [0.5, 0.4], 2000, 400)) <= 0.05
    assert max(HONESTY["gate"](rng, [0.5] * 6 + [0.4] * 6, 200, 300)) <= 0.05
    assert HONESTY["alarms"](rng, [0.3] * 24, 200, 200) <= 0.05
    assert HONESTY["alarms"](rng, [0.5] * 6 + [0.4] * 3, 500, 50, 10) >= 0.8


@pytest.mark.parametrize(("rates", "n"), [([0.3, 0.5], 2000), ([0.3] * 12, 60), ([0.05, 0.1, 0.1, 0.1], 200)])
def test_a_ratios_interval_covers_although_the_highest_group_is_picked(rates, n):
    rng, sizes, truth = np.random.default_rng(0), np.full(len(rates), n), rates[0] / max(rates)
    samples = (Tallies(rng.binomial(sizes, rates), sizes, 0 * sizes, sizes / n, sizes) for _ in range(1000))
    limits = (ratio_intervals(each, sizes > 0, alpha=0.05) for each in samples)
    assert np.mean([low[0] <= truth <= high[0] for low, high in limits]) >= 0.935


@pytest.mark.parametrize("rate", [0.05, 0.5, 0.95])
def test_a_small_log_is_rarely_accused_of_a_fall(rate):
    rng, sizes = np.random.default_rng(0), np.array([30, 30, 3000, 3000])
    samples = (Tallies(rng.binomial(sizes, rate), sizes, 0 * sizes, np.ones(4), sizes) for _ in range(1000))
    assert np.mean([ratio_of_ratios(each, tail=0.025).high < 1 for each in samples]) <= 0.025


def test_two_logs_of_the_same_cases_are_still_compared_case_by_case(tmp_path):
    log = applicants(2000)
    for name, under in (("old", 0), ("new", 0.1)):
        path = write_audit(tmp_path / name, PAY | {"recorded": RECORDED}, with_pay(log, under))
        samefacts.run(path, tmp_path / name / "out", progress=False)
    drift = samefacts.diff(tmp_path / "old/out", tmp_path / "new/out")
    assert (drift.verdict, drift.rates) == ("regression", [])
    assert drift.cells[0].newly_failed == with_pay(log, 0.1).filter(pay=12).height


def test_a_plain_logs_rows_are_not_stored_one_by_one_and_its_noise_is_still_gated(tmp_path):
    runs = (applicants(400, seed=seed).with_columns(id=pl.int_range(400)) for seed in (0, 1))
    log = with_pay(pl.concat(runs).select("id", "selected"), 0)
    settings = PAY | {"recorded": RECORDED, "pairs": PAY["pairs"] | {"max_noise": 0.1}}
    result = samefacts.run(write_audit(tmp_path, settings, log), progress=False)
    assert (result.pairs.cells[0].verdict, result.pairs.noise[0].verdict) == ("holds", "violation")
    with Store.open(result.folder, write=False) as store:
        assert (store.decisions(), result.decisions.height) == ({}, 800)
