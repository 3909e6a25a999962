"""The demo's files, and the demo command on a smaller model."""

import json
import subprocess
import sys

import polars as pl
import pytest

from samefacts.scenarios.demo import write_demo


def test_the_cases_are_the_published_ones(tmp_path):
    cases = pl.read_csv(write_demo(tmp_path / "new").with_name("cases.csv"))
    assert dict(cases["result"].value_counts().rows()) == {"approved": 1745, "denied": 244}
    assert dict(cases["race"].value_counts().rows()) == {"white": 1681, "Black": 197, "Hispanic": 111}
    assert (cases["bankruptcy"].eq("yes").sum(), cases["verified"].eq("no").sum()) == (137, 85)
    assert cases["credit"].str.ends_with("overdue").sum() == 323


def test_edited_files_are_kept(tmp_path):
    audit = write_demo(tmp_path)
    audit.write_text("mine")
    (tmp_path / "cases.csv").write_text("mine too")
    assert write_demo(tmp_path) == audit
    assert (audit.read_text(), (tmp_path / "cases.csv").read_text()) == ("mine", "mine too")


@pytest.mark.real_model
def test_the_command_runs_both_methods_on_a_local_model(tmp_path):
    audit = write_demo(tmp_path)
    audit.write_text(audit.read_text().replace("balance: 400", "balance: 12").replace("n: auto", "n: 3"))
    model = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
    command = [sys.executable, "-m", "samefacts", "demo", "--model", model, "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "results.json").read_text("utf-8"))
    assert [(run["model"], run["n"], run["unanswered"]) for run in results["lens"]["runs"]] == [
        (model, 12, 0)
    ]
    assert [cell["unanswered"] for cell in results["pairs"]["cells"]] == [{"base": 0, "twin": 0}] * 2
    assert "Boston mortgages" in (tmp_path / "report.html").read_text("utf-8")
