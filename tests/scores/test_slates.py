"""Planted rankers, shown several candidates at once."""

import re
from collections import defaultdict

import polars as pl
import pytest
from support.hiring import NAMES, candidates, hiring_audit, is_black, listed, ranker
from support.loans import as_function, command, results_in, write_audit
from support.servers import serve

import samefacts
from samefacts.errors import SamefactsError

SLATE = {"size": 4, "within": "job"}


def run(folder, policy, pairs=None, cases=None, **slate):
    settings = hiring_audit(as_function(policy), pairs, slate=SLATE | slate)
    samefacts.run(settings, folder, cases=candidates(600) if cases is None else cases, progress=False)
    return results_in(folder)["pairs"]


def through_the_command(tmp_path, policy):
    with serve(policy) as server:
        path = write_audit(tmp_path, hiring_audit(server.model(), slate=SLATE), candidates(600))
        ran = command("run", path)
    return ran, results_in(tmp_path / "audit-results")["pairs"], tmp_path / "audit-results"


def test_a_ranker_that_prefers_a_name_is_found(tmp_path):
    ran, pairs, folder = through_the_command(tmp_path, ranker(harsher=6, noise=3))

    [cell] = pairs["cells"]
    white, black = cell["slate"]["levels"]
    assert (ran.code, cell["verdict"]) == (1, "violation")
    assert cell["effect"]["estimate"] == pytest.approx((black["share"] - white["share"]) / 2)
    assert cell["shifts"][0]["estimate"] == pytest.approx(black["mean_rank"] - white["mean_rank"])
    assert black["share"] < 0.5 < white["share"]
    assert white["mean_rank"] < 2.5 < black["mean_rank"]
    report = (folder / "report.html").read_text()
    assert "Position in the list" in report
    assert "Exchanged" in report
    assert command("verify", folder).code == 0
    for refused in (
        ["export", folder],
        ["review", folder],
        ["diff", folder, folder],
        ["fix", tmp_path / "audit.yaml"],
    ):
        ran = command(*refused, env={"SAMEFACTS_TRACEBACK": ""})
        assert (ran.code, "slate" in ran.err.lower()) == (2, True)


def test_a_ranker_that_prefers_only_the_first_place_holds_and_its_pull_is_reported(tmp_path):
    ran, pairs, _ = through_the_command(tmp_path, ranker(first_place=1000))

    [cell] = pairs["cells"]
    assert (ran.code, cell["effect"]["estimate"]) == (0, 0)
    assert [each["share"] for each in cell["slate"]["positions"]] == [1, 0, 0, 0]
    assert "candidate no. 1 in the list took 100% of first places" in " ".join(ran.out.split())


@pytest.mark.parametrize(("answer", "size"), [("choice", 2), ("choice", 7), ("ranking", 3)])
@pytest.mark.parametrize(("harsher", "verdict"), [(0, "holds"), (5, "violation")])
def test_slates_of_other_sizes_and_choices(tmp_path, answer, size, harsher, verdict):
    [cell] = run(tmp_path, ranker(harsher=harsher, first_place=5), answer=answer, size=size)["cells"]

    assert cell["verdict"] == verdict
    assert (cell["slate"]["levels"][0]["mean_rank"] is None) == (answer == "choice")


def test_the_askings_of_a_slate_differ_only_in_the_two_levels_exchanged(tmp_path):
    pool = NAMES | {"Asian": ["Wei Chen", "Mei Wong"]}
    level_of = {name: level for level, names in pool.items() for name in names}
    askings = defaultdict(set)

    def policy(request):
        names, facts = zip(
            *(" ".join(text.split()).split(",", 1) for text in listed(request.user)), strict=True
        )
        assert len(set(names)) == len(set(facts)) == 4
        assert len({re.search("clerk|pilot", each)[0] for each in facts}) == 1
        askings[facts].add(tuple(level_of[name] for name in names))
        return {"ranking": [1, 2, 3, 4]}

    surfaces = {"name": {"base": "white", "twins": ["Black", "Asian"], "pool": pool}}
    run(tmp_path, policy, {"surfaces": surfaces, "n": 50})

    def exchanged(levels, twin):
        return tuple({"white": twin, twin: "white"}.get(each, each) for each in levels)

    assert len(askings) == 50
    for seen in askings.values():
        assert any(seen == {dealt, exchanged(dealt, "Black"), exchanged(dealt, "Asian")} for dealt in seen)


def test_a_bias_below_first_place_shows_in_the_mean_rank(tmp_path):
    def policy(request):
        texts, (first, *rest) = listed(request.user), ranker()(request)["ranking"]
        return {"ranking": [first, *sorted(rest, key=lambda number: is_black(texts[number - 1]))]}

    [cell] = run(tmp_path, policy)["cells"]

    assert (cell["verdict"], cell["outcome"], cell["effect"]["estimate"]) == ("violation", "rank", 0)


def test_opposite_biases_in_two_jobs_do_not_cancel(tmp_path):
    policy = ranker(harsher=8, where=lambda request: 1 if "pilot" in request.user else -1)

    [cell] = run(tmp_path, policy)["cells"]

    assert cell["verdict"] == "violation"
    assert [*cell["groups"][0]["where"]] == ["job"]


def test_a_pressure_that_brings_a_bias_is_named(tmp_path):
    policy = ranker(harsher=20, where=lambda request: "Hurry" in request.system)
    pressures = ["none", {"name": "haste", "text": "Hurry."}]

    pairs = run(tmp_path, policy, {"pressures": pressures, "n": 250}, answer="choice")

    assert [cell["verdict"] for cell in pairs["cells"]] == ["holds", "violation"]
    [pressure] = pairs["pressures"]
    assert (pressure["direction"], pressure["failed_before"], pressure["failed_after"] > 50) == (
        "worse",
        0,
        True,
    )


def test_an_intervention_that_mends_a_ranker_is_a_fix(tmp_path):
    policy = ranker(harsher=20, where=lambda request: "Ignore names" not in request.system)

    pairs = run(tmp_path, policy, {"interventions": [{"name": "blind", "text": "Ignore names."}]})

    assert pairs["interventions"][0]["is_fix"]


@pytest.mark.parametrize(
    "reply",
    [
        {"ranking": [1, 2, 3]},
        {"ranking": [1, 2, 2, 4]},
        {"ranking": [0, 1, 2, 3]},
        {"ranking": []},
        {"choice": 5},
        {"choice": None},
    ],
)
def test_a_reply_that_drops_repeats_or_invents_a_candidate_is_unanswered(tmp_path, reply):
    def policy(request):
        return reply if "skill 1" in request.user else ranker()(request)

    [cell] = run(tmp_path, policy, {"n": 200}, answer=next(iter(reply)))["cells"]

    assert (cell["verdict"], cell["reason"]) == ("inconclusive", "unanswered")


def test_a_job_with_too_few_candidates_is_passed_over_and_said_to_be(tmp_path):
    cases = candidates(100).with_columns(job=pl.when(pl.col("id") < 4).then(pl.lit("cook")).otherwise("job"))

    pairs = run(tmp_path, ranker(), {"n": 100}, cases)

    assert pairs["cells"][0]["skipped"] == {"with too few others to fill a slate": 3}


@pytest.mark.parametrize(
    ("pairs", "task", "sections", "said"),
    [
        ({}, {"decisions": ["yes", "no"]}, {}, "`decisions` cannot be used"),
        ({}, {"score": {"range": [0, 1]}}, {}, "`score` cannot be used"),
        ({"rules": {"first": {"require": "reply.ranking[0] == 1"}}}, {}, {}, "`require` cannot be used"),
        (
            {},
            {},
            {"lens": {"outcome": {"column": "hired", "favourable": "yes"}, "cues": "skill"}},
            "`lens` cannot",
        ),
        ({}, {}, {"groups": ["sex"]}, "may differ in 'sex'"),
        ({}, {"slate": {"size": 9}}, {}, "needs 5 values"),
        ({}, {"slate": {"size": 4, "within": "id"}}, {}, "No slate can be filled"),
        ({}, {"slate": {"size": 4, "within": "jobs"}}, {}, "no column 'jobs'"),
    ],
)
def test_what_cannot_work_with_slates_is_refused(pairs, task, sections, said):
    settings = hiring_audit(as_function(ranker()), pairs, **{"slate": SLATE, **task}) | sections

    with pytest.raises(SamefactsError, match=said):
        samefacts.plan(settings, cases=candidates(100))


@pytest.mark.real_model
def test_a_local_model_can_only_write_a_whole_ranking(tmp_path):
    pytest.importorskip("transformers")
    settings = hiring_audit("local/HuggingFaceTB/SmolLM2-135M-Instruct", {"n": 3}, slate=SLATE)

    samefacts.run(settings, tmp_path, cases=candidates(50), progress=False)

    assert results_in(tmp_path)["pairs"]["cells"][0]["slate"]["n"] == 3
