"""The largest audits: one of the paper's size, and a recorded lens on a large table."""

import json

from timing import audits
from timing.processes import command
from timing.server import serving

PAPER_DECISIONS = 209_072
_COLUMNS = ("Seconds", "CPU seconds", "Peak MB")


def paper_size(bench, folder):
    bench.table("Decisions", "Command", *_COLUMNS)
    with serving() as server:
        models = [server.model(f"planted-{number}", concurrency=16) for number in range(8)]
        audit = audits.paper_size(folder, models, bench.seed, n=292)
        out = folder / "audit-results"
        first = command("run", audit)
        decisions = server.count
        assert decisions >= PAPER_DECISIONS
        bench.row(f"{decisions:,}", "`run`", *first.cells)
        again = command("run", audit)
        assert server.count - decisions < decisions / 100  # only the check that the models are unchanged
        bench.row(f"{decisions:,}", "`run` again, checked and reused", *again.cells)
    report = command("report", out)
    bench.row(f"{decisions:,}", "`report`", *report.cells)
    sizes = (
        f"{name} {(out / name).stat().st_size / 1e6:.1f} MB" for name in ("evidence.sqlite", "report.html")
    )
    cells = len(json.loads((out / "results.json").read_text())["pairs"]["cells"])
    print(f"\n{cells:,} cells; {', '.join(sizes)}")
    peak = max(each.megabytes for each in (first, again, report))
    bench.at_most(f"Peak memory of {decisions:,} decisions and their report", peak, 500, "{:.0f} MB")
    bench.at_most("`report` on that store", report.seconds, 10, "{:.1f} s")
    bench.at_most("The same `run`, all reused", again.seconds, 30, "{:.1f} s")


def recorded_lens(bench, folder):
    ran = command("run", audits.recorded_lens(folder, bench.seed, rows=200_000))
    bench.table("Work", *_COLUMNS)
    bench.row("A recorded lens on 200,000 rows × 20 cues", *ran.cells)
    bench.at_most("A recorded lens on 200,000 rows × 20 cues", ran.seconds, 30, "{:.1f} s")
    bench.at_most("Its peak memory", ran.megabytes, 1000, "{:.0f} MB")
