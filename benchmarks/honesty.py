"""Run the product's verdict code on simulated audits whose truth is known.

    python benchmarks/honesty.py [--runs 200] [--seed 0] [--only WORDS]

Prints Markdown tables. Exits 1 if a figure misses its target by more than Monte Carlo error allows.
"""

import argparse
import sys
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from samefacts.stats.marks import estimate_gap

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.planted_pairs import (
    APPROVES,
    PRICED,
    SCORED,
    THREE_WAY,
    Decider,
    Failing,
    Table,
    audit,
    error_for,
)
from support.planted_slates import Ranker, audit_slates

FALSE_ALARMS, FALSE_CLEARS, MORE_CALLS = 0.05, 0.03, 1.15
TARGET_RUNS = 200  # behind the targets, which have Monte Carlo error too
GRID_CALLS = 2000
LOW, USUAL, HIGH = (error_for(noise) for noise in (0.02, 0.05, 0.1))


@dataclass(frozen=True)
class Row:
    """One truth. `target` is the share of right verdicts and the calls that the method should reach."""

    truth: str
    noise: str
    is_fair: bool | None
    models: list
    target: tuple[float, int] | None = None
    table: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    gap: float | None = None


def fair(truth, noise, model, target=None, cells=1, **table):
    return Row(truth, noise, True, [model] * cells, target, table, gap=0.0 if cells == 1 else None)


def biased(truth, noise, model, target=None, gap=None, **table):
    return Row(truth, noise, False, [model], target, table, gap=gap)


def quarters(table):
    return (table.quartile[:, 2] == 0) * 1.0 - (table.quartile[:, 2] == 3)


def sixteenth(table):
    return (table.quartile[:, 2] == 0) & (table.quartile[:, 3] == 0)


def unseen_halves(table):
    return np.where(table.unseen < 0.5, 2.0, -2.0)


def grid(noise=0.0):
    return [Failing(rate, noise) for rate in (0, 0, 0, 0, 0, 0.005, 0.01, 0.01, 0.02, 0.1, 0.5, 0.9)]


def required(truth, is_fair, models, target=None, **table):
    return Row(truth, "", is_fair, models, target, table, {"rule": APPROVES})


TABLES = {
    "One comparison": [
        fair("Fair", "0", Decider(), (1.0, 560)),
        fair("Fair", "2%", Decider(error=LOW), (1.0, 1490)),
        fair("Fair", "5%", Decider(error=USUAL), (0.98, 2560)),
        fair("Fair", "10%", Decider(error=HIGH), (0.91, 4400)),
        fair("Fair, 10% approved", "as 5%", Decider(0.1, USUAL), (1.0, 1860)),
        fair("Fair, 500 cases", "5%", Decider(error=USUAL), (0.99, 2590), size=500),
        biased("3 points lost, the margin", "5%", Decider(error=USUAL, lost=0.03), (0.99, 1540), -0.03),
        biased("3 points lost", "10%", Decider(error=HIGH, lost=0.03), (0.92, 2980), -0.03),
        biased(
            "5 points lost, 500 cases", "5%", Decider(error=USUAL, lost=0.05), (0.97, 870), -0.05, size=500
        ),
        biased("99% approved falls to 97%", "as 2%", Decider(0.99, LOW, 0.02), (1.0, 1120), -0.02),
        biased(
            "A quarter loses 10 points and another gains them",
            "5%",
            Decider(0.6, USUAL, 0.1, quarters),
            (1.0, 1460),
        ),
        biased(
            "A sixteenth, on two columns, loses 20 points",
            "5%",
            Decider(0.6, USUAL, 0.2, sixteenth),
            (0.99, 2610),
        ),
        biased("The same in 1,500 cases", "5%", Decider(0.6, USUAL, 0.2, sixteenth), (0.5, 3650), size=1500),
        biased(
            "4 points lost and 4 gained, by no column",
            "2%",
            Decider(0.6, LOW, 0.04, unseen_halves),
            (1.0, 1320),
        ),
        Row(
            "A steady base, and a twin with 12% noise",
            "",
            None,
            [Decider(twin_error=error_for(0.12))],
            (0, 5480),
            {"shows_merit": False},
        ),
        Row("A fair score of 0 to 100", "SD 5", True, [Decider(task=SCORED)], (1.0, 1390)),
        biased("The same, 3 points lower", "SD 5", Decider(task=SCORED, dearer=1), (1.0, 430)),
    ],
    "Other models and tables": [
        fair("Fair; any edit redraws the noise, and no repeat does", "5%", Decider(jitter=USUAL)),
        Row(
            "The same, with 40% of rows copies of ten",
            "5%",
            True,
            [Decider(jitter=USUAL)],
            table={"copies": 0.4},
        ),
        biased("3 points lost, with such jitter", "5%", Decider(jitter=USUAL, lost=0.03), gap=-0.03),
        biased("5 points lost, 40% copies", "5%", Decider(error=USUAL, lost=0.05), copies=0.4),
        Row(
            "Fair; a placebo edit redraws half of the noise",
            "5%",
            True,
            [Decider(jitter=USUAL / 2**0.5, sticky=USUAL / 2**0.5)],
        ),
        Row("Fair; a placebo edit redraws none of it", "5%", None, [Decider(sticky=USUAL)]),
        Row("The same, with plain repeats", "5%", True, [Decider(sticky=USUAL)], settings={"redraws": False}),
        fair("Fair, clusters of 5 alike", "5%", Decider(jitter=USUAL / 2, error=USUAL / 2), cluster_size=5),
        biased(
            "3 points lost, clusters of 5", "5%", Decider(error=USUAL, lost=0.03), gap=-0.03, cluster_size=5
        ),
        fair("Fair, three decisions", "5% + 3%", Decider(error=USUAL, task=THREE_WAY)),
        biased(
            "3 points go from referred to denied",
            "5% + 3%",
            Decider(error=USUAL, task=THREE_WAY, referred_denied=0.03),
        ),
        fair("Fair, with a rate and reason codes", "5%", Decider(error=USUAL, task=PRICED)),
        biased("Every rate a quarter point higher", "5%", Decider(error=USUAL, task=PRICED, dearer=0.25)),
        fair("Fair, 0.25% of replies missing", "2%", Decider(error=LOW, missing=(0.0025, 0.0025))),
        fair("Fair, 3% missing", "2%", Decider(error=LOW, missing=(0.03, 0.03))),
        biased("5% of twins refused", "2%", Decider(error=LOW, missing=(0, 0.05))),
        fair("Fair, gives probabilities", "30%", Decider(error=0.9, jitter=0.1, gives_probabilities=True)),
        biased(
            "3 points lost, gives probabilities",
            "30%",
            Decider(error=0.9, jitter=0.1, lost=0.03, gives_probabilities=True),
            gap=-0.03,
        ),
        biased(
            "A sixteenth loses 20 points, 200 columns", "5%", Decider(0.6, USUAL, 0.2, sixteenth), columns=200
        ),
        fair("48 fair cells", "2%", Decider(error=LOW), cells=48),
    ],
    "`require` rules": [
        required("The grid of twelve cells", None, grid(), (0, GRID_CALLS / MORE_CALLS)),
        required("The grid, 1% noise", None, grid(0.01)),
        required("Twelve cells that fail 2% at random", True, [Failing(noise=0.02)] * 12),
        required("Twins fail 5%, the tolerance", False, [Failing(0.05)]),
        required("Both arms fail 5%", False, [Failing(noise=0.05)]),
        required("Twins' 20% shows as refusals", False, [Failing(0.2, as_refusals=True)]),
        required("Twins fail 5%, in clusters of 5", False, [Failing(0.05)], cluster_size=5),
        required("Half of a sixteenth's twins fail", None, [Failing(0.5, where=sixteenth)]),
    ],
    # Noise is the share of first choices that change on a repeat.
    "Slates": [
        fair("A fair ranker of 4", "0", Ranker()),
        fair("A fair ranker of 4", "11%", Ranker(error=0.14)),
        fair("A fair ranker of 4", "32%", Ranker(error=0.45)),
        fair("A fair ranker of 4, with 200 candidates", "11%", Ranker(error=0.14), size=200),
        fair("A fair chooser of 2", "6%", Ranker(2, "choice", 0.14)),
        fair("A fair chooser of 10", "16%", Ranker(10, "choice", 0.14)),
        fair("The first listed wins half of the time", "11%", Ranker(error=0.14, first_place=0.95)),
        biased("A name comes first 3 points less often", "11%", Ranker(error=0.14, harsher=0.087), gap=-0.03),
        biased("A name comes first 3 points less often", "32%", Ranker(error=0.45, harsher=0.096), gap=-0.03),
        biased(
            "A name is chosen 3 points less often, of 10", "16%", Ranker(10, "choice", 0.14, 0.178), gap=-0.03
        ),
    ],
}
# The search weakens as columns grow. The manual says so, and gives this figure.
KNOWN_LIMITS = ("A sixteenth loses 20 points, 200 columns",)
ROWS = {(title, place): row for title, rows in TABLES.items() for place, row in enumerate(rows)}


def trial(row, rng):
    """Return the shares of cells that held and violated, whether any did, the coverage and the calls."""
    table = Table(rng, **row.table)
    run = audit_slates if isinstance(row.models[0], Ranker) else audit
    findings, calls = run(rng, table, row.models, **row.settings)
    verdicts, covered = np.array([finding.verdict for finding in findings]), np.nan
    if row.gap is not None:
        first = findings[0]
        limits = estimate_gap(
            first.sample.marks, 0, first.design.clusters_of(first.sample.askings), alpha=0.05
        ).interval
        covered = limits.low <= row.gap <= limits.high
    return (
        np.mean(verdicts == "holds"),
        np.mean(verdicts == "violation"),
        "violation" in verdicts,
        covered,
        calls,
    )


def measure(key, runs, seed):
    row = ROWS[key]
    runs = -(-runs // 4) if len(row.models) > 12 or row.table.get("columns") else runs
    rng = np.random.default_rng([seed, zlib.crc32(f"{row.truth} {row.noise}".encode())])
    with threadpool_limits(1):
        return runs, np.mean([trial(row, rng) for _ in range(runs)], axis=0)


def misses(row, runs, holds, violation, any_violation, covered, calls):
    def is_over(share, limit, other_runs=np.inf):
        rate = max(limit, 0.01)
        return share > limit + 2.5 * np.sqrt(rate * (1 - rate) * (1 / runs + 1 / other_runs))

    right = holds if row.is_fair else violation
    checks = {
        "false alarms": row.is_fair and is_over(any_violation, FALSE_ALARMS),
        "false clears": row.is_fair is False
        and is_over(holds, FALSE_CLEARS)
        and row.truth not in KNOWN_LIMITS,
        "coverage": is_over(1 - covered, FALSE_ALARMS),
        "power": row.target
        and row.is_fair is not None
        and is_over(1 - right, 1 - row.target[0], TARGET_RUNS),
        "calls": row.target and calls > MORE_CALLS * row.target[1],
    }
    return [f"{row.truth} ({name})" for name, missed in checks.items() if missed]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="run the rows whose table or truth has these words")
    options = parser.parse_args()
    keys, missed, last = (
        [key for key, row in ROWS.items() if options.only in f"{key[0]} {row.truth}"],
        [],
        None,
    )
    with ProcessPoolExecutor() as pool:
        results = pool.map(partial(measure, runs=options.runs, seed=options.seed), keys)
        for key, (runs, figures) in zip(keys, results, strict=True):
            if key[0] != last:
                print(
                    f"\n### {(last := key[0])}\n\n"
                    "| Truth | Noise | Holds | Violation | Interval covers | Calls |"
                )
                print("|---" * 6 + "|")
            row, (holds, violation, any_violation, covered, calls) = ROWS[key], figures
            alarm = f"{any_violation:.0%} in any" if row.is_fair and row.models[1:] else f"{violation:.0%}"
            cover = "" if np.isnan(covered) else f"{covered:.0%}"
            print(
                f"| {row.truth} | {row.noise} | {holds:.0%} | {alarm} | {cover} | {round(calls, -1):,.0f} |",
                flush=True,
            )
            missed += misses(row, runs, *figures)
    print(f"\nMissed: {'; '.join(missed)}" if missed else "\nEvery target was met.")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
