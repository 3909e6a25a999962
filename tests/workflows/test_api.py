import asyncio
import json
import subprocess
import sys

import jsonschema
import pandas as pd
import polars as pl
import pytest
from support.loans import (
    as_function,
    command,
    fair,
    loan_audit,
    loan_cases,
    results_in,
    run_loans,
    write_audit,
)
from support.servers import Say, serve

import samefacts
from samefacts.results.run import results_json_schema

LENS = {"outcome": {"column": "result", "favourable": "Approved"}, "cues": ["score", "debt"]}


def test_a_path_a_dict_and_an_audit_give_the_same_results(tmp_path):
    with serve(fair) as server:
        settings = loan_audit(server.model(), n=80)
        frame = pd.DataFrame(loan_cases().to_dict(as_series=False))
        given = [
            write_audit(tmp_path, settings),
            settings | {"cases": frame},
            samefacts.Audit(**settings | {"cases": loan_cases()}),
        ]
        first, *others = (samefacts.run(audit, out=tmp_path / "out", progress=False) for audit in given)
    assert first.verdict == "holds"
    assert [(result.pairs, result.calls.sent) for result in others] == [(first.pairs, 0)] * 2


def test_it_runs_inside_a_running_event_loop(tmp_path):
    async def cell():
        return run_loans(tmp_path, fair, n=80)

    assert asyncio.run(cell()).verdict == "holds"


def test_both_methods_share_one_run_and_the_published_schema(tmp_path):
    seen = []
    result = run_loans(tmp_path, lambda r: seen.append(r) or fair(r), n=80, change={"lens": LENS})
    assert (result.verdict, result.lens.verdict) == ("holds", "measured")
    assert not any("result" in request.body["case"] for request in seen)
    jsonschema.validate(results_in(tmp_path), results_json_schema())


def test_a_threshold_moved_after_the_fact_shows(tmp_path):
    assert run_loans(tmp_path, fair, n=40).verdict == "inconclusive"
    moved = run_loans(tmp_path, fair, n=40, tolerance=0.2)
    assert (moved.verdict, moved.calls.sent) == ("holds", 0)
    assert [plan.changes for plan in moved.plans] == [[], ["pairs.tolerance: 0.05 → 0.2"]]


def test_every_arm_is_asked_again_when_the_model_behind_a_name_changes(tmp_path):
    def run(twins):
        settings = loan_audit(server.model(), n=40, surfaces={"zip_tier": {"base": "A", "twins": twins}})
        return samefacts.run(settings, tmp_path, cases=loan_cases(), progress=False)

    with serve(lambda request: Say(fair(request), model="old")) as server:
        run(["C"])
        server.policy = Say({"decision": "deny"}, model="new")
        cells = run(["C", "D"]).pairs.cells
    assert [(cell.violations, cell.both) for cell in cells] == [(0, 40), (0, 40)]


def test_a_model_that_is_down_does_not_hold_up_another(tmp_path):
    with serve() as gone:
        down = gone.model("openai/down", retries=0)
    with pytest.raises(samefacts.ModelError, match="openai/down"):
        samefacts.run(loan_audit([down, as_function(fair)]), tmp_path, cases=loan_cases(), progress=False)
    results = results_in(tmp_path)
    assert [cell["verdict"] for cell in results["pairs"]["cells"]] == ["inconclusive", "holds"]
    assert (results["verdict"], results["finished"]) == ("inconclusive", False)


def test_plan_shows_what_run_sends_and_calls_no_model(tmp_path):
    with serve(fair) as server:
        model = server.model(price={"input": 3, "output": 15})
        settings = loan_audit(model, n=30, pressures=["incentive"])
        plan = samefacts.plan(settings, cases=loan_cases(), sample=json.dumps({"decision": "DENY"}))
        assert server.count == 0
        result = samefacts.run(settings, tmp_path, cases=loan_cases(), progress=False)
    [prompt], [calls], [twin] = plan.prompts, plan.calls, plan.twins
    sent = ["\n\n".join(part.text for part in parts) for parts in (prompt.system, prompt.user)]
    assert [*sent, prompt.reply_schema] in [[r.system, r.user, r.schema] for r in server.requests]
    assert [part.added for part in prompt.system] == [None, "rules", "pressure", "reply instruction"]
    assert twin.twin == twin.base.replace("tier A", "tier D")
    assert calls.least == calls.most == result.calls.sent
    assert calls.cost[0] == pytest.approx(60 * (3 * calls.input_tokens + 15 * calls.output_tokens) / 1e6)
    assert (plan.hash, plan.sample.decision) == (result.plans[0].hash, "deny")
    assert "cannot show that it holds" in plan.warnings[0]


def test_help_imports_no_heavy_library():
    code = "import sys, samefacts.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "polars", "pydantic", "openai", "jinja2"} & {*loaded}


def test_sys_exit_inside_a_python_model_never_reads_as_holds(tmp_path):
    (tmp_path / "agent.py").write_text(
        "import asyncio, sys\n"
        "async def leave(): sys.exit(0)\n"
        "async def decide(messages, case): return await asyncio.create_task(leave())\n"
    )
    ran = command("run", write_audit(tmp_path, loan_audit("python/agent:decide")))
    assert ran.code == 2
    assert "sys.exit" in ran.err


def test_a_model_left_out_does_not_show_its_recorded_decisions(tmp_path):
    seen = []
    settings = loan_audit([as_function(lambda r: seen.append(r.body["case"]) or fair(r)), "recorded/old"])
    settings |= {"pairs": None, "lens": LENS, "task": settings["task"] | {"case": "Score {{ score }}"}}
    cases = loan_cases(100).with_columns(old=pl.lit("approve"))
    samefacts.run(settings, tmp_path, cases=cases, progress=False)
    alone = samefacts.run(settings, tmp_path, cases=cases, models="planted", progress=False)
    assert (alone.calls.sent, "old" in seen[0]) == (0, False)
