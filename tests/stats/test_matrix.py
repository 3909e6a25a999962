import numpy as np
import pytest

from samefacts.stats.alignment import untangled_cosine
from samefacts.stats.encoding import Categories, encode
from samefacts.stats.policies import FittedCases, TargetPolicy
from samefacts.stats.prediction import likeness

CASES = 600


@pytest.fixture(params=[["branch"], ["age", "branch", "sex", "job"]], ids=["alone", "among others"])
def both(request):
    """A matrix with large categories, and the same written out by hand."""
    rng = np.random.default_rng(0)
    sizes = {"branch": 30, "sex": 2, "job": 25}
    codes = {name: rng.integers(size, size=CASES) for name, size in sizes.items()}
    age = rng.normal(size=CASES)
    cues = {name: Categories(codes[name], list(map(str, range(size)))) for name, size in sizes.items()}
    columns = {name: np.eye(size)[codes[name]] for name, size in sizes.items()}
    cues["age"], columns["age"] = age, ((age - age.mean()) / age.std())[:, None]
    matrix = encode({name: cues[name] for name in request.param}).matrix
    assert matrix.coded
    return matrix, np.hstack([columns[name] for name in request.param])


def test_a_large_category_multiplies_as_its_columns_would(both):
    matrix, written = both
    rng = np.random.default_rng(1)
    weights, counts = rng.normal(size=(3, matrix.width)), rng.random((3, CASES))
    assert matrix.scores(weights) == pytest.approx(weights @ written.T)
    assert matrix.totals(counts) == pytest.approx(counts @ written)
    assert matrix.gram(counts[0]) == pytest.approx(written.T * counts[0] @ written)
    assert matrix[::7].gram() == pytest.approx(written[::7].T @ written[::7])
    assert np.array([matrix.column(place) for place in range(matrix.width)]) == pytest.approx(written.T)


def test_a_large_category_is_scored_as_its_columns_would_be(both):
    rng = np.random.default_rng(2)
    log_odds = both[1] @ rng.normal(size=both[0].width)
    theirs, own = (1.0 * (log_odds + rng.logistic(size=CASES) > 0) for _ in range(2))
    coded, written = (untangled_cosine(FittedCases(each), TargetPolicy(theirs), own) for each in both)
    assert 0.3 < coded.value < 1
    assert (coded.value, coded.standard_error) == pytest.approx((written.value, written.standard_error))


def test_a_category_is_as_like_another_as_the_number_that_codes_it():
    rng = np.random.default_rng(3)
    branch = Categories(rng.integers(30, size=CASES), list(map(str, range(30))))
    north = (branch.codes < 10) ^ (rng.random(CASES) < 0.1)
    as_levels = likeness(Categories(north.astype(np.intp), ["no", "yes"]), branch)
    assert 0.5 < as_levels < 0.8
    assert as_levels == pytest.approx(likeness(north.astype(float), branch))
