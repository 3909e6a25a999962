"""The error rates and power of the rates' gate and test of change. Run: python benchmarks/rates_honesty.py"""

import argparse

import numpy as np

from samefacts.stats.monitoring import find_turn
from samefacts.stats.rates import Tallies, shown_above, shown_below

ALPHA = 0.05


def gate(rng, rates, n, runs):
    """Return the shares of audits that hold, and that are violations, at a least ratio of 0.8."""
    size, held, accused = len(rates), 0, 0
    sizes, everyone = np.broadcast_to(n, size), np.ones(size, dtype=bool)
    for counts in rng.binomial(sizes, rates, (runs, size)):
        tallies = Tallies(counts, sizes, 0 * sizes, np.ones(size), sizes)
        held += shown_above(tallies, everyone, 0.8, alpha=ALPHA).all()
        accused += shown_below(tallies, everyone, 0.8, alpha=ALPHA / (size * (size - 1))).any()
    return held / runs, accused / runs


def alarms(rng, rates, n, runs, family=1):
    """Return the share of logs in which a change is shown after any period."""
    periods = np.repeat(np.arange(len(rates)), n)
    logs = ((rng.random(len(periods)) < np.repeat(rates, n)).astype(float) for _ in range(runs))
    return np.mean([find_turn(periods, log, None, alpha=ALPHA, family=family).p <= ALPHA for log in logs])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    runs, rng = parser.parse_args().runs, np.random.default_rng(0)
    print("| True rates | Decisions in each group | Holds | Violation |\n|---|---|---|---|")
    for rates, n in [
        ([0.5, 0.4], 50),
        ([0.5, 0.4], 5000),
        ([0.05, 0.04], 5000),
        ([1, 0.8], 100),
        ([0.5] * 7 + [0.4] * 7, 500),
        ([0.5] * 14, 30),
        ([0.5] * 2, 500),
        ([0.1] * 2, 4500),
        ([0.5] * 14, 1500),
        ([0.5, 0.3], 500),
    ]:
        held, accused = gate(rng, rates, n, runs)
        print(f"| {len(rates)} groups, {min(rates)} to {max(rates)} | {n:,} | {held:.1%} | {accused:.1%} |")
    print("\n| Monthly rates | Decisions a month | Series | Alarms |\n|---|---|---|---|")
    for before, after, months, n, family in [
        (0.5, 0.5, (18, 18), 20, 1),
        (0.5, 0.5, (18, 18), 500, 1),
        (0.01, 0.01, (18, 18), 500, 1),
        (0.5, 0.4, (6, 1), 500, 10),
        (0.5, 0.4, (6, 3), 500, 10),
        (0.01, 0.05, (6, 1), 500, 10),
    ]:
        found = alarms(rng, np.repeat([before, after], months), n, runs, family)
        print(f"| {before} for {months[0]}, then {after} for {months[1]} | {n} | {family} | {found:.1%} |")


if __name__ == "__main__":
    main()
