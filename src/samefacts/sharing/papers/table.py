"""The one kind of table from which each CSV, LaTeX and SVG file is made."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from rich.cells import cell_len

from samefacts.report.formats import NO_FIGURE, capital, exact_share, number, p_value, points, signed, visible
from samefacts.results.record import Bounds
from samefacts.words import percent

_LABEL_COLUMNS = 2
_TRAILING_ZEROS = re.compile(r"(?:(\.\d*[1-9])0+|\.0+)\b")


def _percentage(share: float) -> str:
    """One decimal, as the papers give, but never 0% or 100% unless it is exactly that."""
    return f"{100 * share:.1f}%" if 0.001 <= share <= 0.999 else percent(share)


_WRITERS: dict[str, Callable[[float], str]] = {
    "share": _percentage,
    "points": points,
    "signed": signed,
    "number": lambda value: number(value, 3),
    "change": lambda value: signed(value, 3),
    "count": lambda value: number(value, 0),
    "p": p_value,
}


@dataclass(frozen=True)
class Quantity:
    """A column of figures.

    Attributes:
        name: Its heading in a CSV.
        kind: How a figure is written elsewhere.
        note: Goes under the table, but not under its drawing, which shows only the first quantity.
    """

    name: str
    heading: str
    kind: str
    note: str = ""

    def written(self, value: float | None) -> str:
        return NO_FIGURE if value is None else _WRITERS[self.kind](value)


CASES = Quantity("cases", "Cases", "count")


def p_column(note: str = "") -> Quantity:
    return Quantity("p", "p", "p", note)


@dataclass(frozen=True)
class FigureRow:
    """A row of a table.

    Attributes:
        interval: For the table's first quantity.
        settled: False where the evidence is unfinished or inconclusive.
        published: The paper and section that the row comes from, or None for a row of our own.
    """

    labels: Mapping[str, str]
    figures: Mapping[str, float | None]
    interval: Bounds | None = None
    finding: str = ""
    settled: bool = True
    published: str | None = None

    def figure(self, quantity: Quantity) -> float | None:
        """Return a figure, but not an unsettled zero, which would read as a clean result."""
        value = self.figures.get(quantity.name)
        return None if value == 0 and not self.settled and quantity.kind != "count" else value

    def written(self, quantity: Quantity) -> str:
        """Return a figure in words. A published one is given no more digits than it came with."""
        text = quantity.written(self.figure(quantity))
        return _TRAILING_ZEROS.sub(r"\1", text) if self.published else text

    def estimate(self, quantity: Quantity) -> str:
        """Return the first quantity with its interval, in words."""
        if self.interval is None:
            return self.written(quantity)
        ends = " to ".join(map(quantity.written, self.interval))
        return f"({ends})" if self.figure(quantity) is None else f"{self.written(quantity)} ({ends})"

    @property
    def remark(self) -> str:
        section = self.published and f"published, {self.published.split()[-1]}"
        return "; ".join(filter(None, [section, self.finding]))


@dataclass(frozen=True)
class FigureTable:
    """A table, and the figure of its first quantity.

    Attributes:
        name: The name of its files.
        labels: What tells the rows apart, from the broadest to the finest.
        against: For a scatter plot, the quantity to draw across. It has a panel for each domain.
        captions: For a scatter plot, the words under each panel's heading.
    """

    name: str
    title: str
    labels: tuple[str, ...]
    quantities: tuple[Quantity, ...]
    rows: Sequence[FigureRow]
    notes: Sequence[str] = ()
    against: Quantity | None = None
    captions: Mapping[str, str] = field(default_factory=dict)

    @property
    def explanation(self) -> str:
        """The notes on the whole table, and then those on its columns."""
        return " ".join([*self.notes, *(each.note for each in self.quantities if each.note)])

    def values(self, label: str) -> list[str]:
        return list(dict.fromkeys(row.labels[label] for row in self.rows))


class Arrangement:
    """Where a table's labels go on a page, so that it stays narrow however many there are.

    Attributes:
        context: The labels that every row shares, said once.
        columns: The finest labels, which get a column each.
        blocks: The rows under each heading, which gives the other labels.
    """

    def __init__(self, table: FigureTable) -> None:
        varied = [label for label in table.labels if len(table.values(label)) > 1] or table.labels[-1:]
        self.columns = [label for label in varied[-_LABEL_COLUMNS:] if label != "domain"] or varied
        self.context = _said(table.rows[0], [label for label in table.labels if label not in varied])
        by_heading = groupby(table.rows, lambda row: _said(row, varied[: -len(self.columns)]))
        self.blocks = [(heading, list(rows)) for heading, rows in by_heading]

    def names(self, row: FigureRow, above: FigureRow | None) -> list[str]:
        """Return what a row shows in the label columns, leaving out a first label that repeats."""
        first, *rest = (row.labels[label] for label in self.columns)
        repeats = above and above.labels[self.columns[0]] == first
        return ["" if repeats and rest else first, *rest]


def text_width(text: str) -> float:
    """Return about how many ordinary letters wide a text is. Capitals and some scripts take more room."""
    text = visible(text)
    return cell_len(text) + 0.4 * sum(map(str.isupper, text))


def confidence_note(alpha: float) -> str:
    return f"Intervals are {exact_share(1 - alpha)}."


def _said(row: FigureRow, labels: Sequence[str]) -> str:
    return " · ".join(f"{capital(label)}: {row.labels[label]}" for label in labels)
