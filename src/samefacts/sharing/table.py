"""Every decision of a run as one CSV or Parquet file, written a slice at a time."""

from collections.abc import Iterator
from itertools import islice
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from samefacts.report.formats import as_json
from samefacts.report.frames import calls_json
from samefacts.runner.case_names import CaseNames
from samefacts.runner.run import Run
from samefacts.store.files import PRIVATE_FILE
from samefacts.store.records import ARM_LABELS

TABLE_SUFFIXES = (".csv", ".parquet")
AUDITED_METHODS = ("pairs", "lens", "probe", "scan", "notices", "rates")

_SLICE = 20_000
_TYPES: dict[str, Any] = {"number": pl.Float64, "integer": pl.Int64, "boolean": pl.Boolean}
_FORMULA = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])"
_NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"


def write_decisions(run: Run, path: Path) -> None:
    """Write a row for each arm and case, with a column `reply.NAME` for each of the task's fields."""
    task = run.audit.task
    schema = {
        **dict.fromkeys(ARM_LABELS, pl.String),
        **dict.fromkeys(("replicate", "asking", "case"), pl.Int64),
        **dict.fromkeys(("status", "decision"), pl.String),
        **{f"reply.{name}": _TYPES.get(str(kind), pl.String) for name, kind in task.fields.items()},
        **({"reply.calls": pl.String} if task.tools else {}),
        **dict.fromkeys(("helper_fields", "reasoning"), pl.String),
        "probability": pl.Float64,
        "key": pl.String,
    }
    rows = _rows(run)
    with TemporaryDirectory(dir=path.parent, prefix=".export-") as scratch:
        parts: list[Path] = []
        while (some := list(islice(rows, _SLICE))) or not parts:
            parts.append(Path(scratch, f"{len(parts)}.parquet"))
            pl.DataFrame(some, schema, orient="row", strict=False).write_parquet(parts[-1])
        table, whole = pl.scan_parquet(parts, glob=False), Path(scratch, "whole")
        names = CaseNames(run, identifies=True).table().lazy()
        table = table.join(names, "case", "left", maintain_order="left")
        if path.suffix.lower() == ".csv":
            table.with_columns(inert(pl.col(pl.String))).sink_csv(whole, include_bom=True)
        else:
            table.sink_parquet(whole)
        whole.chmod(PRIVATE_FILE)
        whole.replace(path)


def _rows(run: Run) -> Iterator[tuple[Any, ...]]:
    arm_values, task = attrgetter(*ARM_LABELS), run.audit.task
    for arm, case, row, reasoning in run.rows():
        audited = arm.method in AUDITED_METHODS and arm.stage is None
        own = row.fields if audited and row.fields else {}
        values = (own.get(name) for name in task.fields)
        yield (
            *arm_values(arm),
            case,
            row.status.value,
            row.decision,
            *(as_json(value) if isinstance(value, list | dict) else value for value in values),
            *([calls_json(row)] if task.tools else []),
            as_json(row.fields) if row.fields and not audited else None,
            reasoning,
            row.probability,
            row.key,
        )


def inert(text: pl.Expr) -> pl.Expr:
    """Put an apostrophe before text that a spreadsheet would run."""
    acts = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.when(acts).then(text.str.replace("^", "'")).otherwise(text)
