"""A comparison of two runs, in the terminal and as a page."""

from samefacts.report.changed_cases import ChangedCases
from samefacts.report.console import Printer, verdict_text
from samefacts.report.overview import WARNINGS
from samefacts.report.rendering import render_document
from samefacts.results.diff import Drift, DriftVerdict
from samefacts.results.record import Verdict

_READINGS: dict[DriftVerdict, tuple[Verdict, str]] = {
    "regression": ("violation", "The new run is worse than the old one, by more than chance."),
    "inconclusive": ("inconclusive", "A regression cannot be ruled out. This is not a pass."),
    "no regression": ("holds", "The new run is no worse than the old one. That does not show that it holds."),
}


def print_drift(drift: Drift) -> None:
    out, (tone, meaning) = Printer(), _READINGS[drift.verdict]
    out.line(f"{drift.old.folder} → {drift.new.folder}: ", verdict_text(drift.verdict, tone))
    out.line(meaning)
    out.items(WARNINGS, drift.warnings, warns=True)
    out.items("Findings", drift.findings)
    out.items("What differs", drift.differences or ["Nothing in the configuration."])


def render_drift(drift: Drift, changes: list[ChangedCases], *, case_text: bool) -> str:
    tone, meaning = _READINGS[drift.verdict]
    return render_document(
        "drift.html", drift=drift, tone=tone, meaning=meaning, changes=changes, case_text=case_text
    )
