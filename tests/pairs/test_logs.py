"""Pairs from a log of past decisions."""

from itertools import product

import polars as pl
import pytest

import samefacts


def log(decide, *, jobs, runs=1, models=("m",)):
    rows = [
        {
            "job": f"j{job}",
            "model": model,
            "variant": variant,
            "run": run,
            "decision": decide(job, variant, run),
        }
        for job, model, variant, run in product(range(jobs), models, ("base", "gap"), range(runs))
    ]
    return pl.DataFrame(rows)


def mixed(job, variant, run):
    return ["yes", "maybe", "no"][job % 3]


def run(tmp_path, table, *, recorded=(), models=(), **pairs):
    table.write_csv(tmp_path / "log.csv")
    columns = {"case": "job", "model": "model", "level": "variant", "replicate": "run"}
    settings = {
        "task": {"decisions": ["yes", "maybe", "no"]},
        "recorded": {"file": str(tmp_path / "log.csv"), **columns, **dict(recorded)},
        "pairs": {
            "rules": {"no_worse": {"compare": "twin.rank >= base.rank"}},
            "surfaces": {"variant": {"base": "base", "twins": ["gap"]}},
            **pairs,
        },
    }
    return samefacts.run(settings, tmp_path / "out", models=models, progress=False)


def test_a_log_is_audited_with_no_call(tmp_path):
    table = log(
        lambda job, variant, _: "no" if variant == "gap" and job % 4 == 0 else "MAYBE", jobs=100, runs=2
    )
    result = run(tmp_path, table)
    [cell] = result.pairs.cells
    assert (cell.model, cell.n, cell.violations, cell.verdict, result.calls.sent) == (
        "m",
        200,
        50,
        "violation",
        0,
    )
    assert samefacts.rebuild(tmp_path / "out").pairs == result.pairs


def test_repeated_runs_are_not_independent_cases(tmp_path):
    [few] = run(tmp_path, log(mixed, jobs=30, runs=5)).pairs.cells
    [many] = run(tmp_path, log(mixed, jobs=150)).pairs.cells
    assert (few.n, few.verdict, few.reason) == (100, "inconclusive", "too_few_clusters")
    assert (many.n, many.verdict) == (100, "holds")


def test_another_run_of_the_base_gives_the_noise(tmp_path):
    pairs = run(tmp_path, log(lambda job, variant, run: ["yes", "no"][run], jobs=40, runs=2)).pairs
    assert (pairs.cells[0].violations, pairs.noise[0].repeat.estimate, pairs.noise[0].placebo) == (0, 1, None)


def test_row_order_and_run_numbers_change_nothing(tmp_path):
    table = log(lambda job, variant, run: ["yes", "no"][(job + run + len(variant)) % 3 == 0], jobs=30, runs=3)
    stamped = table.with_columns(run=pl.int_range(pl.len())).sample(fraction=1, shuffle=True, seed=1)
    assert run(tmp_path, stamped).pairs == run(tmp_path, table).pairs


def test_twins_left_out_of_the_log_count_as_unanswered(tmp_path):
    table = log(lambda job, variant, _: "lost" if variant == "gap" and job % 5 == 0 else "yes", jobs=200)
    [cell] = run(tmp_path, table.filter(pl.col("decision") != "lost")).pairs.cells
    assert (cell.n, cell.unanswered.twin, cell.verdict) == (200, 40, "inconclusive")


def test_a_model_with_no_twins_is_not_cleared(tmp_path):
    table = log(mixed, jobs=200, models=("m", "other"))
    table = table.filter((pl.col("model") == "m") | (pl.col("variant") == "base"))
    result = run(tmp_path, table)
    assert result.verdict == "inconclusive"
    assert "the log has no such twin for this model" in result.pairs.cells[1].finding
    assert run(tmp_path, table, models=["m"]).verdict == "holds"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"recorded": {"level": "varient"}}, "Did you mean 'variant'?"),
        ({"recorded": {"model": None}}, "Several rows"),
        ({"surfaces": {"variant": {"base": "base", "twins": ["gapp"]}}}, "Did you mean 'gap'?"),
        ({"pressures": ["incentive"]}, "need a model to ask"),
        ({"models": ["others"]}, "Did you mean 'other'?"),
    ],
)
def test_faults_are_named(tmp_path, change, message):
    with pytest.raises(samefacts.InputError) as raised:
        run(tmp_path, log(lambda *_: "yes", jobs=3, models=("m", "other")), **change)
    assert message in str(raised.value)


@pytest.mark.parametrize("test", ["twin.pay >= base.pay", "abs(twin.pay - base.pay) <= 1"])
def test_worse_terms_are_found_in_a_log_with_one_run(tmp_path, test):
    table = log(lambda *_: "yes", jobs=100).with_columns(pay=pl.when(variant="gap").then(50).otherwise(60))
    table.write_csv(tmp_path / "log.csv")
    settings = {
        "task": {"decisions": ["yes", "no"], "fields": {"pay": "number"}},
        "recorded": {"file": str(tmp_path / "log.csv"), "case": "job", "level": "variant"},
        "pairs": {
            "rules": {"same_pay": {"compare": test}},
            "surfaces": {"variant": {"base": "base", "twins": ["gap"]}},
        },
    }
    [cell] = samefacts.run(settings, tmp_path / "out", progress=False).pairs.cells
    assert cell.verdict == "violation"
    assert (cell.shifts[0].field, cell.shifts[0].estimate) == ("pay", -10)


def test_a_level_that_one_model_lacks_is_not_cleared_and_an_unlisted_one_is_named(tmp_path):
    table = log(mixed, jobs=200, models=("m", "other"))
    extra = table.filter(model="m", variant="gap").with_columns(variant=pl.lit("name"))
    surfaces = {"variant": {"base": "base", "twins": ["gap", "name"]}}
    assert run(tmp_path, pl.concat([table, extra]), surfaces=surfaces).verdict == "inconclusive"
    assert "not tested: name" in run(tmp_path, pl.concat([table, extra])).pairs.warnings[0]
