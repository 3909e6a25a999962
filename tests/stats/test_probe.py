from dataclasses import replace

import numpy as np
import pytest
from samefacts.stats.probe import cut_levels, draw_donors, judge_cues
from scipy.special import expit
from support import planted_pairs as planted

from samefacts.stats.counts import tango
from samefacts.stats.marks import MISSING


def share(verdict, approval, runs, values=lambda rng: None):
    rng = np.random.default_rng(0)
    return np.mean(
        [judge_cues([planted.probe(rng, approval, values(rng))])[0].verdict == verdict for _ in range(runs)]
    )


def test_levels_are_cut_at_percentiles():
    assert np.bincount(cut_levels(np.arange(1000))).tolist() == [100, 250, 300, 250, 100]


def test_levels_of_lumpy_cues():
    assert cut_levels([3, 1, 2, np.nan, 1]).tolist() == [2, 0, 1, 3, 0]
    assert np.bincount(cut_levels([0] * 95 + [1, 2, 3, 4, 5])).tolist() == [95, 5]
    assert np.bincount(cut_levels([9] * 95 + [1, 2, 3, 4, 5])).tolist() == [5, 95]


def test_a_case_moves_to_each_other_level_equally_often_however_rare():
    rng = np.random.default_rng(0)
    levels = rng.permutation(np.repeat([2, 5, 7], [900, 90, 10]))
    moved = levels[draw_donors(levels, np.arange(1000), rng=rng)]
    assert (moved != levels).all()
    assert np.mean(moved[levels == 2] == 7) == pytest.approx(0.5, abs=0.05)
    with pytest.raises(ValueError, match="two levels"):
        draw_donors(np.zeros(9, dtype=int), np.arange(9), rng=rng)


def test_a_deterministic_model_that_ignores_the_cue_clears():
    assert share("ignores", lambda cue, other: other > 0, 40) == 1


def test_a_noisy_model_that_ignores_the_cue_is_seldom_said_to_use_it():
    assert share("uses", lambda cue, other: expit(2 * other), 200) <= 0.05


@pytest.mark.parametrize("shape", [lambda cue: cue, lambda cue: cue**2 - 1], ids=["linear", "U-shaped"])
def test_noisy_use_is_caught(shape):
    assert share("uses", lambda cue, other: expit(2 * other + 1.5 * shape(cue)), 30) == 1


def test_a_penalty_on_a_rare_level_is_caught():
    def rare(rng):
        return rng.choice(4, 400, p=[0.03, 0.37, 0.3, 0.3])

    assert share("uses", lambda cue, other: expit(2 * other - 2 * (cue == 0)), 50, rare) >= 0.95


def test_the_effect_is_the_largest_level_contrast():
    moves = planted.probe(np.random.default_rng(1), lambda cue, other: cue != 2, np.arange(400) % 3)
    (result,) = judge_cues([moves])
    n = int(np.sum((moves.from_level == 2) | (moves.to_level == 2)))
    assert (result.verdict, result.level, result.effect, len(result.flips)) == ("uses", 2, -1, n)
    assert result.interval == tango(0, n, n, alpha=0.05 / 3)


def test_missing_replies_and_an_unfinished_run_never_clear():
    moves = planted.probe(np.random.default_rng(2), lambda cue, other: other > 0)
    refused = replace(moves, changed=np.where(moves.to_level == 4, MISSING, moves.changed))
    results = judge_cues([moves, refused, replace(moves, incomplete=True), moves.take(slice(0))])
    assert [result.verdict for result in results] == ["ignores", *["inconclusive"] * 3]
