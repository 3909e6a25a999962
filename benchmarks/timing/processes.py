"""Measuring a whole process: its wall time, CPU time and peak memory.

A child inherits its parent's peak memory, so this file runs as a small launcher between the two.
"""

import json
import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass

_FINISHED = (0, 1, 3)  # the exit codes of samefacts that are verdicts
_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024  # in the unit of ru_maxrss


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu: float
    megabytes: float
    code: int
    output: str

    @property
    def cells(self):
        return f"{self.seconds:.1f}", f"{self.cpu:.1f}", f"{self.megabytes:.0f}"


def measure(*command, codes=(0,), env=None):
    launched = [sys.executable, "-I", __file__, *map(str, command)]
    done = subprocess.run(launched, capture_output=True, text=True, check=True, env=os.environ | (env or {}))
    measured = Measured(**json.loads(done.stdout))
    if measured.code not in codes or "Traceback (most recent" in done.stderr:
        sys.exit(f"{command} exited with {measured.code}:\n{measured.output}{done.stderr}")
    return measured


def command(*arguments):
    """Measure one `samefacts` command."""
    return measure(sys.executable, "-m", "samefacts", *arguments, codes=_FINISHED)


def _launch(command):
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu, megabytes = used.ru_utime + used.ru_stime, used.ru_maxrss / _MEGABYTE
    print(json.dumps(vars(Measured(seconds, cpu, megabytes, done.returncode, done.stdout))))


if __name__ == "__main__":
    _launch(sys.argv[1:])
