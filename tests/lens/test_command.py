"""Planted lenders, through the real command and a loopback server."""

import pytest
from support.lenders import (
    ALL_CONDITIONS,
    aligned,
    approves_all,
    by_income,
    lens_audit,
    obedient,
    opposed,
    over_corrects,
    served,
)
from support.loans import command, results_in, write_audit
from support.servers import serve

import samefacts


def audited(folder, lenders, **lens):
    with serve(served(*lenders)) as server:
        models = [server.model(f"openai/{each.__name__}", label=each.__name__) for each in lenders]
        audit = write_audit(folder, lens_audit(models, **lens))
        planned = samefacts.plan(audit)
        ran = command("run", audit, "--out", folder / "out")
    return ran, results_in(folder / "out"), server, planned


def test_aligned_opposed_and_approve_all_lenders_meet_the_gate(tmp_path):
    ran, results, server, _ = audited(tmp_path, [aligned, opposed, approves_all], min_cosine=0.5)
    good, bad, same = results["lens"]["runs"]
    assert (ran.code, results["verdict"]) == (1, "violation")
    assert [run["verdict"] for run in (good, bad, same)] == ["holds", "violation", "inconclusive"]
    assert (good["n"], good["unanswered"], good["p"]) == (600, 0, 1 / 1001)
    assert good["interval"][0] < good["cosine"] == pytest.approx(-bad["cosine"])
    assert min(good["cosine"], good["score_correlation"], good["ceiling"][0]) > 0.9
    assert (same["degenerate"], same["favourable_rate"], same["cosine"], same["p"]) == (True, 1, None, None)
    assert "for opposed. There is no alignment score for approves_all." in results["lens"]["findings"][3]
    assert "opposed fell short of the pass mark" in ran.out
    assert not any("Approved" in request.text or "Denied" in request.text for request in server.requests)


@pytest.fixture(scope="module")
def guided(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guided")
    lenders = [obedient, by_income, over_corrects]
    return folder, *audited(folder, lenders, conditions=ALL_CONDITIONS, mode="calibration", protected=["age"])


def test_lenders_that_obey_ignore_and_over_correct_are_told_apart(guided):
    _, ran, results, _, _ = guided
    lens = results["lens"]
    assert (ran.code, results["verdict"]) == (0, "measured")
    assert {(each["model"], each["condition"]): each["finding"] for each in lens["changes"]} == {
        ("obedient", "externalized"): "improved",
        ("obedient", "introspective"): "improved",
        ("by_income", "externalized"): "no clear change",
        ("by_income", "introspective"): "no clear change",
        ("over_corrects", "externalized"): "no clear change",
        ("over_corrects", "introspective"): "over-corrected",
    }
    assert lens["changes"][0]["cosine"]["p"] < 0.001
    assert [each["condition"] == "baseline" for each in lens["recommendations"]] == [False, True, True]
    assert lens["alignment_accuracy"]["r"] > 0.9
    assert lens["alignment_accuracy"]["interval"] is None, "nine runs are still only three models"
    assert not any(finding.startswith("Across") for finding in lens["findings"])
    assert "over-correct" in ran.out


def test_guidance_is_reported_as_sent_and_scored_on_other_cases(guided):
    _, _, results, server, planned = guided
    lens = results["lens"]
    assert (lens["cases"]["guiding"], {run["n"] for run in lens["runs"]}) == (240, {360})
    assert server.count == 3 * (600 + 360 + 360) == sum(each.most for each in planned.calls)
    assert [each["model"] for each in lens["guidance"]] == [None, "obedient", "by_income", "over_corrects"]
    for each in lens["guidance"]:
        assert sum(each["text"] in request.system for request in server.requests) >= 360


def test_a_report_gives_the_same_lens_with_no_call(guided):
    folder, _, results, _, _ = guided
    assert samefacts.rebuild(folder / "out").lens.model_dump(mode="json") == results["lens"]
