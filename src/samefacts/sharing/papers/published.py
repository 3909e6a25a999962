"""Setting the papers' published values among a table's own rows."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any

from samefacts.sharing.papers.table import FigureRow, FigureTable

NOT_STATED = "not stated"
# What providers add to a model's name: their own in front, and a date or the kind of tuning behind.
_DECORATION = re.compile(r"^.*/|-(\d{8}|\d{4}-\d\d-\d\d|instruct|it)$|[^a-z0-9]")


@cache
def published_values() -> list[dict[str, Any]]:
    text = files(__package__).joinpath("published.toml").read_text(encoding="utf-8")
    return list(tomllib.loads(text)["published"])


def with_published(table: FigureTable, study: str | None) -> FigureTable:
    """Add the study's published values that this table has a counterpart to, and put the rows in order."""
    entries = [
        each for each in published_values() if each["table"] == table.name and study in each["studies"]
    ]
    rows, notes = list(table.rows), list(table.notes)
    for entry in entries:
        theirs = list(_rows(entry, table))
        rows += theirs
        if "note" in entry and (theirs or "rows" not in entry):
            notes.append(f"{entry['source']}: {entry['note']}")
    if (rows, notes) != (list(table.rows), list(table.notes)):
        paper = entries[0]["source"].partition(" §")[0]
        notes.append(
            f"Published values are the {paper} paper's, for its own models. "
            "Its prompts and cases differ from those used here, so a gap need not come from the model."
        )
    return replace(table, rows=_in_order(rows, table.labels), notes=notes)


def _rows(entry: dict[str, Any], table: FigureTable) -> Iterator[FigureRow]:
    for own in entry.get("rows", ()):
        given = entry.get("where", {}) | own
        setting = {name: given[name] for name in table.labels if name in given and name != "model"}
        if any(setting.items() <= row.labels.items() for row in table.rows):
            yield FigureRow(
                {name: given.get(name, NOT_STATED) for name in table.labels},
                {each.name: given.get(each.name) for each in table.quantities},
                finding=given.get("finding", ""),
                published=entry["source"],
            )


def _in_order(rows: Sequence[FigureRow], labels: Sequence[str]) -> list[FigureRow]:
    """Sort by each label in turn, as its values first came. A published model follows ours of that name."""
    places: dict[tuple[object, ...], int] = {}

    def place(*name: object) -> int:
        return places.setdefault(name, len(places))

    def key(row: FigureRow) -> Iterator[int]:
        for label in labels:
            if label == "model":
                yield place("named like", _DECORATION.sub("", row.labels[label].lower()))
                yield bool(row.published)
            yield place(label, row.labels[label])

    return sorted(rows, key=lambda row: list(key(row)))
