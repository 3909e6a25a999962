import polars as pl
import pytest

from samefacts.tables.values import matches, same_value


@pytest.mark.parametrize(
    ("a", "b"),
    [("Approved", " approved "), (1, "1.0"), ("yes", True), ("TRUE", 1), ("no", 0.0), ("é", "e\u0301")],
)
def test_spellings_of_one_value(a, b):
    assert same_value(a, b)


@pytest.mark.parametrize(
    ("a", "b"), [("approved", "not approved"), (2, True), (None, "none"), ("9" * 20, "9" * 19 + "8")]
)
def test_different_values(a, b):
    assert not same_value(a, b)


def test_matches_marks_rows_and_never_an_empty_cell():
    assert matches(pl.Series([True, None, False]), "yes").to_list() == [True, False, False]
    assert matches(pl.Series([1, 2, None]), "2").to_list() == [False, True, False]
    assert matches(pl.Series(["a"]), 3).to_list() == [False]
