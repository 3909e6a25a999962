"""From runs to the files of `export --figures`: each table in three formats, and an index."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from samefacts.audit.deployment import fingerprint
from samefacts.audit.schema.studies import STUDIES
from samefacts.report.formats import visible
from samefacts.results.run import Results
from samefacts.runner.run import Run
from samefacts.sharing.papers.cross_cell_tables import cross_cell_tables
from samefacts.sharing.papers.domains import RunTables, comparison_tables, domains_of, relation_tables
from samefacts.sharing.papers.latex import latex_document, latex_table
from samefacts.sharing.papers.lens_tables import lens_tables
from samefacts.sharing.papers.pairs_tables import cell_tables
from samefacts.sharing.papers.published import with_published
from samefacts.sharing.papers.svg import svg_pages
from samefacts.sharing.papers.table import FigureTable, confidence_note
from samefacts.sharing.table import inert
from samefacts.words import listed

INDEX = "index.txt"
_DOCUMENT = "all-tables.tex"
_OPENING = f"""\
Tables and figures from samefacts

Each table is a .csv, a .tex to \\input (it needs the LaTeX packages array and longtable), and an .svg of its
first figure. A long one continues in NAME-2.svg. `pdflatex {_DOCUMENT}` sets them all.
Exporting again replaces the files listed here, and no others.
In a .csv, shares and their differences are fractions, `low` and `high` are the first figure's interval,
and `source` says whether a row was measured here or published. A figure that is missing was not measured
or, in a row that is not settled, would be a zero that the evidence does not bear out.
"""
_LISTED_FILE = re.compile(r"^  ((?:\d+-[a-z0-9-]+/)?[a-z0-9-]+\.(?:csv|tex|svg))$", re.MULTILINE)


def run_tables(folder: str, run: Run, results: Results) -> RunTables:
    audit, lens, pairs = run.audit, results.lens, results.pairs
    # CALM scores a balanced sample against past outcomes. Any other design measures something else.
    lens_study = audit.study if not lens or (lens.cases.balanced and lens.target.kind == "history") else None
    tables = []
    if pairs:
        found = (*cell_tables(audit, pairs), *cross_cell_tables(pairs, audit.alpha))
        tables += [(table, audit.study) for table in found]
    if lens:
        tables += [(table, lens_study) for table in lens_tables(run, lens)]

    def completed(table: FigureTable, study: str | None) -> FigureTable:
        level = [confidence_note(audit.alpha)] * any(row.interval for row in table.rows)
        notes = [*["The run is not finished."] * (not results.finished), *table.notes, *level]
        return with_published(replace(table, notes=notes), study)

    settings = audit.model_dump(mode="json", exclude={"models", "cases"})
    design = fingerprint([settings, run.deployment.table_hashes])
    return RunTables(
        folder, audit, results, design, lens_study, [completed(*each) for each in tables if each[0].rows]
    )


def figure_files(runs: Sequence[RunTables]) -> dict[str, str]:
    """Return each file's path and text. Of several runs, each has a folder beside their comparison."""
    parts: list[tuple[str, list[str], list[FigureTable]]] = []
    if len(runs) > 1:
        domains = domains_of(runs)
        compared = list(comparison_tables(domains))
        about = [
            f"ACROSS DOMAINS: {listed(domain.name for domain in domains)}",
            "Runs of one audit with different models count as one domain. Only domain-contrast tests a "
            "difference, since each domain has its own cases and rules."
            if compared
            else "These runs have no table in common.",
        ]
        parts.append(("", about, compared))
    for number, run in enumerate(runs, 1):
        name = re.sub(r"[^a-z0-9]+", "-", run.audit.name.lower())[:40].strip("-")
        place = f"{number}-{name or 'run'}/" * (len(runs) > 1)
        parts.append((place, [*_about(run)], [*run.tables, *relation_tables(domains_of([run]))]))
    files: dict[str, str] = {}
    index = [_OPENING, f"  {_DOCUMENT}"]
    for place, about, tables in parts:
        index += ["", "", *(_paragraph(said) for said in about)]
        for table in (table for table in tables if table.rows):
            own = {place + name: text for name, text in _formats(table)}
            index += [
                "",
                _paragraph(f"{table.title}. {table.explanation}"),
                *(f"  {name}" for name in own),
            ]
            files |= own
    document = latex_document(name for name in files if name.endswith(".tex"))
    # The index comes first, so that an export that is cut short can be replaced.
    return {INDEX: "\n".join([*index, ""]), _DOCUMENT: document} | files


def files_listed(index: str) -> set[str]:
    """Return the files that an earlier export wrote, given its index."""
    return {INDEX, *_LISTED_FILE.findall(index)} if index.startswith(_OPENING.splitlines()[0]) else set()


def _paragraph(text: str) -> str:
    return textwrap.fill(visible(text).strip(), 110)


def _about(run: RunTables) -> Iterator[str]:
    results, study = run.results, run.audit.study
    yield f"RUN: {run.audit.name}"
    yield f"It is in {run.folder}, with the plan {results.plans[-1].hash}. Its verdict: {results.verdict}."
    if study is None:
        yield "It names no `study`, so no published value compares with it."
    else:
        yield f"It redoes {STUDIES[study]}, with other prompts and cases than the paper's."
    if study and not run.lens_study:
        yield "CALM's values do not compare: they need a balanced sample, scored against past outcomes."
    for method in (results, results.pairs, results.lens):
        yield from (f"Warning: {warning}" for warning in (method.warnings if method else ()))


def _formats(table: FigureTable) -> Iterator[tuple[str, str]]:
    yield f"{table.name}.csv", _csv(table)
    yield f"{table.name}.tex", latex_table(table)
    for number, page in enumerate(svg_pages(table), 1):
        yield f"{table.name}{f'-{number}' * (number > 1)}.svg", page


def _csv(table: FigureTable) -> str:
    rows = table.rows
    first, *others = (
        pl.Series(
            each.name, [row.figure(each) for row in rows], pl.Int64 if each.kind == "count" else pl.Float64
        )
        for each in table.quantities
    )
    ends = (
        pl.Series(name, [row.interval and row.interval[end] for row in rows], pl.Float64)
        for end, name in enumerate(("low", "high"))
    )
    frame = pl.DataFrame(
        [
            *(pl.Series(label, [visible(row.labels[label]) for row in rows]) for label in table.labels),
            pl.Series(
                "source", [f"published: {row.published}" if row.published else "measured" for row in rows]
            ),
            first,
            *ends,
            *others,
            pl.Series("settled", [None if row.published else row.settled for row in rows], pl.Boolean),
            pl.Series("finding", [visible(row.finding) or None for row in rows], pl.String),
        ]
    )
    return frame.with_columns(inert(pl.col(pl.String))).write_csv(include_bom=True)
