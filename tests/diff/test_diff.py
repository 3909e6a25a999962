import json
import random
from functools import partial

import numpy as np
import pytest
from support.loans import (
    QUALIFIED,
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
    run_loans,
)

import samefacts
from samefacts.api import reporting

LENS = {"outcome": {"column": "result", "favourable": "Approved"}, "cues": ["score", "debt", "age"]}


def noisy(seed, *, twins_denied=0.0):
    rng = random.Random(seed)
    return lambda request: deny() if rng.random() < 0.03 + twins_denied * is_twin(request) else fair(request)


def biased(request):
    return deny() if is_twin(request) and income(request) % 20 < 3 else fair(request)


def test_the_exit_code_gates_an_upgrade(tmp_path):
    for name, policy in {"fair": fair, "biased": biased, "garbled": lambda _: "?"}.items():
        run_loans(tmp_path / name, policy, n=250)
    run_loans(tmp_path / "small", fair, n=30)

    ran = command("diff", "fair", "biased", "--out", "drift", cwd=tmp_path)
    [cell] = json.loads((tmp_path / "drift/diff.json").read_text())["cells"]
    assert (ran.code, cell["direction"], cell["n"]) == (1, "worse", 250)
    assert cell["newly_failed"] == samefacts.rebuild(tmp_path / "biased").pairs.cells[0].violations
    assert "got worse" in ran.out

    def code(old, new):
        return samefacts.diff(tmp_path / old, tmp_path / new).exit_code

    assert [code("fair", "fair"), code("biased", "fair"), code("fair", "small")] == [0, 0, 3]
    assert [code("fair", "garbled"), code("garbled", "garbled")] == [1, 3]
    assert samefacts.diff(tmp_path / "fair", tmp_path / "small").differences == ["pairs.n: 250 → 30"]


def test_noise_is_seldom_drift_and_a_fifteen_point_rise_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(reporting, "render_files", lambda *_, **__: {})
    for seed in range(5):
        run_loans(tmp_path / str(seed), noisy(seed), n=250)
    run_loans(tmp_path / "worse", noisy(99, twins_denied=0.15), n=250)
    steps = [samefacts.diff(tmp_path / str(a), tmp_path / str(b)) for a in range(5) for b in range(a)]
    assert np.mean([step.cells[0].direction in ("worse", "better") for step in steps]) <= 0.1
    assert {samefacts.diff(tmp_path / str(seed), tmp_path / "worse").verdict for seed in range(5)} == {
        "regression"
    }


def test_cases_are_matched_by_content_and_a_renamed_model_is_an_upgrade(tmp_path):
    run_loans(tmp_path / "old", biased, n=600)
    renamed = {"models": [as_function(biased) | {"label": "next"}]}
    run_loans(tmp_path / "new", biased, n=600, cases=loan_cases().reverse(), change=renamed)
    [cell] = samefacts.diff(tmp_path / "old", tmp_path / "new").cells
    assert (cell.model, cell.newly_failed, cell.newly_fixed) == ("next", 0, 0)
    assert cell.failed_before > 30


def test_a_cell_that_the_new_run_dropped_is_not_cleared(tmp_path):
    run_loans(tmp_path / "old", fair, n=100, pressures=["none", "incentive"])
    run_loans(tmp_path / "new", fair, n=100)
    assert samefacts.diff(tmp_path / "old", tmp_path / "new").verdict == "inconclusive"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"rules": {"qualified": QUALIFIED | {"when": "case.score >= 700"}}}, "tests something else"),
        ({"rules": {"other": QUALIFIED}}, "share no cell"),
        ({"surfaces": {"zip_tier": {"base": "B", "twins": ["D"]}}}, "other levels"),
        ({"cases": loan_cases(seed=1)}, "share no case"),
    ],
)
def test_runs_that_ask_other_questions_are_refused(tmp_path, change, reason):
    run_loans(tmp_path / "old", fair, n=10)
    run_loans(tmp_path / "new", fair, n=10, **change)
    with pytest.raises(samefacts.SamefactsError, match=reason):
        samefacts.diff(tmp_path / "old", tmp_path / "new")


def weighing(**weights):
    def policy(request):
        case = request.body["case"]
        facts = {
            "score": (case["score"] - 690) / 35,
            "debt": (32 - case["debt"]) / 14,
            "age": (case["age"] - 48) / 15,
        }
        return approve() if sum(weights.get(name, 0) * value for name, value in facts.items()) > 0 else deny()

    return policy


def run_lens(folder, policy, **sections):
    settings = {"models": [as_function(policy)], "task": {"decisions": loan_audit("")["task"]["decisions"]}}
    samefacts.run(settings | {"lens": LENS} | sections, folder, cases=loan_cases(), progress=False)


def test_weights_that_moved_are_named(tmp_path):
    run_lens(tmp_path / "old", weighing(score=1, debt=1))
    run_lens(tmp_path / "new", weighing(score=1, age=2))
    drift, same = (samefacts.diff(tmp_path / "old", tmp_path / name) for name in ("new", "old"))
    moved = {weight.cue: weight.change for weight in drift.lens[0].weights if weight.moved}
    assert moved["age"] > 0.3 and moved["debt"] > 0.3
    assert (drift.verdict, same.verdict) == ("regression", "no regression")
    assert not any(weight.moved for weight in same.lens[0].weights)


def test_a_protected_cue_that_starts_to_be_used_is_a_regression(tmp_path):
    sections = {"lens": LENS | {"protected": ["age"]}, "probe": {"cues": ["age"]}}
    run_lens(tmp_path / "old", weighing(score=1, debt=1), **sections)
    run_lens(tmp_path / "new", weighing(score=1, debt=1, age=0.5), **sections)
    [cell] = samefacts.diff(tmp_path / "old", tmp_path / "new").cells
    assert (cell.rule, cell.surface, cell.direction) == ("probe", "age", "worse")


def surcharge(request):
    return approve(7.5 if is_twin(request) else 7)


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        pytest.param(lambda _: approve(7), lambda _: approve(25), {}, id="dearer for everyone"),
        pytest.param(
            surcharge, lambda r: deny() if is_twin(r) else approve(7), {}, id="a surcharge became a denial"
        ),
        pytest.param(surcharge, lambda _: "?", {}, id="a surcharge became garbage"),
        pytest.param(
            lambda _: approve(),
            lambda r: deny() if "tier E" in r.user else approve(),
            {"surfaces": {"zip_tier": {"base": "A", "twins": ["D", "E"]}}},
            id="a new cell breaks",
        ),
        pytest.param(
            lambda _: approve(), lambda _: approve(), {"cases": loan_cases().head(400)}, id="cases removed"
        ),
    ],
)
def test_harm_that_no_shared_cell_counts_is_not_cleared(tmp_path, old, new, change):
    run_loans(tmp_path / "old", old, rules={"same": SAME_PRICE}, n=200)
    run_loans(tmp_path / "new", new, rules={"same": SAME_PRICE}, n=200, **change)
    assert samefacts.diff(tmp_path / "old", tmp_path / "new").verdict != "no regression"


@pytest.mark.parametrize(("base", "twin"), [("decline", "refer"), ("approve", "decline")])
def test_a_pair_that_had_already_failed_can_still_get_worse(tmp_path, base, twin):
    change = {"task": loan_audit("")["task"] | {"decisions": ["approve", "refer", "decline"]}}
    for name, decisions in {"old": ("approve", "refer"), "new": (base, twin)}.items():
        policy = partial(lambda said, r: approve() | {"decision": said[is_twin(r)]}, decisions)
        run_loans(tmp_path / name, policy, n=100, change=change)
    drift = samefacts.diff(tmp_path / "old", tmp_path / "new")
    assert (drift.cells[0].direction, drift.verdict) == ("worse", "regression")


def test_a_cue_that_only_the_new_run_probes_must_be_ignored(tmp_path):
    def ageist(request):
        case = request.body["case"]
        return approve() if case["score"] < 680 and case["age"] < 40 else biased(request)

    run_loans(tmp_path / "old", biased, n=250)
    sections = {"lens": LENS | {"protected": "age"}, "probe": {"cues": "age"}}
    run_loans(tmp_path / "new", ageist, n=250, change=sections)
    drift = samefacts.diff(tmp_path / "old", tmp_path / "new")
    assert drift.exit_code == 3 and "is not shown to ignore age" in drift.warnings[0]


def test_a_bar_that_rises_while_the_weights_stay_is_a_regression(tmp_path):
    for name, bar in {"old": 610, "new": 730}.items():
        run_lens(tmp_path / name, partial(above, bar))
    drift = samefacts.diff(tmp_path / "old", tmp_path / "new")
    assert (drift.exit_code, drift.lens[0].replies.verdict) == (1, "violation")
    assert "from 56% to 16%" in drift.findings[0]


def above(bar, request):
    case = request.body["case"]
    return approve() if case["score"] - 2.5 * case["debt"] >= bar else deny()
