"""Reading a table's columns as cues."""

import datetime as dt
from collections.abc import Hashable

import numpy as np
import polars as pl

from samefacts.stats.encoding import Categories, Cue
from samefacts.tables.dates import ISO_DATE, as_moment
from samefacts.tables.values import value_key

NOT_GIVEN = "(not given)"
_FEW_LEVELS = 20
_YEAR = dt.timedelta(days=365.2425)


def read_cue(column: pl.Series, *, categorical: bool = False) -> Cue:
    """Read a column as numbers if it has an order and a distance, as dates do, and otherwise as levels."""
    if (
        not categorical
        and column.dtype == pl.String
        and column.count()
        and column.str.contains(ISO_DATE).all()
    ):
        moments = {text: as_moment(text) for text in column.drop_nulls().unique()}
        years = {text: 1 + (moment - dt.datetime.min) / _YEAR for text, moment in moments.items() if moment}
        column = column.replace_strict(years, default=None, return_dtype=pl.Float64)
    if categorical or not column.dtype.is_numeric():
        return read_categories(column)
    return np.asarray(column.cast(pl.Float64).to_numpy(), dtype=float)


def read_categories(column: pl.Series) -> Categories:
    """Read levels in sorted order. Spellings that differ only in letter case or spacing are one level."""
    column = column.fill_nan(None) if column.dtype.is_float() else column
    column = column if column.dtype.is_numeric() else column.cast(pl.String)
    places: dict[Hashable, int] = {}
    levels: list[str | None] = []
    code_of_rank = []
    distinct = column.unique().sort(nulls_last=True)
    for value in distinct:
        label = _label(value)
        if (key := value_key(label)) not in places:
            places[key] = len(levels)
            levels.append(label)
        code_of_rank.append(places[key])
    ranks = column.replace_strict(
        distinct, pl.int_range(len(distinct), eager=True), return_dtype=pl.Int64
    ).to_numpy()
    # A column with no rows, as when no document has been coded, still needs a level to be encoded.
    return Categories(np.array(code_of_rank, dtype=np.intp)[ranks.astype(np.intp)], levels or [None])


def names_cases(cue: Cue) -> bool:
    """Whether a category has a level for most cases, so that no weight for it could apply to a new one."""
    return isinstance(cue, Categories) and len(cue.levels) > max(_FEW_LEVELS, len(cue.codes) / 2)


def _label(value: object) -> str | None:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return None if value is None else str(value).strip() or None
