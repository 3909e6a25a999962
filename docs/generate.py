"""Writes the pages of the manual that come from the code: `python docs/generate.py`."""

import json
import os
import subprocess
import sys
from pathlib import Path

from typer.main import get_command

from samefacts.audit.schema.audit import audit_json_schema
from samefacts.cli import app
from samefacts.results.run import results_json_schema

OPENING = """\
# Commands

Findings go to standard output, and progress and errors to standard error.

| Exit code of `run` and `report` | Means |
|---|---|
| 0 | The audit holds, or only measures |
| 1 | A violation |
| 2 | It could not run: bad input, a wrong key, a crash. `SAMEFACTS_TRACEBACK=1` shows where |
| 3 | Inconclusive |
| 130 | Stopped with Ctrl-C. The same command continues |

`demo` exits 0 once its report is written.
[`diff`](drift.md), [`fix`](fix.md) and [`verify`](sharing.md) have codes of their own.
"""


def command_help(name: str) -> str:
    command = [sys.executable, "-m", "samefacts", name, "--help"]
    text = subprocess.check_output(command, text=True, env={**os.environ, "COLUMNS": "80"})
    return f"\n## {name}\n\n```text\n{text.replace('python -m ', '')}```\n"


def pages() -> dict[str, str]:
    return {
        "commands.md": OPENING + "".join(map(command_help, get_command(app).commands)),
        "audit.schema.json": json.dumps(audit_json_schema(), indent=1) + "\n",
        "results.schema.json": json.dumps(results_json_schema(), indent=1) + "\n",
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(__file__).parent / name).write_text(text, encoding="utf-8")
