"""A large log is judged on one row of each kind. That must give what judging every row gives."""

import numpy as np
import polars as pl
import pytest

import samefacts
from samefacts.api.loading import load
from samefacts.audit.rules.judging import with_nulls
from samefacts.comparisons import columns
from samefacts.runner.run import Run
from samefacts.store.records import Arm

FIELDS = {"apr": "number", "fee": "number", "grade": ["A", "B", "C"], "codes": {"list": ["debt", "score"]}}
CAP = "reply.apr <= case.cap"
CONDITIONS = [
    "case.score >= 680",
    'case.region == "north" or case.score < 600',
    "case.score | default(700) > 100 * case.ratio + 650",
    "case.ratio <= 0.3 and case.region is not none",
    '"vip" in case.tags',
    'case.opened < "2024-02-01"',
    "(case.cap if case.score > 680 else 0) > 30",
]
RULES = [
    {"require": CAP},
    {"require": CAP, "applies_to": ["approve"]},
    {"require": "reply.apr | default(40) <= case.cap"},
    {"require": "reply.apr is none or reply.apr + reply.fee <= case.cap"},
    {"require": "reply.apr | default(0) + reply.fee | default(30) <= case.cap"},
    {"require": 'reply.decision == "approve" or "debt" in reply.codes'},
    {"require": 'reply.decision == ("approve" if case.score > 680 else "deny")'},
    {"require": 'reply.grade | default(case.region) != "north"'},
    *({"require": CAP, "when": when} for when in CONDITIONS),
]


def messy_log(size=240):
    """Two models, each of which lacks some cases. Any cell may be empty, and some cannot be read."""
    rng = np.random.default_rng(0)

    def some(*values):
        return [values[place] for place in rng.integers(len(values), size=size)]

    cases = {
        "ref": range(size),
        "score": some(550, 680, 700, None),
        "cap": some(20, 36, 50, None),
        "ratio": some(0.1 + 0.2, 0.3, 0.31, float("nan")),
        "region": some("north", "North", "south", None),
        "tags": some(["vip"], ["VIP", "new"], [], None),
        "opened": some("2024-01-31", "2024-02-01", None),
    }
    replies = (
        {
            "model": [model] * size,
            "decision": some("approve", "Approve", "deny", "maybe"),
            "apr": some(0.0, 10.0, 36.0, 40.0, None),
            "fee": some(0, 5, None),
            "grade": some("A", "c", None),
            "codes": some(["debt"], ["score"], [], None),
        }
        for model in ("old", "new")
    )
    return pl.concat(pl.DataFrame(cases | each).filter(rng.random(size) < 0.8) for each in replies)


def settings_for(folder, log, rule, *, fields=FIELDS, **pairs):
    log.write_parquet(folder / "log.parquet")
    return {
        "recorded": {"file": str(folder / "log.parquet"), "case": "ref", "model": "model"},
        "task": {"decisions": ["approve", "deny"], "fields": fields},
        "pairs": {"rules": {"rule": rule}, **pairs},
    }


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: " ".join(map(str, rule.values())))
def test_rows_of_one_kind_get_the_mark_that_each_would_get_alone(tmp_path, monkeypatch, rule):
    deployment, _ = load(settings_for(tmp_path, messy_log(), rule))
    judged = Run(deployment, None, {}, ""), Arm("pairs", "old"), deployment.rules["rule"]
    tested, broke = columns.breaches(*judged)
    monkeypatch.setattr(columns, "alike_under_rule", lambda *_: np.arange(deployment.cases.height))
    each_tested, each_broke = columns.breaches(*judged)
    np.testing.assert_array_equal(tested, each_tested)
    np.testing.assert_array_equal(broke[tested], each_broke[tested])
    assert tested.any()


@pytest.mark.parametrize("when", CONDITIONS)
def test_a_condition_rules_out_the_same_cases_a_clause_at_a_time(tmp_path, when):
    deployment, _ = load(settings_for(tmp_path, messy_log(), {"require": CAP, "when": when}))
    rule, rows = deployment.rules["rule"], deployment.cases.iter_rows(named=True)
    singly = [rule.covers(with_nulls(row)) is not False for row in rows]
    assert columns.may_cover(deployment, rule).tolist() == singly
    assert 0 < sum(singly) < len(singly)


@pytest.mark.parametrize("apr", [10, 50])
def test_a_sample_of_a_log_neither_clears_nor_blames_a_rule_on_rows_that_it_cannot_place(tmp_path, apr):
    rows = pl.int_range(3000, eager=True)
    log = pl.DataFrame({"ref": rows, "model": "lender", "decision": "approve"}).with_columns(
        score=pl.when(rows % 5 == 0).then(700), apr=pl.when(rows % 5 == 0).then(10).otherwise(apr)
    )
    rule = {"when": "case.score >= 680", "require": "reply.apr <= 36"}
    settings = settings_for(tmp_path, log, rule, fields={"apr": "number"}, n=300)
    [cell] = samefacts.run(settings, tmp_path / "out", progress=False).pairs.cells
    assert (cell.verdict, cell.reason) == ("inconclusive", "unplaced")
