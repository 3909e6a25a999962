"""The decisions table held in memory in a compact form, for a reader who filters it again and again."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samefacts.errors import StoreError
from samefacts.store.database import Database, open_for_reading
from samefacts.store.records import Decision
from samefacts.store.store import read_decision

_Numbers = NDArray[np.intp]
_BYTES_AT_ONCE = 50_000_000  # of the store's file
_SEPARATOR = b"\xff"  # no UTF-8 text holds it


def _lines(*columns: str) -> str:
    return " || char(10) || ".join(f"coalesce({column}, '')" for column in columns)


def _words_in(column: str) -> str:
    """Return SQL for what was said in a column of messages or calls, without the JSON around it."""
    said = f"SELECT group_concat(atom, char(10)) FROM json_tree({column}) AS part"
    return f"iif({column} IS NULL, NULL, ({said} WHERE part.key IN ('text', 'name', 'arguments')))"


_EXCHANGE = "LEFT JOIN requests r ON r.key = d.key LEFT JOIN answers a ON a.key = d.key AND a.retired IS NULL"
# A decision rests on an episode's last step, which holds only what it adds to the step that it follows.
_TURNS_AND_CALLS = _lines(*map(_words_in, ("r.later", "a.tool_calls", "a.transcript")))
_EARLIER_STEPS = f"""iif(r.follows, (
    WITH RECURSIVE steps(id) AS (
        SELECT r.follows UNION SELECT follows FROM steps JOIN answers USING (id) JOIN requests USING (key)
    )
    SELECT group_concat({_lines("r.user", "a.text", _TURNS_AND_CALLS)})
    FROM steps JOIN answers a USING (id) JOIN requests r USING (key)
), NULL)"""
_OTHER_REASONING = "iif(instr(a.text, d.reasoning), NULL, d.reasoning)"
# The times tell a row from its like after the folder was deleted and run again, or its replies were retired.
_LATEST_ROW = """
    SELECT d.rowid, d.arm, d.case_row, d.key, runs.started, a.time
    FROM decisions d CROSS JOIN arms ON arms.id = d.arm CROSS JOIN runs ON runs.id = arms.run
    LEFT JOIN answers a ON a.key = d.key AND a.retired IS NULL
    WHERE d.rowid <= ? ORDER BY d.rowid DESC
"""


class _Columns:
    """Some values of each decision. Each different value is kept once, and the rows hold its number.

    Attributes:
        values: For each column, the number of each value.
        restarts: How often the store had dropped rows, so that all was read again.
    """

    def __init__(self, *columns: str, joins: str = "", fold: Callable[[bytes], bytes] = bytes) -> None:
        # SQLite gathers each column into one value, so that other threads can run while it does.
        gathered = (f"CAST(group_concat({each}, x'{_SEPARATOR.hex()}') AS BLOB)" for each in columns)
        self._query = f"""
            SELECT json_group_array(d.arm), json_group_array(d.case_row), {", ".join(gathered)}
            FROM decisions d {joins} WHERE d.rowid > ? AND d.rowid <= ?
        """
        self._fold, self._width, self.restarts = fold, len(columns), 0
        self._ahead: Thread | None = None
        self._forget()

    def _forget(self) -> None:
        self.values: list[dict[bytes, int]] = [{} for _ in range(self._width)]
        self._arms: dict[int, _Numbers] = {}
        self._last: tuple[Any, ...] = (0,)

    def read_ahead(self, folder: Path) -> None:
        """Start reading a store on another thread. A fault there is met again by the next `read`."""

        def read() -> None:
            with suppress(StoreError), open_for_reading(folder) as database:
                self._read(database)

        self._ahead = Thread(target=read, daemon=True)  # Ctrl-C need not wait for it
        self._ahead.start()

    def wait(self, seconds: float | None = None) -> None:
        if self._ahead:
            self._ahead.join(seconds)

    def read(self, database: Database) -> None:
        """Take in the rows that have been added since the last reading."""
        self.wait()
        self._read(database)

    def _read(self, database: Database) -> None:
        if self._last[0] and database.row(_LATEST_ROW, self._last[0]) != self._last:
            self._forget()
            self.restarts += 1
        if (last := database.row(_LATEST_ROW, 2**62) or (0,)) == self._last:
            return
        lowest = database.row("SELECT min(rowid) FROM decisions")[0] - 1
        size = database.row("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0]
        step = 1 + _BYTES_AT_ONCE * (last[0] - lowest) // size
        starts = range(max(lowest, self._last[0]), last[0], step)
        rows = np.hstack([self._rows(database, start, min(start + step, last[0])) for start in starts])
        rows = rows[:, np.argsort(rows[0], kind="stable")]
        for own in np.hsplit(rows, np.flatnonzero(np.diff(rows[0])) + 1):
            # Of two rows for one case, the later has replaced the earlier.
            both = np.hstack([own[1:, ::-1], self._of_arm(arm := int(own[0, 0]))])
            self._arms[arm] = both[:, np.unique(both[0], return_index=True)[1]]
        self._last = last

    def _rows(self, database: Database, after: int, up_to: int) -> _Numbers:
        arms, cases, *columns = database.row(self._query, after, up_to)
        places = np.array([json.loads(arms), json.loads(cases)], np.intp)
        values = (self._fold(each or b"").split(_SEPARATOR)[: places.shape[1]] for each in columns)
        numbers = (
            np.array([known.setdefault(each, len(known)) for each in column], np.intp)
            for known, column in zip(self.values, values, strict=True)
        )
        return np.vstack([places, *numbers])

    def _of_arm(self, arm: int) -> _Numbers:
        return self._arms[arm] if arm in self._arms else np.empty((1 + self._width, 0), np.intp)

    def cases(self, arm: int) -> _Numbers:
        """Return an arm's cases, in order."""
        return np.asarray(self._of_arm(arm)[0])

    def numbers(self, arm: int, cases: _Numbers) -> _Numbers:
        """Return each column's numbers for some of an arm's cases."""
        own = self._of_arm(arm)
        return own[1:, own[0].searchsorted(cases)]


class StoredOutcomes(_Columns):
    """What each row decided.

    Attributes:
        decisions: Each different decision, by its number. They have no key.
    """

    def __init__(self) -> None:
        super().__init__("json_array(status, decision, fields, probability, NULL, actions)")

    def _forget(self) -> None:
        super()._forget()
        self.decisions: list[Decision] = []

    def read(self, database: Database) -> None:
        super().read(database)
        new = list(self.values[0])[len(self.decisions) :]
        self.decisions += (read_decision(*json.loads(each)) for each in new)


class StoredTexts(_Columns):
    """Each row's system prompt, user turns and replies."""

    def __init__(self) -> None:
        rarer = _lines(_TURNS_AND_CALLS, _OTHER_REASONING, _EARLIER_STEPS)
        columns = *map(_lines, ("r.system", "r.user", "a.text")), rarer
        super().__init__(*columns, joins=_EXCHANGE, fold=bytes.lower)

    def holding(self, database: Database, text: str) -> list[NDArray[np.bool_]]:
        """Return which values of each column hold a text. The letters A to Z match in either case."""
        self.read(database)
        digests, *others = self.values
        system = "SELECT coalesce((SELECT CAST(text AS BLOB) FROM texts WHERE digest = ?), x'')"
        systems = (database.row(system, digest.decode())[0].lower() for digest in digests)
        sought = text.encode(errors="replace").lower()
        return [np.array([sought in each for each in column], bool) for column in (systems, *others)]


class DecisionIndex:
    """What each row of a store decided and said, which outlives any one opening of the store."""

    def __init__(self) -> None:
        self.outcomes, self.texts = StoredOutcomes(), StoredTexts()
        self._started = 0.0

    def read_ahead(self, folder: Path) -> None:
        self.outcomes.read_ahead(folder)
        self.texts.read_ahead(folder)
        self._started = time.monotonic()

    def wait(self, seconds: float) -> None:
        """Wait for `read_ahead` to end, but no longer than some seconds from its start."""
        self.texts.wait(max(0, self._started + seconds - time.monotonic()))
