"""The command that searches for a fix."""

from typing import Annotated

from typer import Exit, Option

import samefacts
from samefacts.cli.options import AuditFile, MaxCalls, MaxCost, Models, NoCaseText, Out


def fix(
    audit: AuditFile,
    model: Models = None,
    out: Out = None,
    budget: Annotated[
        int, Option(metavar="N", help="The most decisions that the search asks of each model.")
    ] = 2000,
    n: Annotated[int, Option("--n", metavar="N", help="Fresh cases that confirm each cell.")] = 250,
    max_cost: MaxCost = None,
    max_calls: MaxCalls = None,
    no_case_text: NoCaseText = False,
) -> None:
    """Search for prompt text that mends a model, and confirm it on fresh cases. Exits 1 if none held."""
    from samefacts.report.terminal import print_summary

    result = samefacts.fix(
        audit,
        out,
        models=model or (),
        budget=budget,
        n=n,
        max_cost=max_cost,
        max_calls=max_calls,
        case_text=not no_case_text,
    )
    print_summary(result, result.folder)
    # With no search to show, the budget ran out during the audit itself.
    raise Exit(result.fix.exit_code if result.fix else 3)
