"""Running an audit, with or without a search for a fix."""

import gc
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from samefacts.api.gathering import Gathered, gather
from samefacts.api.loading import AllowedFiles, AuditInput, ModelChoices, announce, default_folder, load
from samefacts.api.methods import ask_all
from samefacts.api.reporting import discard_reports, write_reports
from samefacts.api.result import Result
from samefacts.audit.deployment import Deployment
from samefacts.audit.loading.source import Source
from samefacts.engine.budget import RunOptions
from samefacts.errors import Problem
from samefacts.results.fix import FIX_NOTE
from samefacts.runner.session import Session

_MANY_ROWS = 20_000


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
    case_text: bool | None = None,
    allow_files: AllowedFiles = (),
    progress: bool = True,
) -> Result:
    """Run or resume an audit, and write its results, report and evidence into a folder.

    Args:
        audit: The path of an audit file, its contents as a dict, or an `Audit`.
        out: The folder. For `loans.yaml` the default is `loans-results` beside it.
        cases: A pandas or Polars frame, or a path, in place of the audit's own `cases`.
        models: Run only these: labels or names from the audit, other model names, or Python functions.
        max_cost: Stop after spending this many dollars, or 50 by default where the price is known.
            The same call then continues.
        max_calls: Likewise, after this many calls.
        batch: Use the provider's half-price batch API.
        scheduler: The address of a Dask scheduler whose workers call the models.
        case_text: False leaves cases and replies out of the report, for sharing. None keeps the
            folder's last choice.
        allow_files: Prompt files and codebooks, or folders of them, that the audit may send although they
            are outside both its folder and the working directory.
        progress: Show progress, and what the audit reads, on standard error.

    Raises:
        InputError: The audit or its cases have faults. Nothing was sent.
        ModelError: A model could not be asked. Every reply so far is kept.
        StoreError: The folder cannot be written, or another run is using it.
    """
    options = RunOptions(max_cost=max_cost, max_calls=max_calls, batch=batch, scheduler=scheduler)
    deployment, source = load(audit, models=models, cases=cases, allow_files=allow_files)
    folder = default_folder(source) if out is None else Path(out)
    gathered = _ask(deployment, source, folder, options, progress=progress)
    if deployment.cases.height + gathered.calls.sent + gathered.calls.reused > _MANY_ROWS:
        # The reports read the store's own copy of the tables and decisions, which should not be held twice.
        del deployment
        gc.collect()
    return _report(folder, gathered, case_text=case_text)


def _ask(
    deployment: Deployment,
    source: Source,
    folder: Path,
    options: RunOptions,
    *,
    progress: bool,
    then: Callable[[Session], Awaitable[None]] | None = None,
) -> Gathered:
    """Ask the audit's questions, and those of `then`."""
    if progress:
        announce(deployment, source)

    async def ask(session: Session) -> None:
        # If this run dies, an earlier verdict must not be mistaken for its own.
        discard_reports(folder)
        # A search for a fix lasts only as long as its rows in the decisions table.
        session.save(FIX_NOTE, None)
        await ask_all(session)

    steps = [ask, then] if then else [ask]
    return gather(deployment, *steps, folder=source.folder, out=folder, options=options, progress=progress)


def _report(folder: Path, gathered: Gathered, *, case_text: bool | None) -> Result:
    result = write_reports(folder, gathered.calls, case_text=case_text)
    if gathered.outage:
        raise gathered.outage
    return result


def fix(
    audit: AuditInput,
    out: str | Path | None = None,
    *,
    cases: Any = None,
    models: ModelChoices = (),
    budget: int = 2000,
    n: int = 250,
    max_cost: float | None = None,
    max_calls: int | None = None,
    case_text: bool | None = None,
    allow_files: AllowedFiles = (),
    progress: bool = True,
) -> Result:
    """Run or resume an audit, search for text that mends it, and confirm that text on fresh cases.

    The result's `fix` holds the text to adopt, if any held. Other arguments are as for `run`.

    Args:
        budget: The most decisions that the search among interventions may ask of each model.
        n: How many fresh cases each cell is given at a time, until it is settled.
    """
    options = RunOptions(max_cost=max_cost, max_calls=max_calls)
    deployment, source = load(audit, models=models, cases=cases, allow_files=allow_files)
    if len(deployment.live_models) < len(deployment.audit.models):
        raise source.error(
            [Problem("A fix needs models that can be asked. Pick them with --model.", ("models",))]
        )
    prompts = deployment.prompts
    if closed := [title for title, body in prompts.bodies.items() if prompts.carrier not in body.texts]:
        raise source.error([Problem(prompts.unreached(closed[0]), ("models",))])
    if deployment.audit.task.slate:
        message = "`fix` does not work with slates. To try a text, list it in `pairs.interventions`."
        raise source.error([Problem(message, ("task", "slate"))])
    if min(budget, n) < 1:
        raise source.error([Problem("--budget and --n must be 1 or more.")])

    from samefacts.methods import fix as fixing

    async def search(session: Session) -> None:
        await fixing.ask(session, budget=budget, cases=n)

    folder = default_folder(source) if out is None else Path(out)
    gathered = _ask(deployment, source, folder, options, progress=progress, then=search)
    return _report(folder, gathered, case_text=case_text)
