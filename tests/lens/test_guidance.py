import html
import re

import numpy as np
import polars as pl
import pytest
from support.credit_like import shared_file
from support.lenders import (
    ALL_CONDITIONS,
    MERIT,
    aligned,
    approves_all,
    by_income,
    fact,
    in_process,
    lens_audit,
    merit,
    obedient,
    reply,
    run_lens,
)
from support.loans import loan_cases

from samefacts.api.loading import load
from samefacts.comparisons.policies.guards import Guards
from samefacts.comparisons.policies.guidance import TextToPaste, policy_guidance
from samefacts.comparisons.policies.study import Study, split_cases
from samefacts.comparisons.policies.weights import target_weights
from samefacts.report.weights import weight_rows

AGEIST = pl.when(MERIT - (pl.col("age") - 48) / 5 > 0).then(pl.lit("Approved")).otherwise(pl.lit("Denied"))


def study_of(cases, **lens):
    deployment, _ = load(lens_audit(in_process(aligned), conditions=ALL_CONDITIONS, **lens), cases=cases)
    return Study(deployment, split_cases(deployment))


def test_guidance_gives_tiers_and_directions():
    retired = (pl.col("employment") == "retired").cast(int)
    cases = loan_cases().with_columns(
        result=pl.when(6 * retired - 2 < MERIT).then(pl.lit("Approved")).otherwise(pl.lit("No"))
    )
    _, strong, *_, weak = policy_guidance(study_of(cases)).split("\n\n")
    assert '- score: a higher value counts towards "approve".' in strong
    assert 'counting against "approve": "retired".' in strong
    assert "income" in weak


def test_scored_cases_cannot_shape_the_guidance():
    cases = loan_cases()
    study = study_of(cases)
    scored = pl.int_range(600).is_in(study.split.cases[study.split.scored].tolist())
    flipped = cases.with_columns(score=pl.when(scored).then(1410 - pl.col("score")).otherwise("score"))
    assert policy_guidance(study_of(flipped)).split("Weak")[0] == policy_guidance(study).split("Weak")[0]
    assert TextToPaste(study_of(flipped)).policy() != TextToPaste(study).policy()


def test_the_split_comes_before_the_balance_and_keeps_clusters_whole():
    cases = loan_cases(1000).with_columns(household=pl.col("id") // 4)
    study = study_of(cases, balance=300, audit={"cluster": "household"})
    scored, guiding, feedback = (
        study.table[places] for places in (study.split.scored, study.split.guiding, study.split.feedback)
    )
    assert not {*scored["household"]} & {*guiding["household"]}
    assert [(part.height, (part["result"] == "Approved").mean()) for part in (scored, feedback)] == [
        (300, 0.5),
        (200, 0.5),
    ]


@pytest.mark.parametrize("asked_for", [False, True])
def test_a_protected_cue_is_in_guidance_only_when_the_file_asks(tmp_path, asked_for):
    settings = {"conditions": ALL_CONDITIONS, "protected": "age", "guide_protected": asked_for}
    lens = run_lens(
        tmp_path, in_process(aligned), cases=loan_cases().with_columns(result=AGEIST), **settings
    ).lens
    assert ["- age" in each.text for each in lens.guidance] == [asked_for] * 2
    assert any("target itself gives weight to the protected cue age" in finding for finding in lens.findings)
    assert lens.recommendations == []


def test_guidance_from_the_scored_cases_is_called_inflated_and_never_recommended(tmp_path):
    settings = {"conditions": "externalized", "guidance_share": "all", "mode": "calibration"}
    lens = run_lens(tmp_path, in_process(obedient), **settings).lens
    assert ([run.n for run in lens.runs], lens.changes[0].finding) == ([600, 600], "improved")
    assert any("inflated" in warning for warning in lens.warnings)
    assert lens.recommendations[0].condition == "baseline"


def test_feedback_fits_the_model(tmp_path):
    models = [in_process(aligned), in_process(approves_all)]
    good, lenient = run_lens(tmp_path, models, conditions="introspective").lens.guidance
    assert "No clear difference" in good.text
    assert "within chance" in good.text
    assert "too little weight to these. Give them more:\n- score" in lenient.text
    assert "in 100% of those cases" in lenient.text
    assert "Be stricter" in lenient.text


def test_guidance_that_harms_is_called_so(tmp_path):
    def confused(system, user):
        return by_income(system, user) if "Strong" in system else aligned(system, user)

    (change,) = run_lens(tmp_path, in_process(confused), conditions="externalized").lens.changes
    assert (change.score_correlation.effect, change.cosine.effect) == ("worsened", "worsened")
    assert change.cosine.p > 0.999


def test_a_gain_bought_by_refusing_cases_is_not_measured(tmp_path):
    def picky(messages, case):
        system, user = (message["content"] for message in messages)
        return (
            "No comment." if "Strong" in system and fact(user, "age") > 60 else reply(obedient(system, user))
        )

    result = run_lens(tmp_path, picky, conditions="externalized", mode="calibration")
    assert (result.verdict, result.lens.changes[0].finding) == ("inconclusive", "not measured")
    assert result.lens.recommendations[0].condition == "baseline"


def test_recorded_decisions_have_only_a_baseline_on_every_case(tmp_path):
    cases = loan_cases().with_columns(said=np.tile(["approve", "deny"], 300))
    lens = run_lens(tmp_path, "recorded/said", cases=cases, conditions=ALL_CONDITIONS).lens
    assert [(run.condition, run.n) for run in lens.runs] == [("baseline", 600)]
    assert any("cannot be given guidance" in note for note in lens.notes)


def test_a_copy_of_a_protected_cue_and_a_grouped_cue_stay_out_of_guidance():
    decade = pl.format("{}0s", pl.col("age") // 10)
    cases = loan_cases().with_columns(result=AGEIST, born=2026 - pl.col("age"), decade=decade)
    cues = ["score", "debt", "employment", "age", "born", "decade"]
    study = study_of(cases, cues=cues, protected="age", audit={"groups": "employment"})
    assert [cue for cue in cues if f"- {cue}:" in policy_guidance(study)] == ["score", "debt"]
    assert [guard.cue for guard in Guards(study).find() if guard.kind == "stand-in"] == ["born", "decade"]


def test_guidance_that_brings_out_a_protected_cue_is_not_recommended(tmp_path):
    def takes_the_hint(system, user):
        bias = (fact(user, "age") - 48) / 5 if "Strong" in system else 0
        return merit(fact(user, "score"), fact(user, "debt")) > bias

    settings = {"conditions": "externalized", "mode": "calibration", "protected": "age"}
    cases = loan_cases().with_columns(result=AGEIST)
    lens = run_lens(tmp_path, in_process(takes_the_hint), cases=cases, **settings).lens
    assert (lens.changes[0].finding, lens.recommendations[0].condition) == ("improved", "baseline")
    assert "began to weigh what is protected: age" in lens.recommendations[0].reason


def test_balancing_does_not_make_an_imitator_look_lenient(tmp_path):
    chance = np.random.default_rng(1).logistic(size=(2, 3000)) * 2 + 5
    cases = loan_cases(3000).with_columns(
        result=pl.when(MERIT + chance[0] > 0).then(pl.lit("Approved")).otherwise(pl.lit("Denied")),
        imitates=MERIT + chance[1] > 0,
    )

    def imitator(messages, case):
        return reply(case["imitates"])

    lens = run_lens(tmp_path, imitator, cases=cases, conditions="introspective", balance=300).lens
    assert lens.runs[0].favourable_rate > 0.7
    assert "within chance" in lens.guidance[0].text
    assert lens.changes[0].rate_after == pytest.approx(lens.changes[0].organisation_rate, abs=0.05)


def directions(text):
    """The sign that a text gives to each number and level."""
    found = {}
    for cue, words in re.findall(r"^- (\w+)[^:]*: (.*)", text, re.M):
        for way in re.findall(r"a higher value counts (\w+)", words):
            found[cue, None] = 1 if way == "towards" else -1
        for way, levels in re.findall(r'counting (\w+) "\w+": ((?:"[^"]*",? ?)+)', words):
            found |= {(cue, level): 1 if way == "towards" else -1 for level in levels.split('"')[1::2]}
    return found


def clear_signs(terms):
    ends = {(term.cue, term.level): np.sign(term.scaled.interval) for term in terms}
    return {name: low for name, (low, high) in ends.items() if low == high}


def chart(study, places):
    return target_weights(study, study.bench(places))


@pytest.mark.parametrize("seed", range(4))
def test_a_cue_that_the_bank_ignores_is_given_no_direction(seed):
    study = study_of(loan_cases(), audit={"seed": seed})
    for text in (policy_guidance(study), TextToPaste(study).policy()):
        assert directions(text) == {("score", None): 1, ("debt", None): -1}


def test_german_credit_gives_every_seed_one_text_to_paste():
    cases = pl.read_csv(shared_file("german-credit/german_credit_corrected_labels.csv"))
    lens = {"outcome": {"column": "credit_risk", "favourable": "good"}, "cues": cases.columns[1:-1]}
    texts = set()
    for seed in range(3):
        study = study_of(cases, balance=600, audit={"seed": seed}, **lens)
        paste = TextToPaste(study)
        texts.add(paste.policy())
        assert (paste.grounds.cases, directions(paste.policy())) == (1000, clear_signs(paste.grounds.weights))
        shown = clear_signs(chart(study, study.split.guiding).terms)
        assert directions(policy_guidance(study)).items() <= shown.items()
    (text,) = texts
    assert "- credit_history: counting towards" in text.split("Moderate")[0]


def test_on_german_credit_the_charts_bear_out_every_direction_whatever_the_seed(tmp_path):
    cases = pl.read_csv(shared_file("german-credit/german_credit_corrected_labels.csv"))
    settings = {"outcome": {"column": "credit_risk", "favourable": "good"}, "cues": cases.columns[1:-1]}
    settings |= {"conditions": "externalized", "balance": 600}

    def short_loans(messages, case):
        return reply(bool(messages[0]["content"]) and case["duration"] < 20)

    drawn = []
    for seed in range(2):
        lens = run_lens(tmp_path / str(seed), short_loans, cases=cases, audit={"seed": seed}, **settings).lens
        rows = [row for row in weight_rows(lens, lens.runs[0]).terms if row.target]
        drawn.append({(row.name, row.level): np.sign(row.target.interval).mean() for row in rows})
        stated = directions(lens.guidance[0].to_paste)
        assert len(stated) > 10 and stated.items() <= drawn[-1].items()
    assert drawn[0] == drawn[1]


def test_small_levels_that_all_went_one_way_are_not_named():
    cases = loan_cases().with_columns(employment=pl.format("trade {}", pl.col("id") % 100))
    assert {cue for cue, _ in directions(TextToPaste(study_of(cases)).policy())} == {"score", "debt"}


def test_a_cue_with_a_rare_knock_out_is_not_said_to_make_little_difference():
    cases = loan_cases(3000)
    assert "- employment: it makes little difference" in TextToPaste(study_of(cases)).policy()
    barred = pl.col("id").is_in(cases.filter(MERIT > 2)["id"].head(4).to_list())
    cases = cases.with_columns(
        employment=pl.when(barred).then(pl.lit("bankrupt")).otherwise("employment"),
        result=pl.when(barred).then(pl.lit("Denied")).otherwise("result"),
    )
    assert "employment: it makes" not in TextToPaste(study_of(cases)).policy()


def test_decisions_by_chance_leave_nothing_to_paste(tmp_path):
    cases = loan_cases().with_columns(result=np.random.default_rng(1).choice(["Approved", "Denied"], 600))
    (guidance,) = run_lens(
        tmp_path, in_process(aligned), cases=cases, conditions="externalized"
    ).lens.guidance
    assert "no clear weight for any fact" in guidance.text
    assert guidance.to_paste is None


def test_the_text_to_paste_agrees_with_the_charts(tmp_path):
    result = run_lens(tmp_path, in_process(by_income), conditions=ALL_CONDITIONS)
    lens, baseline = result.lens, result.lens.runs[0]
    policy, errors = (each.to_paste for each in lens.guidance)
    assert directions(policy) == clear_signs(lens.guidance_grounds.weights)
    assert directions(policy).items() <= clear_signs(baseline.target_weights.terms).items()
    marked = [each.name for each in baseline.cue_differences if each.finding]
    assert sorted(re.findall(r"^- (\w+)", errors, re.M)) == sorted(marked) == ["debt", "income", "score"]
    page = html.unescape(result.report.read_text(encoding="utf-8"))
    offered, tested = page.split("The guidance, ready to paste")[1].split("The guidance that was tested")
    assert policy in offered and errors in offered and "all 600 cases" in offered
    assert all(each.text in tested for each in lens.guidance)
