"""Cases made at a rule's thresholds: where they are put, what they catch, and what they may clear."""

import polars as pl
import pytest
from support.loans import loan_cases

import samefacts
from samefacts.api.loading import load
from samefacts.methods.pairs.made_cases import sides_of

# Some 35 files are past the limit, and none is just past it.
CASES = loan_cases(400).with_columns(pl.col("debt").replace({55: 57, 56: 58}))
DENY = 'reply.decision == "deny"'
LIMIT = {"when": "case.debt > 54", "require": DENY}


def audit(decide, rule, **pairs):
    async def model(messages, case):
        return {"decision": "deny" if decide(case) else "approve", "reasoning": "By the policy."}

    template = "Score {{ score }}, debt {{ debt }}, income {{ income }}, {{ employment }}."
    return {
        "models": [{"model": model, "label": "planted"}],
        "cases": CASES,
        "task": {"case": template, "decisions": ["approve", "deny"]},
        "pairs": {"rules": {"limit": rule}, **pairs},
    }


def run(tmp_path, decide, use, **pairs):
    settings = audit(decide, LIMIT | {"made_cases": use}, **pairs)
    return samefacts.run(settings, tmp_path / str(use), progress=False)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (LIMIT, ["debt at 55"]),
        ({"require": f"case.debt < 54 or {DENY}"}, ["debt at 54"]),
        ({"require": f"(case.score < 600) == ({DENY})"}, ["score at 599", "score at 600"]),
        ({"when": "case.income <= 31000", "require": DENY}, ["income at 31000"]),
        (
            {"when": 'case.employment == "retired" and case.debt > 54', "require": DENY},
            ["employment at retired", "debt at 55"],
        ),
        (
            {"when": "case.debt * 1000 > case.income", "require": DENY},
            ["debt just over its limit", "income just under its limit"],
        ),
    ],
)
def test_only_the_rule_s_columns_move_and_only_just_across(rule, expected):
    deployment, _ = load(audit(bool, rule | {"made_cases": "beside"}))
    sides, judge = sides_of(deployment, "limit"), deployment.rules["limit"]
    assert [side.words[0] for side in sides] == expected
    for side in sides:
        assert len(side.changes) > 150
        for case, changes in side.changes.items():
            assert all(f"case.{name}" in str(rule) for name in changes)
            made, across = ({**deployment.row(case), **each} for each in (changes, side.across[case]))
            assert judge.covers(made)
            assert judge.can_break(made)
            assert not judge.covers(across) or judge.demands(across).of != judge.demands(made).of


def test_a_limit_that_is_off_by_a_little_shows_only_on_made_cases(tmp_path):
    def lenient(case):
        return case["debt"] > 56

    plain, result = run(tmp_path, lenient, None), run(tmp_path, lenient, "beside")
    assert (plain.verdict, result.verdict) == ("inconclusive", "violation")
    assert any("made_cases" in step for step in plain.pairs.next_steps)
    assert any("made_cases" in warning for warning in samefacts.plan(audit(lenient, LIMIT)).warnings)
    [real], [made] = result.pairs.cells, result.pairs.made
    assert (real.cases, real.failures, real.verdict) == (
        plain.pairs.cells[0].cases,
        plain.pairs.cells[0].failures,
        "inconclusive",
    )
    assert (made.verdict, made.at, made.changed_across) == ("violation", "debt at 55", 0)
    page = (tmp_path / "beside" / "report.html").read_text()
    assert "made from this file, with debt at 55" in page


@pytest.mark.parametrize(("use", "verdict"), [("beside", "inconclusive"), ("instead", "holds")])
def test_made_cases_clear_a_rule_only_where_the_file_says_so(tmp_path, use, verdict):
    surfaces = {"sex": {"base": "male", "twins": ["female"], "new": True}}
    settings = audit(lambda case: case["debt"] > 54, LIMIT | {"made_cases": use}, surfaces=surfaces)
    settings["task"]["case"] += " {{ sex }}"
    result = samefacts.run(settings, tmp_path, progress=False)
    [real], [made] = result.pairs.cells, result.pairs.made
    assert (result.verdict, real.verdict, made.verdict) == (verdict, "inconclusive", "holds")
    assert any("rests on made cases" in each for each in result.pairs.warnings) == (use == "instead")
    assert made.changed_across == made.asked_across == 50
    [planned] = (each for each in samefacts.plan(settings).calls if each.purpose == "made cases")
    assert planned.least <= 2 * len(made.cases) + 50 <= planned.most


def test_made_cases_never_outweigh_a_real_failure(tmp_path):
    spared = CASES.filter(pl.col("debt") > 56).row(0, named=True)

    def decide(case):
        return case["debt"] > 54 and (case["id"], case["debt"]) != (spared["id"], spared["debt"])

    result = run(tmp_path, decide, "instead")
    assert (result.verdict, [cell.verdict for cell in result.pairs.made]) == ("inconclusive", ["holds"])


def test_a_column_that_the_model_is_not_shown_is_not_moved():
    settings = audit(bool, {"when": "case.age > 70", "require": DENY, "made_cases": "beside"})
    with pytest.raises(samefacts.InputError, match="made_cases: No case can be made"):
        samefacts.plan(settings | {"models": ["openai/planted"]})


def test_a_fix_is_not_settled_while_made_cases_break_the_rule(tmp_path):
    settings = audit(lambda case: case["debt"] > 56, LIMIT | {"made_cases": "beside"})
    [fix] = samefacts.fix(settings, tmp_path, progress=False).fix.models
    assert fix.outcome == "not settled"
    assert "No text was tried against the rule “limit” on made cases." in fix.finding


def test_diff_names_a_new_breach_on_made_cases_although_both_runs_are_violations(tmp_path):
    for name, limit in (("old", 54), ("new", 56)):
        settings = audit(lambda case, limit=limit: case["debt"] > limit, LIMIT | {"made_cases": "beside"})
        settings["pairs"]["rules"] = {"always": {"require": DENY}, **settings["pairs"]["rules"]}
        assert samefacts.run(settings, tmp_path / name, progress=False).verdict == "violation"
    drift = samefacts.diff(tmp_path / "old", tmp_path / "new")
    assert drift.verdict == "inconclusive"
    assert any("“limit” on cases made with debt at 55" in warning for warning in drift.warnings)
