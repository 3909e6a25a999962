"""Read comma-, semicolon- and tab-separated text."""

import csv
import io
from array import array
from collections import Counter
from itertools import count, islice

import polars as pl

from samefacts.errors import InputError, Problem
from samefacts.tables import limits
from samefacts.tables.files import decode
from samefacts.tables.layout import find_table
from samefacts.tables.raw import RawTable
from samefacts.tables.source import TableSource

_SEPARATORS = "\t;,|"
_SLICE = 50_000  # rows are split this many at a time, which halves the memory that a large file takes


def read_delimited(data: bytes, source: TableSource, file: str) -> RawTable:
    """Read separated text, and refuse a row whose fields do not line up with the header."""
    text, note = decode(data, source, file)
    if not text.strip():
        raise InputError(Problem("The file is empty.", file=file))
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_BYTES))
    separator = source.separator or _separator(text)
    limits.check_shape(text.count(separator) + text.count("\n"), 1, file)

    lines, columns = _split(text, separator, file)
    # Only commas between fields speak for a decimal point: any country's spreadsheet saves tabs.
    decimal = "." if separator == "," else None
    grid = RawTable(
        headers=[],
        columns=columns,
        rows=lines,
        file=file,
        by_line=True,
        decimal=decimal,
        row_starts=lines,
        encoding_note=note,
    )
    table = find_table(grid, source)
    _check_alignment(table, grid, separator)
    return table


def _separator(text: str) -> str:
    """Return the separator that splits the most opening rows into one number of fields."""

    def rows_in_agreement(separator: str) -> int:
        reader = csv.reader(io.StringIO(text[:500_000], newline=""), delimiter=separator)
        widths = Counter(len(row) for row in islice(reader, 100) if len(row) > 1)
        return max(widths.values(), default=0)

    return max(_SEPARATORS, key=rows_in_agreement)


def _split(text: str, separator: str, file: str, *, quoted: bool = True) -> tuple[pl.Series, list[pl.Series]]:
    """Return the line on which each row starts, and the columns."""
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="")
    quote = '"' if quoted else None
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True)
    # Rejoined on a character that the text lacks, rows split into columns far faster than in Python.
    joint = next(char for char in map(chr, count()) if char not in text)
    starts, joined, slices, width = array("q", [1]), [], [], 0
    try:
        for row in reader:
            starts.append(reader.line_num + 1)
            joined.append(joint.join(row))
            width = max(width, len(row))
            if len(joined) == _SLICE:
                slices.append(pl.Series(joined))
                joined.clear()
    except csv.Error:
        if separator == "\t" and quoted:
            # Many programs write tabs with no quoting at all, so the mark is part of the cell.
            return _split(text, separator, file, quoted=False)
        message = (
            "A field opens with a quotation mark and does not end with one. Close the quotation, "
            f"and double any marks inside it. If {separator!r} is not the separator, set `separator`."
        )
        raise InputError(Problem(message, file=file, line=starts[-1])) from None
    limits.check_shape(len(starts) - 1, width, file)
    slices.append(pl.Series(joined, dtype=pl.String))
    cells = pl.concat(each.str.splitn(joint, width).struct.unnest() for each in slices)
    return pl.Series(starts[:-1]), cells.get_columns()


def _check_alignment(table: RawTable, grid: RawTable, separator: str) -> None:
    """Refuse short rows, and values beyond the header's end. A null cell is a field that a line lacks."""
    named = max(index for index, name in enumerate(table.headers) if name.strip()) + 1
    if any("\0" in name for name in table.headers):
        message = "The column names hold NUL characters. If the file is UTF-16, set `encoding: utf-16`."
        raise InputError(table.problem(message))
    if table.rows.is_empty():
        return
    above = grid.rows < table.rows[0]
    width = max(named, sum(column.filter(above).count() > 0 for column in grid.columns))
    misaligned = table.columns[named - 1].is_null()
    for column in table.columns[width:]:
        misaligned |= column.str.contains(r"\S").fill_null(False)

    problems = []
    for position in misaligned.arg_true().head(5):
        line, fields = table.rows[position], sum(column[position] is not None for column in table.columns)
        mend = f"Put quotation marks around any value that holds {separator!r}"
        mend = mend if fields > named else "Add the missing fields"
        message = (
            f"This row has {fields} fields and the header has {named}. {mend}, or leave the row out with "
            f"`skip_rows: [{line}]`. If the whole file is misread, set `separator` or `header_row`."
        )
        problems.append(table.problem(message, row=line))
    if problems:
        raise InputError(*problems)
