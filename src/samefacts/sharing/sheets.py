"""Writing a spreadsheet for people to label, and reading their labels back."""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from xlsxwriter import Workbook

from samefacts.audit.deployment import fingerprint
from samefacts.audit.schema.section import unknown
from samefacts.errors import InputError, Problem, SamefactsError
from samefacts.report.differences import shortened
from samefacts.report.formats import visible
from samefacts.store import files
from samefacts.tables.reading import read_table
from samefacts.tables.source import TableSource
from samefacts.words import counted

UNSURE = "unsure"

_LONGEST_CELL = 16_000  # a cell holds 32,767 UTF-16 units
_MOST_FAULTS = 20
_LINE_HEIGHT = 15
_TALLEST_ROW = 405  # the most that Excel allows


@dataclass(frozen=True, kw_only=True)
class Form:
    """A sheet's layout: an id, the labels to fill in, what is shown, and a comment.

    Attributes:
        choices: Each label column's choices. The first column is the one that every row needs.
        shown: Each column to read, with its width in characters.
    """

    instructions: Sequence[str]
    choices: Mapping[str, Sequence[str]]
    shown: Mapping[str, int]


@dataclass(frozen=True)
class Labelled:
    """One row as it came back. `labels` has a choice or None for each label column."""

    id: str
    place: str
    labels: dict[str, str | None]
    shown: dict[str, str]


def row_id(*about: object) -> str:
    """Return a name that says nothing of its row. The letter keeps a spreadsheet from making it a number."""
    return f"r{fingerprint(about)[:12]}"


def refuse_existing(path: Path) -> None:
    if path.suffix.lower() != ".xlsx":
        raise SamefactsError(f"--sheet: {path} must end in .xlsx.")
    if path.exists():
        raise SamefactsError(
            f"{path} already exists, and may hold labels. "
            "Read them with --labels, or write another sample with --sheet FILE."
        )


def write_sheet(path: Path, form: Form, rows: Iterable[tuple[str, Sequence[str]]]) -> None:
    """Write each id with its shown texts to a new file. Every cell is text, whatever it starts with."""
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        body = {"text_wrap": True, "valign": "top", "num_format": "@"}
        plain, bold = book.add_format(body), book.add_format(body | {"bold": True})
        to_fill = book.add_format(body | {"bg_color": "#FFF6D6", "border": 1, "border_color": "#D9D9D9"})
        guide, sheet = book.add_worksheet("Instructions"), book.add_worksheet("Review")
        guide.set_column(0, 0, 120)
        for line, words in enumerate(form.instructions):
            guide.write_string(line, 0, words, plain if line else bold)
        widths = {"id": 15, **dict.fromkeys(form.choices, 11), **form.shown, "comment": 30}
        for column, (name, width) in enumerate(widths.items()):
            sheet.set_column(column, column, width, plain)
            sheet.write_string(0, column, name, bold)
        line = 0
        for line, (name, shown) in enumerate(rows, 1):
            texts = [cell_text(text) for text in shown]
            sheet.set_row(line, _height(texts, form.shown.values()))
            sheet.write_string(line, 0, name)
            for column in range(1, len(form.choices) + 1):
                sheet.write_blank(line, column, None, to_fill)
            for column, text in enumerate(texts, len(form.choices) + 1):
                sheet.write_string(line, column, text)
        for column, choices in enumerate(form.choices.values(), 1):
            sheet.data_validation(1, column, line, column, {"validate": "list", "source": list(choices)})
        sheet.freeze_panes(1, len(form.choices) + 1)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        files.create(path, content.getvalue())
    except OSError as error:
        raise SamefactsError(f"{path} could not be written: {error.strerror}.") from error


def cell_text(text: str) -> str:
    """Return a text as a sheet's cell can hold it."""
    text = shortened(visible(text), _LONGEST_CELL)
    # XlsxWriter takes a string of this shape for its own markup, and writes it unescaped.
    return f"{text} " if text.startswith("<r>") else text


def _height(texts: Iterable[str], widths: Iterable[int]) -> int:
    lines = (
        sum(1 + len(line) * 11 // (10 * width) for line in text.split("\n"))
        for text, width in zip(texts, widths, strict=True)
    )
    return min(_TALLEST_ROW, _LINE_HEIGHT * max(lines))


def read_sheet(path: Path, form: Form, *, shown: Sequence[str] = ()) -> list[Labelled]:
    """Read the ids, the labels and some shown columns, in any order and from any table format.

    Raises:
        InputError: A column is missing, an id is missing or repeated, or a label is none of the choices.
    """
    needed = ("id", next(iter(form.choices)), *shown)
    table = read_table(TableSource(file=path), Path(), names={*needed, *form.choices})
    if absent := [name for name in needed if name not in table.columns]:
        raise InputError(Problem(unknown("column", absent[0], table.columns), file=str(path)))
    kept = [name for name in dict.fromkeys((*needed, *form.choices)) if name in table.columns]
    rows: dict[str, Labelled] = {}
    faults = []
    for line, cells in enumerate(table.select(kept).cast(pl.String).iter_rows(named=True), 2):
        name = (cells["id"] or "").lower()
        place = f"Row {line} (id {name})" if name else f"Row {line}"
        labels = {column: (cells.get(column) or "").lower().rstrip(".") or None for column in form.choices}
        faults += [
            f"{place}, column {column!r}: {unknown('label', cells[column], form.choices[column])}"
            for column, label in labels.items()
            if label and label not in form.choices[column]
        ]
        if name in rows:
            faults.append(f"{place} repeats an earlier row. Read each person's sheet on its own.")
        elif name:
            rows[name] = Labelled(name, place, labels, {column: cells[column] or "" for column in shown})
        elif any(labels.values()):
            faults.append(f"{place} has a label but no id.")
    refuse_faults(path, faults)
    return list(rows.values())


def refuse_faults(path: Path, faults: Sequence[str]) -> None:
    more = [f"And {counted(len(faults) - _MOST_FAULTS, 'more fault')}."] if faults[_MOST_FAULTS:] else []
    if faults:
        raise InputError(*(Problem(fault, file=str(path)) for fault in (*faults[:_MOST_FAULTS], *more)))


def count_labels(rows: Sequence[Labelled]) -> dict[str, int]:
    first = [next(iter(row.labels.values())) for row in rows]
    return {"rows": len(rows), "blank": first.count(None), "unsure": first.count(UNSURE)}
