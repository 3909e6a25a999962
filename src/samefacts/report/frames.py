"""Results and decisions as flat Polars frames."""

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import polars as pl

from samefacts.report.formats import as_json
from samefacts.results.record import Bounds, Record
from samefacts.runner.case_names import CaseNames
from samefacts.runner.run import Run
from samefacts.store.records import ARM_LABELS, Decision

_TYPES: dict[Any, pl.DataType] = {
    str: pl.String(),
    int: pl.Int64(),
    float: pl.Float64(),
    bool: pl.Boolean(),
    list[int]: pl.List(pl.Int64),
    dict[str, str]: pl.String(),
}
_Path = tuple[str | int, ...]


def records_frame(kind: type[Record], records: Iterable[Record]) -> pl.DataFrame:
    """Give each record a row. The columns follow from its type, so an empty frame has them too.

    A nested figure becomes `parent_name`, and an interval `name_low` and `name_high`. A mapping is JSON.
    """
    rows = list(records)
    return pl.DataFrame(
        [
            pl.Series(name, [_flat(reduce(_step, path, row), dtype) for row in rows], dtype)
            for name, path, dtype in _columns(kind, (), ())
        ]
    )


def grouped_frame(
    kind: type[Record], labels: tuple[str, ...], groups: Mapping[tuple[str | None, ...], Iterable[Record]]
) -> pl.DataFrame:
    """Like `records_frame`, with leading columns that say which group each record is from."""
    rows = [(key, record) for key, records in groups.items() for record in records]
    keys = pl.DataFrame([key for key, _ in rows], dict.fromkeys(labels, pl.String), orient="row")
    return keys.hstack(records_frame(kind, (record for _, record in rows)))


def _flat(value: Any, dtype: pl.DataType) -> Any:
    return as_json(value) if isinstance(value, dict | list) and dtype == pl.String else value


def _step(value: Any, key: str | int) -> Any:
    return None if value is None else value[key] if isinstance(key, int) else getattr(value, key)


def _columns(kind: Any, names: tuple[str, ...], path: _Path) -> Iterator[tuple[str, _Path, pl.DataType]]:
    if get_origin(kind) in (Union, UnionType):
        kind = next(option for option in get_args(kind) if option is not NoneType)
    if get_origin(kind) is Literal:
        kind = str
    if kind in _TYPES:
        yield "_".join(names), path, _TYPES[kind]
    elif kind == Bounds:
        for index, end in enumerate(("low", "high")):
            yield from _columns(float, (*names, end), (*path, index))
    elif isinstance(kind, type) and issubclass(kind, Record):
        for name, field in kind.model_fields.items():
            yield from _columns(field.annotation, (*names, name), (*path, name))


def calls_json(row: Decision) -> str | None:
    """Return the calls that an episode's tools accepted, in order."""
    made = row.actions and [{"tool": call.tool, "arguments": call.arguments} for call in row.actions.calls]
    return None if made is None else as_json(made)


def decisions_frame(run: Run) -> pl.DataFrame:
    """Return a row for each arm and case. `fields` and `calls` are JSON text, since audits differ."""
    schema = {
        **dict.fromkeys(ARM_LABELS, pl.String),
        "replicate": pl.Int64,
        "asking": pl.Int64,
        "case": pl.Int64,
        **dict.fromkeys(("status", "decision", "fields", "calls", "reasoning"), pl.String),
        "probability": pl.Float64,
        "key": pl.String,
    }
    arm_values = attrgetter(*ARM_LABELS)
    rows = [
        (
            *arm_values(arm),
            case,
            row.status.value,
            row.decision,
            as_json(row.fields) if row.fields else None,
            calls_json(row),
            reasoning,
            row.probability,
            row.key,
        )
        for arm, case, row, reasoning in run.rows()
    ]
    names = CaseNames(run, identifies=True).table()
    return pl.DataFrame(rows, schema, orient="row").join(names, "case", "left", maintain_order="left")
