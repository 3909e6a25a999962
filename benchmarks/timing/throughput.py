"""Decisions a second against a loopback server, beside peers that send the same requests."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import venv
from importlib.metadata import version
from pathlib import Path

from samefacts.store.store import Store
from timing import audits
from timing.processes import command, measure
from timing.server import serving

_PEERS = Path(__file__).with_name("peers")
_CONTEXTS = 10
_ROUNDS = 3
# The length is in the case, not the system prompt, so samefacts must hash and store it for every request.
_HISTORY = " Payments on the earlier account were made on time, and its balance was repaid in full." * 21
_LONG_CASE = audits.FACTS + _HISTORY + audits.PLACE


def _peers_python(home):
    """Make the peers' own environment, with the SDK that is installed here, unless it is there already."""
    wanted = f"{(_PEERS / 'requirements.txt').read_text()}openai[aiohttp]=={version('openai')}\n"
    python, installed = home / "bin" / "python", home / "installed.txt"
    if not installed.is_file() or installed.read_text() != wanted:
        venv.create(home, symlinks=True, with_pip=True)
        (pending := home / "pending.txt").write_text(wanted)
        subprocess.run(
            [python, "-m", "pip", "install", "--quiet", "-r", pending], stdout=sys.stderr, check=True
        )
        pending.replace(installed)
    return python


def _sent_bodies(out):
    """Yield the body of each request that a run sent."""
    with Store.open(out, write=False) as store:
        for *_, decision, _ in store.rows():
            request = store.exchanges.request(decision.key)
            turns = [{"role": "system", "content": request.system}, {"role": "user", "content": request.user}]
            schema = {"name": "reply", "strict": True, "schema": request.schema}
            form = {"type": "json_schema", "json_schema": schema}
            yield {"model": "planted", "messages": turns, "response_format": form}


class _Race:
    """Runs each harness in turn against one server, and prints its row."""

    def __init__(self, bench, folder, server, concurrency, task=()):
        self._bench, self._folder, self._server, self._concurrency = bench, folder, server, concurrency
        self._task = task
        self._python = _peers_python(bench.options.peers)
        self._lines = []
        bench.table("Harness", "Decisions", "A second", "Seconds", "CPU seconds", "Peak MB", "Server busy")

    def samefacts(self):
        model, n = self._server.model(concurrency=self._concurrency), self._bench.options.decisions // 4
        audit = audits.pairs(
            self._folder, model, self._bench.seed, n=n // _CONTEXTS, contexts=_CONTEXTS, task=self._task
        )
        shutil.rmtree(self._folder / "audit-results", ignore_errors=True)
        rate = self._time("`samefacts run`, with its report", lambda: command("run", audit))
        self._lines = [json.dumps(body) for body in _sent_bodies(self._folder / "audit-results")]
        return rate

    def bare_loop(self):
        return self._time("Bare loop on the SDK's `post`", lambda: self._peer("bare_loop.py", None))

    def inspect(self):
        """Inspect may ask fewer, so its start-up, which would then weigh more, is not counted."""
        count, logs = self._bench.options.inspect, self._folder / "logs"
        return self._time(
            "Inspect, without its start-up",
            lambda: self._peer("inspect_eval.py", count, logs),
            seconds=lambda measured: float(measured.output),
        )

    def _peer(self, script, count, *more):
        requests = self._folder / "requests.jsonl"
        requests.write_text("\n".join(self._lines[:count]))
        # Inspect's telemetry and hooks are opted into by variables, and its own files go under these homes.
        env = {name: "" for name in os.environ if name.startswith("INSPECT_")}
        env |= dict.fromkeys(("XDG_DATA_HOME", "XDG_CACHE_HOME"), str(self._folder))
        return measure(
            self._python, _PEERS / script, self._server.url, requests, self._concurrency, *more, env=env
        )

    def _time(self, name, work, seconds=lambda measured: measured.seconds):
        count, cpu = self._server.count, self._server.cpu
        measured = work()
        count, busy = self._server.count - count, (self._server.cpu - cpu) / measured.seconds
        rate = count / seconds(measured)
        self._bench.row(name, f"{count:,}", f"{rate:,.0f}", *measured.cells, f"{busy:.0%}")
        return rate


def instant(bench, folder):
    _instant(bench, folder, "Instant server, 64 in flight", concurrency=64)


def long_prompts(bench, folder):
    work = "Instant server, 256 in flight, 2,600-character prompts"
    _instant(bench, folder, work, concurrency=256, task={"case": _LONG_CASE})


def _instant(bench, folder, work, **load):
    """A shared machine's speed wanders, so the harnesses take turns and the median ratio counts."""
    with serving() as server:
        race, rounds = _Race(bench, folder, server, **load), []
        for _ in range(_ROUNDS):
            ours = race.samefacts()
            rounds.append([ours / race.bare_loop(), ours / race.inspect()])
    bare, inspect = map(statistics.median, zip(*rounds, strict=True))
    bench.at_least(f"{work}: decisions a second over a bare loop on the SDK", bare, 0.75, "{:.2f}×")
    bench.at_least(f"{work}: decisions a second over Inspect", inspect, 25, "{:.1f}×")


def latency(bench, folder):
    with serving(latency=0.2) as server:
        race = _Race(bench, folder, server, concurrency=128)
        work = "200 ms latency, concurrency 128: over a bare loop on the SDK"
        bench.at_least(work, race.samefacts() / race.bare_loop(), 0.9, "{:.2f}×")
