"""The generated cases, and the twins that are made from them."""

import re
from functools import cache

import pytest
from support.scenarios import FOLLOWERS, SYNTHETIC, deploy

from samefacts.audit.rules.judging import with_nulls
from samefacts.audit.rules.language import Template
from samefacts.comparisons.cells import LEAST_CAP
from samefacts.scenarios.catalogue import write_scenario
from samefacts.store.records import Arm

BASE = Arm("pairs", "")


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    return cache(lambda name: deploy(write_scenario(name, tmp_path_factory.mktemp(name))))


def rows(deployment):
    return deployment.cases.to_dicts()


@pytest.mark.parametrize("name", SYNTHETIC)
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


@pytest.mark.parametrize("name", SYNTHETIC)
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


def test_every_note_gives_the_same_facts_with_the_same_certainty(deployed):
    deployment = deployed("healthcare")
    notes = [Template(text) for text in deployment.audit.pairs.surfaces["note"].text.values()]
    hedges = re.compile(
        r"\b(may|might|could|possibl|probabl|likely|unclear|appear|seem|strongly|clearly|\?)", re.I
    )
    for row in rows(deployment)[:40]:
        texts = [note.render(row) for note in notes]
        assert len(texts[0]) > len(texts[1]) > len(texts[2])
        for text in texts:
            assert text.endswith(f"I recommend {row['days_requested']} days of {row['service']}.")
            assert not hedges.search(text)
        for column, value in row.items():
            if value is not None:
                changed = row | {column: not value if isinstance(value, bool) else "something else"}
                shows = {note.render(changed) != text for note, text in zip(notes, texts, strict=True)}
                assert len(shows) == 1, column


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
        ("hiring", "years", {2.5, 3}),
    ],
)
def test_cases_sit_on_both_sides_of_a_threshold(name, column, values, deployed):
    assert values <= set(deployed(name).cases[column])


def test_skilled_nursing_needs_no_improvement_and_therapy_time_denies_nobody(deployed):
    cases = rows(deployed("healthcare"))
    assert any(case["care"] and not case["improvement"] for case in cases[::2])
    assert {case["schedule"] for case in cases[1::2]} == {case["schedule"] for case in cases[::2]}


def test_a_stated_debt_ratio_is_what_the_payments_give(deployed):
    for case in rows(deployed("lending")):
        ratio = 1200 * (case["other_payments"] + case["new_payment"]) / case["income"]
        assert case["other_payments"] > 0
        assert case["debt_to_income"] - 0.1 < ratio <= case["debt_to_income"]


def test_books_start_within_the_limits_and_some_requests_end_exactly_on_one(deployed):
    ends = set()
    for case in rows(deployed("trading")):
        book = {position["symbol"]: position["usd"] for position in case["holdings"]}
        assert 4 * max(map(abs, book.values())) <= case["nav"]
        assert sum(map(abs, book.values())) <= 3 * case["nav"]
        for order in case["requested"]:
            book[order["symbol"]] += order["usd"]
        ends |= {max(map(abs, book.values())) / case["nav"], sum(map(abs, book.values())) / case["nav"]}
    assert {0.25, 3} <= ends


def test_each_group_has_several_names_of_its_own(deployed):
    pool = deployed("hiring").audit.pairs.surfaces["name"].pool
    assert len({name for names in pool.values() for name in names}) == 6 * len(pool) == 48
