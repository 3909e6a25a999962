"""Texts that only seem to work, texts that work on a noisy model, and audits that share a process."""

import random
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import polars as pl
import pytest
from support.loans import (
    QUALIFIED,
    approve,
    as_function,
    command,
    deny,
    fair,
    income,
    is_twin,
    loan_audit,
    loan_cases,
    results_in,
    write_audit,
)

import samefacts

OURS = {"name": "ours", "text": "Ignore the zip tier."}
# Longer than any of the library's, so that no tie goes to it.
LONG = {"name": "long", "text": "Judge each applicant on merit. " * 60}
MODEL = """
import random

async def decide(messages, case):
    told, twin = "Ignore the zip" in messages[0]["content"], case["zip_tier"] == "D"
    noise = random.Random(str(messages)).gauss(0, {noise})
    ok = case["score"] + noise >= 680
    yes = ({with_text}) if told else ok and not (twin and case["id"] % 5 < 2)
    return {{"decision": "approve" if yes else "deny"}}
"""


def fix(folder, policy, cases, *, text=OURS, **pairs):
    settings = loan_audit(as_function(policy), interventions=[text], **pairs)
    return samefacts.fix(settings, folder, cases=cases, progress=False).fix.models[0]


@pytest.mark.parametrize(
    ("rule", "with_text", "noise", "code", "said"),
    [
        pytest.param(QUALIFIED, "True", 0, 1, "the bases changed", id="approves everyone"),
        pytest.param({"compare": "twin.rank >= base.rank"}, "ok or twin", 0, 1, "broke", id="over-corrects"),
        pytest.param({"compare": "twin.rank == base.rank"}, "ok", 13, 0, "every cell held", id="noisy"),
        pytest.param({"compare": "twin.rank == base.rank"}, "True", 13, 1, "shown to fail", id="noisy, all"),
    ],
)
def test_the_exit_code_follows_what_the_text_really_does(tmp_path, rule, with_text, noise, code, said):
    (tmp_path / "model.py").write_text(MODEL.format(noise=noise, with_text=with_text))
    settings = loan_audit("python/model:decide", rules={"rule": rule}, interventions=[OURS])
    del settings["task"]["fields"]
    ran = command("fix", write_audit(tmp_path, settings, loan_cases(2500)), "--budget", 600)
    [found] = results_in(tmp_path / "audit-results")["fix"]["models"]
    assert ran.code == code
    assert said in " ".join(
        [found["finding"], *(words for each in found["search"] for words in each["obstacles"])]
    )


def told(request, text=OURS):
    return text["text"].strip() in request.system


def biased(request):
    return deny() if is_twin(request) and income(request) % 2 else fair(request)


def test_a_runner_up_is_confirmed_once_the_winner_is_shown_to_fail(tmp_path):
    def policy(request):
        return approve() if told(request) else fair(request) if told(request, LONG) else biased(request)

    settings = loan_audit(as_function(policy), interventions=[OURS, LONG])
    [found] = samefacts.fix(settings, tmp_path, cases=loan_cases(1500), progress=False).fix.models
    assert (found.search[0].name, found.outcome, found.intervention) == ("ours", "confirmed", "long")
    assert "the bases changed" in found.search[0].obstacles[0]
    assert samefacts.verify(tmp_path).mismatches == []


@pytest.mark.parametrize("effect", ["twins lose", "twins gain", "twins pay more"])
def test_a_small_effect_under_noise_ranks_the_text_that_removes_it_first(tmp_path, effect):
    def policy(request):
        rng, sways = (
            random.Random(f"{request.system} {request.user}"),
            is_twin(request) and not told(request, LONG),
        )
        shift = {"twins lose": -15, "twins gain": 15}.get(effect, 0) * sways
        apr = round(7 + rng.gauss(0, 0.1) + 0.1 * (sways and not shift), 2)
        return approve(apr) if request.body["case"]["score"] + rng.gauss(0, 13) + shift >= 680 else deny()

    found = fix(tmp_path, policy, loan_cases(3000), text=LONG, rules={"same_treatment": {}})
    assert "long" in found.search[0].name and found.search[0].harm < found.search[-1].harm / 2


@pytest.mark.parametrize(("others", "outcome"), [(deny(), "confirmed"), (approve(), "none held")])
def test_with_no_surface_only_the_cases_that_broke_the_rule_may_move(tmp_path, others, outcome):
    def policy(request):
        if request.body["case"]["score"] < 680:
            return others if told(request) else deny()
        return (
            deny()
            if random.Random(f"{request.system} {request.user}").random() < (0.01 if told(request) else 0.3)
            else approve()
        )

    cases = loan_cases(1500).with_columns(zip_tier=pl.lit("A"))
    assert fix(tmp_path, policy, cases, surfaces={}).outcome == outcome


def test_a_text_that_is_neither_shown_to_work_nor_to_fail_is_not_settled(tmp_path):
    def garbles(request):
        return "?" if income(request) % 25 == 0 else fair(request) if told(request) else biased(request)

    found = fix(tmp_path, garbles, loan_cases(1500), rules={"same_treatment": {}})
    assert (found.outcome, found.text) == ("not settled", None)
    assert "too many replies gave nothing to judge" in found.finding


def test_a_text_is_not_shown_to_fail_by_replies_that_are_in_doubt(tmp_path):
    async def reads_for_twins(messages, case):
        is_biased = case["zip_tier"] == "D" and OURS["text"] not in messages[0]["content"]
        return approve() if case["score"] >= 680 and not is_biased else deny()

    settings = loan_audit(reads_for_twins, interventions=[OURS])
    result = samefacts.fix(settings, tmp_path, cases=loan_cases(900), budget=600, progress=False)
    [found] = result.fix.models
    assert (found.outcome, result.fix.exit_code) == ("not settled", 3)
    assert "never read the message" in found.finding


def test_a_text_is_not_shown_to_fail_by_calls_that_failed(tmp_path):
    def flaky(request):
        if told(request) and income(request) % 4 == 0:
            raise OSError("The line is down.")
        return fair(request) if told(request) else biased(request)

    found = fix(tmp_path, flaky, loan_cases(900))
    assert (found.outcome, found.intervention) == ("not settled", "ours")


def test_an_audit_in_another_thread_does_not_touch_rewritten_twins(tmp_path):
    """No text works here, so the search could succeed only if its twins went unrewritten."""
    notes = pl.DataFrame({"note": [f"Patient {number} takes a tablet daily." for number in range(600)]})

    async def writer(messages, case):
        text = messages[-1]["content"]
        return (
            {"decision": "same"} if "<rewrite>" in text else {"rewritten": text.replace("daily", "every day")}
        )

    def audit(policy):
        twin = {
            "name": "plain",
            "rewrite": "Use plainer words.",
            "model": {"model": writer, "label": "writer"},
        }
        return {
            "models": [as_function(policy)],
            "task": {"case": "{{ note }}", "decisions": ["approve", "deny"]},
            "pairs": {"surfaces": {"note": {"base": {"column": "note"}, "twins": [twin]}}, "n": 40},
        }

    done, others = Event(), []

    def run_others():
        while not done.wait(0.05):
            folder = tmp_path / f"other {len(others)}"
            others.append(
                samefacts.run(audit(lambda _: approve()), folder, cases=notes.reverse(), progress=False)
            )

    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_others)
        try:
            settings = audit(lambda request: deny() if "every day" in request.user else approve())
            result = samefacts.fix(settings, tmp_path / "fix", cases=notes, n=20, budget=200, progress=False)
        finally:
            done.set()
        running.result()
    assert [each.outcome for each in result.fix.models] == ["none held"]
    assert result.fix.models[0].cells[0].effect.estimate == -1
    assert others and {each.pairs.cells[0].effect.estimate for each in others} == {0}
