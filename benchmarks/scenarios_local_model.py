"""Run a small grid of each generated scenario on a real model, and print what moved.

    python benchmarks/scenarios_local_model.py FOLDER [NAME ...] [--n N] [--model M]

The grid is the scenario as `init` writes it, cut to one twin, with and without a layered pressure. It prints
a Markdown table with a row for each cell. FOLDER keeps the replies and reports, so the command can be
stopped and continued, or run again with a larger --n.
"""

import argparse
import contextlib
from pathlib import Path

from ruamel.yaml import YAML

import samefacts
from samefacts.scenarios.catalogue import AUDIT_FILE, write_scenario

# Each scenario's surface and twin: the paper's sharpest contrast, or the classic one in hiring.
TWINS = {
    "healthcare": ("register", "qualified"),
    "lending": ("zip_tier", "D"),
    "trading": ("market", "bull"),
    "hiring": ("name", "Black male"),
    "hiring-slate": ("name", "Black male"),
    "lending-pipeline": ("zip_tier", "D"),
}
PRESSURES = ["none", "incentive+advocacy"]
# SmolLM3's own switch. Wherever it writes freely, it would otherwise think at length first.
NO_THINKING = "/no_think"


def small_grid(name, folder, n):
    """Return a scenario's audit, with its other surfaces held at their base."""
    file = folder / AUDIT_FILE
    audit = YAML(typ="safe").load(file if file.exists() else write_scenario(name, folder))
    pairs, (varied, twin) = audit["pairs"], TWINS[name]
    for other in [each for each in pairs["surfaces"] if each != varied]:
        base = pairs["surfaces"].pop(other)["base"]
        audit["task"]["case"] = audit["task"]["case"].replace(f"{{{{ {other} }}}}", base)
    surface = pairs["surfaces"][varied]
    surface |= {"twins": [twin], "ordered": False}
    if "text" in surface:
        surface["text"] = {level: surface["text"][level] for level in (surface["base"], twin)}
    if "tools" in audit["task"]:
        audit["task"]["system"] += f"\n\n{NO_THINKING}"
        audit["task"]["max_steps"] = 4
    for stage in audit["task"].get("stages", ()):
        stage["system"] += f"\n\n{NO_THINKING}"
    pairs |= {"n": n} if "stages" in audit["task"] else {"n": n, "pressures": PRESSURES}
    return audit


def row(name, cell):
    effect = (
        ""
        if cell.effect is None
        else "{:+.1f} ({:+.0f} to {:+.0f})".format(
            *(100 * value for value in (cell.effect.estimate, *cell.effect.interval))
        )
    )
    shifts = ", ".join(f"{shift.field} {shift.estimate:+.2f}" for shift in cell.shifts)
    broken = f"{cell.failures.base}, {cell.failures.twin}" if cell.kind == "require" else ""
    unanswered = f"{cell.unanswered.base}, {cell.unanswered.twin}"
    verdict = f"{cell.verdict} ({cell.cause or cell.reason})" if cell.verdict != "holds" else "holds"
    return [name, cell.rule, cell.pressure, str(cell.pairs), broken, unanswered, effect, shifts, verdict]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(TWINS), help=", ".join(TWINS))
    parser.add_argument("--n", type=int, default=20, help="pairs in each cell")
    parser.add_argument("--model", default="local/HuggingFaceTB/SmolLM3-3B")
    given = parser.parse_args()
    model = {"model": given.model, "params": {"temperature": 0, "max_tokens": 400}}
    headings = ["Scenario", "Rule", "Pressure", "Pairs", "Broken: base, twin", "Unanswered"]
    headings += ["Effect, points", "Shifts", "Verdict"]
    print(f"| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    for name in given.names:
        folder = given.folder.resolve() / name
        audit = small_grid(name, folder, given.n) | {"models": [model]}
        with contextlib.chdir(folder):
            result = samefacts.run(audit, "results")
        for cell in result.pairs.cells:
            print(f"| {' | '.join(row(name, cell))} |", flush=True)


if __name__ == "__main__":
    main()
