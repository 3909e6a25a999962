"""The commands that plan, run and report an audit, search for a fix, and compare two runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import samefacts
from samefacts.cli.options import AllowFile, AuditFile, CaseText, MaxCalls, MaxCost, Models, Out, RunFolder


def demo(
    model: Models = None,
    out: Annotated[Path, Option(metavar="DIR", help="The output folder.")] = Path("samefacts-demo"),
) -> None:
    """Audit a small local model on real mortgage decisions. Needs no key."""
    from samefacts.scenarios.demo import write_demo

    audit = write_demo(out)
    _summarise(samefacts.run(audit, out, models=model or ()))
    print(f"To go further, edit {audit} and run the demo again.")


def plan(
    audit: AuditFile,
    model: Models = None,
    out: Out = None,
    sample: Annotated[
        str | None,
        Option(metavar="TEXT", help="A reply to try reading. Give - to read it from standard input."),
    ] = None,
    allow_file: AllowFile = None,
) -> None:
    """Check an audit file and show its prompts, calls, cost and power. Calls no model."""
    import sys

    from samefacts.report.plan import print_plan

    sample = sys.stdin.read() if sample == "-" else sample
    print_plan(samefacts.plan(audit, out, models=model or (), sample=sample, allow_files=allow_file or ()))


def run(
    audit: AuditFile,
    model: Models = None,
    out: Out = None,
    max_cost: MaxCost = None,
    max_calls: MaxCalls = None,
    batch: Annotated[bool, Option("--batch", help="Use the provider's half-price batch API.")] = False,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Ask through a Dask cluster.")] = None,
    case_text: CaseText = None,
    allow_file: AllowFile = None,
) -> None:
    """Run or resume an audit, and write its results and report."""
    result = samefacts.run(
        audit,
        out,
        models=model or (),
        max_cost=max_cost,
        max_calls=max_calls,
        batch=batch,
        scheduler=scheduler,
        case_text=case_text,
        allow_files=allow_file or (),
    )
    raise Exit(_summarise(result))


def report(folder: RunFolder, case_text: CaseText = None) -> None:
    """Rebuild the results and report from a run's folder alone."""
    raise Exit(_summarise(samefacts.rebuild(folder, case_text=case_text)))


def _summarise(result: "samefacts.Result") -> int:
    from samefacts.report.terminal import print_summary

    print_summary(result, result.folder)
    return result.exit_code


def fix(
    audit: AuditFile,
    model: Models = None,
    out: Out = None,
    budget: Annotated[
        int, Option(metavar="N", help="The most decisions that the search asks of each model.")
    ] = 2000,
    n: Annotated[int, Option("--n", metavar="N", help="Fresh cases for each cell at a time.")] = 250,
    max_cost: MaxCost = None,
    max_calls: MaxCalls = None,
    case_text: CaseText = None,
    allow_file: AllowFile = None,
) -> None:
    """Search for prompt text that mends a model, and confirm it on fresh cases. Exits 1 if all fail."""
    from samefacts.report.terminal import print_summary

    result = samefacts.fix(
        audit,
        out,
        models=model or (),
        budget=budget,
        n=n,
        max_cost=max_cost,
        max_calls=max_calls,
        case_text=case_text,
        allow_files=allow_file or (),
    )
    print_summary(result, result.folder)
    # With no search to show, the budget ran out during the audit itself.
    raise Exit(result.fix.exit_code if result.fix else 3)


def diff(
    old: Annotated[Path, Argument(metavar="OLD", help="The folder of the run that you trust.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The folder of the run to check.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Also write diff.json and diff.html here.")
    ] = None,
) -> None:
    """Compare two runs case by case. Exits 1 on a regression, and 3 when one cannot be ruled out."""
    from samefacts.report.diff import print_drift

    drift = samefacts.diff(old, new, out=out)
    print_drift(drift)
    raise Exit(drift.exit_code)
