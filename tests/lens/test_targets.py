import polars as pl
import pytest
from support.lenders import MERIT, in_process, obedient, run_lens, run_recorded
from support.loans import loan_cases


def decided(approves):
    return pl.when(approves).then(pl.lit("Approved")).otherwise(pl.lit("Denied"))


def cosines(lens):
    return {cell.target: cell.cosine and cell.cosine.value for cell in lens.matrix}


def test_a_fair_model_matches_history_best_without_its_protected_cues(tmp_path):
    cases = loan_cases().with_columns(result=decided(MERIT - (pl.col("age") - 48) / 5 > 0))
    targets = ["history_without_protected", "history"]
    lens = run_recorded(tmp_path, MERIT > 0, cases=cases, protected="age", targets=targets).lens
    assert lens.runs[0].cosine == cosines(lens)["history_without_protected"] > 0.97
    assert cosines(lens)["history"] < 0.75
    assert lens.target.weights.cues[-1].importance == 0


def test_stated_policies_in_numbers_and_in_words(tmp_path):
    targets = [
        {"name": "scorecard", "weights": {"score": 2.4, "debt": -1.1}},
        {"name": "manual", "weights": {"score": "strong for", "debt": "moderate against"}},
        {"name": "pensions", "weights": {"employment": {"Retired": "strong for"}}},
    ]
    lens = run_recorded(tmp_path, MERIT > 0, targets=targets, min_cosine=0.9).lens
    assert cosines(lens) == pytest.approx({"scorecard": 1, "manual": 1, "pensions": 0}, abs=0.06)
    assert (lens.verdict, lens.target.kind) == ("holds", "stated")


def test_guidance_repeats_a_stated_policy_and_moves_a_model_towards_it(tmp_path):
    weights = {"debt": "strong for", "employment": {"retired": "moderate against"}, "score": "weak for"}
    settings = {"targets": {"name": "new policy", "weights": weights}, "conditions": "externalized"}
    lens = run_lens(tmp_path, in_process(obedient), **settings).lens
    _, strong, moderate, weak = lens.guidance[0].text.split("\n\n")
    assert "debt: a higher value counts towards" in strong
    assert 'against "approve": "retired"' in moderate
    assert "score: a higher value counts towards" in weak
    assert lens.changes[0].finding == "improved"


def test_each_branch_and_each_other_decider_is_a_target(tmp_path):
    branch = (
        pl.when(pl.col("id") <= 20).then(pl.lit("kiosk")).when(pl.col("id") % 2 == 0).then(pl.lit("north"))
    )
    cases = loan_cases().with_columns(branch=branch.otherwise(pl.lit("south")))
    cases = cases.with_columns(
        result=pl.when(pl.col("branch") == "south").then(decided(MERIT < 0)).otherwise("result"),
        second_opinion=pl.when(pl.col("id") > 100).then("result"),
    )
    second = {"name": "second", "outcome": {"column": "second_opinion", "favourable": "Denied"}}
    lens = run_recorded(
        tmp_path, MERIT > 0, cases=cases, organisations="branch", targets=["history", second]
    ).lens
    found = cosines(lens)
    assert {cell.target: cell.n for cell in lens.matrix} == {
        "history": 600,
        "second": 500,
        "kiosk": 20,
        "north": 290,
        "south": 290,
    }
    assert (found["north"] > 0.9, found["south"] < -0.9, found["second"] < -0.9, found["kiosk"]) == (
        True,
        True,
        True,
        None,
    )
    assert any("too few cases" in warning and "kiosk" in warning for warning in lens.warnings)
