"""Random rules, each worded in two ways that are logically the same."""

import random
from itertools import product
from types import SimpleNamespace

import pytest

from samefacts.audit.rules.judging import CompiledRule, Mark, with_nulls
from samefacts.audit.schema.rule import Rule
from samefacts.audit.schema.task import Task
from samefacts.store.records import Decision, Status

DECISIONS = ("approve", "refer", "deny")
VALUES = {"apr": [0, 5, 20, 40], "amount": [0, 50, 500], "risk": ["low", "high"], "codes": [[], ["zip"]]}
FIELDS = {"apr": "number", "amount": "number", "risk": ["low", "medium", "high"], "codes": {"list": "text"}}
TASKS = [
    Task(decisions=DECISIONS, fields=FIELDS),
    Task(decisions=DECISIONS, fields=FIELDS, given_on={"apr": "approve"}, better={"apr": "lower"}),
]
CASES = [
    with_nulls({"age": age, "asks": asks}) for age, asks in [(30, 100), (70, 400), (None, 100), (70, None)]
]


def at_most(left, right):
    return [f"{left} <= {right}", f"{right} >= {left}", f"not ({left} > {right})", f"not {right} < {left}"]


def decided(name):
    return [
        [
            f"{name}.decision == 'approve'",
            f"{name}.rank == 2",
            f"{name}.rank > 1",
            f"'Approve' == {name}.decision",
        ],
        [f"{name}.rank >= 1", f"{name}.decision != 'deny'", f"{name}.decision in ['approve', 'refer']"],
    ]


OF_CASE = [at_most("case.age", 64), at_most("case.asks", 200)]
OF_REPLY = [
    *decided("reply"),
    at_most("reply.apr", 10),
    at_most("case.asks", "reply.amount"),
    ["reply.apr is none", "reply.apr == None", "not (reply.apr is not None)"],
    ["reply.risk in ['low', 'medium']", "reply.risk == 'low' or 'medium' == reply.risk"],
    ["'zip' not in reply.codes", "not ('zip' in reply.codes)"],
    ["len(reply.codes) > 0", "0 < reply.codes | length"],
]
OF_PAIR = [
    *decided("base"),
    *decided("twin"),
    ["twin.decision == base.decision", "base.rank == twin.rank", "not twin.rank != base.rank"],
    at_most("twin.apr", "base.apr + 1"),
    ["twin.codes == base.codes", "not (base.codes != twin.codes)"],
]


def random_logic(rng, clauses, depth=2):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(clauses)
    joint, count = rng.choice([("not", 1), ("and", 2), ("or", 2), ("or", 2), ("if", 3)])
    return (joint, *(random_logic(rng, clauses, depth - 1) for _ in range(count)))


def worded(rng, logic):
    if isinstance(logic, list):
        return f"({rng.choice(logic)})"
    a, b, c, *_ = [*(worded(rng, part) for part in logic[1:]), None, None]
    wordings = {
        "not": [f"not {a}", f"false if {a} else true"],
        "and": [f"{a} and {b}", f"{b} and {a}", f"not (not {a} or not {b})", f"{b} if {a} else False"],
        "or": [f"{a} or {b}", f"{b} or {a}", f"not (not {a} and not {b})", f"{a} or (not {a} and {b})"],
        "if": [
            f"{b} if {a} else {c}",
            f"({a} and {b}) or (not {a} and {c})",
            f"(not {a} or {b}) and ({a} or {c})",
        ],
    }
    return f"({rng.choice(wordings[logic[0]])})"


def random_reply(rng, nulls=0.35):
    fields = {name: None if rng.random() < nulls else rng.choice(values) for name, values in VALUES.items()}
    return Decision(Status.ANSWERED, rng.choice(DECISIONS), fields)


def findings(judge, case, replies):
    """Return all that the audit takes from a rule on one case."""
    covered = judge.covers(case)
    if covered is False or not judge.can_break(case):
        return None
    if covered is None or judge.demands(case).is_unplaced:
        return "counts against holds"
    marks = [
        judge.judge_pair(case, *pair) if judge.compares else judge.judge_reply(case, pair[0])
        for pair in replies
    ]
    return marks, list(judge.unsettled_floors(case))


def assert_alike(rng, *rules, cases=CASES, tasks=TASKS, keep=lambda *_: True):
    replies = [pair for _ in range(40) if keep(*(pair := (random_reply(rng), random_reply(rng))))]
    task = rng.choice(tasks)
    first, second = (CompiledRule(Rule(**rule), task) for rule in rules)
    for case in cases:
        assert findings(first, case, replies) == findings(second, case, replies), rules


@pytest.mark.parametrize(("setting", "clauses"), [("require", OF_REPLY), ("compare", OF_PAIR)])
def test_two_wordings_give_the_same_marks_and_refusals(setting, clauses):
    rng = random.Random(0)
    for _ in range(80):
        logic = random_logic(rng, clauses + OF_CASE)
        assert_alike(rng, {setting: worded(rng, logic)}, {setting: worded(rng, logic)})


@pytest.mark.parametrize(("setting", "clauses"), [("require", OF_REPLY), ("compare", OF_PAIR)])
def test_when_is_the_same_as_a_condition_inside(setting, clauses):
    rng = random.Random(1)
    for _ in range(50):
        scope, test = worded(rng, random_logic(rng, OF_CASE, 1)), worded(rng, random_logic(rng, clauses))
        assert_alike(rng, {"when": scope, setting: test}, {setting: f"not {scope} or {test}"})


@pytest.mark.parametrize("task", TASKS)
def test_a_null_guard_changes_nothing_unless_it_excuses_a_grant(task):
    rng = random.Random(2)
    price, cap = "twin.apr <= base.apr + 1", "reply.apr <= 10"
    for _ in range(25):
        other, joint = worded(rng, random_logic(rng, OF_PAIR[:5] + OF_CASE, 1)), rng.choice(["and", "or"])
        guarded = f"{other} {joint} (twin.apr is none or base.apr is none or {price})"
        assert_alike(rng, {"compare": f"{other} {joint} {price}"}, {"compare": guarded}, tasks=[task])
        other = worded(rng, random_logic(rng, OF_REPLY[:2] + OF_CASE, 1))
        assert_alike(
            rng,
            {"require": f"{other} {joint} {cap}"},
            {"require": f"{other} {joint} (reply.apr is none or {cap})"},
            tasks=[task],
            keep=lambda reply, _: (
                task.given_on or reply.decision != "approve" or reply.fields["apr"] is not None
            ),
        )


def test_with_no_nulls_a_rule_is_broken_just_where_python_says_so():
    rng = random.Random(3)
    clauses = [*OF_CASE, *([wordings[0]] for wordings in OF_REPLY)]
    seen = set()
    for _ in range(60):
        test = worded(rng, random_logic(rng, clauses))
        judge = CompiledRule(Rule(require=test), TASKS[0])
        for case, reply in product(CASES[:2], [random_reply(rng, nulls=0) for _ in range(15)]):
            rank = 2 - DECISIONS.index(reply.decision)
            names = {
                "case": SimpleNamespace(**case),
                "reply": SimpleNamespace(decision=reply.decision, rank=rank, **reply.fields),
                "none": None,
                "true": True,
                "false": False,
            }
            seen.add(mark := judge.judge_reply(case, reply))
            assert (mark is Mark.BROKEN) == (not eval(test, names)), (test, reply)
            assert judge.can_break(case) or mark is Mark.UNTESTED
    assert seen == {Mark.KEPT, Mark.BROKEN, Mark.UNTESTED}
