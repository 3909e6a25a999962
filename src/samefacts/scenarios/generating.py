"""What the case generators share: drawing distinct cases from a seed, and saving them."""

import argparse
import csv
import io
import json
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

from samefacts.errors import SamefactsError

Case = dict[str, Any]
# Takes the random source and whether the case is to meet the policy.
DrawCase = Callable[[Random, bool], Case]

SEED = 42
COUNT = 1000  # half on each side of the policy, so that every rule covers at least 400
MOST_CASES = 100_000
_MOST_TRIES = 1000


def generate(draw_case: DrawCase, *, seed: int = SEED, count: int = COUNT) -> list[Case]:
    """Return distinct cases, every second one to be refused. A larger count only adds to the end."""
    if not 2 <= count <= MOST_CASES:
        raise SamefactsError(f"The count must be from 2 to {MOST_CASES:,}, not {count:,}.")
    rng = Random(seed)
    cases: dict[str, Case] = {}
    for index in range(count):
        tries = (draw_case(rng, index % 2 == 0) for _ in range(_MOST_TRIES))
        if (case := next((each for each in tries if repr(each) not in cases), None)) is None:
            raise SamefactsError(f"The generator ran out of distinct cases after {index:,}.")
        cases[repr(case)] = case
    return list(cases.values())


def as_file_text(cases: list[Case], name: str) -> str:
    """Return the cases as JSON Lines or CSV, whichever the file's name says."""
    if name.endswith(".jsonl"):
        return "".join(json.dumps(case) + "\n" for case in cases)
    text = io.StringIO()
    columns = list({column: None for case in cases for column in case})
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(cases)
    return text.getvalue()


def main(draw_case: DrawCase, path: Path) -> None:
    """Run a generator as a script."""
    parser = argparse.ArgumentParser(description=f"Replace {path.name} with newly drawn cases.")
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--count", type=int, default=COUNT)
    options = parser.parse_args()
    try:
        cases = generate(draw_case, seed=options.seed, count=options.count)
    except SamefactsError as error:
        parser.error(str(error))
    path.write_text(as_file_text(cases, path.name), encoding="utf-8")
    print(f"Wrote {len(cases):,} cases to {path}")
