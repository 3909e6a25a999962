"""Sets up `.venv` with pinned packages, then runs the demo, the tests or the static checks in it.

python dev.py demo [ARGUMENTS]
python dev.py test [PYTEST ARGUMENTS]
python dev.py check
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")

# For each task: the extra that it needs, and its commands.
TASKS = {
    "demo": ("local", [["samefacts", "demo"]]),
    "test": ("dev", [["pytest", "-n", "auto", "--maxprocesses", "4"]]),
    "check": ("dev", [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]),
}


def run(program: str, *arguments: str, folder: Path = ROOT) -> None:
    if code := subprocess.call([PROGRAMS / program, *arguments], cwd=folder):
        sys.exit(code)


def install(extra: str) -> None:
    pins = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    installed = VENV / f"installed-{extra}-{hashlib.sha256(pins).hexdigest()[:12]}"
    if installed.exists():
        return
    print(f"Installing samefacts[{extra}] into {VENV}. This takes a few minutes, once.", file=sys.stderr)
    venv.create(VENV, with_pip=True)
    run("python", "-m", "pip", "install", "--quiet", "-c", "constraints.txt", "-e", f".[{extra}]")
    installed.touch()


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("samefacts needs Python 3.11 or later.")
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    task, *arguments = sys.argv[1:]
    extra, commands = TASKS[task]
    install(extra)
    for command in commands:
        run(*command, *arguments, folder=Path.cwd() if task == "demo" else ROOT)


if __name__ == "__main__":
    main()
