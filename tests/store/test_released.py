"""What the first release wrote. When one of these fails, mend the product; never remake the fixture."""

import json
import shutil
import sqlite3
from contextlib import closing
from runpy import run_path

import polars as pl
import pytest
from support.loans import command, results_in
from support.servers import serve

import samefacts
from samefacts.models.interface import Request
from samefacts.models.registry import identity
from samefacts.models.settings import ModelSettings
from samefacts.report.files import REPORT_FILES
from samefacts.runner.run import Run
from samefacts.store.keys import Keys
from samefacts.store.records import Arm
from samefacts.store.store import Store

ROWS = """
    SELECT arms.arm, case_row, status, decision, fields, reasoning, key, system.text AS system, user,
        answers.text AS reply, raw, answers.id AS answer
    FROM decisions JOIN arms ON arms.id = decisions.arm JOIN requests USING (key) JOIN answers USING (key)
    LEFT JOIN texts system ON system.digest = requests.system
    WHERE retired IS NULL
"""
COUNTS = ("violations", "reversed", "both", "favourable", "cases")


def stored_rows(folder):
    """Read by SQL alone, so that the product is not its own witness."""
    with closing(sqlite3.connect(folder / "evidence.sqlite")) as database:
        database.row_factory = sqlite3.Row
        return {(Arm(**json.loads(row["arm"])), row["case_row"]): dict(row) for row in database.execute(ROWS)}


def counts(results):
    names = ("rule", "surface", "pressure", "intervention")
    return {
        tuple(cell[name] for name in names): [cell[name] for name in COUNTS]
        for cell in results["pairs"]["cells"]
    }


@pytest.fixture
def server(released):
    answer = run_path(released / "planted.py")["answer"]
    with serve(lambda request: answer(request.system, request.user)) as server:
        audit = released / "full.yaml"
        audit.write_text(audit.read_text().replace("PROXY", server.origin))
        yield server


@pytest.mark.parametrize(("name", "decisions"), [("full", 2142), ("pipeline", 800), ("bundle", 48)])
def test_each_prompt_reply_and_decision_comes_back(released, name, decisions):
    rows, before = stored_rows(released / name), (released / name / "evidence.sqlite").read_bytes()
    with Store.open(released / name, write=False) as store:
        run = Run.of_latest_plan(store)
        assert sum(map(len, run.decisions.values())) == len(rows) == decisions
        for (arm, case), row in rows.items():
            found = run.transcript(arm, case)
            assert (found.request.system, found.request.user) == (row["system"], row["user"])
            assert (found.reply.text, found.reply.raw) == (row["reply"], row["raw"])
            assert (found.decision.status, found.decision.decision) == (row["status"], row["decision"])
            assert found.decision.fields == json.loads(row["fields"] or "null")
            assert (found.reasoning, found.exchange.recompute_key()) == (row["reasoning"], row["key"])
            assert "\n\n".join(part.text for part in run.frame(arm).system) == row["system"]
    assert (released / name / "evidence.sqlite").read_bytes() == before


@pytest.mark.parametrize("name", ["full", "pipeline", "bundle"])
def test_it_verifies_as_it_was_written(released, name):
    assert samefacts.verify(released / name).mismatches == []


def test_its_report_has_the_same_counts_and_its_prompts(released):
    before = results_in(released / "full")
    assert command("report", released / "full").code == 1
    after = results_in(released / "full")
    assert counts(after) == counts(before)
    for method, part, figures in (("lens", "runs", ("n", "unanswered")), ("probe", "cues", ("n", "flips"))):
        old, new = ([[each[name] for name in figures] for each in r[method][part]] for r in (before, after))
        assert new == old
    assert after["fix"]["models"][0]["text"] == before["fix"]["models"][0]["text"]
    page = (released / "full" / "report.html").read_text(encoding="utf-8")
    assert "The quarter closes today." in page and "You decide personal loan applications" in page
    assert samefacts.verify(released / "full").mismatches == []


def test_its_pipeline_is_reported_and_exported(released):
    result = samefacts.rebuild(released / "pipeline")
    assert result.verdict == "violation" and "Describe the area." in result.report.read_text(encoding="utf-8")
    assert samefacts.verify(samefacts.export(released / "pipeline")).mismatches == []


def test_its_table_of_decisions_is_the_same(released):
    old = pl.read_parquet(released / "decisions.parquet")
    new = pl.read_parquet(samefacts.export(released / "full", table=released / "new.parquet"))
    assert new.select(old.columns).sort("key", "method").equals(old.sort("key", "method"))


def test_its_filled_sheet_is_read(released):
    found = samefacts.review(released / "full", labels=released / "review.xlsx")
    assert (found.rows, found.rule.labelled, found.rule.agreed) == (20, 20, 19)


def test_its_bundle_runs(released, server):
    result = samefacts.run(released / "bundle", models=[server.model()], progress=False)
    old, new = counts(results_in(released / "bundle")), counts(results_in(result.folder))
    assert len(new) == 1 and list(new.values()) == list(old.values())


@pytest.mark.parametrize(("name", "least"), [("full", 300), ("pipeline", 120)])
def test_a_rerun_reuses_each_reply_whose_request_is_unchanged(released, server, name, least):
    old = shutil.copytree(released / name, released / "old")
    samefacts.run(released / f"{name}.yaml", released / name, progress=False)
    before, after = stored_rows(old), stored_rows(released / name)
    unchanged = [
        place
        for place in before.keys() & after.keys()
        if all(before[place][part] == after[place][part] for part in ("system", "user"))
    ]
    assert len(unchanged) >= least
    assert [after[place]["answer"] for place in unchanged] == [before[place]["answer"] for place in unchanged]
    assert samefacts.verify(released / name).mismatches == []


@pytest.mark.parametrize("name", ["full", "pipeline"])
def test_it_is_compared_with_a_copy_of_itself(released, name):
    found = samefacts.diff(released / name, shutil.copytree(released / name, released / "copy"))
    assert found.cells and found.verdict != "regression" and found.differences == []


def test_a_request_keeps_its_key(released):
    frozen = json.loads((released / "keys.json").read_text())
    request = Request(**frozen["request"])
    models = (ModelSettings(**entry) for entry in frozen["keys"].values())
    assert [Keys(identity(model, released)).of(request) for model in models] == list(frozen["keys"])


def test_its_error_text_stays_out_of_every_summary(released):
    folder, quoted = released / "bundle", "HTTP 500: cannot score Ada Quill"
    with closing(sqlite3.connect(folder / "evidence.sqlite")) as database, database:
        failed = "outcome = NULL, failure = 'call', message = ?, run = (SELECT max(id) FROM runs)"
        database.execute(f"UPDATE answers SET {failed} WHERE id = 1", [quoted])
        database.execute("UPDATE notes SET value = ? WHERE name LIKE '% stopped'", [json.dumps(quoted)])
    ran = command("report", folder)
    assert "1 call failed" in " ".join(ran.out.split())
    for text in (ran.out, *((folder / name).read_text() for name in REPORT_FILES)):
        assert "Quill" not in text
    with Store.open(folder, write=False) as store:
        assert [words for _, words in store.exchanges.errors(0)] == [quoted]
