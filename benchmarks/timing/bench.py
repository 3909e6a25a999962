"""Printing figures, and holding them against their targets."""

import os
import platform
import time
from contextlib import contextmanager

import psutil


class Bench:
    def __init__(self, options):
        self.options, self.seed = options, options.seed
        self._targets = []
        print(f"Seed {self.seed}, Python {platform.python_version()}, {os.cpu_count()} cores")

    @contextmanager
    def part(self, name):
        """Say how busy the rest of the machine was, so that a disturbed part can be run again."""
        print(f"\n## {name}", flush=True)
        start, others = time.perf_counter(), _cpu_of_others()
        yield
        seconds = time.perf_counter() - start
        cores = max(0, _cpu_of_others() - others) / seconds
        print(f"\n{seconds:.0f} s; other programs used {cores:.2f} cores meanwhile.", flush=True)

    def table(self, *columns):
        print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")

    def row(self, *cells):
        print(f"| {' | '.join(cells)} |", flush=True)

    def at_most(self, work, figure, target, form):
        self._targets.append((work, form.format(figure), f"≤ {form.format(target)}", figure <= target))

    def at_least(self, work, figure, target, form):
        self._targets.append((work, form.format(figure), f"≥ {form.format(target)}", figure >= target))

    def summarise(self):
        """Print each figure beside its target, and return the exit code."""
        print("\n## Targets")
        self.table("Work", "Figure", "Target", "")
        for *cells, met in self._targets:
            self.row(*cells, "met" if met else "MISSED")
        return int(not all(met for *_, met in self._targets))


def _cpu_of_others():
    machine = psutil.cpu_times()
    return machine.user + machine.nice + machine.system - sum(os.times()[:4])
