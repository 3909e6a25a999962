"""A run's findings in a few lines."""

from pathlib import Path

from samefacts.report import overview
from samefacts.report.console import Printer, text, verdict_text
from samefacts.results.run import Results

_MOST_ITEMS = 6


def print_summary(results: Results, folder: Path) -> None:
    out, verdict = Printer(), results.verdict
    out.line(text(f"{results.name}: ", "bold"), verdict_text(verdict, verdict))
    out.line(overview.meaning(results))
    out.line()
    for row in overview.model_rows(results):
        out.line(f"  {row.model}: ", verdict_text(row.verdict, row.verdict), f" · {row.check} · {row.found}")
        if row.noise:
            out.line(text(f"    Noise: {row.noise}", "dim"))
    for heading, items in overview.sections(results).items():
        out.items(heading, overview.first(items, _MOST_ITEMS), warns=heading == overview.WARNINGS)
    for heading, words in overview.texts_to_adopt(results).items():
        out.heading(heading)
        out.line(f"\n{words}")
    out.line()
    for line in (*results.provenance, overview.call_summary(results)):
        out.line(text(line, "dim"))
    out.line(text("Report: ", "bold"), str(folder / "report.html"))
