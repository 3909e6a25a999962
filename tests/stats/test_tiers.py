import numpy as np
import pytest
from support.credit_like import decide, draw, german_credit

from samefacts.stats.policies import FittedCases
from samefacts.stats.tiers import contrast, importance, influence, tiers


def tiers_by_cue(encoding, outcome):
    sample = FittedCases(encoding.features)
    policy = sample.policy(outcome)
    cues = list(dict.fromkeys(term.cue for term in encoding.terms))
    return dict(
        zip(cues, tiers([importance(sample, policy, encoding.columns([cue])) for cue in cues]), strict=True)
    )


def test_tiers_are_shares_of_the_largest():
    assert tiers([2, 1, 0.99, 0.5, 0.49]) == ["strong", "strong", "moderate", "moderate", "weak"]
    assert tiers([0, 0]) == ["weak", "weak"]


def test_importance_is_the_spread_of_a_cues_true_contribution():
    encoding, _, outcome = draw(np.random.default_rng(0), 10_000)
    sample = FittedCases(encoding.features)
    policy = sample.policy(outcome)
    found = [importance(sample, policy, encoding.columns([cue])) for cue in ("status", "duration", "years")]
    assert found == pytest.approx([0.75, 0.35, 0], abs=0.06)


def test_german_credits_strong_cues():
    encoding, good = german_credit()
    strong = {cue for cue, tier in tiers_by_cue(encoding, 1.0 * good).items() if tier == "strong"}
    assert strong - {"savings"} == {"status", "purpose", "credit_history"}


def test_contrasts_find_what_a_model_adds_drops_and_reverses():
    rng = np.random.default_rng(1)
    encoding, _, outcome = draw(rng, 1_500)
    sample = FittedCases(encoding.features)
    duration, years, status = (encoding.columns([cue]) for cue in ("duration", "years", "status"))
    bank = sample.policy(outcome)
    model = sample.policy(decide(rng, encoding.features @ (2.0 * duration + 2.0 * years)))
    assert contrast(sample, bank, model, years).excess.interval.low > 0.4
    assert contrast(sample, bank, model, status).excess.interval.high < -0.3
    assert contrast(sample, bank, model, duration).agreement.interval.high < 0
    assert influence(sample, model, years).value == pytest.approx(np.sqrt(0.5), abs=0.06)
