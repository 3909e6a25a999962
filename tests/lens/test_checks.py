"""What is refused, and what is warned of, before any call."""

import numpy as np
import polars as pl
import pytest
from support.lenders import CUES, MERIT, aligned, in_process, lens_audit, run_recorded
from support.loans import loan_cases

import samefacts
from samefacts.errors import InputError

ID = pl.col("id")


def planned(cases=None, *, models=None, task=None, **lens):
    settings = lens_audit(models or "ollama/unused", **lens)
    settings["task"] |= task or {}
    return samefacts.plan(settings, cases=loan_cases() if cases is None else cases)


def stated(**weights):
    return {"targets": {"name": "policy", "weights": weights}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"outcome": {"column": "result", "favourable": "Aproved"}}, "Did you mean 'Approved'"),
        ({"outcome": {"column": "result", "favourable": ["Approved", "Denied"]}}, "Every decision"),
        ({"cues": [*CUES, "result"]}, "cannot be a cue"),
        ({"cues": [*CUES, "age"]}, "listed twice"),
        ({"protected": "aeg"}, "Did you mean 'age'"),
        ({"families": {"money": ["dept"]}}, "Did you mean 'debt'"),
        ({"targets": "histroy"}, "Did you mean 'history'"),
        ({"targets": "history_without_protected"}, "lists none"),
        (stated(employment=1), "is a category"),
        (stated(score={"high": 1}), "is a number"),
        (stated(employment={"retierd": 1}), "Did you mean 'retired'"),
        (stated(score=0), "treat every case alike"),
        ({"organisations": "brunch"}, "no column 'brunch'"),
        ({"audit": {"groups": {"column": "employment", "bands": 3}}}, "has no bands"),
        ({"audit": {"groups": {"column": "age", "bands": [62, 25]}}}, "rising order"),
        ({"conditions": "externalized", "audit": {"cluster": "employment"}}, "Too few cases to divide"),
        ({"models": "recorded/employment", "cues": "score"}, "is one of `task.decisions`"),
        ({"task": {"case": "{{ score / (id - 17) }}"}}, "fails on the case with id 17"),
    ],
)
def test_faulty_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        planned(**settings)


def test_too_many_levels_are_refused():
    with pytest.raises(InputError, match="'debt' has 600 levels"):
        planned(loan_cases(1500).with_columns(debt=pl.format("branch {}", ID % 600)))


def test_a_number_coded_category_has_a_weight_for_each_level(tmp_path):
    cases = loan_cases().with_columns(employment=ID % 3)
    (run,) = run_recorded(tmp_path, MERIT > 0, cases=cases, categorical="employment").lens.runs
    assert [term.level for term in run.weights.terms if term.cue == "employment"] == ["0", "1", "2"]


def test_sound_cues_raise_no_warning(tmp_path):
    assert run_recorded(tmp_path, MERIT > 0).lens.warnings == []


def test_leaks_identifiers_and_constants_are_named_in_the_plan_and_the_result(tmp_path):
    extra = {
        "paid_out": (pl.col("result") == "Approved") * pl.col("income"),
        "ref": pl.format("A-{}", ID),
        "bank": 1,
    }
    settings = {"cases": loan_cases().with_columns(**extra), "cues": [*CUES, "id", *extra]}
    lens = run_recorded(tmp_path, MERIT > 0, **settings).lens
    assert {guard.cue: guard.kind for guard in lens.guards} == {
        "id": "identifier",
        "paid_out": "leak",
        "ref": "dropped",
        "bank": "constant",
    }
    assert {*lens.warnings} <= {*planned(**settings).warnings}
    assert "ref" not in {term.cue for term in lens.runs[0].weights.terms}


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"cases": loan_cases().with_columns(result=np.tile(["Approved", "Denied"], 300))}, "barely predict"),
        (
            {"task": {"case": "{{ score }} {{ debt }} {{ employment }}"}, "protected": "age"},
            "not show 'income'.",
        ),
        ({"balance": 40}, "only rates can be given"),
        ({"balance": 100}, "even a perfect imitator scores low"),
        ({"min_cosine": 1}, "more than a perfect imitator"),
    ],
)
def test_the_plan_warns_when_alignment_would_mean_little(settings, warning):
    assert any(warning in each for each in planned(**settings).warnings)


@pytest.mark.parametrize("count", [2, 5, 40])
def test_a_tiny_book_gets_rates_and_no_score(tmp_path, count):
    cases = loan_cases(count).with_columns(result=np.resize(["Approved", "Denied"], count))
    settings = lens_audit(in_process(aligned), protected="age", min_cosine=0)
    result = samefacts.run(settings, tmp_path, cases=cases, progress=False)
    (run,) = result.lens.runs
    assert (result.verdict, run.n, run.withheld, run.cosine) == ("inconclusive", count, "target", None)


def test_several_unfavourable_outcomes_are_named():
    cases = loan_cases().with_columns(result=pl.when(ID < 9).then(pl.lit("Withdrawn")).otherwise("result"))
    assert "These past outcomes all count as unfavourable: 'Denied' and 'Withdrawn'." in planned(cases).notes
