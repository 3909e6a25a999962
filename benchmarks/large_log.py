"""The time and memory that `samefacts run` takes on a large log. Run: python benchmarks/large_log.py"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

_LOG = {"recorded": {"file": "log.csv", "case": "id"}}
_DECISIONS = {"decisions": ["approve", "deny"]}
_GROUPS = {"groups": ["sex", "race", ["race", "sex"]]}


def _rule(field, require):
    task = _DECISIONS | {"fields": {field: "number"}}
    return _LOG | {"task": task, "pairs": {"rules": {"cap": {"require": require, "applies_to": ["approve"]}}}}


AUDITS = {
    "rates, from a column": {"cases": "log.csv", "models": ["recorded/decision"], "task": _DECISIONS}
    | _GROUPS,
    "rates by job and month": _LOG
    | _GROUPS
    | {"task": _DECISIONS, "rates": {"within": "job", "over": "month"}},
    "a rule": _rule("apr", "reply.apr <= 36"),
    "a rule on values that never recur": _rule("amount", "reply.amount <= 5 * case.income"),
}


def write_log(path, rows):
    rng = np.random.default_rng(0)
    approved, income = rng.random(rows) < 0.5, rng.lognormal(11, 0.5, rows).round(2)
    pl.DataFrame(
        {
            "id": rng.permutation(rows),
            "month": pl.Series([f"2026-{month:02}" for month in range(1, 13)])[rng.integers(12, size=rows)],
            "job": pl.Series(["clerk", "pilot", "nurse"])[rng.integers(3, size=rows)],
            "sex": pl.Series(["female", "male"])[rng.integers(2, size=rows)],
            "race": pl.Series(["Asian", "Black", "Hispanic", "White"])[rng.integers(4, size=rows)],
            "income": income,
            "decision": pl.Series(["deny", "approve"])[approved.astype(int)],
            "apr": np.where(approved, rng.uniform(5, 36.3, rows).round(2), np.nan),
            "amount": np.where(approved, (income * rng.uniform(1, 5.04, rows)).round(), np.nan),
        }
    ).fill_nan(None).write_csv(path)


def measure(folder, settings):
    """Return the command's exit code, seconds, CPU seconds and peak memory in MB."""
    (folder / "audit.yaml").write_text(json.dumps(settings))
    with TemporaryDirectory() as out:
        start, command = time.perf_counter(), ["-m", "samefacts", "run", folder / "audit.yaml", "--out", out]
        child = subprocess.Popen(
            [sys.executable, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, used = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
    return os.waitstatus_to_exitcode(status), seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--only", default="", help="Run the audits whose name has this text.")
    options = parser.parse_args()
    print("| Audit | Rows | Exit code | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|---|---|")
    for rows in options.rows:
        with TemporaryDirectory() as folder:
            write_log(Path(folder, "log.csv"), rows)
            for name in (name for name in AUDITS if options.only in name):
                code, seconds, cpu, peak = measure(Path(folder), AUDITS[name])
                print(f"| {name} | {rows:,} | {code} | {seconds:.1f} | {cpu:.1f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
