"""A run's findings in a few lines."""

from pathlib import Path

from samefacts.report.console import Printer, text
from samefacts.report.formats import VERDICT_MEANINGS, VERDICT_WORDS
from samefacts.report.overview import call_summary, findings, next_steps, warnings
from samefacts.results.run import Results

_STYLES = {"violation": "bold red", "inconclusive": "bold yellow", "holds": "bold green", "measured": "bold"}
_MOST_ITEMS = 6


def print_summary(results: Results, folder: Path) -> None:
    out, verdict = Printer(), results.verdict
    out.line(text(f"{results.name}: ", "bold"), text(VERDICT_WORDS[verdict].lower(), _STYLES[verdict]))
    out.line(VERDICT_MEANINGS[verdict])
    out.items("Warnings", _few(warnings(results)), mark="!", style="bold yellow")
    for title, found in findings(results).items():
        out.items(title, _few(found))
    out.items("What to do next", _few(next_steps(results)))
    out.line()
    out.line(text(call_summary(results), "dim"))
    out.line(text("Report: ", "bold"), str(folder / "report.html"))


def _few(items: list[str]) -> list[str]:
    if len(items) <= _MOST_ITEMS + 1:
        return items
    return [*items[:_MOST_ITEMS], f"{len(items) - _MOST_ITEMS} more are in the report."]
