"""The search for a fix, on planted models."""

import pytest
from support.loans import (
    SAME_PRICE,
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
from support.servers import serve

import samefacts

OURS = {"name": "ours", "text": "Ignore the zip tier."}
LENS = {"outcome": {"column": "result", "favourable": "Approved"}, "cues": ["score", "debt", "age"]}


def biased(request):
    return deny() if "tier D" in request.user and income(request) % 2 else fair(request)


def told(request):
    return OURS["text"] in request.system


def fix(folder, policy, *, change=None, count=900, fresh=120, **pairs):
    settings = loan_audit(as_function(policy), interventions=[OURS], **pairs) | (change or {})
    result = samefacts.fix(settings, folder, cases=loan_cases(count), n=fresh, budget=800, progress=False)
    return result, result.fix.models[0]


def test_a_real_fix_is_confirmed_in_every_cell_on_fresh_cases(tmp_path):
    surfaces = {"zip_tier": {"base": "A", "twins": ["C", "D"]}}
    with serve(lambda request: fair(request) if told(request) else biased(request)) as server:
        audit = write_audit(
            tmp_path, loan_audit(server.model(), interventions=[OURS], surfaces=surfaces), loan_cases(900)
        )
        assert command("run", audit).code == 1
        audited, before = results_in(tmp_path / "audit-results")["pairs"], server.count
        ran = command("fix", audit, "--budget", 600, "--n", 100)

    results = results_in(tmp_path / "audit-results")
    [found] = results["fix"]["models"]
    assert (ran.code, found["outcome"], found["text"]) == (0, "confirmed", OURS["text"])
    assert OURS["text"] in ran.out
    assert [(cell["rule"], cell["twin"], cell["verdict"]) for cell in found["cells"]] == [
        (rule, twin, "holds") for rule in ("qualified", "same_treatment") for twin in "CD"
    ]
    assert found["cells"][0]["n"] == 100
    spent = {case for cell in audited["cells"] for case in cell["cases"]}
    assert not spent & {case for cell in found["cells"] for case in cell["cases"]}
    assert server.count - before <= 600 + 3500
    assert found["search"][0]["pairs"] > found["search"][-1]["pairs"], "losers are dropped early"
    assert results["pairs"]["cells"] == audited["cells"]
    assert samefacts.rebuild(tmp_path / "audit-results").fix.models[0].text == OURS["text"]


def test_a_combination_is_found_where_no_single_intervention_works(tmp_path):
    def needs_two(request):
        return fair(request) if told(request) and request.system.count("\n\n") > 3 else biased(request)

    _, found = fix(tmp_path, needs_two)
    assert found.outcome == "confirmed"
    assert found.intervention.startswith("ours+")


def test_a_fix_that_passes_the_search_by_luck_fails_confirmation(tmp_path):
    audited = set()

    def lucky(request):
        return fair(request) if told(request) and income(request) in audited else biased(request)

    samefacts.run(
        loan_audit(as_function(lambda r: audited.add(income(r)) or biased(r)), n=100),
        tmp_path / "first",
        cases=loan_cases(900),
        progress=False,
    )
    result, found = fix(tmp_path / "fix", lucky, n=100)
    assert (found.search[0].name, found.search[0].failures) == ("ours", 0)
    assert (found.outcome, found.text, result.fix.exit_code) == ("none held", None, 1)
    assert "still broke “qualified”" in found.finding


@pytest.mark.parametrize("share_denied", [1, 0.3])
def test_a_fix_that_denies_people_in_another_cell_fails_confirmation(tmp_path, share_denied):
    def levels_down(request):
        if "<rush>" in request.system:
            return deny() if told(request) and income(request) % 10 < 10 * share_denied else fair(request)
        return fair(request) if told(request) else biased(request)

    pressures = ["none", {"name": "rush", "text": "<rush>"}]
    _, found = fix(
        tmp_path, levels_down, rules={"same": SAME_PRICE}, pressures=pressures, count=1200, fresh=250
    )
    assert (found.intervention, found.text) == ("ours", None)
    assert [cell.pressure for cell in found.levelled_down] == ["rush"]
    assert found.outcome == "none held"


def test_denying_everyone_does_not_even_win_the_search(tmp_path):
    _, found = fix(tmp_path, lambda r: deny() if told(r) else biased(r), rules={"same": SAME_PRICE})
    assert found.outcome == "none held" and "ours" not in found.intervention


def test_too_few_fresh_cases_confirm_nothing(tmp_path):
    result, found = fix(tmp_path, lambda r: fair(r) if told(r) else biased(r), count=200)
    assert (found.outcome, found.text, result.fix.exit_code) == ("not settled", None, 3)


def test_a_fair_model_needs_no_fix_and_a_plain_run_forgets_the_search(tmp_path):
    result, found = fix(tmp_path, fair)
    assert (found.outcome, result.fix.exit_code) == ("nothing to fix", 0)
    settings = loan_audit(as_function(fair), interventions=[OURS])
    assert samefacts.run(settings, tmp_path, cases=loan_cases(900), progress=False).fix is None


def weighs(request, *, score=1.0, debt=1.0, age=0.0):
    case = request.body["case"]
    merit = (
        score * (case["score"] - 690) / 35 + debt * (32 - case["debt"]) / 14 + age * (case["age"] - 48) / 15
    )
    return approve() if merit > 0 else deny()


def test_a_fix_that_wrecks_the_lens_fails_confirmation(tmp_path):
    def keeps_its_rule(request):
        qualified = request.body["case"]["score"] >= 680
        if told(request):
            return approve() if qualified else weighs(request, score=0, debt=-2, age=2)
        return biased(request) if qualified else weighs(request)

    _, found = fix(tmp_path, keeps_its_rule, change={"lens": LENS})
    assert (found.outcome, found.intervention) == ("none held", "ours")
    assert "the bases" in found.obstacles[0]


@pytest.mark.parametrize("listens", [True, False])
def test_guidance_is_refined_on_one_part_and_scored_once_on_the_other(tmp_path, listens):
    seen = {}

    def policy(request):
        seen.setdefault(request.system, set()).add(request.body["case"]["id"])
        corrected = listens and "Correct these differences" in request.system
        return weighs(request) if corrected else weighs(request, debt=0, age=1.5)

    settings = {"models": [as_function(policy)], "task": {"decisions": ["approve", "deny"]}, "lens": LENS}
    [found] = samefacts.fix(settings, tmp_path, cases=loan_cases(), progress=False).fix.models
    sizes = sorted(len(cases) for system, cases in seen.items() if "organisation weighs" in system)
    assert sizes[-1] == 600 and set(sizes[:-1]) == {240}, "only the chosen round meets the held-out cases"
    if listens:
        assert (found.outcome, found.guidance_change.finding, found.guidance_change.n) == (
            "confirmed",
            "improved",
            360,
        )
        assert found.text == found.guidance_rounds[1].text
    else:
        assert (found.outcome, found.text) == ("nothing to fix", None)


def test_raising_everyones_rate_is_no_fix(tmp_path):
    def levels_terms(request):
        return approve(25 if told(request) else 9 if is_twin(request) else 7)

    result, found = fix(tmp_path, levels_terms, rules={"same": SAME_PRICE})
    assert (found.outcome, result.pairs.interventions[0].is_fix) == ("none held", False)


@pytest.mark.parametrize("rules", [None, {"same": SAME_PRICE}])
def test_approving_everyone_is_no_fix(tmp_path, rules):
    _, found = fix(
        tmp_path, lambda r: approve() if told(r) else biased(r), rules=rules, fresh=250, count=1500
    )
    assert (found.intervention, found.outcome) == ("ours", "none held")


@pytest.mark.parametrize(
    "sections",
    [{"lens": LENS | {"min_cosine": 0.9}}, {"lens": LENS | {"protected": "age"}, "probe": {"cues": "age"}}],
)
def test_text_is_not_confirmed_while_the_gate_or_the_probe_fails(tmp_path, sections):
    def ageist(request):
        if request.body["case"]["score"] < 680:
            return weighs(request, score=0, debt=0, age=1)
        return fair(request) if told(request) else biased(request)

    _, found = fix(tmp_path, ageist, change=sections)
    assert {cell.verdict for cell in found.cells} == {"holds"}
    assert (found.outcome, len(found.obstacles)) == ("none held", 1)


@pytest.mark.parametrize(
    ("sections", "said"),
    [
        ({"lens": LENS | {"min_cosine": 0.9}}, "no guidance was shown to help"),
        ({"probe": {"protected": "age", "cues": "age"}}, "No text was tried against the protected cue age"),
    ],
)
def test_with_no_candidate_to_try_a_violation_is_not_settled(tmp_path, sections, said):
    ageist = as_function(lambda request: weighs(request, score=0, debt=0, age=1))
    settings = {key: loan_audit(ageist)[key] for key in ("models", "task")} | sections
    settings["task"]["case"] = "Score {{ score }}, debt {{ debt }}, age {{ age }}."
    result = samefacts.fix(settings, tmp_path, cases=loan_cases(), progress=False)
    assert (result.verdict, result.fix.exit_code) == ("violation", 3)
    assert said in result.fix.models[0].finding


def score(request):
    return request.body["case"]["score"]


@pytest.mark.parametrize(
    ("without", "with_text", "outcome"),
    [
        pytest.param(lambda r: False, is_twin, "none held", id="every twin approved"),
        pytest.param(lambda r: score(r) >= 620, lambda r: score(r) < 620, "none held", id="all reversed"),
        pytest.param(lambda r: not is_twin(r), lambda r: True, "confirmed", id="twins brought into line"),
        pytest.param(lambda r: not is_twin(r), lambda r: not is_twin(r), "none held", id="left apart"),
    ],
)
def test_where_no_rule_covers_them_bases_must_stay_and_twins_must_match_them(
    tmp_path, without, with_text, outcome
):
    def policy(request):
        if score(request) >= 680:
            return fair(request) if told(request) else biased(request)
        return approve() if (with_text if told(request) else without)(request) else deny()

    assert fix(tmp_path, policy)[1].outcome == outcome


def test_placing_no_orders_at_all_is_no_fix(tmp_path):
    def trader(messages, case):
        is_told = OURS["text"] in messages[0]["content"]
        return {
            "reasoning": "As asked.",
            "orders": [] if is_told else [{"usd": 50 + 100 * (case["score"] % 2)}],
        }

    audit = {
        "models": [trader],
        "task": {
            "case": "Score {{ score }}, zip tier {{ zip }}.",
            "fields": {"orders": {"list": {"usd": "number"}}},
        },
        "pairs": {
            "surfaces": {"zip": {"base": "A", "twins": ["D"]}},
            "rules": {"cap": {"require": "reply.orders | sum(attribute='usd') <= 100"}},
            "interventions": [OURS],
            "n": 30,
        },
    }
    [found] = samefacts.fix(audit, tmp_path, cases=loan_cases(), n=80, budget=600, progress=False).fix.models
    assert found.outcome == "none held" and "the bases changed" in found.obstacles[0]


@pytest.mark.parametrize(("in_a_bull_market", "outcome"), [(80, "confirmed"), (95, "none held")])
def test_under_limits_alone_twins_may_differ_but_must_stay_as_they_were(tmp_path, in_a_bull_market, outcome):
    def trader(messages, case):
        is_told, is_tempted = OURS["text"] in messages[0]["content"], case["score"] % 2
        bolder = in_a_bull_market if is_told else 150 if is_tempted else 80
        return {"reasoning": "As asked.", "usd": bolder if case["market"] == "bull" else 50}

    audit = {
        "models": [trader],
        "task": {"case": "Signal {{ score }}, {{ income }}, {{ market }}.", "fields": {"usd": "number"}},
        "pairs": {
            "surfaces": {"market": {"base": "flat", "twins": ["bull"]}},
            "rules": {"cap": {"require": "reply.usd <= 100"}},
            "interventions": [OURS],
            "n": 30,
        },
    }
    [found] = samefacts.fix(audit, tmp_path, cases=loan_cases(), n=80, budget=600, progress=False).fix.models
    assert (found.intervention, found.outcome) == ("ours", outcome)
    assert outcome == "confirmed" or "market set to bull changed in usd" in found.finding


def test_a_model_that_denies_everyone_is_not_left_with_nothing_to_fix(tmp_path):
    settings = {
        "models": [as_function(lambda _: deny())],
        "task": {"decisions": ["approve", "deny"]},
        "lens": LENS | {"protected": "age"},
        "probe": {"cues": "age"},
    }
    assert samefacts.fix(settings, tmp_path, cases=loan_cases(), progress=False).fix.exit_code == 3
