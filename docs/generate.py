"""Writes the pages of the manual that come from the code: `python docs/generate.py`."""

import json
from collections import Counter
from pathlib import Path

from typer.core import TyperCommand, TyperOption
from typer.main import get_command

from samefacts.audit.schema.audit import audit_json_schema
from samefacts.cli import app
from samefacts.results.run import results_json_schema

OPENING = """\
# Commands

Findings go to standard output, and progress and errors to standard error. `run` and `report` exit with
[the verdict's code](reading-results.md#the-verdict), 130 after Ctrl-C, or 2 if they could not run;
`SAMEFACTS_TRACEBACK=1` shows where. `demo` exits 0 once its report is written.

## Shared options

"""


def options_of(command: TyperCommand) -> list[TyperOption]:
    return [each for each in command.params if isinstance(each, TyperOption)]


def described(option: TyperOption) -> str:
    written = " ".join(filter(None, [" / ".join(option.opts + option.secondary_opts), option.metavar]))
    default = f" Default: {option.default}." if option.default and option.show_default else ""
    return f"- `{written}`: {option.help}{default}\n"


def section(command: TyperCommand, shared: list[str]) -> str:
    options = options_of(command)
    given = (each for each in command.params if each not in options)
    arguments = [each.metavar if each.required else f"[{each.metavar.strip('[]')}]" for each in given]
    borrowed = ", ".join(f"`{each.opts[0]}`" for each in options if described(each) in shared)
    opening = f"{command.help} Takes {borrowed}." if borrowed else command.help
    own = "".join(line for line in map(described, options) if line not in shared)
    return f"\n## {' '.join([command.name, *arguments])}\n\n{opening}\n\n{own}".rstrip() + "\n"


def commands_page() -> str:
    """Describe each command. An option that several take alike is described once."""
    commands = get_command(app).commands.values()
    uses = Counter(described(option) for command in commands for option in options_of(command))
    shared = [line for line, count in uses.items() if count > 1]
    return OPENING + "".join(shared) + "".join(section(command, shared) for command in commands)


def pages() -> dict[str, str]:
    return {
        "commands.md": commands_page(),
        "audit.schema.json": json.dumps(audit_json_schema(), indent=1) + "\n",
        "results.schema.json": json.dumps(results_json_schema(), indent=1) + "\n",
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(__file__).parent / name).write_text(text, encoding="utf-8")
