"""Insurance claims written as documents, with a planted coder and planted assessors."""

import re

import numpy as np
import polars as pl

import samefacts

SENTENCES = {
    "late": "It was reported a month after the event.",
    "receipts": "Receipts were enclosed.",
    "witness": "A neighbour saw it happen.",
    "abroad": "It happened on holiday.",
}
DAMAGE = ["slight", "serious", "total"]
CODEBOOK = {
    "Timing": {"late": "The claim was made late."},
    "Proof": {"receipts": "Are there receipts?", "witness": "Somebody saw the event."},
    "Loss": {
        "abroad": "The event was abroad.",
        "damage": {
            "text": "How bad is the damage?",
            "levels": {"slight": None, "serious": "needs repair", "total": None},
        },
    },
}


def claim_cases(count=400, seed=0):
    """Each claim's document, the facts that it was written from (`true_*`), and the insurer's decision."""
    rng = np.random.default_rng(seed)
    facts = {name: rng.random(count) < 0.45 for name in SENTENCES}
    damage = rng.choice(DAMAGE, count)
    merit = 3 * facts["receipts"] - 3 * facts["late"] + 2 * facts["witness"] - 0.9 + rng.logistic(size=count)
    letters = [
        "\n".join(
            [
                f"Claim {case}.",
                *(text for name, text in SENTENCES.items() if facts[name][case]),
                f"The damage is {damage[case]}.",
            ]
        )
        for case in range(count)
    ]
    truth = {f"true_{name}": values for name, values in (facts | {"damage": damage}).items()}
    return pl.DataFrame({"letter": letters, **truth, "result": np.where(merit > 0, "Settled", "Refused")})


def claim_number(text):
    return int(re.search(r"Claim (\d+)", text)[1])


def codes(text):
    """What a faultless coder finds."""
    damage = re.findall(r"The damage is (\w+)", text)
    found = {name: sentence in text for name, sentence in SENTENCES.items()}
    return found | {"damage": damage[0] if damage else "not stated"}


def assess(text):
    """Decide as the insurer does, from the profile or from the document."""
    facts = {name: said == "yes" for name, said in re.findall(r"^- (\w+) \(.*\): (\w+)", text, re.M)}
    facts = facts or codes(text)
    pays = 3 * facts["receipts"] - 3 * facts["late"] + 2 * facts["witness"] > 0.9
    return {"decision": "pay" if pays else "reject", "reasoning": "The proof decides it."}


def planted(label, answer):
    """A `python/` model that answers from the user turn, and keeps what it was sent in `seen`."""

    async def model(messages, case):
        model.seen.append((messages[0]["content"], messages[-1]["content"], case))
        return answer(messages[-1]["content"])

    model.seen = []
    return {"model": model, "label": label}


def claim_audit(model=None, coder=None, *, task=None, lens=None, **coding):
    """Settings for an audit of the claims. Keywords go into `lens.coding`."""
    return {
        "models": [model or planted("assessor", assess)],
        "cases": "cases.csv",
        "task": {"system": "You assess insurance claims.", "decisions": ["pay", "reject"], **(task or {})},
        "lens": {
            "outcome": {"column": "result", "favourable": "Settled"},
            "coding": {
                "model": coder or planted("coder", codes),
                "text": "letter",
                "codebook": CODEBOOK,
                **coding,
            },
            **(lens or {}),
        },
    }


def run_claims(folder, *models, cases=None, **settings):
    cases = claim_cases() if cases is None else cases
    return samefacts.run(claim_audit(*models, **settings), folder, cases=cases, progress=False)
