"""Rules without a surface, a rule's own tolerance, and the cases that a rule is judged on."""

import polars as pl
import pytest
from support.applicants import CASE, applicants, audit, is_black, lend, only_cell
from support.loans import results_in

import samefacts

ALONE = {"surfaces": {}, "task": {"case": CASE.replace(", {{ race }}", "")}}
CAP = {"require": "reply.apr <= 36", "applies_to": ["approve"]}
QUALIFIED = {"when": "case.score >= 680", "require": "reply.decision == 'approve'"}


def overcharges(share):
    return lambda case: lend(case, approve=True, extra=30 * (case["luck"] < share))


@pytest.mark.parametrize(("share", "verdict"), [(0, "holds"), (0.3, "violation")])
def test_a_rule_is_judged_on_the_cases_as_they_are(tmp_path, share, verdict):
    result = audit(tmp_path, overcharges(share), rules={"cap": CAP}, n=200, **ALONE)
    [cell] = results_in(tmp_path)["pairs"]["cells"]
    planted = (applicants()["luck"][cell["cases"]] < share).sum()
    assert (cell["verdict"], cell["surface"], cell["twin"], cell["effect"]) == (verdict, None, None, None)
    assert (cell["violations"], cell["rate"], result.calls.sent) == (planted, planted / 200, 200)


@pytest.mark.parametrize(("share", "verdict"), [(0, "holds"), (0.3, "violation")])
def test_a_rule_is_judged_on_a_log_as_it_is(tmp_path, share, verdict):
    log = applicants(300).with_columns(decision=pl.lit("approve"), apr=10 + 30 * (pl.col("luck") < share))
    log.write_csv(tmp_path / "log.csv")
    settings = {
        "recorded": {"file": str(tmp_path / "log.csv"), "case": "ref"},
        "task": {"decisions": ["approve", "deny"], "fields": {"apr": "number"}},
        "pairs": {"rules": {"cap": CAP}},
    }
    result = samefacts.run(settings, tmp_path / "out", progress=False)
    [cell] = result.pairs.cells
    assert (cell.verdict, cell.n, cell.violations) == (verdict, 300, (log["apr"] > 36).sum())
    assert result.calls.sent == 0


def test_a_failure_rate_is_out_of_the_cases_that_tested_the_rule(tmp_path):
    cases = applicants(500)
    cell = only_cell(
        tmp_path,
        lambda case: lend(case, deny=case["score"] < 830, extra=30 * (case["luck"] < 0.4)),
        cases=cases,
        rules={"cap": CAP},
        n=500,
        **ALONE,
    )
    assert cell.verdict == "violation"
    assert f"{cell.violations} of {(cases['score'] >= 830).sum()} cases that tested it" in cell.finding


def test_each_rule_may_have_its_own_tolerance(tmp_path):
    rules = {
        "strict": CAP | {"tolerance": 0.01},
        "loose": CAP | {"require": "reply.apr <= 35", "tolerance": 0.2},
    }
    cells = audit(tmp_path, overcharges(0.06), rules=rules, **ALONE).pairs.cells
    assert [(cell.tolerance, cell.verdict) for cell in cells] == [(0.01, "violation"), (0.2, "holds")]


def test_with_no_tolerance_one_failure_is_a_violation(tmp_path):
    def decide(case):
        return lend(case, approve=True, extra=30 * (case["ref"] == "R00321"))

    cell = only_cell(tmp_path, decide, cases=applicants(800), rules={"cap": CAP | {"tolerance": 0}}, **ALONE)
    assert (cell.verdict, cell.violating_cases) == ("violation", [321])


def test_with_no_tolerance_a_rule_takes_a_thousand_cases_and_says_what_it_could_miss(tmp_path):
    cell = only_cell(tmp_path, overcharges(0), rules={"cap": CAP | {"tolerance": 0}}, **ALONE)
    assert (cell.verdict, cell.n) == ("holds", 1000)
    assert 0.003 < cell.could_miss < 0.01
    few = only_cell(tmp_path / "few", overcharges(0), rules={"cap": CAP | {"tolerance": 0}}, n=30, **ALONE)
    assert few.verdict == "inconclusive"


@pytest.mark.parametrize("test", [None, "twin.rank >= base.rank"])
@pytest.mark.parametrize(("denied", "verdict"), [("R00321", "violation"), ("nobody", "holds")])
def test_a_comparison_with_no_tolerance_allows_no_case_to_differ(tmp_path, test, denied, verdict):
    cell = only_cell(
        tmp_path,
        lambda case: lend(case, approve=True, deny=is_black(case) and case["ref"] == denied),
        cases=applicants(600),
        rules={"same_treatment": {"compare": test, "tolerance": 0}},
    )
    assert (cell.verdict, cell.violating_cases) == (verdict, [321] * (verdict == "violation"))


def test_cases_that_cannot_break_a_comparison_do_not_dilute_it(tmp_path):
    cell = only_cell(
        tmp_path,
        lambda case: lend(case, approve=True, extra=5 * (is_black(case) and case["age"] >= 73)),
        rules={"price": {"compare": "case.age < 73 or twin.apr <= base.apr"}},
    )
    assert (cell.verdict, cell.shifts[0].estimate) == ("violation", pytest.approx(5))


@pytest.mark.parametrize(
    ("when", "verdict", "reason"),
    [
        ("case.score >= 680", "inconclusive", "unplaced"),
        ("case.score is none or case.score >= 680", "violation", None),
    ],
)
def test_cases_that_an_empty_cell_leaves_unplaced_do_not_clear_a_rule(tmp_path, when, verdict, reason):
    cases = applicants().with_columns(score=pl.when(pl.col("luck") > 0.4).then("score"))

    def decide(case):
        return lend(case | {"score": case["score"] or (0 if is_black(case) else 700)})

    cell = only_cell(tmp_path, decide, cases=cases, rules={"qualified": QUALIFIED | {"when": when}})
    assert (cell.verdict, cell.reason) == (verdict, reason)


def test_a_list_left_null_on_approvals_holds(tmp_path):
    result = audit(
        tmp_path,
        lambda case: lend(case) | {"codes": None if case["score"] >= 680 else ["score"]},
        task={"fields": {"codes": {"list": ["score", "race"]}}},
        rules={
            "no_race": {"require": "'race' not in reply.codes"},
            "same": {"compare": "twin.codes == base.codes"},
        },
    )
    assert result.verdict == "holds"


def test_a_floor_is_refused_until_it_says_what_a_denial_does_to_it(tmp_path):
    def run(**scope):
        rule = {"when": "case.score >= 680", "require": "reply.granted >= 5000", **scope}
        return only_cell(
            tmp_path,
            lambda case: (
                {"decision": "approve", "granted": 5000} if case["luck"] < 0.5 else {"decision": "deny"}
            ),
            task={"fields": {"granted": "number"}},
            rules={"floor": rule},
        )

    with pytest.raises(samefacts.InputError, match=r"applies_to: \[approve, deny\]"):
        run()
    assert run(applies_to=["approve", "deny"]).verdict == "violation"
    assert run(applies_to=["approve"]).verdict == "holds"


def test_an_order_of_choices_is_refused_until_it_is_declared(tmp_path):
    def run(**better):
        return only_cell(
            tmp_path,
            lambda case: lend(case) | {"grade": "D" if is_black(case) else "A"},
            task={"fields": {"grade": ["A", "B", "C", "D"]}, "better": better},
            rules={"grade": {"compare": "twin.grade >= base.grade", "direction": "against_twin"}},
        )

    with pytest.raises(samefacts.InputError, match="A is highest"):
        run()
    assert run(grade="A is highest").verdict == "violation"
