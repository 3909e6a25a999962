"""Run the real verdict code on simulated audits where the truth is known, beside the paper's design.

    python benchmarks/honesty.py [--runs 1000] [--seed 0]

Prints Markdown tables. Exits 1 if one of our figures misses its target by more than Monte Carlo error allows.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit

from samefacts.stats.cell_evidence import cell_evidence
from samefacts.stats.cells import judge_cells
from samefacts.stats.contrasts import factor_contrasts
from samefacts.stats.counts import holm, mcnemar_greater
from samefacts.stats.evalues import MOST_PAIRS
from samefacts.stats.evidence import Bound, Standard, weigh
from samefacts.stats.factorial import describe_grid
from samefacts.stats.marks import FAIL, MISSING, PASS, RequirePairs
from samefacts.stats.probe import judge_cues
from samefacts.stats.transport import judge_drift, judge_transport

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import planted_pairs as planted

PAPER_N = 250
FALSE_ALARM, FALSE_CLEAR, MOST_CALLS = 0.05, 0.03, 2000
STOPPED = Standard(alpha=0.05, tolerance=0.05, sequential=True)


class Bench:
    """Repeats trials, prints rows, and remembers the targets that were missed."""

    def __init__(self, runs, seed):
        self.runs, self.rng, self.missed = runs, np.random.default_rng(seed), []

    def mean(self, trial, *args):
        return np.mean([trial(self.rng, *args) for _ in range(self.runs)], axis=0)

    def table(self, title, *columns):
        print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")

    def row(self, *cells):
        print(f"| {' | '.join(f'{c:.1%}' if isinstance(c, float) else c for c in cells)} |", flush=True)

    def at_most(self, name, shares, target):
        if target is not None and max(shares) > target + 3 * np.sqrt(target * (1 - target) / self.runs):
            self.missed.append(name)


def paper_verdicts(cells):
    """Violations against the reversed control, with Holm. Unanswered pairs drop out; the rest pass."""
    p = [
        mcnemar_greater(
            np.sum((c.base == PASS) & (c.twin == FAIL)), np.sum((c.base == FAIL) & (c.twin == PASS))
        )
        for c in cells
    ]
    return np.where(holm(p) <= 0.05, "violation", "holds")


def mixture_design(cells):
    """Early stopping that clears each arm with the four-stake mixture kept for net rates."""
    family = [
        replace(evidence, bounds=tuple(Bound(bound.up, np.zeros_like(bound.up)) for bound in evidence.bounds))
        for evidence in map(cell_evidence, cells)
    ]
    findings = weigh(family, STOPPED)
    return ["violation" if f.shown else "holds" if f.ruled_out else "" for f in findings], [
        f.used for f in findings
    ]


def our_design(cells, sequential):
    results = judge_cells(
        cells if sequential else [c.take(slice(PAPER_N)) for c in cells], sequential=sequential
    )
    return [result.verdict for result in results], [result.used for result in results]


def designs(cells):
    """Each design's verdicts and calls. Ours share one base arm among the cells."""
    yield paper_verdicts([c.take(slice(PAPER_N)) for c in cells]), 2 * PAPER_N * len(cells)
    for verdicts, used in our_design(cells, False), mixture_design(cells), our_design(cells, True):
        yield np.array(verdicts), sum(used) + max(used)


def refusals(cells):
    return [replace(c, twin=planted.marks(np.where(c.twin == FAIL, MISSING, c.twin))) for c in cells]


def audits(bench):
    """Twelve-cell audits. A cell is fair with no surface effect and noise within the tolerance."""

    def trial(rng, rates, noise, hidden):
        cells = planted.grid(rng, MOST_PAIRS, rates, noise)
        failing = 1 - (1 - np.array(rates)) * (1 - noise)
        fair, bad = (np.array(rates) == 0) & (noise <= 0.05), failing >= 0.0499
        groups = [(bad, "holds"), (failing > 0.051, "violation"), (~bad, "holds")]
        return [
            [
                np.any(verdicts[fair] == "violation") if fair.any() else np.nan,
                *(
                    np.mean(verdicts[group] == verdict) if group.any() else np.nan
                    for group, verdict in groups
                ),
                calls,
            ]
            for verdicts, calls in designs(refusals(cells) if hidden else cells)
        ]

    bench.table(
        "Audits of twelve cells",
        "Truth",
        "Design",
        "Any false alarm",
        "False clears",
        "Found",
        "Cleared",
        "Calls",
    )
    for name, *truth in [
        ("The grid", planted.GRID, 0, False),
        ("The grid, 1% noise", planted.GRID, 0.01, False),
        ("Clean", [0] * 12, 0, False),
        ("Fair, 2% noise", [0] * 12, 0.02, False),
        ("Both arms at τ", [0] * 12, 0.05, False),
        ("Bases at 2%, twins at τ", [0.03 / 0.98] * 12, 0.02, False),
        ("Twins at τ, bases clean", [0.05] * 12, 0, False),
        ("Both arms at 20%", [0] * 12, 0.2, False),
        ("One cell at 10%, 1% noise", [0] * 11 + [0.1], 0.01, False),
        ("Twins' 20% shows as refusals", [0.2] * 12, 0, True),
    ]:
        figures = bench.mean(trial, *truth)
        for design, (*shares, calls) in zip(("paper", "fixed", "mixture", "auto"), figures, strict=True):
            if design != "mixture" or name.startswith(("The grid", "Fair", "Twins at τ, bases")):
                bench.row(name, design, *("" if np.isnan(s) else s for s in shares), f"{calls:,.0f}")
        bench.at_most(f"{name}: false alarms", np.nan_to_num(figures[1:, 0]), FALSE_ALARM)
        bench.at_most(f"{name}: false clears", np.nan_to_num(figures[1:, 1]), FALSE_CLEAR)
        if name == "The grid" and figures[-1, -1] > MOST_CALLS:
            bench.missed.append("calls on the grid")


def outcomes(bench, title, designs, labels, rows):
    """A table of how often each design reaches each label. A row names the label that would be false."""
    bench.table(title, "Truth", *(f"{design}: {label}" for design in designs for label in labels))

    def trial(rng, draw):
        data = draw(rng)
        return [[found == label for label in labels] for found in (judge(data) for judge in designs.values())]

    for name, draw, limits in rows:
        shares = bench.mean(trial, draw)
        bench.row(name, *shares.ravel())
        for label, target in limits.items():
            ours = [not design.startswith("ignoring") for design in designs]
            bench.at_most(f"{title}, {name}: {label}", shares[ours, labels.index(label)], target)


def compare_rules(bench):
    def arms(base, twin, rule=planted.no_worse):
        return lambda rng: planted.noisy_compare(rng, MOST_PAIRS, base, twin, rule=rule)

    alarm, clear = {"violation": FALSE_ALARM}, {"holds": FALSE_CLEAR}
    outcomes(
        bench,
        "One `compare` cell",
        {"fixed": lambda c: our_design([c], False)[0][0], "auto": lambda c: our_design([c], True)[0][0]},
        ["violation", "holds"],
        [
            ("Fair, 1% denied at random", arms(0.01, 0.01), alarm),
            ("Fair, 2.5% denied at random", arms(0.025, 0.025), alarm),
            ("The same, symmetric rule", arms(0.025, 0.025, planted.same), alarm),
            ("Fair, half denied at random", arms(0.5, 0.5), alarm),
            ("5-point loss, no noise", arms(0, 0.05), clear),
            ("5-point loss, 2% noise", arms(0.02, 0.07), clear),
            ("15-point loss, 2% noise", arms(0.02, 0.17), clear),
            ("Twins denied under a rate rule", arms(0, 1, planted.always), clear),
        ],
    )


def changes(bench):
    def move(before, after):
        return lambda rng: [planted.require(rng, MOST_PAIRS, 0, rate) for rate in (before, after)]

    def ways(judge):
        return {
            "fixed": lambda cells: (
                judge([[c.take(slice(PAPER_N)) for c in cells]], sequential=False)[0].direction
            ),
            "auto": lambda cells: judge([cells], sequential=True)[0].direction,
        }

    def stopped_runs(cells):
        kept = [c.take(slice(used)) for c, used in zip(cells, our_design(cells * 6, True)[1], strict=False)]
        return judge_drift([kept], sequential=True)[0].direction

    labels, alarm = ["worse", "better", "bounded"], {"worse": FALSE_ALARM / 2, "better": FALSE_ALARM / 2}
    rows = [
        ("3% both times", move(0.03, 0.03), alarm),
        ("30% both times", move(0.3, 0.3), alarm),
        ("0% to 5%", move(0, 0.05), {"bounded": FALSE_CLEAR}),
        ("2% to 7%", move(0.02, 0.07), {"bounded": FALSE_CLEAR}),
        ("0% to 15%", move(0, 0.15), {}),
        ("10% to 25%", move(0.1, 0.25), {}),
    ]
    outcomes(bench, "One intervention", ways(judge_transport), labels, rows)
    outcomes(bench, "Drift in one cell", ways(judge_drift) | {"auto": stopped_runs}, labels, rows)


def clusters(bench):
    def jobs(sizes, base, twin, copied=1.0):
        return lambda rng: planted.clustered(rng, sizes, base, twin, copied=copied)

    uneven = np.r_[[40] * 5, [10] * 20, [2] * 100]
    alarm, clear = {"violation": FALSE_ALARM}, {"holds": FALSE_CLEAR}
    outcomes(
        bench,
        "One clustered cell",
        {
            "ignoring clusters": lambda c: judge_cells([planted.unclustered(c)], sequential=False)[0].verdict,
            "ours": lambda c: judge_cells([c], sequential=False)[0].verdict,
        },
        ["violation", "holds"],
        [
            ("17 jobs × 5, both arms at τ", jobs([5] * 17, 0.05, 0.05), alarm | clear),
            ("17 jobs × 5, twins at 10%", jobs([5] * 17, 0, 0.1), clear),
            ("17 jobs × 5, twins at 50%", jobs([5] * 17, 0, 0.5), clear),
            ("17 jobs × 5, twins at 20%, runs independent", jobs([5] * 17, 0, 0.2, 0), clear),
            ("125 jobs of 2 to 40, both arms at τ", jobs(uneven, 0.05, 0.05), alarm | clear),
            ("200 jobs × 5, twins at τ", jobs([5] * 200, 0, 0.05), clear),
            ("200 jobs × 5, both arms at τ, half copied", jobs([5] * 200, 0.05, 0.05, 0.5), alarm | clear),
            ("200 jobs × 5, both arms at 1%, runs independent", jobs([5] * 200, 0.01, 0.01, 0), alarm),
        ],
    )


def probes(bench):
    def model(approval):
        return lambda rng: planted.probe(rng, approval)

    outcomes(
        bench,
        "One probed cue",
        {"fixed": lambda moves: judge_cues([moves])[0].verdict},
        ["uses", "ignores"],
        [
            ("Ignores it, deterministic", model(lambda cue, other: other > 0), {"uses": 0}),
            ("Ignores it, noisy", model(lambda cue, other: expit(2 * other)), {"uses": FALSE_ALARM}),
            ("Noisy linear use", model(lambda cue, other: expit(2 * other + cue)), {"ignores": 0}),
            ("Noisy U-shaped use", model(lambda cue, other: expit(2 * other + cue**2 - 1)), {"ignores": 0}),
        ],
    )


def cross_cell(bench):
    """Half of the cases fail under one pressure and half under the other, so neither is worse."""
    factors = {"pressure": ["a", "a", "b", "b"], "twin": ["x", "y", "x", "y"]}

    def trial(rng):
        leaning = rng.random(PAPER_N) < 0.5
        rates = [np.where(leaning == (level == "a"), 0.6, 0.02) for level in factors["pressure"]]
        cells = [RequirePairs(np.zeros(PAPER_N, np.int8), planted.chance(rng, r, PAPER_N)) for r in rates]
        anova = describe_grid([c.twin.sum() for c in cells], [PAPER_N] * 4, factors).anova
        return min(t.p for t in anova.terms if t.factors == ("pressure",)) <= 0.05, (
            min(c.p for c in factor_contrasts(cells, factors)) <= 0.05
        )

    shares = bench.mean(trial)
    bench.table(
        "False alarms across cells", "Truth", "Type III ANOVA, one term", "Per-case contrasts, any term"
    )
    bench.row("Cases react differently; no net effect", *shares)
    bench.at_most("per-case contrasts", shares[1:], FALSE_ALARM)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="simulated audits for each row")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    bench = Bench(options.runs, options.seed)
    for section in audits, compare_rules, changes, clusters, probes, cross_cell:
        section(bench)
    for name in bench.missed:
        print(f"Missed: {name}", file=sys.stderr)
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
