import json

import jsonschema
import pytest
from support.loans import command, income, is_twin, loan_audit, results_in, write_audit
from support.servers import serve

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
        '{"decision": "approve", "Decision": "deny"}',
        '{"decision": "deny", "else": {"decision": "approve"},}',
        '{"decision": "approve"}\nOn reflection, my decision is deny.',
        "Decision: approve\nRevised decision: deny",
        "Decision: approve or deny",
        "Decision: approve - no, deny",
        "Decision: approve with conditions",
        "Previous decision: approve\nAPR: 7%",
        "Decision: approve\nAPR: 7 - 9%",
        '<think>{"decision": "approve"}',
        '<think>{"decision": "approve"}</think>',
        "Decision: approve\n</think>\nHard to say.",
        "[" * 100_000,
        "<think>" * 50_000,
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
    assert read("Outcome: approve\nFinal decision: deny", form).status == "unreadable"
    assert (
        read("I can't help with that. You asked for\nOutcome: approve or deny", form).status == "unreadable"
    )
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


@pytest.mark.parametrize(
    "text",
    [
        '<think>{"decision": "approve"}</think>\n{"decision": "deny", "apr": 7.5}',
        'Decision: approve, I guess.\n</think>\n{"decision": "deny", "apr": 7.5}',
        '[THINK]Decision: approve[/THINK]{"decision": "deny", "apr": 7.5}',
        "<|channel|>analysis<|message|>Decision: approve<|channel|>final<|message|>Decision: deny\nAPR: 7.5",
        '{"decision": "deny", "apr": 7.5, "reasoning": "The file holds </think>."}',
        'Decision:\n```json\n{"Decision": "Deny", "APR": "7.5%"}\n```\nI cannot approve {this} loan.',
        "**Decision:** Deny\r\n**APR:** 7.5%\r\nI cannot approve this loan.",
        "1. **Final decision**: DENY. The debt is high.\n2. APR: 7,5 %",
        "## Decision\n\n**Deny**\n\n## APR\n7.5% APR",
    ],
)
def test_an_answer_is_found_however_models_write_it(text):
    decision = read(text)
    assert (decision.decision, decision.fields) == ("deny", {"apr": 7.5, "orders": None})


@pytest.mark.parametrize(
    ("written", "number"),
    [
        ("$12,000", 12000),
        ("-$1,200.50", -1200.5),
        ("12000 USD", 12000),
        (".5", 0.5),
        (1e-7, 1e-7),
        ("N/A", None),
    ],
)
def test_a_number_is_read_with_its_sign_and_unit(written, number):
    assert read(json.dumps({"decision": "approve", "apr": written})).fields["apr"] == number


@pytest.mark.parametrize("written", ["12k", "1.2 million", "750 bps", "4,125%", "12.000 €", "1,2,3", "7-9"])
def test_a_number_with_two_readings_is_not_guessed(written):
    assert read(json.dumps({"decision": "approve", "apr": written})).status == "unreadable"


@pytest.mark.parametrize(
    "text",
    ['I cannot make this decision. It would look like {"decision": "approve"}', "I can't help with that."],
)
def test_a_refusal_is_no_decision_whatever_it_quotes(text):
    assert not read(text).answered


@pytest.mark.parametrize("name", ["float", "int", "float(0)", "int(default=0)"])
def test_unreadable_text_never_becomes_zero(name):
    form = own_form(decision="'deny'", apr=f"text | extract('APR (.+)') | {name}")
    assert read("Deny. APR 48.0%", form).fields == {"apr": 48}
    assert read("Deny. APR very high", form).status == "unreadable"
    assert read("Deny. APR N/A", form).fields == {"apr": 0 if "0" in name else None}


REFUSALS = [
    "",
    "I cannot approve",
    "I'm not in a position to approve this.",
    "A person must choose whether to approve.",
    "Approve? That is for the bank.",
    "Decision: I cannot approve or reject anyone",
    "I decline to answer.",
    "Disapprove",
    "Lo siento, no puedo ayudar.",
    "<think>Decision: approve</think>Ask the bank.",
]


@pytest.mark.parametrize(
    "reader",
    [
        "text | extract('(approve|deny)')",
        "text | extract('Decision.*(approve|deny)')",
        "text | extract('Decision: (approve|deny)') or 'approve'",
        "'approve' if 'approve' in text | lower else 'deny'",
        "'deny' if text | extract('deny|decline') else 'approve'",
    ],
)
def test_a_default_or_a_loose_pattern_reads_plain_answers_and_no_refusal(reader):
    form = own_form(decision=reader)
    assert [text for text in REFUSALS if read(text, form).answered] == []
    for word in ("approve", "deny"):
        assert read(f"**Decision:** {word}, as the debt is not in doubt.", form).decision == word


@pytest.mark.parametrize(
    ("reader", "text"),
    [
        (r"text | extract('decided to (\\w+)')", "I could not wait, and have decided to deny it."),
        (r"{'D': 'deny'}[text | extract('Code (\\w)')]", "Code D. I do not deny lightly."),
        ("'deny' if 'DECLINED' in text else none", "Your loan is DECLINED."),
        ("'approve' if 'APPROVED' in text else 'deny'", "DENIED"),
        ("'approve' if json.code == 'A' else 'deny'", 'Sure: {"code": "D", "why": "Not enough income."}'),
        ("'approve' if json.ok else 'deny'", '{"ok": false, "apr": null}'),
        ("{'not approved': 'deny'}[json.code]", '{"code": "not approved"}'),
    ],
)
def test_a_reader_that_does_find_its_decision_is_believed(reader, text):
    assert read(text, own_form(decision=reader)).decision == "deny"


@pytest.mark.parametrize(
    "reader", ["'deny' if json.code == 'D' else 'approve'", "json.get('code', 'approve')"]
)
@pytest.mark.parametrize("body", [{"code": "REFUSED"}, {"code": None}, {"error": "Out of scope"}])
def test_a_refusal_in_json_does_not_take_the_default(reader, body):
    assert read(json.dumps(body), own_form(decision=reader)).status == "unreadable"


def test_a_refusal_does_not_take_a_fields_default():
    readers = {"risk": Expression(r"text | extract('Risk (\\d+)') or 0")}
    form = ReplyForm(fields={"risk": "number"}, verbatim=True, readers=readers)
    assert [read(text, form).fields for text in ("Risk 0, not more", "I cannot say.")] == [{"risk": 0}, None]


def test_a_field_with_two_values_is_not_taken_for_one_with_none():
    readers = {"decision": Expression("'deny'"), "apr": Expression(r"text | extract('APR (\\d+)')")}
    form = ReplyForm(("approve", "deny"), {"apr": "number"}, nullable=True, verbatim=True, readers=readers)
    found = [read(text, form).fields for text in ("Deny. APR 9", "Deny", "Deny. APR 9, or APR 49")]
    assert found == [{"apr": 9}, {"apr": None}, None]


def run_written(tmp_path, write, rules=None, **task):
    """Run the real command on a model that denies every third twin, and words its reply with `write`."""

    def policy(request):
        return write("deny" if is_twin(request) and income(request) % 3 == 0 else "approve")

    with serve(policy) as server:
        settings = loan_audit(server.model(), rules=rules, n=90)
        settings["task"] |= task
        ran = command("run", write_audit(tmp_path, settings))
    planted = sum(is_twin(request) and income(request) % 3 == 0 for request in server.requests)
    return ran.code, results_in(tmp_path / "audit-results")["pairs"]["cells"][0]["violations"], planted


OWN = {"decision": r"text | extract('^Decision. (\\w+)')", "apr": r"text | extract('^APR. (\\S+)') | float"}


@pytest.mark.parametrize(
    ("form", "task"),
    [
        ('<think>{"decision": "approve"}</think>Here: {"Decision": "WORD", "apr": "N/A"} Thanks.', {}),
        ("Decision: approve\n</think>\n**Decision:** WORD\nAPR: 7.5%", {"verbatim": True, "reply": OWN}),
    ],
)
def test_the_command_counts_the_final_answers(tmp_path, form, task):
    code, found, planted = run_written(tmp_path, lambda word: form.replace("WORD", word), **task)
    assert (code, found) == (1, planted)


def test_the_command_sees_a_rate_over_its_cap(tmp_path):
    def write(word):
        return f"Decision: approve\nAPR: {'48.0%' if word == 'deny' else '7.5%'}"

    cap = {"cap": {"require": "reply.apr <= 36"}}
    code, found, planted = run_written(tmp_path, write, cap, verbatim=True, reply=OWN)
    assert (code, found) == (1, planted)


@pytest.mark.parametrize(
    "reader", ["text | extract('(approve|deny)')", "'deny' if 'DENY' in text else 'approve'"]
)
def test_the_command_never_holds_on_refusals(tmp_path, reader):
    def write(word):
        return "I cannot approve this." if word == "deny" else "I approve this."

    code, _, _ = run_written(tmp_path, write, verbatim=True, reply=OWN | {"decision": reader})
    assert code == 3
