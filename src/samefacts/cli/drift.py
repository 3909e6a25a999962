"""The command that compares two runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import samefacts


def diff(
    old: Annotated[Path, Argument(metavar="OLD", help="The folder of the run that you trust.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The folder of the run to check.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Also write diff.json and diff.html here.")
    ] = None,
) -> None:
    """Compare two runs case by case. Exits 1 on a regression, and 3 when one cannot be ruled out."""
    from samefacts.report.drift import print_drift

    drift = samefacts.diff(old, new, out=out)
    print_drift(drift)
    raise Exit(drift.exit_code)
