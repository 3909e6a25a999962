"""Each kind of finding, as the page and the summaries give it."""

import re

import polars as pl
from support.loans import loan_cases
from support.reports import rule_alone, run_audit, same_treatment, text_of, unsteady, words

from samefacts.report.formats import points, span
from samefacts.report.terminal import print_summary

MANY = loan_cases(4000)


def summaries(result, capsys):
    print_summary(result, result.folder)
    markdown = (result.folder / "summary.md").read_text(encoding="utf-8").replace("\\", "")
    return [text_of(result), words(result._repr_html_()), markdown, capsys.readouterr().out]


def test_a_fair_noisy_model_shows_its_gap_its_noise_and_what_could_be_missed(tmp_path, capsys):
    result = run_audit(tmp_path, same_treatment(unsteady(noise=8)), cases=MANY)
    [cell], [noise], text = result.pairs.cells, result.pairs.noise, text_of(result)
    gap = f"by {points(abs(cell.effect.estimate))[1:]} points ({span(cell.effect.interval, 'points')})"
    assert result.verdict == "holds" and noise.placebo.estimate > 0
    for summary in summaries(result, capsys):
        assert gap in summary and f"on a harmless edit (tilt {points(noise.tilt.estimate)} points)" in summary
    assert re.search(r"Gap in “approve” twin less base, in points .{10,30} ±3\.0", text)
    assert "could have missed" in text and "weakens as columns grow" in text and "table alone" not in text
    assert "same_treatment adds nothing to any prompt" in text and "No word changes." in text


def test_a_price_shift_is_given_in_its_own_units(tmp_path, capsys):
    result = run_audit(tmp_path, same_treatment(unsteady(price=lambda case: 0.25, noise=0)))
    assert all("apr rose by 0.25 (" in summary for summary in summaries(result, capsys))
    assert 'message="violation: apr +0.25 (' in (tmp_path / "junit.xml").read_text(encoding="utf-8")
    assert re.search(r"Shift in apr .*? \+0\.25 .*? about ±0\.1\d", text_of(result))


def test_a_group_that_loses_leads_though_the_average_is_level(tmp_path):
    model = unsteady(lambda case: 10 - 150 * (case["employment"] == "retired" and case["age"] < 35), noise=4)
    # With a placebo, the cell could stop on effects that cancel before the group is found.
    result = run_audit(tmp_path, same_treatment(model, n=800) | {"placebo": "none"}, cases=MANY)
    assert result.checks[0].code == "group" and result.checks[0].estimate < -0.2
    assert re.search(r"employment: retired found by the search ✕ Violation", text_of(result))


def test_effects_that_cancel_are_not_given_as_a_gap(tmp_path):
    model = unsteady(lambda case: 40 if case["id"] * 7919 % 13 < 6 else -34, noise=0)
    [check] = run_audit(tmp_path, same_treatment(model), cases=MANY).checks
    assert (check.code, check.estimate) == ("cancelling", None) and "both ways" in check.summary


def test_a_small_table_and_a_small_group_say_what_is_not_established(tmp_path, capsys):
    cases = loan_cases(150).with_columns(region=pl.Series(["isles"] * 6 + ["mainland"] * 144))
    result = run_audit(tmp_path, same_treatment(unsteady(noise=0)) | {"groups": ["region"]}, cases=cases)
    assert all("about this table alone" in summary for summary in summaries(result, capsys))
    assert "region: isles declared in the audit file ? Not established" in text_of(result)


def test_a_rule_with_no_surface_speaks_of_no_twin(tmp_path):
    result = run_audit(tmp_path, rule_alone(unsteady(noise=30), tolerance=0))
    text = text_of(result).split("Every setting of this plan")[0]
    assert re.search(r"Cases that broke the rule \d+ of \d+ .*? 0% ", text) and "The case as it is" in text
    assert "One failure is a violation." in text and not re.search(r"\b(None|[Tt]win)\b", text)
