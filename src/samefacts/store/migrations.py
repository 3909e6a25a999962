"""The steps from an empty file to today's store. Add a step at the end, and never edit a released one."""

import sqlite3
from dataclasses import dataclass
from importlib.resources import files

APPLICATION_ID = int.from_bytes(b"same")


@dataclass(frozen=True)
class Migration:
    name: str
    sql: str


# A store's format is the number of steps that it has taken.
MIGRATIONS = [
    Migration("create the tables", files(__package__).joinpath("schema.sql").read_text(encoding="utf-8")),
    Migration(
        "keep each reply's id and fingerprint, and keep an error's own words, which can quote a case, apart",
        """
        ALTER TABLE answers ADD COLUMN reply_id TEXT;
        ALTER TABLE answers ADD COLUMN fingerprint TEXT;
        UPDATE notes SET value = '"The run stopped after calls had failed. Run the same command to continue."'
            WHERE name LIKE '% stopped' AND value != 'false'
            AND run IN (SELECT run FROM answers WHERE outcome IS NULL);
        UPDATE answers SET raw = message, message = 'The error is in the store, as `answers.raw`.'
            WHERE outcome IS NULL;
        """,
    ),
    Migration(
        "keep the tools and the steps of episodes",
        """
        ALTER TABLE requests ADD COLUMN tools TEXT REFERENCES texts;
        ALTER TABLE requests ADD COLUMN toolbox TEXT;
        ALTER TABLE requests ADD COLUMN follows INTEGER;
        ALTER TABLE requests ADD COLUMN later TEXT;
        ALTER TABLE answers ADD COLUMN transcript TEXT;
        ALTER TABLE decisions ADD COLUMN actions TEXT;
        """,
    ),
]


def migrate(connection: sqlite3.Connection, from_format: int) -> None:
    """Take the steps that a store has not taken: all of them or, on an error, none."""
    if steps := [migration.sql for migration in MIGRATIONS[from_format:]]:
        stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {len(MIGRATIONS)};"
        with connection:
            connection.executescript("\n".join(["BEGIN IMMEDIATE;", *steps, stamp]))
