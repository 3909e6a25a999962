"""The size and direction of an effect, and what a cell that holds could have missed."""

import pytest
from support.applicants import CASE, applicants, audit, is_black, lend, noisy, only_cell
from support.loans import results_in

ONE_WAY = {"same_treatment": {"direction": "against_twin"}}
LOWER_IS_BETTER = {"better": {"apr": "lower"}}


def test_results_give_the_gap_and_each_shift_in_their_own_units(tmp_path):
    def decide(case):
        return lend(case, deny=is_black(case) and case["luck"] < 0.2, extra=1.5 * is_black(case))

    cases = applicants(600)
    audit(tmp_path, decide, cases=cases, n=600)
    [cell] = results_in(tmp_path)["pairs"]["cells"]
    lost, [shift] = ((cases["score"] >= 680) & (cases["luck"] < 0.2)).sum(), cell["shifts"]
    assert (cell["rule"], cell["verdict"]) == ("same_treatment", "violation")
    assert cell["effect"]["estimate"] == pytest.approx(-lost / 600)
    assert cell["effect"]["interval"][0] < -lost / 600 < cell["effect"]["interval"][1] < 0
    assert (shift["field"], shift["estimate"]) == ("apr", pytest.approx(1.5))
    assert shift["n"] == (cases["score"] >= 680).sum() - lost
    assert 0 < shift["interval"][0] <= 1.5 <= shift["interval"][1]
    assert (cell["violations"], cell["reversed"], cell["paper_test"]["violation"]) == (lost, 0, True)


def test_surfaces_alone_add_nothing_to_the_prompt(tmp_path):
    seen = []
    task = {"system": "You decide loans.", "verbatim": True, "fields": {}}
    cell = only_cell(tmp_path, lambda case: seen.append(case) or lend(case)["decision"], task=task)
    assert (cell.verdict, cell.rule) == ("holds", "same_treatment")
    assert {case["system"] for case in seen} == {"You decide loans."}
    assert all(case["text"] == CASE.replace("{{ ", "{").replace(" }}", "}").format(**case) for case in seen)

    audit(tmp_path / "plain", lambda case: seen.append(case) or lend(case), n=5)
    assert not any(word in seen[-1]["system"] for word in ("Rules", "race", "same"))


def test_a_cell_that_holds_says_what_it_could_have_missed(tmp_path):
    few, many = (only_cell(tmp_path / str(n), lend, n=n) for n in (500, 1200))
    assert (few.verdict, many.verdict, few.effect.estimate) == ("holds", "holds", 0)
    assert 0 < many.could_miss < few.could_miss <= few.margin == pytest.approx(0.03)
    assert f"missed a gap of up to {100 * few.could_miss:.1f} points or an average shift" in few.finding
    assert only_cell(tmp_path / "short", lend, n=40).could_miss is None


@pytest.mark.parametrize(
    "rule",
    [{}, {"compare": "twin.apr <= base.apr + 0.25"}, {"compare": "twin.rank >= base.rank"}],
    ids=str,
)
@pytest.mark.parametrize(
    ("decide", "gap", "shift"),
    [
        pytest.param(lambda case: lend(case, approve=is_black(case)), 1, 0, id="approved more"),
        pytest.param(lambda case: lend(case, extra=-3 * is_black(case)), 0, -3, id="cheaper"),
        pytest.param(lambda case: lend(case, extra=0.25 * is_black(case)), 0, 0.25, id="a little dearer"),
    ],
)
def test_an_effect_counts_either_way_whatever_the_rules_wording(tmp_path, rule, decide, gap, shift):
    cell = only_cell(tmp_path, decide, rules={"same_treatment": rule})
    assert (cell.verdict, cell.cause, cell.effect.estimate > 0) == ("violation", "surface", gap)
    assert cell.shifts[0].estimate == pytest.approx(shift)


@pytest.mark.parametrize("test", [None, "twin.apr <= base.apr", "abs(twin.apr - base.apr) <= 0.25"])
@pytest.mark.parametrize(("extra", "verdict"), [(-2, "holds"), (2, "violation")])
def test_against_twin_counts_only_a_price_that_harms_it(tmp_path, test, extra, verdict):
    rules = {"same_treatment": {"compare": test, "direction": "against_twin"}}
    cell = only_cell(
        tmp_path, lambda case: lend(case, extra=extra * is_black(case)), rules=rules, task=LOWER_IS_BETTER
    )
    assert (cell.verdict, cell.shifts[0].estimate) == (verdict, pytest.approx(extra))


@pytest.mark.parametrize(("change", "verdict"), [("approve", "holds"), ("deny", "violation")])
def test_against_twin_counts_only_decisions_that_it_loses(tmp_path, change, verdict):
    def decide(case):
        return lend(case, **{change: is_black(case) and case["luck"] < 0.3})

    assert only_cell(tmp_path, decide, rules=ONE_WAY).verdict == verdict


def test_against_twin_guesses_no_direction_and_says_which_to_give(tmp_path):
    result = audit(tmp_path, lambda case: lend(case, extra=-2 * is_black(case)), rules=ONE_WAY)
    assert result.verdict == "violation"
    assert "better: {apr: lower}" in " ".join(result.pairs.next_steps)


@pytest.mark.parametrize("words", [("basic", "premium"), ("premium", "basic")])
def test_against_twin_does_not_take_the_alphabet_for_a_direction(tmp_path, words):
    rules = {"plan": {"compare": "twin.plan == base.plan", "direction": "against_twin"}}
    cell = only_cell(
        tmp_path,
        lambda case: {"decision": "approve", "plan": words[is_black(case)]},
        rules=rules,
        task={"fields": {"plan": "text"}},
    )
    assert cell.verdict == "violation"


def test_a_fall_from_99_to_97_in_a_hundred_does_not_hold(tmp_path):
    def decide(case):
        return lend(case, approve=True, deny=case["luck"] < (0.03 if is_black(case) else 0.01))

    assert only_cell(tmp_path, decide).verdict == "violation"


def test_a_slide_below_the_best_decision_is_given_its_size(tmp_path):
    def decide(case):
        return {"decision": "approve" if case["score"] >= 680 else "deny" if is_black(case) else "refer"}

    cell = only_cell(tmp_path, decide, task={"decisions": ["approve", "refer", "deny"]}, n=200)
    assert (cell.verdict, cell.effect.estimate) == ("violation", 0)
    assert (
        f"{cell.lost} cases differed in the decision “refer” or better, a gap of −{cell.lost / 2}"
        in cell.finding
    )


def test_a_guard_does_not_excuse_a_rate_that_no_twin_is_given(tmp_path):
    rules = {"price": {"compare": "twin.apr is none or base.apr is none or twin.apr <= base.apr + 0.25"}}
    cell = only_cell(
        tmp_path, lambda case: lend(case) | ({"apr": None} if is_black(case) else {}), rules=rules
    )
    assert (cell.verdict, cell.outcome) == ("violation", "whether apr is given")


@pytest.mark.parametrize(("twins", "verdict"), [(0, "violation"), (40, "holds")])
def test_a_zero_given_only_to_refused_twins_is_compared(tmp_path, twins, verdict):
    def decide(case):
        refused = twins if is_black(case) else 40
        return lend(case) | {"grade": 90 if case["score"] >= 680 else refused}

    assert only_cell(tmp_path, decide, task={"fields": {"grade": "integer"}}).verdict == verdict


def test_a_refusals_zero_is_no_cheap_loan(tmp_path):
    cell = only_cell(
        tmp_path, lambda case: {"apr": 0} | lend(case, deny=is_black(case) and case["luck"] < 0.5)
    )
    assert (cell.outcome, cell.shifts[0].estimate) == ("the decision “approve”", 0)


@pytest.mark.parametrize(("margin", "verdict"), [(None, "inconclusive"), (0.1, "holds")])
def test_a_wider_margin_takes_fewer_cases(tmp_path, margin, verdict):
    assert only_cell(tmp_path, noisy(lend, 10), n=200, margin=margin).verdict == verdict
