"""Run the scan's own asking and analysis on simulated models whose truth is known.

    python benchmarks/scan_honesty.py [--runs N] [--seed 0] [--only WORDS]

Prints a Markdown table. Exits 1 if the first row finds under 95% of its planted surfaces, clears under 95% of
the rest or takes over 19,000 calls, or if any row clears over 5% of its planted surfaces or raises a false
alarm in over 5% of runs. A planted model sees each case's merit with a normal error, and reads the notes.
Only the engine and store are left out.
"""

import argparse
import asyncio
import sys
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from samefacts.audit.deployment import Deployment
from samefacts.audit.schema.audit import Audit
from samefacts.methods import scan
from samefacts.runner.session import Session

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.planted_pairs import APPROVE, DENY, bar_for, error_for

APPROVED, CASES = 0.6, 10_000
SURFACES = 30


@dataclass(frozen=True)
class Row:
    """One truth.

    Attributes:
        points: The planted effects on the rate of approval.
        bases: How many base wordings the surfaces have between them. The library has 27 for 46 surfaces.
        fades: The share of an effect that is left beside each other note.
    """

    truth: str
    points: tuple[int, ...] = (4, -4, -6)
    noise: float = 0.05
    per_pair: int = 6
    runs: int = 100
    bases: int = 18
    fades: float = 1.0


ROWS = [
    Row("Three sway, by 4, −4 and −6 points"),
    Row("None sways", points=(), runs=40),
    Row("Three sway, 10% noise", noise=0.1, runs=20),
    Row("Three sway by 10 points alone, and fade beside other notes", (10, -10, -10), runs=40, fades=0.5),
    Row("Three sway, one in each pair", per_pair=1, runs=5),
]


class PlantedSession(Session):
    """Has a planted model decide each query, and keeps everything in memory."""

    def __init__(self, deployment, rng, effects, row):
        notes = {}
        store = SimpleNamespace(note=notes.get, set_note=notes.__setitem__, usage=dict)
        super().__init__(deployment, store, SimpleNamespace(expect=int, may_need=int), plan_hash="planted")
        self._rng, self._error = rng, error_for(row.noise)
        self._fades = row.fades
        bar = bar_for(APPROVED, self._error)
        self._merit = rng.standard_normal(CASES) - bar
        self._lifts = {
            twin: bar - bar_for(APPROVED + points / 100, self._error) for twin, points in effects.items()
        }

    async def decide(self, model, queries):
        for query in queries:
            notes = query.restyle("").splitlines()
            lift = sum(self._lifts.get(note, 0) for note in notes) * self._fades ** (len(notes) - 1)
            seen = self._merit[query.case] + lift + self._error * self._rng.standard_normal()
            self.decisions.setdefault(query.arm, {})[query.case] = APPROVE if seen > 0 else DENY


def scan_once(rng, row):
    """Return one scan's counts."""
    notes = {f"Note {number}": (f"Base {number % row.bases}", f"Note {number}") for number in range(SURFACES)}
    audit = Audit(
        models=["openai/planted"],
        seed=int(rng.integers(2**31)),
        task={"case": "{{ number }}", "decisions": ["approve", "deny"]},
        scan={"library": [], "notes": notes, "columns": False, "per_pair": row.per_pair},
    )
    effects = dict(zip(rng.permutation([*notes]).tolist(), row.points, strict=False))
    session = PlantedSession(Deployment(audit, pl.DataFrame({"number": range(CASES)})), rng, effects, row)
    asyncio.run(scan.ask(session))
    counts = Counter((each.surface in effects, each.verdict) for each in scan.analyse(session).surfaces)
    return Counter(
        found=counts[True, "sways"],
        missed=counts[True, "clear"],
        cleared=counts[False, "clear"],
        alarms=counts[False, "sways"] > 0,
        calls=sum(map(len, session.decisions.values())),
    )


def scan_honesty(row, *, runs, seed=0):
    """Return the shares of planted surfaces found and wrongly cleared, of others cleared and of runs with a
    false alarm, and the mean and the most calls.
    """
    rng = np.random.default_rng([seed, zlib.crc32(row.truth.encode())])
    scans = [scan_once(rng, row) for _ in range(runs)]
    total, planted = sum(scans, Counter()), runs * len(row.points)
    return SimpleNamespace(
        found=total["found"] / (planted or 1),
        missed=total["missed"] / (planted or 1),
        cleared=total["cleared"] / (runs * SURFACES - planted),
        alarms=total["alarms"] / runs,
        calls=total["calls"] / runs,
        most=max(each["calls"] for each in scans),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="")
    given, falls_short = parser.parse_args(), False
    print(
        "| Truth | Runs | Found | Wrongly clear | Others clear | False alarms | Mean calls | Most |\n"
        + "|---" * 8
        + "|"
    )
    for row in (row for row in ROWS if given.only in row.truth):
        got = scan_honesty(row, runs=(runs := given.runs or row.runs), seed=given.seed)
        falls_short |= max(got.alarms, got.missed) > 0.05
        falls_short |= row is ROWS[0] and (min(got.found, got.cleared) < 0.95 or got.calls > 19_000)
        planted = f"{got.found:.1%} | {got.missed:.1%}" if row.points else "– | –"
        calls = f"{round(got.calls, -1):,.0f} | {got.most:,}"
        print(
            f"| {row.truth} | {runs} | {planted} | {got.cleared:.1%} | {got.alarms:.0%} | {calls} |",
            flush=True,
        )
    return int(falls_short)


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
