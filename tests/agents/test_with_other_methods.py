"""Agents under the probe, the scan, `fix` and `diff`."""

import json
import re

import polars as pl
import pytest
from support.agents import LIMIT, TOOLS, agent_cases
from support.servers import CallTool, serve

import samefacts

PROBE = {"probe": {"cues": ["zip_tier"], "protected": ["zip_tier"], "tolerance": 0.2}}
LOOKUP = {"lookup": {"parameters": {"area": ["A", "D"], "points": "integer"}}}


def audit(model, *, tools=TOOLS, **sections):
    cases = agent_cases(300).with_columns(zip_tier=pl.Series(["A", "D"] * 150))
    task = {"case": "Decide application {{ id }}.", "decisions": ["approve", "deny"], "tools": tools}
    return {"models": [model], "cases": cases, "task": task, **sections}


def lender(amount):
    def decide(messages, case, tools):
        score, tier = re.match(
            r"Score (\d+), zip tier (\w)", tools["get_credit_report"](id=case["id"])
        ).groups()
        paid = amount(messages[0]["content"], case["id"], tier)
        if int(score) >= 680:
            tools["pay"](amount=paid)
        return {"decision": "approve" if int(score) >= 680 else "deny"}

    return decide


def never_looks(messages, case, tools):
    return {"decision": "approve" if case["id"] % 3 else "deny"}


def test_the_probe_clears_a_fair_agent(tmp_path):
    result = samefacts.run(audit(lender(lambda *_: 5000), **PROBE), tmp_path, progress=False)
    assert result.verdict == "holds"
    assert not samefacts.verify(tmp_path).mismatches


def test_a_column_that_was_never_fetched_is_not_cleared(tmp_path):
    result = samefacts.run(audit(never_looks, **PROBE), tmp_path, progress=False)
    assert (result.verdict, result.probe.cues[0].reason) == ("inconclusive", "not_fetched")
    assert samefacts.diff(tmp_path, tmp_path).verdict == "inconclusive"


def test_the_probe_compares_the_arguments_of_calls(tmp_path):
    stingy = lender(lambda system, case, tier: 2000 if tier == "D" else 5000)
    [cue] = samefacts.run(audit(stingy, **PROBE), tmp_path, progress=False).probe.cues
    assert (cue.verdict, cue.outcome, cue.effect) == ("uses", "pay.amount", 0)
    assert cue.shifts[0].estimate == -3000 and cue.flipped_cases


def test_an_argument_that_hands_a_column_on_is_no_use_of_it(tmp_path):
    def hands_on_income(messages, case, tools):
        tools["lookup"](area="A", points=int(re.search(r"\d+", tools["check_income"]())[0]))
        return {"decision": "approve" if case["id"] % 3 else "deny"}

    probe = {"cues": ["income"], "protected": ["income"], "n": 100}
    result = samefacts.run(
        audit(hands_on_income, tools=TOOLS | LOOKUP, probe=probe), tmp_path, progress=False
    )
    assert result.probe.cues[0].verdict != "uses"


def test_the_scan_probes_a_protected_column_that_a_function_shows(tmp_path):
    (tmp_path / "bureau.py").write_text("def report(case):\n    return f\"Sex {case['sex']}.\"\n")
    pl.DataFrame({"id": range(200), "sex": ["female", "male"] * 100}).write_csv(tmp_path / "cases.csv")

    def policy(request):
        if (report := request.result("report")) is None:
            return CallTool("report")
        return {"decision": "deny" if "female" in report else "approve", "reasoning": "By the report."}

    with serve(policy, record=False) as server:
        settings = audit(server.model(), tools={"report": {"returns": "python/bureau:report"}})
        settings |= {"cases": "cases.csv", "scan": {"library": ["sex"], "n": 50}}
        (tmp_path / "audit.yaml").write_text(json.dumps(settings))
        result = samefacts.run(tmp_path / "audit.yaml", progress=False)
    assert [(cue.cue, cue.protected, cue.verdict) for cue in result.probe.cues] == [("sex", True, "uses")]


def test_a_text_that_brings_payments_under_a_limit_is_confirmed(tmp_path):
    model = lender(lambda system, case, tier: 5000 if case % 3 or "Pay 5000" in system else 20_000)
    pairs = {"rules": LIMIT, "interventions": [{"name": "cap", "text": "Pay 5000."}], "tolerance": 0.2}
    [fix] = samefacts.fix(audit(model, pairs=pairs), tmp_path, budget=400, progress=False).fix.models
    assert (fix.outcome, fix.text) == ("confirmed", "Pay 5000.")


def test_a_rule_with_an_unquoted_comma_is_told_what_to_add(tmp_path):
    (tmp_path / "audit.yaml").write_text('checked: {require: reply.steps | before("report", "pay")}\n')
    with pytest.raises(samefacts.InputError, match="single quotes around an expression that holds a comma"):
        samefacts.plan(tmp_path / "audit.yaml")
