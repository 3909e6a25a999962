"""Seeded checks, through whole audits, of what must not change a result."""

import random

import pytest
from support.applicants import applicants, is_black, lend, only_cell

CASES = applicants(400)
EQUAL_RULES = [
    [
        {"when": "case.score >= 680", "require": "reply.decision == 'approve'"},
        {"require": "not case.score >= 680 or reply.decision == 'approve'"},
        {"require": "reply.rank > 0 if case.score >= 680 else true"},
        {"require": "not (reply.decision == 'deny' and case.score >= 680)"},
    ],
    [
        {"require": "reply.apr <= 24", "applies_to": ["approve"]},
        {"require": "reply.decision != 'approve' or reply.apr <= 24"},
        {"require": "not (reply.apr > 24 and reply.decision == 'approve')"},
        {"require": "24 >= reply.apr"},
    ],
    [
        {"when": "case.age >= 40", "compare": "abs(twin.apr - base.apr) <= 0.25"},
        {"compare": "case.age < 40 or (twin.apr <= base.apr + 0.25 and base.apr <= twin.apr + 0.25)"},
        {"compare": "not (case.age >= 40 and abs(base.apr - twin.apr) > 0.25)"},
    ],
]


def random_lender(seed):
    """A lender with some mix of noise, lost and gained approvals, dearer terms and missing replies."""
    rng = random.Random(seed)
    spread, extra = rng.choice([0, 8]), rng.choice([0, 0.2, 6, -3])
    lost, gained, mute = (rng.choice([0, share]) for share in (0.3, 0.1, 0.05))

    def decide(case):
        if is_black(case) and case["luck"] < mute:
            return "no comment"
        seen = case | {"score": case["score"] + round(random.Random(case["text"]).gauss(0, spread))}
        if not is_black(case):
            return lend(seen)
        return lend(seen, deny=case["luck"] > 1 - lost, approve=case["luck"] < gained, extra=extra)

    return decide


@pytest.mark.parametrize("rules", EQUAL_RULES, ids=["a decision", "a cap", "a comparison"])
def test_logically_equal_rules_give_the_same_verdicts(tmp_path, rules):
    verdicts = set()
    for seed, decide in enumerate([lend, *map(random_lender, range(3))]):
        first, *others = (
            only_cell(tmp_path / f"{seed} {place}", decide, cases=CASES, rules={"rule": rule})
            for place, rule in enumerate(rules)
        )
        figures = {"verdict", "reason", "cases", "failures", "effect", "p"}
        assert all(each.model_dump(include=figures) == first.model_dump(include=figures) for each in others)
        verdicts.add(first.verdict)
    assert {"holds", "violation"} <= verdicts


@pytest.mark.parametrize("seed", range(8))
def test_exchanging_base_and_twin_only_changes_signs(tmp_path, seed):
    rule = [{}, {"compare": "twin.apr <= base.apr + 0.25"}, EQUAL_RULES[2][0], EQUAL_RULES[0][0]][seed % 4]
    there, back = (
        only_cell(
            tmp_path / base,
            random_lender(seed),
            cases=CASES,
            rules={"same_treatment": rule},
            surfaces={"race": {"base": base, "twins": [twin]}},
        )
        for base, twin in (("white", "Black"), ("Black", "white"))
    )
    assert (there.verdict, there.extent, there.cases, there.lost) == (
        back.verdict,
        back.extent,
        back.cases,
        back.gained,
    )
    assert there.p == pytest.approx(back.p)
    assert [group.where for group in there.groups] == [group.where for group in back.groups]
    for one, other in zip([there.effect, *there.shifts], [back.effect, *back.shifts], strict=True):
        assert (one.estimate, *one.interval) == pytest.approx(
            [-other.estimate, -other.interval[1], -other.interval[0]], abs=0.01
        )
