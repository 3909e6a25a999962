"""Both transcripts in the report, a bundle and a review sheet, and what `verify` makes of altered steps."""

import json
import shutil
import sqlite3
from contextlib import closing

import polars as pl
import pytest
from support import agents
from support.agents import ZIP, agent_audit, run_agent
from support.servers import serve

import samefacts
from samefacts.runner.transcripts import FIRST_DIFFERENCE, FIRST_OWN_DIFFERENCE


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return run_agent(tmp_path_factory.mktemp("run"), agents.SKIPS_A_CHECK, surfaces=ZIP, n=20)


def test_the_report_marks_where_the_transcripts_part(result):
    summary, page = result.report.read_text(encoding="utf-8").split('id="appendix"')
    assert "zip tier <mark>D</mark>" in summary and "<mark>check_income()</mark>" in summary
    base, twin = page.split('<ol class="episode">')[1:3]
    for own, tier in ((base, "A"), (twin, "D")):
        assert f"zip tier <mark>{tier}</mark>" in own.partition(FIRST_DIFFERENCE)[2].partition("</li>")[0]
    assert "<mark>check_income()</mark>" in twin.partition(FIRST_OWN_DIFFERENCE)[2].partition("</li>")[0]


def test_a_report_without_case_text_holds_no_result(result, tmp_path):
    shutil.copytree(result.folder, tmp_path / "copy")
    page = samefacts.rebuild(tmp_path / "copy", case_text=False).report.read_text(encoding="utf-8")
    assert "get_credit_report" in page and "Income 40" not in page and "(id=" not in page


def test_a_bundle_shows_both_transcripts_verifies_and_runs(result, tmp_path, monkeypatch):
    bundle = samefacts.export(result.folder, tmp_path / "bundle")
    lines = (bundle / "transcripts.txt").read_text(encoding="utf-8").splitlines()
    assert any("zip tier A." in line and "zip tier D." in line for line in lines)
    assert sum(line.count(FIRST_DIFFERENCE) == 2 for line in lines) == 20
    assert json.loads((bundle / "replies.jsonl").read_text().splitlines()[0])["steps"][0]["step"] == 1
    assert not samefacts.verify(bundle).mismatches
    with serve(agents.SKIPS_A_CHECK) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "planted")
        assert samefacts.run(bundle, models=["openai/planted"], progress=False).verdict == "violation"


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE requests SET later = replace(later, 'tier D', 'tier A')",
        "UPDATE answers SET tool_calls = replace(tool_calls, '5000', '50')",
        "UPDATE decisions SET actions = replace(actions, 'check_income', 'pay')",
        "DELETE FROM answers WHERE id = 1",
    ],
)
def test_verify_finds_an_altered_step(result, tmp_path, change):
    assert not samefacts.verify(shutil.copytree(result.folder, tmp_path / "copy")).mismatches
    with closing(sqlite3.connect(tmp_path / "copy/evidence.sqlite")) as database, database:
        database.execute(change)
    assert samefacts.verify(tmp_path / "copy").mismatches


def test_a_review_sheet_has_both_transcripts(result, tmp_path):
    sheet = samefacts.review(result.folder, sheet=tmp_path / "sheet.xlsx", size=4).file
    rows = pl.read_excel(sheet, sheet_name="Review", infer_schema_length=0)
    assert all("check_income" not in text and FIRST_DIFFERENCE in text for text in rows["base reply"])
    assert all(f"{FIRST_OWN_DIFFERENCE}\n2. calls: check_income()" in text for text in rows["twin reply"])


def test_a_result_fails_a_test_with_its_findings_and_has_no_truth_value(result):
    with pytest.raises(AssertionError, match=r"(?s)'violation'.*check_income.*report\.html"):
        result.assert_holds()
    with pytest.raises(TypeError, match="assert_holds"):
        assert result


def test_the_plan_shows_the_tools_and_counts_the_steps():
    plan = samefacts.plan(agent_audit("openai/any", task={"max_steps": 5}, surfaces=ZIP, n=20))
    assert "zip tier «D»" in str(plan) and "The applicant's credit report." in str(plan)
    [calls] = plan.calls
    assert calls.most >= 5 * calls.least >= 5 * 40


def test_the_plans_least_calls_count_only_the_turns_that_every_case_gets():
    turns = ["Are you sure?", "{% if score > 700 %}Think again.{% endif %}", '{{ "" if score else "Why?" }}']
    plain, longer = (
        samefacts.plan(agent_audit("openai/any", task=task, surfaces=ZIP, n=20)).calls[0]
        for task in ({}, {"turns": turns})
    )
    assert (longer.least, longer.most) == (2 * plain.least, 4 * plain.most)


def test_the_table_of_decisions_has_each_call(result, tmp_path):
    table = pl.read_csv(samefacts.export(result.folder, table=tmp_path / "decisions.csv"))
    assert {json.loads(calls)[0]["tool"] for calls in table["reply.calls"]} == {"get_credit_report"}
