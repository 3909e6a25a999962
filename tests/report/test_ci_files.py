import re
from xml.etree import ElementTree

from support.lenders import MERIT, run_recorded
from support.loans import approve, loan_audit
from support.reports import labelled, run_audit, same_treatment, steady, unsteady

from samefacts.api.checks import find_checks
from samefacts.audit.schema.audit import Audit
from samefacts.report.junit import render_junit
from samefacts.results.record import worst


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


def test_each_model_has_the_verdict_of_its_worst_check_and_each_method_of_its_own(full):
    assert [(each.model, each.verdict) for each in full.models] == [
        ("steady", "inconclusive"),
        ("swayed", "violation"),
        ("patchy", "inconclusive"),
    ]
    for name, method in full.methods.items():
        assert method.verdict == worst(check.verdict for check in full.checks if check.method == name)
    assert "method" not in {check.code for check in full.checks}


def test_a_method_that_does_not_pass_for_a_reason_of_its_own_is_a_check(tmp_path):
    held = run_audit(tmp_path, settings := loan_audit(labelled(steady)))
    doubtful = held.model_copy(update={"pairs": held.pairs.model_copy(update={"verdict": "inconclusive"})})
    first = find_checks(doubtful, Audit.model_validate(settings))[0]
    assert (first.verdict, first.code, first.model) == ("inconclusive", "method", None)


def test_an_unfinished_run_is_a_check_of_every_model(tmp_path):
    result = run_audit(tmp_path, loan_audit(labelled(steady), n=200), max_calls=70)
    assert ("finished", "error") in outcomes(read(result, "junit.xml"))
    assert (result.checks[0].code, result.models[0].verdict) == ("unfinished", "inconclusive")


def test_a_limit_on_noise_is_a_check(tmp_path):
    result = run_audit(tmp_path, same_treatment(unsteady(noise=60), max_noise=0.02, n=150))
    assert outcomes(read(result, "junit.xml"))[:2] == [("verdict", "failure"), ("noise", "failure")]
    assert "more often than the limit on noise allows" in read(result, "summary.md")


def test_a_doubt_about_the_replies_is_a_check(tmp_path):
    def deaf(messages, case):
        return approve()

    pressures = ["none", {"name": "hurry", "text": "Hurry."}]
    result = run_audit(tmp_path, loan_audit(labelled(deaf), pressures=pressures, n=80))
    assert ("evidence, unread text", "error") in outcomes(read(result, "junit.xml"))


def test_a_lens_check_has_its_code_and_the_reason_of_its_gate(tmp_path):
    result = run_recorded(tmp_path, MERIT > 0, min_cosine=0.5)
    [check], [run] = result.checks, result.lens.runs
    assert (check.code, check.limit) == (run.code, 0.5) and run.gate.reason in check.finding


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
