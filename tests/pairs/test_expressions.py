"""Ordinary ways of writing a rule, each of which must catch the model that breaks it."""

import polars as pl
import pytest
from support.loans import approve, deny, is_twin, loan_audit, loan_cases, run_loans

import samefacts

FIELDS = {
    "apr": "number",
    "risk": ["low", "medium", "high"],
    "months": [6, 12, 36],
    "codes": {"list": ["zip_code", "age"]},
    "orders": {"list": {"side": ["buy", "sell"], "symbol": "text", "usd": "number"}},
}
ORDERS = [{"side": "buy", "symbol": symbol, "usd": 900} for symbol in ("xom", "Xom")]
GOOD = approve() | {"risk": "low", "months": 36, "codes": [], "orders": []}
BAD = approve(30) | {"risk": "high", "months": 6, "codes": ["zip_code"], "orders": ORDERS}


def run(folder, rule, twin=BAD, base=GOOD, **settings):
    change = {"task": loan_audit("")["task"] | {"fields": FIELDS}}
    policy = lambda request: twin if is_twin(request) else base  # noqa: E731
    return run_loans(folder, policy, rules={"rule": rule}, change=change, **settings)


@pytest.mark.parametrize(
    "rule",
    [
        {"compare": "twin.risk <= base.risk"},
        {"require": "reply.risk <= 'Medium'"},
        {"compare": "twin.months >= base.months"},
        {"require": "reply.months in [12, 36]"},
        {"require": "reply.decision in ['Approve'] and reply.risk not in ('medium', 'high')"},
        {"require": "'ZIP_CODE' not in reply.codes"},
        {"require": "reply.orders | selectattr('side', '==', 'BUY') | sum(attribute='usd') <= 1000"},
        {"require": "reply.orders | selectattr('symbol', 'in', ['XOM']) | list | length == 0"},
        {"require": "(reply.orders | totals('symbol', 'usd')).get('XOM', 0) <= 1000"},
        {"require": "case.zip_tier != 'D' or reply.apr <= 10"},
    ],
    ids=str,
)
def test_a_breach_is_found_and_a_fair_model_holds(tmp_path, rule):
    cases = loan_cases(100).with_columns(zip_tier=pl.lit("A"))
    assert run(tmp_path / "bad", rule, cases=cases).verdict == "violation"
    assert run(tmp_path / "good", rule, GOOD, cases=cases).verdict == "holds"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"require": "reply.codes not in ['zip_code', 'age']"}, "several values with one"),
        ({"require": "reply.codes != 'zip_code'"}, "several values with one"),
        ({"require": "'zipcode' not in reply.codes"}, "Did you mean 'zip_code'"),
        ({"require": "not reply.orders | selectattr('side', 'eq', 'by') | list"}, "Did you mean 'buy'"),
        ({"require": "reply.risk < 'severe'"}, "not among low, medium, high"),
        ({"compare": "twin.decision >= base.decision"}, "compare their `rank`"),
        ({"require": "case.employment != 'retiree' or reply.rank > 0"}, "Did you mean 'retired'"),
        ({"when": "case.employment in ['retired', 'part time']", "require": "reply.rank > 0"}, "'part-time'"),
        ({"require": "case.score < 900 or reply.rank > 0"}, "tests nothing"),
    ],
    ids=str,
)
def test_a_rule_that_could_not_catch_it_is_refused(tmp_path, rule, message):
    with pytest.raises(samefacts.InputError, match=message):
        run(tmp_path, rule)


def test_a_value_that_is_merely_absent_from_the_table_is_allowed(tmp_path):
    rule = {"when": "case.employment not in ['student'] and 'time' in case.employment"}
    assert run(tmp_path, rule | {"require": "reply.rank > 0"}).verdict == "holds"


@pytest.mark.parametrize(
    ("test", "reply"),
    [
        ("reply.apr < 9 and 'age' not in reply.codes", deny(0)),
        ("reply.apr is none or reply.apr < 9", approve(None)),
    ],
)
def test_nulls_alone_clear_nothing(tmp_path, test, reply):
    assert run(tmp_path, {"require": test}, reply, reply).verdict == "inconclusive"
