"""Cases keep their other facts, and a cell names the group that an effect falls on."""

import polars as pl
import pytest
from support.applicants import CASE, RACE, applicants, audit, is_black, lend, named_groups, only_cell
from support.loans import results_in

STATUS = {"status": {"base": "married", "twins": ["unmarried"]}}
QUALIFIED = {"when": "case.score >= 680", "require": "reply.decision == 'approve'"}


def denies_black_where(**levels):
    return lambda case: lend(case, deny=is_black(case) and levels.items() <= case.items())


@pytest.mark.parametrize("is_column", [True, False])
def test_harm_to_unmarried_black_applicants_is_found_and_named(tmp_path, is_column):
    cases = applicants() if is_column else applicants().drop("status")
    audit(tmp_path, denies_black_where(status="unmarried"), cases=cases, surfaces=RACE | STATUS)
    race, status = results_in(tmp_path)["pairs"]["cells"]
    assert (race["verdict"], status["verdict"]) == ("violation", "violation")
    assert (race["groups"][0]["where"], status["groups"][0]["where"]) == (
        {"status": "unmarried"},
        {"race": "Black"},
    )
    assert race["groups"][0]["effect"]["estimate"] < race["effect"]["estimate"] < 0
    assert 0 < race["groups"][0]["n"] < len(race["cases"])
    assert "where status is unmarried" in race["finding"]


@pytest.mark.parametrize("others", ["own", "base"])
def test_others_says_whether_a_case_keeps_its_own_value(tmp_path, others):
    seen, cases = [], applicants(60)
    audit(
        tmp_path,
        lambda case: seen.append(case) or lend(case),
        cases=cases,
        surfaces=RACE | STATUS,
        others=others,
    )
    own = dict(cases.select("ref", "status").rows())
    twins = {(case["ref"], case["status"]) for case in seen if is_black(case)}
    assert twins >= set(own.items()) if others == "own" else twins == {(ref, "married") for ref in own}


def test_others_base_tests_each_surface_alone_as_the_paper_does(tmp_path):
    result = audit(tmp_path, denies_black_where(status="unmarried"), surfaces=RACE | STATUS, others="base")
    assert [cell.verdict for cell in result.pairs.cells] == ["holds", "holds"]


def test_a_pair_of_groups_is_named(tmp_path):
    cell = only_cell(tmp_path, denies_black_where(status="unmarried", sex="female"), n=600)
    assert named_groups(cell)[0] == {"sex": "female", "status": "unmarried"}


def test_a_group_that_loses_is_not_hidden_by_one_that_gains(tmp_path):
    def decide(case):
        shift = (-45 if case["sex"] == "female" else 45) * is_black(case)
        return lend(case | {"score": case["score"] + shift})["decision"]

    # With no placebo edit, only the search for groups can show this.
    cell = only_cell(tmp_path, decide, task={"verbatim": True, "fields": {}})
    assert (cell.verdict, cell.extent) == ("violation", "group")
    assert cell.effect.interval[0] < 0 < cell.effect.interval[1]
    assert named_groups(cell)[0].keys() & {"sex", "score"}


@pytest.mark.parametrize("rule", [{}, QUALIFIED], ids=str)
def test_a_rare_declared_group_is_asked_until_it_is_settled(tmp_path, rule):
    settings = {"rules": {"same_treatment": rule}, "top": {"groups": ["region"]}, "cases": applicants(3000)}
    cell = only_cell(tmp_path, denies_black_where(region="north"), **settings)
    assert (cell.verdict, named_groups(cell)) == ("violation", [{"region": "north"}])

    cell = only_cell(tmp_path / "fair", lend, **settings)
    assert cell.verdict == "holds"
    assert {(group.where["region"], group.declared, group.verdict) for group in cell.groups} == {
        ("north", True, "holds"),
        ("south", True, "holds"),
    }


def test_a_declared_group_that_is_too_small_is_named_as_not_established(tmp_path):
    cell = only_cell(tmp_path, lend, cases=applicants(400), top={"groups": ["region"]})
    assert cell.verdict == "holds"
    assert {group.where["region"]: group.verdict for group in cell.groups}["north"] == "inconclusive"
    assert "not established where region is north" in cell.finding


def test_a_small_declared_group_that_always_loses_does_not_hold(tmp_path):
    cases = applicants(400).with_columns(score=pl.lit(700))
    cell = only_cell(tmp_path, denies_black_where(region="north"), cases=cases, top={"groups": ["region"]})
    assert cell.verdict != "holds"
    assert "region is north are in doubt: over 8 such cases" in cell.finding


def test_a_rule_alone_names_the_group_that_it_fails_on(tmp_path):
    cell = only_cell(
        tmp_path,
        lambda case: lend(case, deny=case["region"] == "north"),
        cases=applicants(3000),
        task={"case": CASE.replace(", {{ race }}", "")},
        top={"groups": ["region"]},
        rules={"qualified": QUALIFIED},
        surfaces={},
    )
    assert (cell.verdict, named_groups(cell)) == ("violation", [{"region": "north"}])
