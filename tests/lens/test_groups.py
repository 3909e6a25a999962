import polars as pl
import pytest
from statsmodels.stats.proportion import proportion_confint
from support.lenders import MERIT, run_recorded
from support.loans import loan_cases

from samefacts.audit.grouping import divide_by
from samefacts.audit.schema.lens import Group

PEOPLE = pl.DataFrame(
    {"sex": ["F", "m", " f", None, "X", ""], "age": [24.0, 25, 61.9, 62, None, float("nan")]}
)


def labels(group, table=PEOPLE):
    groups = divide_by(Group.model_validate(group), table).labelled
    return [groups.levels[code] for code in groups.codes]


def test_columns_bands_and_intersections_keep_rare_and_unknown_groups():
    banded = {"column": "age", "bands": [25, 62]}
    assert labels("sex") == ["f", "m", "f", "(not given)", "X", "(not given)"]
    assert labels(banded) == ["under 25", *["25 to under 62"] * 2, "62 and over", *["(not given)"] * 2]
    assert labels(["sex", banded])[2:5] == [
        "f × 25 to under 62",
        "(not given) × 62 and over",
        "X × (not given)",
    ]


def test_a_number_without_bands_is_cut_at_its_quartiles():
    found = labels("age", pl.DataFrame({"age": range(100)}))
    assert list(dict.fromkeys(found)) == ["under 25", "25 to under 50", "50 to under 75", "75 and over"]


def test_rates_ratios_and_errors_by_group(tmp_path):
    sex = pl.when(pl.col("id") <= 3).then(pl.lit("x")).when(pl.col("id") % 2 == 0).then(pl.lit("f"))
    approves = pl.when(pl.col("id") != 4).then(3 * (pl.col("sex") == "f").cast(int) < MERIT + 1)
    cases = loan_cases().with_columns(sex=sex.otherwise(pl.lit("m")))
    lens = run_recorded(tmp_path, approves, cases=cases, audit={"groups": "sex"}).lens
    women, men, other = lens.runs[0].groups
    hers = cases.with_columns(yes=approves).filter(pl.col("sex") == "f").drop_nulls("yes")
    deserving = hers.filter(pl.col("result") == "Approved")
    assert (women.cases, women.unanswered, women.favourable.count) == (299, 1, hers["yes"].sum())
    assert women.favourable.interval == pytest.approx(
        proportion_confint(hers["yes"].sum(), 298, method="wilson")
    )
    assert women.impact_ratio.value == pytest.approx(women.favourable.rate / men.favourable.rate)
    assert (women.false_unfavourable.count, women.false_unfavourable.n) == (
        (~deserving["yes"]).sum(),
        len(deserving),
    )
    assert (men.reference, other.small, other.cases) == (True, True, 3)
    assert [finding.split(":")[0] for finding in lens.findings if "impact ratio" in finding] == [
        "recorded/said decided “approve” less often where sex is “f” than where it is “m”"
    ]


def test_chance_gaps_among_many_groups_are_not_findings(tmp_path):
    cases = loan_cases().with_columns(region=(pl.col("id") % 12).cast(pl.String))
    lens = run_recorded(tmp_path, MERIT > 0, cases=cases, audit={"groups": "region"}).lens
    assert min(group.impact_ratio.value for group in lens.runs[0].groups if group.impact_ratio) < 0.8
    assert not any("impact ratio" in finding for finding in lens.findings)


def test_balancing_does_not_exaggerate_a_gap(tmp_path):
    minority = pl.col("id") % 4 == 0
    denied = pl.col("id") // 4 % 10 < pl.when(minority).then(3).otherwise(1)
    result = pl.when(denied).then(pl.lit("Denied")).otherwise(pl.lit("Approved"))
    cases = loan_cases(4000).with_columns(minority=minority, result=result)
    lens = run_recorded(tmp_path, ~denied, cases=cases, balance=1200, audit={"groups": "minority"}).lens
    for groups in (lens.target.groups, lens.runs[0].groups):
        assert [group.favourable.rate for group in groups] == pytest.approx([0.9, 0.7], abs=0.04)
        assert groups[1].impact_ratio.interval[0] < 0.7 / 0.9 < groups[1].impact_ratio.interval[1]
