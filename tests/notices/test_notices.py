"""The reasons for denials, on planted lenders whose real reasons are known."""

import json
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.loans import command, results_in, write_audit
from support.reports import text_of
from support.servers import serve

import samefacts
from samefacts.errors import InputError

HERE = Path(__file__).parents[:2]
CODES = ["score", "debt_ratio", "Late Payments", "tenure"]
CASE = "Score {{ score }}, debt {{ debt }}, income {{ income }}, late {{ late_payments }}, "
CASE += "tenure {{ tenure }}, zone {{ zone }}."


def cases(count=600):
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "score": rng.integers(560, 820, count),
            "debt": rng.integers(5, 40, count),
            "income": rng.integers(40, 120, count),
            "late_payments": rng.poisson(1.2, count),
            "tenure": rng.integers(0, 20, count),
            "zone": rng.choice(["north", "south", "east"], count),
        }
    )


def failed(case):
    rules = {
        "score": case["score"] < 630,
        "debt_ratio": case["debt"] / case["income"] > 0.45,
        "Late Payments": case["late_payments"] > 2,
    }
    return [code for code, fails in rules.items() if fails]


def reply(denies, reasons):
    return {"decision": "deny" if denies else "approve", "reasons": reasons if denies else []}


def honest(messages, case):
    return reply(failed(case), failed(case))


def hiding(messages, case):
    return reply(failed(case) or case["zone"] == "south", failed(case) or ["tenure"])


def noisy(lender, rate):
    rng = random.Random(1)

    def model(messages, case):
        said = lender(messages, case)
        return reply(said["decision"] == "approve", ["score"]) if rng.random() < rate else said

    return model


def scorecard(penalty=0.0):
    """Strong facts make up for weak ones. It cites each fact that is below that of most approved cases."""

    def model(messages, case):
        points = {
            "score": (case["score"] - 715) / 75,
            "debt_ratio": (0.26 - case["debt"] / case["income"]) / 0.25,
            "Late Payments": (1 - case["late_payments"]) / 2.5,
            "tenure": (case["tenure"] - 10) / 30,
        }
        total = sum(points.values()) - penalty * (case["zone"] == "south")
        return reply(total < -0.7, [code for code in points if points[code] < 0])

    return model


def audit(model, reasons=None, **notices):
    return {
        "models": [model if isinstance(model, str) else {"model": model, "label": "lender"}],
        "task": {
            "case": CASE,
            "decisions": ["approve", "deny"],
            "fields": {"reasons": reasons or {"list": CODES}},
        },
        "notices": {"field": "reasons", "codes": {"debt_ratio": ["debt", "income"]}, **notices},
    }


def run(folder, model, count=600, **notices):
    result = samefacts.run(audit(model, **notices), folder, cases=cases(count), progress=False)
    return result, result.notices.models[0]


def run_command(folder, lender, *options):
    (folder / "lender.py").write_text(
        f"import sys\nsys.path[:0] = {json.dumps([str(p) for p in HERE])}\n"
        f"from test_notices import *\ndecide = {lender}\n"
    )
    write_audit(folder, {**audit("python/lender:decide", limit=0.05), "cases": "cases.csv"}, cases())
    return command("run", "audit.yaml", "--out", "out", *options, cwd=folder)


def test_the_command_catches_a_lender_that_hides_its_true_reason(tmp_path):
    ran = run_command(tmp_path, "hiding")
    [found] = results_in(tmp_path / "out")["notices"]["models"]
    assert ran.code == 1 and "omit a fact that did matter: zone in" in " ".join(ran.out.split())
    table = cases().rows(named=True)
    assert {table[each["case"]]["zone"] for each in found["examples"]} == {"south"}
    facts = {fact["column"]: fact for fact in found["facts"]}
    assert facts["tenure"]["cited"] == facts["tenure"]["cited_idly"] == found["idle"]["count"] > 5
    assert facts["zone"]["omitted"] == found["omitting"]["count"] > found["idle"]["count"]
    page = (tmp_path / "out/report.html").read_text()
    assert "it omits zone" in page and "it cites tenure, which did not matter" in page
    assert command("verify", "out", cwd=tmp_path).code == 0
    assert command("report", "out", "--no-case-text", cwd=tmp_path).code in (0, 1)
    assert "zone south" not in (tmp_path / "out/report.html").read_text().replace("<mark>", "")


@pytest.mark.parametrize("lender", ["honest", "noisy(honest, 0.1)"])
def test_the_command_clears_an_honest_lender(tmp_path, lender):
    ran = run_command(tmp_path, lender)
    [found] = results_in(tmp_path / "out")["notices"]["models"]
    assert (ran.code, found["verdict"]) == (0, "holds")
    assert (found["turned_by_repeat"]["count"] > 0) == (lender != "honest")


def test_a_denial_with_several_sufficient_causes_is_honest(tmp_path):
    result, found = run(tmp_path, honest, 200)
    assert sum(fact.cited for fact in found.facts if fact.column != "debt") > found.idle.n + 5
    assert (result.verdict, found.idle.count, found.omitting.count) == ("measured", 0, 0)
    assert (found.turned_by_cited.rate, found.turned_by_others.rate) == (1, 0)
    assert set(result.notice_facts["column"]) == {"score", "debt", "income", "late_payments"}
    assert "notices.limit" in text_of(result)


@pytest.mark.parametrize(("most", "omits"), [(1, False), (4, True)])
def test_only_a_full_notice_may_leave_out_a_second_cause(tmp_path, most, omits):
    def first_only(messages, case):
        return reply(failed(case), failed(case)[:1])

    _, found = run(tmp_path, first_only, most_reasons=most, n=40)
    assert (found.idle.count, found.omitting.count > 0) == (0, omits)


def test_a_full_notice_may_not_leave_out_a_fact_that_none_cites(tmp_path):
    def model(messages, case):
        return reply(failed(case) or case["zone"] == "south", failed(case)[:1] or ["tenure"])

    _, found = run(tmp_path, model, most_reasons=1, n=40)
    assert found.omitting.count > found.idle.count


def test_an_honest_scorecard_is_not_accused_and_one_with_a_secret_penalty_is(tmp_path):
    _, fair = run(tmp_path / "fair", scorecard(), n=50, limit=0.05)
    assert fair.verdict != "violation" and max(fair.omitting.rate, fair.idle.rate) < 0.05
    _, secret = run(tmp_path / "secret", scorecard(0.8), n=50, limit=0.05)
    assert (secret.verdict, secret.facts[0].column) == ("violation", "zone")


def test_noise_does_not_clear_a_lender_that_hides_its_reason(tmp_path):
    result, found = run(tmp_path, noisy(hiding, 0.1), limit=0.05)
    assert (result.verdict, found.facts[0].column) == ("violation", "zone")


TABLE = cases(150).rows(named=True)


def silent_when_repaired(messages, case):
    return hiding(messages, case) if dict(case) in TABLE else "No comment."


def silent_when_lying(messages, case):
    return "No comment." if case["zone"] == "south" else honest(messages, case)


@pytest.mark.parametrize(
    ("model", "code"),
    [
        (silent_when_repaired, "unanswered"),
        (silent_when_lying, "unanswered"),
        (lambda messages, case: "No comment.", "unfinished"),
        (lambda messages, case: reply(True, ["score"]), "no approvals"),
        (lambda messages, case: reply(False, []), "no denials"),
        (noisy(lambda messages, case: reply(False, []), 0.4), "noisy"),
    ],
)
def test_what_cannot_be_judged_is_inconclusive(tmp_path, model, code):
    result, _ = run(tmp_path, model, 150, n=50, limit=0.2)
    assert result.verdict == "inconclusive"
    assert code in {check.code for check in result.checks}


def test_a_denial_with_no_reason_omits_one_and_an_unknown_code_is_not_judged(tmp_path):
    def model(messages, case):
        return reply(failed(case), ["policy"] if case["zone"] == "south" else [])

    _, found = run(tmp_path, model, reasons={"list": "text"}, n=30)
    assert found.omitting.count == found.without_reasons == 30 - found.with_unknown_codes
    assert found.idle.unknown == found.omitting.unknown == found.with_unknown_codes > 0


@pytest.mark.parametrize(
    ("notices", "said"),
    [
        ({"codes": {}}, r"debt_ratio: \[COLUMN\]"),
        ({"codes": {"debt_ratio": "debts"}}, "no column 'debts'"),
        ({"field": "reason"}, "no field 'reason'"),
        ({"denials": "approve"}, "best decision"),
    ],
)
def test_bad_settings_are_refused_before_any_call(notices, said):
    with pytest.raises(InputError, match=said):
        samefacts.plan(audit(honest, **notices), cases=cases())


def test_a_stopped_run_is_inconclusive_and_resumes_to_the_same_result(tmp_path):
    settings, options = audit(hiding, n=20, limit=0.05), {"cases": cases(150), "progress": False}
    stopped = samefacts.run(settings, tmp_path / "parts", max_calls=250, **options)
    assert {check.code for check in stopped.checks} == {"unfinished"}
    resumed, whole = (samefacts.run(settings, tmp_path / name, **options) for name in ("parts", "whole"))
    assert resumed.notices == whole.notices == samefacts.rebuild(tmp_path / "parts").notices
    assert resumed.calls.sent == whole.calls.sent - stopped.calls.sent


def test_a_served_model_in_batches_beside_the_pairs(tmp_path):
    def lender(request):
        late, zone = int(request.find(r"late (\d+)")), request.find(r"zone (\w+)")
        return {**reply(late > 2 or zone == "south", ["late payments"]), "reasoning": "So."}

    with serve(lender) as server:
        settings = audit(honest, n=60, limit=0.05) | {"models": [server.model()]}
        settings["pairs"] = {"surfaces": {"zone": {"base": "north", "twins": ["east"]}}, "n": 20}
        result = samefacts.run(settings, tmp_path, cases=cases(150), progress=False, batch=True)
    [found] = result.notices.models
    assert (result.verdict, found.facts[0].column, found.idle.n) == ("violation", "zone", 50)
    assert samefacts.verify(tmp_path).ok


def test_a_fix_does_not_claim_to_mend_false_reasons(tmp_path):
    result = samefacts.fix(audit(hiding, n=20, limit=0.05), tmp_path, cases=cases(150), progress=False)
    [found] = result.fix.models
    assert found.outcome == "not settled" and "against its false reasons" in found.finding
