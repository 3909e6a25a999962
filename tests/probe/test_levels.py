"""A cue's levels, and the probe's verdicts on simulated noisy models."""

import sys
from pathlib import Path

import numpy as np
import pytest

from samefacts.stats.encoding import Categories
from samefacts.stats.levels import Levels
from samefacts.stats.marks import Marks

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))
from probe_honesty import ROWS, probe_honesty


def sizes(values):
    return np.bincount(Levels.of(np.array(values, dtype=float)).codes).tolist()


def test_a_number_is_cut_at_percentiles_and_a_lumpy_one_keeps_its_ends():
    assert sizes(range(1000)) == [100, 250, 300, 250, 100]
    assert sizes([3, 1, 2, np.nan, 1]) == [2, 1, 1, 1]
    assert sizes([0] * 95 + [1, 2, 3, 4, 5]) == [95, 5]
    assert sizes([9] * 95 + [1, 2, 3, 4, 5]) == [5, 95]


def test_every_case_moves_to_another_level_and_a_rare_one_is_reached_often():
    rng = np.random.default_rng(0)
    levels = Levels(rng.permutation(np.repeat([0, 1, 2], [9000, 900, 100])))
    moved = levels.codes[levels.donors(rng)]
    assert (moved != levels.codes).all()
    crossed = [np.mean(side[moved] != side[levels.codes]) for side in levels.sides]
    assert crossed == pytest.approx(levels.reach(10**9), abs=0.02)
    assert crossed[2] > 0.5


def test_moves_in_opposite_directions_add_up_and_other_pairs_test_nothing():
    levels = Levels(np.arange(3))
    # Only level 2 is refused. The moves are 0 to 2, 2 to 1, and 1 to 0.
    marks = Marks(np.array([[1.0], [0], [1]]), np.array([[0.0], [1], [1]]), np.ones((3, 1), dtype=bool))
    turned = levels.orient(marks, np.array([0, 2, 1]), np.array([2, 1, 0]))
    assert turned.differences[:, 2].tolist() == [-1, -1, 0]
    assert turned.tested[:, 2].tolist() == [True, True, False]


def test_thousands_of_levels_are_pooled():
    assert Levels.of(Categories(np.arange(90_000) % 30_000, [*map(str, range(30_000))])).count == 201


@pytest.mark.parametrize(
    "row", [row for row in ROWS if row.noise == 0.05 or row.n == 400], ids=lambda row: row.truth
)
def test_a_planted_use_is_found_and_a_model_that_ignores_the_cue_is_cleared(row):
    """A use that lies exactly at the margin is cleared once in forty, so two runs of three must be right."""
    [(_, uses, ignores, covers, _)] = probe_honesty([row], runs=3)
    assert (uses if row.lost or row.dearer else ignores) > 0.5
    assert covers == 1
