"""Before a run, an error names a case as the user's own file does."""

import pytest
from support.loans import QUALIFIED, loan_audit, loan_cases, write_audit

import samefacts
from samefacts.errors import InputError

SECTIONS = {
    "pairs": {},
    "scan": {"pairs": None, "scan": {}},
    "rates": {"pairs": None, "groups": ["employment"]},
}


def refusal(folder, settings):
    audit = write_audit(folder, settings, loan_cases(30).rename({"id": "Serial"}))
    (folder / "cases.csv").write_text("Loans, May\n\n" + (folder / "cases.csv").read_text())
    with pytest.raises(InputError) as refused:
        samefacts.plan(audit)
    return str(refused.value)


@pytest.mark.parametrize("method", SECTIONS)
def test_a_template_that_fails_names_the_spreadsheets_row(tmp_path, method):
    settings = loan_audit("openai/any", rules={"same_treatment": {}}) | SECTIONS[method]
    settings["task"]["case"] = "{{ 1 / (Serial - 17) }}" + " {{ zip_tier }}" * (method == "pairs")
    assert "This fails on the case in row 20:" in refusal(tmp_path, settings)


def test_a_rule_that_fails_names_the_identifier(tmp_path):
    settings = loan_audit(
        "openai/any",
        rules={"qualified": QUALIFIED | {"when": "1 / (case.Serial - 17) > 9"}},
    )
    settings["cases"] = {"file": "cases.csv", "id": "Serial"}
    assert "fails on the case with Serial 17:" in refusal(tmp_path, settings)


def test_a_gap_in_a_log_names_the_spreadsheets_row(tmp_path):
    (tmp_path / "log.csv").write_text("case,score,decision\na,700,approve\n\n,690,deny\n")
    settings = {
        "recorded": {"file": str(tmp_path / "log.csv"), "case": "case"},
        "task": {"decisions": ["approve", "deny"]},
        "pairs": {"rules": {"qualified": QUALIFIED}},
    }
    with pytest.raises(InputError, match=r"Row 4 of .*log\.csv has no 'case'"):
        samefacts.plan(settings)
