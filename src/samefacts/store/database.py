"""The SQLite file: one writer at a time, commits on a timer, and errors that a user can act on."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from filelock import FileLock, Timeout

from samefacts.errors import StoreError
from samefacts.store.files import PRIVATE_FILE
from samefacts.store.migrations import APPLICATION_ID, MIGRATIONS, migrate

FILE_NAME = "evidence.sqlite"
_COMMIT_SECONDS = 0.05
# Keys are random, so writes land all over the indexes: cache those, and copy the log back seldom.
_WRITER_SETTINGS = """
    PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -32000; PRAGMA wal_autocheckpoint = 8000; PRAGMA secure_delete = ON;
"""


class DamagedStoreError(StoreError):
    """SQLite finds the file malformed."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def storable(text: str | None) -> str | None:
    """Replace the half of a surrogate pair that a cut-off reply can end in; SQLite refuses it."""
    return text if text is None or text.isascii() else text.encode(errors="replace").decode()


class Database:
    """A connection whose writes join one transaction, which a thread commits twenty times a second.

    Attributes:
        atomic: Hold it around statements that must be committed together.
    """

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self.path = path
        self.atomic = threading.RLock()
        self._connection = connection
        self._write_error: sqlite3.Error | None = None

    def rows(self, sql: str, *values: object) -> Iterator[Any]:
        try:
            yield from self._connection.execute(sql, values)
        except sqlite3.Error as error:
            raise _unreadable(self.path, error) from error

    def row(self, sql: str, *values: object) -> Any:
        """Return the first row, or None."""
        with self.atomic:
            try:
                return self._connection.execute(sql, values).fetchone()
            except sqlite3.Error as error:
                raise _unreadable(self.path, error) from error

    def write(self, sql: str, values: Sequence[object] = ()) -> int:
        """Run one statement and return the id of the row that it added."""
        with self.atomic:
            # SQLite may have rolled back rows that later ones refer to, so one error ends all writing.
            if self._write_error is None:
                try:
                    if not self._connection.in_transaction:
                        self._connection.execute("BEGIN IMMEDIATE")
                    return self._connection.execute(sql, values).lastrowid or 0
                except sqlite3.Error as error:
                    self._write_error = error
            raise _unwritable(self.path, self._write_error)

    def commit(self) -> None:
        with self.atomic:
            if self._write_error is None:
                try:
                    return self._connection.commit()
                except sqlite3.Error as error:
                    self._write_error = error
            raise _unwritable(self.path, self._write_error)

    @contextmanager
    def committing(self) -> Iterator[None]:
        """Commit from a thread, so that replies reach the disk even while the event loop is busy."""
        done = threading.Event()

        def keep_committing() -> None:
            with suppress(StoreError):  # the next write raises it again
                while not done.wait(_COMMIT_SECONDS):
                    self.commit()

        thread = threading.Thread(target=keep_committing, name="samefacts-commit", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            self.commit()


def _unreadable(path: Path, error: Exception) -> StoreError:
    if type(error) is not sqlite3.DatabaseError:  # its subclasses are for locks, disks and misuse
        return StoreError(f"Cannot read {path}: {error}.")
    return DamagedStoreError(
        f"{path} is damaged or is not an evidence store: {error}. "
        "Running the audit into this folder recovers the replies that it still holds."
    )


def _unwritable(path: Path, error: Exception) -> StoreError:
    return StoreError(
        f"Cannot write {path}: {error}. Check the disk's free space and the folder's permissions, "
        "then run the same command to continue."
    )


def file_address(path: PurePath, query: str) -> str:
    """Return SQLite's URI for an absolute path. A network share's server must not be the URI's host."""
    posix = path.as_posix()
    return f"file://{'' if posix.startswith('/') else '/'}{quote(os.fsencode(posix), safe='/:')}?{query}"


def _connect(address: str) -> sqlite3.Connection:
    return sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)


def _format_of(path: Path, connection: sqlite3.Connection) -> int:
    """Return the store's format, or 0 for an empty file. Refuse any that is not a store we can read."""
    try:
        application, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError as error:
        raise _unreadable(path, error) from error
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{path} has format {version}, which is newer than this version of samefacts reads "
            f"(format {len(MIGRATIONS)}). Upgrade samefacts."
        )
    if tables and application != APPLICATION_ID:
        raise StoreError(f"{path} is not a samefacts evidence store.")
    return int(version) if tables else 0


@contextmanager
def writing_alone(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / ".evidence.lock", timeout=0))
        except Timeout:
            raise StoreError(
                f"Another run is already using {folder}. Wait for it to end, or choose another --out."
            ) from None
        except OSError as error:
            raise _unwritable(folder / FILE_NAME, error) from error
        yield


@contextmanager
def open_for_writing(folder: Path) -> Iterator[Database]:
    path = folder / FILE_NAME
    with writing_alone(folder), ExitStack() as stack:
        try:
            path.touch(PRIVATE_FILE)
            connection = stack.enter_context(closing(_connect(file_address(path.resolve(), "mode=rw"))))
            stored_format = _format_of(path, connection)
            if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("some of its pages are malformed")
            # SQLite gives new side files the store's own permissions.
            for file in folder.glob(f"{FILE_NAME}*"):
                with suppress(PermissionError):  # only its owner may change them
                    file.chmod(PRIVATE_FILE)
            connection.executescript(_WRITER_SETTINGS)
            migrate(connection, stored_format)
        except (OSError, sqlite3.Error) as error:
            damaged = type(error) is sqlite3.DatabaseError
            raise (_unreadable if damaged else _unwritable)(path, error) from error
        database = Database(path, connection)
        with database.committing():
            yield database


@contextmanager
def open_for_reading(folder: Path) -> Iterator[Database]:
    path = folder / FILE_NAME
    missing = StoreError(f"{folder} holds no evidence store ({FILE_NAME}). Give the --out folder of a run.")
    if not path.is_file():
        raise missing
    if os.access(folder, os.W_OK) and os.access(path, os.W_OK):
        query = "mode=rw"  # lets SQLite remove its side files afterwards
    else:
        query = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(closing(_connect(file_address(path.resolve(), query))))
            # One snapshot throughout, though a run may be writing.
            connection.executescript("PRAGMA query_only = ON; BEGIN;")
            if not (stored_format := _format_of(path, connection)):
                raise missing
            if stored_format < len(MIGRATIONS):
                # A reader changes nothing, so it migrates a private copy, which SQLite deletes afterwards.
                copy = stack.enter_context(closing(_connect("")))
                connection.backup(copy)
                migrate(connection := copy, stored_format)
        except sqlite3.Error as error:
            raise _unreadable(path, error) from error
        yield Database(path, connection)
