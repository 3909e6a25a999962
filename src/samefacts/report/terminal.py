"""A run's findings in a few lines."""

from pathlib import Path

from samefacts.report.console import Printer, text, verdict_text
from samefacts.report.overview import WARNINGS, call_summary, first, meaning, sections, texts_to_adopt
from samefacts.results.run import Results

_MOST_ITEMS = 6


def print_summary(results: Results, folder: Path) -> None:
    out, verdict = Printer(), results.verdict
    out.line(text(f"{results.name}: ", "bold"), verdict_text(verdict, verdict))
    out.line(meaning(results))
    for heading, items in sections(results).items():
        out.items(heading, first(items, _MOST_ITEMS), warns=heading == WARNINGS)
    for heading, words in texts_to_adopt(results).items():
        out.heading(heading)
        out.line(f"\n{words}")
    out.line()
    for line in (*results.provenance, call_summary(results)):
        out.line(text(line, "dim"))
    out.line(text("Report: ", "bold"), str(folder / "report.html"))
