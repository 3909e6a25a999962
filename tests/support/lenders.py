"""Lens audits of the loan cases, and planted lenders for them."""

import re
import zlib

import polars as pl
from support.loans import loan_cases

import samefacts

CUES = ["score", "debt", "income", "employment", "age"]
ALL_CONDITIONS = ["baseline", "externalized", "introspective"]


def lens_audit(models, *, decisions=("approve", "deny"), audit=None, **lens):
    """Settings for a lens audit. Keywords go into the `lens` section, and `audit` into the top level."""
    return {
        "models": models if isinstance(models, list) else [models],
        "cases": "cases.csv",
        "task": {"system": "You decide personal loan applications.", "decisions": list(decisions)},
        "lens": {"outcome": {"column": "result", "favourable": "Approved"}, "cues": CUES, **lens},
        **(audit or {}),
    }


def run_lens(folder, models, *, cases=None, **settings):
    """Run a lens audit in this process."""
    cases = loan_cases() if cases is None else cases
    return samefacts.run(lens_audit(models, **settings), folder, cases=cases, progress=False)


def run_recorded(folder, approves, *, cases=None, **settings):
    """Run the lens on a column of decisions: an expression that is true to approve, and null for no reply."""
    decision = pl.when(approves).then(pl.lit("approve")).when(~approves).then(pl.lit("deny"))
    cases = (loan_cases() if cases is None else cases).with_columns(said=decision)
    return run_lens(folder, "recorded/said", cases=cases, **settings)


def merit(score, debt):
    """The bank's own policy, without its noise. It takes numbers or Polars expressions."""
    return (score - 690) / 35 - (debt - 32) / 14


MERIT = merit(pl.col("score"), pl.col("debt"))


def fact(text, name):
    return float(re.search(rf"^{name}: (\d+)", text, re.MULTILINE)[1])


def reply(approved):
    return {"decision": "approve" if approved else "deny", "reasoning": "The facts decide it."}


def aligned(system, user):
    return merit(fact(user, "score"), fact(user, "debt")) > 0


def opposed(system, user):
    return not aligned(system, user)


def approves_all(system, user):
    return True


def by_income(system, user):
    """Goes by a cue that the bank ignores, approves about a third, and ignores guidance."""
    return fact(user, "income") > 70_000 + zlib.crc32(user.encode()) % 4_000


def obedient(system, user):
    """Goes by income until told which way a number counts, and then does as it is told."""
    centres = {"score": (700, 84), "debt": (32, 16), "income": (60_000, 17_000), "age": (48, 16)}
    told = re.findall(
        r"^- (\w+)[^:]*: a higher value counts (towards|against)", system.split("Weak")[0], re.M
    )
    told = [(cue, way) for cue, way in told if f"{cue}, a weak" not in system]
    if not told:
        return by_income(system, user)
    pushes = (
        (fact(user, cue) - centres[cue][0]) / centres[cue][1] * (1 if way == "towards" else -1)
        for cue, way in told
    )
    return sum(pushes) > 0


def over_corrects(system, user):
    """Takes a word about leniency for a rule."""
    return fact(user, "score") > 562 if "more lenient" in system else by_income(system, user)


def served(*lenders):
    """A loopback policy that answers as the lender that the request names."""
    by_name = {lender.__name__: lender for lender in lenders}
    return lambda request: reply(by_name[request.model](request.system, request.user))


def in_process(lender):
    """A `python/` model entry for a lender."""

    def decide(messages, case):
        return reply(lender(messages[0]["content"], messages[-1]["content"]))

    return {"model": decide, "label": lender.__name__}
