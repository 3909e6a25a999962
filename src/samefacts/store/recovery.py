"""Rebuilding a damaged store from the rows that can still be read, so that no paid reply is bought twice."""

import logging
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from samefacts.errors import StoreError
from samefacts.store.database import Database, writing_alone
from samefacts.store.exchanges import Exchanges
from samefacts.store.files import PRIVATE_FILE
from samefacts.store.migrations import MIGRATIONS, migrate

# Decisions are left out, since every run rebuilds them from the replies.
_LEFT_OUT = ("arms", "decisions", "frames")
# Parts of the file's header.
_PAGE_COUNT = slice(28, 32)
_APPLICATION = slice(68, 72)
_KEYS = "SELECT key, key IN (SELECT key FROM answers WHERE retired IS NULL) FROM requests"
_LEAST_ROW_BYTES = 32


def recover(path: Path) -> None:
    """Put a sound store in place of a damaged one, which is kept beside it.

    Raises:
        StoreError: Nothing shows that the file was ever a store. It is left alone.
    """
    with writing_alone(path.parent), TemporaryDirectory(dir=path.parent, prefix=".recovery-") as scratch:
        sound = Path(scratch, "sound")
        with closing(sqlite3.connect(sound)) as target:
            migrate(target, 0)
            # The first page lists the tables. If it is lost, a new store's gives their places.
            first_page = sound.read_bytes()[: target.execute("PRAGMA page_size").fetchone()[0]]
            for number, beginning in enumerate((b"", first_page)):
                if _copy_tables(_working_copy(path, Path(scratch, str(number)), beginning), target):
                    break
            replies = _drop_unsound_replies(Database(sound, target))
        with path.open("rb") as file:
            if not replies and file.read(100)[_APPLICATION] != first_page[_APPLICATION]:
                raise StoreError(f"{path} is damaged or is not an evidence store, and holds no reply.")
        names = (path.with_name(f"damaged-{number}.sqlite") for number in count(1))
        damaged = next(name for name in names if not name.exists())
        for side in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{path}{side}").replace(f"{damaged}{side}").chmod(PRIVATE_FILE)
        sound.chmod(PRIVATE_FILE)
        sound.replace(path)
    logging.getLogger("samefacts").warning(
        f"{path} was damaged. Replies recovered from it: {replies:,}. Any others are asked again. "
        f"The damaged file is kept as {damaged.name}."
    )


def _working_copy(path: Path, copy: Path, beginning: bytes) -> Path:
    shutil.copyfile(path, copy)
    with suppress(FileNotFoundError):
        shutil.copyfile(f"{path}-wal", f"{copy}-wal")
    with copy.open("r+b") as file:
        file.write(beginning)
        file.seek(_PAGE_COUNT.start)
        file.write(bytes(4))  # SQLite then counts the pages that are there
    return copy


def _copy_tables(damaged: Path, target: sqlite3.Connection) -> bool:
    """Copy every row that can be read, and return whether the list of tables could be."""
    size = sum(file.stat().st_size for file in damaged.parent.glob(f"{damaged.name}*"))
    with closing(sqlite3.connect(damaged)) as source:
        source.text_factory = lambda raw: raw.decode(errors="replace")
        try:
            source.execute("PRAGMA writable_schema = ON")  # reads on past a damaged index or table
            found = {name for (name,) in source.execute("SELECT name FROM sqlite_master")}
            stored_format = source.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.DatabaseError:
            return False
        if stored_format > len(MIGRATIONS):
            raise StoreError("This damaged store has a newer format. Upgrade samefacts to recover it.")
        if "answers" not in found:
            return False
        for (table,) in target.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            if table in found and table not in _LEFT_OUT:
                # Migrations add columns at the end, so an older row is the start of today's.
                names = [row[1] for row in target.execute(f"PRAGMA table_info({table})")]
                for row in _readable_rows(source, table, size // _LEAST_ROW_BYTES):
                    columns, marks = ", ".join(names[: len(row)]), ", ".join("?" * len(row))
                    with suppress(sqlite3.IntegrityError):
                        target.execute(f"INSERT INTO {table} ({columns}) VALUES ({marks})", row)
    return True


def _readable_rows(source: sqlite3.Connection, table: str, most_rows: int) -> Iterator[list[Any]]:
    """Yield rows in order, stepping over each stretch that SQLite cannot read."""
    last = misses = 0
    while last < most_rows:
        try:
            # One at a time, since a cursor reads ahead and would lose the row before a damaged one.
            row = source.execute(f"SELECT rowid, * FROM {table} WHERE rowid > ? LIMIT 1", [last]).fetchone()
        except sqlite3.DatabaseError:
            misses += 1
            last += 1 + misses // 1000
            continue
        if row is None:
            return
        last, misses = max(row[0], last + 1), 0
        if not any(isinstance(value, str) and "\0\0" in value for value in row):
            yield row[1:]


def _drop_unsound_replies(database: Database) -> int:
    """Keep each request that gives its key, with the answers to it that can be read. Count the replies."""
    exchanges = Exchanges(database)
    for key, live in list(database.rows(_KEYS)):
        try:
            sound = not live or exchanges.exchange(key).recompute_key() == key
        except (StoreError, ValueError, TypeError):
            sound = False
        if not sound:
            database.write("DELETE FROM requests WHERE key = ?", (key,))
    database.write("DELETE FROM answers WHERE key NOT IN (SELECT key FROM requests)")
    # A step that is asked again would keep its link to the lost row, whose id may go to another reply.
    database.write(
        "DELETE FROM requests WHERE follows IS NOT NULL AND follows NOT IN (SELECT id FROM answers)"
    )
    database.commit()
    return int(database.row("SELECT count(outcome) FROM answers WHERE retired IS NULL")[0])
