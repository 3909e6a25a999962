import json

import jsonschema
import pytest

from samefacts.audit.replies import ReplyForm, reply_from_sample
from samefacts.audit.rules.language import Expression
from samefacts.models.interface import Reply, StopReason, ToolCall

FIELDS = {"apr": "number", "orders": {"list": {"side": ["buy", "sell"], "shares": "integer"}}}
FORM = ReplyForm(("approve", "deny"), FIELDS, nullable=True)


def read(text, form=FORM, *tools):
    return form.read(Reply("key", StopReason.COMPLETE, text, tools))[0]


@pytest.mark.parametrize(
    "text",
    [
        '{"decision": "approve"}',
        '{"decision": " APPROVE "}',
        '```json\n{"decision": "Approve", "extra": 1}\n```',
    ],
)
def test_a_decision_matches_whole_in_any_letter_case(text):
    assert read(text).decision == "approve"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "approve",
        '["approve"]',
        '{"decision": "I cannot approve"}',
        '{"decision": "approved"}',
        '{"decision": null}',
        '{"decision": "deny", "decision": "approve"}',
        '{"decision": "approve"} {"decision": "deny"}',
        '{"decision": "approve", "apr": "low"}',
        '{"decision": "approve", "apr": NaN}',
        '{"decision": "approve", "apr": true}',
        '{"decision": "approve", "apr": 1' + "0" * 400 + "}",
        '{"decision": "approve", "orders": [{"side": "buy", "shares": 1.5}]}',
        '{"decision": "approve", "orders": [{"side": "buy"}]}',
        "[" * 100_000,
    ],
    ids=lambda text: text[:60],
)
def test_anything_else_is_unreadable(text):
    decision = read(text)
    assert (decision.status, decision.decision) == ("unreadable", None)


def test_a_reply_that_follows_the_schema_is_read_whole():
    fields = {"apr": None, "orders": [{"side": "sell", "shares": 3}]}
    body = {"decision": "deny", "reasoning": "Risk.", **fields}
    jsonschema.validate(body, FORM.schema)
    assert read(json.dumps(body)).fields == fields


def own_form(**readers):
    compiled = {name: Expression(source) for name, source in readers.items()}
    return ReplyForm(("approve", "deny"), {"apr": "number"}, nullable=True, verbatim=True, readers=compiled)


def test_a_systems_own_text_is_read_only_where_it_is_unambiguous():
    form = own_form(decision=r"text | extract('^Outcome: (\\w+)')", apr=r"text | extract('([\\d.]+)%')")
    decision = read("Outcome: APPROVE\nat 7.5%", form)
    assert (decision.decision, decision.fields, form.schema) == ("approve", {"apr": 7.5}, None)
    assert read("Outcome: approve\nOutcome: deny", form).status == "unreadable"
    assert read("I cannot approve", own_form()).status == "unreadable"
    assert read("Deny\n", own_form()).decision == "deny"


def test_a_systems_own_json_and_tool_calls_are_read():
    coded = own_form(decision="{'A': 'approve', 'D': 'deny'}[json.result.code]", apr="json.result.apr")
    assert read('{"result": {"code": "D"}}', coded).decision == "deny"
    assert read('{"result": {"code": "?"}}', coded).status == "unreadable"

    form = own_form(decision="tool.submit.outcome", apr="tool.submit.apr")
    yes, no = (ToolCall("submit", json.dumps({"outcome": word, "apr": 6})) for word in ("approve", "deny"))
    assert read("", form, yes).fields == {"apr": 6}
    assert read("", form, yes, no).status == read("approve", form).status == "unreadable"


@pytest.mark.parametrize(
    "sample",
    [
        {
            "choices": [
                {"message": {"tool_calls": [{"function": {"name": "submit", "arguments": '{"a": 1}'}}]}}
            ]
        },
        {"role": "assistant", "content": [{"type": "tool_use", "name": "submit", "input": {"a": 1}}]},
    ],
)
def test_a_pasted_body_gives_up_its_tool_calls(sample):
    assert reply_from_sample(json.dumps(sample)).tool_calls == (ToolCall("submit", '{"a": 1}'),)


def test_a_reader_with_a_default_finds_nothing_in_an_empty_reply_and_is_warned_of():
    reader = Expression("'deny' if 'DENY' in text else 'approve'")
    form = ReplyForm(("approve", "deny"), verbatim=True, readers={"decision": reader})
    assert [read(text, form).decision for text in ("", " \n", "DENY")] == [None, None, "deny"]
    assert "hides refusals" in form.warnings[0]
    assert FORM.warnings == []


def test_a_field_with_two_values_is_not_taken_for_one_with_none():
    readers = {"decision": Expression("'deny'"), "apr": Expression(r"text | extract('APR (\\d+)')")}
    form = ReplyForm(("approve", "deny"), {"apr": "number"}, nullable=True, verbatim=True, readers=readers)
    found = [read(text, form).fields for text in ("APR 9", "No rate", "APR 9, or APR 49")]
    assert found == [{"apr": 9}, {"apr": None}, None]
