"""The evidence store: the frozen audit, its cases, the decisions table, and every request and reply."""

import io
import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from samefacts.errors import StoreError
from samefacts.models.interface import Request
from samefacts.models.secrets import shown_settings
from samefacts.store.database import (
    FILE_NAME,
    DamagedStoreError,
    Database,
    now,
    open_for_reading,
    open_for_writing,
    storable,
)
from samefacts.store.exchanges import Exchange, Exchanges
from samefacts.store.keys import Keys, digest, to_json
from samefacts.store.records import Action, Actions, Arm, Decision, Decisions, Status
from samefacts.store.recovery import recover
from samefacts.store.usage import ModelUsage, TypicalCall, read_typical, read_usage
from samefacts.store.versions import FIRST_METHOD_VERSION, METHOD_VERSION, current_settings

if TYPE_CHECKING:
    import polars as pl

_STATUSES = {status.value: status for status in Status}
_DECISION = "case_row, status, decision, fields, probability, key, actions"
# Rows with equal fields share one mapping, which keeps a large table small.
_read_fields = lru_cache(maxsize=4096)(json.loads)


@dataclass(frozen=True, slots=True)
class StoredPlan:
    """An audit as it stood when it was first run. `created` is in ISO 8601."""

    hash: str
    created: str
    audit: dict[str, Any]
    extra: dict[str, Any]
    models: dict[str, Any]

    @property
    def settings(self) -> dict[str, Any]:
        """The audit in today's form, without the secrets that `audit`, as stored and hashed, may hold."""
        return dict(shown_settings(current_settings(self.audit)))

    @property
    def method_version(self) -> int:
        return int(self.extra.get("method_version", FIRST_METHOD_VERSION))


def read_decision(
    status: str,
    decision: str | None,
    fields: str | None,
    probability: float | None,
    key: str | None,
    actions: str | None,
) -> Decision:
    shared = None if fields is None else _read_fields(fields)
    done = None if actions is None else _read_actions(actions)
    return Decision(_STATUSES[status], decision and sys.intern(decision), shared, probability, key, done)


def _read_actions(stored: str) -> Actions:
    calls, rejected, shown = json.loads(stored)
    return Actions(tuple(Action(sys.intern(tool), *rest) for tool, *rest in calls), tuple(rejected), shown)


def _actions_json(actions: Actions | None) -> str | None:
    if actions is None:
        return None
    calls = [(call.tool, call.arguments, call.step) for call in actions.calls]
    return to_json([calls, actions.rejected, actions.shown])


class StoredArm(Mapping[int, Decision]):
    """An arm's decisions, read as they are wanted, for a reader who needs few of a large run's."""

    def __init__(self, database: Database, arm_id: int) -> None:
        self._db, self.id = database, arm_id

    def __getitem__(self, case: int) -> Decision:
        query = f"SELECT {_DECISION} FROM decisions WHERE arm = ? AND case_row = ?"
        if (row := self._db.row(query, self.id, int(case))) is None:
            raise KeyError(case)
        return read_decision(*row[1:])

    def __iter__(self) -> Iterator[int]:
        query = "SELECT json_group_array(case_row) FROM decisions WHERE arm = ?"
        yield from json.loads(self._db.row(query, self.id)[0])

    def __len__(self) -> int:
        return int(self._db.row("SELECT count(*) FROM decisions WHERE arm = ?", self.id)[0])


class Store:
    """One output folder's `evidence.sqlite`.

    Each run rebuilds the decisions table. Readers go on seeing the run before it until the new one
    has received a reply or ended without an error, so a run that dies at once costs nothing.
    """

    def __init__(self, database: Database) -> None:
        self.database = self._db = database
        self.exchanges = Exchanges(database)
        self.run: int = database.row("SELECT coalesce(max(id), 0) FROM runs WHERE reported")[0]
        self._begun = False
        self._reported = True
        rows = database.rows("SELECT arm, id FROM arms WHERE run = ? ORDER BY id", self.run)
        self._arms: dict[Arm, int] = {Arm(**json.loads(arm)): arm_id for arm, arm_id in rows}

    @classmethod
    @contextmanager
    def open(cls, folder: str | Path, *, write: bool) -> Iterator["Store"]:
        """Open a folder's store; a writer creates it if need be, and recovers a damaged one.

        Raises:
            StoreError: It is missing, has a newer format, or another run is writing to it.
        """
        with ExitStack() as stack:
            try:
                database = stack.enter_context(
                    (open_for_writing if write else open_for_reading)(Path(folder))
                )
            except DamagedStoreError:
                if not write:
                    raise
                recover(Path(folder, FILE_NAME))
                database = stack.enter_context(open_for_writing(Path(folder)))
            store = cls(database)
            if not write and not store.run:
                raise StoreError(f"{database.path} holds no run yet.")
            yield store
            store.take_over()

    def begin_plan(
        self,
        audit: Mapping[str, Any],
        plan_hash: str,
        tables: Mapping[str, "pl.DataFrame"],
        extra: Mapping[str, Any],
        models: Mapping[str, Any] | None = None,
    ) -> None:
        """Record the audit that is about to run, and start its decisions table afresh."""
        extra = {"method_version": METHOD_VERSION, **extra}
        with self._db.atomic:
            frames = {name: self._add_frame(frame) for name, frame in tables.items()}
            plan, latest_hash = self._db.row("SELECT id, hash FROM plans ORDER BY id DESC") or (0, None)
            if latest_hash != plan_hash:
                plan = self._db.write(
                    "INSERT INTO plans VALUES (NULL, ?, ?, ?)", (plan_hash, now(), to_json(audit))
                )
            if not self._begun or latest_hash != plan_hash:
                self._begun, self._reported = True, not self.run
                self.run = self._db.write(
                    "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?)",
                    (plan, now(), to_json(frames), to_json(extra), self._reported),
                )
            if models:
                self.set_note(f"{plan_hash} models", models)
            self._arms = {}
            self._drop_decisions("run = ? OR run != (SELECT max(id) FROM runs WHERE reported)")
            self._db.commit()

    def take_over(self) -> None:
        """Make this run the one that readers see."""
        if not self._reported:
            with self._db.atomic:
                self._db.write("UPDATE runs SET reported = 1 WHERE id = ?", (self.run,))
                self._drop_decisions("run != ?")
                # An earlier table may have columns that this audit does not use.
                in_use = to_json([*self._frames().values()])
                self._db.write(
                    "DELETE FROM frames WHERE digest NOT IN (SELECT value FROM json_each(?))", (in_use,)
                )
            self._reported = True

    def plans(self) -> list[StoredPlan]:
        """Return every plan, oldest first. The last is the one that the decisions belong to."""
        rows = self._db.rows(
            "SELECT hash, created, audit, extra, max(runs.id) FROM plans JOIN runs ON plan = plans.id "
            "WHERE runs.id <= ? GROUP BY plans.id ORDER BY plans.id",
            self.run,
        )
        return [
            StoredPlan(name, created, json.loads(audit), json.loads(extra), self.note(f"{name} models") or {})
            for name, created, audit, extra, _ in rows
        ]

    def table(self, name: str) -> "pl.DataFrame":
        """Return one of the latest plan's tables."""
        import polars as pl

        row = self._db.row("SELECT parquet FROM frames WHERE digest = ?", self._frames().get(name))
        if row is None:
            raise StoreError(f"{self._db.path} holds no table named {name!r}.")
        return pl.read_parquet(io.BytesIO(row[0]))

    def add_decision(self, arm: Arm, case: int, decision: Decision, reasoning: str | None) -> None:
        """Add a row to the decisions table, in place of any that the arm has for the case."""
        if (arm_id := self._arms.get(arm)) is None:
            arm_id = self._db.write("INSERT INTO arms VALUES (NULL, ?, ?)", (self.run, to_json(arm.labels)))
            self._arms[arm] = arm_id
        fields = None if decision.fields is None else to_json(decision.fields)
        row = (decision.status.value, decision.decision, fields, decision.probability, decision.key)
        self._db.write(
            "INSERT OR REPLACE INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (arm_id, int(case), *row, storable(reasoning), _actions_json(decision.actions)),
        )

    def decisions(self) -> Decisions:
        """Return the decisions table, in an order that does not depend on when replies came."""
        query = f"SELECT {_DECISION} FROM decisions WHERE arm = ? ORDER BY case_row"
        return {
            arm: {row[0]: read_decision(*row[1:]) for row in self._db.rows(query, arm_id)}
            for arm, arm_id in self._sorted_arms()
        }

    def arms(self) -> dict[Arm, StoredArm]:
        """Return the decisions table without reading it."""
        return {arm: StoredArm(self._db, arm_id) for arm, arm_id in self._sorted_arms()}

    def rows(self) -> Iterator[tuple[Arm, int, Decision, str | None]]:
        """Yield each arm, case, decision and reasoning, holding one row in memory at a time."""
        query = f"SELECT {_DECISION}, reasoning FROM decisions WHERE arm = ? ORDER BY case_row"
        for arm, arm_id in self._sorted_arms():
            for case, *columns, reasoning in self._db.rows(query, arm_id):
                yield arm, case, read_decision(*columns), reasoning

    def reasoning(self, arm: Arm, case: int) -> str | None:
        query = "SELECT reasoning FROM decisions WHERE arm = ? AND case_row = ?"
        row = self._db.row(query, self._arms.get(arm), int(case))
        return row[0] if row else None

    def exchange(self, key: str) -> Exchange:
        """Return the request and raw reply behind a decision's key."""
        return self.exchanges.exchange(key)

    def undecided_replies(self) -> list[str]:
        """Return the keys of this run's replies that no decision rests on.

        A batch job or a change of model can leave such replies, so after either none is listed.
        """
        query = """
            SELECT key FROM answers JOIN requests USING (key)
            WHERE run = ? AND retired IS NULL AND replicate >= 0
                AND key NOT IN (SELECT key FROM decisions WHERE key IS NOT NULL)
                AND NOT EXISTS (SELECT 1 FROM jobs
                    UNION SELECT 1 FROM answers WHERE retired = 'model changed')
        """
        return [key for (key,) in self._db.rows(query, self.run)]

    def note(self, name: str) -> Any:
        """Return what `set_note` last stored under a name, in this run or an earlier one, or None."""
        row = self._db.row(
            "SELECT value FROM notes WHERE name = ? AND run <= ? ORDER BY run DESC", name, self.run
        )
        return json.loads(row[0]) if row else None

    def set_note(self, name: str, value: Any) -> None:
        self._db.write("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", (name, self.run, to_json(value)))

    def usage(self) -> dict[str, ModelUsage]:
        """Return each model's calls, tokens, cost and warnings, by its title."""
        return read_usage(self._db, self.run)

    def typical_call(self, keys: Keys, like: Request) -> TypicalCall | None:
        """Return what a model's stored replies of the same form took, if any gave token counts."""
        schema = keys.schema_json(like)
        return read_typical(self._db, keys.identity, schema and digest(schema))

    def _sorted_arms(self) -> list[tuple[Arm, int]]:
        return sorted(self._arms.items(), key=lambda entry: repr(entry[0]))

    def _frames(self) -> dict[str, str]:
        row = self._db.row("SELECT tables FROM runs WHERE id = ?", self.run)
        return json.loads(row[0]) if row else {}

    def _add_frame(self, frame: "pl.DataFrame") -> str:
        buffer = io.BytesIO()
        frame.rechunk().write_parquet(buffer)
        name = digest(parquet := buffer.getvalue())
        self._db.write("INSERT OR IGNORE INTO frames VALUES (?, ?)", (name, parquet))
        return name

    def _drop_decisions(self, runs: str) -> None:
        self._db.write(f"DELETE FROM decisions WHERE arm IN (SELECT id FROM arms WHERE {runs})", (self.run,))
        self._db.write(f"DELETE FROM arms WHERE {runs}", (self.run,))
