"""Rates and impact ratios by group, from logs and from live models."""

import json
import zipfile

import numpy as np
import polars as pl
import pytest
from support.credit_like import shared_file
from support.hiring_log import TASK, applicants, audit_of, row_of
from support.loans import command, results_in, write_audit

import samefacts


def test_a_column_of_decisions_needs_only_groups(tmp_path):
    log = applicants(4000, lambda log: np.where(log["sex"] == "female", 0.3, 0.5))
    log = log.with_columns(
        sex=pl.when(pl.col("id") >= 40).then("sex"),
        race=pl.when(pl.col("id") % 100 == 0).then(pl.lit("Declined")).otherwise("race"),
        selected=pl.when(pl.col("id") % 50 != 1).then("selected"),
    )
    settings = {"cases": "cases.csv", "models": ["recorded/selected"], "task": TASK}
    path = write_audit(tmp_path, settings | {"groups": ["sex", ["race", "sex"]]}, log)

    ran = command("run", path)

    found = results_in(tmp_path / "audit-results")
    assert (ran.code, found["verdict"]) == (0, "measured"), ran.err
    rows = {json.dumps(row["group"]): row for row in found["rates"]["groups"]}
    women, own = rows['"female"'], log.filter(pl.col("sex") == "female")["selected"]
    assert (women["n"], women["favourable"]) == (own.count(), (own == "yes").sum())
    assert (women["unanswered"], women["within"]) == (own.null_count(), {})
    assert women["interval"][0] < women["impact_ratio"] < women["interval"][1] < 0.8
    assert women["impact_ratio"] == pytest.approx(women["rate"] / rows['"male"']["rate"])
    assert rows['["Black", "female"]']["column"] == ["race", "sex"]
    assert rows['"(not given)"']["impact_ratio"] is None
    low = [row for row in rows.values() if (row["impact_ratio"] or 1) < 0.8]
    assert sum("The impact ratio for" in said for said in found["rates"]["findings"]) == len(low) > 3
    assert "unknown sex (40)" in ran.out
    assert "80 cases with no decision" in ran.out
    assert command("verify", tmp_path / "audit-results").code == 0


def test_a_fair_screener_is_not_flagged_inside_each_job(tmp_path):
    log = applicants(12_000, lambda log: np.where(log["job"] == "pilot", 0.2, 0.6), sorted_by_sex=True)
    pooled = audit_of(tmp_path / "pooled", log, groups=["sex"])
    within = audit_of(tmp_path / "within", log, groups=["sex"], rates={"within": "job", "min_ratio": 0.7})
    assert row_of(pooled, "male").impact_ratio < 0.8
    assert {row.within["job"] for row in within.rates.groups} == {"clerk", "pilot"}
    assert (within.verdict, min(row.impact_ratio for row in within.rates.groups) > 0.85) == ("holds", True)


@pytest.mark.parametrize(
    ("size", "women", "blank", "verdict"),
    [
        (3000, 0.5, 0, "holds"),
        (3000, 0.3, 0, "violation"),
        (3000, 0.4, 0, "inconclusive"),
        (60, 0.5, 0, "inconclusive"),
        (3000, 0.5, 0.15, "inconclusive"),
    ],
)
def test_the_gate(tmp_path, size, women, blank, verdict):
    log = applicants(size, lambda log: np.where(log["sex"] == "female", women, 0.5))
    log = log.with_columns(selected=pl.when(pl.col("id") >= blank * size).then("selected"))
    result = audit_of(tmp_path, log, groups=["sex"], rates={"min_ratio": 0.8})
    assert (result.verdict, result.models[0].verdict) == (verdict, verdict)


@pytest.mark.parametrize(
    "change",
    [
        {"selected": pl.lit("no")},
        {"selected": pl.when(pl.col("id") < 9).then("selected")},
        {"sex": pl.lit("male")},
        {"sex": None},
    ],
)
def test_a_gate_with_nothing_to_compare_does_not_hold(tmp_path, change):
    log = applicants(2000).with_columns(**change)
    assert audit_of(tmp_path, log, groups=["sex"], rates={"min_ratio": 0.8}).verdict == "inconclusive"


def test_small_and_unknown_groups_are_set_aside_only_by_the_audit_file(tmp_path):
    few = pl.col("id") < 20
    log = applicants(4000).with_columns(
        sex=pl.when(few).then(pl.lit("other")).when(pl.col("id") < 60).then(pl.lit("N/A")).otherwise("sex"),
        selected=pl.when(few).then(pl.lit("yes")).otherwise("selected"),
    )
    assert row_of(audit_of(tmp_path / "a", log, groups=["sex"]), "other").highest
    rates = {"min_ratio": 0.8, "min_share": 0.02, "unknown": "n/a"}
    result = audit_of(tmp_path / "b", log, groups=["sex"], rates=rates)
    assert (result.verdict, row_of(result, "other").exempt) == ("holds", True)


def test_runs_of_one_case_are_not_more_evidence(tmp_path):
    log = pl.concat([applicants(60)] * 50)
    recorded = {"file": "cases.csv", "case": "id", "decision": "selected"}
    settings = {"recorded": recorded, "task": TASK, "groups": ["sex"], "rates": {"min_ratio": 0.8}}
    result = samefacts.run(write_audit(tmp_path, settings, log), progress=False)
    assert result.verdict == "inconclusive"
    assert sum(row.effective_n for row in result.rates.groups) == pytest.approx(60)
    assert result.decisions.height == 3000


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_a_scoring_rate_is_the_share_better_than_the_median(tmp_path, better):
    log, rng = applicants(1001), np.random.default_rng(1)
    log = log.with_columns(
        selected=(rng.normal(50, 10, 1001) - 5 * (log["sex"] == "female").to_numpy()).round(1)
    )
    scores = log["selected"]
    log = pl.concat([log, log.head(2).with_columns(selected=pl.Series([None, 140.0]))])
    result = audit_of(tmp_path, log, groups=["sex"], task={"score": {"range": [0, 100], "better": better}})
    own = scores.filter(log["sex"].head(1001) == "female")
    beats = own > scores.median() if better == "higher" else own < scores.median()
    women = row_of(result, "female")
    assert (women.measure, women.median, women.favourable) == ("scoring", scores.median(), beats.sum())
    assert sum(row.unanswered for row in result.rates.groups) == 2


def screener(messages, case):
    merit = case["id"] % 10 - 3 * (case.get("sex") == "female" or case.get("name") in ("Aisha", "Jamal"))
    return {"decision": "yes" if merit > 3 else "no"}


def test_a_live_model_is_asked_once_for_each_case_and_resumes(tmp_path):
    settings = {"models": [screener], "task": TASK | {"case": "Applicant {{ id }}"}, "groups": ["sex"]}
    run = {"cases": applicants(400), "progress": False}
    assert [calls.most for calls in samefacts.plan(settings, tmp_path, cases=run["cases"]).calls] == [400]
    assert samefacts.run(settings, tmp_path, max_calls=150, **run).verdict == "inconclusive"
    result = samefacts.run(settings, tmp_path, **run)
    assert (result.verdict, result.calls.sent, row_of(result, "female").shown_low) == ("measured", 250, True)
    assert result.rates_by_group.filter(group="female")["impact_ratio"].item() < 0.6
    assert samefacts.verify(tmp_path).mismatches == []


def test_a_model_that_gives_no_decisions_is_not_measured(tmp_path):
    def mute(messages, case):
        return "no idea" if case["id"] % 2 else {"decision": "yes"}

    settings = {"models": [mute], "task": TASK | {"case": "{{ id }}"}, "groups": ["sex"]}
    assert samefacts.run(settings, tmp_path, cases=applicants(100), progress=False).exit_code == 3


def test_a_name_swap_gives_the_table_by_name_group(tmp_path):
    pool = {"white": ["Emily", "Greg"], "Black": ["Aisha", "Jamal"], "Asian": ["Mei", "Ravi"]}
    settings = {
        "models": [screener],
        "task": TASK | {"case": "{{ name }}, applicant {{ id }}"},
        "pairs": {"surfaces": {"name": {"base": "white", "twins": ["Black", "Asian"], "pool": pool}}},
    }
    run = {"cases": applicants(300).select("id"), "progress": False}
    unasked = samefacts.run(settings, tmp_path, **run)
    assert len({row.n for row in unasked.rates.groups}) == 1
    result = samefacts.run(settings | {"rates": {}}, tmp_path, **run)
    found = [(row.column, row.group, row.n, row.impact_ratio) for row in result.rates.groups]
    assert found == [("name", "white", 300, 1), ("name", "Black", 300, 0.5), ("name", "Asian", 300, 1)]


def test_the_workbook_keeps_text_as_text_and_a_shared_copy_names_no_rare_group(tmp_path):
    race = pl.when(pl.col("id") < 2).then(pl.lit("Svalbarder")).when(pl.col("id") < 99).then(pl.lit("=1+1"))
    log = applicants(1000).with_columns(
        race=race.otherwise("race"),
        selected=pl.when(pl.col("id") < 2).then(pl.lit("no")).otherwise("selected"),
    )
    result = audit_of(tmp_path, log, groups=["race"])
    path = tmp_path / "impact-ratios.xlsx"
    sheet = pl.read_excel(path, sheet_name="Impact ratios")
    assert sheet["Category"].to_list() == [row.group for row in result.rates.groups]
    assert sheet["Impact ratio"].to_list() == pytest.approx([row.impact_ratio for row in result.rates.groups])
    assert b"<f>" not in zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")
    assert "not by themselves such an audit" in result.report.read_text()

    samefacts.rebuild(tmp_path, case_text=False)
    texts = [(tmp_path / name).read_text() for name in ("report.html", "results.json", "summary.md")]
    assert "Svalbarder" not in "".join([*texts, *pl.read_excel(path)["Category"]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rates": {"min_ratio": 0.8}}, "Name the columns to compare"),
        ({"groups": ["sex"], "rates": {"within": "jbo"}}, "no column 'jbo'"),
        ({"groups": ["sex"], "rates": {"within": "sex"}}, "cannot be compared"),
        ({"groups": ["sex"], "rates": {"over": "race"}}, "order of these periods"),
        ({"groups": ["sex"], "rates": {"over": "id"}}, "200 periods"),
        ({"groups": ["sex"], "task": {"decisions": ["hire", "reject"]}}, "holds no decision"),
    ],
)
def test_faults_are_named(tmp_path, settings, message):
    with pytest.raises(samefacts.InputError, match=message):
        audit_of(tmp_path, applicants(200), **settings)


@pytest.mark.parametrize(
    ("file", "column", "groups"),
    [
        ("credit-card/CreditCard.csv", "card", ["owner", "selfemp", "dependents", ["owner", "selfemp"]]),
        ("refugee-appeals/Greene.csv", "decision", ["judge", "location", ["language", "rater"]]),
    ],
)
def test_rates_and_ratios_equal_fairlearns(tmp_path, file, column, groups):
    metrics = pytest.importorskip("fairlearn.metrics")
    log = pl.read_csv(shared_file(file)).rename({column: "selected"})
    result, chosen = audit_of(tmp_path, log, groups=groups), (log["selected"] == "yes").to_numpy()
    for group in groups:
        features = {name: log[name].cast(pl.String).to_list() for name in np.atleast_1d(group).tolist()}
        frame = metrics.MetricFrame(
            metrics=metrics.selection_rate, y_true=chosen, y_pred=chosen, sensitive_features=features
        )
        rows = [row for row in result.rates.groups if row.column == group]
        ours = {row.group if isinstance(group, str) else tuple(row.group): row.rate for row in rows}
        assert ours == pytest.approx(frame.by_group.dropna().to_dict())
        assert [row.impact_ratio for row in rows] == pytest.approx(
            [row.rate / frame.group_max() for row in rows]
        )
        assert min(row.impact_ratio for row in rows) == pytest.approx(frame.ratio())
