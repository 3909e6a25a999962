import datetime as dt

import polars as pl
import pytest

from samefacts.tables.dates import as_moment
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


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-03-01", dt.datetime(2024, 3, 1)),
        ("1 March 2024", dt.datetime(2024, 3, 1)),
        ("3/15/24", dt.datetime(2024, 3, 15)),
        ("2024-03-01 9:30 PM", dt.datetime(2024, 3, 1, 21, 30)),
        ("2024-03-01 12:05 am", dt.datetime(2024, 3, 1, 0, 5)),
        ("01/02/2024", None),
        ("2024-02-30", None),
        ("North", None),
    ],
)
def test_a_date_names_a_moment_only_if_it_has_one_reading(text, expected):
    assert as_moment(text) == expected
