import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from samefacts.errors import StoreError
from samefacts.runner.run import frame_note
from samefacts.store.database import file_address
from samefacts.store.migrations import MIGRATIONS, Migration
from samefacts.store.records import Arm
from samefacts.store.store import Store


def shape(folder):
    with closing(sqlite3.connect(folder / "evidence.sqlite")) as database:
        return [*database.execute("PRAGMA user_version"), *database.execute("SELECT sql FROM sqlite_master")]


def test_a_migrated_store_is_like_a_new_one_and_loses_nothing(released, tmp_path):
    with Store.open(released / "bundle", write=False) as store:
        before = [(*row, store.exchange(row[2].key)) for row in store.rows()]
    assert shape(released / "bundle")[0] == (1,)
    with Store.open(released / "bundle", write=True) as store, Store.open(tmp_path / "new", write=True):
        assert [(*row, store.exchange(row[2].key)) for row in store.rows()] == before
    assert shape(released / "bundle") == shape(tmp_path / "new")
    assert shape(released / "bundle")[0] == (len(MIGRATIONS),)


def test_a_failed_step_undoes_those_before_it(released):
    before = shape(released / "bundle")
    MIGRATIONS.append(Migration("fail", "CREATE TABLE answers (id);"))
    try:
        with pytest.raises(StoreError, match="already exists"), Store.open(released / "bundle", write=True):
            pass
    finally:
        MIGRATIONS.pop()
    assert shape(released / "bundle") == before


def test_an_old_store_is_read_on_read_only_media(released, monkeypatch):
    before = {file: file.read_bytes() for file in (released / "bundle").iterdir()}
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # permissions do not bind root
    with Store.open(released / "bundle", write=False) as store:
        assert all(store.exchange(row.key).reply for _, _, row, _ in store.rows())
        assert {file: file.read_bytes() for file in (released / "bundle").iterdir()} == before


def test_a_new_label_on_arms_does_not_rename_a_stored_frame():
    @dataclass(frozen=True)
    class LaterArm(Arm):
        turn: int = 0

        @property
        def labels(self):
            return {"turn": self.turn, **super().labels}

    assert frame_note(LaterArm("pairs", "m")) == frame_note(Arm("pairs", "m"))
    assert frame_note(LaterArm("pairs", "m", turn=1)) != frame_note(Arm("pairs", "m"))


def test_sqlite_takes_the_address_of_any_path(tmp_path):
    assert file_address(PureWindowsPath(r"\\server\share\a b"), "x") == "file:////server/share/a%20b?x"
    assert file_address(PureWindowsPath(r"C:\runs\a"), "x") == "file:///C:/runs/a?x"
    # Linux reads a leading pair of slashes as one, so this opens a share's form of address.
    address = file_address(PurePosixPath(f"/{tmp_path}/é #?%.sqlite"), "mode=rwc")
    sqlite3.connect(address, uri=True).close()
    assert (tmp_path / "é #?%.sqlite").exists()
