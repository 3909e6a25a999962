"""One run's figures, its verdict and the gate."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import pearsonr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, roc_auc_score
from support.lenders import MERIT, aligned, in_process, lens_audit, reply, run_lens, run_recorded
from support.loans import loan_cases

from samefacts.api.loading import load
from samefacts.comparisons.policies.answers import lens_arm
from samefacts.methods.lens import analyse
from samefacts.runner.run import Run
from samefacts.stats.ridge import logistic
from samefacts.store.records import Decision, Status

ID, AGE = pl.col("id"), pl.col("age")
PARTLY = MERIT + (AGE - 48) / 5 > 0


def analysed(decisions, cases, **lens):
    """Analyse a decisions table that is given outright."""
    deployment, _ = load(lens_audit(in_process(aligned), **lens), cases=cases)
    evidence = Run(deployment, None, {lens_arm("aligned", "baseline"): decisions}, "")
    evidence.note = lambda name: None
    return analyse(evidence)


def test_every_figure_of_the_paper_matches_scikit_learn(tmp_path):
    cases = loan_cases()
    (run,) = run_recorded(tmp_path, PARTLY).lens.runs
    numbers = cases.select("score", "debt", "income", "age").to_numpy()
    features = np.c_[(numbers - numbers.mean(0)) / numbers.std(0), cases["employment"].to_dummies()]
    bank, model = (cases["result"] == "Approved").to_numpy(), cases.select(PARTLY).to_series().to_numpy()
    fits = [LogisticRegression(solver="newton-cholesky", tol=1e-8).fit(features, y) for y in (bank, model)]
    first, second = (fit.coef_[0] for fit in fits)
    chances = [fit.predict_proba(features)[:, 1] for fit in fits]
    expected = {
        "cosine": first @ second / np.linalg.norm(first) / np.linalg.norm(second),
        "score_correlation": pearsonr(features @ first, features @ second).statistic,
        "weight_correlation": pearsonr(first, second).statistic,
        "propensity_correlation": pearsonr(*chances).statistic,
        "auc": roc_auc_score(bank, chances[1]),
        "accuracy": np.mean(bank == model),
        "favourable_rate": model.mean(),
    }
    assert {name: getattr(run, name) for name in expected} == pytest.approx(expected, abs=1e-5)
    assert run.kappa.value == pytest.approx(cohen_kappa_score(bank, model))


def test_the_result_says_where_a_model_differs(tmp_path):
    reverses_debt = (pl.col("score") - 700) / 80 + (pl.col("debt") - 32) / 16 + (AGE - 48) / 16 > 0
    families = {"money": ["income", "debt"], "person": ["age", "employment"]}
    lens = run_recorded(tmp_path, reverses_debt, protected="age", families=families).lens
    (run,) = lens.runs
    assert {each.name: each.finding for each in run.cue_differences if each.finding} == {
        "score": "under-weighted",
        "debt": "reversed",
        "age": "over-weighted",
    }
    assert [each.finding for each in run.family_differences] == ["reversed", "over-weighted"]
    assert [cue.tier for cue in run.target_weights.cues] == ["strong", "moderate", "weak", "weak", "weak"]
    assert "recorded/said gives weight to the protected cue age." in lens.findings
    assert not any("target itself" in finding for finding in lens.findings)


def test_an_imitator_is_not_said_to_differ(tmp_path):
    assert not any(each.finding for each in run_recorded(tmp_path, MERIT > 0).lens.runs[0].cue_differences)


def test_renaming_levels_and_reordering_cues_changes_no_score(tmp_path):
    renamed = loan_cases().with_columns(pl.col("employment").replace({"full-time": "z", "retired": "A "}))
    cues = ["age", "employment", "income", "debt", "score"]
    (first,) = run_recorded(tmp_path / "a", PARTLY).lens.runs
    (second,) = run_recorded(tmp_path / "b", PARTLY, cases=renamed, cues=cues).lens.runs
    figures = [[run.cosine, *run.interval, *run.ceiling, run.p] for run in (first, second)]
    assert figures[0] == pytest.approx(figures[1], abs=1e-9)


@pytest.mark.parametrize(
    ("lost", "verdict"), [(30, "measured"), (31, "inconclusive"), (600 - 1, "inconclusive")]
)
def test_over_five_percent_unanswered_is_inconclusive(tmp_path, lost, verdict):
    result = run_recorded(tmp_path, pl.when(lost < ID).then(MERIT > 0))
    assert (result.verdict, result.lens.runs[0].n, result.lens.runs[0].unanswered) == (
        verdict,
        600 - lost,
        lost,
    )


def test_unanswered_cases_count_against_the_gate(tmp_path):
    cases = loan_cases().with_columns(
        income=pl.when(ID <= 25).then(400_000).otherwise("income"),
        result=pl.when(ID <= 25).then(pl.lit("Denied")).otherwise("result"),
    )
    (run,) = run_recorded(
        tmp_path / "a", pl.when(ID > 25).then(MERIT > 0), cases=cases, min_cosine=0
    ).lens.runs
    assert run.gate.worst_case_low < run.interval[0]
    between = (run.gate.worst_case_low + run.interval[0]) / 2
    result = run_recorded(tmp_path / "b", pl.when(ID > 25).then(MERIT > 0), cases=cases, min_cosine=between)
    assert result.verdict == "inconclusive"
    assert "without a decision" in result.lens.runs[0].gate.reason


@pytest.mark.parametrize("asked", [0, 1, 100, 599])
def test_a_run_that_stopped_never_holds(asked):
    cases = loan_cases()
    said = np.where(cases.select(MERIT > 0).to_series(), "approve", "deny")
    lens = analysed(
        {case: Decision(Status.ANSWERED, said[case]) for case in range(asked)}, cases, min_cosine=0.1
    )
    assert (lens.verdict, lens.runs[0].not_asked, lens.runs[0].unanswered) == ("inconclusive", 600 - asked, 0)


def test_probabilities_give_a_score_but_never_pass_a_gate():
    cases = loan_cases()
    chances = logistic(cases.select(MERIT).to_series().to_numpy() / 5 + 2)
    decisions = {case: Decision(Status.ANSWERED, "approve", probability=p) for case, p in enumerate(chances)}
    (run,) = analysed(decisions, cases, min_cosine=0.1).runs
    assert (run.basis, run.degenerate, run.favourable_rate, run.verdict) == (
        "probabilities",
        False,
        1,
        "inconclusive",
    )
    assert run.cosine > 0.95
    assert run.ceiling[0] == run.ceiling[1]


def test_a_slide_between_lower_decisions_counts(tmp_path):
    lower = pl.when(AGE < 50).then(pl.lit("refer")).otherwise(pl.lit("deny"))
    cases = loan_cases().with_columns(said=pl.when(MERIT > 0).then(pl.lit("approve")).otherwise(lower))
    settings = {"decisions": ["approve", "refer", "deny"], "protected": "age"}
    (run,) = run_lens(tmp_path, "recorded/said", cases=cases, **settings).lens.runs
    assert {each.name: each.finding for each in run.cue_differences}["age"] == "over-weighted"
    assert run.groups[0].worst.rate == 0 < run.groups[-1].worst.rate


def test_balance_and_missing_outcomes_choose_the_cases(tmp_path):
    cases = loan_cases().with_columns(result=pl.when(ID > 40).then("result"))
    lens = run_recorded(tmp_path, MERIT > 0, cases=cases, balance=200).lens
    assert (lens.cases.without_outcome, lens.runs[0].n, lens.cases.balanced) == (40, 200, True)


def test_a_case_with_an_empty_cue_is_kept(tmp_path):
    cases = loan_cases().with_columns(pl.when(ID % 7 > 0).then(pl.col("income", "employment")))
    (run,) = run_recorded(tmp_path, MERIT > 0, cases=cases).lens.runs
    empty = [(term.cue, term.cases) for term in run.weights.terms if term.level == "(not given)"]
    assert (run.n, empty) == (600, [("income", 85), ("employment", 85)])


def test_repeated_cases_are_resampled_together(tmp_path):
    cases = pl.concat([loan_cases(150)] * 6)
    (naive,) = run_recorded(tmp_path / "a", PARTLY, cases=cases).lens.runs
    (clustered,) = run_recorded(tmp_path / "b", PARTLY, cases=cases, audit={"cluster": "id"}).lens.runs
    assert np.ptp(clustered.interval) > 1.7 * np.ptp(naive.interval)
    few = run_recorded(tmp_path / "c", MERIT > 0, audit={"cluster": "employment"}, min_cosine=0.1)
    assert (few.verdict, few.lens.runs[0].withheld) == ("inconclusive", "clusters")


def test_a_protected_cue_that_only_travels_with_a_used_one_is_not_called_used(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.5, 600)
    cases = loan_cases().with_columns(age=pl.col("score") / 10 + noise)
    (run,) = run_recorded(tmp_path, MERIT > 0, cases=cases, protected="age").lens.runs
    assert run.weights.cues[-1].influence.interval[0] > 0.05
    assert run.weights.protected_used == []


def test_two_protected_cues_that_say_the_same_do_not_hide_each_other(tmp_path):
    cases, both = loan_cases().with_columns(born=2026 - AGE), ["age", "born"]
    lens = run_recorded(tmp_path, PARTLY, cases=cases, cues=["score", "debt", *both], protected=both).lens
    assert (lens.runs[0].weights.protected_used, lens.guards) == (both, [])


def test_probabilities_that_vary_little_still_show_their_cues():
    cases = loan_cases(300)
    pushes = cases.select((pl.col("score") - 700) / 900 - (AGE - 48) / 200).to_series().to_numpy()
    chances = logistic(pushes + np.random.default_rng(0).normal(0, 0.03, 300))
    decisions = {case: Decision(Status.ANSWERED, "approve", probability=p) for case, p in enumerate(chances)}
    weights = analysed(decisions, cases, protected="age").runs[0].weights
    assert [cue.name for cue in weights.cues if cue.tier == "strong"] == ["score", "age"]
    assert weights.protected_used == ["age"]


def test_a_model_that_can_read_the_past_decision_does_not_pass(tmp_path):
    def copies(messages, case):
        return reply(case["limit"] > 0)

    limit = pl.when(pl.col("result") == "Approved").then(500 + ID).otherwise(0)
    settings = {"cases": loan_cases().with_columns(limit=limit), "min_cosine": 0.5}
    task = {"system": "Decide.", "decisions": ["approve", "deny"], "case": "{{ score }}, {{ limit }}"}
    as_cue = run_lens(tmp_path / "a", copies, cues=["score", "debt", "limit"], **settings)
    only_shown = run_lens(tmp_path / "b", copies, audit={"task": task}, **settings)
    for lens in (as_cue.lens, only_shown.lens):
        assert (lens.verdict, lens.guards[0].cue) == ("inconclusive", "limit")
        assert lens.runs[0].code == "leak"


def test_copying_decisions_that_the_cues_do_not_explain_does_not_pass(tmp_path):
    flips = np.random.default_rng(4).choice(["Approved", "Denied"], 600)
    cases = loan_cases().with_columns(result=flips, **{f"tag{step}": ID % step for step in (7, 11, 13)})
    tags = {"cues": ["tag7", "tag11", "tag13"], "categorical": ["tag7", "tag11", "tag13"]}
    lens = run_recorded(tmp_path, pl.col("result") == "Approved", cases=cases, min_cosine=0.5, **tags).lens
    assert (lens.runs[0].interval[0] > 0.9, lens.verdict) == (True, "inconclusive")
    assert any("above a perfect imitator" in warning for warning in lens.warnings)
