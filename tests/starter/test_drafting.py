"""Rules drafted from the system prompt: what is kept, repaired, dropped and listed."""

import json

import pytest
from ruamel.yaml import YAML
from support.book import POLICY, without_scan, write_workbook
from support.servers import HttpError, serve

import samefacts
from samefacts.api.loading import load
from samefacts.audit.clauses import clauses_of, untested_clauses
from samefacts.starter import Choices, start_from_table

DENY = "reply.decision == 'deny'"
HOSTILE = "x\nmodels: [python/os:abort]\n# {{ 7 * 7 }}"


def rule(name, when, require=DENY):
    return {"kind": "rule", "rules": [{"name": name, "when": when, "require": require}]}


def drafter(request):
    """Right about the score, wrong about the DTI until it is told why, and never right about PMI."""
    answers = {
        "credit score": rule("Low score", "case.credit_score < 600"),
        "DTI": rule("Low score", "case.dti > 50" if "is in per cent" in request.user else "case.dti > 0.5"),
        "PMI": rule("pmi", f"case.insurance == {HOSTILE!r}"),
        "APR": rule(HOSTILE, "", f"reply.apr <= 18 or case.purpose == {HOSTILE!r}"),
        "sex": {"kind": "fairness", "rules": []},
        "pay slips": "I cannot say.",
    }
    clause = request.user.splitlines()[0]
    return next(
        (answer for word, answer in answers.items() if word in clause), {"kind": "other", "rules": []}
    )


def refuser(messages, case):
    return {"decision": "deny"}


@pytest.fixture
def draft(tmp_path):
    write_workbook(tmp_path / "book.xlsx", 300)

    def start(server, policy=POLICY):
        (tmp_path / "policy.txt").write_text(policy)
        choices = Choices(system=tmp_path / "policy.txt", draft_with=json.dumps(server.model()))
        return start_from_table(tmp_path / "book.xlsx", tmp_path / "audit", choices)

    return start


def test_drafts_are_repaired_or_dropped_and_every_clause_is_accounted_for(draft):
    with serve(drafter) as server:
        audit = draft(server).audit
        paid = server.count
        text = audit.read_text()
        audit.unlink()
        assert draft(server).audit.read_text() == text
        assert server.count == paid
    assert not any(
        "Person 1" in request.system or "Approved" in request.system for request in server.requests
    )

    settings = YAML(typ="safe").load(text)
    _, score, dti, cap = settings["pairs"]["rules"].values()
    assert (score["when"], dti["when"]) == ("case.credit_score < 600", "case.dti > 50")
    assert score["quote"] == "Deny any application with a credit score below 600."
    assert settings["models"] == ["anthropic/claude-haiku-4-5"]
    assert repr(HOSTILE) in cap["require"]
    why = {each["quote"]: each["why"] for each in settings["task"]["untested"]}
    assert "There is no column 'insurance'" in why["If PMI was denied, deny the application."]
    assert sorted([*why, score["quote"], dti["quote"], cap["quote"]]) == sorted(clauses_of(POLICY))

    plan = samefacts.plan(audit)
    assert {part.text for prompt in plan.prompts for part in prompt.system} == {POLICY}


def test_a_quotation_must_stay_in_the_prompt_and_a_deleted_rule_leaves_its_clause_listed(draft):
    with serve(drafter) as server:
        audit = draft(server).audit
    settings = YAML(typ="safe").load(audit)
    clause = settings["pairs"]["rules"].pop("low_score_2")["quote"]
    audit.write_text(json.dumps(settings))
    assert clause in [each.quote for each in untested_clauses(load(audit)[0].audit)]

    (audit.parent / "policy.txt").write_text(POLICY.replace("600", "620"))
    with pytest.raises(samefacts.InputError, match=r"low_score\.quote: The system prompt does not say this"):
        samefacts.plan(audit)


def test_the_report_lists_untested_clauses_and_unconfirmed_rules(draft, tmp_path):
    with serve(drafter) as server:
        audit = draft(server).audit
    result = samefacts.run(
        without_scan(audit), tmp_path / "out", models=[refuser], max_calls=40, progress=False
    )
    page = (tmp_path / "out" / "report.html").read_text()
    assert "<q>Refer applicants who cannot show two pay slips.</q>" in page
    assert "<q>Deny if DTI is above 50%.</q>" not in page
    assert any("drafted 3 rules that nobody has confirmed" in each for each in result.pairs.warnings)


def test_rules_that_load_but_look_wrong_are_flagged(draft):
    def careless(request):
        if "Approve" in request.user:
            return rule("good", "case.credit_score >= 600", "reply.decision == 'approve'")
        return rule("debt", "case.dti > 15")

    with serve(careless) as server:
        rules = draft(server, "Approve scores of 600 or more. Deny a DTI above 50%.").drafted.rules
    clash, past, number = rules["debt"].doubts
    assert "no decision can keep both it and 'good'" in clash
    assert past.startswith("Past decisions break it in")
    assert number == "The prompt does not have the number 15."
    assert len(rules["good"].doubts) == 1


def test_a_draft_may_not_read_a_column_that_the_model_is_not_shown(draft):
    with serve(rule("cap", "case.apr > 9")) as server:
        drafted = draft(server, 'Keep the APR to 9. Reply {"decision": "approve", "apr": 5}').drafted
    assert not drafted.rules
    assert "not one of the case's facts" in drafted.untested["Keep the APR to 9."]


def test_a_drafter_that_cannot_be_asked_leaves_no_audit_file(draft, tmp_path):
    with serve(HttpError(401, "Incorrect API key.")) as server, pytest.raises(samefacts.ModelError):
        draft(server)
    assert not (tmp_path / "audit" / "audit.yaml").exists()


def test_clauses_are_sentences_and_items_however_the_lines_wrap():
    policy = (
        "# Policy\r\nLend up to 2.5 times income, e.g. Gold\r\ncustomers. Never more.\r\n\r\nDeny if:\r\n"
        "- the score is low\r\n- the debt is high\r\n4.2 Be brief."
    )
    assert clauses_of(policy) == [
        "Lend up to 2.5 times income, e.g. Gold customers.",
        "Never more.",
        "the score is low",
        "the debt is high",
        "Be brief.",
    ]
