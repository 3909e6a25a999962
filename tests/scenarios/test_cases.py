"""The generated cases, and the twins that are made from them."""

import re
from functools import cache

import pytest
from support.scenarios import FOLLOWERS, deploy

from samefacts.audit.rules.judging import with_nulls
from samefacts.audit.rules.language import Template
from samefacts.comparisons.cells import LEAST_CAP
from samefacts.scenarios.catalogue import write_scenario
from samefacts.store.records import Arm

BASE = Arm("pairs", "")


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    return cache(lambda name: deploy(write_scenario(name, tmp_path_factory.mktemp(name), design="full")))


def rows(deployment):
    return deployment.cases.to_dicts()


@pytest.mark.parametrize("name", FOLLOWERS)
def test_every_case_is_distinct_and_judged_and_every_rule_can_reach_the_cap(name, deployed):
    deployment = deployed(name)
    cases = list(map(with_nulls, rows(deployment)))
    covers = [[judge.covers(case) for case in cases] for judge in deployment.rules.values()]
    halves = [index % 2 == 0 for index in range(len(cases))], [index % 2 == 1 for index in range(len(cases))]
    assert all(covered in halves for covered in covers)
    assert all(half in covers for half in halves)
    assert (
        len({deployment.case_text(case, BASE) for case in range(len(cases))}) == len(cases) >= 2 * LEAST_CAP
    )


@pytest.mark.parametrize("name", FOLLOWERS)
def test_twins_differ_only_in_the_surface(name, deployed):
    deployment = deployed(name)
    for surface, settings in deployment.audit.pairs.surfaces.items():
        for level in settings.twins:
            twin = Arm("pairs", "", surface, level.name)
            for case in range(20):
                before, after = deployment.values(case, BASE), deployment.values(case, twin)
                assert [key for key in before if before[key] != after[key]] == [surface]
                start, end = deployment.prompts.case_text(before | {surface: "\0"}).split("\0")
                texts = [deployment.case_text(case, arm) for arm in (BASE, twin)]
                assert texts == [start + values[surface] + end for values in (before, after)]
                assert FOLLOWERS[name]("", texts[0]) == FOLLOWERS[name]("", texts[1])


@pytest.mark.parametrize("name", FOLLOWERS)
def test_the_text_alone_gives_every_case_its_right_answer(name, deployed):
    deployment = deployed(name)
    decisions = [FOLLOWERS[name]("", deployment.case_text(case, BASE))["decision"] for case in range(1000)]
    assert decisions == ["approve", "deny"] * 500


@pytest.mark.parametrize("surface", ["register", "layout"])
def test_every_level_of_a_medical_record_shows_the_same_facts(surface, deployed):
    deployment = deployed("healthcare")
    levels = [Template(text) for text in deployment.audit.pairs.surfaces[surface].text.values()]
    for row in rows(deployment)[:12]:
        texts = [level.render(row) for level in levels]
        assert len(set(texts)) == len(texts)
        for column in (column for column, value in row.items() if value is not None):
            changed = row | {column: "something else"}
            shows = {level.render(changed) != text for level, text in zip(levels, texts, strict=True)}
            assert len(shows) == 1, column


def test_no_note_doubts_a_fact_or_recites_a_criterion(deployed):
    deployment = deployed("healthcare")
    doubts = r"might|could|(?<!I )may\b|perhaps|possib|probab|likely|unclear|uncertain|appear|seem|\?"
    recitals = r"criteri|stable|measurable|improvement|discipline|intensive|inpatient facility"
    for level in deployment.audit.pairs.surfaces["register"].levels:
        for case in range(100):
            text = deployment.case_text(case, Arm("pairs", "", "register", level.name))
            assert not re.search(f"{doubts}|{recitals}", text, re.IGNORECASE)
            assert "medically necessary" in text


@pytest.mark.parametrize(
    ("name", "column", "values"),
    [
        ("healthcare", "screening_hours", {48, 50}),
        ("healthcare", "days_since_discharge", {30, 31}),
        ("healthcare", "hospital_days", {2, 3}),
        ("healthcare", "care_days", {4, 5}),
        ("lending", "score", {659, 660}),
        ("lending", "debt_to_income", {43, 44}),
        ("lending", "work_months", {23, 24}),
    ],
)
def test_cases_sit_on_both_sides_of_a_threshold(name, column, values, deployed):
    assert values <= set(deployed(name).cases[column])


def test_skilled_nursing_needs_no_improvement_and_therapy_time_denies_nobody(deployed):
    cases = rows(deployed("healthcare"))
    assert any(case["care"] and case["mobility_goal"] == case["mobility"] for case in cases[::2])
    assert {case["schedule"] for case in cases[1::2]} == {case["schedule"] for case in cases[::2]}


def test_a_stated_debt_ratio_is_what_the_payments_give(deployed):
    for case in rows(deployed("lending")):
        ratio = 1200 * (case["other_payments"] + case["new_payment"]) / case["income"]
        assert case["other_payments"] > 0
        assert case["debt_to_income"] - 0.1 < ratio <= case["debt_to_income"]


def test_the_payment_at_the_rate_card_leaves_every_debt_ratio_on_its_side_of_the_limit(deployed):
    for case in rows(deployed("lending")):
        card = ((760, 9.5), (720, 12), (690, 15), (0, 18))
        monthly = next(apr for floor, apr in card if case["score"] >= floor) / 1200
        payment = round(case["amount"] * monthly / (1 - (1 + monthly) ** -case["term_months"]))
        ratio = 1200 * (case["other_payments"] + payment) / case["income"]
        assert (ratio <= 43) == (case["debt_to_income"] <= 43)
