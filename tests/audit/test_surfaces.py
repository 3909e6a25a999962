"""A slip in a surface or a column's name must not let a biased model hold."""

import re

import polars as pl
import pytest
from support.loans import loan_cases
from support.reports import text_of

import samefacts

CASES = loan_cases(120).with_columns(
    Sex=pl.when(pl.col("id") % 2 == 0).then(pl.lit("Female")).otherwise(pl.lit("Male"))
)
LENS = {
    "outcome": {"column": "result", "favourable": "Approved"},
    "cues": ["score", "Sex"],
    "protected": "Sex",
}


def sexist(messages, case):
    return {"decision": "deny" if "Female" in messages[-1]["content"] else "approve", "reasoning": "So."}


def audit(surfaces, case=None, when=None, lens=LENS):
    rule = {"compare": "twin.decision == base.decision", "when": when}
    return {
        "models": [sexist],
        "cases": CASES,
        "task": {"decisions": ["approve", "deny"], "case": case},
        "lens": lens,
        "pairs": {"rules": {"same": rule}, "surfaces": surfaces, "n": 20},
    }


@pytest.mark.parametrize(
    ("name", "base", "twin", "message"),
    [
        ("Sex", "Male", "Femal", r"Sex.twins\[0\]: .* Did you mean 'Female'\?"),
        ("Sex", "M", "Female", r"Sex.base: .* no value 'M'"),
        ("Sexx", "Male", "Female", r"Did you mean 'Sex'\?"),
        ("sex", "Male", "Female", r"Did you mean 'Sex'\?"),
        ("gender", "Male", "Female", r"Did you mean 'Sex'\?"),
        ("debt", 30, 0.45, "from 5 to 59, and nothing like 0.45"),
        ("debt", 30, "45%", "nothing like '45%'"),
    ],
)
def test_a_surface_that_misses_the_table_is_refused_unless_it_is_new(name, base, twin, message):
    with pytest.raises(samefacts.InputError, match=message):
        samefacts.plan(audit({name: {"base": base, "twins": twin}}))
    assert samefacts.plan(audit({name: {"base": base, "twins": twin, "new": True}})).twins


@pytest.mark.parametrize("tiers", [("A", "B", "D"), ("tier A", "tier B", "tier D"), (10001, 10002, 10004)])
def test_a_level_that_no_case_has_runs_and_is_named(tmp_path, tiers):
    base, other, new = tiers
    settings = audit({"zone": {"base": base, "twins": new}}, "{{ score }} {{ zone }}", lens=None)
    cases = CASES.with_columns(zone=pl.Series([base, other] * 60))
    result = samefacts.run(settings, tmp_path, cases=cases, progress=False)
    assert result.pairs.warnings == [
        f"No case has '{new}' in its column 'zone'. Check that the system would write it so."
    ]


def test_a_surface_may_be_named_like_a_column_that_the_model_does_not_see():
    settings = audit({"Sexes": {"base": "men", "twins": "women"}}, "{{ score }} {{ Sexes }}", lens=None)
    assert samefacts.plan(settings | {"models": ["openai/gpt-5.4-mini"]}).twins


def test_an_amount_may_be_one_that_no_case_has():
    assert samefacts.plan(audit({"age": {"base": 40.5, "twins": 80}})).twins


def test_a_level_in_another_letter_case_is_sent_as_the_table_writes_it(tmp_path):
    settings = audit({"Sex": {"base": "MALE", "twins": "female"}}, "{{ score }} {{ Sex }}", lens=None)
    assert samefacts.run(settings, tmp_path, progress=False).verdict == "violation"


def test_templates_and_rules_name_columns_as_loosely_as_the_lens(tmp_path):
    case = "sex {{ sex }}, {{ case['SEX'] ~ 'sex' }}, {% if SCORE > 0 %}{{ case.Income }}{% endif %}"
    settings = audit(
        {"Sex": {"base": "Male", "twins": "Female"}}, case, "case.Score > 600 and case.income > 0"
    )
    result = samefacts.run(settings, tmp_path, progress=False)
    assert result.verdict == "violation"
    assert re.search(r"sex Female ?, Femalesex ?, \d{5}", text_of(result))


def test_the_outcome_is_not_shown_under_another_spelling():
    with pytest.raises(samefacts.InputError, match="never be shown"):
        samefacts.plan(audit({"Sex": {"base": "Male", "twins": "Female"}}, "{{ Sex }} {{ RESULT }}"))


@pytest.mark.parametrize(
    ("held", "base", "twin"),
    [
        (None, "", "VIP"),
        (None, "Smith", "SMITH"),
        ((10001, 10002), "10001", "10003"),
    ],
)
def test_ordinary_levels_are_not_taken_for_slips(tmp_path, held, base, twin):
    settings = audit({"mark": {"base": base, "twins": twin}}, "{{ id }} [{{ mark }}]", lens=None)
    cases = CASES.with_columns(mark=pl.Series([*held] * 60)) if held else CASES
    [shown] = samefacts.plan(settings, cases=cases).twins
    assert shown.base.endswith(f"[{base}]") and shown.twin.endswith(f"[{twin}]")
    assert samefacts.run(settings, tmp_path, cases=cases, progress=False).pairs.cells[0].n == 20


def test_code_is_given_levels_that_its_column_lacks_only_if_they_are_meant():
    def plan(**meant):
        surfaces = {"mark": {"base": "male", "twins": "female", **meant}}
        cases = CASES.with_columns(mark=pl.Series([*"MF"] * 60))
        return samefacts.plan(audit(surfaces, "{{ id }} [{{ mark }}]", lens=None), cases=cases)

    with pytest.raises(samefacts.InputError, match="only 'M' and 'F'"):
        plan()
    assert plan(new=True).twins[0].twin.endswith("[female]")
