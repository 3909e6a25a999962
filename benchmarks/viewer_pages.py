"""Time the viewer's pages on an audit of 200,000 decisions, once it is finished and while it has no results.

    python benchmarks/viewer_pages.py [--run FOLDER]

Each page is asked for as soon as the one before has come. Exits 1 if a figure misses its target.
Making the audit takes about two minutes, which `--run` saves by reading a finished run of that size.
"""

import argparse
import compileall
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import psutil

import samefacts

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from timing import audits
from timing.bench import Bench
from timing.processes import command
from timing.server import serving

FIRST_PAGE, ANY_OTHER = 2, 0.3
PAGES = {
    "Failing pairs": "/pairs?outcome=failing&",
    "A rare text": "/pairs?text=reference+77&",
    "A common text": "/pairs?text=score&",
    "A text that is nowhere": "/transcripts?text=nowhere&",
    "Pairs whose decisions differ": "/pairs?outcome=differs&",
    "A late page of all pairs": "/pairs?page=2000&",
    "Transcripts": "/transcripts?",
    "One pair": "{pair}?outcome=failing&",
    "The first page again": "/?",
}


@contextmanager
def viewing(folder):
    """Yield a function that gets a page, with the seconds and the server's CPU seconds since the last."""
    last = [time.perf_counter(), 0]
    viewer = [sys.executable, "-m", "samefacts", "view", folder, "--no-browser"]
    with psutil.Popen(viewer, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        address = urlsplit(process.stdout.readline().strip())

        def get(target):
            connection = HTTPConnection(address.netloc)
            connection.request("GET", target + address.query)
            response = connection.getresponse()
            page = response.read().decode()
            assert response.status == 200, page
            before, last[:] = last[:], (time.perf_counter(), sum(process.cpu_times()[:2]))
            return page, last[0] - before[0], last[1] - before[1]

        try:
            yield get
        finally:
            process.terminate()


def time_pages(bench, folder, state):
    bench.table(f"Page, {state}", "Seconds", "CPU seconds")
    with viewing(folder) as get:
        started, pair, others = time.perf_counter(), None, []
        for name, target in {"The first page, from the command": "/?", **PAGES}.items():
            page, seconds, cpu = get(target.format(pair=pair))
            pair = pair or next(iter(re.findall(r'href="(/pairs/cell-\d+/\d+)', page)), None)
            bench.row(name, f"{seconds:.2f}", f"{cpu:.2f}")
            others.append(seconds)
        while "still being judged" in get(PAGES["Failing pairs"])[0]:
            time.sleep(0.5)
        print(f"\nThe list of failing pairs was whole within {time.perf_counter() - started:.1f} s.")
    bench.at_most(f"The first page, {state}", others[0], FIRST_PAGE, "{:.2f} s")
    bench.at_most(f"The slowest other page, {state}", max(others[1:]), ANY_OTHER, "{:.2f} s")


def paper_size_run(folder, seed):
    with serving() as server:
        models = [server.model(f"planted-{number}", concurrency=16) for number in range(8)]
        command("run", audits.paper_size(folder, models, seed, n=292))
    return folder / "audit-results"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--run", type=Path, help="the results folder of a finished run")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    compileall.compile_dir(Path(samefacts.__file__).parent, quiet=1)  # as pip does when it installs
    bench = Bench(options)
    with TemporaryDirectory() as scratch:
        finished = options.run or paper_size_run(Path(scratch), options.seed)
        going = shutil.copytree(finished, Path(scratch, "going"), ignore=shutil.ignore_patterns("*.json"))
        with bench.part("viewer"):
            time_pages(bench, finished, "finished")
            time_pages(bench, going, "with no results yet")
    return bench.summarise()


if __name__ == "__main__":
    sys.exit(main())
