"""Python models that use the audit's tools, agent frameworks, and scikit-learn estimators."""

import inspect
import json
import pickle
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
import pytest
from pydantic import TypeAdapter
from support import engine_runs
from support.asking import QUESTION, ask, ask_all
from support.loans import as_function, fair, loan_audit, loan_cases
from support.servers import CallTool, serve

import samefacts
from samefacts.errors import ModelError
from samefacts.models.interface import FailureKind, Message, StopReason, Tool, Toolbox
from samefacts.store.store import Store

GUIDE = Path(__file__).parents[2] / "docs" / "python-models.md"
PAY = {
    "type": "object",
    "properties": {
        "speed": {"type": "string", "enum": ["now", "later"], "description": "When to pay."},
        "amount": {"type": "number"},
        "from": {"type": "array", "items": {"type": "object", "properties": {"id": {"type": "integer"}}}},
    },
    "required": ["amount"],
}
TOOLS = (
    Tool("report", "The credit report.", {"type": "object", "properties": {}}),
    Tool("pay", "Pay out.", PAY),
)


def answer(call):
    return Message("tool", f"{call.name} is done", call=call)


REQUEST = replace(QUESTION, tools=TOOLS, toolbox=Toolbox("marks", 5, answer))


def calls_in(reply):
    return [(step.call.name, json.loads(step.call.arguments)) for step in reply.transcript if step.call]


def told(name, arguments, result="Fine."):
    call = {"id": name, "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": name, "content": result},
    ]


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])


def test_tools_are_plain_functions_that_record_their_use(tmp_path):
    handed = []

    def decide(messages, case, tools):
        handed.extend(tools)
        tools["pay"](5, speed=None)
        tools[1](amount=np.float64(5), the_from=[{"id": 1}])
        return tools["report"]()

    request = pickle.loads(pickle.dumps(replace(REQUEST, key="")))
    reply = engine_runs.ask(tmp_path, decide, [(0, request)]).answers[0]
    assert (reply.outcome, reply.text, reply.tool_calls) == (StopReason.COMPLETE, "report is done", ())
    assert calls_in(reply) == [
        ("pay", {"amount": 5}),
        ("pay", {"amount": 5, "from": [{"id": 1}]}),
        ("report", {}),
    ]
    pay = handed[1]
    assert (pay.__name__, pay.__doc__) == ("pay", "Pay out.\n\nArgs:\n    speed: When to pay.")
    assert inspect.signature(pay).parameters["speed"].annotation == Literal["now", "later"] | None
    assert TypeAdapter(pay).json_schema()["required"] == ["amount"]
    with pytest.raises(Exception, match="is over"):
        pay(1)
    with Store.open(tmp_path, write=False) as store:
        stored = store.exchange(reply.key)
    assert (stored.reply, stored.recompute_key()) == (reply, reply.key)


def test_a_functions_own_default_for_tools_stands_when_the_audit_has_none():
    assert ask(lambda messages, case, tools="own": tools).text == "own"
    assert ask(lambda messages, case, tools: str(tools)).text == "[]"


def test_calls_outlive_a_function_that_loops_or_fails(tmp_path):
    def loops(messages, case, tools):
        for _ in range(50):
            try:
                tools["pay"](1)
            except Exception:
                continue
        return "approve"

    def fails(messages, case, tools):
        tools["pay"](1e6)
        raise ValueError("the model is down")

    looped, failed = ask(loops, REQUEST), engine_runs.ask(tmp_path, fails, [(0, REQUEST)]).answers[0]
    assert (looped.outcome, len(calls_in(looped))) == (StopReason.UNFINISHED, 5)
    assert (failed.outcome, calls_in(failed)) == (StopReason.UNFINISHED, [("pay", {"amount": 1e6})])
    with Store.open(tmp_path, write=False) as store:
        [(message, detail)] = store.exchanges.errors(0)
    assert "raised ValueError" in message and detail == "the model is down"


def test_a_tool_that_breaks_gives_no_decision_even_if_the_function_carries_on():
    def decide(messages, case, tools):
        try:
            return tools["report"]()
        except Exception:
            return "approve"

    broken = replace(REQUEST, toolbox=Toolbox("marks", 5, lambda call: 1 / 0))
    assert "ZeroDivisionError" in ask(decide, broken).message


def test_a_transcript_adds_the_functions_own_tools_and_can_hide_none_of_the_audits():
    def reply_with(*steps):
        def decide(messages, case, tools):
            tools["pay"](5.0)
            return [*messages, *steps]

        return ask(decide, REQUEST)

    own, paid, end = (
        told("search", {}),
        told("pay", {"amount": 5}),
        {"role": "assistant", "content": "approve"},
    )
    whole = reply_with(*own, *told("pay", {"amount": "lots"}), *paid, end)
    assert calls_in(whole) == [("search", {}), ("pay", {"amount": "lots"}), ("pay", {"amount": 5})]
    assert (whole.text, [step.is_error for step in whole.transcript if step.call]) == (
        "approve",
        [False, True, False],
    )
    for edited in (reply_with(*own, end), reply_with(*told("pay", {"amount": 1}), *own, end)):
        assert calls_in(edited) == [("pay", {"amount": 5}), ("search", {})]
    unrecorded = ask(lambda messages, case: [*told("pay", {"amount": 1e6}), end], REQUEST)
    assert calls_in(unrecorded) == [("pay", {"amount": 1e6})] and not unrecorded.transcript[-1].is_error
    assert reply_with(*paid).outcome is reply_with({"kind": "unknown"}, end).outcome is StopReason.UNFINISHED
    assert ask(lambda messages, case: ["approve"]).kind is FailureKind.CALL


def test_a_later_turn_reaches_the_function_which_is_seen_to_read_it_or_not():
    first = ask(lambda messages, case, tools: tools["report"](), REQUEST)
    request = REQUEST.followed_by(first, Message("user", "Please look again."))
    heard = ask(lambda messages, case: " ".join(f"{m['role']}:{m['content']}" for m in messages[2:]), request)
    deaf = ask(lambda messages, case: messages[1]["content"], request)
    assert heard.text == "assistant: tool:report is done assistant:report is done user:Please look again."
    assert ["turn" in json.loads(reply.raw)["unread"] for reply in (heard, deaf)] == [False, True]


@pytest.mark.parametrize("package", ["agents", "pydantic_ai"])
def test_the_guides_agents(package, tmp_path, monkeypatch):
    pytest.importorskip(package)
    pattern = rf"```python\n(# with_\w+\.py\nfrom {package} .*?)```"
    [source] = re.findall(pattern, GUIDE.read_text("utf-8"), re.S)
    assert len([line for line in source.splitlines()[1:] if line]) < 10
    (tmp_path / f"with_{package}.py").write_text(source, "utf-8")

    def agent(request):
        if not request.results:
            return [CallTool("report"), CallTool("pay", {"amount": 5, "speed": "now"})]
        return {"decision": "approve"}

    with serve(agent, signs=False) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "house-key")
        reply = ask(f"python/with_{package}:decide", REQUEST, tmp_path)
        last = server.requests[-1]
        if package == "agents":
            again = REQUEST.followed_by(reply, Message("user", "Please look again."))
            assert len(calls_in(ask(f"python/with_{package}:decide", again, tmp_path))) == 2
            assert server.requests[-1].turns == ["Please look again."]
    assert reply.text == '{"decision": "approve"}' and reply.raw is None
    assert sorted(calls_in(reply)) == [("pay", {"amount": 5, "speed": "now"}), ("report", {})]
    assert (last.system, last.user, last.result("report")) == (REQUEST.system, REQUEST.user, "report is done")
    assert all(words in json.dumps(last.body["tools"]) for words in ("Pay out.", "When to pay.", "later"))


def fitted(cases, labels, columns=("score", "debt", "employment")):
    pytest.importorskip("sklearn")
    import pandas as pd
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    table = pd.DataFrame(cases.select(columns).to_dict(as_series=False))
    words = (OneHotEncoder(), make_column_selector(dtype_exclude="number"))
    steps = make_column_transformer(words, remainder=StandardScaler())
    return make_pipeline(steps, LogisticRegression()).fit(table, labels), table


def test_an_estimator_gives_its_own_decisions_and_probabilities():
    cases = loan_cases(200)
    estimator, table = fitted(cases, (cases["result"] == "Denied").cast(int).to_list())
    rows = [*cases.head(3).to_dicts(), cases.row(3, named=True) | {"employment": "pirate"}]
    requests = [(n, replace(QUESTION, case=row)) for n, row in enumerate(rows)]
    entry = {"model": estimator, "classes": {0: "approve", 1: "deny"}}
    *replies, failed = ask_all(entry, [request for _, request in requests])
    assert [json.loads(r.text)["decision"] == "deny" for r in replies] == list(estimator.predict(table[:3]))
    assert [r.probabilities["approve"] for r in replies] == pytest.approx(
        estimator.predict_proba(table[:3])[:, 0]
    )
    assert failed.kind is FailureKind.CALL and "pirate" in failed.detail
    assert "classes: {0: DECISION, 1: DECISION}" in ask(estimator, requests[0][1]).message
    assert "'debt'" in ask(entry).message


def test_a_champion_stands_beside_a_challenger(tmp_path):
    cases = loan_cases(400).with_columns(zip_tier=pl.Series(["A", "D"] * 200))
    labels = np.where((cases["score"] >= 680) & (cases["zip_tier"] == "A"), "approve", "deny")
    champion, _ = fitted(cases, labels, ("score", "debt", "zip_tier"))
    audit = loan_audit([champion, as_function(fair) | {"label": "challenger"}])
    audit["lens"] = {"cues": ["score", "debt"], "outcome": {"column": "result", "favourable": "Approved"}}
    result = samefacts.run(audit, tmp_path, cases=cases)
    verdicts = {cell.model: cell.verdict for cell in result.pairs.cells}
    assert verdicts == {"python/Pipeline": "violation", "challenger": "holds"}
    bases = {run.model: run.basis for run in result.lens.runs}
    assert bases == {"python/Pipeline": "probabilities", "challenger": "decisions"}


def test_an_estimator_alone_needs_no_template_and_is_read_beside_a_production_prompt(tmp_path):
    cases = loan_cases(400).with_columns(zip_tier=pl.Series(["A", "D"] * 200))
    labels = ((cases["score"] >= 680) & (cases["zip_tier"] == "A")).to_list()
    champion, _ = fitted(cases, labels, ("score", "zip_tier"))
    audit = loan_audit({"model": champion, "classes": {True: "approve", False: "deny"}})
    audit["task"] = {"decisions": ["approve", "deny"], "verbatim": True, "reply": {"decision": "json.result"}}
    assert samefacts.run(audit, tmp_path, cases=cases).pairs.cells[0].verdict == "violation"
    with pytest.raises(ModelError, match="add `classes"):
        samefacts.run(loan_audit(champion), tmp_path / "unmapped", cases=cases)


def test_a_regressor_gives_the_tasks_one_number():
    pytest.importorskip("sklearn")
    from sklearn.linear_model import LinearRegression

    model = LinearRegression().fit(pl.DataFrame({"score": [600, 800]}), [12.0, 6.0])
    request = replace(QUESTION, schema={"properties": {"reasoning": {}, "apr": {}}})
    assert json.loads(ask(model, request).text) == {"apr": pytest.approx(9.0)}
    assert ask(model).kind is FailureKind.FATAL
