"""Sets up `.venv` with pinned packages, then runs the demo, the tests or the static checks in it.

python dev.py demo [ARGUMENTS]
python dev.py test [PYTEST ARGUMENTS]
python dev.py check
python dev.py floors [PYTEST ARGUMENTS]    tests the oldest packages allowed, in `.venv-floors`
"""

import hashlib
import os
import subprocess
import sys
import venv
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent
# The tests that lean most on other packages, and that run every command between them.
FLOOR_TESTS = [
    *(
        f"tests/models/test_{name}.py"
        for name in ("contract", "wire_formats", "batch_apis", "prices", "tools")
    ),
    "tests/tables",
    "tests/audit/test_file.py",
    "tests/starter/test_writing.py",
    "tests/lens/test_command.py",
    "tests/store/test_released.py",
    "tests/report/test_terminal.py",
]
PYTEST = ["pytest", "-n", "auto", "--maxprocesses", "4"]


@dataclass
class Task:
    extra: str
    commands: list[list[str]]
    home: Path = ROOT / ".venv"
    pins: str = "constraints.txt"

    def run(self, program: str, *arguments: str, folder: Path = ROOT) -> None:
        programs = self.home / ("Scripts" if os.name == "nt" else "bin")
        if code := subprocess.call([programs / program, *arguments], cwd=folder):
            sys.exit(code)

    def install(self) -> None:
        pins = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", self.pins))
        installed = self.home / f"installed-{self.extra}-{hashlib.sha256(pins).hexdigest()[:12]}"
        if installed.exists():
            return
        print(
            f"Installing samefacts[{self.extra}] into {self.home}. This takes a few minutes, once.",
            file=sys.stderr,
        )
        venv.create(self.home, with_pip=True)
        self.run("python", "-m", "pip", "install", "--quiet", "-c", self.pins, "-e", f".[{self.extra}]")
        installed.touch()


TASKS = {
    "demo": Task("local", [["samefacts", "demo"]]),
    "test": Task("dev", [PYTEST]),
    "check": Task("dev", [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]),
    "floors": Task("test", [PYTEST + FLOOR_TESTS], ROOT / ".venv-floors", "floors.txt"),
}


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("samefacts needs Python 3.11 or later.")
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    name, *arguments = sys.argv[1:]
    task = TASKS[name]
    task.install()
    for command in task.commands:
        task.run(*command, *arguments, folder=Path.cwd() if name == "demo" else ROOT)


if __name__ == "__main__":
    main()
