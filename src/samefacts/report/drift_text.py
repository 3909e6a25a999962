"""A comparison of two runs in a few lines."""

from samefacts.report.console import Printer
from samefacts.results.drift import Drift


def print_drift(drift: Drift) -> None:
    printer = Printer()
    printer.line(f"{drift.old.folder} → {drift.new.folder}: {drift.verdict}")
    printer.items("Read this first", drift.warnings, warns=True)
    printer.items("Findings", drift.findings)
    printer.items("What differs", drift.differences or ["Nothing in the configuration."])
