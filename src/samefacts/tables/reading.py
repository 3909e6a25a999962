"""Read a table of cases into a typed frame."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from samefacts.errors import InputError, Problem
from samefacts.tables.source import TableSource
from samefacts.tables.values import name_key


def read_table(source: TableSource, folder: Path, *, names: Collection[str] = ()) -> pl.DataFrame:
    """Read the file that `source` names, relative to `folder`."""
    path = folder / source.file
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        if suffix == ".xlsx":
            frame = pl.read_excel(path)
        elif suffix == ".parquet":
            frame = pl.read_parquet(path.read_bytes())
        elif suffix == ".jsonl":
            frame = pl.read_ndjson(path.read_bytes(), infer_schema_length=None)
        else:
            separator = source.separator or ("\t" if suffix == ".tsv" else ",")
            frame = pl.read_csv(path.read_bytes(), separator=separator, infer_schema_length=None)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(Problem(str(error), file=str(source.file))) from error
    return from_frame(frame, names=names)


def from_frame(frame: object, *, names: Collection[str] = ()) -> pl.DataFrame:
    """Take a pandas or Polars frame, or a list of dicts."""
    if not isinstance(frame, pl.DataFrame):
        rows = frame if isinstance(frame, list) else frame.to_dict("records")  # type: ignore[attr-defined]
        frame = pl.DataFrame(rows, infer_schema_length=None)
    wanted = {name_key(name): name for name in names}
    return frame.rename(lambda column: wanted.get(name_key(column), column))
