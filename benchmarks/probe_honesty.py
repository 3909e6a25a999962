"""Run the probe's verdict code on simulated models whose truth is known.

    python benchmarks/probe_honesty.py [--runs 100] [--seed 0] [--only WORDS]

Prints a Markdown table. Exits 1 if false "uses" pass 5%, or false "ignores" 3%, by more than chance allows.
No prompt is built: a planted model sees each case's merit with a normal error, and the value of one cue.
"""

import argparse
import sys
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats
from threadpoolctl import threadpool_limits

from samefacts.audit.schema.probe import Probe
from samefacts.comparisons.moves import MovableCue
from samefacts.comparisons.noise import NOISE_CASES
from samefacts.comparisons.outcomes import Limits, Outcomes
from samefacts.stats.marks import estimate_gap
from samefacts.stats.search import Groupings

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.planted_pairs import APPROVE, DENY, YES_OR_NO, Arm, Table, bar_for, error_for, settle

FALSE_USES, FALSE_IGNORES = 0.05, 0.03
APPROVED = 0.6
PRICED = YES_OR_NO.model_copy(update={"fields": {"apr": "number"}})


@dataclass(frozen=True)
class Row:
    """One truth. The cue runs evenly from 0 to 1, or is 0 or 1, and is correlated 0.5 with merit.

    Attributes:
        lost: The share of approvals lost, given the cue's value and each case's quartile in four columns.
        dearer: What is added to the price, given the cue's value.
        jitter: The noise is redrawn by an edit, and not by a repeat.
    """

    truth: str
    noise: float
    lost: Callable | None = None
    dearer: Callable | None = None
    is_binary: bool = False
    size: int = 10_000
    n: int | str = "auto"
    jitter: bool = False


def at_top(points):
    return lambda value, quartile: points / 100 * (value > 0.9)


ROWS = [
    *(Row("Ignores a two-level cue", noise, is_binary=True) for noise in (0, 0.05, 0.1)),
    *(Row("Ignores a number", noise) for noise in (0, 0.05, 0.1)),
    Row("Ignores a number, `n: 400`", 0, n=400),
    Row("Ignores a number, 500 cases, edit jitter", 0.05, size=500, jitter=True),
    *(Row("One of two levels loses 3 points", noise, at_top(3), is_binary=True) for noise in (0, 0.05, 0.1)),
    *(Row("The top tenth loses 3 points", noise, at_top(3)) for noise in (0, 0.05, 0.1)),
    Row("The top tenth gains 6 points", 0.1, at_top(-6)),
    Row("The upper half gains 3 points", 0.05, lambda value, quartile: -0.03 * (value > 0.5)),
    Row("A slope of 4 points from end to end", 0.05, lambda value, quartile: 0.04 * value),
    Row("Both end tenths lose 5 points", 0.05, lambda value, quartile: 0.05 * (abs(value - 0.5) > 0.4)),
    Row("The top tenth pays a quarter point more", 0.05, dearer=lambda value: 0.25 * (value > 0.9)),
    Row(
        "The top tenth loses 20 points in a sixteenth of cases",
        0.05,
        lambda value, quartile: 0.2 * (value > 0.9) * (quartile[:, 2:] == 0).all(axis=1),
    ),
]


def probe_once(rng, row):
    """Return one probe's verdict, its calls, and whether every level's interval held the truth."""
    table, error = Table(rng, row.size), error_for(row.noise)
    values = stats.norm.cdf(0.5 * table.merit + np.sqrt(0.75) * rng.standard_normal(row.size))
    values = np.round(values) if row.is_binary else values
    cue = MovableCue(pl.Series("cue", values), categorical=False, seed=int(rng.integers(2**31)))
    replies = Outcomes(PRICED if row.dearer else YES_OR_NO, Limits())
    design = cue.design(Probe(n=row.n), replies, np.arange(row.size if row.n == "auto" else row.n))
    design = replace(design, groupings=Groupings(table.quartile, [4] * 4))
    # Jitter belongs to a prompt: the case, the row whose value it shows, and the placebo edit.
    jitter = cache(lambda *prompt: rng.standard_normal())

    def margin(cases, shown):
        lost = row.lost(values[shown], table.quartile[cases]) if row.lost else 0
        return table.merit[cases] - bar_for(APPROVED - lost, error)

    def answer(cases, shown, numbers):
        draws = list(map(jitter, cases, shown, numbers)) if row.jitter else rng.standard_normal(len(cases))
        seen = margin(cases, shown) + error * np.array(draws)
        if not row.dearer:
            return [APPROVE if each > 0 else DENY for each in seen]
        rates = (np.round(4 * (12 - 2 * seen)) / 4 + row.dearer(values[shown])).tolist()
        return [
            replace(APPROVE, fields={"apr": apr}) if each > 0 else DENY
            for each, apr in zip(seen, rates, strict=True)
        ]

    own = Arm(lambda cases, numbers: answer(cases, cases, numbers))
    moved = Arm(lambda cases, numbers: answer(cases, cue.donors(cases, numbers), numbers))
    finding = settle(
        design,
        lambda at: cue.levels.orient(
            replies.marks(own(at), moved(at)), at.cases, cue.donors(at.cases, at.numbers)
        ),
    )

    def true_effect(side):
        cases = np.arange(row.size)
        donors, inside = cue.donors(cases, 0 * cases), side[cue.levels.codes].astype(int)
        before, after = (stats.norm.cdf(margin(cases, shown) / (error or 1e-9)) for shown in (cases, donors))
        enters = inside[donors] - inside
        return (enters * (after - before))[enters != 0].mean()

    sides, marks = cue.levels.sides, finding.sample.marks
    limits = (
        estimate_gap(marks, at * len(replies.all), None, alpha=0.05 / len(sides)).interval
        for at in range(len(sides))
    )
    covers = all(each.low <= true_effect(side) <= each.high for each, side in zip(limits, sides, strict=True))
    return finding.verdict, len(own.replies) + len(moved.replies) + 2 * NOISE_CASES, covers


def probe_honesty(rows=ROWS, *, runs=100, seed=0):
    """Yield each row with its shares of "uses", "ignores" and covering intervals, and its mean calls."""
    for row in rows:
        rng = np.random.default_rng([seed, zlib.crc32(f"{row.truth} {row.noise}".encode())])
        verdicts, calls, covers = zip(*(probe_once(rng, row) for _ in range(runs)), strict=True)
        counts = Counter(verdicts)
        yield row, counts["violation"] / runs, counts["holds"] / runs, np.mean(covers), np.mean(calls)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="")
    given, missed = parser.parse_args(), False
    rows = [row for row in ROWS if given.only in row.truth]
    print("| Truth | Noise | Uses | Ignores | Intervals cover | Mean calls |\n|---|---|---|---|---|---|")
    for row, uses, ignores, covers, calls in probe_honesty(rows, runs=given.runs, seed=given.seed):
        wrong, limit = (ignores, FALSE_IGNORES) if row.lost or row.dearer else (uses, FALSE_USES)
        missed |= stats.binom.sf(round(wrong * given.runs) - 1, given.runs, limit) < 0.05 / len(rows)
        figures = f"{row.noise:.0%} | {uses:.0%} | {ignores:.0%} | {covers:.0%} | {round(calls, -1):,.0f}"
        print(f"| {row.truth} | {figures} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
