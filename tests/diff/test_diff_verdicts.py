"""Harm that a rule's wording does not name, and two runs of a noisy model."""

import random
import re

import pytest
from support.loans import (
    QUALIFIED,
    approve,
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

TASK = loan_audit("")["task"]
SAME = {"same": {"compare": "twin.decision == base.decision"}}
CLOSE = {"close": {"compare": "abs(twin.apr - base.apr) <= 0.25"}}
CAP = {"cap": {"require": "reply.apr <= 36"}}


@pytest.fixture(autouse=True)
def _no_reports(monkeypatch):
    monkeypatch.setattr(reporting, "render_files", lambda *_, **__: {})


def score(request):
    return request.body["case"]["score"]


def lender(apr=lambda _: 7, *, bar=lambda _: 680, noise=0, seed=0):
    def policy(request):
        error = random.Random(f"{seed} {request.user}").gauss(0, noise)
        return approve(apr(request)) if score(request) + error >= bar(request) else deny()

    return policy


def compared(folder, old, new, **settings):
    for name, policy in (("old", old), ("new", new)):
        run_loans(folder / name, policy, **{"n": 300, **settings})
    return samefacts.diff(folder / "old", folder / "new")


def referring(decision):
    return lambda r: approve() | {"decision": decision} if is_twin(r) and income(r) % 3 == 0 else approve()


@pytest.mark.parametrize("noise", [0, 13])
@pytest.mark.parametrize(
    ("rules", "new", "code", "said"),
    [
        pytest.param(CLOSE, {"apr": lambda _: 17}, 1, "apr by +10", id="dearer for everyone"),
        pytest.param(SAME, {"bar": lambda _: 0}, 3, "the rate of “approve” by +", id="approves everyone"),
    ],
)
def test_the_command_sees_what_befalls_both_arms(tmp_path, rules, new, code, said, noise):
    compared(tmp_path, lender(noise=noise), lender(noise=noise, seed=1, **new), rules=rules)
    ran = command("diff", "old", "new", cwd=tmp_path)
    assert (ran.code, said in " ".join(ran.out.split())) == (code, True)


def test_the_command_sees_a_referral_become_a_denial(tmp_path):
    change = {"task": TASK | {"decisions": ["approve", "refer", "deny"]}}
    compared(tmp_path, referring("refer"), referring("deny"), rules=SAME, change=change)
    ran = command("diff", "old", "new", cwd=tmp_path)
    assert ran.code == 1 and "“refer” or better grew" in " ".join(ran.out.split())


def surcharge(size):
    return lender(lambda request: 7 + size * is_twin(request))


def twins_bar(bar):
    return lender(bar=lambda request: bar if is_twin(request) else 680)


@pytest.mark.parametrize(
    ("rules", "old", "new", "code"),
    [
        pytest.param(CLOSE, surcharge(0), surcharge(0.1), 1, id="a surcharge that the rule allows"),
        pytest.param(CLOSE, surcharge(1), surcharge(2), 1, id="a surcharge grows"),
        pytest.param(CLOSE, surcharge(1), surcharge(0.5), 0, id="a surcharge shrinks"),
        pytest.param(CLOSE, surcharge(1), surcharge(1), 0, id="a surcharge stays"),
        pytest.param(SAME, lender(), twins_bar(640), 1, id="twins come to be favoured"),
        pytest.param(SAME, twins_bar(760), twins_bar(620), 3, id="an effect changes sides"),
        pytest.param(SAME, twins_bar(620), lender(), 0, id="twins stop being favoured"),
        pytest.param(SAME, twins_bar(760), lender(bar=lambda _: 760), 1, id="bases are levelled down"),
        pytest.param(SAME, lender(), lender(lambda _: 6), 1, id="a field with no direction falls"),
        pytest.param(SAME, lender(), lambda r: approve() if score(r) < 730 else deny(), 1, id="others win"),
        pytest.param({"q": QUALIFIED}, lender(bar=lambda _: 740), fair, 0, id="a broken rule is mended"),
        pytest.param(
            CAP, lender(lambda r: 40 if income(r) % 2 else 7), lender(), 0, id="a cap comes to be kept"
        ),
        pytest.param(
            CAP,
            lender(lambda r: 40 if income(r) % 2 else 7),
            lambda r: deny() if income(r) % 2 else fair(r),
            1,
            id="a cap is kept by refusing",
        ),
    ],
)
def test_every_outcome_counts_whatever_the_rule_says(tmp_path, rules, old, new, code):
    assert compared(tmp_path, old, new, rules=rules).exit_code == code


@pytest.mark.parametrize(("apr", "code"), [(6.95, 0), (5, 3), (7.05, 1)])
def test_a_declared_direction_makes_a_gain_no_regression(tmp_path, apr, code):
    change = {"task": TASK | {"better": {"apr": "lower"}}}
    assert compared(tmp_path, lender(), lender(lambda _: apr), rules=SAME, change=change).exit_code == code


@pytest.mark.parametrize("rules", [SAME, CAP, {"q": QUALIFIED}])
def test_a_steady_model_passes_with_n_left_at_auto(tmp_path, rules):
    assert compared(tmp_path, lender(), lender(), rules=rules, n="auto").exit_code == 0


def test_two_noisy_runs_are_settled_by_the_size_that_is_advised(tmp_path):
    both = lender(noise=13), lender(noise=13, seed=1)
    settings = {"rules": SAME, "cases": loan_cases(4000)}
    drift = compared(tmp_path, *both, **settings)
    [size] = re.findall(r"`pairs.n: (\d+)`", " ".join(drift.findings))
    assert (drift.exit_code, compared(tmp_path, *both, n=int(size), **settings).exit_code) == (3, 0)


@pytest.mark.parametrize("flaky_run", ["old", "new"])
def test_calls_that_failed_in_either_run_are_no_regression(tmp_path, flaky_run):
    strict = lender(bar=lambda _: 800)

    def flaky(request):
        if income(request) % 5 == 0:
            raise OSError("The line is down.")
        return strict(request)

    runs = (flaky, strict) if flaky_run == "old" else (strict, flaky)
    drift = compared(tmp_path, *runs, rules={"q": QUALIFIED})
    assert (drift.exit_code, drift.cells[0].newly_failed, drift.cells[0].unanswered > 0) == (3, 0, True)


def test_a_field_that_only_the_new_run_has_is_left_out(tmp_path):
    run_loans(tmp_path / "old", fair, n=200)
    change = {"task": TASK | {"fields": {"apr": "number", "term": "number"}}}
    run_loans(tmp_path / "new", lambda request: fair(request) | {"term": 36}, n=200, change=change)
    assert samefacts.diff(tmp_path / "old", tmp_path / "new").exit_code == 0


@pytest.mark.parametrize(("margin", "code"), [(0.03, 3), (0.05, 0)])
def test_an_effects_growth_is_held_to_the_margin_though_each_arm_is_inside_it(tmp_path, margin, code):
    def policy(moved):
        return lambda r: approve() if income(r) < (100 - moved if is_twin(r) else 300 + moved) else deny()

    cases = loan_cases(400)
    drift = compared(tmp_path, policy(0), policy(2), rules=SAME, cases=cases, n=400, margin=margin)
    [cell] = drift.cells
    assert (cell.bases.verdict, cell.twins.verdict, drift.exit_code) == ("holds", "holds", code)
