"""A run's findings in a few lines."""

from pathlib import Path

from samefacts.report import overview
from samefacts.report.console import Printer, text, verdict_text
from samefacts.report.screen import ADVICE, Screen
from samefacts.results.run import Results

_MOST_ITEMS, _MOST_BESIDE_ROWS = 6, 3


def print_summary(results: Results, folder: Path) -> None:
    out, verdict, screen = Printer(), results.verdict, Screen(results)
    out.line(text(f"{results.name}: ", "bold"), verdict_text(verdict, verdict))
    out.line(f"{overview.meaning(results)} {screen.tally}".rstrip())
    out.line()
    for row in screen.models:
        out.line(f"  {row.model}: ", verdict_text(row.verdict, row.verdict), f" · {row.found}")
        if more := " · ".join(filter(None, [row.rest, row.noise and f"Noise: {row.noise}"])):
            out.line(text(f"    {more}", "dim"))
    for heading, items in screen.sections().items():
        is_short = screen.models[1:] and heading not in (overview.WARNINGS, ADVICE)
        most = _MOST_BESIDE_ROWS if is_short else _MOST_ITEMS
        out.items(heading, overview.first(items, most), warns=heading == overview.WARNINGS)
    for heading, words in overview.texts_to_adopt(results).items():
        out.heading(heading)
        out.line(f"\n{words}")
    out.line()
    for line in (*screen.provenance, overview.call_summary(results)):
        out.line(text(line, "dim"))
    out.line(text("Report: ", "bold"), str(folder / "report.html"))
