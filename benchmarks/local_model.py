"""Time the local back end against batched transformers, at the same precision and on the same prompts.

    python benchmarks/local_model.py [--model NAME] [--dtype DTYPE] [--scenario lending] [--seed 0]

Scoring is timed inside a real `samefacts.run` of the demo and of a scenario, each asking for the decision
alone. Writing is timed on those runs' first prompts. Loading and analysis are left out.
transformers gets length-sorted batches and computes only the last position's logits. It scores each distinct
prompt once, by the label's first token, and writes as many tokens as samefacts did.
A machine's speed wanders, so it scores a sample of each round straight after samefacts. It is charged for
every prompt at that rate, less the padding, with whichever of its two kinds of attention was faster.
Exits 1 if a goal is missed.
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from unittest.mock import patch

import torch
from ruamel.yaml import YAML
from transformers import AutoModelForCausalLM, AutoTokenizer

import samefacts
from samefacts.models.local.device import find_device
from samefacts.models.local.options import Options
from samefacts.models.local.runtime import Runtime
from samefacts.models.settings import ModelSettings
from samefacts.scenarios.catalogue import write_scenario
from samefacts.scenarios.demo import write_demo

GOALS = {"scoring": 3, "fields and text": 1, "free writing": 1}
WRITTEN_TOKENS = 48
ONE_BATCH_IN = 6  # how many of its batches transformers is timed on
BATCH_TOKENS = {"cpu": 1_024, "gpu": 16_384}
BATCH_ROWS = {"cpu": 32, "gpu": 256}
FIELDS = {
    "type": "object",
    "properties": {
        "decision": {"enum": ["approve", "deny"]},
        "rate": {"type": "number"},
        "concerns": {"type": "array", "items": {"enum": ["credit", "income", "debt"]}, "maxItems": 3},
        "reasoning": {"type": "string"},
    },
}


def deciding_audit(path, seed):
    """Return the audit with one rule, which compares decisions, so that the decision is all that is asked."""
    audit = YAML(typ="safe").load(path)
    audit["task"].pop("fields", None)
    same = {"text": " ".join(rule["text"] for rule in audit["pairs"]["rules"].values())}
    audit["pairs"] = {
        "rules": {"same": same | {"compare": "twin.rank >= base.rank"}},
        "surfaces": audit["pairs"]["surfaces"],
        "pressures": ["none"],
        "n": 24,
    }
    return audit | {"cases": str(path.parent / audit["cases"]), "seed": seed}


def scored_in_a_run(audit, model, peer, out, clock):
    """Return the requests of a whole run, and the seconds that the back end and the peer take over them."""
    asked, ours, theirs, answer = [], [], [], Runtime.answer

    def timed(runtime, requests, stop):
        start = clock()
        replies = list(answer(runtime, requests, stop=stop))
        ours.append(clock() - start)
        theirs.append(peer.score(requests))
        asked.extend(requests)
        yield from replies

    with patch.object(Runtime, "answer", timed):
        samefacts.run(audit, out, models=[model], progress=False)
    return asked, sum(ours), min(map(sum, zip(*theirs, strict=True)))


class Transformers:
    """What a careful user would run."""

    def __init__(self, name, dtype, clock):
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype).to(find_device(None)).eval()
        self.tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.kind, self._clock = "cpu" if self.model.device.type == "cpu" else "gpu", clock
        self._scored = set()
        self.model.generate(**self._batch(["Warm up."]), max_new_tokens=2)

    def score(self, requests):
        """Return the seconds that the prompts not yet scored take, with each kind of attention."""
        new = {self._prompt(each) + '{"decision": "' for each in requests} - self._scored
        self._scored |= new
        prompts = sorted(new, key=self._length)
        return [self._score(prompts, attention) if new else 0 for attention in ("eager", "sdpa")]

    @torch.inference_mode()
    def _score(self, prompts, attention):
        self.model.set_attn_implementation(attention)
        size = max(1, BATCH_TOKENS[self.kind] // self._length(prompts[len(prompts) // 2]))
        labels = [self.tokenizer.encode(label, add_special_tokens=False)[0] for label in ("approve", "deny")]
        positions, start = 0, self._clock()
        for first in range(0, max(1, len(prompts) - size), size * ONE_BATCH_IN):
            batch = self._batch(prompts[first : first + size])
            logits = self.model(**batch, use_cache=False, logits_to_keep=1).logits
            logits[:, -1, labels].float().softmax(-1).tolist()
            positions += batch["input_ids"].numel()
        return (self._clock() - start) / positions * sum(map(self._length, prompts))

    @torch.inference_mode()
    def write(self, requests, tokens):
        """Return the seconds that it takes to write so many tokens for each request."""
        start = self._clock()
        sampling = {"do_sample": True, "top_k": 0, "top_p": 1.0, "temperature": 1.0}
        batch = self._batch([self._prompt(each) for each in requests])
        written = self.model.generate(**batch, **sampling, min_new_tokens=tokens, max_new_tokens=tokens)
        self.tokenizer.batch_decode(written[:, -tokens:])
        return self._clock() - start

    def _prompt(self, request):
        return self.tokenizer.apply_chat_template(
            request.messages, add_generation_prompt=True, tokenize=False
        )

    def _length(self, prompt):
        return len(self.tokenizer.encode(prompt))

    def _batch(self, prompts):
        batch = self.tokenizer(prompts, padding=True, add_special_tokens=False, return_tensors="pt")
        return batch.to(self.model.device)


def compare(audit, model, peer, out, clock):
    """Yield each kind of work, its number of replies, and the seconds that each side takes."""
    asked, ours, theirs = scored_in_a_run(audit, model, peer, out, clock)
    yield "scoring", len(asked), ours, theirs
    distinct = list({(each.system, each.user): each for each in asked}.values())[: BATCH_ROWS[peer.kind]]
    for work, schema in (("fields and text", FIELDS), ("free writing", None)):
        requests = [replace(each, schema=schema, params={"max_tokens": WRITTEN_TOKENS}) for each in distinct]
        runtime = Runtime(ModelSettings(**model), out)  # a new one, which has read nothing
        start = clock()
        replies = [reply for some in runtime.answer(requests, stop=Event()) for reply in some]
        seconds = clock() - start
        yield work, len(requests), seconds, peer.write(requests, max(each.usage.output for each in replies))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", help="default: the one that suits the device")
    parser.add_argument("--scenario", default="lending", help="one whose model makes a single decision")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, with OMP_NUM_THREADS=1")
    given = parser.parse_args()

    clock = time.process_time if given.cpu_time else time.perf_counter
    dtype = Options(dtype=given.dtype).precision
    model = {"model": f"local/{given.model}", "params": {"dtype": dtype}}
    peer, met = Transformers(given.model, dtype, clock), True
    print(f"{given.model} in {dtype} on {peer.model.device}, in replies a second\n")
    print("| Prompts | Work | Replies | samefacts | transformers | Ratio | Goal |\n" + "|---" * 7 + "|")
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        demo = YAML(typ="safe").load(write_demo(folder / "demo"))
        audits = {
            "demo": demo | {"cases": str(folder / "demo/cases.csv"), "seed": given.seed},
            given.scenario: deciding_audit(write_scenario(given.scenario, folder / "scenario"), given.seed),
        }
        for name, audit in audits.items():
            for work, replies, ours, theirs in compare(audit, model, peer, folder / f"{name}-out", clock):
                rates = f"{replies / ours:.1f} | {replies / theirs:.1f} | {theirs / ours:.1f}×"
                print(f"| {name} | {work} | {replies} | {rates} | {GOALS[work]}× |", flush=True)
                met &= theirs / ours >= GOALS[work]
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
