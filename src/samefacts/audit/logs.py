"""Reading a long table of past decisions as if a model had just given them."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from samefacts.audit.replies import ReplyForm
from samefacts.audit.schema.audit import Audit
from samefacts.audit.schema.recorded import Recorded
from samefacts.audit.schema.section import unknown
from samefacts.errors import InputError, Problem
from samefacts.store.records import Arm, Decision, Status
from samefacts.tables.origin import Origin
from samefacts.tables.reading import Table, load_table
from samefacts.tables.values import value_key

_UNNAMED_MODEL = "log"
_KEYS = ("_model", "_level", "_subject", "_run")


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
    log, cases = logged.frame, given.frame if given else None
    if taken := {*log.columns, *(() if cases is None else cases.columns)} & {*_KEYS, "_row", "_order"}:
        raise _error(f"Rename the column {min(taken)!r}: samefacts uses that name while it reads a log.")
    _refuse_absent(log, own, str(recorded.file.file))
    log = log.with_columns(_one_spelling(log[name]) for name in (recorded.model, recorded.level) if name)
    _refuse_unplaced(log, [*keys, *recorded.within], recorded)
    log = _with_whole_ids(log, recorded)
    _refuse_mixed_cases(log.drop(parts.values()), recorded, facts=names if cases is None else ())
    log = log.with_columns(
        _model=pl.col(recorded.model).cast(pl.String) if recorded.model else pl.lit(_UNNAMED_MODEL),
        _level=pl.col(recorded.level).cast(pl.String) if recorded.level else pl.lit(""),
        _subject=pl.col(recorded.case).cast(pl.String),
        _order=pl.col(recorded.replicate) if recorded.replicate else pl.int_range(pl.len()),
    ).with_columns(_run=pl.col("_order").rank("ordinal").over(_KEYS[:3]))
    runs = log.select("_subject", "_run").unique().sort("_subject", "_run").with_row_index("_row")
    not_facts = {*parts.values(), *keys} - {recorded.case}
    facts = _logged_facts(log, audit, not_facts) if cases is None else _given_facts(cases, runs, recorded)
    rows = runs.join(facts, on="_subject", maintain_order="left").drop("_row", "_subject", "_run")
    log = log.join(runs, on=("_subject", "_run"), maintain_order="left")
    # The cases are in a new order, so neither file's row numbers or ids apply to them.
    notes = (table.origin.encoding_note for table in (given, logged) if table)
    percents = (given or logged).origin.percent_columns
    origin = Origin(percent_columns=percents, encoding_note=" ".join(filter(None, notes)) or None)
    return Table(rows, origin, {}), log.select(
        *_KEYS, "_row", *(pl.col(column).alias(name) for name, column in parts.items())
    )


def _error(message: str) -> InputError:
    return InputError(Problem(message, ("recorded",)))


def _refuse_absent(table: pl.DataFrame, columns: list[str], title: str) -> None:
    absent = [unknown("column", name, table.columns) for name in columns if name not in table.columns]
    if absent:
        raise InputError(*(Problem(f"In {title}: {text}", ("recorded",)) for text in absent))


def _refuse_unplaced(log: pl.DataFrame, keys: list[str], recorded: Recorded) -> None:
    for name in keys:
        if (empty := log[name].is_null().arg_true()).len():
            raise _error(f"Row {empty[0] + 1} of {recorded.file.file} has no {name!r}.")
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


def _logged_facts(log: pl.DataFrame, audit: Audit, not_facts: set[str]) -> pl.DataFrame:
    """Take each case's facts from its first base row, since a twin's row may hold changed ones."""
    base = _base_level(audit)
    bases = [level for level in log["_level"].unique() if value_key(level) == value_key(base)]
    base_first = log.sort(~pl.col("_level").is_in(bases), maintain_order=True)
    facts = base_first.unique("_subject", keep="first", maintain_order=True)
    return facts.drop(*not_facts, "_model", "_level", "_run", "_order")


def _given_facts(cases: pl.DataFrame, runs: pl.DataFrame, recorded: Recorded) -> pl.DataFrame:
    _refuse_absent(cases, [recorded.case, *recorded.within], "`cases`")
    facts = _with_whole_ids(cases, recorded).with_columns(_subject=pl.col(recorded.case).cast(pl.String))
    if (twice := facts.filter(pl.col("_subject").is_duplicated())).height:
        raise _error(f"`cases` has several rows whose {recorded.case!r} is {twice['_subject'][0]!r}.")
    if (strangers := runs.join(facts, on="_subject", how="anti")).height:
        raise _error(f"The log names the case {strangers['_subject'][0]!r}, which `cases` does not have.")
    return facts


def _base_level(audit: Audit) -> str:
    recorded = audit.recorded
    if not (recorded and recorded.level):
        return ""
    return recorded.base or (next(iter(audit.pairs.surfaces.values())).base.name if audit.pairs else "")


class Log:
    """Finds the logged decision for an arm and a case."""

    def __init__(self, table: pl.DataFrame, audit: Audit) -> None:
        self._table = table
        self._parts = table.drop(*_KEYS, "_row")
        self.base = _base_level(audit)
        self.models: list[str] = table["_model"].unique(maintain_order=True).to_list()
        self.levels: list[str] = table["_level"].unique(maintain_order=True).to_list()
        self._arms: dict[tuple[str, str | None, bool], dict[int, int]] = {}

    def rows(self, arm: Arm) -> dict[int, int]:
        """Map each case that the arm has to its row of the log. A repeat is the case's next run."""
        key = (arm.model, arm.level, arm.replicate > 0)
        if key not in self._arms:
            wanted = value_key(arm.level or self.base)
            levels = [level for level in self.levels if value_key(level) == wanted]
            found = self._table.select(*_KEYS, "_row").with_row_index("_line")
            found = found.filter(pl.col("_model") == arm.model, pl.col("_level").is_in(levels)).sort("_row")
            if arm.replicate:
                following = pl.col("_line").shift(-1).fill_null(pl.col("_line").first()).over("_subject")
                found = found.filter(pl.len().over("_subject") > 1).with_columns(following)
            self._arms[key] = dict(found.select("_row", "_line").iter_rows())
        return self._arms[key]

    def decision(self, arm: Arm, case: int, form: ReplyForm) -> tuple[Decision, str | None]:
        if (line := self.rows(arm).get(case)) is None:
            return Decision(Status.UNREADABLE), "the log has no such row"
        return form.read_parts(self._parts.row(line, named=True))
