"""Give each column one type."""

import re
from functools import cached_property

import polars as pl

from samefacts.tables.dates import parse_dates
from samefacts.tables.numbers import Numerals, narrowed
from samefacts.tables.raw import UnclearColumn
from samefacts.tables.source import TableSource

LONG_TEXT = 100
"""A cell with more characters than this is prose, and is never tidied."""

_SPREADSHEET_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"]
_EMPTY = ["", "N/A", "n/a", "NaN", "nan", "NULL", "null", *_SPREADSHEET_ERRORS]
# Among words these may be meant: NA is a region, and "none" an answer.
_EMPTY_AMONG_FIGURES = ["na", "n/a", "n.a.", "nan", "nat", "none", "null", "-", "--", "–", "—", "?", "."]
_UNTIDY = r"[^ -~]|^ | $|  "
_UNTIDY_OR_EMPTY = f"{_UNTIDY}|^(?:{'|'.join(map(pl.escape_regex, _EMPTY))})$"
# Most columns are as a program wrote them, and need none of the dozens of tests that the others do.
_WHOLE = r"^-?(?:0|[1-9][0-9]{0,14})$"
_DECIMAL = r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,50})?$"
_NO_THOUSANDS = r"^-?0\.|\.(?:[0-9]{1,2}|[0-9]{4,})$"
_WORDS = r"^[A-Za-z](?:[A-Za-z _-]*[A-Za-z])?$"


class Column:
    """One column on its way to a type. The work is done on its distinct values, not on every cell."""

    def __init__(self, cells: pl.Series, source: TableSource) -> None:
        self.source, self.written = source, cells
        self.is_category = cells.dtype in (pl.Categorical, pl.Enum)
        if cells.dtype.is_numeric():
            absent = pl.Series(source.missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
            self.cells = _without(cells, cells.cast(pl.Float64).is_in(absent.implode()))
        elif cells.dtype.is_nested() or cells.dtype == pl.Boolean:
            self.cells = cells
        else:
            self.cells = _tidy(_as_text(cells), source.missing)

    @cached_property
    def _levels(self) -> pl.DataFrame:
        """The distinct values that may be figures, with the count of each."""
        values = self.cells.drop_nulls().alias("value").to_frame()
        levels = values.group_by("value", maintain_order=True).len("count")
        return levels.filter(~pl.col("value").str.to_lowercase().is_in(_EMPTY_AMONG_FIGURES))

    @cached_property
    def numerals(self) -> Numerals | None:
        """The column's values as candidates for numbers; None unless it is text that may be."""
        if self.cells.dtype != pl.String or self.is_category or self._plain is not None:
            return None
        values = self._levels["value"]
        return Numerals(values) if (values.str.len_bytes() <= LONG_TEXT).any() else None

    @cached_property
    def _plain(self) -> type[pl.DataType] | None:
        """The type of a column of text that plainly holds whole numbers, decimals with a point, or words."""
        if self.cells.dtype != pl.String or self.is_category:
            return None
        if _all_match(self.cells, _WHOLE):
            return pl.Int64
        if _all_match(self.cells, _WORDS):
            return None if self.cells.str.contains("(?i)^(?:true|false)$").any() else pl.String
        is_decimal = self.source.decimal != "," and _all_match(self.cells, _DECIMAL)
        return pl.Float64 if is_decimal and self.cells.str.contains(_NO_THOUSANDS).any() else None

    @property
    def shown_marks(self) -> set[str]:
        """The decimal marks that the column shows, if all of it is numbers."""
        if self.numerals and self.numerals.is_number.all():
            return self.numerals.shown_marks()
        return {"."} if self._plain is pl.Float64 else set()

    def typed(self, usual_decimal: str | None) -> pl.Series:
        """Return the column as numbers, dates, truth values or words.

        Raises:
            UnclearColumn: If choosing would be a guess.
        """
        if self.cells.dtype.is_numeric():
            return narrowed(self.cells)
        if self._plain in (pl.Int64, pl.Float64):
            return narrowed(self.cells.cast(self._plain))
        if self.numerals is None:
            return self.cells

        values, counts = self._levels
        lowered = values.str.to_lowercase()
        if lowered.is_in(["true", "false"]).all():
            return self._replaced(lowered == "true")
        numbers = self.numerals.parse(counts, chosen=self.source.decimal, usual=usual_decimal)
        if numbers is not None:
            return self._with_zero_dashes(self._replaced(narrowed(numbers)))
        dates = parse_dates(values, self.source.dates, self.source.earliest_year)
        return self.cells if dates is None else self._replaced(dates)

    def _with_zero_dashes(self, numbers: pl.Series) -> pl.Series:
        """Read the zero of Excel's accounting formats, a dash with spaces after it. A bare dash is empty."""
        is_dash = self.cells.eq_missing("-")
        if not is_dash.any() or (numbers == 0).any():
            return numbers
        # Three spaces leave room for the cents; fewer may only be padding around a field.
        is_zero = is_dash & self.written.str.ends_with("-   ")
        if (is_dash & ~is_zero & self.written.str.ends_with(" ")).any():
            setting = 'Write it as 0, or read it as empty with `missing: ["-"]`.'
            raise UnclearColumn(pl.Series(["-"]), "which may be an accountant's zero or no value", setting)
        return numbers.set(is_zero, 0)

    def _replaced(self, new: pl.Series) -> pl.Series:
        return self.cells.replace_strict(self._levels["value"], new, default=None)


def verbatim(cells: pl.Series) -> pl.Series:
    """Return a column that the user wants as text. Only a blank cell changes: it is null."""
    if cells.dtype.is_nested():
        return cells
    if cells.dtype.is_float():
        cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = _as_text(cells)
    return _without(text, text.str.strip_chars() == "")


def _all_match(cells: pl.Series, pattern: str) -> bool:
    """Say whether each cell that is not null matches. The first cell settles most that do not."""
    return (
        all(re.search(pattern, first) for first in cells[:1] if first) and cells.str.contains(pattern).all()
    )


def _as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Binary:
        return pl.Series([cell and cell.decode(errors="replace") for cell in cells], dtype=pl.String)
    return cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)


def _without(cells: pl.Series, unwanted: pl.Series) -> pl.Series:
    return pl.select(pl.when(~unwanted).then(cells)).to_series() if unwanted.any() else cells


def _tidy(cells: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    """Trim short cells and give them one Unicode form; make the marks for "no value" null."""
    if not missing and not cells.str.contains(_UNTIDY_OR_EMPTY).any():
        return cells
    if cells.str.contains(_UNTIDY).any():
        tidied = (
            cells.str.normalize("NFC")
            .str.replace_all(r"[\x00\u200b\ufeff]", "")
            .str.replace_all(r"\p{Zs}+", " ")
            .str.strip_chars()
        )
        cells = cells.zip_with(tidied.str.len_chars() > LONG_TEXT, tidied)
    absent = cells.is_in(_EMPTY)
    if missing:
        absent |= cells.str.to_lowercase().is_in([value.strip().lower() for value in missing])
    return _without(cells, absent)
