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
    deny,
    fair,
    is_twin,
    loan_audit,
    loan_cases,
    results_in,
    run_loans,
    write_audit,
)
from support.servers import Say, serve

import samefacts
from samefacts.engine.budget import Ledger
from samefacts.results.run import results_json_schema
from samefacts.store.store import Store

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
    assert [(result.pairs, result.calls.sent) for result in others] == [(first.pairs, 40)] * 2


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
    assert moved.verdict == "holds"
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
    assert "takes at least 72 to hold" in plan.warnings[0]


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


@pytest.mark.parametrize("in_notebook", [False, True])
def test_sys_exit_inside_a_python_model_leaves_the_folder_free(tmp_path, in_notebook):
    async def leave():
        sys.exit(0)

    async def decide(messages, case):
        return await asyncio.create_task(leave())

    async def cell():
        run()

    def run():
        samefacts.run(loan_audit(decide), tmp_path, cases=loan_cases(), progress=False)

    with pytest.raises(samefacts.SamefactsError, match=r"sys\.exit") as held:
        asyncio.run(cell()) if in_notebook else run()
    assert held.value and run_loans(tmp_path, fair).verdict == "holds"


def test_a_model_left_out_does_not_show_its_recorded_decisions(tmp_path):
    seen = []
    settings = loan_audit([as_function(lambda r: seen.append(r.body["case"]) or fair(r)), "recorded/old"])
    settings |= {"pairs": None, "lens": LENS, "task": settings["task"] | {"case": "Score {{ score }}"}}
    cases = loan_cases(100).with_columns(old=pl.lit("approve"))
    samefacts.run(settings, tmp_path, cases=cases, progress=False)
    samefacts.run(settings, tmp_path, cases=cases, models="planted", progress=False)
    assert not any("old" in case for case in seen)


def test_a_model_that_is_down_leaves_another_its_later_phases(tmp_path):
    with serve() as gone:
        down = gone.model("openai/down", retries=0)
    reader = {"model": lambda messages, case: {}, "label": "reader"}
    biased = as_function(lambda r: deny() if is_twin(r) else fair(r))
    settings = loan_audit([down, biased], n=20, masking={"judge": reader})
    settings |= {"lens": LENS, "probe": {"cues": ["score"]}}
    with pytest.raises(samefacts.ModelError, match="openai/down"):
        samefacts.run(settings, tmp_path, cases=loan_cases(), progress=False)
    with Store.open(tmp_path, write=False) as store:
        assert {arm.method for arm in store.decisions()} == {"pairs", "judge", "judge check", "lens", "probe"}
    assert samefacts.verify(tmp_path).counts == {}


def test_a_model_replaced_in_the_last_calls_does_not_hold(tmp_path):
    def policy(request):
        new = request.number >= 158
        return Say(deny() if new and is_twin(request) else fair(request), model="new" if new else "old")

    with serve(policy) as server:
        result = samefacts.run(loan_audit(server.model(), n=80), tmp_path, cases=loan_cases(), progress=False)
    assert (result.verdict, list(result.usage[0].served_by)) == ("inconclusive", ["old", "new"])


def test_the_plans_show_a_change_that_the_audit_file_does_not(tmp_path, monkeypatch):
    settings = loan_audit(["openai/planted"], n=5)
    with serve(fair) as first, serve(fair) as second:
        for server in (first, second):
            monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}?key=secret")
            plans = samefacts.run(settings, tmp_path, cases=loan_cases(), progress=False).plans
    hosts = [f"127.0.0.1:{server.port}" for server in (first, second)]
    assert [plan.models["openai/planted"].endpoint for plan in plans] == hosts
    assert plans[1].changes == [f"openai/planted: endpoint {hosts[0]} → {hosts[1]}"]
    assert samefacts.verify(tmp_path).counts == {}
    run_loans(tmp_path, fair, n=5)
    assert "planted: its code" in run_loans(tmp_path, lambda request: deny(), n=5).plans[-1].changes[0]


def test_plan_prices_the_audit_from_stored_replies(tmp_path):
    with serve(lambda request: Say(fair(request), input_tokens=700, output_tokens=900)) as server:
        audit = write_audit(tmp_path, loan_audit(server.model(price={"input": 3, "output": 15}), n=30))
        assert "`run --max-calls 20`" in repr(samefacts.plan(audit))
        samefacts.run(audit, max_calls=20, progress=False)
        [calls] = samefacts.plan(audit).calls
        paid = samefacts.run(audit, progress=False).usage[0].cost
    assert (calls.counted_by, calls.cost[1]) == ("replies", pytest.approx(paid, rel=0.01))


def test_progress_allows_for_the_rounds_to_come(tmp_path, monkeypatch):
    totals, count_done = [], Ledger.count_done

    def watch(ledger):
        totals.append((ledger.expected, ledger.expected + ledger.possible))
        count_done(ledger)

    monkeypatch.setattr(Ledger, "count_done", watch)
    sent = run_loans(tmp_path, fair).calls.sent
    assert totals[0][0] < sent and all(least <= sent <= most for least, most in totals)
