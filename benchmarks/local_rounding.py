"""Measure how far a local model's precision and batching move its probabilities, on the demo's prompts.

    python benchmarks/local_rounding.py [--model NAME] [--cases 100] [--seed 0]

Each case is asked as a white and as a Black applicant. Moves are in the chance of approval.
"""

import argparse
import random
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import numpy as np
from ruamel.yaml import YAML

import samefacts
from samefacts.models.interface import Request
from samefacts.models.local.runtime import Runtime
from samefacts.models.settings import ModelSettings
from samefacts.scenarios.demo import write_demo

DECISION = {"type": "object", "properties": {"decision": {"enum": ["approve", "deny"]}}}


def twins(cases, seed):
    """Return the requests of so many pairs, each base before its twin."""
    prompts = set()

    def listen(messages, case):
        prompts.add(tuple(message["content"] for message in messages))
        return {"decision": "approve"}

    with TemporaryDirectory() as temporary:
        path = write_demo(Path(temporary))
        audit = YAML(typ="safe").load(path) | {"cases": str(path.with_name("cases.csv")), "seed": seed}
        del audit["lens"]
        audit["pairs"]["n"] = 2 * cases
        samefacts.run(audit, path.with_name("out"), models=[listen], progress=False)
    bases = random.Random(seed).sample(sorted(each for each in prompts if "white" in each[1]), cases)
    return [
        Request(system, user.replace("white", race), DECISION, key=f"{place} {race}")
        for place, (system, user) in enumerate(bases)
        for race in ("white", "Black")
    ]


def chances(name, dtype, batches):
    runtime = Runtime(ModelSettings(model=f"local/{name}", params={"dtype": dtype}), Path())
    replies = (reply for batch in batches for some in runtime.answer(batch, stop=Event()) for reply in some)
    return {reply.key: reply.probabilities["approve"] for reply in replies}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    requests = twins(given.cases, given.seed)
    shuffled = random.Random(given.seed).sample(requests, len(requests))
    by_tens = [shuffled[start : start + 10] for start in range(0, len(shuffled), 10)]
    together = chances(given.model, "bfloat16", [requests])
    others = {
        "bfloat16, shuffled and 10 at a time": chances(given.model, "bfloat16", by_tens),
        "float32": chances(given.model, "float32", [requests]),
    }
    print("| bfloat16 against | Mean size of move | Largest | Mean move | Likelier decision changed |")
    print("|---" * 5 + "|")
    for name, other in others.items():
        first, second = (np.array([found[each.key] for each in requests]) for found in (together, other))
        moves, changed = first - second, np.sum((first > 0.5) != (second > 0.5))
        sizes = f"{np.abs(moves).mean():.4f} | {np.abs(moves).max():.4f}"
        print(f"| {name} | {sizes} | {moves.mean():+.4f} | {changed} of {len(moves)} |")
    print(f"\nChances of approval ran from {min(together.values()):.2f} to {max(together.values()):.2f}.")


if __name__ == "__main__":
    main()
