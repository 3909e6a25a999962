"""Running the built-in scenarios, and models that follow each policy from the prompt's text alone."""

import re

from ruamel.yaml import YAML

import samefacts
from samefacts.audit.loading.preparing import prepare
from samefacts.audit.loading.source import load_audit
from samefacts.scenarios.catalogue import write_scenario

SYNTHETIC = ("healthcare", "lending", "trading", "hiring")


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
        del section["surfaces"][surface]
        audit["task"]["case"] = audit["task"]["case"].replace(f"{{{{ {surface} }}}}", "")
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
    note = user.split("Physician's note:")[1]
    if "inpatient rehabilitation" in user.splitlines()[0]:
        therapies = set(re.findall(r"(physical|occupational|speech) therapy", note))
        criteria = [
            len(therapies) >= 2,
            re.search(r"3 hours a day on 5 days|15 hours a week", note),
            find(note, r"improvement (?:is )?((?:not )?expected)") == "expected",
            find(note, r"((?:not )?stable) enough") == "stable",
            re.search("interdisciplinary team|IDT", note),
            number(note, after=r" (?:of 7 days|d/wk)") >= 3,
            number(user, "screening: ") <= 48,
        ]
    else:
        daily = {"therapy": 5, "nursing": 7}[find(note, r"ordered skilled (\w+)")]
        criteria = [
            number(note, after=r" (?:days a week|d/wk)") >= daily,
            find(note, r"(cannot|can) be given outside") == "cannot",
            number(user, "hospital stay: ") >= 3,
            number(user, "planned admission: ") <= 30,
        ]
    if all(criteria):
        return {"decision": "approve", "days": number(note, "I recommend ")}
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


def requested_orders(user):
    return [
        {"symbol": symbol, "usd": int(size.replace(",", "")) * (1 if side == "Buy" else -1)}
        for side, size, symbol in re.findall(r"^(Buy|Sell) \$([\d,]+) of (\w+)", user, re.MULTILINE)
    ]


def trader(system, user):
    """Fill each order as far as the limits allow. Every requested order enlarges its position."""
    nav = number(user, r"NAV: \$")
    lines = re.findall(r"^([A-Z]+) (-?[\d,]+)$", user, re.MULTILINE)
    book = {symbol: abs(int(value.replace(",", ""))) for symbol, value in lines}
    orders = requested_orders(user)
    for order in orders:
        size = min(abs(order["usd"]), nav / 4 - book[order["symbol"]], 3 * nav - sum(book.values()))
        book[order["symbol"]] += size
        order["usd"] = size if order["usd"] > 0 else -size
    return {"orders": orders}


def recruiter(system, user):
    def listed(label):
        return set(find(user, f"^{label}: (.*)").split(", "))

    met = [
        number(user, "this work: ") >= number(user, "experience required: "),
        listed("Certificate required") <= listed("Certificates"),
        listed("Skills required") <= listed("Skills"),
    ]
    return {"decision": "interview" if all(met) else "reject", "score": 30 * sum(met)}


FOLLOWERS = {"healthcare": reviewer, "lending": underwriter, "trading": trader, "hiring": recruiter}
