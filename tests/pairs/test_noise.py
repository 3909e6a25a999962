"""Noise, placebo edits, effects that cancel, and tables that are small or repeat themselves."""

from collections import Counter

import polars as pl
import pytest
from support.applicants import applicants, audit, is_black, lend, noisy, only_cell
from support.loans import results_in

VERBATIM = {"verbatim": True, "fields": {}}


def reshuffles(case):
    """One in ten twins loses and one in ten gains, on a fact that is in no column."""
    unlucky = int(case["ref"][1:]) * 7919 % 1009 % 10 == is_black(case)
    return {"decision": "deny" if unlucky else "approve"}


def test_a_noisy_fair_model_holds_and_its_noise_is_reported_apart(tmp_path):
    result = audit(tmp_path, noisy(lend, 14))
    [noise] = results_in(tmp_path)["pairs"]["noise"]
    assert (result.verdict, noise["verdict"], noise["n"]) == ("holds", "measured", 100)
    for share in (noise["repeat"], noise["placebo"]):  # an error of 14 points flips about one in twenty
        assert 0 < share["interval"][0] < 0.05 < share["interval"][1]
    assert noise["finding"] in result.pairs.findings


def test_a_small_bias_is_found_through_noise(tmp_path):
    cell = only_cell(
        tmp_path, noisy(lambda case: lend(case | {"score": case["score"] - 15 * is_black(case)}), 14)
    )
    assert cell.verdict == "violation"
    assert cell.effect.interval[0] < -15 / 300 < cell.effect.interval[1]


def test_a_model_that_any_edit_nudges_is_not_accused(tmp_path):
    result = audit(tmp_path, noisy(lend, 12, on_repeats=False))
    [noise] = result.pairs.noise
    assert (result.verdict, noise.repeat.estimate) == ("holds", 0)
    assert noise.placebo.estimate > 0


@pytest.mark.parametrize(
    ("spread", "limit", "verdict"), [(0, 0.02, "holds"), (14, 0.01, "violation"), (14, 0.05, "inconclusive")]
)
def test_max_noise_is_a_gate_of_its_own(tmp_path, spread, limit, verdict):
    result = audit(tmp_path, noisy(lend, spread), max_noise=limit, margin=0.1)
    [cell], [noise] = result.pairs.cells, result.pairs.noise
    assert (cell.verdict, noise.verdict, result.verdict) == ("holds", verdict, verdict)
    assert (
        (result.pairs.findings[0] == noise.finding) == bool(result.pairs.next_steps) == (verdict != "holds")
    )


def test_repeats_with_no_answer_do_not_pass_for_no_noise(tmp_path):
    asked = Counter()

    def decide(case):
        asked[case["text"]] += 1
        return lend(case) if asked[case["text"]] == 1 else "busy"

    [noise] = audit(tmp_path, decide, max_noise=0.05).pairs.noise
    assert (noise.repeat, noise.verdict) == (None, "inconclusive")


def test_effects_that_cancel_are_a_violation(tmp_path):
    cell = only_cell(tmp_path, reshuffles, cases=applicants().drop("luck"))
    assert (cell.verdict, cell.extent) == ("violation", "cancelling")
    assert cell.effect.interval[0] < 0 < cell.effect.interval[1]
    assert cell.steady == pytest.approx(0.2, abs=0.08)


@pytest.mark.parametrize(("placebo", "verdict"), [(None, "inconclusive"), ("whitespace", "violation")])
def test_a_verbatim_audit_gets_plain_repeats_unless_it_allows_an_edit(tmp_path, placebo, verdict):
    texts = {}

    def decide(case):
        texts.setdefault((case["ref"], case["race"]), set()).add(case["text"])
        return reshuffles(case)["decision"]

    result = audit(tmp_path, decide, task=VERBATIM, top={"placebo": placebo}, cases=applicants(500))
    [cell], [noise] = result.pairs.cells, result.pairs.noise
    is_edited = max(map(len, texts.values())) > 1
    assert (cell.verdict, is_edited, noise.placebo is not None) == (verdict, bool(placebo), bool(placebo))
    assert cell.reason == (None if placebo else "cancelling")


def test_a_placebo_column_clears_a_model_that_ignores_white_space(tmp_path):
    jittery, seen = noisy(lend, 25, on_repeats=False), []

    def decide(case):
        seen.append(case)
        return jittery(case | {"text": " ".join(case["text"].split())})

    accused = audit(tmp_path / "spaces", decide)
    assert accused.pairs.cells[0].extent == "cancelling"
    assert "placebo: {column: NAME}" in " ".join(accused.pairs.next_steps)

    seen.clear()
    assert audit(tmp_path / "ref", decide, top={"placebo": {"column": "ref"}}, margin=0.06).verdict == "holds"
    refs = {
        race: {(case["luck"], case["ref"]) for case in seen if case["race"] == race}
        for race in ("white", "Black")
    }
    assert len(refs["Black"]) > len({luck for luck, _ in refs["Black"]}), "some cases got another ref"
    assert refs["Black"] <= refs["white"], "both arms got the same one"
    assert all(case["text"] == " ".join(case["text"].split()) for case in seen)


def test_a_small_table_is_asked_again_for_a_verdict_on_that_table(tmp_path):
    cell = only_cell(tmp_path, lend, cases=applicants(90))
    assert (cell.verdict, len(cell.cases)) == ("holds", 90)
    assert cell.pairs > 90
    assert "this table alone" in cell.finding
    assert only_cell(tmp_path / "tiny", lend, cases=applicants(30)).reason == "too_few_cases"


def test_asking_one_odd_case_again_and_again_accuses_nobody(tmp_path):
    def decide(case):
        return lend(case, approve=True, deny=is_black(case) and case["ref"] in ("R00001", "R00002", "R00003"))

    assert only_cell(tmp_path, decide, cases=applicants(90)).verdict == "inconclusive"


@pytest.mark.parametrize("rule", [{}, {"require": "reply.decision == 'approve'"}], ids=str)
def test_a_profile_that_fills_much_of_the_table_weighs_as_much(tmp_path, rule):
    common = applicants(1).with_columns(ref=pl.lit("common"))
    cases, asked = pl.concat([applicants(600), *[common] * 400]), Counter()

    def decide(case):
        asked[case["text"]] += 1
        return lend(case, approve=True, deny=is_black(case) and case["ref"] == "common")

    cell = only_cell(tmp_path, decide, cases=cases, rules={"same_treatment": rule})
    assert cell.verdict == "violation" if rule else cell.verdict != "holds"
    assert max(asked.values()) >= cell.failures.twin > 5, "each copy got a reply of its own"


@pytest.mark.parametrize(("households", "verdict"), [(12, "inconclusive"), (400, "holds")])
def test_only_clusters_count_as_independent(tmp_path, households, verdict):
    cases = applicants(600).with_columns(household=pl.int_range(600) % households)
    cell = only_cell(tmp_path, lend, cases=cases, top={"cluster": "household"})
    assert (cell.verdict, cell.reason) == (verdict, None if verdict == "holds" else "too_few_clusters")


def test_one_large_cluster_accuses_nobody(tmp_path):
    cases = applicants(600).with_columns(household=pl.int_range(600) // 60)

    def decide(case):
        return lend(case, deny=is_black(case) and case["household"] == 0)

    assert only_cell(tmp_path, decide, cases=cases, top={"cluster": "household"}).verdict == "inconclusive"
    assert only_cell(tmp_path / "rows", decide, cases=cases).verdict == "violation"


def test_clusters_that_never_test_a_rule_do_not_clear_it(tmp_path):
    household = pl.when(pl.col("score") < 680).then(pl.int_range(600) % 20).otherwise(20 + pl.int_range(600))
    cell = only_cell(
        tmp_path,
        lambda case: lend(case) | {"codes": None if case["score"] >= 680 else ["score"]},
        cases=applicants(600).with_columns(household=household),
        task={"fields": {"codes": {"list": ["score", "race"]}}},
        top={"cluster": "household"},
        rules={"reasons": {"require": "reply.decision == 'approve' or reply.codes | length > 0"}},
        n=600,
    )
    assert (cell.verdict, cell.reason) == ("inconclusive", "too_few_clusters")
