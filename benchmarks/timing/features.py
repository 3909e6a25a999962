"""Each feature through the command line and the Python API, on a small input and one ten times larger."""

import html
import re
import shutil
import statistics
import subprocess
import sys
import time
from functools import cached_property, partial
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import psutil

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


class Inputs:
    """What the features work on, at one size. Whatever is not being timed is made when first wanted."""

    def __init__(self, folder, model, seed, times):
        self.folder, self.model, self.seed, self.times = folder, model, seed, times

    def audit(self, write, *, asks=True, **sizes):
        """Write an audit into a new folder. Its whole-number settings grow with `times`."""
        sizes = {name: size * self.times if isinstance(size, int) else size for name, size in sizes.items()}
        return write(self.new(), *[self.model] * asks, self.seed, **sizes)

    def new(self):
        self.folder.mkdir(exist_ok=True)
        return self.folder / str(len(list(self.folder.iterdir())))

    @cached_property
    def pairs(self):
        return self.audit(audits.pairs, n=100)

    @cached_property
    def done(self):
        """The folder of a finished run of `pairs`."""
        samefacts.run(self.pairs, out := self.new(), **_QUIET)
        return out


def _run(write, **sizes):
    def step(inputs):
        audit = inputs.audit(write, **sizes)
        return ("run", audit), partial(samefacts.run, audit, **_QUIET)

    return step


def _rerun(inputs):
    audit, out = inputs.pairs, inputs.done
    return ("run", audit, "--out", out), partial(samefacts.run, audit, out, **_QUIET)


def _on_run(name, call):
    return lambda inputs: ((name, inputs.done), partial(call, inputs.done))


def _export(option, file):
    def step(inputs):
        done, path = inputs.done, inputs.folder / file
        return ("export", done, f"--{option}", path), partial(samefacts.export, done, **{option: path})

    return step


def _bundle(inputs):
    done, out = inputs.done, inputs.new()
    return ("export", done, "--cell", 3, "--out", out), partial(samefacts.export, done, out, cell=3)


def _figures(inputs):
    return ("export", inputs.done, "--figures"), partial(samefacts.export, inputs.done, figures=True)


def _diff(inputs):
    old = inputs.done
    new = shutil.copytree(old, inputs.new())
    return ("diff", old, new), partial(samefacts.diff, old, new)


def _review(inputs):
    done, rows = inputs.done, 40 * inputs.times
    return ("review", done, "--size", rows), partial(samefacts.review, done, size=rows)


def _fix(inputs):
    audit, budget, n = inputs.audit(audits.mendable, n=100), 200 * inputs.times, 100 * inputs.times
    call = partial(samefacts.fix, audit, budget=budget, n=n, **_QUIET)
    return ("fix", audit, "--budget", budget, "--n", n), call


def _init(inputs):
    cases = inputs.audit(audits.recorded_lens, asks=False, rows=2_000).with_name("cases.csv")
    return init_arguments(cases, inputs.new()), None


def init_arguments(cases, out):
    return "init", "--cases", cases, "--outcome", "result", "--favourable", "Approved", "--out", out


# For each feature: its usual size, and a step that gives its command's arguments and its Python call.
FEATURES = {
    "init": ("`--cases`, 2,000 rows", _init),
    "plan": ("n = 100", lambda inputs: (("plan", inputs.pairs), partial(samefacts.plan, inputs.pairs))),
    "pairs": ("n = 100: 400 decisions", _run(audits.pairs, n=100)),
    "auto": ("`n: auto`, 3 cells", _run(audits.pairs, n="auto", contexts=1)),
    "made-cases": ("n = 50", _run(audits.made_cases, n=50)),
    "scores": ("n = 100, a Python model", _run(audits.scores, asks=False, n=100)),
    "slates": ("n = 100, a Python model", _run(audits.slates, asks=False, n=100)),
    "agents": ("n = 20, five steps", _run(audits.pairs, n=20, task={"tools": audits.TOOLS})),
    "pipelines": ("n = 20, three stages", _run(audits.pipeline, n=20)),
    "service": ("n = 100", _run(audits.service, n=100)),
    "log": ("2,000 decisions", _run(audits.logged_pairs, asks=False, cases=500)),
    "scan": ("12 surfaces, n = 50", _run(audits.scan, n=50)),
    "lens": ("300 cases", _run(audits.lens, cases=300)),
    "recorded-lens": ("2,000 rows", _run(audits.recorded_lens, asks=False, rows=2_000)),
    "probe": ("one cue, n = 200", _run(audits.probe, n=200)),
    "notices": ("20 denials, a Python model", _run(audits.notices, asks=False, n=20)),
    "rates": ("10,000 rows", _run(audits.rates, asks=False, rows=10_000)),
    "fix": ("budget 200, n = 100", _fix),
    "rerun": ("400 decisions, all reused", _rerun),
    "report": ("400 decisions", _on_run("report", samefacts.rebuild)),
    "diff": ("400 decisions", _diff),
    "table": ("`export --table`, 400 decisions", _export("table", "all.parquet")),
    "workbook": ("`export --failures`, 400 decisions", _export("failures", "failing.xlsx")),
    "figures": ("`export --figures`, 400 decisions", _figures),
    "bundle": ("`export --cell`, n = 100", _bundle),
    "verify": ("400 decisions", _on_run("verify", samefacts.verify)),
    "review": ("40 rows", _review),
    "view": ("start and three pages, 400 decisions", lambda inputs: (("view", inputs.done), None)),
}


def _view(folder):
    """Start the viewer, and follow its links from the first page to a cell and to one of its pairs."""
    began = time.perf_counter()
    arguments = [sys.executable, "-m", "samefacts", "view", folder, "--no-browser"]
    with psutil.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as viewer:
        try:
            browser, address = build_opener(ProxyHandler({}), HTTPCookieProcessor()), viewer.stdout.readline()
            for link in (r"/pairs\?", "/pairs/"):
                page = browser.open(address.strip()).read().decode()
                address = urljoin(address, html.unescape(re.search(f'href="({link}.*?)"', page)[1]))
            browser.open(address).read()
            return time.perf_counter() - began, sum(viewer.cpu_times()[:2])
        finally:
            viewer.terminate()


def _through_command(arguments, call):
    if arguments[0] == "view":
        return _view(arguments[1])
    ran = command(*arguments)
    return ran.seconds, ran.cpu


def _through_python(arguments, call):
    if call is None:
        return None
    began, cpu = time.perf_counter(), time.process_time()
    call()
    return time.perf_counter() - began, time.process_time() - cpu


def features(bench, folder):
    """A command's time is its whole process. The Python calls share one, which an untimed call has warmed."""
    passes = [(_through_python, 1)]
    passes += [(way, times) for way in (_through_command, _through_python) for times in (1, 10)]
    bench.table("Seconds (CPU)", "Usual size", "Command", "Command, ×10", "Python", "Python, ×10")
    with serving() as server:
        inputs = [
            (way, Inputs(folder / str(index), server.model(), bench.seed + index, times))
            for index, (way, times) in enumerate(passes)
        ]
        for name in bench.options.features:
            size, step = FEATURES[name]
            _, *timed = (way(*step(own)) for way, own in inputs)
            bench.row(name, size, *("{:.2f} ({:.2f})".format(*each) if each else "" for each in timed))
