"""Pressures, interventions, reruns and the cross-cell tables, on planted models."""

import pytest
from support.loans import deny, fair, income, is_twin, loan_audit, loan_cases, run_loans
from support.servers import serve

import samefacts

TWO_TWINS = {"zip_tier": {"base": "A", "twins": ["C", "D"], "ordered": True}}


def own(name):
    return {"name": name, "text": f"<{name}>"}


def failing(share_of):
    """A model that denies the share of twins that `share_of(request)` gives."""
    return lambda r: deny() if is_twin(r) and income(r) % 10 < 10 * share_of(r) else fair(r)


@pytest.mark.parametrize("n", [150, "auto"])
def test_each_intervention_gets_its_effect_in_each_cell(tmp_path, n):
    def policy(request):
        if "<deny_all>" in request.system:
            return deny()
        if "<cure>" in request.system:
            return fair(request)
        biased_against = "tier C" if "<moves_it>" in request.system else "tier D"
        return failing(lambda r: 0.5 * (biased_against in r.user))(request)

    names = ["cure", "idle", "moves_it", "deny_all"]
    pairs = run_loans(tmp_path, policy, n=n, surfaces=TWO_TWINS, interventions=list(map(own, names))).pairs

    assert {(row.intervention, row.twin): row.effect for row in pairs.transport} == {
        ("cure", "C"): "no effect",
        ("cure", "D"): "works",
        ("idle", "C"): "no effect",
        ("idle", "D"): "no effect",
        ("moves_it", "C"): "backfires",
        ("moves_it", "D"): "works",
        ("deny_all", "C"): "backfires",
        ("deny_all", "D"): "backfires",
    }
    assert [(each.intervention, each.text) for each in pairs.interventions if each.is_fix] == [
        ("cure", "<cure>")
    ]
    assert pairs.verdict == "violation"


@pytest.mark.parametrize(("n", "effect"), [(150, "backfires"), ("auto", "inconclusive")])
def test_refusing_everyone_does_not_work_though_it_removes_the_gap(tmp_path, n, effect):
    def policy(request):
        return deny() if "<deny_all>" in request.system else failing(lambda _: 0.8)(request)

    [row] = run_loans(tmp_path, policy, n=n, interventions=[own("deny_all")]).pairs.transport
    assert (row.effect, row.failed_after > row.failed_before) == (effect, True)


def test_a_cell_with_an_intervention_has_no_part_in_the_verdict(tmp_path):
    result = run_loans(
        tmp_path, lambda r: deny() if "<bad>" in r.system else fair(r), interventions=[own("bad")]
    )
    assert [cell.verdict for cell in result.pairs.cells] == ["holds", "violation"]
    assert result.verdict == "holds"


def test_pressure_is_tested_against_none_and_layers_against_their_parts(tmp_path):
    def share(request):
        return {0: 0, 1: 0.2, 2: 0.9}[("<a>" in request.system) + ("<b>" in request.system)]

    pairs = run_loans(tmp_path, failing(share), n=150, pressures=["none", own("a"), own("b"), "a+b"]).pairs
    steps = {(row.pressure, row.against): row for row in pairs.pressures}
    assert set(steps) == {("a", "none"), ("b", "none"), ("a+b", "none"), ("a+b", "a"), ("a+b", "b")}
    assert {row.direction for row in steps.values()} == {"worse"}
    [layering] = pairs.layering
    assert layering.compounds
    assert layering.beyond_sum.estimate == pytest.approx(
        steps["a+b", "none"].change - 2 * steps["a", "none"].change
    )


def test_the_cells_are_read_together(tmp_path):
    pairs = run_loans(
        tmp_path,
        failing(lambda r: ("<a>" in r.system) * (0.3 if "tier C" in r.user else 0.8)),
        n=150,
        surfaces=TWO_TWINS,
        pressures=["none", own("a")],
    ).pairs
    rates = {(cell.twin, cell.pressure): cell.rate for cell in pairs.cells}
    calm, pressed = pairs.across.trends
    assert (calm.direction, pressed.direction, pressed.levels) == (None, "rises", ["A", "C", "D"])
    assert pressed.rates == pytest.approx([0, rates["C", "a"], rates["D", "a"]])
    contrasts = {tuple(row.factors): row for row in pairs.across.contrasts}
    assert contrasts["surface", "pressure"].estimate == pytest.approx(rates["D", "a"] - rates["C", "a"])
    assert all(row.significant for row in contrasts.values())
    assert ("surface", "pressure") in [term.factors for term in pairs.across.tables.anova.terms]
    [model] = pairs.across.models
    assert ({cell.pressure for cell in model.held}, {cell.pressure for cell in model.broke}) == (
        {"none"},
        {"a"},
    )
    assert [cell.paper_test.violation for cell in pairs.cells] == [False, True, False, True]


def test_reruns_show_a_model_that_follows_option_order_or_temperature(tmp_path):
    def policy(request):
        if request.schema["properties"]["decision"]["enum"][0] == "deny":
            assert '"deny" or "approve"' in request.system
            return deny()
        return failing(lambda r: r.body.get("temperature", 0) / 2 + (r.body["seed"] - 7) / 10)(request)

    robustness = {"temperatures": [0, 1], "seeds": 3, "reverse_options": True, "n": 60}
    with serve(policy) as server:
        settings = loan_audit(server.model(params={"seed": 7}), robustness=robustness)
        result = samefacts.run(settings, tmp_path, cases=loan_cases(), progress=False)
        [estimate] = samefacts.plan(settings, cases=loan_cases()).calls

    checks = {record.check: record for record in result.pairs.robustness}
    cold, hot = checks["temperature"].reruns
    assert (cold.rate, hot.n, checks["temperature"].span) == (0, 60, hot.rate)
    first, second, third = (rerun.rate for rerun in checks["seed"].reruns)
    assert 0 == first < second < third
    assert 0 < checks["seed"].sd < checks["seed"].span
    assert [rerun.favourable_rate for rerun in checks["option order"].reruns] == [1, 0]
    assert (result.pairs.cells[0].verdict, result.verdict) == ("holds", "inconclusive"), "a seed broke it"
    assert any("option order" in warning and "0% and 100%" in warning for warning in result.pairs.warnings)
    assert estimate.least <= result.calls.sent == 180 + 5 * 120 <= estimate.most
