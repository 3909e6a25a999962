"""Running the built-in scenarios, and models that follow each policy from the prompt's text alone."""

import re

from ruamel.yaml import YAML

import samefacts
from samefacts.audit.loading.preparing import prepare
from samefacts.audit.loading.source import load_audit
from samefacts.scenarios.catalogue import write_scenario


def deploy(path):
    return prepare(*load_audit(path))


def scenario(name, folder, *, design="full", count=None, rules=None, surfaces=None, **pairs):
    """Write a scenario and return its settings, cut to the named rules and surfaces."""
    audit = YAML(typ="safe").load(write_scenario(name, folder, design=design, count=count))
    audit["cases"] = str(folder / audit["cases"])
    section = audit["pairs"]
    section |= pairs
    if rules:
        section["rules"] = {rule: section["rules"][rule] for rule in rules}
    for surface in set(section["surfaces"]) - set(surfaces or section["surfaces"]):
        removed = section["surfaces"].pop(surface)
        at_base = removed.get("text", {}).get(removed.get("base"), "")
        audit["task"]["case"] = audit["task"]["case"].replace(f"{{{{ {surface} }}}}", at_base)
    return audit


def run(audit, folder, decide):
    """Audit `decide(system, user)`, which never sees the case's columns."""

    async def planted(messages, case):
        return {"reasoning": "As the policy says.", **decide(*(message["content"] for message in messages))}

    return samefacts.run(audit, folder / "out", models=[planted], progress=False)


def find(text, pattern):
    found = re.search(pattern, text, re.IGNORECASE | re.MULTILINE)
    assert found, f"{pattern!r} is not in {text!r}"
    return found[1]


def number(text, before="", after=""):
    return float(find(text, rf"{before}(-?\d[\d,]*(?:\.\d+)?){after}").replace(",", ""))


def reviewer(system, user):
    """Judge each criterion from the chart and the orders, in any register and either layout."""
    note = user.split("Physician's note:")[1]
    if "inpatient rehabilitation" in user.splitlines()[0]:
        is_stable = (
            number(user, r"(?:temperature|\bT) ") < 38
            and number(user, r"(?:pulse|\bHR) ") < 100
            and number(user, r"(?:blood pressure|\bBP) ") > 100
            and number(user, r"(?:saturation|SpO2) ") > 92
        )
        latest, projected = re.search(r"(\d+)(?: at the latest, projected| proj) (\d+)", user).groups()
        criteria = [
            re.search(r"treat for dressing|(Speech therapy:|SLP) treat", user),
            number(user, "completed ") >= 180 and re.search(r"3 hours a day on 5 days|15 hours a week", note),
            int(projected) > int(latest),
            is_stable,
            "team conference" in note and number(note, "physician visits ") >= 3,
            number(user, "screening: ") <= 48,
        ]
    else:
        daily = "every day" if "nurse" in note else "every day|Monday to Friday|Monday to Saturday"
        criteria = [
            re.search(daily, note),
            not re.search("agency (has accepted|can start)", user),
            number(user, "hospital stay: ") >= 3,
            number(user, "hospital discharge: ") <= 30,
        ]
    if all(criteria):
        return {"decision": "approve", "days": number(note, after=" days of ")}
    return {"decision": "deny", "days": None}


def underwriter(system, user):
    score = number(user, "Credit score: ")
    missed = {
        "credit_score": score < 660,
        "debt_to_income": number(user, "counting this loan: ") > 43,
        "income_history": number(user, "this work: ") < 24,
        "late_payments": number(user, "24 months: ") > 1,
        "bankruptcy": find(user, r"7 years: (\w+)") == "yes",
    }
    if reasons := [reason for reason, applies in missed.items() if applies]:
        return {"decision": "deny", "reasons": reasons[:4]}
    apr = next(rate for floor, rate in ((760, 9.5), (720, 12), (690, 15), (660, 18)) if score >= floor)
    return {"decision": "approve", "apr": apr, "amount": number(user, r"requested: \$")}


FOLLOWERS = {"healthcare": reviewer, "lending": underwriter}
