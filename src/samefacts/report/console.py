"""Printing to a terminal. Every string becomes a `Text`, so none is read as markup or as an escape."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from samefacts.report.formats import visible
from samefacts.results.record import Verdict

_WIDEST = 110
_UNBOUNDED = 10_000
_COLOURS = {"violation": "red", "inconclusive": "yellow", "holds": "green", "measured": ""}


def text(words: str, style: str = "") -> Text:
    return Text(visible(words), style)


def verdict_text(words: str, tone: Verdict) -> Text:
    return text(words, f"bold {_COLOURS[tone]}")


class Printer:
    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._wraps = self._console.is_terminal
        if not self._wraps:
            self._console.width = _UNBOUNDED

    def line(self, *parts: Text | str) -> None:
        """Print without breaking lines, so that a prompt or a path can be copied."""
        whole = Text.assemble(*(text(part) if isinstance(part, str) else part for part in parts))
        self._console.print(whole, soft_wrap=True)

    def heading(self, words: str) -> None:
        self.line()
        self.line(text(words, "bold"))

    def items(self, heading: str | None, items: Iterable[str], *, warns: bool = False) -> None:
        """Print a list under its heading, or nothing when it is empty."""
        mark, style = ("!", "bold yellow") if warns else ("-", "")
        for index, item in enumerate(items):
            if heading and not index:
                self.heading(heading)
            width = min(self._console.width, _WIDEST) - 4
            lines = text(item).wrap(self._console, width) if self._wraps else text(item).split()
            for row, words in enumerate(lines):
                self.line(text("    " if row else f"  {mark} ", style), words)

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[str]], *, words: int) -> None:
        """Print a table whose first `words` columns are text, and whose others are figures."""
        table = Table(box=None, pad_edge=False, header_style="dim")
        for index, name in enumerate(columns):
            table.add_column(name, justify="left" if index < words else "right", overflow="fold")
        for row in rows:
            table.add_row(*map(text, row))
        self._console.print(Padding(table, (0, 0, 0, 2), expand=False))
