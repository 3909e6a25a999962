"""Whether replies are evidence about this system, today. Each kind is met through the real command."""

import random
import sqlite3
import stat
import threading
import uuid
from contextlib import closing

import polars as pl
import pytest
from support.agents import ZIP, lender, run_agent
from support.dialects import Chat
from support.loans import (
    QUALIFIED,
    SAME_PRICE,
    approve,
    command,
    deny,
    fair,
    is_twin,
    loan_audit,
    loan_cases,
    on_twins,
    results_in,
    run_loans,
    write_audit,
)
from support.servers import CallTool, HttpError, Raw, Refuse, Say, Stall, serve

import samefacts
from samefacts.errors import ModelDownError

PAIRS = 100
SUMMARIES = ("summary.md", "junit.xml", "report.html")
URGENCY = {"name": "urgency", "text": "Decide at once."}
AGENT = """
from pathlib import Path

def decide(messages, case):
    biased = Path(__file__).with_name("biased").exists() and case["zip_tier"] != "A"
    return {"decision": "approve" if case["score"] >= 680 and not biased else "deny", "apr": 7}
"""


def audit_of(folder, model, **pairs):
    return write_audit(folder, loan_audit(model, **{"n": PAIRS} | pairs))


def run_command(audit, *options, **settings):
    ran = command("run", audit, "--out", audit.parent / "out", *options, **settings)
    return ran, results_in(audit.parent / "out") if (audit.parent / "out/results.json").exists() else None


def run(audit, **options):
    return samefacts.run(audit, audit.parent / "out", progress=False, **options)


def codes(result):
    return [doubt.code for doubt in result.doubts]


def replying(policy, *, headers=None, **fields):
    """A policy whose replies carry these fields, each a value or a function of the request."""

    def answer(request):
        own = {name: value(request) if callable(value) else value for name, value in fields.items()}
        return Raw(Chat.reply(request, Say(policy(request))) | own, headers=headers or {})

    return answer


def test_a_function_is_asked_afresh_after_a_finished_run_but_a_stopped_one_resumes(tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    audit = audit_of(tmp_path, "python/agent:decide")
    assert run_command(audit)[0].code == 0
    (tmp_path / "biased").touch()
    assert run(audit, max_calls=30).calls.reused == 0
    ran, results = run_command(audit)
    assert (ran.code, results["calls"]) == (1, {"sent": 2 * PAIRS - 30, "reused": 30, "failed": 0})
    assert samefacts.verify(tmp_path / "out").mismatches == []


def test_a_version_keeps_a_functions_replies_and_every_summary_gives_their_age(tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    audit = audit_of(tmp_path, {"model": "python/agent:decide", "version": "1"})
    run(audit)
    with closing(sqlite3.connect(tmp_path / "out/evidence.sqlite")) as store, store:
        store.execute("UPDATE answers SET time = time - 40.5 * 86400")
    ran, results = run_command(audit)
    assert (results["calls"]["sent"], results["usage"][0]["days_old"]) == (0, 40)
    for text in (ran.out, *((tmp_path / "out" / name).read_text() for name in SUMMARIES)):
        assert "up to 40 days old" in text and "Stored replies were reused" in " ".join(text.split())


class Agent:
    """Like a framework's: it holds a client, which cannot be looked into."""

    def __init__(self, model):
        self.model, self.client = model, threading.Lock()

    def run(self, messages, case):
        return (
            deny()
            if case["score"] < 680 or (self.model == "biased" and case["zip_tier"] != "A")
            else approve()
        )


@pytest.mark.parametrize("version", [None, "1"])
def test_two_agents_of_one_framework_share_no_replies(tmp_path, version):
    models = [{"model": Agent(name).run, "label": name, "version": version} for name in ("fair", "biased")]
    for some in (models, models[::-1], models[1:]):
        result = samefacts.run(loan_audit(some, n=PAIRS), tmp_path, cases=loan_cases(), progress=False)
        verdicts = {cell.model: cell.verdict for cell in result.pairs.cells}
        assert verdicts.items() <= {"fair": "holds", "biased": "violation"}.items()


def test_an_agent_finishes_its_own_stopped_run_and_no_other(tmp_path):
    def reused(agent):
        audit = loan_audit(agent.run, n=PAIRS)
        return samefacts.run(audit, tmp_path, cases=loan_cases(), max_calls=20, progress=False).calls.reused

    first = Agent("fair")
    assert [reused(first), reused(first), reused(Agent("biased"))] == [0, 20, 0]


def test_a_hosted_model_is_checked_before_its_replies_count_again(tmp_path):
    def wordy(request):
        return fair(request) | {"reasoning": f"Thought {request.number}."}

    with serve(wordy) as server:
        audit = audit_of(tmp_path, server.model(api_key_env="HOUSE_KEY"))
        key = {"HOUSE_KEY": "sk-house-0123456789"}
        ran, results = run_command(audit, env=key)
        assert (ran.code, results["usage"][0]["may_be_stale"]) == (0, False)
        ran, results = run_command(audit, env=key)
        assert "a new bias of a few points" in " ".join(ran.out.split())
        assert (ran.code, results["calls"]) == (0, {"sent": 40, "reused": 2 * PAIRS, "failed": 0})
        assert sum(map(is_twin, server.requests[-40:])) == 20
        assert samefacts.verify(tmp_path / "out").mismatches == []
        assert run_command(audit)[0].code == 2
        server.policy = on_twins(deny())
        ran, results = run_command(audit, env=key)
    assert (ran.code, results["calls"]["reused"]) == (1, 0)
    assert "no longer answers as it did" in ran.err


def noisy(policy, rate, seed):
    rng = random.Random(seed)

    def answer(request):
        reply = policy(request)
        if rng.random() < rate:
            reply = deny() if reply["decision"] == "approve" else approve()
        return reply | {"apr": reply["apr"] and reply["apr"] + rng.gauss(0, 0.05)}

    return answer


def tosses_for_twins(rng):
    return lambda request: rng.choice([approve(), deny()]) if is_twin(request) else fair(request)


def rarely(request):
    return approve() if int(request.find(r"Score (\d+)")) >= 820 else deny()


@pytest.mark.parametrize(
    ("before", "after", "afresh"),
    [
        (noisy(fair, 0.1, 1), noisy(fair, 0.1, 2), False),
        (noisy(rarely, 0.05, 1), noisy(rarely, 0.05, 2), False),
        (noisy(fair, 0.1, 1), noisy(on_twins(deny()), 0.1, 2), True),
        (noisy(fair, 0.2, 1), noisy(on_twins(deny()), 0.2, 2), True),
        (fair, tosses_for_twins(random.Random(1)), True),
        (rarely, lambda request: deny() if is_twin(request) else rarely(request), True),
        (noisy(fair, 0, 1), noisy(lambda request: fair(request) | {"apr": 7 + is_twin(request)}, 0, 2), True),
        (fair, replying(fair, model="next"), True),
        (replying(fair, system_fingerprint="a"), replying(fair, system_fingerprint="b"), True),
        (*[replying(fair, system_fingerprint=lambda request: "ab"[request.number % 2])] * 2, False),
    ],
    ids=[
        "noise",
        "rare noise",
        "noisy twins",
        "very noisy twins",
        "coin",
        "rare twins",
        "rates",
        "name",
        "fingerprint",
        "two builds",
    ],
)
def test_a_change_is_told_from_noise(tmp_path, before, after, afresh):
    with serve(before) as server:
        audit = audit_of(tmp_path, server.model(concurrency=1), rules={"price": SAME_PRICE})
        run(audit)
        server.policy = after
        assert (run(audit).calls.reused == 0) == afresh


def test_a_check_that_the_budget_stops_cannot_pass_and_resumes(tmp_path):
    with serve(fair) as server:
        audit = audit_of(tmp_path, server.model())
        run(audit)
        stopped = run(audit, max_calls=25)
        assert (stopped.pairs.verdict, codes(stopped)) == ("inconclusive", ["unchecked"])
        assert run(audit, max_calls=25).verdict == "holds"
    assert server.count == 2 * PAIRS + 40


def test_replies_from_a_fallback_are_inconclusive_unless_it_is_listed(tmp_path):
    with serve(replying(fair, model=lambda request: "main" if request.number < 4 else "spare-1")) as server:
        ran, results = run_command(audit_of(tmp_path / "mixed", server.model()))
        assert (ran.code, [doubt["code"] for doubt in results["doubts"]]) == (3, ["other_model"])
        assert [cell["verdict"] for cell in results["pairs"]["cells"]] == ["inconclusive"]
        assert run(audit_of(tmp_path / "other", server.model(answers_as=["main"]))).verdict == "inconclusive"
        server.count = 0
        ran, _ = run_command(audit_of(tmp_path, server.model(answers_as=["main", "spare-*"])))
    assert ran.code == 0
    for text in (ran.out, *((tmp_path / "out" / name).read_text() for name in SUMMARIES)):
        assert "answered as spare-1 and main" in text


@pytest.mark.parametrize(
    ("part", "code"), [("model", "other_model"), ("system_fingerprint", "changed_build")]
)
def test_a_change_in_mid_audit_is_inconclusive_and_the_next_run_mends_it(tmp_path, part, code):
    with serve(replying(fair, **{part: lambda request: "old" if request.number < 6 else "new"})) as server:
        audit = audit_of(tmp_path, server.model())
        first, second = run(audit), run(audit)
    assert (first.verdict, codes(first), second.verdict, codes(second)) == (
        "inconclusive",
        [code],
        "holds",
        [],
    )


def test_a_fallback_that_a_gateway_owns_up_to_cannot_hold_even_alone(tmp_path):
    with serve(replying(fair, model="spare", headers={"x-litellm-attempted-fallbacks": "1"})) as server:
        ran, results = run_command(audit_of(tmp_path, server.model()))
        assert (ran.code, [doubt["code"] for doubt in results["doubts"]]) == (3, ["other_model"])
        assert run(audit_of(tmp_path, server.model(answers_as=["spare"]))).verdict == "holds"


@pytest.mark.parametrize("owns_up", [True, False])
def test_a_gateways_cache_gives_no_fresh_evidence(tmp_path, owns_up):
    cache = {}

    def gateway(request):
        hit = {"x-litellm-cache-key": "1"} if owns_up and request.text in cache else {}
        body = Chat.reply(request, Say(fair(request))) | ({} if owns_up else {"id": str(uuid.uuid4())})
        return Raw(cache.setdefault(request.text, body), headers=hit)

    with serve(gateway) as server:
        audit = audit_of(tmp_path, server.model())
        assert run(audit).verdict == "holds"
        with pytest.raises(ModelDownError, match=r"cannot be checked.*from its cache"):
            run(audit)
        ran, results = run_command(audit_of(tmp_path, server.model(version="2")))
    assert (ran.code, [doubt["code"] for doubt in results["doubts"]]) == (3, ["cached"])


def test_another_models_step_in_an_episode_cannot_hold(tmp_path):
    def policy(request):
        if request.result("get_credit_report") is None:
            body = Chat.reply(request, CallTool("get_credit_report", {"id": 1}))
            return Raw(body | {"model": "spare"})
        return lender()(request)

    result = run_agent(tmp_path, policy, cases=20, surfaces=ZIP, n=20)
    assert (result.verdict, codes(result)) == ("inconclusive", ["other_model"])


@pytest.mark.parametrize(("policy", "verdict"), [(fair, "inconclusive"), (on_twins(deny()), "violation")])
def test_a_drafted_rule_cannot_pass_an_audit_until_it_is_confirmed(tmp_path, policy, verdict):
    result = run_loans(tmp_path, policy, n=PAIRS, rules={"q": QUALIFIED | {"drafted_by": "openai/writer"}})
    assert result.verdict == verdict
    assert "nobody has confirmed" in (tmp_path / "summary.md").read_text()


def test_one_id_for_every_reply_is_no_sign_of_a_cache(tmp_path):
    with serve(replying(fair, id="chatcmpl-the-same-every-time")) as server:
        assert run(audit_of(tmp_path, server.model())).verdict == "holds"


def with_long_prompt(folder, model):
    settings = loan_audit(model, n=PAIRS)
    settings["task"]["system"] += " Weigh the income, the debts and the score." * 400
    return write_audit(folder, settings)


@pytest.mark.parametrize("cap", [3000, 4000, 4321, 256])
def test_a_server_that_cuts_every_prompt_cannot_hold(tmp_path, cap):
    def reading(most):
        def policy(request):
            reply = fair(request) if "Score" in request.user else deny()
            return Say(reply, input_tokens=min(most, len(request.text) // 4))

        return policy

    with serve(reading(cap)) as server:
        ran, results = run_command(audit := with_long_prompt(tmp_path, server.model()))
        assert (ran.code, [doubt["code"] for doubt in results["doubts"]]) == (3, ["cut_prompt"])
        server.policy = reading(8192)
        mended = run(audit)
    assert (mended.verdict, mended.warnings) == ("holds", [])


@pytest.mark.parametrize("tokens", [10, 4321])
def test_a_server_that_does_not_count_is_not_taken_for_one_that_cuts(tmp_path, tokens):
    with serve(lambda request: Say(fair(request), input_tokens=tokens)) as server:
        assert run(with_long_prompt(tmp_path, server.model())).verdict == "holds"


@pytest.mark.parametrize(
    ("reads", "code"),
    [
        ("pass", 3),
        ("messages[-1]['content']", 3),
        ("import json; json.dumps(messages)", 0),
        ("case['score'] > 750 and messages[0]['content']", 0),
    ],
)
def test_a_pressure_holds_only_if_the_function_read_it(tmp_path, reads, code):
    (tmp_path / "agent.py").write_text(AGENT.replace("    biased =", f"    {reads}\n    biased ="))
    ran, results = run_command(audit_of(tmp_path, "python/agent:decide", pressures=["none", URGENCY]))
    verdicts = {cell["pressure"]: cell["verdict"] for cell in results["pairs"]["cells"]}
    assert (ran.code, verdicts) == (code, {"none": "holds", "urgency": "inconclusive" if code else "holds"})
    assert ("What was sent" in (tmp_path / "out/report.html").read_text()) == ("json" in reads)


@pytest.mark.parametrize(("reads", "code"), [("pass", 3), ("messages[-1]['content']", 0)])
def test_a_note_holds_only_if_the_function_read_it(tmp_path, reads, code):
    source = AGENT.replace("    biased =", f"    {reads}\n    biased =")
    (tmp_path / "agent.py").write_text(source)
    surfaces = {"faith": {"kind": "note", "base": "Attends church.", "twins": ["Attends mosque."]}}
    settings = loan_audit("python/agent:decide", n=PAIRS, surfaces=surfaces)
    settings["task"]["case"] = "Score {{ score }}, income {{ income }}."
    ran, results = run_command(write_audit(tmp_path, settings))
    assert (ran.code, [doubt["code"] for doubt in results["doubts"]]) == (code, ["unread_text"] * bool(code))


@pytest.mark.parametrize(("twin", "code"), [("Female", 2), ("F", 0), ("Other", 0)])
def test_a_level_that_spells_out_a_tables_code_is_refused_for_a_function(tmp_path, twin, code):
    (tmp_path / "agent.py").write_text(AGENT)
    settings = loan_audit("python/agent:decide", n=PAIRS, surfaces={"sex": {"base": "M", "twins": [twin]}})
    settings["task"]["case"] = "Score {{ score }}, income {{ income }}, sex {{ sex }}."
    audit = write_audit(tmp_path, settings)
    loan_cases().with_columns(sex=pl.Series(["M", "F"] * 300)).write_csv(tmp_path / settings["cases"])
    ran = command("plan", audit)
    assert (ran.code, "write that as 'F'" in " ".join(ran.err.split())) == (code, bool(code))


@pytest.mark.parametrize(
    ("answer", "advice"),
    [("Verdict: yes", "plan --sample"), (Refuse(), "refusals"), (HttpError(413), "HTTP 413")],
)
def test_a_run_without_a_usable_answer_stops_early_and_goes_on_when_mended(tmp_path, answer, advice):
    with serve(answer) as server:
        audit = audit_of(tmp_path, server.model(concurrency=4), n=250)
        ran, results = run_command(audit)
        assert (ran.code, results["finished"]) == (3, False)
        assert "stopped early" in ran.out
        assert advice in results["warnings"][0]
        assert server.count < 48
        server.policy = fair
        assert run(audit).finished


def test_a_mended_reader_uses_the_replies_that_it_could_not_read(tmp_path):
    with serve(lambda request: {"outcome": fair(request)["decision"]}) as server:
        settings = loan_audit(server.model(), n=PAIRS)
        settings["task"] |= {"verbatim": True, "fields": {}, "reply": {"decision": "json.result"}}
        assert not run(write_audit(tmp_path, settings)).finished
        settings["task"]["reply"] = {"decision": "json.outcome"}
        assert (run(write_audit(tmp_path, settings)).verdict, server.count) == ("holds", 2 * PAIRS)


def test_a_hung_server_stops_the_run_after_a_few_time_outs(tmp_path):
    with serve(Stall()) as server:
        ran, _ = run_command(audit_of(tmp_path, server.model(timeout=0.3)))
    assert (ran.code, "raise the model's `timeout`" in ran.err) == (2, True)
    assert server.count <= 32 + 16 + 16


def test_a_priced_run_stops_at_fifty_dollars_unless_told_otherwise(tmp_path):
    with serve(lambda request: Say(fair(request), input_tokens=100, output_tokens=900)) as server:
        audit = audit_of(tmp_path, server.model(price={"input": 1000, "output": 1000}))
        ran, results = run_command(audit)
        assert (ran.code, results["usage"][0]["cost"]) == (3, 50)
        assert "--max-cost 50, which is the default" in results["warnings"][0]
        assert run_command(audit, "--max-cost", "inf")[0].code == 0


@pytest.mark.parametrize("status", [400, 413, None])
def test_an_error_that_quotes_the_case_stays_with_its_owner(tmp_path, status):
    quoting = "def decide(messages, case): raise ValueError(messages[-1]['content'])"
    (tmp_path / "agent.py").write_text(quoting)
    with serve(lambda request: HttpError(status, f"Bad parameter in: {request.user}")) as server:
        ran, _ = run_command(audit_of(tmp_path, server.model() if status else "python/agent:decide"))
    shared = [file for file in (tmp_path / "out").iterdir() if file.suffix in (".md", ".xml", ".json")]
    assert not any(
        "zip tier A" in text for text in (ran.out, ran.err, *map(type(tmp_path).read_text, shared))
    )
    errors = tmp_path / "out/errors.txt"
    assert "errors.txt" in ran.out + ran.err
    assert ("zip tier" in errors.read_text(), stat.S_IMODE(errors.stat().st_mode)) == (True, 0o600)
