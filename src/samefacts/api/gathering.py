"""Opening a session on an output folder and letting methods ask through it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from samefacts.audit.deployment import Deployment
from samefacts.engine.budget import RunOptions
from samefacts.engine.engine import BudgetSpent, Engine
from samefacts.errors import ModelDownError
from samefacts.results.run import Calls
from samefacts.runner.identities import describe_models, hash_with_models
from samefacts.runner.session import Session
from samefacts.runner.waiting import wait_for
from samefacts.store.store import Store

STOP_NOTE = "stopped"
INTERRUPTED = "The run has not reached its end. Run the same command to continue."


@dataclass(frozen=True)
class Gathered:
    """How the asking went. `outage` is set when a model's server stopped answering."""

    calls: Calls
    outage: ModelDownError | None = None


class _AsideStore(Store):
    def take_over(self) -> None:
        """Leave the earlier run's decisions in place."""


def gather(
    deployment: Deployment,
    ask: Callable[[Session], Awaitable[None]],
    *,
    folder: Path,
    out: Path,
    options: RunOptions,
    progress: bool,
    aside: bool = False,
) -> Gathered:
    """Run `ask` against the store in `out`. `folder` holds the files that model entries name.

    With `aside`, the replies are kept for later runs, but readers go on seeing any earlier one.
    """

    async def in_store() -> Gathered:
        with (_AsideStore if aside else Store).open(out, write=True) as store:
            async with Engine(store, folder, options, progress) as engine:
                stop = await _ask_until_steady(deployment, ask, store, engine, options)
            calls = Calls(sent=engine.calls.sent, reused=engine.calls.reused, failed=engine.calls.failed)
        return Gathered(calls, stop if isinstance(stop, ModelDownError) else None)

    return wait_for(in_store())


async def _ask_until_steady(
    deployment: Deployment,
    ask: Callable[[Session], Awaitable[None]],
    store: Store,
    engine: Engine,
    options: RunOptions,
) -> Exception | None:
    """Ask, starting again if a model turns out to have changed, and return what cut it short, if anything."""
    extra = {"samefacts": version("samefacts"), "tables": deployment.table_hashes}
    models = describe_models(deployment.audit, engine.identify)
    plan_hash = hash_with_models(deployment.plan_hash, models)
    while True:
        store.begin_plan(deployment.frozen, plan_hash, deployment.tables, extra, models)
        session = Session(deployment, store, engine, batch=options.batch, plan_hash=plan_hash)
        session.save(STOP_NOTE, INTERRUPTED)
        stop = None
        try:
            await ask(session)
        except (BudgetSpent, ModelDownError) as error:
            stop = error
        try:
            if await engine.retire_replaced(may_ask=stop is None):
                continue
        except (BudgetSpent, ModelDownError) as error:
            stop = error
        session.save(STOP_NOTE, str(stop) if stop else False)
        return stop
