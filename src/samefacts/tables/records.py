"""Read the formats that name their own columns: JSON Lines, Parquet, frames and lists of dicts."""

import datetime as dt
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import polars as pl

from samefacts.errors import InputError, Problem
from samefacts.tables import limits
from samefacts.tables.files import decode
from samefacts.tables.raw import RawTable
from samefacts.tables.source import TableSource


def read_json(data: bytes, source: TableSource, file: str) -> RawTable:
    """Read one JSON object a line, or one array of objects."""
    text, note = decode(data, source, file)
    limits.check_shape(max(text.count('":'), text.count("\n")), 1, file)
    if text.lstrip().startswith("["):
        return replace(from_records(_parse(text, file, line=1), file), encoding_note=note)
    # Not splitlines(), which also breaks at characters that a JSON string may hold.
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    numbers = [n for n, line in enumerate(lines, 1) if line.strip() and n not in source.skip_rows]
    records = [_parse(lines[number - 1], file, line=number) for number in numbers]
    return replace(from_records(records, file, lines=numbers), encoding_note=note)


def _parse(text: str, file: str, *, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line, cause = line + error.lineno - 1, f"{error.msg.removesuffix(' at')} at character {error.colno}"
    except (RecursionError, ValueError):
        cause = "a value is too long or too deeply nested"
    message = f"This is not JSON ({cause}). Each line must hold one object, with nothing around it."
    raise InputError(Problem(message, file=file, line=line))


def read_parquet(data: bytes, source: TableSource, file: str) -> RawTable:
    """Read Parquet, whose footer gives its size before anything is unpacked."""
    try:
        table = pl.scan_parquet(io.BytesIO(data))
        limits.check_shape(table.select(pl.len()).collect().item(), len(table.collect_schema()), file)
        return from_polars(table.collect(), file)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        message = f"The file is not Parquet that can be read: {str(error).splitlines()[0]}"
        raise InputError(Problem(message, file=file)) from None


def from_polars(frame: pl.DataFrame, file: str | None = None) -> RawTable:
    """Take a Polars frame."""
    limits.check_shape(frame.height, frame.width, file)
    table = _numbered(frame.columns, frame.height, file)
    columns = [_series(c.to_list(), c.name, table) if c.dtype == pl.Object else c.alias("") for c in frame]
    return replace(table, columns=columns)


def from_pandas(frame: Any) -> RawTable:
    """Take a pandas frame by way of Python values, which needs no pyarrow. A named index is a column."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    limits.check_shape(len(frame), len(frame.columns), None)
    table = _numbered([str(name) for name in frame.columns], len(frame), None)
    columns = []
    for name, cells in frame.items():
        column = _series(cells.astype(object).where(cells.notna(), None).tolist(), str(name), table)
        is_category = cells.dtype.name == "category" and column.dtype == pl.String
        columns.append(column.cast(pl.Categorical) if is_category else column)
    return replace(table, columns=columns)


def from_records(records: Sequence[Any], file: str | None = None, *, lines: Sequence[int] = ()) -> RawTable:
    """Take a list of dicts. A key that a record lacks is an empty cell."""
    table = _numbered([], len(records), file)
    if lines:
        table = replace(table, rows=pl.Series(lines), by_line=True)
    for row, record in zip(table.rows, records, strict=True):
        if not isinstance(record, Mapping):
            message = f"A case is an object with a key for each column, not {str(record)[:40]!r}."
            raise InputError(table.problem(message, row=row))
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    limits.check_shape(len(records), len(keys), file)
    columns = [_series([record.get(key) for record in records], str(key), table) for key in keys]
    return replace(table, headers=[str(key) for key in keys], columns=columns)


def _numbered(headers: list[str], height: int, file: str | None) -> RawTable:
    return RawTable(headers=headers, columns=[], rows=pl.int_range(1, height + 1, eager=True), file=file)


def _series(values: list[Any], name: str, table: RawTable) -> pl.Series:
    """Return a series of the values' one kind, or of text where they are of several."""
    kinds = set(map(type, values)) - {type(None)}
    if any(hasattr(kind, "tolist") for kind in kinds):
        return _series([v.tolist() if hasattr(v, "tolist") else v for v in values], name, table)
    try:
        if any(issubclass(kind, list | tuple | Mapping) for kind in kinds):
            return _nested(values, name, table)
        if kinds in ({str}, {bool}, {float}, {dt.date}):
            return pl.Series(values)
        if kinds <= {int, float} and all(abs(value) < 2**53 for value in values if type(value) is int):
            return pl.Series(values, dtype=pl.Float64)
        return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
    except (pl.exceptions.PolarsError, UnicodeError, TypeError, ValueError) as error:
        message = f"Column {name!r} holds values that do not fit one column: {str(error).splitlines()[0]}"
        raise InputError(table.problem(message)) from None


def _nested(values: list[Any], name: str, table: RawTable) -> pl.Series:
    shapes = [
        None if v is None or v != v or v == "" else (isinstance(v, Mapping), isinstance(v, list | tuple))
        for v in values
    ]
    usual = next(shape for shape in shapes if shape and any(shape))
    for row, value, shape in zip(table.rows, values, shapes, strict=True):
        if shape and shape != usual:
            kind = "an object" if usual[0] else "a list"
            message = f"Column {name!r} holds {str(value)[:40]!r}, where other rows hold {kind}."
            raise InputError(table.problem(message, row=row))
    # Polars' JSON reader looks at every row, so a key that only a later object has is kept.
    rows = [{"value": value if shape else None} for value, shape in zip(values, shapes, strict=True)]
    return pl.read_json(json.dumps(rows, default=str).encode(), infer_schema_length=None).to_series()
