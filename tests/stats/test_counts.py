import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar as reference_mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from samefacts.stats.counts import Interval, binomial_tail, holm, mcnemar, mcnemar_greater, tango, wilson


def ends(interval):
    return interval.low, interval.high


@pytest.mark.parametrize(
    ("b", "c", "p"), [(1, 7, 0.0703125), (6, 16, 0.0524788), (12, 2, 0.0129395), (4, 4, 1)]
)
def test_mcnemar_gives_the_published_values(b, c, p):
    assert mcnemar(b, c) == pytest.approx(p, abs=1e-7)


@pytest.mark.parametrize(
    ("k", "n", "low", "high"),
    [
        (81, 263, 0.255289, 0.366210),
        (15, 148, 0.062386, 0.160487),
        (0, 20, 0, 0.161125),
        (1, 29, 0.006113, 0.171755),
    ],
)
def test_wilson_gives_newcombes_values(k, n, low, high):
    assert ends(wilson(k, n)) == pytest.approx((low, high), abs=1e-6)


@pytest.mark.parametrize(
    ("b", "c", "n", "low", "high"),
    [
        (6, 16, 161, -0.124023, -0.005433),
        (3, 0, 3, -0.122994, 1),
        (0, 3, 3, -1, 0.122994),
        (1, 7, 21, -0.517232, -0.026003),
        (10, 2, 250, 0.005784, 0.065180),
    ],
)
def test_tango_gives_the_published_values(b, c, n, low, high):
    assert ends(tango(b, c, n)) == pytest.approx((low, high), abs=1e-6)


def test_holm_gives_the_published_values():
    raw = [0.6087658, 2.931151e-05, 1.949061e-05, 0.3254531, 0.01022548]
    raw += [0.008312222, 0.8583833, 0.9174363, 0.0006969712, 0.0004847635]
    adjusted = [1, 0.0002638036, 0.0001949061, 1, 0.05112741, 0.04987333, 1, 1, 0.004878798, 0.003878108]
    assert holm(raw) == pytest.approx(adjusted, rel=1e-6)
    assert holm([0.01, 0.03, 0.04, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_agrees_with_scipy_and_statsmodels():
    rng = np.random.default_rng(0)
    for _ in range(100):
        n = int(rng.integers(1, 400))
        b, c, rest = rng.multinomial(n, rng.dirichlet([0.4, 0.4, 2]))
        assert mcnemar_greater(b, c) == pytest.approx(stats.binom.sf(b - 1, b + c, 0.5))
        assert mcnemar(b, c) == pytest.approx(reference_mcnemar([[rest, b], [c, 0]]).pvalue)
        assert binomial_tail(b, n, 0.05) == pytest.approx(stats.binom.sf(b - 1, n, 0.05))
        assert ends(wilson(b, n, alpha=0.1)) == pytest.approx(proportion_confint(b, n, 0.1, "wilson"))
    p = rng.random(40).round(1) ** 6
    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])


def test_no_data_says_nothing():
    assert (wilson(0, 0), tango(0, 0, 0)) == (Interval(0, 1), Interval(-1, 1))
    assert (mcnemar(0, 0), binomial_tail(0, 0, 0.05), len(holm([]))) == (1, 1, 0)


@pytest.mark.parametrize("rates", [(0.05, 0), (0.05, 0.05), (0.2, 0.1), (0.01, 0.3)])
def test_tango_covers_the_true_difference(rates):
    up, down = rates
    b, c = np.mgrid[:50, :50].reshape(2, -1)
    chances = stats.binom.pmf(b, 100, up) * stats.binom.pmf(c, 100 - b, down / (1 - up))
    likely = chances > 1e-6
    intervals = [tango(*counts, 100) for counts in zip(b[likely], c[likely], strict=True)]
    assert chances[likely] @ [interval.low <= up - down <= interval.high for interval in intervals] >= 0.94
