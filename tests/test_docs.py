"""The manual's examples run, its links lead somewhere, and its generated pages are current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
import xlsxwriter
from ruamel.yaml import YAML
from support.loans import approve, command, deny, loan_cases, results_in
from support.servers import serve
from typer.main import get_command

import samefacts
from samefacts.audit.loading.source import load_audit
from samefacts.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return [text for language, text in found if language in languages]


def commands(page):
    lines = (line.removeprefix("$ ") for text in blocks(page, "console", "sh") for line in text.splitlines())
    calls = (line.partition(" < ")[0] for line in lines if line.startswith("samefacts "))
    return [shlex.split(call, comments=True)[1:] for call in calls]


def test_generated_pages_are_current():
    for name, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "run `python docs/generate.py`"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_command_line_parses():
    known, lines = get_command(app).commands, [line for page in PAGES for line in commands(page)]
    assert {name for name, *_ in lines} >= known.keys() - {"demo", "report"}
    for name, *arguments in lines:
        known[name].make_context(name, arguments)


def laid_over(base, part):
    both = isinstance(base, dict) and isinstance(part, dict)
    return base | {name: laid_over(base.get(name), value) for name, value in part.items()} if both else part


def yaml_examples():
    examples = ((page, YAML(typ="safe").load(text)) for page in PAGES for text in blocks(page, "yaml"))
    return [pytest.param(part, id=page.name) for page, part in examples if page.name != "ci.md"]


@pytest.mark.parametrize("part", yaml_examples())
def test_every_audit_example_fits_the_schema(part):
    whole = YAML(typ="safe").load(blocks(ROOT / "docs/audit-file.md", "yaml")[0])
    whole["lens"]["cues"] += ["debt", "employment", "age", "sex"]
    whole["lens"]["protected"] = ["score"]
    assert load_audit(laid_over(whole, part))[0].task


def test_the_whole_audit_example_plans(tmp_path):
    (tmp_path / "audit.yaml").write_text(blocks(ROOT / "docs/audit-file.md", "yaml")[0])
    loan_cases().write_csv(tmp_path / "applications.csv")
    assert [calls.purpose for calls in samefacts.plan(tmp_path / "audit.yaml").calls] == [
        "pairs",
        "lens, baseline",
    ]


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "example.py").write_text(blocks(ROOT / "docs/python.md", "python")[0])
    runpy.run_path("example.py")
    assert "qualified" in capsys.readouterr().out


def test_the_readme_leads_from_a_workbook_to_a_report(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet, cases = book.add_worksheet(), loan_cases(300)
        sheet.write(0, 0, "Personal loans, all branches")
        for number, row in enumerate([[f" {name.title()}" for name in cases.columns], *cases.rows()]):
            sheet.write_row(number + 2, 0, row)
    (tmp_path / "prompt.txt").write_text("You decide personal loans.")

    with serve(lambda r: approve() if int(r.find(r"(?i)score: (\d+)")) >= 690 else deny()) as server:
        env = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "a-key-for-the-loopback-server"}
        ran = [command(*line, cwd=tmp_path, env=env) for line in commands(ROOT / "README.md")]

    assert [step.code for step in ran] == [0, 0, 0], [step.err for step in ran]
    assert results_in(tmp_path / "loans/audit-results")["lens"]["runs"][0]["cosine"] > 0.5
    assert (tmp_path / "loans/audit-results/report.html").exists()
