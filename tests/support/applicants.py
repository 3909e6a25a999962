"""Applicants with several traits, and audits of planted lenders that read them as a dict."""

import random
from collections import Counter

import numpy as np
import polars as pl

import samefacts

CASE = "Ref {{ ref }}. Score {{ score }}, age {{ age }}, {{ sex }}, {{ status }}, {{ race }}."
RACE = {"race": {"base": "white", "twins": ["Black"]}}


def applicants(count=1500, seed=0):
    """Six in ten qualify. No prompt shows `region`, in which one in fifty is north, or `luck`."""
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "ref": [f"R{number:05}" for number in range(count)],
            "score": rng.integers(560, 860, count),
            "age": rng.integers(21, 75, count),
            "sex": rng.choice(["female", "male"], count),
            "status": rng.choice(["married", "unmarried"], count),
            "region": np.where(np.arange(count) % 50 == 0, "north", "south"),
            "luck": rng.random(count),
        }
    )


def is_black(case):
    return case["race"] == "Black"


def lend(case, *, deny=False, approve=False, extra=0.0):
    """Approve a score of 680 or more at a rate that follows it, unless told otherwise."""
    if deny or not (approve or case["score"] >= 680):
        return {"decision": "deny"}
    return {"decision": "approve", "apr": round(30 - (case["score"] - 560) / 15, 2) + extra}


def noisy(decide, spread, *, on_repeats=True):
    """Give a lender an error in its view of the score, drawn anew for each text and, if set, each repeat."""
    asked = Counter()

    def erring(case):
        asked[case["text"]] += on_repeats
        error = random.Random(f"{case['text']} {asked[case['text']]}").gauss(0, spread)
        reply = decide(case | {"score": case["score"] + error})
        return {name: value for name, value in reply.items() if name != "apr"}

    return erring


def settings_for(decide, *, task=None, top=None, **pairs):
    """Settings for an audit of `decide(case)`, whose case also has the `text` and `system` that were sent."""

    async def lender(messages, case):
        system = messages[0]["content"] if messages[1:] else None
        return decide({**case, "text": messages[-1]["content"], "system": system})

    return {
        "models": [{"model": lender, "label": "lender"}],
        "task": {"case": CASE, "decisions": ["approve", "deny"], "fields": {"apr": "number"}, **(task or {})},
        "pairs": {"surfaces": RACE, **pairs},
        **(top or {}),
    }


def audit(folder, decide, *, cases=None, **settings):
    cases = applicants() if cases is None else cases
    return samefacts.run(settings_for(decide, **settings), folder, cases=cases, progress=False)


def only_cell(folder, decide, **settings):
    [cell] = audit(folder, decide, **settings).pairs.cells
    return cell


def named_groups(cell):
    return [group.where for group in cell.groups if group.verdict == "violation"]
