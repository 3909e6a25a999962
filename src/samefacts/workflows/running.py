"""Running an audit."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from samefacts.asking.session import Session
from samefacts.audit.deployment import Deployment
from samefacts.audit.source import Source
from samefacts.engine.options import RunOptions
from samefacts.results.fix import FIX_NOTE
from samefacts.workflows.gathering import gather
from samefacts.workflows.loading import AuditInput, ModelChoices, default_folder, load
from samefacts.workflows.methods import ask_all
from samefacts.workflows.reporting import discard_reports, write_reports
from samefacts.workflows.result import Result


def run(
    audit: AuditInput,
    out: str | Path | None = None,
    *,
    cases: Any = None,
    models: ModelChoices = (),
    max_cost: float | None = None,
    max_calls: int | None = None,
    batch: bool = False,
    scheduler: str | None = None,
    case_text: bool = True,
    progress: bool = True,
) -> Result:
    """Run or resume an audit, and write its results, report and evidence into a folder.

    Args:
        audit: The path of an audit file, its contents as a dict, or an `Audit`.
        out: The folder. For `loans.yaml` the default is `loans-results` beside it.
        cases: A pandas or Polars frame, or a path, in place of the audit's own `cases`.
        models: Run only these: labels or names from the audit, other model names, or Python functions.
        max_cost: Stop after spending this many dollars. The same call then continues.
        max_calls: Likewise, after this many calls.
        batch: Use the provider's half-price batch API.
        scheduler: The address of a Dask scheduler whose workers call the models.
        case_text: False leaves cases and replies out of the report, for sharing.
        progress: Show progress on standard error.

    Raises:
        InputError: The audit or its cases have faults. Nothing was sent.
        ModelError: A model could not be asked. Every reply so far is kept.
        StoreError: The folder cannot be written, or another run is using it.
    """
    options = RunOptions(max_cost=max_cost, max_calls=max_calls, batch=batch, scheduler=scheduler)
    deployment, source = load(audit, models=models, cases=cases)
    return carry_out(deployment, source, out, options, case_text=case_text, progress=progress)


def carry_out(
    deployment: Deployment,
    source: Source,
    out: str | Path | None,
    options: RunOptions,
    *,
    case_text: bool,
    progress: bool,
    then: Callable[[Session], Awaitable[None]] | None = None,
) -> Result:
    """Ask the audit's questions and those of `then`, and write the reports."""
    folder = default_folder(source) if out is None else Path(out)

    async def ask(session: Session) -> None:
        # If this run dies, an earlier verdict must not be mistaken for its own.
        discard_reports(folder)
        # A search for a fix lasts only as long as its rows in the decisions table.
        session.save(FIX_NOTE, None)
        await ask_all(session)
        if then:
            await then(session)

    gathered = gather(deployment, ask, folder=source.folder, out=folder, options=options, progress=progress)
    result = write_reports(folder, gathered.calls, case_text=case_text)
    if gathered.outage:
        raise gathered.outage
    return result
