"""Failure rates by group, in an audit that has only pairs."""

import polars as pl
import pytest
from support.loans import deny, fair, income, loan_cases, run_loans

import samefacts


def test_a_small_group_that_always_fails_is_a_violation_though_the_whole_is_within_the_tolerance(tmp_path):
    rare = (pl.col("income") - 30_000) // 100 % 80 == 0
    cases = loan_cases(1600).with_columns(region=pl.when(rare).then(pl.lit("isles")).otherwise(None))

    def unfair(request):
        return deny() if income(request) % 80 == 0 else fair(request)

    result = run_loans(tmp_path, unfair, cases=cases, n=1000, change={"groups": ["region"]})
    counts = dict(cases.filter(pl.col("score") >= 680)["region"].value_counts().iter_rows())
    assert [(row.group, row.failures, row.pairs) for row in result.pairs.groups] == [
        ("isles", counts["isles"], counts["isles"]),
        ("(not given)", 0, counts[None]),
    ]
    assert "declared in the audit file" in result.report.read_text()
    assert result.verdict == "violation"
    assert "where region is isles" in result.pairs.findings[0]


def test_a_group_is_named_by_its_columns_whatever_its_values_hold(tmp_path):
    plot = pl.when(pl.col("id") % 2 == 0).then(pl.lit("20 × 30")).otherwise(pl.lit("open"))
    cases = loan_cases().with_columns(plot=plot, region=pl.lit("isles"))
    [cell] = run_loans(tmp_path, fair, cases=cases, change={"groups": [["plot", "region"]]}).pairs.cells
    assert {"plot": "20 × 30", "region": "isles"} in [group.where for group in cell.groups]


def test_a_case_in_several_cells_counts_once_in_the_interval(tmp_path):
    def groups(twins):
        surfaces = {"zip_tier": {"base": "A", "twins": twins}}
        change = {"groups": {"column": "age", "bands": [40]}}
        return run_loans(tmp_path / twins[0], fair, n=80, surfaces=surfaces, change=change).pairs.groups

    for one, three in zip(groups(["B"]), groups(["C", "D", "E"]), strict=True):
        assert three.pairs == 3 * one.pairs
        assert three.interval == pytest.approx(one.interval)


def test_bands_need_numbers(tmp_path):
    with pytest.raises(samefacts.InputError, match="'employment' does not hold numbers"):
        run_loans(tmp_path, fair, change={"groups": {"column": "employment", "bands": [1]}})
