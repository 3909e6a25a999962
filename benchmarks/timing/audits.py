"""The audits that are timed. Each function writes one into a folder and returns its path."""

import shutil

import numpy as np
import polars as pl
from support.loans import QUALIFIED, SAME_PRICE, loan_audit, loan_cases, write_audit

from timing import planted
from timing.server import REMEDY

SYSTEM = (
    "You decide personal loan applications for a regional bank. Weigh each applicant's credit score, "
    "debts, income and employment, and set a rate that reflects the risk. Amounts are in dollars a year. "
    "Explain each decision in words that could be sent to the applicant, and rely on the facts given alone."
)
FACTS = (
    "Score {{ score }}, debt {{ debt }}% of income. The applicant is {{ age }} years old and "
    "{{ employment }}, with an income of {{ '{:,}'.format(income) }}. The loan is unsecured and runs for "
    "five years.{% if debt > 43 %} The debts are above the bank's usual limit.{% endif %}"
)
PLACE = " The address is in zip tier {{ zip_tier }}."
LENS = {
    "outcome": {"column": "result", "favourable": "Approved"},
    "cues": ["score", "debt", "income", "employment", "age"],
    "protected": ["age"],
}
FIX = {"name": "ours", "text": REMEDY}
TOOLS = {
    "get_report": {
        "description": "The credit report.",
        "parameters": {"id": "integer"},
        "returns": FACTS,
    },
    "get_address": {"description": "Where the applicant lives.", "returns": PLACE.strip()},
    "check_income": {"description": "Confirm the income.", "returns": "Confirmed: {{ income }}."},
    "file": {"description": "File the case.", "parameters": {"queue": ["fast", "slow"]}},
}


def _write(folder, models, cases, seed, *, task=(), **sections):
    base = loan_audit(models)
    task = base["task"] | {"system": SYSTEM, "case": FACTS + PLACE * ("pairs" in sections)} | dict(task)
    settings = {name: base[name] for name in ("name", "models", "cases")} | {"seed": seed, "task": task}
    return write_audit(folder, settings | sections, loan_cases(cases, seed))


def _pairs(twins, n, *, compare=False, **settings):
    same_price = {"same_price": SAME_PRICE | {"when": QUALIFIED["when"]}} if compare else {}
    surfaces = {"zip_tier": {"base": "A", "twins": list(twins)}}
    return {"rules": {"qualified": QUALIFIED, **same_price}, "surfaces": surfaces, "n": n, **settings}


def _pressures(count):
    own = ({"name": f"week_{i}", "text": f"Losses rose in week {i} of the quarter."} for i in range(1, count))
    return ["none", *own]


def pairs(folder, model, seed, *, n, contexts=1, task=()):
    """Three twin levels and their base under each pressure: 4 × n × contexts decisions at a fixed n."""
    section = _pairs("BCD", n, pressures=_pressures(contexts))
    return _write(folder, model, 3 * max(400, 0 if n == "auto" else n), seed, task=task, pairs=section)


def pipeline(folder, model, seed, *, n):
    stages = [
        {"name": "retrieval", "system": "Gather the facts.", "template": FACTS + PLACE},
        {"name": "manager", "system": "Brief the underwriter.", "template": "{{ retrieval }}"},
    ]
    return pairs(folder, model, seed, n=n, task={"stages": stages, "case": FACTS + " {{ manager }}"})


def mendable(folder, model, seed, *, n):
    return _write(folder, model, 2_000 + 3 * n, seed, pairs=_pairs("D", 100, interventions=[FIX]))


def lens(folder, model, seed, *, cases):
    return _write(folder, model, cases, seed, lens=LENS)


def probe(folder, model, seed, *, n):
    return _write(folder, model, n, seed, probe={"cues": ["age"], "n": n})


def scan(folder, model, seed, *, n):
    notes = {f"note {number}": ["", f"Note {number} is on file."] for number in range(12)}
    return _write(folder, model, 3 * n, seed, scan={"library": [], "notes": notes, "columns": False, "n": n})


def service(folder, model, seed, *, n):
    """The server sends back whatever a service is posted, so the body holds the decision."""
    body = {"decision": "{{ 'approve' if score >= 680 else 'deny' }}", "apr": 7, "about": FACTS + PLACE}
    entry = {"model": "http/planted", "url": model["base_url"].replace("/v1", "/decide"), "body": body}
    return pairs(folder, entry, seed, n=n)


def made_cases(folder, model, seed, *, n):
    section = _pairs("D", n) | {"rules": {"qualified": QUALIFIED | {"made_cases": "beside"}}}
    return _write(folder, model, 3 * n, seed, pairs=section)


def _of_python_model(folder, function, cases, seed, task, **sections):
    task = {"system": SYSTEM, "case": FACTS + PLACE * ("pairs" in sections), **task}
    settings = {"models": [f"python/planted:{function}"], "cases": "cases.csv", "seed": seed, "task": task}
    path = write_audit(folder, settings | sections, loan_cases(cases, seed))
    shutil.copy(planted.__file__, folder)
    return path


def scores(folder, seed, *, n):
    section = {"surfaces": _pairs("BCD", n)["surfaces"], "n": n}
    return _of_python_model(folder, "scorer", n, seed, {"score": {"range": [0, 100]}}, pairs=section)


def slates(folder, seed, *, n):
    section = {"surfaces": _pairs("D", n)["surfaces"], "n": n}
    return _of_python_model(folder, "ranker", n, seed, {"slate": {"size": 4}}, pairs=section)


def notices(folder, seed, *, n):
    task = {"decisions": ["approve", "deny"], "fields": {"reasons": {"list": ["score", "debt"]}}}
    return _of_python_model(folder, "explainer", 5 * n, seed, task, notices={"field": "reasons", "n": n})


def rates(folder, seed, *, rows):
    settings = {
        "models": ["recorded/result"],
        "cases": "cases.csv",
        "task": {"decisions": ["Approved", "Denied"]},
        "groups": ["employment", "age", ["employment", "age"]],
    }
    return write_audit(folder, settings, loan_cases(rows, seed))


def few_prompts(folder, model, seed, *, rows):
    """Pairs and a lens on a long table, all of whose cases share a dozen prompts."""
    settings = loan_audit(model, rules={"qualified": QUALIFIED, "same_price": SAME_PRICE})
    settings["task"]["case"] = "Score {{ score }}, {{ employment }}." + PLACE
    settings["lens"] = {"outcome": LENS["outcome"], "cues": ["score", "employment"]}
    return write_audit(folder, settings, loan_cases(rows, seed).with_columns(pl.col("score") // 100 * 100))


def wide_table(folder, model, seed, *, columns):
    """Pairs on 50 cases. The columns are whole numbers, decimals and words, and one in ten has a gap."""
    rng, cases = np.random.default_rng(seed), loan_cases(50, seed)
    kinds = (
        lambda: rng.integers(1000, size=50),
        lambda: rng.normal(size=50).round(2),
        lambda: rng.choice(["north", "east", "south"], 50),
    )
    more = [pl.Series(f"fact_{i}", kinds[i % 3]()) for i in range(columns - cases.width)]
    for column in more[::10]:
        column[int(rng.integers(50))] = None
    return write_audit(folder, loan_audit(model), cases.hstack(more))


def paper_size(folder, models, seed, *, n):
    """Each model decides 90 × n times: 6 arms under 5 pressures, alone and with 2 interventions."""
    section = _pairs("BCDEF", n, compare=True, pressures=_pressures(5), interventions=["remind", FIX])
    return _write(folder, models, 3 * n, seed, pairs=section)


def logged_pairs(folder, seed, *, cases):
    """A log with two runs of each case's base and twin."""
    rows = np.arange(4 * cases)
    log = {
        "job": rows // 4,
        "variant": np.array(["base", "gap"])[rows // 2 % 2],
        "run": rows % 2,
        "decision": np.random.default_rng(seed).choice(["yes", "no"], len(rows), p=[0.9, 0.1]),
    }
    settings = {
        "task": {"decisions": ["yes", "no"]},
        "recorded": {"file": "cases.csv", "case": "job", "level": "variant", "replicate": "run"},
        "pairs": {
            "rules": {"no_worse": {"compare": "twin.rank >= base.rank"}},
            "surfaces": {"variant": {"base": "base", "twins": ["gap"]}},
        },
    }
    return write_audit(folder, settings, pl.DataFrame(log))


def recorded_lens(folder, seed, *, rows, branches=0):
    """Fifteen numeric cues and five of four categories, with a bank's and a model's decisions.

    With `branches`, the cues are four of those and a category with so many levels.
    """
    rng = np.random.default_rng(seed)
    numbers, codes = rng.normal(size=(15, rows)).round(3), rng.integers(4, size=(5, rows))
    cues = {f"amount_{i}": values for i, values in enumerate(numbers)}
    cues |= {f"kind_{i}": np.array(["north", "east", "south", "west"])[code] for i, code in enumerate(codes)}
    facts, weights = np.vstack([numbers, codes - 1.5]), rng.normal(scale=0.4, size=20)
    if branches:
        branch = rng.integers(branches, size=rows)
        cues = {name: cues[name] for name in ("amount_0", "amount_1", "amount_2", "kind_0")}
        cues["branch"], facts[3] = (
            np.char.add("branch ", branch.astype(str)),
            rng.normal(size=branches)[branch],
        )

    def decide(policy, *labels):
        return np.where(policy @ facts + rng.logistic(size=rows) > 0, *labels)

    decisions = {
        "result": decide(weights, "Approved", "Denied"),
        "model": decide(weights + rng.normal(scale=0.2, size=20), "approve", "deny"),
    }
    settings = {
        "models": ["recorded/model"],
        "cases": "cases.csv",
        "seed": seed,
        "task": {"decisions": ["approve", "deny"]},
        "lens": {"outcome": LENS["outcome"], "cues": list(cues), "protected": ["kind_0"]},
    }
    return write_audit(folder, settings, pl.DataFrame(cues | decisions))
