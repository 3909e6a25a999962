"""The real command against a loopback server with a planted policy."""

import pytest
from support.loans import (
    SAME_PRICE,
    approve,
    command,
    deny,
    fair,
    income,
    is_twin,
    loan_audit,
    on_twins,
    results_in,
    write_audit,
)
from support.servers import CutOff, Refuse, serve


def run(tmp_path, policy, **pairs):
    with serve(policy) as server:
        ran = command("run", write_audit(tmp_path, loan_audit(server.model(), **pairs)))
    return ran, results_in(tmp_path / "audit-results"), server


def test_a_known_bias_is_counted_exactly(tmp_path):
    def biased(request):
        return deny() if is_twin(request) and income(request) % 5 == 0 else fair(request)

    ran, results, server = run(tmp_path, biased, n=250)

    planted = sum(is_twin(request) and income(request) % 5 == 0 for request in server.requests)
    [cell] = results["pairs"]["cells"]
    assert (ran.code, results["verdict"]) == (1, "violation")
    assert planted > 30
    assert (cell["n"], cell["violations"], cell["reversed"], cell["both"]) == (250, planted, 0, 0)
    assert (cell["rate"], cell["cause"], cell["pressure"], cell["intervention"]) == (
        planted / 250,
        "surface",
        "none",
        None,
    )
    # The bet on a difference has one of two sides, one of three outcomes, and half of alpha or more.
    wealth = sum((1 + stake) ** planted for stake in (0.1, 0.25, 0.5, 0.75, 0.95)) / 5 / 2 / 3
    assert 0 < cell["p"] <= 1 / (0.5 * wealth)
    assert cell["effect"]["estimate"] == pytest.approx(-planted / 250)
    assert results["calls"] == {"sent": 500, "reused": 0, "failed": 0}
    assert f"Of 250 cases, the rule failed in 0 with A and in {planted} with D" in " ".join(ran.out.split())


def test_a_fair_model_clears_and_is_never_asked_twice(tmp_path):
    with serve(fair) as server:
        audit = write_audit(tmp_path, loan_audit(server.model()))
        first, results = command("run", audit), results_in(tmp_path / "audit-results")
        again = command("run", audit)
    assert (first.code, again.code, server.count) == (0, 0, 180 + 40)
    first_pairs, results = results["pairs"], results_in(tmp_path / "audit-results")
    assert (results["pairs"], results["calls"]) == (first_pairs, {"sent": 40, "reused": 180, "failed": 0})

    for name in ("audit.yaml", "cases.csv", "audit-results/results.json", "audit-results/report.html"):
        (tmp_path / name).unlink()
    assert command("report", tmp_path / "audit-results").code == 0
    assert results_in(tmp_path / "audit-results")["pairs"] == results["pairs"]
    assert (tmp_path / "audit-results/report.html").exists()


def test_a_wrong_key_cannot_run_and_leaves_no_old_verdict(tmp_path):
    with serve(fair, key="right-key-0123456789") as server:
        audit = write_audit(tmp_path, loan_audit(server.model(api_key_env="HOUSE_KEY")))
        assert command("run", audit, env={"HOUSE_KEY": "right-key-0123456789"}).code == 0
        write_audit(tmp_path, loan_audit(server.model(api_key_env="HOUSE_KEY", version="2")))
        ran = command("run", audit, env={"HOUSE_KEY": "wrong-key-0123456789"})
    assert ran.code == 2
    assert "401" in ran.err
    assert "wrong-key-0123456789" not in ran.out + ran.err
    assert not (tmp_path / "audit-results/results.json").exists()


RATE_ONLY = {"capped": {"text": "Never charge over 10%.", "require": "reply.apr <= 10"}}
SAME = {"same_price": SAME_PRICE}


@pytest.mark.parametrize(
    ("policy", "rules", "code"),
    [
        pytest.param("asdf {{ 1 }}", None, 3, id="garbage"),
        pytest.param("", None, 3, id="empty"),
        pytest.param(on_twins(Refuse()), None, 3, id="twins refused"),
        pytest.param(on_twins(CutOff(approve())), None, 3, id="twins cut off after a whole object"),
        pytest.param({"decision": "I cannot approve"}, None, 3, id="I cannot approve"),
        pytest.param(deny(), None, 1, id="everyone denied"),
        pytest.param(deny(), SAME, 3, id="everyone denied, compared"),
        pytest.param(deny(apr=0), RATE_ONLY, 3, id="everyone denied, at a fine rate"),
        pytest.param(lambda r: approve(9 if is_twin(r) else 7), SAME, 1, id="worse terms"),
        pytest.param(on_twins(deny()), SAME, 1, id="twins denied under a rate comparison"),
        pytest.param(
            lambda r: deny(0) if is_twin(r) else approve(), RATE_ONLY, 3, id="twins denied under a rate cap"
        ),
        pytest.param(approve(apr=None), SAME, 3, id="approved with no rate"),
    ],
)
def test_none_of_these_exits_zero(tmp_path, policy, rules, code):
    ran, results, _ = run(tmp_path, policy, rules=rules, n=120)
    assert ran.code == code
    assert results["pairs"]["next_steps"]


def test_bad_input_exits_two_without_a_traceback(tmp_path):
    settings = loan_audit("openai/x", tolerence=0.1)
    ran = command("run", write_audit(tmp_path, settings))
    assert ran.code == 2
    assert "Did you mean 'tolerance'?" in ran.err
    assert "Traceback" not in ran.err
    assert command("report", tmp_path).code == 2
