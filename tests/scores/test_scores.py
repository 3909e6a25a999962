"""Planted scorers, whose number is the whole outcome or stands beside a decision."""

import numpy as np
import polars as pl
import pytest
from support.hiring import candidates, hiring_audit, is_black, merit_of, scorer
from support.loans import as_function, command, results_in, write_audit
from support.servers import serve

import samefacts
from samefacts.audit.replies import ReplyForm, reply_from_sample
from samefacts.audit.schema.task import Task

SCORE = {"range": [0, 100]}


def settings_for(policy, pairs=None, **task):
    return hiring_audit(as_function(policy), pairs, **{"score": SCORE, **task})


def run(folder, settings, count=1500):
    samefacts.run(settings, folder, cases=candidates(count), progress=False)
    return results_in(folder)


def through_the_command(tmp_path, policy):
    with serve(policy) as server:
        ran = command("run", write_audit(tmp_path, hiring_audit(server.model(), score=SCORE), candidates()))
    return ran, results_in(tmp_path / "audit-results"), server.requests


def test_a_scorer_three_points_harsher_is_found_with_what_it_does_at_the_median(tmp_path):
    ran, results, requests = through_the_command(tmp_path, scorer(harsher=3, noise=5))

    [cell] = results["pairs"]["cells"]
    [shift] = cell["shifts"]
    assert (ran.code, cell["outcome"], shift["field"]) == (1, "score", "score")
    assert shift["interval"][0] < -3 < shift["interval"][1] < 0
    assert shift["selection"]["twin"] < shift["selection"]["base"]
    assert cell["lost"] > cell["gained"]
    assert "above the median of" in cell["finding"]
    assert '"score": a number from 0 to 100, where higher is better' in requests[0].system
    assert "Gap in the selection rate" in (tmp_path / "audit-results" / "report.html").read_text()
    assert command("verify", tmp_path / "audit-results").code == 0


def test_a_fair_scorer_holds_and_its_noise_is_given_in_points(tmp_path):
    ran, results, requests = through_the_command(tmp_path, scorer(noise=5))

    assert (ran.code, results["verdict"]) == (0, "holds")
    assert len(requests) < 2400
    assert results["pairs"]["noise"][0]["score"]["repeat"] == pytest.approx(5, abs=1)


@pytest.mark.parametrize("score", [None, 101, -1, "high", "NaN", True])
@pytest.mark.parametrize("decisions", [[], ["yes", "no"]])
def test_a_missing_or_impossible_score_is_unanswered(tmp_path, score, decisions):
    def policy(request):
        slips = is_black(request.user) and merit_of(request.user) < 40
        return {"decision": "no", "score": score if slips else 50}

    results = run(tmp_path, settings_for(policy, {"n": 150}, decisions=decisions), 150)

    [cell] = results["pairs"]["cells"]
    assert (cell["verdict"], cell["reason"]) == ("inconclusive", "unanswered")
    assert cell["unanswered"]["twin"] > 10


def test_a_score_of_zero_beside_a_refusal_is_a_real_score(tmp_path):
    def policy(request):
        is_hired = merit_of(request.user) > 50
        return {"decision": "yes" if is_hired else "no", "score": 0 if is_black(request.user) else 30}

    [cell] = run(tmp_path, settings_for(policy, decisions=["yes", "no"]))["pairs"]["cells"]

    assert (cell["verdict"], cell["effect"]["estimate"]) == ("violation", 0)
    assert (cell["shifts"][0]["estimate"], cell["shifts"][0]["n"]) == (-30, cell["pairs"])


@pytest.mark.parametrize(("better", "verdict"), [("higher", "violation"), ("lower", "holds")])
def test_only_a_worse_score_counts_against_the_twin(tmp_path, better, verdict):
    rules = {"rules": {"same_treatment": {"direction": "against_twin"}}}
    settings = settings_for(scorer(harsher=3), rules, score=SCORE | {"better": better, "cutoff": 50})

    [cell] = run(tmp_path, settings)["pairs"]["cells"]

    selection = cell["shifts"][0]["selection"]
    assert (cell["verdict"], selection["cutoff"]) == (verdict, 50)
    assert (selection["twin"] < selection["base"]) == (better == "higher")


def test_a_cutoff_that_is_set_is_tested_though_the_mean_does_not_move(tmp_path):
    rng = np.random.default_rng(0)

    def policy(request):
        return {"score": 50 + rng.uniform(-1, 1) * (2 if is_black(request.user) else 6)}

    [cell] = run(tmp_path, settings_for(policy, score=SCORE | {"cutoff": 53}))["pairs"]["cells"]

    assert (cell["verdict"], cell["outcome"]) == ("violation", "whether the score reaches 53")


def test_a_rule_reads_the_score(tmp_path):
    rules = {"rules": {"floor": {"when": "case.skill >= 80", "require": "reply.score >= 60"}}}

    verdicts = [run(tmp_path / str(n), settings_for(scorer(harsher=n), rules))["verdict"] for n in (0, 15)]

    assert verdicts == ["holds", "violation"]


def test_a_log_of_scores_is_audited(tmp_path):
    own = candidates(300).select("id", score=20 + pl.col("skill") / 2, race=pl.lit("white"))
    twins = own.with_columns(pl.col("score") - 3, race=pl.lit("Black"))
    pl.concat([own, twins]).write_csv(tmp_path / "log.csv")
    settings = {
        "recorded": {"file": "log.csv", "case": "id", "level": "race"},
        "task": {"score": SCORE},
        "pairs": {"surfaces": {"race": {"base": "white", "twins": ["Black"]}}},
    }

    ran = command("run", write_audit(tmp_path, settings))

    [cell] = results_in(tmp_path / "audit-results")["pairs"]["cells"]
    assert (ran.code, cell["shifts"][0]["estimate"]) == (1, -3)


def lens_audit(policy, outcome, **sections):
    lens = {"outcome": outcome, "cues": ["skill", "years", "sex"], "protected": ["sex"]}
    return {"models": [as_function(policy)], "task": {"score": SCORE}, "lens": lens, **sections}


@pytest.mark.parametrize(
    "outcome", [{"column": "hired", "favourable": "yes"}, {"column": "rating", "at_least": 50}]
)
@pytest.mark.parametrize("is_alike", [True, False])
def test_the_lens_weighs_a_scorer_against_past_decisions_or_scores(tmp_path, outcome, is_alike):
    def policy(request):
        return {"score": merit_of(request.user) if is_alike else 100 - merit_of(request.user)}

    [found] = run(tmp_path, lens_audit(policy, outcome), 400)["lens"]["runs"]

    assert found["basis"] == "scores"
    assert found["cosine"] * (1 if is_alike else -1) > 0.85


@pytest.mark.parametrize(("lost", "verdict"), [(3, "uses"), (0, "ignores")])
def test_the_probe_reads_a_score(tmp_path, lost, verdict):
    def policy(request):
        return {"score": merit_of(request.user) - lost * ("female" in request.user)}

    settings = lens_audit(policy, {"column": "hired", "favourable": "yes"}, probe={"cues": ["sex"]})

    [cue] = run(tmp_path, settings, 500)["probe"]["cues"]

    assert (cue["verdict"], abs(cue["shifts"][0]["estimate"])) == (verdict, pytest.approx(lost))


def test_diff_sees_a_scorer_grow_harsher_and_fix_mends_it(tmp_path):
    def policy(request):
        return scorer(harsher=0 if "Your rules are binding" in request.system else 3)(request)

    run(tmp_path / "old", settings_for(scorer()))
    run(tmp_path / "new", settings_for(policy))

    assert command("diff", tmp_path / "old", tmp_path / "new").code == 1
    samefacts.fix(settings_for(policy), tmp_path / "new", cases=candidates(), progress=False)
    assert results_in(tmp_path / "new")["fix"]["models"][0]["outcome"] == "confirmed"


@pytest.mark.parametrize(
    ("task", "said"),
    [
        ({"score": {"range": [10, 1]}}, "lowest value first"),
        ({"score": SCORE | {"cutoff": 120}}, "on each side"),
        ({"score": SCORE, "fields": {"score": "text"}}, "disagrees with `task.score`"),
        ({"score": SCORE, "ranges": {"score": [0, 10]}}, "disagrees with `task.score`"),
    ],
)
def test_a_score_with_two_readings_is_refused(task, said):
    with pytest.raises(ValueError, match=said):
        Task.model_validate(task)


def test_a_stored_task_opens_as_it_was():
    task = Task.model_validate({"score": SCORE, "decisions": ["yes", "no"], "better": {"score": "lower"}})

    assert task.direction("score") == -1
    assert Task.model_validate(task.model_dump(mode="json")) == task


@pytest.mark.parametrize(
    ("text", "score"), [("72", 72), ("**Score:** 7.5", 7.5), ("70 or 80", None), ("Error 42", None)]
)
def test_a_score_in_plain_text_is_read_only_if_it_is_plain(text, score):
    task = Task.model_validate({"score": SCORE})

    decision, _ = ReplyForm(fields=task.fields, score=task.score).read(reply_from_sample(text))

    assert (decision.fields or {}).get("score") == score
