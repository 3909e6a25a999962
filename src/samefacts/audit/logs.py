"""Reading a long table of past decisions as if a model had just given them."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from samefacts.audit.replies import ReplyForm
from samefacts.audit.schema.audit import Audit
from samefacts.audit.schema.recorded import Recorded
from samefacts.audit.schema.score import SCORE
from samefacts.audit.schema.section import unknown
from samefacts.audit.schema.task import Task
from samefacts.errors import InputError, Problem
from samefacts.stats.arrays import Mask, Rows
from samefacts.stats.encoding import renumber
from samefacts.store.records import Arm, Decision, Status
from samefacts.tables.origin import Origin
from samefacts.tables.reading import Table, load_table
from samefacts.tables.values import value_key

_UNNAMED_MODEL = "log"
_KEYS = ("_model", "_level", "_subject", "_run")
_PERIOD = "_period"
UNREADABLE = object()


def read_log(
    audit: Audit, recorded: Recorded, given: Table | None, *, folder: Path, names: set[str]
) -> tuple[Table, pl.DataFrame]:
    """Return the cases, with a row for each run of each, and the log with `_row` pointing at them."""
    parts = {"decision": recorded.decision} if audit.task.decisions else {}
    parts |= {name: name for name in audit.task.fields}
    parts |= {"reasoning": recorded.reasoning} if recorded.reasoning else {}
    keys = [name for name in (recorded.case, recorded.model, recorded.level, recorded.replicate) if name]
    own = [*keys, *recorded.within, *parts.values()]
    if len({*own}) < len(own):
        raise _error("Each of these settings, and each field, needs a column of its own.")
    logged = load_table(recorded.file, folder, names={*names, *own})
    # The cases get a new order, so neither file's row numbers or ids apply to them.
    notes = " ".join(filter(None, (table.origin.encoding_note for table in (given, logged) if table)))
    origin = Origin(percent_columns=(given or logged).origin.percent_columns, encoding_note=notes or None)
    log, cases = logged.frame, given.frame if given else None
    if taken := {*log.columns, *(() if cases is None else cases.columns)} & {*_KEYS, "_row", _PERIOD}:
        raise _error(f"Rename the column {min(taken)!r}: samefacts uses that name while it reads a log.")
    _refuse_absent(log, own, str(recorded.file.file))
    for name in (*keys, *recorded.within, parts.get("decision")):
        if name and log[name].dtype.is_nested():
            raise _error(f"{name!r} holds lists or maps. This needs a single value for each row.")
    log = log.with_columns(_one_spelling(log[name]) for name in (recorded.model, recorded.level) if name)
    _refuse_unplaced(log, [*keys, *recorded.within], recorded, logged.origin)
    del logged  # a large log's columns are freed as they are replaced
    log = _with_whole_ids(log, recorded)
    # A case may be decided again in a later period, so the period belongs to the row and not to the case.
    over = [name for name in log.columns if audit.rates and name == audit.rates.over]
    _refuse_mixed_cases(
        log.drop({*parts.values(), *over} - {*keys}), recorded, facts=names if cases is None else ()
    )
    log = log.with_columns(
        _model=pl.col(recorded.model).cast(pl.String) if recorded.model else pl.lit(_UNNAMED_MODEL),
        _level=pl.col(recorded.level).cast(pl.String) if recorded.level else pl.lit(""),
        _subject=pl.col(recorded.case).cast(pl.String),
    )
    subjects = log["_subject"].rank("dense").to_numpy().astype(np.intp) - 1
    runs = _run_numbers(log, subjects, recorded)
    sizes = np.zeros(subjects.max() + 1, dtype=np.intp)
    np.maximum.at(sizes, subjects, runs)
    places = (sizes.cumsum() - sizes)[subjects] + runs - 1
    log = log.with_columns(_run=pl.Series(runs, dtype=pl.UInt32), _row=pl.Series(places, dtype=pl.UInt32))
    # A twin's row may hold changed facts, so a case's own are those of its first base row.
    bases = [level for level in log["_level"].unique() if value_key(level) == value_key(_base_level(audit))]
    lines = np.repeat(_first_lines(subjects, later=~log["_level"].is_in(bases).to_numpy()), sizes)
    if cases is None:
        rows = log.drop({*parts.values(), *keys, *_KEYS, "_row"} - {recorded.case})[lines]
    else:
        rows = _given_facts(cases, log.select("_subject")[lines], recorded)
    rows = rows.with_columns(log[name][_first_lines(places)] for name in over)
    return Table(rows, origin, {}), log.select(
        *_KEYS,
        "_row",
        *(pl.col(column).alias(name) for name, column in parts.items()),
        *(pl.col(column).alias(_PERIOD) for column in over),
    )


def recorded_part(task: Task) -> str:
    """Return the part of a reply that a `recorded/COLUMN` model's column holds."""
    return "decision" if task.decisions else SCORE if task.score else next(iter(task.fields))


def columns_as_log(audit: Audit, cases: pl.DataFrame) -> pl.DataFrame:
    """Return the decisions of the `recorded/COLUMN` models as a log. Fields have columns of their names."""
    task, row = audit.task, pl.int_range(pl.len(), dtype=pl.UInt32)
    own = recorded_part(task)
    fields = [name for name in task.fields if name != own and name in cases.columns]
    tables = (
        cases.select(
            *fields,
            pl.col(model.name).alias(own),
            _model=pl.lit(model.title),
            _level=pl.lit(""),
            _subject=row,
            _run=1,
            _row=row,
        )
        for model in audit.models
        if model.is_recorded
    )
    return pl.concat(tables, how="vertical_relaxed")


def _error(message: str) -> InputError:
    return InputError(Problem(message, ("recorded",)))


def _refuse_absent(table: pl.DataFrame, columns: list[str], title: str) -> None:
    absent = [unknown("column", name, table.columns) for name in columns if name not in table.columns]
    if absent:
        raise InputError(*(Problem(f"In {title}: {text}", ("recorded",)) for text in absent))


def _refuse_unplaced(log: pl.DataFrame, keys: list[str], recorded: Recorded, origin: Origin) -> None:
    for name in keys:
        if (empty := log[name].is_null().arg_true()).len():
            raise _error(f"Row {origin.rows[empty[0]]} of {recorded.file.file} has no {name!r}.")
    if recorded.replicate and (twice := log.select(keys).is_duplicated().arg_true()).len():
        raise _error(
            f"Several rows of {recorded.file.file} have {log.select(keys).row(twice[0], named=True)}. "
            "Name the `model`, `level` or `within` columns that tell them apart, or remove the copies."
        )


def _one_spelling(column: pl.Series) -> pl.Series:
    """Return the column with each value as it is first spelt, so that `GPT` and `gpt` are one model."""
    values = column.drop_nulls().unique(maintain_order=True)
    first = {value_key(value): value for value in values.reverse()}
    return column.replace(values, [first[value_key(value)] for value in values]) if len(values) else column


def _with_whole_ids(table: pl.DataFrame, recorded: Recorded) -> pl.DataFrame:
    """Return the table with ids such as "clerk / 7", which name one case in all of it."""
    whole = pl.concat_str(*recorded.within, recorded.case, separator=" / ").alias(recorded.case)
    return table.with_columns(whole) if recorded.within else table


def _refuse_mixed_cases(log: pl.DataFrame, recorded: Recorded, *, facts: Collection[str]) -> None:
    """Refuse rows that would be taken for runs of one case, yet look like different cases.

    They do if they differ in one of the `facts` that the audit uses or, when no column numbers the runs,
    in any column that sorts the log into sets. A time or a row's own id does not.
    """
    keys = [name for name in (recorded.case, recorded.model, recorded.level) if name]
    repeated = log.filter(pl.len().over(keys) > 1)
    if repeated.is_empty():
        return
    for name in (name for name in log.columns if name not in (*keys, recorded.replicate)):
        sorts_rows = not recorded.replicate and 2 * log[name].n_unique() <= log.height
        if name not in facts and not sorts_rows:
            continue
        if (mixed := repeated.filter(pl.col(name).n_unique().over(keys) > 1)).height:
            otherwise = (
                "If not, give each case's facts once, in `cases`."
                if recorded.replicate
                else "If they are runs of one case, name the column that numbers them in `replicate`."
            )
            within = ", ".join([*recorded.within, name])
            raise _error(
                f"Rows of {recorded.file.file} whose {recorded.case!r} is {mixed[recorded.case][0]!r} differ "
                f"in {name!r}. If they are different cases, add `within: [{within}]`. {otherwise}"
            )


def _run_numbers(log: pl.DataFrame, subjects: Rows, recorded: Recorded) -> Rows:
    """Number each model's runs of a case at a level from 1, by `replicate` or else as they were logged."""
    if subjects.max() + 1 == len(subjects):
        return np.ones_like(subjects)
    keys = [subjects, *(Distinct.of(log[name]).codes for name in ("_model", "_level"))]
    given = [log[recorded.replicate].rank("dense").to_numpy()] if recorded.replicate else []
    order, runs = np.lexsort([*given, *keys]), np.empty_like(subjects)
    is_first = np.any([np.diff(key[order], prepend=-1) != 0 for key in keys], axis=0)
    runs[order] = np.arange(len(order)) - np.flatnonzero(is_first)[is_first.cumsum() - 1] + 1
    return runs


def _first_lines(codes: Rows, *, later: Mask | bool = False) -> Rows:
    """Return the first line with each code. Those marked `later` count only if there is no other."""
    first = np.full(codes.max() + 1, 2 * len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)) + len(codes) * later)
    return first % len(codes)


def _given_facts(cases: pl.DataFrame, runs: pl.DataFrame, recorded: Recorded) -> pl.DataFrame:
    _refuse_absent(cases, [recorded.case, *recorded.within], "`cases`")
    facts = _with_whole_ids(cases, recorded).with_columns(_subject=pl.col(recorded.case).cast(pl.String))
    if (twice := facts.filter(pl.col("_subject").is_duplicated())).height:
        raise _error(f"`cases` has several rows whose {recorded.case!r} is {twice['_subject'][0]!r}.")
    if (strangers := runs.join(facts, on="_subject", how="anti")).height:
        raise _error(f"The log names the case {strangers['_subject'][0]!r}, which `cases` does not have.")
    return runs.join(facts, on="_subject", maintain_order="left").drop("_subject")


def _base_level(audit: Audit) -> str:
    recorded = audit.recorded
    if not (recorded and recorded.level):
        return ""
    return recorded.base or (next(iter(audit.pairs.surfaces.values())).base.name if audit.pairs else "")


@dataclass(frozen=True, eq=False)
class Distinct:
    """A column as its different values, with each row's place among them."""

    codes: Rows
    values: list[Any]

    @classmethod
    def of(cls, column: pl.Series) -> "Distinct":
        keys = (
            column.to_frame("key").select(pl.struct("key").struct.json_encode()).to_series()
            if column.dtype.is_nested()
            else column
        )
        ranks = keys.rank("dense").fill_null(0).to_numpy()
        held, codes = renumber(ranks.astype(np.intp))
        holders = np.zeros(len(held), dtype=np.intp)
        holders[codes] = np.arange(len(codes))
        return cls(codes, column.gather(holders).to_list())

    def each(self, of_values: list[Any]) -> np.ndarray:
        """Spread a number for each value over the rows."""
        return np.asarray(np.array(of_values)[self.codes])


class Log:
    """Finds the logged decision for an arm and a case. A line is a row of the log's own table."""

    def __init__(self, table: pl.DataFrame, audit: Audit, form: ReplyForm, case_count: int) -> None:
        self._table, self._form, self._case_count = table, form, case_count
        self._parts = table.drop(*_KEYS, "_row", _PERIOD, strict=False)
        self._ranges = audit.task.ranges
        self.base = _base_level(audit)
        self.models: list[str] = table["_model"].unique(maintain_order=True).to_list()
        self.levels: list[str] = table["_level"].unique(maintain_order=True).to_list()
        self.periods = table.get_column(_PERIOD, default=None)
        self._lines: dict[tuple[str, str | None, bool], Rows] = {}
        self._read: dict[str, Distinct] = {}

    def lines(self, arm: Arm) -> Rows:
        """Return each case's line in an arm, or -1 where it has none. A repeat is the case's next run."""
        key = (arm.model, arm.level, arm.replicate > 0)
        if key not in self._lines:
            wanted = value_key(arm.level or self.base)
            levels = [level for level in self.levels if value_key(level) == wanted]
            found = self._table.select(*_KEYS, "_row").with_row_index("_line")
            found = found.filter(pl.col("_model") == arm.model, pl.col("_level").is_in(levels))
            if arm.replicate:
                following = pl.col("_line").shift(-1).fill_null(pl.col("_line").first()).over("_subject")
                found = found.sort("_row").filter(pl.len().over("_subject") > 1).with_columns(following)
            self._lines[key] = np.full(self._case_count, -1)
            self._lines[key][found["_row"].to_numpy()] = found["_line"].to_numpy()
        return self._lines[key]

    def rows(self, arm: Arm) -> dict[int, int]:
        """Map each case that the arm has to its line."""
        cases = np.flatnonzero((lines := self.lines(arm)) >= 0)
        return dict(zip(cases.tolist(), lines[cases].tolist(), strict=True))

    def decision(self, arm: Arm, case: int) -> tuple[Decision, str | None]:
        if (line := int(self.lines(arm)[case])) < 0:
            return Decision(Status.UNREADABLE), "the log has no such row"
        return self._form.read_parts(self._parts.row(line, named=True))

    def part(self, name: str) -> Distinct:
        """Return the decision or a field of every line, as it is read. Each value is read only once."""
        if name not in self._read:
            column = self._parts.get_column(name, default=None)
            column = (
                pl.zeros(self._table.height, eager=True).clear(self._table.height)
                if column is None
                else column
            )
            found = Distinct.of(column)
            if column.dtype.is_numeric() and self._form.fields.get(name) == "number":
                low, high = self._ranges.get(name, (-np.inf, np.inf))
                # A plain number inside its range needs no reading.
                values = [
                    float(v) if v is not None and low < v < high else self._value(name, v)
                    for v in found.values
                ]
            else:
                values = [self._value(name, value) for value in found.values]
            self._read[name] = Distinct(found.codes, values)
        return self._read[name]

    @property
    def part_names(self) -> list[str]:
        return [*["decision"] * bool(self._form.decisions), *self._form.fields]

    def answered(self) -> Mask:
        """Return the lines in which every part can be read."""
        parts = map(self.part, self.part_names)
        return np.asarray(
            np.all([part.each([v is not UNREADABLE for v in part.values]) for part in parts], axis=0)
        )

    def _value(self, name: str, written: Any) -> Any:
        form = self._form.only([name])
        read, _ = (form if name == "decision" else replace(form, decisions=())).read_parts({name: written})
        return UNREADABLE if not read.answered else read.decision or (read.fields or {}).get(name)


@dataclass(frozen=True, eq=False)
class LoggedArm(Mapping[int, Decision]):
    """An arm's decisions, read from the log as they are wanted. A case that it lacks is unanswered."""

    log: Log
    arm: Arm

    def __getitem__(self, case: int) -> Decision:
        return self.log.decision(self.arm, case)[0]

    def __contains__(self, case: object) -> bool:
        return True

    def __iter__(self) -> Iterator[int]:
        return iter(np.flatnonzero(self.log.lines(self.arm) >= 0).tolist())

    def __len__(self) -> int:
        return int((self.log.lines(self.arm) >= 0).sum())
