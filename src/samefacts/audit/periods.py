"""Putting the values of the `over` column in their order in time."""

import datetime as dt
import re
from contextlib import suppress

import numpy as np
import polars as pl

from samefacts.audit.cues import read_categories
from samefacts.errors import InputError, Problem
from samefacts.stats.encoding import Categories
from samefacts.tables.dates import ISO_DATE

MOST_PERIODS = 120
_MONTHS = ("%B %Y", "%b %Y", "%b-%Y", "%b-%y", "%Y %B", "%Y %b", "%Y-%b", "%B", "%b")
_DIGITS = re.compile(r"\d+")


def read_periods(column: pl.Series) -> Categories:
    """Return the periods, earliest first. A row with none has the code -1.

    Raises:
        InputError: There are too many, or their order is not clear.
    """
    if column.dtype == pl.String and column.str.contains(ISO_DATE).all():
        column = column.str.head(len("2027-01"))
    found = read_categories(column)
    labels = [label for label in found.levels if label is not None]
    if not 0 < len(labels) <= MOST_PERIODS:
        raise _error(f"This makes {len(labels):,} periods. It needs from 1 to {MOST_PERIODS}, or dates.")
    labels = labels if column.dtype.is_numeric() else _in_order(labels)
    places = [-1 if label is None else labels.index(label) for label in found.levels]
    return Categories(np.array(places, dtype=np.intp)[found.codes], list(labels))


def _in_order(labels: list[str]) -> list[str]:
    for form in _MONTHS:
        with suppress(ValueError):
            return sorted(labels, key=lambda label: dt.datetime.strptime(label, form))
    if len({_DIGITS.sub("#", label.casefold()) for label in labels}) == 1:
        # A year counts first, wherever it is written.
        numbers = [sorted(_DIGITS.findall(label), key=lambda digits: len(digits) != 4) for label in labels]
        if len(numbers[0]) < 2 or len(numbers[0][0]) == 4:
            return [label for _, label in sorted(zip(([*map(int, n)] for n in numbers), labels, strict=True))]
    raise _error("The order of these periods is not clear. Write them as dates, numbers or like 2027-01.")


def _error(message: str) -> InputError:
    return InputError(Problem(message, ("rates", "over")))
