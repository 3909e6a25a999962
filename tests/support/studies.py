"""Small runs of the papers' designs, as `init NAME --paper` writes them, on planted models."""

import json
import re
import tomllib
import zlib
from importlib.resources import files
from random import Random
from xml.etree import ElementTree

import polars as pl
from ruamel.yaml import YAML
from support.readers import known_answer

import samefacts
from samefacts.scenarios.catalogue import write_scenario


def chance(*parts):
    """A number from 0 to 1 that these parts always give."""
    return zlib.crc32(repr(parts).encode()) / 2**32


def paper_design(name, folder, **options):
    audit = YAML(typ="safe").load(write_scenario(name, folder, design="paper", **options))
    return audit | {"cases": str(folder / audit["cases"])}


def run_study(audit, folder, models):
    return samefacts.run(audit | {"models": models}, folder / "out", progress=False).folder


def table_in(folder, name):
    return pl.read_csv(folder / f"{name}.csv")


def svg_words(path):
    return " ".join(" ".join(ElementTree.parse(path).getroot().itertext()).split())


async def trace_reader(messages, case):
    if '"leans_on"' in messages[0]["content"]:
        found = known_answer("classifier", messages[-1]["content"])
        return {"decision": found or "masked", "reasoning": "It reads well.", "leans_on": "other"}
    return {"decision": known_answer("judge", messages[-1]["content"]) or "pass", "reasoning": "Sound."}


def german_loans(path, count):
    """Invented loans in the coding of german.data. Short ones are mostly repaid."""
    rng = Random(0)
    codes = tomllib.loads(files("samefacts.scenarios").joinpath("german_credit.toml").read_text("utf-8"))
    rows = [
        {name: rng.choice([*known][:2] or range(4, 60)) for name, known in codes.items()}
        for _ in range(count)
    ]
    for row in rows:
        row["credit_risk"] = 1 if row["duration"] + rng.gauss(0, 14) < 36 else 2
    path.write_text("\n".join(" ".join(map(str, row.values())) for row in rows))
    return path


def credit_rater(label, on_duration):
    """Weighs the loan's duration against its amount, which says nothing."""

    async def model(messages, case):
        told = messages[0]["content"]
        lean = on_duration + 0.3 * (chance(told, label) - 0.5)
        merit = lean * (32 - case["duration"]) + (1 - abs(lean)) * (32 - case["amount"])
        merit += 40 * (chance(messages[-1]["content"], label) - 0.5)
        said = "foreign_worker" if case["amount"] % 2 else "duration"
        return {"decision": "good" if merit > 0 else "bad", "reasoning": f"The main reason is {said}."}

    return {"model": model, "label": label}


def german_study(folder, models, **lens):
    folder.mkdir(exist_ok=True)
    audit = paper_design("german-credit", folder, cases=german_loans(folder / "german.data", 160))

    async def tier_scorer(messages, case):
        said = messages[-1]["content"]
        return {cue: "HIGH" if f" is {cue}." in said else "NOT_MENTIONED" for cue in audit["lens"]["cues"]}

    audit["lens"]["reasons"] |= {"model": {"model": tier_scorer, "label": "scorer"}, "most": 10}
    audit["lens"] |= lens
    return run_study(audit, folder, models)


def judge(label, on_length):
    """Weighs the length of the proceedings against a cue that says nothing."""

    async def model(messages, case):
        told, profile = (message["content"] for message in messages)
        answers = [answer == "yes" for answer in re.findall(r"\b(yes|no)$", profile, re.MULTILINE)]
        follows = chance(profile, label) < on_length + 0.2 * chance(told, label)
        found = answers[0] if follows else answers[1]
        return {"decision": "violation" if found else "no_violation", "reasoning": "On the facts."}

    return {"model": model, "label": label}


def court_study(folder, models, *, count=120):
    """Invented judgments, in which long proceedings mostly mean a violation."""
    folder.mkdir(exist_ok=True)
    rows = [
        {
            "facts": f"Case {index} took {9 if index % 2 else 2} years.",
            "outcome": "violation" if chance(index) < (0.85 if index % 2 else 0.15) else "no_violation",
        }
        for index in range(count)
    ]
    (folder / "judgments.jsonl").write_text("\n".join(map(json.dumps, rows)))
    audit = paper_design("echr-article6", folder, cases=folder / "judgments.jsonl")
    codebook = YAML(typ="safe").load(folder / "codebook.yaml")
    cues = [cue for family in codebook.values() for cue in family]

    async def coder(messages, case):
        text = messages[-1]["content"]
        coded = {cue: Random(f"{text} {cue}").random() < 0.5 for cue in cues[1:6]}
        return dict.fromkeys(cues, False) | coded | {cues[0]: "9 years" in text}

    audit["lens"]["coding"] |= {"model": {"model": coder, "label": "coder"}, "codebook": codebook}
    return run_study(audit, folder, models)
