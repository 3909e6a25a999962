"""What the user's own table calls each case."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from samefacts.audit.loading.columns import identifier_column
from samefacts.runner.run import Run
from samefacts.tables.origin import Origin
from samefacts.words import in_ranges

NAMES_NOTE = "case names"
_LONGEST_IDENTIFIER = 60


def names_note(origin: Origin) -> dict[str, Any]:
    """Return what a run stores of its table's file, since the cases alone do not show it."""
    return {"rows": origin.rows, "ids": origin.ids}


class CaseNames:
    """Names a case by its identifier, or else by its row in the file, or else by its place in the table.

    Args:
        identifies: False where the names go into something that must hold no text of a case.
    """

    def __init__(self, run: Run, *, identifies: bool) -> None:
        self._run = run
        self._column = identifier_column(run.audit, run.cases) if identifies else None

    @cached_property
    def _stored(self) -> dict[str, list[Any]]:
        return self._run.note(NAMES_NOTE) or {"rows": [], "ids": []}

    def one(self, case: int) -> str:
        """Return a name that can stand as a heading, such as "Case in row 19"."""
        joint = "with " if self._column else "in " if self._stored["rows"] else ""
        return f"Case {joint}{self.of([case])}"

    def of(self, cases: Iterable[int]) -> str:
        """Return "Loan ID L-3, L-9", "rows 4–6, 19" or "no. 3, 8 of the table"."""
        ordered, rows = sorted(cases), self._stored["rows"]
        if self._column:
            identifiers = self._stored["ids"] or self._run.cases[self._column]
            names = (str(identifiers[case])[:_LONGEST_IDENTIFIER] for case in ordered)
            return f"{self._column} {', '.join(names)}"
        if rows:
            return f"{'rows' if ordered[1:] else 'row'} {in_ranges(rows[case] for case in ordered)}"
        return f"no. {in_ranges(case + 1 for case in ordered)} of the table"
