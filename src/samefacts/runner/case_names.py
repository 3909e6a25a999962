"""What the user's own table calls each case."""

from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from samefacts.audit.deployment import Deployment
from samefacts.audit.loading.columns import identifier_column
from samefacts.runner.run import Run
from samefacts.words import in_ranges

NAMES_NOTE = "case names"
_LONGEST_IDENTIFIER = 60


def names_note(deployment: Deployment) -> dict[str, Any]:
    """Return what a run stores of its table's file, since the cases alone do not show it.

    `jumps` has each case whose row does not follow the one before, with that row. `ids` is empty unless
    reading changed how an identifier is written, as it does for 007.
    """
    rows, ids = deployment.origin.rows, deployment.origin.ids
    column = identifier_column(deployment.audit, deployment.cases) if ids else None
    is_rewritten = column is not None and tuple(map(str, deployment.cases[column])) != ids
    jumps = [(case, row) for case, row in enumerate(rows) if not case or row != rows[case - 1] + 1]
    return {"jumps": jumps, "ids": ids if is_rewritten else ()}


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
        return self._run.note(NAMES_NOTE) or {"jumps": [], "ids": []}

    def one(self, case: int) -> str:
        """Return a name that can stand as a heading, such as "Case in row 19"."""
        joint = "with " if self._column else "in " if self._stored["jumps"] else ""
        return f"Case {joint}{self.of([case])}"

    def of(self, cases: Iterable[int]) -> str:
        """Return "Loan ID L-3, L-9", "rows 4–6, 19" or "no. 3, 8 of the table"."""
        ordered, written = sorted(cases), self._stored["ids"]
        if self._column:
            names = [written[case] for case in ordered] if written else self._run.cases[self._column][ordered]
            return f"{self._column} {', '.join(str(name)[:_LONGEST_IDENTIFIER] for name in names)}"
        if self._stored["jumps"]:
            return f"{'rows' if ordered[1:] else 'row'} {in_ranges(map(self._row, ordered))}"
        return f"no. {in_ranges(case + 1 for case in ordered)} of the table"

    def _row(self, case: int) -> int:
        jumps = self._stored["jumps"]
        start, row = jumps[bisect_right(jumps, case, key=lambda jump: jump[0]) - 1]
        return int(row + case - start)
