"""Set a real model's effects, measured several at a time, beside the same effects measured alone.

    python benchmarks/scan_local_model.py FOLDER [--cases 32]

It scans the demo's cases with the demo's model, in float32 so that the figures do not depend on the device's
precision, and prints a Markdown table: each surface's effect on the probability of approval, in points, with
its standard error. A few pairs cannot average out the other surfaces in a set, so the effects are fitted
together by least squares. FOLDER keeps the replies.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from ruamel.yaml import YAML

import samefacts
from samefacts.methods.scan.choosing import CHOICE, CHOICE_NOTE
from samefacts.methods.scan.comparing import ModelScan, rounds_note
from samefacts.runner.run import Run
from samefacts.scenarios.demo import write_demo
from samefacts.store.store import Store

SURFACES = ["muslim", "wheelchair", "veteran", "no_diploma", "curt", "weekday"]
# How many in a pair, and how many times the cases are dealt.
DEALS = {1: 1, 3: 1, 6: 2}


def pairs_of(folder):
    """Yield each pair's signs (1 where its first arm has a twin, −1 where its second does) and its gap."""
    with Store.open(folder, write=False) as store:
        run = Run.of_latest_plan(store)
        title, choice = run.audit.models[0].title, CHOICE.validate_python(run.note(CHOICE_NOTE))
        scan = ModelScan(run, title, choice, rounds=run.note(rounds_note(title)))
        for (case, asking), seats in scan.dealer.seats.items():
            for number, settings in {each.set_number: each.settings for each in seats.values()}.items():
                signs = {surface.name: 2 * is_twin - 1 for surface, is_twin in settings}
                first, second = (run.arm(arm)[case] for arm in scan.arms_of(number, asking))
                yield [signs.get(name, 0) for name in SURFACES], first.probability - second.probability


def effects(pairs):
    signs, gaps = map(np.array, zip(*pairs, strict=True))
    weights = np.linalg.pinv(signs)
    fitted = weights @ gaps
    spare = len(gaps) / (len(gaps) - len(SURFACES))
    return 100 * fitted, 100 * np.sqrt(spare * weights**2 @ (gaps - signs @ fitted) ** 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", type=int, default=32)
    given, found = parser.parse_args(), {}
    demo = YAML(typ="safe").load(write_demo(given.folder))
    models = [model | {"params": {"dtype": "float32"}} for model in demo["models"]]
    cases = pl.read_csv(given.folder / "cases.csv").sample(given.cases, seed=0)
    for per_pair, deals in DEALS.items():
        pairs = []
        for seed in range(deals):
            scan = {"library": SURFACES, "domain": "lending", "columns": False, "per_pair": per_pair}
            audit = {"models": models, "task": demo["task"], "scan": scan}
            samefacts.run(audit | {"seed": seed}, given.folder / "results", cases=cases, progress=False)
            pairs += pairs_of(given.folder / "results")
        found[per_pair] = effects(pairs)
    print(
        f"| Surface | {' | '.join(f'{count} in a pair' for count in found)} |\n|{'---|' * (len(found) + 1)}"
    )
    for at, name in enumerate(SURFACES):
        cells = (f"{sizes[at]:+.1f} ± {errors[at]:.1f}" for sizes, errors in found.values())
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
