import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression
from support.credit_like import shared_file

from samefacts.stats.factorial import describe_grid, type3_anova

FACTORS = {"model": ["a"] * 3 + ["b"] * 3, "pressure": ["none", "bonus", "threat"] * 2}
VIOLATIONS, N = [0, 12, 30, 2, 5, 61], [100, 90, 100, 70, 100, 80]
ROWS = {name: np.repeat(levels, N) for name, levels in FACTORS.items()}
OUTCOMES = np.concatenate([np.arange(n) < k for k, n in zip(VIOLATIONS, N, strict=True)]).astype(float)


def test_anova_gives_the_published_table():
    data = pl.read_csv(shared_file("moore-krupat/Moore.csv"))
    table = type3_anova(
        data["conformity"], {name: data[name].to_list() for name in ("fcategory", "partner.status")}
    )
    assert [term.df for term in table.terms] == [1, 2, 1, 2]
    assert [term.sum_of_squares for term in table.terms] == pytest.approx(
        [5752.848258, 36.018706, 239.562370, 175.488928]
    )
    assert [term.f for term in table.terms] == pytest.approx(
        [274.359219, 0.858884, 11.424975, 4.184623], abs=1e-6
    )
    assert [term.p for term in table.terms[1:]] == pytest.approx([0.4314916, 0.001657113, 0.02257244])
    assert (table.residual_df, table.residual_sum_of_squares) == (39, pytest.approx(817.763961))


def test_anova_on_counts_agrees_with_statsmodels_on_rows():
    fit = sm.formula.ols("y ~ C(model, Sum) * C(pressure, Sum)", pd.DataFrame(ROWS | {"y": OUTCOMES})).fit()
    expected, found = sm.stats.anova_lm(fit, typ=3), describe_grid(VIOLATIONS, N, FACTORS).anova
    assert [term.sum_of_squares for term in found.terms] == pytest.approx(list(expected["sum_sq"][:-1]))
    assert [term.p for term in found.terms] == pytest.approx(list(expected["PR(>F)"][:-1]))


def test_regression_on_counts_agrees_with_scikit_learn_on_rows():
    tables = describe_grid(VIOLATIONS, N, FACTORS)
    features = np.column_stack([ROWS[c.factor] == c.level for c in tables.coefficients])
    expected = LogisticRegression(solver="newton-cholesky", tol=1e-8).fit(features, OUTCOMES)
    assert [c.log_odds for c in tables.coefficients] == pytest.approx(expected.coef_[0], abs=1e-5)
    assert tables.intercept == pytest.approx(expected.intercept_[0], abs=1e-5)


def test_terms_that_cannot_be_estimated_are_left_out():
    table = describe_grid([*VIOLATIONS[:5], 0], [*N[:5], 0], FACTORS | {"rule": ["only"] * 6}).anova
    assert [term.factors for term in table.terms] == [(), ("model",), ("pressure",)]


def test_nothing_to_explain():
    assert describe_grid([0] * 6, N, FACTORS) is None
    assert describe_grid([3], [10], {"model": ["a"]}) is None
    assert describe_grid([0, 10], [10, 10], {"model": ["a", "b"]}).anova.terms[1].p is None
