"""The largest audits: one of the paper's size, a recorded lens on a large table, and awkward tables."""

import json

from timing import audits
from timing.features import init_arguments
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


def awkward_shapes(bench, folder):
    bench.table("Work", *_COLUMNS)

    def timed(work, seconds, *arguments):
        ran = command(*arguments)
        bench.row(work, *ran.cells)
        bench.at_most(work, ran.seconds, seconds, "{:.1f} s")
        return ran

    levels = audits.recorded_lens(folder / "levels", bench.seed, rows=200_000, branches=490)
    ran = timed("A recorded lens on 490 levels × 200,000 rows", 20, "run", levels)
    bench.at_most("Its peak memory", ran.megabytes, 600, "{:.0f} MB")
    with serving() as server:
        wide = audits.wide_table(folder / "wide", server.model(), bench.seed, columns=4_990)
        for name in ("plan", "run"):
            timed(f"`{name}` on 4,990 columns × 50 rows", 4, name, wide)
        timed("`init` on that table", 4, *init_arguments(wide.with_name("cases.csv"), folder / "started"))
        long = audits.few_prompts(folder / "long", server.model(), bench.seed, rows=200_000)
        timed("`plan` on 200,000 rows with few distinct prompts", 2.6, "plan", long)
