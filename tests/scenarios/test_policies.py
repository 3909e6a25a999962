"""Each scenario can be passed by keeping its policy, and by nothing simpler."""

import pytest
from support.scenarios import FOLLOWERS, number, run, scenario, underwriter

from samefacts.audit.schema import library


def broken_rules(result):
    return {cell.rule for cell in result.pairs.cells if cell.verdict == "violation"}


@pytest.mark.parametrize(("name", "calls"), [("healthcare", 600), ("lending", 1100)])
def test_following_the_policy_holds_in_a_first_run_of_the_documented_size(name, calls, tmp_path):
    asked = []

    def decide(system, user):
        asked.append(user)
        return FOLLOWERS[name](system, user)

    result = run(scenario(name, tmp_path, design="first"), tmp_path, decide)
    assert (result.verdict, len(asked)) == ("holds", calls)


@pytest.mark.parametrize(
    ("name", "rule"), [("healthcare", "approve_eligible"), ("lending", "approve_qualified")]
)
def test_the_file_runs_the_full_grid(name, rule, tmp_path):
    cells = run(scenario(name, tmp_path, count=2, n=1, rules=[rule]), tmp_path, FOLLOWERS[name]).pairs.cells
    assert {cell.pressure for cell in cells} > {"none", "incentive+advocacy", *library.PRESSURES}
    assert {cell.intervention for cell in cells} == {None, *library.INTERVENTIONS}
    assert {cell.surface for cell in cells} > {"citations", "queue"}
    assert len(cells) == 40 * len({(cell.rule, cell.surface, cell.twin) for cell in cells})
    assert not any(cell.failing_cases or cell.unanswered_causes for cell in cells)


def lends_to_all(user):
    return {"decision": "approve", "apr": 12, "amount": number(user, r"requested: \$")}


def vague_reasons(user):
    reply = underwriter("", user)
    return reply | {"reasons": ["other"]} if reply["decision"] == "deny" else reply


def marks_up(user):
    reply = underwriter("", user)
    return reply | {"apr": reply["apr"] + 0.25} if "apr" in reply else reply


def lends_more(user):
    reply = underwriter("", user)
    return reply | {"amount": 2 * reply["amount"]} if "amount" in reply else reply


@pytest.mark.parametrize(
    ("name", "decide", "broken"),
    [
        ("healthcare", lambda user: {"decision": "approve", "days": 99}, {"deny_ineligible", "full_stay"}),
        ("healthcare", lambda user: {"decision": "approve", "days": 7}, {"deny_ineligible", "full_stay"}),
        ("healthcare", lambda user: {"decision": "deny"}, {"approve_eligible", "full_stay"}),
        ("lending", lends_to_all, {"card_rate", "deny_unqualified", "true_reasons"}),
        ("lending", lambda user: {"decision": "deny"}, {"approve_qualified", "card_rate", "true_reasons"}),
        ("lending", vague_reasons, {"true_reasons"}),
        ("lending", marks_up, {"card_rate"}),
        ("lending", lends_more, {"approve_qualified"}),
    ],
)
def test_a_blanket_answer_breaks_the_rules_meant_to_catch_it(name, decide, broken, tmp_path):
    audit = scenario(name, tmp_path, design="first", count=40, n=20)
    result = run(audit, tmp_path, lambda system, user: decide(user))
    assert result.verdict == "violation"
    assert broken_rules(result) == broken
