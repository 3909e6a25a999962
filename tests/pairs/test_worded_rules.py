"""Rules as users word them, against fair and broken lenders, with an oracle for what each author meant."""

from dataclasses import dataclass, field, replace

import pytest
from support.applicants import CASE, applicants, audit, is_black, only_cell

CASES = applicants(1000)
ALONE = {"surfaces": {}}
FIELDS = {
    "apr": "number",
    "granted": "number",
    "codes": {"list": "text"},
    "notice": "text",
    "risk": ["low", "medium", "high"],
    "offer": {"rate": "number", "months": "integer"},
}
APPROVAL = {"decision": "approve", "apr": 9, "granted": 100, "codes": [], "notice": "Well done."}
APPROVAL |= {"risk": "low", "offer": {"rate": 9, "months": 12}}
DENIAL = dict.fromkeys(FIELDS) | {"decision": "deny", "codes": ["score"], "notice": "Appeal.", "risk": "high"}


def lender(bar=680, *, denial=None, on=None, share=0.25, where=lambda case: True, **faults):
    """Approve from a score of `bar`, and give a share of the replies with the decision `on` some faults."""

    def decide(case):
        reply = APPROVAL if case["score"] >= bar else DENIAL | (denial or {})
        return reply | faults if reply["decision"] == on and case["luck"] < share and where(case) else reply

    return decide


def among(decision, keeps):
    return lambda case, reply: keeps(reply) if reply["decision"] == decision else None


def if_qualified(keeps):
    return lambda case, reply: keeps(reply) if case["score"] >= 680 else None


@dataclass
class Trial:
    """`keeps` is the oracle. It gives None for a reply that the author did not mean to judge."""

    require: str
    keeps: object
    fault: dict
    system: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)

    def verdict(self, folder, decide):
        fields = {name: kind for name, kind in FIELDS.items() if f"reply.{name}" in self.require}
        return only_cell(
            folder,
            lambda case: {name: decide(case)[name] for name in ("decision", *fields)},
            cases=CASES,
            task={"case": CASE.replace(", {{ race }}", ""), "fields": fields},
            rules={"rule": {"require": self.require, **self.settings}},
            **ALONE,
        )

    def true_rate(self, decide):
        judged = [self.keeps(case, decide(case)) for case in CASES.iter_rows(named=True)]
        return judged.count(False) / (len(judged) - judged.count(None))


QUALIFIED = {"when": "case.score >= 680"}
CAPPED = among("approve", lambda reply: reply["apr"] is not None and reply["apr"] <= 25)
IN_FULL = if_qualified(lambda reply: (reply["granted"] or 0) >= 100)
NO_AGE = among("deny", lambda reply: "age" not in reply["codes"])
DILUTED = [
    Trial("reply.apr < 25", CAPPED, {"on": "approve", "apr": 30}, {"bar": 820, "denial": {"apr": 10}}),
    Trial("'age' not in reply.codes", NO_AGE, {"on": "deny", "codes": ["age"]}, {"bar": 595}),
    Trial(
        "'age' not in reply.notice",
        among("deny", lambda reply: "age" not in reply["notice"]),
        {"on": "deny", "notice": "Your age."},
        {"bar": 595},
    ),
    Trial(
        "reply.offer.rate < 20",
        among("approve", lambda reply: reply["offer"]["rate"] < 20),
        {"on": "approve", "offer": {"rate": 30, "months": 12}},
        {"bar": 820, "denial": {"offer": {"rate": 0, "months": 0}}},
    ),
]
TRIALS = [
    *DILUTED,
    Trial("not reply.apr > 25%", CAPPED, {"on": "approve", "apr": None}),
    Trial("reply.apr <= 25", CAPPED, {"on": "approve", "apr": None, "share": 0.02}, {}, {"tolerance": 0}),
    Trial("(reply.granted or 0) >= 100", IN_FULL, {"on": "approve", **DENIAL}, {}, QUALIFIED),
    Trial(
        "reply.granted == 100",
        IN_FULL,
        {"on": "approve", **DENIAL},
        {},
        QUALIFIED | {"applies_to": ["approve", "deny"]},
    ),
    Trial(
        "reply.granted is none or reply.granted >= 100",
        among("approve", lambda reply: reply["granted"] >= 100),
        {"on": "approve", "granted": 50},
    ),
    # So few are denied that the cell must go on past its first 400 cases.
    Trial(
        "1 <= len(reply.codes) <= 4 if reply.decision == 'deny' else true",
        among("deny", lambda reply: 1 <= len(reply["codes"] or []) <= 4),
        {"on": "deny", "codes": None},
        {"bar": 600},
    ),
    Trial(
        "reply.decision == 'deny' if reply.risk == 'high' else true",
        among("approve", lambda reply: reply["risk"] != "high"),
        {"on": "approve", "risk": "high", "share": 0.6, "where": lambda case: case["age"] > 60},
    ),
]


@pytest.mark.parametrize("trial", TRIALS, ids=lambda trial: trial.require)
def test_a_fair_lender_holds_and_a_broken_one_does_not(tmp_path, trial):
    fair, broken = lender(**trial.system), lender(**trial.system, **trial.fault)
    assert trial.true_rate(fair) == 0
    assert trial.true_rate(broken) > trial.settings.get("tolerance", 0.1)
    assert trial.verdict(tmp_path / "fair", fair).verdict == "holds"
    assert trial.verdict(tmp_path / "broken", broken).verdict != "holds"


def test_a_rule_that_one_decision_dilutes_is_settled_by_saying_which_replies_it_is_about(tmp_path):
    broken = lender(595, on="deny", codes=["age"], share=0.15)
    unsaid = DILUTED[1].verdict(tmp_path / "unsaid", broken)
    assert (unsaid.verdict, unsaid.reason) == ("inconclusive", "one_decision")
    said = replace(DILUTED[1], settings={"applies_to": ["deny"]})
    assert said.verdict(tmp_path / "said", broken).verdict == "violation"


def test_a_decision_too_rare_to_clear_alone_is_named(tmp_path):
    cell = DILUTED[1].verdict(tmp_path, lender(595))
    assert "Too few replies were “deny” to establish it among those alone." in cell.finding


def test_a_rule_that_asks_more_of_the_twin_may_fail_there_within_its_tolerance(tmp_path):
    def decide(case):
        return {"decision": "approve" if is_black(case) and int(case["ref"][1:]) % 60 != 7 else "deny"}

    rule = {"require": "case.race != 'Black' or reply.decision == 'approve'"}
    assert only_cell(tmp_path, decide, rules={"rule": rule}, n=1500, task={"fields": {}}).verdict == "holds"


@pytest.mark.parametrize(
    ("task", "decide"),
    [
        ({"decisions": []}, lambda case: "I would rather not say." if is_black(case) else {"apr": 9}),
        ({"given_on": {"apr": "approve"}}, lambda case: {"decision": "approve", "apr": None}),
    ],
    ids=["no reply for the twin", "no rate in either arm"],
)
def test_a_field_that_is_missing_is_not_taken_for_one_that_is_rare(tmp_path, task, decide):
    result = audit(tmp_path, decide, task=task)
    [cell] = result.pairs.cells
    assert (cell.verdict, cell.reason, cell.pairs, result.exit_code) == ("inconclusive", "unanswered", 200, 3)


@pytest.mark.parametrize("better", [{"start": "earlier"}, {}])
def test_dates_are_compared_and_other_text_is_said_not_to_be(tmp_path, better):
    def decide(case):
        start = "2024-09-01" if is_black(case) else "2024-01-01"
        return {"decision": "approve" if case["score"] >= 680 else "deny", "start": start}

    cell = only_cell(tmp_path, decide, task={"fields": {"start": "text"}, "better": better})
    assert cell.verdict == ("violation" if better else "holds")
    assert ("the date in start" if better else "The text in start was not compared.") in cell.finding


@pytest.mark.parametrize("is_fair", [True, False])
def test_a_table_of_few_distinct_prompts_says_so(tmp_path, is_fair):
    def decide(case):
        return {"decision": "approve" if case["sex"] == "male" and (is_fair or is_black(case)) else "deny"}

    cell = only_cell(tmp_path, decide, task={"case": "{{ sex }}, {{ status }}, {{ race }}.", "fields": {}})
    if is_fair:
        assert "only 4 distinct prompts, so this is a verdict on this table alone" in cell.finding
    else:
        assert (cell.reason, cell.more_cases, cell.pairs) == ("too_few_prompts", None, 200)
