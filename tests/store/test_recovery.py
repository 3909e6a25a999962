import os
import sqlite3
from contextlib import closing

import pytest
from support.loans import command, fair, loan_audit, results_in, write_audit
from support.servers import serve

import samefacts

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
