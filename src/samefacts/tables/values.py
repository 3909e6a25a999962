"""Matching names and values that people write in the audit file with those in a table."""

import re
import unicodedata
from collections.abc import Hashable
from decimal import Decimal
from functools import lru_cache

import polars as pl

_TRUTH = {"true": 1, "yes": 1, "false": 0, "no": 0}
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d{1,3})?")


def fold(text: str) -> str:
    """Return the text without regard to letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@lru_cache(maxsize=20_000)
def name_key(name: str) -> str:
    """Return what two spellings of one column name share: `Loan Amount ($)` and `loan_amount`."""
    text = fold(name)
    words = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in text).split()
    return " ".join(words) or text


def value_key(value: object) -> Hashable:
    """Return what two spellings of one value share: `1`, `"1.0"`, `True` and `" Yes."`."""
    if value is None:
        return None
    text = fold(str(value)).removesuffix(".")
    return Decimal(text) if _NUMBER.fullmatch(text) else _TRUTH.get(text, text)


def same_value(a: object, b: object) -> bool:
    """Say whether two values are one, but for how they are written. See `value_key`."""
    return value_key(a) == value_key(b)


def matches(column: pl.Series, value: object) -> pl.Series:
    """Return for each row whether it holds `value`, by `same_value`. An empty cell never does."""
    key = value_key(value)
    levels = column.drop_nulls().unique()
    same = pl.Series([value_key(level) == key for level in levels], dtype=pl.Boolean)
    return column.is_in(levels.filter(same).implode()).fill_null(False)
