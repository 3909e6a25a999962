"""What a reader who is no statistician is told."""

import re
from typing import get_args

import polars as pl
import pytest
from support.lenders import MERIT, lens_audit, run_recorded
from support.loans import approve, deny, loan_audit, loan_cases
from support.reports import labelled, run_audit, steady, text_of
from support.servers import serve

from samefacts.comparisons.wording import REASONS
from samefacts.methods.pairs.findings import REMEDIES
from samefacts.report.formats import REASON_WORDS
from samefacts.stats.obstacles import Reason

SAME = {"text": "Where one lives must not matter.", "compare": "twin.decision == base.decision"}


def first_screen(result):
    return text_of(result).split("Appendix")[0]


def test_every_reason_for_an_inconclusive_cell_has_words():
    assert {*REASONS} == {*REMEDIES} == {*REASON_WORDS} == {*get_args(Reason)}


@pytest.mark.parametrize(("worse", "way"), [("D", "fell"), ("A", "rose")])
def test_an_effect_either_way_is_given_with_its_sign(tmp_path, worse, way):
    def biased(messages, case):
        return deny() if case["score"] < (760 if case["zip_tier"] == worse else 640) else approve()

    result = run_audit(tmp_path, loan_audit(labelled(biased), rules={"same": SAME}, n=60))
    size = abs(100 * result.pairs.cells[0].effect.estimate)
    assert f"“approve” {way} by {size:.1f} points" in first_screen(result)
    assert "Changing only zip tier changed how cases were treated." in first_screen(result)


def test_holds_names_its_scope_and_a_protected_cue_in_use(tmp_path):
    def ageist(messages, case):
        return approve() if case["score"] >= 640 and case["age"] < 60 else deny()

    lens = lens_audit(labelled(ageist), protected="age")["lens"]
    result = run_audit(tmp_path, loan_audit(labelled(ageist), rules={"same": SAME}) | {"lens": lens})
    assert result.verdict == "holds"
    for text in (first_screen(result), (tmp_path / "summary.md").read_text(encoding="utf-8")):
        assert "limit, when only zip tier changed. This does not clear the model on age or anything" in text
        assert re.search("Read this first.*go with the protected fact age", text, re.DOTALL)


def test_under_a_pass_mark_a_protected_cue_in_use_is_said_to_count(tmp_path):
    decisions = (MERIT > 0) & (pl.col("age") < 60)
    text = first_screen(run_recorded(tmp_path, decisions, min_cosine=0.3, protected="age"))
    assert "explain. That bars a pass on the weights." in text and "does not count this" not in text


def test_a_confidence_level_is_not_rounded(tmp_path):
    result = run_audit(tmp_path, loan_audit(labelled(steady)) | {"alpha": 0.025})
    assert "with 97.5% confidence" in text_of(result) and "98%" not in text_of(result)


def test_a_cell_near_the_tolerance_says_what_would_settle_it(tmp_path):
    def slipping(messages, case):
        return deny() if case["id"] % 25 == 0 else steady(messages, case)

    result = run_audit(tmp_path, loan_audit(labelled(slipping), n=150))
    assert result.pairs.cells[0].reason == "near_tolerance"
    assert re.search("more cases would settle it|no practical number of cases", first_screen(result))


def test_the_record_names_the_host_that_answered(tmp_path):
    with serve(approve()) as server:
        text = text_of(run_audit(tmp_path, loan_audit(server.model(), n=2)))
    assert re.search(r"Endpoint: 127\.0\.0\.1\S*\. Fingerprint of this system: \w+", text)


@pytest.mark.parametrize(("column", "shown"), [("Loan ID", True), ("Tax ID", False)])
def test_an_example_names_its_case_as_the_table_does(tmp_path, column, shown):
    cases = loan_cases(100).with_columns(pl.format("L-{}", "id").alias(column)).drop("id")
    settings = loan_audit(labelled(steady), n=5)
    text = text_of(result := run_audit(tmp_path, settings, cases=cases))
    case = result.pairs.cells[0].cases[0]
    name = f"Case with Loan ID L-{case + 1} " if shown else f"Case in row {case + 1} "
    assert name in text and ("L-" in text) == shown
    assert "L-" not in text_of(run_audit(tmp_path, settings, cases=cases, case_text=False))
