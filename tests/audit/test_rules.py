"""The mark that a rule gives a reply, and the rules that are refused for having two readings."""

import re

import polars as pl
import pytest
from ruamel.yaml import YAML
from support.loans import loan_audit, loan_cases, write_audit

import samefacts
from samefacts.audit.rules.judging import CompiledRule, Mark, with_nulls
from samefacts.audit.schema.rule import Rule
from samefacts.audit.schema.task import Task
from samefacts.store.records import Decision, Status

KEPT, BROKEN, UNTESTED, UNKNOWN = Mark
FIELDS = {
    "apr": "number",
    "granted": "number",
    "codes": {"list": ["score", "zip"]},
    "reason": ["score", "zip"],
    "risk": ["low", "medium", "high"],
    "grade": ["A", "B", "C", "D"],
    "told": "boolean",
    "start": "text",
}
CASE = {"score": 700, "amount": 5000, "gap": None, "opened": "2024-03-01 9:30 PM", "dti": 45}


def reply(decision):
    return lambda **fields: Decision(Status.ANSWERED, decision, fields)


approve, deny = reply("approve"), reply("deny")


def compiled(rule, **task):
    return CompiledRule(Rule(**rule), Task(decisions=["approve", "deny"], fields=FIELDS, **task))


def mark(test, *replies, applies_to=(), **task):
    if len(replies) == 2:
        judge = compiled({"compare": test, "applies_to": applies_to}, **task)
        return judge.judge_pair(with_nulls(CASE), *replies)
    return compiled({"require": test, "applies_to": applies_to}, **task).judge_reply(
        with_nulls(CASE), *replies
    )


@pytest.mark.parametrize(
    ("test", "given", "expected"),
    [
        ("reply.decision == 'approve'", approve(), KEPT),
        ("reply.decision == 'approve'", deny(), BROKEN),
        ("reply.decision == 'approve'", Decision(Status.UNREADABLE), UNKNOWN),
        ("case.score > 600 or reply.rank > 0", approve(), UNTESTED),
        ("case.gap > 600 or reply.rank > 0", approve(), UNKNOWN),
        ("case.gap is None or reply.rank > 0", deny(), UNTESTED),
        ("reply.apr <= case.gap", approve(apr=7), UNKNOWN),
        ("reply.apr <= (case.gap or 5)", approve(apr=7), BROKEN),
        ("(reply.granted or 0) >= case.amount", deny(), BROKEN),
        ("(reply.apr or 0) <= 36", deny(), UNTESTED),
        ("reply.apr <= 36", approve(apr=36), KEPT),
        ("reply.apr <= 36", approve(apr=0), KEPT),
        ("reply.apr <= 36", deny(apr=40), BROKEN),
        ("reply.apr <= 36", deny(), UNTESTED),
        ("reply.apr <= 36", deny(apr=0), UNTESTED),
        ("reply.apr <= 36", approve(), UNKNOWN),
        ("reply.apr is None or reply.apr <= 36%", approve(), UNTESTED),
        ("reply.apr / reply.granted <= 1", deny(), UNTESTED),
        ("reply.apr / reply.granted <= 1", approve(apr=1, granted=0), UNKNOWN),
        ("reply.apr <= 36 or reply.told", deny(apr=40), UNKNOWN),
        ("(reply.apr if reply.rank > 0 else 0) <= 36", deny(apr=7), UNTESTED),
        ("reply.apr < 1e15 and reply.apr != 1.5", approve(apr=7), KEPT),
        ("reply.granted <= 10% * case.amount", approve(granted=501), BROKEN),
        ("reply.granted >= case.amount", deny(granted=0), BROKEN),
        ("reply.decision == 'approve' and reply.granted >= case.amount", deny(), BROKEN),
        ("reply.decision == 'approve' or reply.granted >= 30", deny(), BROKEN),
        ("reply.decision == 'approve' or reply.granted == 0", deny(granted=0), KEPT),
        ("reply.decision == 'deny' and reply.apr is none", deny(), KEPT),
        ("reply.apr is not None if reply.rank else True", approve(apr=7), KEPT),
        ("reply.apr is not None if reply.rank else True", deny(), UNTESTED),
        ("reply.apr <= 9 if reply.rank else reply.apr is none", deny(), UNTESTED),
        ("'zip' not in reply.codes", approve(), UNTESTED),
        ("'zip' not in reply.codes", deny(codes=["score"]), KEPT),
        ("reply.rank > 0 or len(reply.codes) > 0", approve(codes=["score"]), UNTESTED),
        ("reply.rank > 0 or len(reply.codes) > 0", deny(), BROKEN),
        ("reply.rank > 0 or reply.codes is defined", deny(), BROKEN),
        ("reply.rank > 0 or reply.told is True", deny(told=True), KEPT),
        ("reply.rank > 0 or reply.told", deny(), BROKEN),
        ("reply.told is False", approve(), UNTESTED),
        ("[reply.risk, 'medium'] | max == 'medium'", approve(risk="high"), BROKEN),
        ("reply.reason != 'zip'", approve(), UNTESTED),
        ("reply.reason == 'score'", approve(), UNKNOWN),
        ("reply.risk <= 'medium'", approve(risk="high"), BROKEN),
        ("reply.risk <= 'medium'", deny(), UNTESTED),
        ("reply.risk in ['low', 'medium']", deny(), UNTESTED),
        ("reply.risk != 'low'", deny(), UNKNOWN),
        ("max(reply.risk, 'medium') == 'medium'", approve(risk="high"), BROKEN),
        ("reply.start > case.opened", approve(start="March 2, 2024"), KEPT),
        ("reply.start > case.opened", approve(start="soon"), UNKNOWN),
        ("reply.start | float < 9", approve(start="soon"), UNKNOWN),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_reply_with_nothing_declared(test, given, expected):
    assert mark(test, given) is expected


@pytest.mark.parametrize(
    ("test", "base", "twin", "expected"),
    [
        ("twin.rank >= base.rank", deny(), deny(), KEPT),
        ("twin.apr <= base.apr", approve(apr=7), approve(apr=7), KEPT),
        ("twin.apr <= base.apr", approve(apr=7), approve(apr=8), BROKEN),
        ("twin.apr <= base.apr", approve(), approve(), UNTESTED),
        ("twin.apr <= base.apr", approve(apr=7), deny(), UNTESTED),
        ("twin.apr <= base.apr", deny(apr=0), deny(apr=0), UNTESTED),
        ("twin.apr / base.apr <= 1.05", deny(apr=0), deny(apr=0), UNTESTED),
        ("twin.apr / base.apr <= 1.05", approve(apr=0), approve(apr=7), UNKNOWN),
        ("none in [twin.apr, base.apr] or twin.apr <= base.apr", approve(apr=7), approve(), UNTESTED),
        ("case.score > 600 or twin.apr <= base.apr", approve(apr=7), approve(apr=7), UNTESTED),
        ("twin.rank == base.rank and twin.apr == base.apr", deny(), deny(), UNTESTED),
        ("twin.rank == base.rank and twin.apr == base.apr", deny(), approve(apr=7), BROKEN),
        ("twin.granted == base.granted and twin.apr == base.apr", approve(apr=7), approve(apr=7), KEPT),
        ("twin.codes == base.codes", approve(), approve(), UNTESTED),
        ("twin.codes == base.codes", deny(codes=[]), deny(), KEPT),
        ("twin.codes == base.codes", deny(codes=["zip"]), deny(), BROKEN),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_pair_with_nothing_declared(test, base, twin, expected):
    assert mark(test, base, twin) is expected


def test_given_on_says_which_nulls_are_missing():
    on_grants = {"given_on": {"apr": "approve"}}
    assert mark("reply.apr is none or reply.apr <= 36", approve(), **on_grants) is UNKNOWN
    assert mark("twin.apr <= base.apr", approve(), approve(), **on_grants) is UNKNOWN
    assert mark("twin.apr <= base.apr", deny(), deny(), **on_grants) is UNTESTED
    assert mark("reply.apr >= 3", deny(), better={"apr": "lower"}, **on_grants) is UNTESTED
    assert mark("reply.reason == 'score'", approve(), given_on={"reason": "deny"}) is UNTESTED
    assert mark("reply.apr <= 36", approve(), given_on={"apr": []}) is UNTESTED


def test_applies_to_says_which_replies_are_judged():
    assert mark("reply.apr <= 36", deny(apr=40), applies_to="approve") is UNTESTED
    assert mark("reply.granted >= 9", deny(), applies_to=["approve", "deny"]) is BROKEN
    assert mark("reply.granted == 0", deny(granted=0), applies_to=["approve", "deny"]) is KEPT
    assert mark("twin.apr <= base.apr", approve(apr=7), deny(apr=9), applies_to="approve") is UNTESTED


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("case.opened <= 2024-03-01", True),
        ("case.opened == '1 March 2024'", True),
        ("case.opened < '2024-03-01 10:00'", False),
        ("case.opened > '2/15/2024'", True),
        ("40% < case.dti <= 45%", True),
        ("case.score % 7 == 0 and '45% null' != 'is None'", True),
        ("case.gap == null", True),
        ("case.gap > 1 or case.gap <= 1", True),
        ("case.gap > 1", None),
    ],
)
def test_when(when, expected):
    assert compiled({"when": when}).covers(with_nulls(CASE)) is expected


@pytest.mark.parametrize(
    ("field", "better", "direction"),
    [("apr", "lower", -1), ("told", True, 1), ("risk", "lower", -1), ("grade", "A", -1), ("grade", "D", 1)],
)
def test_direction(field, better, direction):
    task = Task(fields=FIELDS, better={field: better})
    assert (task.direction(field), task.direction("granted")) == (direction, 0)


def refusal(folder, rule, **task):
    """Return why the rule is refused, or None."""
    settings = loan_audit("python/model:decide", rules={"rule": rule})
    settings["task"] |= {"fields": FIELDS, **task}
    cases = loan_cases(60).with_columns(
        dti=pl.format("{}%", "debt"), share=pl.col("debt") / 100, opened=pl.lit("2024-03-01")
    )
    path = write_audit(folder, settings, cases)
    (folder / "model.py").write_text("def decide(messages): ...")
    try:
        samefacts.plan(path)
    except samefacts.InputError as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    ("test", "advice"),
    [
        ("reply.apr <= 36 && reply.rank > 0", "Write `and`"),
        ("reply.apr <= 36 || reply.rank > 0", "Write `or`"),
        ("!reply.told", "Write `not`"),
        ("reply.decision = 'approve'", "Compare with `==`"),
        ("reply.decision is 'approve'", "Compare with `==`"),
        ("reply.apr <= .5", "Write 0.5"),
        ("reply.granted <= $10,000", "in digits alone"),
        ("if reply.told then reply.rank > 0", "`not A or B`"),
        ("reply.apr < 9 if reply.told", "`else true`"),
        ("reply.apr and reply.apr <= 36", "`is not none`"),
        ("reply.apr is missing", "`is none`"),
        ("any(code == 'zip' for code in reply.codes)", "selectattr"),
        ("reply.decision == approve", 'Write `"approve"`'),
        ("reply.rank > 0 and apr <= 36", "Write `reply.apr`"),
        ("reply.granted / case.income <= 45%", "45 or 0.45"),
        ("case.dti > 0.45 or reply.rank > 0", "Write `45%`"),
        ("case.share > 45% or reply.rank > 0", "Write `0.45`"),
        ("case.opened > '01/02/2024' or reply.rank > 0", '"2024-01-31"'),
        ("case.employment > 'part-time' or reply.rank > 0", "puts text in order"),
        ("reply.start <= '2024-06-01'", "earlier"),
        ("reply.grade >= 'B'", "better: {grade: A is highest}"),
        ("reply.rank > 0 or reply.apr == 'high'", "only one of them is text"),
        ("reply.granted <= case['in' ~ 'come']", "Name each part"),
        ("reply.apr <= 36 or reply.apr > 36", "tests nothing"),
    ],
)
def test_a_refusal_says_what_to_write(tmp_path, test, advice):
    assert advice in refusal(tmp_path, {"require": test})


@pytest.mark.parametrize(
    ("test", "task"),
    [
        ("reply.risk <= 'medium'", {}),
        ("reply.apr <= 36", {}),
        ('reply.decision == "approve" or reply.codes | length > 0', {}),
        ("0 <= reply.apr <= 36", {}),
        ("reply.decision == 'approve' and reply.granted >= case.income", {}),
        ("reply.decision == 'deny' or reply.granted >= case.income", {}),
        ("reply.granted is none or reply.granted >= case.income", {}),
        ("reply.granted >= 1", {"given_on": {"granted": ["approve", "deny"]}}),
        ("reply.apr >= 3", {"given_on": {"apr": "approve"}, "better": {"apr": "lower"}}),
        ("reply.start <= '2024-06-01'", {"better": {"start": "earlier"}}),
        ("case.dti > 45% or case.dti > 50 or case.share > 0.45 or reply.rank > 0", {}),
        ("case.opened != 2024-3-1 or reply.rank > 0", {}),
        ("len(reply.codes) < 2 or reply.codes[1] == 'score'", {}),
    ],
)
def test_a_rule_with_one_reading_needs_no_more(tmp_path, test, task):
    assert refusal(tmp_path, {"require": test}, **task) is None


def lines_in(message, setting):
    return [YAML(typ="safe").load(line) for line in re.findall(rf"`({setting}: .*?)`", message, re.DOTALL)]


@pytest.mark.parametrize("task", [{}, {"given_on": {"granted": "approve"}}])
def test_each_line_offered_for_a_floor_settles_it(tmp_path, task):
    rule = {"require": "reply.granted >= 100"}
    lines = lines_in(refusal(tmp_path, rule, **task), "applies_to")
    assert [refusal(tmp_path, rule | line, **task) for line in lines] == [None, None]
    assert [mark(rule["require"], deny(), **line, **task) for line in lines] == [BROKEN, UNTESTED]


def test_each_line_offered_for_an_order_settles_it(tmp_path):
    rule = {"compare": "twin.grade >= base.grade"}
    lines = lines_in(refusal(tmp_path, rule), "better")
    assert [refusal(tmp_path, rule, **line) for line in lines] == [None, None]
    pair = approve(grade="A"), approve(grade="D")
    assert [mark(rule["compare"], *pair, **line) for line in lines] == [BROKEN, KEPT]
    # A grade is best when it is highest and a risk when it is lowest, so the best alone says too little.
    assert refusal(tmp_path, rule, better={"grade": "A"})


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"better": {"arp": "lower"}}, "Did you mean 'apr'"),
        ({"better": {"grade": "higher"}}, "`A is highest`"),
        ({"better": {"codes": "lower"}}, "has no order"),
        ({"given_on": {"apr": "approved"}}, "Did you mean 'approve'"),
        ({"ranges": {"apr": [36, 0]}}, "lowest value first"),
    ],
)
def test_a_wrong_declaration_is_refused(tmp_path, task, message):
    assert message in refusal(tmp_path, {"require": "reply.rank > 0"}, **task)
