"""The stored requests, their replies and failures, and the batch jobs that still owe some."""

import json
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from samefacts.errors import StoreError
from samefacts.models.interface import (
    Failure,
    FailureKind,
    Message,
    Reply,
    Request,
    StopReason,
    Tool,
    Toolbox,
    ToolCall,
    Usage,
)
from samefacts.store.database import Database, storable
from samefacts.store.keys import Keys, call_values, messages_json, shared_digest, to_json, toolbox_json
from samefacts.store.records import Decisions

_ANSWER = (
    "failure, message, outcome, model, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, "
    "probabilities, tool_calls, transcript, reply_id, fingerprint, text, raw"
)
_ROW = f"key, identity, time, seconds, cost, prompt_length, {_ANSWER}"
_INSERT = f"INSERT INTO answers (run, {_ROW}) VALUES (?{', ?' * len(_ROW.split())})"
_LIVE = "FROM answers WHERE key = ? AND retired IS NULL"
_FIND = f"SELECT id, {_ANSWER} {_LIVE}"
_USABLE = """
    SELECT id, key, coalesce(input_tokens, 0), prompt_length, model, fingerprint FROM answers
    WHERE identity = ? AND retired IS NULL AND failure IS NULL ORDER BY id
"""
_ERRORS = """
    SELECT message, min(raw) FROM answers WHERE id > ?1 AND outcome IS NULL AND raw IS NOT NULL GROUP BY 1
    UNION ALL
    SELECT json_extract(raw, '$.failure'), min(json_extract(raw, '$.detail')) FROM answers
    WHERE id > ?1 AND transcript IS NOT NULL AND json_extract(raw, '$.failure') IS NOT NULL GROUP BY 1
"""
# A run saves `false` under this name when it has reached its end.
STOP_NOTE = "stopped"
_LAST_FINISHED = f"""
    SELECT coalesce(max(id), 0) FROM answers WHERE time < ? OR run <= (
        SELECT max(run) FROM notes JOIN models USING (run)
        WHERE identity = ? AND name LIKE '% {STOP_NOTE}' AND value = 'false'
    )
"""

# The model's name and fingerprint, as a reply gave them.
Build = tuple[str | None, str | None]


class UsedReply(NamedTuple):
    """A reply behind a decision. `tokens` is the server's count of the prompt, or 0."""

    id: int
    key: str
    tokens: int
    length: int
    build: Build


@dataclass(frozen=True, slots=True)
class Exchange:
    """A request and what came of it.

    Attributes:
        failure: Why there is no usable reply. A reply beside it was cached, or to a cut prompt.
        identity: The endpoint, model and parameters that were asked.
        time: When the answer came, in ISO 8601.
        seconds: How long the last attempt took. None in a batch job.
    """

    key: str
    request: Request
    reply: Reply | None
    failure: Failure | None
    identity: Mapping[str, Any]
    time: str
    seconds: float | None

    @property
    def answer(self) -> Reply | Failure:
        """What the engine handed to the method that asked."""
        answer = self.failure or self.reply
        assert answer is not None
        return answer

    def recompute_key(self) -> str:
        """Return the key that the stored request hashes to; it equals `key` unless one was altered."""
        return Keys(self.identity).of(self.request)


@dataclass(frozen=True, slots=True)
class Job:
    """A batch job that has not been collected. It has no name until the provider confirms it."""

    id: int
    name: str | None
    submitted: float
    keys: Sequence[str]


def _reply_columns(reply: Reply | None, failure: Failure | None) -> tuple[object, ...]:
    if reply is None:
        return *(None,) * 12, storable(failure.detail or None) if failure else None
    usage = reply.usage
    tokens = (usage.input, usage.output, usage.cache_read, usage.cache_write) if usage else (None,) * 4
    return (
        reply.outcome.value,
        storable(reply.model),
        *tokens,
        None if reply.probabilities is None else to_json(reply.probabilities),
        to_json([*map(call_values, reply.tool_calls)]) if reply.tool_calls else None,
        messages_json(reply.transcript),
        storable(reply.id),
        storable(reply.fingerprint),
        storable(reply.text),
        storable(reply.raw),
    )


def _read_messages(stored: str | None) -> tuple[Message, ...]:
    return tuple(map(_read_message, json.loads(stored))) if stored else ()


def _read_message(values: dict[str, Any]) -> Message:
    calls, call = values.pop("tool_calls", ()), values.pop("call", None)
    return Message(
        **values, tool_calls=tuple(ToolCall(**each) for each in calls), call=call and ToolCall(**call)
    )


def _from_columns(key: str, columns: Sequence[Any]) -> tuple[Reply | None, Failure | None]:
    kind, message, outcome, model, *tokens, probabilities, tools, transcript = columns[:-4]
    reply_id, fingerprint, text, raw = columns[-4:]
    failure = Failure(key, FailureKind(kind), message) if kind else None
    if outcome is None:
        return None, failure
    reply = Reply(
        key=key,
        outcome=StopReason(outcome),
        text=text,
        tool_calls=tuple(ToolCall(**call) for call in json.loads(tools)) if tools else (),
        model=model,
        usage=None if tokens[0] is None else Usage(*tokens),
        raw=raw,
        probabilities=probabilities and json.loads(probabilities),
        id=reply_id,
        fingerprint=fingerprint,
        transcript=_read_messages(transcript),
    )
    return reply, failure


class Exchanges:
    """Answers are never deleted. Each key has at most one that is not retired."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._texts: set[str] = set()

    def last_id(self) -> int:
        return int(self._db.row("SELECT coalesce(max(id), 0) FROM answers")[0])

    def find(self, key: str) -> tuple[int, Reply | Failure | None]:
        """Return a key's stored answer with its row id, or (0, None)."""
        if (row := self._db.row(_FIND, key)) is None:
            return 0, None
        reply, failure = _from_columns(key, row[1:])
        return row[0], failure or reply

    def add_model(self, run: int, title: str, keys: Keys) -> None:
        self._db.write(
            "INSERT OR IGNORE INTO models VALUES (?, ?, ?)", (run, title, self._add_identity(keys))
        )

    def add_request(self, key: str, keys: Keys, request: Request) -> None:
        """Store a request. A later step holds only what it adds to the stored reply that it follows."""
        shared = self._add_identity(keys), *map(self._add_text, (request.system, keys.schema_json(request)))
        params = to_json(request.params) if request.params else None
        follows, added = self._last_reply(keys, request)
        case = None if follows or request.case is None else to_json(request.case)
        own = request.case_id, request.replicate, params, case, "" if follows else request.user
        tools = self._add_text(keys.tools_json(request)), toolbox_json(request.toolbox)
        self._db.write(
            f"INSERT OR IGNORE INTO requests VALUES (?{', ?' * 12})",
            (key, *shared, *own, *tools, follows, messages_json(added)),
        )

    def _last_reply(self, keys: Keys, request: Request) -> tuple[int | None, Sequence[Message]]:
        """Return the row of the stored reply that a request follows, if any, and the messages after it."""
        later = request.later
        for start in reversed(range(len(later))):
            if later[start].role == "assistant":
                row_id, reply = self.find(keys.of(replace(request, later=later[:start])))
                if isinstance(reply, Reply):
                    end = start + len(reply.messages)
                    if messages_json(later[start:end]) == messages_json(reply.messages):
                        return row_id, later[end:]
        return None, later

    def earlier_steps(self, key: str) -> list[str]:
        """Return the keys of the steps that led to a request, first to last."""
        query = "SELECT answers.key FROM requests JOIN answers ON id = follows WHERE requests.key = ?"
        keys: list[str] = []
        while (row := self._db.row(query, key)) and (key := row[0]) not in keys:
            keys.insert(0, key)
        return keys

    def add_answer(
        self,
        key: str,
        *,
        run: int,
        identity: str,
        reply: Reply | None,
        failure: Failure | None,
        seconds: float | None,
        cost: float | None,
        prompt_length: int,
        at: float | None = None,
    ) -> None:
        why = (failure.kind.value, storable(failure.message)) if failure else (None, None)
        about = (run, key, identity, at or time.time(), seconds, cost, prompt_length)
        with self._db.atomic:
            self._db.write(
                "UPDATE answers SET retired = 'asked again' WHERE key = ? AND retired IS NULL", (key,)
            )
            self._db.write(_INSERT, (*about, *why, *_reply_columns(reply, failure)))

    def request(self, key: str) -> Request:
        row = self._db.row(
            "SELECT system, schema, user, case_id, replicate, params, case_values, "
            "tools, toolbox, follows, later FROM requests WHERE key = ?",
            key,
        )
        if row is None:
            raise StoreError(f"{self._db.path} holds no request with the key {key}.")
        system, schema, user, case_id, replicate, params, case, tools, toolbox, follows, later = row
        if follows:
            before = self._db.row(f"SELECT key, {_ANSWER} FROM answers WHERE id = ?", follows)
            if not before or not (reply := _from_columns(before[0], before[1:])[0]):
                raise StoreError(f"{self._db.path} is damaged: the step before {key} is missing.")
            return self.request(reply.key).followed_by(reply, *_read_messages(later))
        return Request(
            system=system and self._text(system),
            user=user,
            schema=schema and json.loads(self._text(schema)),
            case_id=case_id,
            replicate=replicate,
            params=json.loads(params or "{}"),
            case=case and json.loads(case),
            tools=tuple(Tool(*tool) for tool in json.loads(self._text(tools))) if tools else (),
            later=_read_messages(later),
            toolbox=toolbox and Toolbox(**json.loads(toolbox)),
        )

    def exchange(self, key: str) -> Exchange:
        row = self._db.row(f"SELECT identity, time, seconds, {_ANSWER} {_LIVE}", key)
        if row is None:
            raise StoreError(f"{self._db.path} holds no reply with the key {key}.")
        when = datetime.fromtimestamp(row[1], UTC).isoformat(timespec="milliseconds")
        identity = json.loads(self._text(row[0]))
        return Exchange(key, self.request(key), *_from_columns(key, row[3:]), identity, when, row[2])

    def has_replies(self, identity: str) -> bool:
        return bool(
            self._db.row("SELECT 1 FROM answers WHERE identity = ? AND outcome IS NOT NULL", identity)
        )

    def used(self, identity: str, decisions: Decisions) -> list[UsedReply]:
        """Return a model's replies behind these decisions, oldest first."""
        keys = {decision.key for rows in decisions.values() for decision in rows.values()}
        builds: dict[Build, Build] = {}  # one copy of each
        return [
            UsedReply._make((*row[:4], builds.setdefault(row[4:], row[4:])))
            for row in self._db.rows(_USABLE, identity)
            if row[1] in keys
        ]

    def last_finished_id(self, identity: str, *, or_before: float = 0) -> int:
        """Return the last row from before the end of a model's latest finished run, or before a time."""
        return int(self._db.row(_LAST_FINISHED, or_before, identity)[0])

    def reply_ids(self) -> Iterator[tuple[str | None, str, str]]:
        """Yield the model's name, the provider's id and the text of each reply that has an id."""
        return self._db.rows("SELECT model, reply_id, text FROM answers WHERE reply_id IS NOT NULL")

    def errors(self, after: int) -> list[tuple[str, str]]:
        """Return one of each failure since a row, with the provider's own words."""
        return list(self._db.rows(_ERRORS, after))

    def started(self, run: int) -> datetime:
        return datetime.fromisoformat(self._db.row("SELECT started FROM runs WHERE id = ?", run)[0])

    def set_aside(self, ids: Collection[int], kind: FailureKind, why: str) -> None:
        """Make failures of replies, which the next run tries again."""
        self._db.write(
            "UPDATE answers SET failure = ?, message = ? WHERE id IN (SELECT value FROM json_each(?))",
            (kind.value, why, to_json(list(ids))),
        )

    def retire(self, identity: str, up_to: int) -> list[int]:
        """Stop reusing a model's answers up to a row, drop their decisions, and return their ids."""
        stale, values = "identity = ? AND retired IS NULL AND id <= ?", (identity, up_to)
        with self._db.atomic:
            ids = [row_id for (row_id,) in self._db.rows(f"SELECT id FROM answers WHERE {stale}", *values)]
            self._db.write(
                f"DELETE FROM decisions WHERE key IN (SELECT key FROM answers WHERE {stale})", values
            )
            self._db.write(f"UPDATE answers SET retired = 'model changed' WHERE {stale}", values)
        return ids

    def open_jobs(self, identity: str) -> list[Job]:
        rows = self._db.rows(
            "SELECT id, name, submitted, keys FROM jobs WHERE identity = ? AND collected IS NULL", identity
        )
        return [Job(job_id, name, submitted, json.loads(keys)) for job_id, name, submitted, keys in rows]

    def job_names(self) -> set[str]:
        return {name for (name,) in self._db.rows("SELECT name FROM jobs WHERE name IS NOT NULL")}

    def add_job(self, identity: str, keys: Sequence[str]) -> Job:
        """Record, before a job is submitted, that it is about to be."""
        now = time.time()
        job_id = self._db.write(
            "INSERT INTO jobs VALUES (NULL, ?, NULL, ?, ?, NULL)", (identity, now, to_json(keys))
        )
        self._db.commit()
        return Job(job_id, None, now, keys)

    def name_job(self, job_id: int, name: str) -> None:
        self._db.write("UPDATE jobs SET name = ? WHERE id = ?", (name, job_id))
        self._db.commit()

    def close_job(self, job_id: int) -> None:
        self._db.write("UPDATE jobs SET collected = ? WHERE id = ?", (time.time(), job_id))

    def _add_identity(self, keys: Keys) -> str:
        """Store a model's description, over any earlier one, which may have held a secret."""
        if keys.identity not in self._texts:
            upsert = "INSERT INTO texts VALUES (?, ?) ON CONFLICT DO UPDATE SET text = excluded.text"
            self._db.write(upsert, (keys.identity, keys.identity_json))
            self._texts.add(keys.identity)
        return keys.identity

    def _add_text(self, text: str | None) -> str | None:
        if text is None:
            return None
        if (name := shared_digest(text)) not in self._texts:
            self._db.write("INSERT OR IGNORE INTO texts VALUES (?, ?)", (name, text))
            self._texts.add(name)
        return name

    def _text(self, name: str) -> str:
        if (row := self._db.row("SELECT text FROM texts WHERE digest = ?", name)) is None:
            raise StoreError(f"{self._db.path} is damaged: the text {name} is missing.")
        return str(row[0])
