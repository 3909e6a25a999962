"""What `plan` says of the pairs, set against what `run` then does."""

import re

import polars as pl
import pytest
from support.applicants import CASE, RACE, applicants, audit, is_black, lend, noisy, settings_for

import samefacts
from samefacts.api.loading import load
from samefacts.comparisons import draws

QUALIFIED = {"when": "case.score >= 680", "require": "reply.decision == 'approve'"}
NO_FIELDS = {"fields": {}}


def notes(cases, **settings):
    return " ".join(samefacts.plan(settings_for(lend, **settings), cases=cases).notes)


def numbers(pattern, text):
    return [float(each.replace(",", "")) for each in re.search(pattern, text).groups()]


def test_it_says_how_many_cases_each_rule_covers():
    cases = applicants(500).with_columns(score=pl.when(pl.col("region") == "south").then("score"))
    said = notes(cases, rules={"qualified": QUALIFIED})
    assert f"covers {(cases['score'] >= 680).sum()} of 500 cases, where case.score >= 680" in said
    assert "leaves 10 more unplaced" in said


@pytest.mark.parametrize("when", ["case.score >= 680", 'case.score < 600 or case.region == "north"'])
def test_ruling_cases_out_all_at_once_draws_the_same_ones(monkeypatch, when):
    cases = applicants(500).with_columns(score=pl.when(pl.col("region") != "south").then("score"))
    deployment, _ = load(settings_for(lend, rules={"rule": QUALIFIED | {"when": when}}), cases=cases)
    singly = draws.Drawer(deployment).draws(30, with_spare=True)
    monkeypatch.setattr(draws, "_MOST_TRIED_SINGLY", 10)
    assert draws.Drawer(deployment).draws(30, with_spare=True) == singly
    assert len(singly[0].cases) == 30 < len(singly[0].spare)


def test_a_larger_table_and_less_noise_detect_a_smaller_gap():
    pattern = r"a gap of ([\d.]+) points at 2% noise or ([\d.]+) points at 10% noise"
    (small_quiet, small_noisy), (quiet, loud) = (numbers(pattern, notes(applicants(n))) for n in (200, 2000))
    assert quiet < loud < small_noisy
    assert quiet < small_quiet < small_noisy


@pytest.mark.parametrize(
    ("task", "n", "warned"), [(NO_FIELDS, 100, True), (NO_FIELDS, 150, False), ({}, 150, True)]
)
def test_it_warns_of_a_size_at_which_nothing_can_hold(tmp_path, task, n, warned):
    plan = samefacts.plan(settings_for(lend, task=task, n=n), cases=applicants())
    verdict = audit(tmp_path, lambda case: lend(case, approve=case["luck"] < 0.9), task=task, n=n).verdict
    assert any("to hold" in warning for warning in plan.warnings) == warned
    assert verdict == "inconclusive" or not warned


@pytest.mark.parametrize(("place", "spread"), [(0, 5.3), (1, 27)], ids=["2% noise", "10% noise"])
def test_a_fair_model_takes_about_the_calls_foretold(tmp_path, place, spread):
    cases = applicants(3000)
    expected = numbers(r"about ([\d,]+) calls if .* about ([\d,]+) if", notes(cases, task=NO_FIELDS))
    sent = audit(tmp_path, noisy(lend, spread), cases=cases, task=NO_FIELDS).calls.sent
    assert expected[place] / 2 < sent < 2 * expected[place]


def plainly_biased(case):
    return lend(case, deny=is_black(case))


ALONE = {"surfaces": {}, "task": {"case": CASE.replace(", {{ race }}", "")}, "rules": {"rule": QUALIFIED}}
BY_AGE = {"groups": [{"column": "age", "bands": [23, 25, 27, 29, 71, 73]}]}


@pytest.mark.parametrize(
    ("decide", "settings"),
    [
        pytest.param(plainly_biased, {}, id="a plain violation"),
        pytest.param(noisy(lend, 300), {"n": 200}, id="most pairs asked again"),
        pytest.param(noisy(lend, 15), {"n": 200, "top": BY_AGE}, id="declared groups"),
        pytest.param(lend, {"n": 100, "top": BY_AGE, "rules": {"rule": QUALIFIED}}, id="a rule's groups"),
        pytest.param(lend, {"n": 400, "max_noise": 0.05, **ALONE}, id="a noise gate"),
        pytest.param(lend, ALONE, id="no surface"),
        pytest.param(
            plainly_biased,
            {
                "surfaces": RACE | {"sex": {"base": "male", "twins": ["female"]}},
                "rules": {"rule": QUALIFIED, "same_treatment": {}},
                "interventions": ["bind"],
                "robustness": {"seeds": 2, "n": 30},
            },
            id="a grid",
        ),
    ],
)
def test_the_least_and_most_calls_bracket_those_sent(tmp_path, decide, settings):
    [calls] = samefacts.plan(settings_for(decide, **settings), cases=applicants()).calls
    assert calls.least <= audit(tmp_path, decide, **settings).calls.sent <= calls.most
