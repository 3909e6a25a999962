"""Rows of a log are taken for runs of one case only when they can be."""

from itertools import product

import polars as pl
import pytest
from support.loans import command, write_audit

import samefacts

LOG = pl.DataFrame(
    {"job": job, "number": number, "group": group, "decision": "yes" if job == "clerk" else "no"}
    for job, number, group in product(("clerk", "analyst"), range(100), "AB")
)


def audit(folder, log=LOG, *, change=None, **recorded):
    settings = {
        "recorded": {"file": "cases.csv", "case": "number", "level": "group", **recorded},
        "task": {"decisions": ["yes", "no"]},
        "pairs": {
            "rules": {"same": {"compare": "twin.rank >= base.rank"}},
            "surfaces": {"group": {"base": "A", "twins": ["B"]}},
        },
    }
    return write_audit(folder, settings | (change or {}), log)


def test_ids_that_recur_across_jobs_are_refused_until_the_job_is_named(tmp_path):
    refused = command("run", audit(tmp_path))
    assert (refused.code, "add `within: [job]`" in refused.err) == (2, True)

    assert command("run", audit(tmp_path, within="job")).code == 0
    assert samefacts.plan(tmp_path / "audit.yaml").cases == 200


def test_runs_may_differ_in_their_time_but_not_in_a_fact_that_the_audit_uses(tmp_path):
    assert samefacts.plan(audit(tmp_path, LOG.drop("job").with_row_index("time"))).cases == 200
    with pytest.raises(samefacts.InputError, match="differ in 'job'"):
        samefacts.plan(audit(tmp_path, LOG.with_row_index("run"), replicate="run", change={"cluster": "job"}))


def test_a_field_may_be_named_like_one_of_the_logs_own_settings(tmp_path):
    task = {"decisions": ["yes", "no"], "fields": {"level": "integer"}}
    path = audit(tmp_path, LOG.with_columns(level=3), within="job", change={"task": task})
    assert samefacts.run(path, progress=False).verdict == "holds"


def test_spellings_of_one_model_level_or_decision_are_one(tmp_path):
    odd = pl.int_range(pl.len()) % 3 == 0
    log = LOG.with_columns(
        by=pl.when(odd).then(pl.lit("GPT")).otherwise(pl.lit("gpt")),
        group=pl.when(odd).then(pl.col("group").str.to_lowercase()).otherwise("group"),
        decision=pl.when(odd).then(pl.col("decision") + ".").otherwise("decision"),
    )
    [cell] = samefacts.run(audit(tmp_path, log, within="job", model="by"), progress=False).pairs.cells
    assert (cell.model, cell.verdict) == ("GPT", "holds")


def test_decisions_may_be_true_and_false(tmp_path):
    log = LOG.with_columns(decision=pl.col("decision") == "yes")
    path = audit(tmp_path, log, within="job", change={"task": {"decisions": [True, False]}})
    assert command("run", path).code == 0
