"""Read a table of cases into a frame that is the same whatever the format and however it was saved."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from samefacts.errors import InputError, Problem, suggestion
from samefacts.tables import records
from samefacts.tables.columns import Column, verbatim
from samefacts.tables.delimited import read_delimited
from samefacts.tables.files import read_bytes
from samefacts.tables.layout import summed_rows
from samefacts.tables.origin import Origin
from samefacts.tables.raw import RawTable, UnclearColumn
from samefacts.tables.source import TableSource
from samefacts.tables.values import name_key
from samefacts.tables.workbook import read_workbook

_READERS: dict[str, Callable[[bytes, TableSource, str], RawTable]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], read_delimited),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], records.read_json),
    ".parquet": records.read_parquet,
}
_CELLS_NAMED = 3


@dataclass(frozen=True)
class Table:
    """A table, and what stands in the way of using each of its columns.

    Attributes:
        frame: Every column; an unclear one is left as text.
        unclear: The problems of each column that could not be read without a guess.
    """

    frame: pl.DataFrame
    origin: Origin
    unclear: dict[str, list[Problem]]

    def checked(self, names: Collection[str]) -> "Table":
        """Return the table, unless one of `names` (or, without names, any column) is unclear."""
        used = [found for column, found in self.unclear.items() if not names or column in names]
        if used:
            raise InputError(*(problem for found in used for problem in found))
        return self


def load_table(source: TableSource, folder: Path, *, names: Collection[str] = ()) -> Table:
    """Read a file into columns of Int64, Float64, Boolean, String, lists and structs; empty is null.

    Args:
        source: The file and how to read it.
        folder: What the file's path is relative to.
        names: The columns that the audit uses. A header that differs from one only in letter case,
            spaces or punctuation takes that name, and other columns raise no errors.

    Raises:
        InputError: With the place, the cause and the setting that resolves it.
    """
    return survey_table(source, folder, names=names).checked(names)


def read_table(source: TableSource, folder: Path, *, names: Collection[str] = ()) -> pl.DataFrame:
    """Return only the frame of `load_table`."""
    return load_table(source, folder, names=names).frame


def survey_table(source: TableSource, folder: Path, *, names: Collection[str] = ()) -> Table:
    """Read a file as `load_table` does, but list the unclear columns in place of raising."""
    path, file = folder / source.file.expanduser(), str(source.file)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in _READERS:
        kind = f"A {suffix} file" if suffix else "A file with no extension"
        message = f"{kind} cannot be read. Save the table as .csv, .tsv, .xlsx, .parquet or .jsonl."
        raise InputError(Problem(message, file=file))
    return _survey(_READERS[suffix](read_bytes(path, file), source, file), source, names)


def table_from_frame(frame: object, *, names: Collection[str] = ()) -> Table:
    """Take a pandas or Polars frame, or a list of dicts, as `load_table` takes a file."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        table = records.from_polars(frame.lazy().collect())
    elif isinstance(frame, list | tuple):
        table = records.from_records(frame)
    elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
        table = records.from_pandas(frame)
    else:
        kind = type(frame).__name__
        raise InputError(Problem(f"Cases are a pandas or Polars frame or a list of dicts, not a {kind}."))
    return _survey(table, TableSource(file=Path()), names).checked(names)


def _survey(table: RawTable, source: TableSource, names: Collection[str]) -> Table:
    headers, unclear = _column_names(table, names)
    as_text = {_named_column(table, headers, "text", name) for name in source.text}
    kept = ~table.rows.is_in(source.skip_rows)
    table = replace(table, rows=table.rows.filter(kept), columns=[c.filter(kept) for c in table.columns])
    cells = dict(zip(headers, table.columns, strict=True))

    columns = {name: Column(cells[name], source) for name in headers if name not in as_text}
    # A column that does not show its decimal mark takes the one on which the others agree.
    marks = {mark for column in columns.values() for mark in column.shown_marks}
    usual = table.decimal if not marks else marks.pop() if len(marks) == 1 else None
    typed = {}
    for name, written in zip(headers, table.headers, strict=True):
        try:
            column = verbatim(cells[name]) if name in as_text else columns[name].typed(usual)
        except UnclearColumn as fault:
            column = verbatim(cells[name])
            unclear.setdefault(name, []).extend(_explain(fault, name, columns[name].cells, table))
        if column.count():
            typed[name] = column
        elif written.strip():
            typed[name] = pl.repeat(None, len(column), dtype=pl.String, eager=True)

    frame = pl.DataFrame(typed)
    if frame.is_empty():
        raise InputError(table.problem("The table has no rows of cases."))
    is_case = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    frame, rows = frame.filter(is_case), table.rows.filter(is_case)
    if table.is_grid:
        is_case = ~summed_rows(frame)
        frame, rows = frame.filter(is_case), rows.filter(is_case)

    in_percent = {
        name for name, column in columns.items() if column.numerals and "%" in column.numerals.signs
    }
    in_percent |= {headers[position] for position in table.percent_columns}
    origin = Origin(
        rows=tuple(
            (rows if table.row_starts is None else table.row_starts.search_sorted(rows) + 1).to_list()
        ),
        ids=_identifiers(table, headers, source.id, rows) if source.id else (),
        percent_columns=frozenset(c.name for c in frame if c.name in in_percent and c.dtype.is_numeric()),
        encoding_note=table.encoding_note,
    )
    return Table(frame, origin, unclear)


def _identifiers(table: RawTable, headers: list[str], name: str, rows: pl.Series) -> tuple[str, ...]:
    """Return the `id` of the cases in these rows, and refuse one that is empty or repeated."""
    cells = table.columns[headers.index(_named_column(table, headers, "id", name))]
    if cells.dtype.is_nested():
        raise InputError(table.problem(f"`id` names {name!r}, which holds lists or objects."))
    ids = verbatim(cells.filter(table.rows.is_in(rows.implode()))).str.strip_chars()
    for at in (ids.is_null() | ~ids.is_first_distinct()).arg_true().head(1):
        fault = (
            "is empty"
            if ids[at] is None
            else f"repeats {ids[at]!r} from row {rows[ids.index_of(ids[at]) or 0]}"
        )
        message = f"The `id` column {name!r} {fault}. Give each case its own, or remove `id` to go by rows."
        raise InputError(table.problem(message, row=rows[at]))
    return tuple(ids.to_list())


def _column_names(table: RawTable, names: Collection[str]) -> tuple[list[str], dict[str, list[Problem]]]:
    """Return a distinct name for each column, and a problem for each name that several could have."""
    # Polars would take `*` or `^a$` for a pattern of names.
    plain = (re.sub(r"^\*$|^\^+(?=.*\$$)", "", " ".join(name.split())) for name in table.headers)
    written = [name or f"column_{n}" for n, name in enumerate(plain, 1)]
    wanted = {name_key(name): name for name in sorted(names) if name not in written}
    chosen = [name if name in names else wanted.get(name_key(name), name) for name in written]

    unclear = {}
    for name in (name for name, count in Counter(chosen).items() if count > 1):
        places = [index for index, other in enumerate(chosen) if other == name]
        listed = " and ".join(f"{index + 1} ({written[index]!r})" for index in places)
        unclear[name] = [table.problem(f"Columns {listed} could each be {name!r}. Rename all but one.")]
        for index in places[1:]:
            while chosen[index] in chosen[:index] + chosen[index + 1 :]:
                chosen[index] += f"_{index + 1}"
    return chosen, unclear


def _named_column(table: RawTable, headers: list[str], setting: str, name: str) -> str:
    found = (
        [name] if name in headers else [header for header in headers if name_key(header) == name_key(name)]
    )
    if not found:
        message = f"`{setting}` names {name!r}, which is not a column. {suggestion(name, headers)}"
        raise InputError(table.problem(message))
    return found[0]


def _explain(fault: UnclearColumn, name: str, cells: pl.Series, table: RawTable) -> list[Problem]:
    """Name the first few cells at fault, and say once how to resolve them."""
    values = fault.values.cast(cells.dtype)
    positions = cells.is_in(values.implode()).arg_true()
    if positions.is_empty():
        return [table.problem(f"Column {name!r} holds {values[0]}, {fault.cause}. {fault.setting}")]
    *others, last = shown = positions.head(_CELLS_NAMED).to_list()
    messages = {at: f"Column {name!r} holds {str(cells[at])[:60]!r}, {fault.cause}." for at in shown}
    if more := len(positions) - len(others) - 1:
        messages[last] += f" So do {more:,} more cells." if more > 1 else " So does one more cell."
    if table.file is None:
        messages[last] += " Correct the frame, or make the column categorical to keep it as text."
    else:
        messages[last] += " " + fault.setting.format(column=_yaml(name), value=_yaml(str(cells[last])[:60]))
    return [table.problem(message, row=table.rows[at]) for at, message in messages.items()]


def _yaml(text: str) -> str:
    return text if text.isidentifier() else json.dumps(text, ensure_ascii=False)
