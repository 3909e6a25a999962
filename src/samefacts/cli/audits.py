"""The commands that plan, run and report an audit."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import samefacts
from samefacts.cli.options import AuditFile, MaxCalls, MaxCost, Models, NoCaseText, Out, RunFolder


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
) -> None:
    """Check an audit file and show its prompts, calls, cost and power. Calls no model."""
    import sys

    from samefacts.report.plan import print_plan

    print_plan(
        samefacts.plan(audit, out, models=model or (), sample=sys.stdin.read() if sample == "-" else sample)
    )


def run(
    audit: AuditFile,
    model: Models = None,
    out: Out = None,
    max_cost: MaxCost = None,
    max_calls: MaxCalls = None,
    batch: Annotated[bool, Option("--batch", help="Use the provider's half-price batch API.")] = False,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Ask through a Dask cluster.")] = None,
    no_case_text: NoCaseText = False,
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
        case_text=not no_case_text,
    )
    code = _summarise(result)
    if result.calls.reused and not result.calls.sent:
        print(
            "No model was asked: every reply was stored. If the system has changed, give it a new `version`."
        )
    raise Exit(code)


def report(folder: RunFolder, no_case_text: NoCaseText = False) -> None:
    """Rebuild the results and report from a run's folder alone."""
    raise Exit(_summarise(samefacts.rebuild(folder, case_text=not no_case_text)))


def _summarise(result: "samefacts.Result") -> int:
    from samefacts.report.terminal import print_summary

    print_summary(result, result.folder)
    return result.exit_code
