"""Searching for prompt text that mends a model."""

from pathlib import Path
from typing import Any

from samefacts import fixing
from samefacts.asking.session import Session
from samefacts.engine.options import RunOptions
from samefacts.errors import Problem
from samefacts.workflows.loading import AuditInput, ModelChoices, load
from samefacts.workflows.result import Result
from samefacts.workflows.running import carry_out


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
    case_text: bool = True,
    progress: bool = True,
) -> Result:
    """Run or resume an audit, search for text that mends it, and confirm that text on fresh cases.

    The result's `fix` holds the text to adopt, if any held. Other arguments are as for `run`.

    Args:
        budget: The most decisions that the search among interventions may ask of each model.
        n: How many fresh cases confirm each cell.
    """
    options = RunOptions(max_cost=max_cost, max_calls=max_calls)
    deployment, source = load(audit, models=models, cases=cases)
    if len(deployment.live_models) < len(deployment.audit.models):
        raise source.error(
            [Problem("A fix needs models that can be asked. Pick them with --model.", ("models",))]
        )
    if min(budget, n) < 1:
        raise source.error([Problem("--budget and --n must be 1 or more.")])

    async def search(session: Session) -> None:
        await fixing.ask(session, budget=budget, cases=n)

    return carry_out(deployment, source, out, options, case_text=case_text, progress=progress, then=search)
