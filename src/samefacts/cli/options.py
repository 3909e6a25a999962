"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

AuditFile = Annotated[Path, Argument(metavar="AUDIT", help="The audit file.")]
RunFolder = Annotated[Path, Argument(metavar="DIR", help="A folder that `run` wrote.")]
Models = Annotated[
    list[str] | None,
    Option(
        "--model", metavar="M", help="Only this model: a label from the file, or provider/name. Repeatable."
    ),
]
AllowFile = Annotated[
    list[Path] | None,
    Option(
        metavar="PATH",
        help="Let the audit send this prompt file, from outside its folder and this one. Repeatable.",
    ),
]
Out = Annotated[Path | None, Option(metavar="DIR", help="The output folder. Default: AUDIT-results.")]
MaxCost = Annotated[
    float | None,
    Option(
        metavar="DOLLARS",
        help="Stop cleanly after spending this much. Default: 50, where the price is known.",
    ),
]
MaxCalls = Annotated[int | None, Option(metavar="N", help="Stop cleanly after this many calls.")]
CaseText = Annotated[
    bool | None,
    Option(
        "--case-text/--no-case-text",
        help="Show cases and replies in the report, or leave them out. The folder remembers your choice.",
    ),
]
