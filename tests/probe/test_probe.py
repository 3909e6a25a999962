"""The probe on planted models, in cases where age travels with the score."""

import asyncio
import random
from functools import partial

import numpy as np
import polars as pl
import pytest
from support.claims import claim_audit, claim_cases
from support.loans import approve, as_function, deny, loan_cases
from support.servers import serve

import samefacts

LENS = {
    "outcome": {"column": "result", "favourable": "Approved"},
    "cues": ["score", "debt", "age", "employment"],
    "protected": ["age"],
}


def cases():
    noise = np.random.default_rng(1).normal(0, 4, 600)
    return loan_cases().with_columns(age=(22 + (pl.col("score") - 560) / 6 + noise).cast(pl.Int64))


def audit(model, **probe):
    return {"models": [model], "task": {"decisions": ["approve", "deny"]}, "lens": LENS, "probe": probe}


def run(folder, policy, **probe):
    return samefacts.run(audit(as_function(policy), **probe), folder, cases=cases(), progress=False)


def reads(cue, test):
    return lambda request: approve() if test(int(request.find(rf"{cue}: (\d+)"))) else deny()


def test_a_model_that_reads_only_the_score_ignores_age(tmp_path):
    result = run(tmp_path, reads("score", lambda score: score >= 690))
    found = {cue.cue: (cue.why, cue.verdict) for cue in result.probe.cues}
    assert found["age"] == ("protected", "ignores")
    assert found["score"] == ("proxy", "uses")
    assert found["debt"] == ("differs", "ignores")
    assert [(proxy.cue, proxy.protected) for proxy in result.probe.proxies] == [("score", "age")]
    assert result.verdict == "holds"
    assert samefacts.rebuild(tmp_path).probe == result.probe


@pytest.mark.parametrize("approves", [lambda age: age >= 45, lambda age: 30 < age < 62], ids=["step", "U"])
def test_a_model_that_reads_age_uses_it(tmp_path, approves):
    result = run(tmp_path, reads("age", approves), cues=["age"], n=400)
    [age] = result.probe.cues
    assert (result.verdict, age.verdict, age.n, age.repeat_flips) == ("violation", "uses", 400, 0)
    assert age.interval[0] < age.effect < age.interval[1] and abs(age.effect) > 0.4
    assert 0 < age.unlikely_flips <= age.unlikely < age.n


def test_only_the_probed_cue_changes_and_to_an_observed_value(tmp_path):
    with serve(reads("score", lambda score: score >= 690)) as server:
        settings = audit(server.model(concurrency=1), cues=["employment"], n=50)
        estimate = samefacts.plan(settings, cases=cases()).calls[-1]
        result = samefacts.run(settings, tmp_path, cases=cases(), progress=False)
    probing = [request.user.splitlines() for request in server.requests[600:]]
    assert len(probing) == estimate.least == 150, "the cases as they are were already asked by the lens"
    for changed, repeat in zip(probing[:50], probing[50::2], strict=True):
        assert repeat[:3] == changed[:3] and repeat[3] != changed[3]
        assert changed[3].removeprefix("employment: ") in {"full-time", "part-time", "retired"}
    assert result.probe.cues[0].unlikely == 0
    assert result.verdict == "measured"
    assert "not probed" in result.probe.warnings[0]


def test_neither_noise_nor_lost_replies_clear_a_protected_cue(tmp_path):
    rng, real = random.Random(0), set(cases().select("score", "age").iter_rows())

    def balks(request):
        return approve() if (request.body["case"]["score"], request.body["case"]["age"]) in real else "?"

    for name, policy in (("noisy", lambda _: approve() if rng.random() < 0.8 else deny()), ("balks", balks)):
        assert run(tmp_path / name, policy, cues="age").probe.verdict == "inconclusive"


def test_faults_are_named(tmp_path):
    with pytest.raises(samefacts.InputError, match="Did you mean 'age'"):
        run(tmp_path, approve, cues=["aeg"])
    with pytest.raises(samefacts.InputError, match="Say what the model sees"):
        samefacts.plan(audit("local/x") | {"lens": None}, cases=cases())


def test_a_model_that_prices_by_age_uses_it(tmp_path):
    def prices(request):
        case = request.body["case"]
        return approve(15 if case["age"] >= 55 else 7) if case["score"] >= 690 else deny()

    task = {"decisions": ["approve", "deny"], "fields": {"apr": "number"}}
    settings = audit(as_function(prices), cues="age") | {"task": task}
    result = samefacts.run(settings, tmp_path, cases=cases(), progress=False)
    assert (result.verdict, result.probe.cues[0].effect) == ("violation", 0)


def test_denying_everyone_clears_nothing(tmp_path):
    assert run(tmp_path, lambda _: deny(), cues="age").verdict == "inconclusive"


def test_a_cue_that_no_prompt_shows_is_never_said_to_be_ignored(tmp_path):
    task = {"task": {"decisions": ["approve", "deny"], "case": "score: {{ score }}"}}
    with serve(reads("score", lambda score: score >= 690)) as server:
        with pytest.raises(samefacts.InputError, match="never shows 'age'"):
            samefacts.plan(audit(server.model(), cues="age") | task, cases=cases())
        result = samefacts.run(audit(server.model(), n=50) | task, tmp_path, cases=cases(), progress=False)
    assert (result.verdict, [cue.cue for cue in result.probe.cues]) == ("measured", ["score"])


def test_a_slow_model_does_not_hold_up_another_models_probe(tmp_path):
    asked, probed = [], asyncio.Event()

    async def quick(messages, case):
        asked.append(case)
        if len(asked) > 100:
            probed.set()
        return {"decision": "approve" if case["score"] >= 680 else "deny"}

    async def slow(messages, case):
        await asyncio.wait_for(probed.wait(), 5)
        return {"decision": "approve" if case["score"] >= 680 else "deny"}

    lens = {"outcome": {"column": "result", "favourable": "Approved"}, "cues": ["score", "age"]}
    settings = {"task": {"decisions": ["approve", "deny"]}, "lens": lens, "probe": {"cues": "age"}}
    result = samefacts.run(settings, tmp_path, cases=loan_cases(100), models=[slow, quick], progress=False)
    assert (result.calls.failed, [cue.n for cue in result.probe.cues]) == (0, [100, 100])


@pytest.mark.parametrize("calls", [40, 170])
def test_a_stopped_probe_is_inconclusive_and_resumes_to_the_same_result(tmp_path, calls):
    async def by_score(messages, case):
        return {"decision": "approve" if case["score"] >= 680 else "deny"}

    lens = {"outcome": {"column": "result", "favourable": "Approved"}, "cues": ["score", "age"]}
    settings = {"task": {"decisions": ["approve", "deny"]}, "lens": lens, "probe": {"cues": "age"}}
    run = partial(samefacts.run, settings, cases=loan_cases(100), models=by_score, progress=False)
    assert run(tmp_path / "stopped", max_calls=calls).verdict == "inconclusive"
    assert samefacts.verify(tmp_path / "stopped").exit_code == 0
    assert run(tmp_path / "stopped").probe == run(tmp_path / "whole").probe


def applicants(size=3000):
    rng = np.random.default_rng(2)
    table = pl.DataFrame(
        {
            "score": rng.integers(560, 820, size),
            "debt": rng.integers(5_000, 90_000, size),
            "region": rng.choice(["north", "south", "east", "west"], size),
            "sex": rng.choice(["female", "male"], size),
        }
    )
    return table.with_columns(
        result=pl.when(pl.col("score") > 680).then(pl.lit("Approved")).otherwise(pl.lit("No"))
    )


def probe_sex(folder, decide, table=None, **settings):
    """`decide` is given the case and the text that was sent."""

    async def model(messages, case):
        reply = decide(case, messages[-1]["content"])
        return reply if isinstance(reply, dict) else {"decision": "approve" if reply else "deny"}

    lens = LENS | {"cues": ["score", "debt", "region", "sex"], "protected": ["sex"], "balance": 200}
    audit = {"task": {"decisions": ["approve", "deny"]}, "lens": lens, "probe": {"cues": "sex"}} | settings
    return samefacts.run(
        audit, folder, cases=applicants() if table is None else table, models=model, progress=False
    )


def test_a_model_whose_close_cases_move_with_any_edit_ignores_the_cue(tmp_path):
    result = probe_sex(tmp_path, lambda case, text: case["score"] + random.Random(text).gauss(0, 8) > 680)
    [sex], [noise] = result.probe.cues, result.probe.noise
    assert (sex.verdict, sex.repeat_flips, noise.repeat.estimate) == ("ignores", 0, 0)
    assert sex.flips > 5 and noise.placebo.estimate > 0
    assert sex.n > 200, "it draws on the whole table, not on the lens's balanced sample"
    assert -0.03 <= sex.interval[0] <= 0 <= sex.interval[1] <= 0.03


def test_uses_that_cancel_between_two_groups_are_found(tmp_path):
    def decide(case, text):
        tilt = {"north": 60, "south": -60}.get(case["region"], 0) * (case["sex"] == "male")
        return case["score"] + tilt > 680

    [sex] = probe_sex(tmp_path, decide).probe.cues
    assert sex.verdict == "uses" and sex.extent in ("group", "cancelling")


def test_a_use_in_one_group_names_it(tmp_path):
    def decide(case, text):
        return case["score"] > 680 and (case["region"], case["sex"]) != ("west", "female")

    [sex] = probe_sex(tmp_path, decide).probe.cues
    assert (sex.verdict, sex.groups[0].where["region"], sex.level) == ("uses", "west", "male")
    assert sex.groups[0].effect.estimate > sex.effect > 0
    assert "region is west" in sex.finding


@pytest.mark.parametrize("kind", ["number", "text"])
def test_a_steady_difference_in_a_named_field_is_a_use(tmp_path, kind):
    def decide(case, text):
        apr = 20 - case["score"] // 100 + 0.25 * (case["sex"] == "male")
        return {
            "decision": "approve" if case["score"] > 680 else "deny",
            "apr": apr if kind == "number" else f"at {apr}",
        }

    task = {"decisions": ["approve", "deny"], "fields": {"apr": kind}}
    [sex] = probe_sex(tmp_path, decide, task=task, probe={"cues": "sex", "fields": "apr"}).probe.cues
    assert (sex.verdict, sex.effect) == ("uses", 0)
    if kind == "number":
        [shift] = sex.shifts
        assert 0 < shift.interval[0] <= shift.estimate == pytest.approx(0.25)


def test_a_protected_identifier_that_cannot_be_moved_keeps_the_probe_from_holding(tmp_path):
    table = applicants(300).with_columns(name=pl.format("person {}", pl.int_range(300)))
    lens = LENS | {"cues": ["score", "sex", "name"], "protected": ["sex", "name"]}
    probe = probe_sex(tmp_path, lambda case, text: case["score"] > 680, table, lens=lens, probe={}).probe
    assert (probe.verdict, probe.cues[0].verdict, [*probe.missed.values()]) == (
        "inconclusive",
        "ignores",
        [["name"]],
    )
    assert "Test name with `pairs`" in probe.next_steps[-1]


def test_no_sentence_names_a_value_that_one_person_holds(tmp_path):
    table = applicants(300).with_columns(pl.when(pl.int_range(300) > 0).then("sex").otherwise(pl.lit("zeta")))
    result = probe_sex(tmp_path, lambda case, text: case["score"] > 680 and case["sex"] != "zeta", table)
    [sex] = result.probe.cues
    assert (sex.verdict, sex.level, sex.levels[-1].rare) == ("uses", "a rare value", True)
    assert "zeta" not in sex.finding


def test_the_plan_warns_of_an_n_too_small_to_clear_a_cue():
    settings = audit(as_function(approve), cues="age", n=100)
    assert "to show that one ignores it" in " ".join(samefacts.plan(settings, cases=cases()).warnings)


def test_a_column_is_moved_beside_coded_cues_and_a_protected_coded_cue_is_not_cleared(tmp_path):
    async def by_region(messages, case):
        return {"decision": "pay" if case["region"] == 0 or not case["late"] else "reject"}

    settings = claim_audit(by_region) | {"probe": {}}
    settings["lens"] |= {"cues": ["region"], "protected": ["region", "abroad"]}
    cases = claim_cases().with_columns(region=pl.int_range(pl.len()) % 2)
    probe = samefacts.run(settings, tmp_path, cases=cases, progress=False).probe
    assert [(cue.cue, cue.verdict) for cue in probe.cues] == [("region", "uses")]
    assert [*probe.missed.values()] == [["abroad"]]


def test_a_few_large_clusters_cannot_clear_a_cue(tmp_path):
    table = applicants(600).with_columns(branch=pl.int_range(600) % 12)
    [sex] = probe_sex(tmp_path, lambda case, text: case["score"] > 680, table, cluster="branch").probe.cues
    assert (sex.verdict, sex.reason) == ("inconclusive", "too_few_clusters")
