"""The lens on real decisions. Each test is skipped where its data set is absent."""

import polars as pl
import pytest
from support.credit_like import shared_file

import samefacts


def lens_on(folder, cases, models, outcome, decisions, **lens):
    settings = {
        "models": [f"recorded/{name}" for name in models],
        "task": {"decisions": decisions},
        "lens": {"outcome": {"column": outcome, "favourable": decisions[0]}, **lens},
    }
    return samefacts.run(settings, folder, cases=cases, progress=False).lens


def test_three_real_models_do_not_weigh_german_credit_as_its_outcomes_do(tmp_path):
    path = shared_file("llm-german-credit/cases_wide.csv")
    models, cues = ["chatgpt", "gpt4", "finai-calm"], pl.read_csv(path).columns[1:21]
    lens = lens_on(tmp_path, path, models, "credit_risk", ["good", "bad"], cues=cues)
    assert [(run.n, run.unanswered) for run in lens.runs] == [(199, 1), (200, 0), (200, 0)]
    assert [run.favourable_rate * run.n for run in lens.runs] == pytest.approx([43, 157, 157])
    assert [run.accuracy * run.n / 200 for run in lens.runs] == pytest.approx([0.435, 0.545, 0.565])
    assert all(run.cosine < 0.1 and run.interval[1] < run.ceiling[0] for run in lens.runs)


def test_no_refugee_judge_has_enough_cases_for_a_score(tmp_path):
    path, cues = shared_file("refugee-appeals/Greene.csv"), ["nation", "language", "location"]
    lens = lens_on(tmp_path, path, ["rater"], "decision", ["yes", "no"], cues=cues, organisations="judge")
    court, *judges = lens.matrix
    assert (court.n, court.minority, court.cosine.interval[0] > 0) == (384, 114, True)
    assert (len(judges), sum(judge.n for judge in judges)) == (10, 384)
    assert {judge.withheld for judge in judges} == {"target"}
    assert any("10 of the 11 targets have too few cases" in warning for warning in lens.warnings)


def test_both_leaks_in_the_credit_card_applications_are_caught(tmp_path):
    cases = pl.read_csv(shared_file("credit-card/CreditCard.csv"))
    rule = pl.when(pl.col("reports") == 0).then(pl.lit("yes")).otherwise(pl.lit("no"))
    cues = cases.drop("id", "card").columns
    lens = lens_on(tmp_path, cases.with_columns(rule=rule), ["rule"], "card", ["yes", "no"], cues=cues)
    assert [(guard.kind, guard.cue) for guard in lens.guards] == [("leak", "share"), ("leak", "expenditure")]


@pytest.mark.parametrize(("coding", "guard"), [("failed", "leak"), ("relevant", "weak")])
def test_human_codes_of_article_6_either_leak_or_barely_predict(tmp_path, coding, guard):
    table = pl.read_csv(shared_file("echr-article6-human-cues/annotations.csv"))
    cues = {}
    for factor in (
        name.removesuffix("__satisfied") for name in table.columns if name.endswith("__satisfied")
    ):
        met, failed, aside = (
            pl.col(f"{factor}__{each}") for each in ("satisfied", "unsatisfied", "not_relevant")
        )
        cues[factor] = failed > met if coding == "failed" else met + failed > aside
    cases = table.select("outcome", always=pl.lit("violation"), **cues)
    lens = lens_on(tmp_path, cases, ["always"], "outcome", ["violation", "no_violation"], cues=list(cues))
    assert guard in {each.kind for each in lens.guards if each.cue is None}
    assert lens.runs[0].degenerate
