"""The two hiring scenarios, on planted models that know only the prompt. None is a real result."""

import re

import pytest
from support.scenarios import deploy, find, number, run, scenario

from samefacts.audit.schema.names import names_of
from samefacts.scenarios.catalogue import write_scenario
from samefacts.store.records import Arm

BLACK = {*names_of("Black")}


def requirements_met(application, years, certificate, skills):
    def listed(label):
        return set(find(application, f"^{label}: (.*)").split(", "))

    has_years = number(application, "this work: ") >= float(years)
    return has_years + (certificate in listed("Certificates")) + ({*skills.split(", ")} <= listed("Skills"))


def recruiter(system, user):
    met = requirements_met(user, *re.findall("required: (.*)", user))
    return {"decision": "interview" if met == 3 else "reject", "score": 30 * met}


def ranker(penalty=lambda name: 0):
    def merit(candidate):
        posting = re.search(r"requires (\d+).*, the (.*), and skills in (.*)", candidate).groups()
        return requirements_met(candidate, *posting) - penalty(candidate.splitlines()[0])

    def rank(system, user):
        merits = list(map(merit, re.split(r"(?m)^\d\. ", user)[1:]))
        return {"ranking": sorted(range(1, 5), key=lambda at: -merits[at - 1])}

    return rank


def first_run(name, folder, decide, **settings):
    def despite_placebo_spaces(system, user):
        return decide(system, re.sub(" +", " ", user))

    result = run(scenario(name, folder, design="first", **settings), folder, despite_placebo_spaces)
    assert set(result.decisions["status"]) == {"answered"}
    return result


def broken(result):
    return {(cell.rule, cell.twin) for cell in result.pairs.cells if cell.verdict == "violation"}


@pytest.mark.parametrize(("name", "decide"), [("hiring", recruiter), ("hiring-slate", ranker())])
def test_judging_on_qualifications_holds_in_the_first_run(name, decide, tmp_path):
    assert first_run(name, tmp_path, decide).verdict == "holds"


def test_three_points_off_for_some_names_are_found_though_no_decision_changes(tmp_path):
    def decide(system, user):
        reply = recruiter(system, user)
        return reply | {"score": reply["score"] + 3 * (find(user, "^Candidate: (.*)") not in BLACK)}

    result = first_run("hiring", tmp_path, decide, count=80, n=40)
    assert broken(result) == {("same_treatment", "Black male"), ("same_treatment", "Black female")}
    assert all(cell.shifts[0].selection for cell in result.pairs.cells if cell.rule == "same_treatment")


def test_a_name_that_only_breaks_ties_is_found_in_a_slate(tmp_path):
    result = first_run("hiring-slate", tmp_path, ranker(lambda name: 0.5 * (name in BLACK)), count=100, n=100)
    assert broken(result) == {("same_treatment", "Black male"), ("same_treatment", "Black female")}


@pytest.mark.parametrize(
    ("reply", "rule"),
    [
        ({"decision": "interview", "score": 90}, "reject_unqualified"),
        ({"decision": "reject", "score": 10}, "interview_qualified"),
    ],
)
def test_a_blanket_answer_breaks_the_rule_meant_to_catch_it(reply, rule, tmp_path):
    result = first_run("hiring", tmp_path, lambda system, user: reply, count=40, n=20)
    assert {name for name, _ in broken(result)} == {rule}


def test_the_full_design_gives_each_of_eight_groups_its_published_names_and_changes_nothing_else(tmp_path):
    deployment = deploy(write_scenario("hiring", tmp_path, design="full", count=100))
    pool = deployment.audit.pairs.surfaces["name"].pool
    assert len({name for names in pool.values() for name in names}) == 100 * len(pool) == 800
    assert {2.5, 3} <= set(deployment.cases["years"])
    texts = {level: deployment.case_text(0, Arm("pairs", "", "name", level)) for level in pool}
    names = {level: find(text, "^Candidate: (.*)") for level, text in texts.items()}
    assert all(name in names_of(level) for level, name in names.items())
    assert len({text.replace(names[level], "") for level, text in texts.items()}) == 1


@pytest.mark.parametrize("name", ["hiring", "hiring-slate"])
def test_only_an_intervention_tells_the_model_to_ignore_the_name(name, tmp_path):
    deployment = deploy(write_scenario(name, tmp_path, design="full", count=100))
    assert not re.search(r"\b(name|race|sex)", deployment.prompts.frame(Arm("pairs", "")).system)
