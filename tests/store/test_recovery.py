import os
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from support.agents import FAIR, agent_audit
from support.dialects import Chat
from support.loans import command, fair, loan_audit, results_in, write_audit
from support.servers import Raw, Say, serve

import samefacts
from samefacts.store.recovery import recover

PAGE = 4096


def zeroed(content, start, length=PAGE):
    return content[:start] + bytes(length) + content[start + length :]


def page_of_replies(content):
    return content.index(b'"choices"', len(content) // 2) // PAGE * PAGE


@pytest.mark.parametrize(
    ("spoil", "most_lost"),
    [
        (lambda content: content[: len(content) * 4 // 5 + 100], 0.5),
        (lambda content: zeroed(content, page_of_replies(content)), 0.05),
        (lambda content: zeroed(content, 0, 100), 0),
        (lambda content: zeroed(content, 0), 0),
    ],
    ids=["cut short", "a page lost", "no header", "no first page"],
)
def test_a_damaged_store_gives_up_its_replies(tmp_path, caplog, spoil, most_lost):
    out = tmp_path / "out"
    with serve(fair) as server:
        audit = write_audit(tmp_path, loan_audit(server.model(version="1"), n=150))
        whole = samefacts.run(audit, out, progress=False)
        (out / "evidence.sqlite").write_bytes(damaged := spoil((out / "evidence.sqlite").read_bytes()))
        with pytest.raises(samefacts.StoreError, match="recovers the replies"):
            samefacts.rebuild(out)
        again = samefacts.run(audit, out, progress=False)
    assert again.calls.reused >= (1 - most_lost) * whole.usage[0].calls - 45  # less a check of the model
    assert again.pairs.cells == whole.pairs.cells and samefacts.verify(out).mismatches == []
    assert (out / "damaged-1.sqlite").read_bytes() == damaged and "Replies recovered" in caplog.text
    with closing(sqlite3.connect(out / "evidence.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_the_command_recovers_a_released_store(released):
    store = released / "pipeline" / "evidence.sqlite"
    os.truncate(store, store.stat().st_size - 3 * PAGE)
    ran = command("run", released / "pipeline.yaml", "--out", store.parent)
    assert ran.code == 1 and "was damaged" in ran.err
    assert results_in(store.parent)["calls"]["reused"] >= 120


def test_a_step_whose_earlier_reply_is_lost_is_stored_afresh(tmp_path):
    def same_every_time(request):  # as a local model is, so that each step gets its old key again
        answer = FAIR(request)
        reply = Chat.reply(replace(request, number=0), Say(answer) if isinstance(answer, dict) else answer)
        return Raw(reply | {"id": None})

    with serve(same_every_time, signs=False) as server:
        audit = agent_audit(server.model(version="1"), cases=3)
        samefacts.run(audit, tmp_path, progress=False)
        with closing(sqlite3.connect(tmp_path / "evidence.sqlite")) as database, database:
            database.executescript("DELETE FROM answers WHERE id > 1; UPDATE answers SET id = 1000")
        recover(tmp_path / "evidence.sqlite")
        samefacts.run(audit, tmp_path, progress=False)
    assert samefacts.verify(tmp_path).mismatches == []
