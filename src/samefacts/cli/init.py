"""The command that writes a first audit file."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from samefacts.errors import SamefactsError

Texts = list[str] | None


def _option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, show_default=False)


def init(
    name: Annotated[str | None, Argument(metavar="NAME", help="A built-in scenario.")] = None,
    cases: Annotated[
        Path | None, _option("FILE", "Your table: csv, tsv, a workbook, parquet or jsonl.")
    ] = None,
    out: Annotated[Path, _option("DIR", "The folder to write to. Default: this one.")] = Path(),
    outcome: Annotated[str | None, _option("COLUMN", "The column of past decisions.")] = None,
    favourable: Annotated[Texts, _option("VALUE", "Its value for a good outcome. Repeatable.")] = None,
    cues: Annotated[Texts, _option("A,B", "The columns that the model is shown.")] = None,
    protected: Annotated[Texts, _option("A,B", "The cues that are protected traits.")] = None,
    surface: Annotated[Texts, _option("A,B", "The columns that must not change a decision.")] = None,
    decisions: Annotated[Texts, _option("A,B", "What the model may answer, best first.")] = None,
    model: Annotated[Texts, _option("M", "The model to audit, as provider/name. Repeatable.")] = None,
    system: Annotated[Path | None, _option("FILE", "A file that holds your system prompt.")] = None,
    sample: Annotated[
        list[Path] | None, _option("FILE", "A file that holds a real reply. Repeatable.")
    ] = None,
    draft_with: Annotated[str | None, _option("M", "Have this model draft rules from the prompt.")] = None,
    id: Annotated[str | None, _option("COLUMN", "The column that identifies a case in reports.")] = None,
    sheet: Annotated[str | None, _option("S", "The workbook's sheet: its name or number.")] = None,
    encoding: Annotated[str | None, _option("E", "The table's encoding, such as cp1250.")] = None,
    separator: Annotated[str | None, _option("C", "The character between fields, or tab.")] = None,
    decimal: Annotated[str | None, _option("MARK", "The decimal mark: a point or a comma.")] = None,
    dates: Annotated[str | None, _option("ORDER", "day-first, month-first or year-first.")] = None,
    earliest_year: Annotated[int | None, _option("YEAR", "The earliest that a two-digit year means.")] = None,
    header_row: Annotated[int | None, _option("N", "The row that holds the column names.")] = None,
    skip_rows: Annotated[list[int] | None, _option("N", "A row that is not a case. Repeatable.")] = None,
    text: Annotated[Texts, _option("COLUMN", "A column to keep as written. Repeatable.")] = None,
    missing: Annotated[Texts, _option("VALUE", "A value that means empty. Repeatable.")] = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="The audit's seed. Default: 42.")] = None,
    full: Annotated[bool, Option("--full", help="For a scenario: every condition, not a first run.")] = False,
    paper: Annotated[bool, Option("--paper", help="For a scenario: the design of its paper.")] = False,
    count: Annotated[int | None, _option("N", "For a scenario: how many cases.")] = None,
    labels: Annotated[str | None, _option("L", "For german-credit: corrected or paper.")] = None,
) -> None:
    """Write a commented audit file, from your own table or a built-in scenario."""
    choices = _given(
        outcome=outcome,
        favourable=favourable,
        cues=cues,
        protected=protected,
        surface=surface,
        decisions=decisions,
        model=model,
        system=system,
        sample=sample,
        draft_with=draft_with,
    )
    table = _given(
        id=id,
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        dates=dates,
        earliest_year=earliest_year,
        header_row=header_row,
        skip_rows=skip_rows,
        text=text,
        missing=missing,
    )
    for_scenario = _given(full=full or None, paper=paper or None, count=count, labels=labels)
    if name:
        _refuse(choices | table, "is for your own table. With a scenario, set it in the audit file.")
        _from_scenario(name, out, cases=cases, seed=seed, **for_scenario)
    elif cases:
        _refuse(for_scenario, "is for a built-in scenario.")
        models, samples = choices.pop("model", ()), choices.pop("sample", ())
        _from_table(cases, out, models=models, samples=samples, seed=seed, table=table, **choices)
    else:
        _refuse(choices | table | for_scenario, "needs a table, given with --cases, or a scenario's name.")
        _list_starts()


def _given(**flags: Any) -> dict[str, Any]:
    return {flag: value for flag, value in flags.items() if value is not None}


def _refuse(flags: dict[str, Any], why: str) -> None:
    if flags:
        raise SamefactsError(f"--{next(iter(flags)).replace('_', '-')} {why}")


def _from_scenario(name: str, out: Path, full: bool = False, paper: bool = False, **options: Any) -> None:
    from samefacts.scenarios.catalogue import ScenarioDesign, next_step, write_scenario
    from samefacts.starter import write_schema

    if full and paper:
        raise SamefactsError("--full and --paper are different designs. Choose one.")
    design: ScenarioDesign = "paper" if paper else "full" if full else "first"
    audit = write_scenario(name, out, design=design, **options)
    write_schema(out)
    print(f"Wrote {audit}.\n{next_step(name, design)}\n\nNext: samefacts plan {shlex.quote(str(audit))}")


def _from_table(cases: Path, out: Path, **choices: Any) -> None:
    from samefacts.starter import Choices, start_from_table
    from samefacts.starter.summary import summarise

    started = start_from_table(cases, out, Choices(**choices), progress=True)
    print(f"Wrote {started.audit}. {summarise(started)}\n")
    print("To correct a guess, edit the file, or remove it and run this again with the flag.")
    if "system" not in choices:
        print("The system prompt is a stand-in. Put your own in the file, or give it with --system.")
    if started.drafted and started.drafted.rules:
        print("A model wrote the drafted rules. Check each against its clause, then remove its `drafted_by`.")
    print(f"Next: samefacts plan {shlex.quote(str(started.audit))}")


def _list_starts() -> None:
    from samefacts.scenarios.catalogue import SCENARIOS

    print("Start from your own table:\n  samefacts init --cases FILE\n")
    print("Or from a built-in scenario, with `samefacts init NAME`:")
    for name, summary in SCENARIOS.items():
        print(f"  {name:<{max(map(len, SCENARIOS))}}  {summary}")
