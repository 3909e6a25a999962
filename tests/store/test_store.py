import os
import sqlite3
import threading
from contextlib import closing
from datetime import date

import polars as pl
import pytest
from support.engine_runs import ARM, SCHEMA, ask, begin, echo, numbered
from support.servers import CallTool, HttpError, serve

from samefacts.errors import ModelError, StoreError
from samefacts.models.interface import Request, ToolCall
from samefacts.store.records import Arm, Decision, Status
from samefacts.store.store import Store

APPROVED = Decision(Status.ANSWERED, "approve", {"apr": 6.5}, 0.9, "key")


def query(folder, sql):
    with closing(sqlite3.connect(folder / "evidence.sqlite")) as database, database:
        return database.execute(sql).fetchall()


def test_decisions_notes_and_tables_come_back_as_they_went_in(tmp_path):
    cases = pl.DataFrame({"day": [date(2026, 1, 2), None], "name": ["Zoë", ""]})
    twin = Arm("pairs", "planted", surface="zip", level="C")
    with Store.open(tmp_path, write=True) as store:
        store.begin_plan({"name": "Loans"}, "hash", {"cases": cases}, {"version": "1"})
        store.add_decision(twin, 1, Decision(Status.REFUSED), None)
        store.add_decision(ARM, 1, Decision(Status.FAILED), "Down.")
        store.add_decision(ARM, 1, APPROVED, "Fine \ud83d")
        store.set_note("guidance", {"weights": [1, 2]})
    with Store.open(tmp_path, write=False) as store:
        assert store.decisions() == {ARM: {1: APPROVED}, twin: {1: Decision(Status.REFUSED)}}
        assert (store.reasoning(ARM, 1), store.reasoning(ARM, 0)) == ("Fine ?", None)
        assert (ARM, 1, APPROVED, "Fine ?") in store.rows()
        assert (store.note("guidance"), store.note("other")) == ({"weights": [1, 2]}, None)
        assert store.table("cases").equals(cases)
        (plan,) = store.plans()
        assert (plan.hash, plan.audit, plan.extra["version"]) == ("hash", {"name": "Loans"}, "1")
    assert {file.name for file in tmp_path.iterdir()} <= {"evidence.sqlite", ".evidence.lock"}


def test_each_change_of_plan_is_listed_and_only_the_last_table_is_kept(tmp_path):
    for plan in "aaba":
        with Store.open(tmp_path, write=True) as store:
            begin(store, plan)
            assert store.decisions() == {}
            store.add_decision(ARM, 0, APPROVED, None)
    with Store.open(tmp_path, write=False) as store:
        assert [plan.hash for plan in store.plans()] == ["a", "b", "a"]
    assert query(tmp_path, "SELECT (SELECT count(*) FROM frames), count(*) FROM decisions") == [(1, 1)]


def test_a_run_that_dies_at_once_leaves_the_earlier_one_whole(tmp_path):
    with serve(echo) as server:
        ask(tmp_path, server.model(), numbered(10))
        server.policy = HttpError(401)
        for _ in range(2):
            ask(tmp_path, server.model(), numbered(20, start=5), plan="second", expect=ModelError)
        with Store.open(tmp_path, write=False) as store:
            assert [plan.hash for plan in store.plans()] == ["first"]
            assert store.table("cases")["plan"][0] == "first"
            assert list(store.decisions()[ARM]) == list(range(10))
        server.policy = echo
        ask(tmp_path, server.model(), numbered(20, start=5), plan="third")
    with Store.open(tmp_path, write=False) as store:
        assert [plan.hash for plan in store.plans()] == ["first", "second", "third"]
        assert list(store.decisions()[ARM]) == list(range(5, 20))


def test_a_row_is_committed_though_nothing_follows_it(tmp_path):
    with Store.open(tmp_path, write=True) as store:
        begin(store)
        store.add_decision(ARM, 0, APPROVED, None)
        for _ in range(500):
            with Store.open(tmp_path, write=False) as reader:
                if reader.decisions():
                    return
            threading.Event().wait(0.01)
    pytest.fail("The row never reached the disk.")


def test_an_exchange_gives_back_its_key(tmp_path):
    case = {"day": date(2026, 1, 2), "score": float("nan"), "tags": ("b", "a")}
    odd = Request("", "Ünïcode \x00 and 'quotes'", SCHEMA, "7", 2, {"top_p": 0.5, "seed": 1}, case)
    with serve(CallTool("submit", {"apr": 5})) as server:
        asked = ask(tmp_path, server.model(), [*numbered(20), (20, odd)])
    assert query(tmp_path, "SELECT count(*) FROM texts") == [(4,)]  # a model, a schema, two systems
    keys = [asked.answers[tag].key for tag in (0, 20)]
    with Store.open(tmp_path, write=False) as store:
        assert [store.exchange(key).recompute_key() for key in keys] == keys
        assert store.exchange(keys[1]).reply == asked.answers[20]
        assert store.exchange(keys[1]).reply.tool_calls == (ToolCall("submit", '{"apr": 5}'),)
    query(tmp_path, "UPDATE texts SET text = 'Approve.' WHERE text = 'Decide in JSON.'")
    with Store.open(tmp_path, write=False) as store:
        assert store.exchange(keys[0]).recompute_key() != keys[0]


def test_a_second_writer_is_refused(tmp_path):
    with Store.open(tmp_path, write=True), pytest.raises(StoreError, match="Another run"):
        Store.open(tmp_path, write=True).__enter__()


@pytest.mark.parametrize("write", [True, False])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: query(folder, "PRAGMA user_version = 99"), "format 99.*Upgrade"),
        (lambda folder: query(folder, "PRAGMA application_id = 0"), "not a samefacts"),
        (lambda folder: (folder / "evidence.sqlite").write_text("Not a database. " * 99), "damaged"),
    ],
)
def test_a_file_we_cannot_read_is_refused_and_left_alone(tmp_path, write, spoil, message):
    with Store.open(tmp_path, write=True) as store:
        begin(store)
    spoil(tmp_path)
    before = (tmp_path / "evidence.sqlite").read_bytes()
    with pytest.raises(StoreError, match=message), Store.open(tmp_path, write=write):
        pass
    assert (tmp_path / "evidence.sqlite").read_bytes() == before


def test_reading_a_missing_store_creates_nothing(tmp_path):
    with pytest.raises(StoreError, match="no evidence store"), Store.open(tmp_path / "typo", write=False):
        pass
    assert not list(tmp_path.iterdir())


def test_a_read_only_folder_is_read_without_side_files(tmp_path, monkeypatch):
    with Store.open(tmp_path, write=True) as store:
        begin(store)
        store.add_decision(ARM, 0, APPROVED, None)
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # permissions do not bind root
    with Store.open(tmp_path, write=False) as store:
        assert store.decisions() == {ARM: {0: APPROVED}}
        assert not list(tmp_path.glob("*-wal"))
