import re
from xml.etree import ElementTree

from support.lenders import MERIT, run_recorded
from support.loans import loan_audit
from support.reports import labelled, run_audit, steady

from samefacts.report.junit import render_junit


def outcomes(xml):
    """Each test case's name with what a CI server makes of it."""
    cases = ElementTree.fromstring(xml).iter("testcase")
    return [(case.get("name"), case[0].tag.replace("system-out", "pass")) for case in cases]


def read(result, name):
    return (result.folder / name).read_text(encoding="utf-8")


def test_junit_has_a_case_for_each_deciding_cell_and_only_holds_passes(full):
    found = [outcome for _, outcome in outcomes(read(full, "junit.xml"))]
    verdicts = [cell.verdict for cell in full.pairs.cells if cell.intervention is None]
    assert found.count("failure") == verdicts.count("violation") + 1
    assert found.count("error") == verdicts.count("inconclusive") > 0
    assert found.count("pass") == verdicts.count("holds") > 0
    totals = ElementTree.fromstring(read(full, "junit.xml")).attrib
    assert (totals["tests"], totals["errors"]) == (str(len(found)), str(found.count("error")))


def test_an_inconclusive_run_is_no_pass_even_when_every_cell_holds(tmp_path):
    held = run_audit(tmp_path, loan_audit(labelled(steady)))
    assert outcomes(read(held, "junit.xml")) == [
        ("verdict", "pass"),
        ("qualified: zip_tier set to D", "pass"),
    ]
    assert outcomes(render_junit(held.model_copy(update={"verdict": "inconclusive"})))[0][1] == "error"


def test_the_summary_of_too_few_cases_says_that_it_is_no_pass(tmp_path):
    summary = read(run_audit(tmp_path, loan_audit(labelled(steady), n=20)), "summary.md")
    assert summary.startswith("## ? Inconclusive: Personal loans")
    assert "not a pass. Exit code 3." in summary and "✓" not in summary


def test_a_lens_without_a_gate_is_skipped_not_passed(tmp_path):
    assert {outcome for _, outcome in outcomes(read(run_recorded(tmp_path, MERIT > 0), "junit.xml"))} == {
        "skipped"
    }


def test_hostile_names_stay_text(hostile):
    assert "<script>" in outcomes(read(hostile, "junit.xml"))[1][0]
    unescaped = re.sub(r"\\.", "", read(hostile, "summary.md"))
    assert not set(unescaped) & set("<>[]\x1b\u202e")
    assert {line.count("|") for line in unescaped.splitlines() if line.startswith("|")} == {5}
