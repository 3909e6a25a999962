"""Each feature through the command line and the Python API, on a small input and one ten times larger."""

import shutil
import statistics
import time
from collections import defaultdict
from functools import partial

import samefacts
from timing import audits
from timing.processes import command
from timing.server import serving

SCENARIOS = ("healthcare", "lending", "trading", "hiring", "lending-pipeline")
_QUIET = {"progress": False}


def start(bench, folder):
    """The commands that a user waits for before anything is asked: the median of five, taken in turns."""
    made = {name: command("init", name, "--out", folder / name, "--seed", bench.seed) for name in SCENARIOS}
    commands = [("--help",), *(("plan", folder / name / "audit.yaml") for name in SCENARIOS)]
    rounds = [[command(*arguments).seconds for arguments in commands] for _ in range(5)]
    helping, *plans = map(statistics.median, zip(*rounds, strict=True))
    bench.table("Scenario", "`init`, s", "`plan`, s")
    for name, seconds in zip(SCENARIOS, plans, strict=True):
        bench.row(name, f"{made[name].seconds:.2f}", f"{seconds:.2f}")
    bench.at_most("`--help`", helping, 0.3, "{:.2f} s")
    bench.at_most("`plan` on the slowest built-in scenario", max(plans), 2, "{:.2f} s")


def _steps(folder, model, seed, times):
    """Yield each feature's name, command and Python call. A step may use what earlier ones wrote."""

    def run(name, audit):
        out = audit.parent / "out"
        return name, ("run", audit, "--out", out), partial(samefacts.run, audit, out, **_QUIET)

    fixed = audits.pairs(folder / "fixed", model, seed, n=100 * times)
    done, new, bundle, table = fixed.parent / "out", folder / "new", folder / "bundle", folder / "all.parquet"
    yield "`plan`, n = 100", ("plan", fixed), partial(samefacts.plan, fixed)
    yield run("`run`, pairs, n = 100: 400 calls", fixed)
    yield run("`run` again, all reused", fixed)
    yield "`report`", ("report", done), partial(samefacts.rebuild, done)
    shutil.copytree(done, new)
    yield "`diff`", ("diff", done, new), partial(samefacts.diff, done, new)
    export = partial(samefacts.export, done)
    yield "`export --table`", ("export", done, "--table", table), partial(export, table=table)
    yield "`export --cell`", ("export", done, "--cell", 3, "--out", bundle), partial(export, bundle, cell=3)
    yield "`verify`, the whole run", ("verify", done), partial(samefacts.verify, done)
    rows = 40 * times
    yield "`review`, 40 rows", ("review", done, "--size", rows), partial(samefacts.review, done, size=rows)
    yield run(
        "`run`, `n: auto`, 3 cells", audits.pairs(folder / "auto", model, seed, n="auto", contexts=times)
    )
    yield run("`run`, pipeline of 3, n = 20", audits.pipeline(folder / "stages", model, seed, n=20 * times))
    yield run("`run`, lens, 300 cases", audits.lens(folder / "lens", model, seed, cases=300 * times))
    probed = audits.lens(folder / "probe", model, seed, cases=200 * times, probe={"cues": ["age"]})
    yield run("`run`, lens and probe, 200 cases", probed)
    yield run("`run`, a log of 2,000 decisions", audits.logged_pairs(folder / "log", seed, cases=500 * times))
    recorded = audits.recorded_lens(folder / "recorded", seed, rows=2_000 * times)
    yield run("`run`, recorded lens, 2,000 rows", recorded)
    yield "`init --cases`, 2,000 rows", _init(recorded.with_name("cases.csv"), folder / "started"), None
    mendable, budget, n = (
        audits.mendable(folder / "fix", model, seed, n=100 * times),
        200 * times,
        100 * times,
    )
    yield (
        "`fix`, budget 200, n = 100",
        ("fix", mendable, "--budget", budget, "--n", n),
        partial(samefacts.fix, mendable, budget=budget, n=n, **_QUIET),
    )


def _init(cases, out):
    return "init", "--cases", cases, "--outcome", "result", "--favourable", "Approved", "--out", out


def _through_command(arguments, call):
    return f"{command(*arguments).seconds:.2f}"


def _through_python(arguments, call):
    if call is None:
        return ""
    began = time.perf_counter()
    call()
    return f"{time.perf_counter() - began:.2f}"


def features(bench, folder):
    """A command's time is its whole process. The Python calls share one, which an untimed pass has warmed."""
    passes = [(_through_python, 1)]
    passes += [(way, times) for way in (_through_command, _through_python) for times in (1, 10)]
    seconds = defaultdict(list)
    with serving() as server:
        for index, (way, times) in enumerate(passes):
            for name, *step in _steps(folder / str(index), server.model(), bench.seed + index, times):
                seconds[name].append(way(*step))
    bench.table("Seconds", "Command", "Command, ×10", "Python", "Python, ×10")
    for name, (_, *figures) in seconds.items():
        bench.row(name, *figures)
