"""A run's findings in a few lines."""

from pathlib import Path

from samefacts.report.console import Printer, text
from samefacts.report.formats import VERDICT_MEANINGS, VERDICT_WORDS
from samefacts.report.overview import WARNINGS, call_summary, first, sections
from samefacts.results.run import Results

_STYLES = {"violation": "bold red", "inconclusive": "bold yellow", "holds": "bold green", "measured": "bold"}
_MOST_ITEMS = 6


def print_summary(results: Results, folder: Path) -> None:
    out, verdict = Printer(), results.verdict
    out.line(text(f"{results.name}: ", "bold"), text(VERDICT_WORDS[verdict].lower(), _STYLES[verdict]))
    out.line(VERDICT_MEANINGS[verdict])
    for heading, items in sections(results).items():
        out.items(heading, first(items, _MOST_ITEMS), warns=heading == WARNINGS)
    out.line()
    out.line(text(call_summary(results), "dim"))
    out.line(text("Report: ", "bold"), str(folder / "report.html"))
