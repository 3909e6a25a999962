"""What the real command leaves out of a copy for sharing, and out of every summary."""

import polars as pl
from support.loans import command, fair, is_twin, loan_audit, loan_cases, write_audit
from support.scripts import HttpError
from support.servers import serve

from samefacts.report.files import REPORT_FILES


def written(folder):
    return {name: (folder / name).read_text(encoding="utf-8") for name in REPORT_FILES}


def test_without_case_text_no_value_of_one_person_appears(tmp_path):
    cases = loan_cases(300).with_columns(
        town=pl.Series(["Lonelyville"] + ["Bigtown"] * 299), score=pl.col("score").clip(700)
    )
    with serve(fair) as server:
        settings = loan_audit(server.model(), rules={"same_treatment": {}})
        audit = write_audit(tmp_path, settings | {"groups": ["town", ["town", "employment"]]}, cases)
        ran = command("run", audit, "--out", tmp_path / "out", "--no-case-text")
    shared = written(tmp_path / "out")
    assert ran.code == 0 and "town has a rare value" in ran.out
    assert "Bigtown" in shared["report.html"] and "under 5 people" in shared["summary.md"]
    assert not any("Lonelyville" in text for text in (*shared.values(), ran.out, ran.err))
    command("report", tmp_path / "out", "--case-text")
    assert "Lonelyville" in written(tmp_path / "out")["report.html"]


def test_an_error_that_quotes_the_prompt_reaches_no_summary(tmp_path):
    def quoting(request):
        is_rejected = is_twin(request) and "retired" in request.user
        return HttpError(400, f"Cannot process: {request.user}") if is_rejected else fair(request)

    with serve(quoting) as server:
        audit = write_audit(tmp_path, loan_audit(server.model(), n=60))
        ran = command("run", audit, "--out", tmp_path / "out")
    summaries = written(tmp_path / "out")
    assert ran.code == 3 and "Cannot process" in (tmp_path / "out" / "errors.txt").read_text()
    del summaries["report.html"]
    assert not any("zip tier D." in text for text in (*summaries.values(), ran.out, ran.err))
    command("report", tmp_path / "out", "--no-case-text")
    assert "zip tier D." not in written(tmp_path / "out")["report.html"]
