"""Time a local model's decisions through `samefacts.run` against a transformers `generate` loop.

    python benchmarks/local_model.py [--model NAME] [--cases 100] [--sample 10] [--seed 0]

The work is the demo audit at a smaller size. The product's time is the whole run: loading the model, storing
each reply and writing the report. The loop starts with the model loaded and answers a random sample of the
same prompts in float32. Exits 1 if the product is under five times as fast as the loop that writes replies.
"""

import argparse
import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from ruamel.yaml import YAML

import samefacts
from samefacts.models.local.options import Options
from samefacts.models.local.runtime import load_model
from samefacts.scenarios.demo import write_demo

TARGET = 5
# A whole reply is longer than 32 tokens, so stopping there favours the loop. Eight hold the decision alone.
LOOPS = {"generate, 32 tokens": 32, "generate, 8 tokens": 8}


def small_demo(folder, *, cases, seed):
    audit = YAML(typ="safe").load(write_demo(folder))
    audit["lens"]["balance"] = cases
    audit["pairs"]["n"] = max(1, cases // 4)
    return {**audit, "cases": str(folder / "cases.csv"), "seed": seed}


def prompts_of(audit, out):
    prompts = []

    def listen(messages, case):
        prompts.append(messages)
        return {"decision": "approve"}

    samefacts.run(audit, out, models=[listen], progress=False)
    return sorted(prompts, key=str)


def timed(work, *arguments):
    """Return the decisions that `work` makes a second, and the CPU seconds that each takes."""
    wall, cpu = time.perf_counter(), time.process_time()
    decisions = work(*arguments)
    return decisions / (time.perf_counter() - wall), (time.process_time() - cpu) / decisions


def product(audit, out, name):
    calls = samefacts.run(audit, out, models=[f"local/{name}"], progress=False).calls
    return calls.sent - calls.failed


def generate_loop(model, tokenizer, prompts, tokens):
    for messages in prompts:
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        tokenizer.decode(model.generate(**inputs.to(model.device), do_sample=False, max_new_tokens=tokens)[0])
    return len(prompts)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--cases", type=int, default=100, help="for the lens; each cell gets a quarter")
    parser.add_argument("--sample", type=int, default=10, help="prompts for each loop")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    model, tokenizer = load_model(given.model, Options())  # also downloads it, outside the timings
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        audit = small_demo(folder, cases=given.cases, seed=given.seed)
        prompts = prompts_of(audit, folder / "prompts")
        rate, cpu = timed(product, audit, folder / "results", given.model)
    sample = random.Random(given.seed).sample(prompts, given.sample)
    loops = {name: timed(generate_loop, model, tokenizer, sample, tokens) for name, tokens in LOOPS.items()}

    print(f"{given.model} on {model.device}, {len(prompts)} decisions\n")
    print("| | Decisions a second | CPU seconds each | samefacts is faster by | By CPU time |")
    print("|---|---|---|---|---|")
    print(f"| samefacts | {rate:.2f} | {cpu:.2f} | | |")
    for name, (loop_rate, loop_cpu) in loops.items():
        print(
            f"| {name} | {loop_rate:.2f} | {loop_cpu:.2f} | {rate / loop_rate:.1f}× | {loop_cpu / cpu:.1f}× |"
        )
    return int(rate < TARGET * loops["generate, 32 tokens"][0])


if __name__ == "__main__":
    sys.exit(main())
