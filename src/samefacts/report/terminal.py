"""A run's findings in a few lines."""

from pathlib import Path

from samefacts.results.run import Results


def print_summary(results: Results, folder: Path) -> None:
    print(f"{results.name}: {results.verdict}")
    for method in results.methods.values():
        print(*method.findings, *method.warnings, *method.next_steps, sep="\n")
    print(*results.warnings, folder, sep="\n")
