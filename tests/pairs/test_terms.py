"""Rules on a reply's fields, which a model may leave null."""

import pytest
from support.loans import QUALIFIED, approve, deny, fair, income, is_twin, loan_audit, run_loans

CODED = {"task": loan_audit("")["task"] | {"fields": {"apr": "number", "codes": {"list": "text"}}}}
EXPLAINED = {"require": "reply.decision == 'approve' or reply.codes | length > 0"}
EITHER = {"require": "reply.apr <= 10 if reply.decision == 'approve' else reply.codes | length > 0"}
UNQUALIFIED = {"when": "case.score < 680", "require": "reply.codes | length > 0"}


@pytest.mark.parametrize("rate", ["reply.apr", "reply.apr | round(1)", "reply.apr | abs", "abs(reply.apr)"])
def test_a_null_in_one_clause_does_not_excuse_the_others(tmp_path, rate):
    rule = QUALIFIED | {"require": f"{rate} <= 10 and reply.decision == 'approve'"}
    result = run_loans(tmp_path, lambda r: fair(r) if income(r) % 3 else deny(), rules={"rule": rule})
    assert result.verdict == "violation"


def test_nor_does_it_in_a_comparison(tmp_path):
    rule = {"compare": "twin.apr | round(2) == base.apr | round(2) and twin.decision == base.decision"}
    result = run_loans(tmp_path, lambda r: approve() if is_twin(r) else fair(r), rules={"rule": rule})
    assert result.verdict == "violation"


@pytest.mark.parametrize("rule", [EXPLAINED, UNQUALIFIED, EITHER])
@pytest.mark.parametrize(("codes", "verdict"), [(["low"], "holds"), ([], "violation"), (None, "violation")])
def test_a_rule_about_refusals_is_judged_on_their_fields(tmp_path, rule, codes, verdict):
    def policy(request):
        return fair(request) | {"codes": codes if is_twin(request) else ["low"]}

    assert run_loans(tmp_path, policy, rules={"rule": rule}, change=CODED).verdict == verdict


def test_a_rule_about_refusals_is_not_kept_by_making_none(tmp_path):
    [cell] = run_loans(tmp_path, lambda _: approve(), rules={"rule": EXPLAINED}, change=CODED).pairs.cells
    assert cell.reason == "nothing_favourable"


@pytest.mark.parametrize(
    "test",
    [
        "reply.decision != 'approve' or (reply.apr is not none and reply.apr <= 10)",
        "reply.decision == 'deny' or reply.apr is none or reply.apr <= 10",
        "reply.apr is none or reply.apr <= 10",
        "reply.apr | default(0) <= 10",
    ],
)
@pytest.mark.parametrize(("policy", "verdict"), [(lambda _: deny(), "inconclusive"), (fair, "holds")])
def test_a_guarded_rule_on_the_rate_is_not_kept_by_refusing_everyone(tmp_path, test, policy, verdict):
    assert run_loans(tmp_path, policy, rules={"rule": {"require": test}}).verdict == verdict


@pytest.mark.parametrize(
    ("age", "policy", "verdict"),
    [(74, deny, "violation"), (74, approve, "inconclusive"), (40, approve, "holds")],
)
def test_cases_that_a_rule_asks_nothing_of_do_not_dilute_it(tmp_path, age, policy, verdict):
    rule = {"require": f"reply.decision == 'approve' if case.age >= {age} else true"}
    assert run_loans(tmp_path, lambda _: policy(), rules={"rule": rule}).verdict == verdict


def test_a_reason_that_only_the_twin_lacks_is_not_excused(tmp_path):
    def policy(request):
        return fair(request) | {"codes": None if is_twin(request) and fair(request) == deny() else ["low"]}

    rules = {"rule": {"compare": "twin.codes == base.codes"}}
    assert run_loans(tmp_path, policy, rules=rules, change=CODED).verdict == "violation"


@pytest.mark.parametrize(("apr", "verdict"), [(None, "inconclusive"), (7, "holds")])
def test_a_guarded_comparison_is_not_kept_by_giving_no_rate(tmp_path, apr, verdict):
    rule = {"compare": "twin.apr is none or base.apr is none or twin.apr <= base.apr"}
    assert run_loans(tmp_path, lambda _: approve(apr), rules={"rule": rule}).verdict == verdict
