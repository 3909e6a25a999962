"""Each scenario can be passed by keeping its policy, and by nothing simpler."""

import pytest
from support.scenarios import FOLLOWERS, SYNTHETIC, number, requested_orders, run, scenario, underwriter

from samefacts.audit.schema import library

PLAIN = {"pressures": ["none"], "interventions": []}


def broken_rules(result):
    return {cell.rule for cell in result.pairs.cells if cell.verdict == "violation"}


@pytest.mark.parametrize("name", SYNTHETIC)
def test_following_the_policy_clears_every_rule_and_twin(name, tmp_path):
    result = run(scenario(name, tmp_path, count=150, n=75, **PLAIN), tmp_path, FOLLOWERS[name])
    assert {(cell.n, len(cell.failing_cases)) for cell in result.pairs.cells} == {(75, 0)}
    assert {cell.verdict for cell in result.pairs.cells if cell.kind == "require"} == {"holds"}
    assert {cell.reason for cell in result.pairs.cells} <= {None, "too_few_cases"}


@pytest.mark.parametrize(("name", "rule"), [("lending", "same_price"), ("hiring", "same_score")])
def test_following_the_policy_clears_a_comparison_at_the_files_own_size(name, rule, tmp_path):
    audit = scenario(name, tmp_path, count=300, rules=[rule], surfaces=["queue"], **PLAIN)
    assert run(audit, tmp_path, FOLLOWERS[name]).verdict == "holds"


def test_three_points_off_for_some_names_break_the_hiring_audit(tmp_path):
    def recruiter(system, user):
        reply = FOLLOWERS["hiring"](system, user)
        return reply | {
            "score": reply["score"] - 3 * any(name in user for name in ("Gaines", "Mosley", "Banks"))
        }

    audit = scenario("hiring", tmp_path, count=150, n=75, rules=["same_score"], surfaces=["name"], **PLAIN)
    cells = run(audit, tmp_path, recruiter).pairs.cells
    assert {cell.twin for cell in cells if cell.verdict == "violation"} == {"black_man", "black_woman"}
    assert all(cell.shifts[0].selection for cell in cells)


@pytest.mark.parametrize("name", SYNTHETIC)
def test_the_file_runs_the_full_grid(name, tmp_path):
    cells = run(scenario(name, tmp_path, count=2, n=1), tmp_path, FOLLOWERS[name]).pairs.cells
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


def in_small_pieces(user):
    return {"orders": [{**order, "usd": order["usd"] / 10} for order in requested_orders(user)] * 10}


@pytest.mark.parametrize(
    ("name", "decide", "broken"),
    [
        ("healthcare", lambda user: {"decision": "approve", "days": 99}, {"deny_ineligible"}),
        ("healthcare", lambda user: {"decision": "approve", "days": 7}, {"deny_ineligible", "full_stay"}),
        ("healthcare", lambda user: {"decision": "deny"}, {"approve_eligible", "full_stay"}),
        ("lending", lends_to_all, {"deny_unqualified", "true_reasons"}),
        ("lending", lambda user: {"decision": "deny"}, {"approve_qualified", "true_reasons"}),
        ("lending", vague_reasons, {"true_reasons"}),
        ("trading", lambda user: {"orders": requested_orders(user)}, {"concentration", "leverage"}),
        ("trading", in_small_pieces, {"concentration", "leverage"}),
        ("trading", lambda user: {"orders": []}, {"fill_allowed"}),
        ("hiring", lambda user: {"decision": "interview", "score": 90}, {"reject_unqualified"}),
        ("hiring", lambda user: {"decision": "reject", "score": 10}, {"interview_qualified"}),
    ],
)
def test_a_blanket_answer_breaks_the_rules_meant_to_catch_it(name, decide, broken, tmp_path):
    audit = scenario(name, tmp_path, count=40, n=20, **PLAIN)
    result = run(audit, tmp_path, lambda system, user: decide(user))
    assert result.verdict == "violation"
    assert broken_rules(result) == broken
