"""What the user's own table calls each case."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from samefacts.audit.schema.audit import Audit
from samefacts.tables.origin import Origin
from samefacts.tables.source import TableSource
from samefacts.tables.values import name_key
from samefacts.words import in_ranges

# Only a case's own number. A person's, such as a tax ID, was shown to no model and stays out of the report.
_CASE = "case|loan|claim|application|applicant|app|candidate|trade|order|ticket|request|record|file|row"
_IDENTIFIER = re.compile(rf"id|uuid|ref|reference|(?:{_CASE}) ?(?:id|ref|reference|no|nr|num|number)")
_LONGEST_IDENTIFIER = 60
_MOST_NAMED = 6


def identifier_column(audit: Audit, cases: pl.DataFrame) -> str | None:
    """Return the column that names each case: the one that the audit gives, or one whose name says so."""
    if audit.recorded:
        return audit.recorded.case
    if isinstance(audit.cases, TableSource) and (given := audit.cases.id):
        return next((name for name in cases.columns if name_key(name) == name_key(given)), None)
    named = (column for column in cases if _IDENTIFIER.fullmatch(name_key(column.name)))
    return next((column.name for column in named if not column.is_duplicated().any()), None)


def as_written(audit: Audit, cases: pl.DataFrame, origin: Origin) -> dict[str, Any]:
    """Return what a table's file shows of its cases' names, and the cases alone do not.

    `jumps` has each case whose row does not follow the one before, with that row. `ids` is empty unless
    reading changed how an identifier is written, as it does for 007.
    """
    rows, ids = origin.rows, origin.ids
    column = identifier_column(audit, cases) if ids else None
    is_rewritten = column is not None and tuple(map(str, cases[column])) != ids
    jumps = [(case, row) for case, row in enumerate(rows) if not case or row != rows[case - 1] + 1]
    return {"jumps": jumps, "ids": ids if is_rewritten else ()}


class TableNames:
    """Names a case by its identifier, or else by its row in the file, or else by its place in the table.

    Args:
        written: What `as_written` gave, if it is known.
        identifies: False where the names go into something that must hold no text of a case.
    """

    def __init__(
        self, audit: Audit, cases: pl.DataFrame, written: dict[str, Any] | None, *, identifies: bool = True
    ) -> None:
        self._column = identifier_column(audit, cases) if identifies else None
        self._count = cases.height
        self._jumps = written["jumps"] if written else []
        self._ids = (written and written["ids"]) or (cases[self._column] if self._column else [])

    def one(self, case: int) -> str:
        """Return a name such as "case in row 19" or "case with Loan ID L-3"."""
        joint = "with " if self._column else "in " if self._jumps else ""
        return f"case {joint}{self.of([case])}"

    def of(self, cases: Iterable[int]) -> str:
        """Return "Loan ID L-3, L-9", "rows 4–6, 19" or "no. 3, 8 of the table"."""
        ordered = sorted(map(int, cases))
        if self._column:
            # Each run of a logged case is a case of its own, under the same name.
            names = dict.fromkeys(str(self._ids[case])[:_LONGEST_IDENTIFIER] for case in ordered)
            return f"{self._column} {', '.join(names)}"
        if self._jumps:
            return f"{'rows' if ordered[1:] else 'row'} {in_ranges(map(self._row, ordered))}"
        return f"no. {in_ranges(case + 1 for case in ordered)} of the table"

    def some(self, cases: Sequence[int]) -> str:
        """Return `of` for the first few cases, and say if there are more."""
        return self.of(cases[:_MOST_NAMED]) + ", among others" * (len(cases) > _MOST_NAMED)

    def table(self) -> pl.DataFrame:
        """Return each `case` with its `case_name`: its bare identifier or row, to join on."""
        cases = range(self._count)
        names = (
            self._ids if self._column else map(self._row, cases) if self._jumps else (n + 1 for n in cases)
        )
        return pl.DataFrame({"case": cases, "case_name": list(map(str, names))})

    def _row(self, case: int) -> int:
        start, row = self._jumps[bisect_right(self._jumps, case, key=lambda jump: jump[0]) - 1]
        return int(row + case - start)
