"""The targets that the other benchmarks measure: early stopping, the lens statistics and local models."""

import re
import sys
from pathlib import Path

import numpy as np
from support import planted_pairs as planted

from timing.processes import measure

_AUDITS = 200


def stopping(bench, folder):
    """Two of the truths in honesty.py, which tries many more."""
    import honesty

    rng, alarms, calls, clears = np.random.default_rng(bench.seed), [], [], []
    for _ in range(_AUDITS):
        findings, sent = planted.audit(rng, planted.Table(rng), honesty.grid(), rule=planted.APPROVES)
        fair = (each for each, cell in zip(findings, honesty.grid(), strict=True) if not cell.twin_rate)
        alarms.append(any(each.verdict == "violation" for each in fair))
        calls.append(sent)
        findings, _ = planted.audit(
            rng, planted.Table(rng), [planted.Failing(0.05)] * 12, rule=planted.APPROVES
        )
        clears.append(np.mean([each.verdict == "holds" for each in findings]))
    bench.at_most("Calls to settle the twelve-cell grid", np.mean(calls), honesty.GRID_CALLS, "{:,.0f}")
    bench.at_most("Its audits with any false alarm", np.mean(alarms), honesty.FALSE_ALARMS, "{:.1%}")
    bench.at_most("Cells at the tolerance that are cleared", np.mean(clears), honesty.FALSE_CLEARS, "{:.1%}")


def lens_statistics(bench, folder):
    import lens_accuracy
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):  # idle threads spin, which would count as CPU time
        seconds = dict(lens_accuracy.speed(np.random.default_rng(bench.seed)))
    bench.table("Lens statistics by", "CPU seconds")
    for name, taken in seconds.items():
        bench.row(name, f"{taken:.2f}")
    ours = seconds.pop("samefacts")
    bench.at_least(
        "Lens statistics over the faster scikit-learn loop", min(seconds.values()) / ours, 20, "{:.0f}×"
    )


def local_decisions(bench, folder):
    script = Path(__file__).parents[1] / "local_model.py"
    ran = measure(sys.executable, script, "--seed", bench.seed, codes=(0, 1))
    print(f"\n{ran.output}", end="")
    for prompts, work, ratio, goal in re.findall(r"\| (\S+) \| (.+?) \|.* ([\d.]+)× \| (\d+)×", ran.output):
        bench.at_least(f"Local {work} over transformers: {prompts}", float(ratio), int(goal), "{:.1f}×")
