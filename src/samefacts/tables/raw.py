"""A table as its file stores it, before any column is given a type."""

from dataclasses import dataclass

import polars as pl

from samefacts.errors import Problem

KEEP_TEXT = "keep the column as text with `text: [{column}]`"
CORRECT_THE_CELL = (
    "Correct the cell, read it as empty with `missing: [{value}]`, "
    f"leave its row out with `skip_rows`, or {KEEP_TEXT}."
)


@dataclass(frozen=True, kw_only=True)
class RawTable:
    """What every format's reader returns.

    Attributes:
        headers: The column names as written, which may be blank or repeated.
        columns: One series for each header.
        rows: Each row's number as the user would look it up: its line, or its row in the sheet.
        file: The file's name in messages; None for a frame.
        by_line: Whether `rows` are lines of a text file.
        is_grid: Whether it is a sheet or separated text, where not every row need be a case.
        decimal: The decimal mark to assume when no number shows it; None when that would be a guess.
        row_starts: In separated text, the line on which each row starts, since a cell may hold several.
        percent_columns: The positions of stored numbers that a workbook shows as percentages.
        encoding_note: As in `Origin`.
    """

    headers: list[str]
    columns: list[pl.Series]
    rows: pl.Series
    file: str | None
    by_line: bool = False
    is_grid: bool = False
    decimal: str | None = "."
    row_starts: pl.Series | None = None
    percent_columns: tuple[int, ...] = ()
    encoding_note: str | None = None

    def problem(self, message: str, *, row: int | None = None) -> Problem:
        """Return a problem placed in this table, at a numbered row if one is given."""
        if row is None or self.by_line:
            return Problem(message, file=self.file, line=row)
        return Problem(f"Row {row}: {message}", file=self.file)


class UnclearColumn(Exception):
    """A column that cannot be typed without a guess.

    Attributes:
        values: The cells at fault, as written.
        cause: Why; it reads on from "column 'x' holds 'y', ".
        setting: How a table's settings resolve it; `{column}` and `{value}` are filled in.
    """

    def __init__(self, values: pl.Series, cause: str, setting: str) -> None:
        super().__init__(cause)
        self.values = values
        self.cause = cause
        self.setting = setting
