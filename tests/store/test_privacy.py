import os
import sqlite3
import sys
from contextlib import closing
from functools import partial

import polars as pl
import pytest
from support.loans import as_function, command, fair, loan_audit, loan_cases, run_loans, write_audit
from support.servers import serve

import samefacts

CASES = loan_cases(200).with_columns(
    ssn=pl.format("078-05-{}", "id"), branch=pl.col("id") % 40, sex=pl.lit("f")
)


def stored_columns(folder):
    with closing(sqlite3.connect(folder / "evidence.sqlite")) as database:
        return {
            name
            for (table,) in database.execute("SELECT parquet FROM frames")
            for name in pl.read_parquet(table).columns
        }


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits")
def test_files_with_case_text_are_the_owners_alone(tmp_path, request):
    request.addfinalizer(partial(os.umask, os.umask(0)))
    during = {}

    def watching(asked):
        during.update({file.name: file.stat().st_mode & 0o77 for file in tmp_path.glob("evidence*")})
        return fair(asked)

    run_loans(tmp_path, watching, n=20)
    bundle = samefacts.export(tmp_path)
    samefacts.export(tmp_path, table=tmp_path / "decisions.csv")
    samefacts.review(tmp_path)
    assert len(during) == 3 and not any(during.values())
    files = [*tmp_path.rglob("[!.]*")]
    assert {bundle / "cases.jsonl", tmp_path / "review.xlsx", tmp_path / "report.html"} < {*files}
    assert [file.name for file in files if file.stat().st_mode & 0o77] == []


def test_the_store_keeps_only_the_columns_that_the_audit_uses(tmp_path):
    out, used = tmp_path / "out", {"id", "score", "debt", "income", "employment", "age", "branch", "sex"}
    samefacts.run(loan_audit(as_function(fair), n=20), out, cases=CASES, progress=False)
    assert stored_columns(out) == {*CASES.columns}  # a Python model may read any
    with serve(fair) as server:
        settings = loan_audit(server.model(), n=20) | {"cluster": "branch", "groups": ["sex"]}
        for folder in (out, tmp_path / "other"):
            samefacts.run(write_audit(tmp_path, settings, CASES), folder, progress=False)
    assert stored_columns(out) == used
    assert b"078-05-" not in (tmp_path / "other" / "evidence.sqlite").read_bytes()
    assert samefacts.verify(out).ok and samefacts.diff(out, tmp_path / "other").cells


def test_a_template_that_works_out_a_columns_name_still_finds_it(tmp_path):
    with serve(fair) as server:
        settings = loan_audit(server.model(), n=20)
        settings["task"]["case"] += "{{ case.age }}{% for name in ['sex'] %} is {{ case[name] }}{% endfor %}"
        samefacts.run(settings, tmp_path, cases=CASES, progress=False)
    assert server.requests[0].user.endswith(" is f")


def test_a_folder_remembers_to_leave_case_text_out(tmp_path):
    def shows_cases():
        return "The score meets the bar." in (tmp_path / "report.html").read_text(encoding="utf-8")

    run_loans(tmp_path, fair, n=20)
    assert shows_cases()
    for arguments, shown in ((["--no-case-text"], False), ([], False), (["--case-text"], True)):
        assert command("report", tmp_path, *arguments).code == 3
        assert shows_cases() == shown and samefacts.verify(tmp_path).ok
    samefacts.rebuild(tmp_path, case_text=False)
    run_loans(tmp_path, fair, n=20)
    assert not shows_cases()
