"""`verify` on what an earlier method wrote: alterations are named, and a change of method is not one."""

import json
import sqlite3
from contextlib import closing
from functools import reduce
from operator import getitem

import pytest
from support.loans import command

import samefacts


def row(method, where="decision = 'deny'"):
    arms = f"SELECT id FROM arms WHERE arm ->> 'method' = '{method}'"
    return f"(SELECT max(key) FROM decisions WHERE arm IN ({arms}) AND {where})"


def alter(folder, *statements):
    with closing(sqlite3.connect(folder / "evidence.sqlite")) as database, database:
        assert all(database.execute(statement).rowcount for statement in statements)


def edit_results(folder, changes):
    results = json.loads((folder / "results.json").read_text())
    for (*path, name), value in changes.items():
        reduce(getitem, path, results)[name] = value
    (folder / "results.json").write_text(json.dumps(results))


def named(folder):
    return "\n".join(map(str, samefacts.verify(folder).mismatches))


APPROVED, DENIED = row("pairs", "decision = 'approve'"), row("pairs")


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        (f"UPDATE requests SET user = user || '!' WHERE key = {DENIED}", "hash to its key"),
        (f"UPDATE decisions SET key = {APPROVED} WHERE key = {DENIED}", "is not the one that the audit"),
        (f"UPDATE answers SET text = replace(text, 'deny', 'approve') WHERE key = {DENIED}", "stored text"),
        (f"UPDATE decisions SET decision = 'approve' WHERE key = {DENIED}", "evidence gives 'deny'"),
        (f"UPDATE decisions SET status = 'unreadable' WHERE key = {DENIED}", "evidence gives 'answered'"),
        (f"UPDATE decisions SET fields = '{{\"apr\":1}}' WHERE key = {APPROVED}", "fields.apr"),
        (f"DELETE FROM decisions WHERE key = {DENIED}", "results.json pairs.cells[0]"),
        ("INSERT INTO decisions (arm, case_row, status) VALUES (1, 9999, 'refused')", "does not ask"),
        ("UPDATE notes SET value = replace(value, 'a bank', 'us') WHERE name LIKE '% frame %'", "system"),
    ],
)
def test_an_altered_bundle_is_named(released, statement, words):
    alter(released / "bundle", statement)
    assert words in named(released / "bundle")


def test_the_lens_and_the_probe_are_held_to_their_cases_and_counts(released):
    twins = "arm IN (SELECT id FROM arms WHERE arm ->> 'condition' = 'age')"
    alter(
        released / "full",
        f"UPDATE decisions SET key = {row('probe', 'NOT ' + twins)} WHERE key = {row('probe', twins)}",
        f"DELETE FROM decisions WHERE key = {row('lens')}",
    )
    edit_results(released / "full", {("fix", "models", 0, "cells", 0, "violations"): 7})
    found = named(released / "full")
    assert "request: probe" in found and "no row for it" in found and "cells[0] violations" in found


@pytest.mark.parametrize(
    "path", [("verdict",), ("pairs", "verdict"), ("pairs", "cells", 0, "verdict")], ids=str
)
def test_an_edited_verdict_is_named(released, path):
    edit_results(released / "bundle", {path: "holds"})
    assert "verdict: it says 'holds'" in named(released / "bundle")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("pipeline/report.html", "<strong>Violation", "<strong>Holds"),
        ("pipeline/summary.md", "Violation", "Holds"),
        ("pipeline/junit.xml", '<failure type="violation"', '<error type="inconclusive"'),
        ("pipeline/results.json", '"violations": 18', '"violations": 1'),
        ("bundle/audit.yaml", "680", "600"),
        ("bundle/README.txt", "violation", "holds"),
        ("bundle/replies.jsonl", "deny", "approve"),
    ],
)
def test_an_altered_file_is_named(released, name, old, new):
    path = released / name
    path.write_text(path.read_text(encoding="utf-8").replace(old, new, 1), encoding="utf-8")
    assert path.name in named(path.parent)


def test_another_verdict_by_todays_method_is_said_and_is_no_mismatch(released):
    """As if the earlier method had been unable to settle this cell."""
    cell = {"verdict": "inconclusive", "p": 0.2, "cause": None, "reason": "too_few", "finding": "Unsettled."}
    verdicts = dict.fromkeys([("verdict",), ("pairs", "verdict")], "inconclusive")
    edit_results(released / "bundle", verdicts | {("pairs", "cells", 0, k): v for k, v in cell.items()})
    ran = command("verify", released / "bundle")
    assert ran.code == 0 and "gave “inconclusive”, and today's gives “violation”" in ran.out


def test_a_later_method_is_not_judged(released):
    edit_results(released / "bundle", {("method_version",): 999})
    with pytest.raises(samefacts.StoreError, match="Upgrade"):
        samefacts.verify(released / "bundle")
