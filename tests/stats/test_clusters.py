from itertools import product

import numpy as np
import pytest

from samefacts.stats.clusters import case_weight, sign_flip_p
from samefacts.stats.counts import mcnemar_greater


def test_the_sign_flip_test_is_exact():
    rng = np.random.default_rng(0)
    signs = np.array(list(product([1, -1], repeat=9)))
    for _ in range(30):
        scores = rng.integers(-3, 6, 9)
        assert sign_flip_p(scores) == pytest.approx(np.mean(signs @ scores >= scores.sum()))
    assert sign_flip_p(np.repeat([1, -1], [2100, 2000])) == pytest.approx(mcnemar_greater(2100, 2000))


def test_cases_are_worth_as_much_as_their_clusters():
    assert 85 * case_weight(np.arange(85) // 5, np.ones(85, dtype=bool)) == pytest.approx(17)
    assert 400 * case_weight(np.minimum(np.arange(400), 200), np.ones(400, dtype=bool)) < 4
