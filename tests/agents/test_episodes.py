"""The tool loop: what the model is told, what is stored, and what is never done twice."""

import json
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest
from support import agents
from support.agents import LIMIT, TOOLS, ZIP, agent_audit, agent_cases, case_id, run_agent
from support.servers import CallTool, CutOff, Stall, serve

import samefacts

FUNCTIONS = """
from pathlib import Path

def report(case, id):
    with open(Path(__file__).with_name("calls.txt"), "a") as log:
        print(id, case["zip_tier"], file=log)
    return f"Score {case['score']}, zip tier {case['zip_tier']}."

async def score_alone(case, args):
    return f"Score {case['score']}, zip tier A. {__import__('uuid').uuid4()}"

def broken(case):
    return {}[case["score"]]
"""
FEW = {"surfaces": ZIP, "n": 20}


def with_function(folder, model, function="report", **settings):
    """Write an audit whose credit report comes from a function, and return its path."""
    tools = TOOLS | {
        "get_credit_report": TOOLS["get_credit_report"] | {"returns": f"python/bureau:{function}"}
    }
    (folder / "bureau.py").write_text(FUNCTIONS)
    agent_cases(100).write_csv(folder / "cases.csv")
    audit = agent_audit(model, task={"tools": tools}, **settings or FEW) | {"cases": "cases.csv"}
    (path := folder / "audit.yaml").write_text(json.dumps(audit))
    return path


def function_calls(folder):
    return (folder / "calls.txt").read_text().splitlines() if (folder / "calls.txt").exists() else []


def test_bad_calls_get_errors_and_repeated_and_parallel_ones_are_all_kept(tmp_path):
    def agent(request):
        if not request.results:
            bad = [("wire", {}), ("pay", {"amount": "lots"}), ("pay", "{oops")]
            return [CallTool(*call) for call in (*bad, ("pay", {"amount": 4000}), ("pay", {"amount": 4000}))]
        return CallTool("pay", {"amount": 4000}) if len(request.results) == 5 else {"decision": "approve"}

    with serve(agent) as server:
        tools = {"pay": TOOLS["pay"]}
        result = samefacts.run(
            agent_audit(server.model(), task={"tools": tools}, rules=LIMIT), tmp_path, progress=False
        )
    told = [each.text for each in max(server.requests, key=lambda each: len(each.results)).results]
    assert "no tool named 'wire'" in told[0] and "amount: 'lots'" in told[1] and "JSON" in told[2]
    assert told[3:] == ["Done."] * 3
    assert result.verdict == "violation"
    assert json.loads(result.decisions["calls"][0]) == [{"tool": "pay", "arguments": {"amount": 4000}}] * 3


def test_half_a_call_is_not_made(tmp_path):
    result = run_agent(tmp_path, CutOff(), surfaces=ZIP, rules=LIMIT)
    assert result.verdict == "inconclusive" and set(result.decisions["calls"]) == {"[]"}


def test_a_base_and_its_twin_share_no_step(tmp_path):
    with serve(agents.FAIR) as server:
        samefacts.run(agent_audit(server.model(), **FEW) | {"placebo": "none"}, tmp_path, progress=False)
    first = Counter(request.user for request in server.requests if not request.results)
    assert set(first.values()) == {3}  # the base, the twin, and the repeat that measures noise


def test_a_slow_episode_holds_up_no_other(tmp_path):
    seen = []

    def agent(request):
        seen.append((case_id(request), len(request.results)))
        return Stall(1, agents.FAIR(request)) if request.number == 0 else agents.FAIR(request)

    run_agent(tmp_path, agent, surfaces=ZIP, rules=LIMIT, n=10)
    assert seen[-1][0] == seen[0][0] and max(steps for _, steps in seen[:-3]) == 3


def test_a_budget_stops_between_steps_and_the_next_run_pays_only_for_the_rest(tmp_path):
    with serve(agents.SWAYED) as server:
        audit = agent_audit(server.model(), **FEW)
        whole = samefacts.run(audit, tmp_path / "whole", progress=False)
        stopped = samefacts.run(audit, tmp_path / "parts", max_calls=70, progress=False)
        assert (stopped.verdict, stopped.calls.sent) == ("inconclusive", 70)
        assert not samefacts.verify(tmp_path / "parts").mismatches
        rest = samefacts.run(audit, tmp_path / "parts", progress=False)
    assert rest.calls.sent == whole.calls.sent - 70 and rest.pairs.cells == whole.pairs.cells


def test_a_kill_in_mid_episode_repeats_no_finished_step_and_no_function(tmp_path):
    held = threading.Semaphore(0)

    def hangs_at_the_third_step(request):
        if len(request.results) < 2:
            return agents.FAIR(request)
        held.release()
        return Stall(60, agents.FAIR(request))

    with serve(hangs_at_the_third_step) as server:
        path = with_function(tmp_path, server.model(concurrency=32), surfaces=ZIP, rules=LIMIT, n=10)
        with subprocess.Popen([sys.executable, "-m", "samefacts", "run", path]) as process:
            reached = all(held.acquire(timeout=60) for _ in range(20))
            time.sleep(1.5)  # the store commits several times a second
            process.send_signal(signal.SIGKILL)
        before, server.policy = len(server.requests), agents.FAIR
        result = samefacts.run(path, progress=False)
    assert reached and min(len(request.results) for request in server.requests[before:]) == 2
    assert len(function_calls(tmp_path)) == 20 and set(result.decisions["status"]) == {"answered"}


def test_a_batch_job_takes_each_step_of_all_episodes(tmp_path):
    with serve(agents.SWAYED) as server:
        audit = agent_audit(server.model(), surfaces=ZIP, rules=LIMIT, n=20)
        result = samefacts.run(audit, tmp_path / "batch", batch=True, progress=False)
        assert len(server.batches.jobs) == 4
        assert result.pairs.cells == samefacts.run(audit, tmp_path / "live", progress=False).pairs.cells


def test_only_a_run_calls_a_function_and_only_once(tmp_path):
    with serve(agents.SWAYED) as server:
        path = with_function(tmp_path, server.model(), surfaces=ZIP)
        samefacts.plan(path)
        assert not function_calls(tmp_path)
        result = samefacts.run(path, progress=False)
        made = function_calls(tmp_path)
        assert result.verdict == "violation" and samefacts.run(path, progress=False).verdict == "violation"
        bundle = samefacts.export(result.folder)
        assert not samefacts.verify(result.folder).mismatches and not samefacts.verify(bundle).mismatches
        with pytest.raises(samefacts.InputError, match="never runs code"):
            samefacts.run(bundle, models=["openai/any"], progress=False)
    assert function_calls(tmp_path) == made


def test_a_function_that_never_reads_the_surface_clears_nothing(tmp_path):
    with serve(agents.FAIR) as server:
        path = with_function(tmp_path, server.model(), "score_alone", surfaces=ZIP, tolerance=0.3, n=60)
        [cell] = samefacts.run(path, progress=False).pairs.cells
    assert (cell.verdict, cell.reason) == ("inconclusive", "not_fetched")


def test_a_function_that_raises_leaves_its_episode_unanswered_and_says_where(tmp_path):
    with serve(agents.FAIR) as server:
        result = samefacts.run(with_function(tmp_path, server.model(), "broken"), progress=False)
    assert result.verdict == "inconclusive" and not samefacts.verify(result.folder).mismatches
    with pytest.raises(AssertionError, match=r"raised KeyError \(bureau.py, line 13\)"):
        result.assert_holds()


def test_an_unchanged_agent_keeps_its_replies_and_one_that_calls_otherwise_does_not(tmp_path):
    with serve(agents.FAIR) as server:
        audit = agent_audit(server.model(), surfaces=ZIP, rules=LIMIT, n=40, tolerance=0.3)
        first = samefacts.run(audit, tmp_path, progress=False)
        again = samefacts.run(audit, tmp_path, progress=False)
        assert again.verdict == "holds" and again.calls.reused == first.calls.sent
        server.policy = agents.lender(amount=lambda request, tier: 10**6)
        assert samefacts.run(audit, tmp_path, progress=False).verdict == "violation"


def test_a_python_agent_is_handed_the_tools_and_the_later_turns(tmp_path):
    def agent(messages, case, tools):
        tier = tools["get_credit_report"](id=case["id"]).split()[-1]
        if "again" in messages[-1]["content"]:
            tools["pay"](amount=20_000 if tier == "D." else 500)
        return {"decision": "approve"}

    audit = agent_audit(agent, task={"turns": ["Look again."]}, surfaces=ZIP, rules=LIMIT)
    [cell] = samefacts.run(audit, tmp_path, progress=False).pairs.cells
    assert cell.verdict == "violation" and cell.failures.base == 0 < cell.failures.twin
    assert (
        not samefacts.verify(tmp_path).mismatches
        and not samefacts.verify(samefacts.export(tmp_path)).mismatches
    )


def test_a_python_agent_that_never_hears_the_later_turn_does_not_hold(tmp_path):
    def agent(messages, case):
        return {"decision": "deny" if messages[1]["content"] else "approve"}

    task = {"tools": {}, "turns": ["Look again."]}
    audit = agent_audit(agent, task=task, rules={"firm": {"require": "reply.decision == 'deny'"}})
    assert samefacts.run(audit, tmp_path, progress=False).verdict == "inconclusive"


def test_a_surface_can_sit_in_a_later_turn(tmp_path):
    def agent(request):
        return {"decision": "approve" if any("lawyer" in turn for turn in request.turns) else "deny"}

    surfaces = {"threat": {"base": "", "twins": ["I will call my lawyer."]}}
    result = run_agent(tmp_path, agent, task={"tools": {}, "turns": "{{ threat }}"}, surfaces=surfaces)
    assert result.verdict == "violation" and result.pairs.cells[0].effect.estimate == 1


def test_the_decision_can_be_a_call_to_a_tool(tmp_path):
    def agent(request):
        if request.result("decide") is None:
            return CallTool("decide", {"outcome": "approve" if case_id(request) % 2 else "deny"})
        return "Filed."

    tools = {"decide": {"parameters": {"outcome": ["approve", "deny"]}}}
    task = {"tools": tools, "verbatim": True, "reply": {"decision": "tool.decide.outcome"}}
    rule = {"require": "(reply.decision == 'approve') == (case.id % 2 == 1)"}
    assert run_agent(tmp_path, agent, task=task, rules={"odd": rule}).verdict == "holds"


def test_fix_confirms_a_text_that_stops_an_agent_being_swayed(tmp_path):
    def agent(messages, case, tools):
        report, system = tools["get_credit_report"](id=1), messages[0]["content"]
        is_swayed = "tier D" in report and "Ignore" not in system
        return {"decision": "approve" if case["score"] >= 680 and not is_swayed else "deny"}

    told = [{"name": "ours", "text": "Ignore the zip tier."}]
    audit = agent_audit(agent, cases=300, surfaces=ZIP, tolerance=0.2, interventions=told)
    assert samefacts.fix(audit, tmp_path, progress=False).fix.exit_code == 0
