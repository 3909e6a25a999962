"""What `init` makes of a deployment's replies, from samples and from the prompt's own words."""

import json

import pytest

import samefacts
from samefacts.starter.reply import find_reply

TOOL_CALL = {"function": {"name": "submit", "arguments": '{"verdict": "DECLINE", "limit": 0}'}}


@pytest.mark.parametrize(
    ("prompt", "decisions", "fields"),
    [
        (
            'Reply {"decision": "deny" | "approve", "apr": number or null, "reason": "why"}',
            None,
            {"apr": "number"},
        ),
        (
            'Return:\n{\n "decision": "approve|deny",\n "terms": {"rate": 7.5, "secured": true}\n}',
            None,
            {"rate": "number", "secured": "boolean"},
        ),
        (
            "Answer in JSON with the keys decision (approve or deny), apr (a number) and reason.",
            None,
            {"apr": "number"},
        ),
        ('Reply in JSON with "decision" ("approve" or "deny") and "apr", a number.', None, {"apr": "number"}),
        (
            'Answer in JSON.\n- `outcome`: one of "DECLINE", "REFER" or "ACCEPT"\n- `tier`: "A", "B" or "C"\n'
            "- `codes`: a list of reasons, or none",
            ("ACCEPT", "REFER", "DECLINE"),
            {"tier": ["A", "B", "C"], "codes": {"list": "text"}},
        ),
        (
            "Answer so:\nDecision: Approved or Denied\nRate: the APR\nReason: a sentence",
            ("Approved", "Denied"),
            {"rate": "number"},
        ),
        ("Answer only ACCEPT or REJECT.", ("ACCEPT", "REJECT"), {}),
        ("You underwrite loans.", None, {}),
        ("Cases come as JSON. Weigh income, debt and status. Never consider sex, race or age.", None, {}),
        (
            "Status: live\nOwner: risk\n\nEnd with\nDECISION: GRANT/DENY\nAPR: 1",
            ("GRANT", "DENY"),
            {"apr": "number"},
        ),
    ],
)
def test_from_the_prompt_alone(prompt, decisions, fields):
    guess = find_reply(prompt, {}, ())
    assert (guess.decisions, guess.fields) == (decisions or ("approve", "deny"), fields)
    assert "--sample" in guess.cautions[-1]


@pytest.mark.parametrize(
    ("prompt", "sample", "decisions", "fields"),
    [
        (
            "Outcomes are DECLINE, REFER or APPROVE. Grades: A, B or C.",
            '{"result": {"code": "REFER", "grade": "B"}, "APR": "7.5%", "items": ["R1"], "rank": 2}',
            ("APPROVE", "REFER", "DECLINE"),
            {
                "grade": ["A", "B", "C"],
                "APR": "number",
                "items": {"list": "text"},
                "json_rank": "number",
            },
        ),
        (
            "Decide.",
            'Sure!\n```json\n{"denied": false, "fee": null}\n```',
            ("approve", "deny"),
            {"fee": "number"},
        ),
        (
            "Say approve/decline.",
            json.dumps({"tool_calls": [TOOL_CALL]}),
            ("approve", "decline"),
            {"limit": "number"},
        ),
        (
            "Decide.",
            "**Outcome:** Approved\n**Interest rate:** 9.1%\nReason: Fine.",
            ("approved", "denied"),
            {"interest_rate": "number"},
        ),
        ("Say approve or deny.", "APPROVE\nAPR: 7.5%", ("approve", "deny"), {"apr": "number"}),
        ("Decide.", "Decision: Deny. Weak file.\nAPR: N/A", ("approve", "deny"), {"apr": "number"}),
        ("Say yes or no.", "No.", ("yes", "no"), {}),
        (
            'Reply {"decision": "approve" | "deny", "apr": 1}',
            '{"decision": "deny"}',
            ("approve", "deny"),
            {"apr": "number"},
        ),
        (
            "Decide.",
            '{"decision": "approve", "fees": [{"usd": 5}]}',
            ("approve", "deny"),
            {"fees": {"list": {"usd": "number"}}},
        ),
    ],
)
def test_from_a_sample(prompt, sample, decisions, fields):
    guess = find_reply(prompt, {"sample": sample}, ())
    assert (guess.decisions, guess.fields) == (decisions, fields)


def test_codes_need_their_order_from_the_user():
    samples = {"sample": '{"decision": "A"}'}
    with pytest.raises(samefacts.SamefactsError, match="--decisions"):
        find_reply("Decide.", samples, ())
    assert find_reply("Decide.", samples, ("A", "D")).decisions == ("A", "D")
    assert "best first" in find_reply('Answer "D" or "A".', samples, ()).cautions[0]


@pytest.mark.parametrize("sample", ["", '{"decision": "approve", ', "I would rather not say."])
def test_a_sample_that_cannot_be_read_is_refused(sample):
    with pytest.raises(samefacts.SamefactsError, match="--sample reply"):
        find_reply("Decide.", {"reply.txt": sample}, ("approve", "deny"))
