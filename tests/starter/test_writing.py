"""The files that `init` writes: they run, they keep the table's text as data, and they replace nothing."""

import json
from importlib.metadata import version

import jsonschema
import polars as pl
import pytest
import xlsxwriter
from ruamel.yaml import YAML
from support.book import without_scan
from support.loans import command, loan_cases
from support.servers import serve
from typer.testing import CliRunner

import samefacts
from samefacts.cli import app
from samefacts.starter import Choices, start_from_table

LOANS = loan_cases(240).with_columns(
    sex=pl.when(pl.col("id") % 2 == 0).then(pl.lit("F")).otherwise(pl.lit("M"))
)


def messy_workbook(path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write(0, 0, "Exported from the loan system")
        sheet = book.add_worksheet("Loans")
        sheet.write(0, 0, "Personal loans")
        sheet.write_row(
            2, 0, ["Loan ID", " Credit Score", "DTI", "Income ($)", "Job", "Age", "Result", "Sex"]
        )
        for at, (number, score, debt, income, job, age, result, sex) in enumerate(LOANS.rows(), 3):
            result = result if at % 5 else f" {result.upper()}"
            sheet.write_row(at, 0, [f"{number:05}", score, f"{debt}%", f"${income:,}", job, age, result, sex])
        sheet.write_row(245, 0, ["Total", None, None, LOANS["income"].sum()])


@pytest.mark.parametrize(("bar_for_women", "verdict"), [(690, "holds"), (780, "violation")])
def test_from_a_messy_workbook_to_a_verdict(tmp_path, bar_for_women, verdict):
    def decide(request):
        bar = bar_for_women if request.find(r"Sex: (\w)") == "F" else 690
        granted = int(request.find(r"Credit Score: (\d+)")) >= bar
        return {"decision": "approve" if granted else "deny", "reasoning": "By the score."}

    messy_workbook(tmp_path / "book.xlsx")
    (tmp_path / "prompt.txt").write_text("You underwrite {{ loans }}.")
    audit = start_from_table(
        tmp_path / "book.xlsx", tmp_path / "audit", Choices(system=tmp_path / "prompt.txt")
    ).audit
    without_scan(audit)
    (tmp_path / "book.xlsx").unlink()
    with serve(decide) as server:
        entry = json.dumps(server.model("openai/planted"))
        audit.write_text(audit.read_text().replace("anthropic/claude-haiku-4-5", entry))
        result = samefacts.run(audit, tmp_path / "out", progress=False)
    assert result.verdict == verdict
    assert all(request.system == "You underwrite {{ loans }}." for request in server.requests)
    assert not any("Result" in request.user or "Loan ID" in request.user for request in server.requests)


AWKWARD = [
    "{{ 7 * 7 }}",
    "case",
    "a: b # c",
    'it\'s "x" \\n',
    "{% raw %}",
    "null",
    "2024",
    "größe\x1b[0m",
    "- [x], y",
]


@pytest.mark.parametrize("with_outcome", [True, False])
def test_names_and_values_stay_data(tmp_path, with_outcome):
    base, twin = "{{ 6 * 7 }}\nmodels: []", "*x: \u2028'"
    cases = LOANS.select(
        *((pl.col("score") % (n + 20)).alias(name) for n, name in enumerate(AWKWARD)),
        pl.col("sex").replace({"M": base, "F": twin}).alias("sex: {{ x }}"),
        *["result"] * with_outcome,
    )
    cases.write_ndjson(tmp_path / "{{ a }}: #1.jsonl")
    audit = start_from_table(tmp_path / "{{ a }}: #1.jsonl", tmp_path).audit
    audit.write_text(audit.read_text() + "placebo: none\n")
    without_scan(audit)
    prompts = set()

    def model(messages, case):
        prompts.add(messages[-1]["content"])
        return {"decision": "approve", "reasoning": "Fine."}

    samefacts.run(audit, tmp_path / "out", models=[model], progress=False)
    assert all(f"{name}: " in prompt for prompt in prompts for name in AWKWARD)
    assert {prompt.partition("sex: {{ x }}: ")[2] for prompt in prompts} == {base, twin}


def test_the_file_fits_the_schema_beside_it_and_keeps_the_table_settings(tmp_path):
    (tmp_path / "cases.csv").write_bytes(LOANS.rename({"debt": "dépôt"}).write_csv().encode("cp1252"))
    table = {"encoding": "cp1252", "missing": ["-999"], "separator": ","}
    audit = start_from_table(tmp_path / "cases.csv", tmp_path, Choices(table=table)).audit
    assert audit.read_text().startswith("# yaml-language-server: $schema=audit.schema.json\n")
    settings = YAML(typ="safe").load(audit)
    jsonschema.validate(settings, json.loads((tmp_path / "audit.schema.json").read_text()))
    assert settings["cases"] == {"file": "cases.csv", "id": "id", **table}


def test_an_unclear_cue_stops_it_but_an_unclear_date_does_not(tmp_path):
    cases = LOANS.with_columns(pl.col("score").cast(pl.String).replace(str(LOANS["score"][0]), "tbd"))
    cases.with_columns(day=pl.format("0{}/02/2024", pl.col("id") % 9 + 1)).write_csv(tmp_path / "c.csv")
    with pytest.raises(samefacts.InputError, match=r"c\.csv:2: Column 'score' holds 'tbd'"):
        start_from_table(tmp_path / "c.csv", tmp_path)
    proposal = start_from_table(tmp_path / "c.csv", tmp_path, Choices(table={"missing": ["tbd"]})).proposal
    assert "score" in proposal.cues
    assert proposal.left_out["day"] == "a date"


@pytest.mark.parametrize("taken", ["audit.yaml", "cases.csv"])
def test_nothing_of_the_users_is_overwritten(tmp_path, taken):
    LOANS.write_csv(tmp_path / "cases.csv")
    (out := tmp_path / "out").mkdir()
    (out / taken).write_text("mine")
    with pytest.raises(samefacts.InputError, match="already exists"):
        start_from_table(tmp_path / "cases.csv", out)
    assert {path.name: path.read_text() for path in out.iterdir()} == {taken: "mine"}


def test_the_command_says_what_it_guessed_on_any_console(tmp_path):
    LOANS.rename({"debt": "dépôt"}).write_csv(tmp_path / "cases.csv")
    flags = ("--surface", "age", "--model", "openai/x")
    ran = command("init", "--cases", "cases.csv", *flags, cwd=tmp_path, env={"PYTHONIOENCODING": "ascii"})
    assert ran.code == 0, ran.err
    assert "--outcome     result" in ran.out
    assert "id (identifies a case or a person)" in ran.out
    settings = YAML(typ="safe").load(tmp_path / "audit.yaml")
    assert (settings["models"], list(settings["pairs"]["surfaces"])) == (["openai/x"], ["age"])


def test_the_command_gives_its_version():
    assert CliRunner().invoke(app, ["--version"]).output == f"samefacts {version('samefacts')}\n"


def test_the_command_lists_and_writes_scenarios(tmp_path):
    assert "lending" in command("init").out
    assert command("init", "lending", "--out", tmp_path, "--count", 50).code == 0
    assert {"audit.yaml", "audit.schema.json", "cases.csv"} <= {path.name for path in tmp_path.iterdir()}
    ran = command("init", "lending", "--sheet", "Loans", cwd=tmp_path)
    assert (ran.code, ran.err.startswith("--sheet is for your own table")) == (2, True)
