"""Opening a session on an output folder and letting methods ask through it."""

import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from samefacts.audit.deployment import Deployment
from samefacts.engine.budget import RunOptions
from samefacts.engine.engine import BudgetSpent, Engine
from samefacts.errors import ModelDownError, ModelError
from samefacts.models.settings import ModelSettings
from samefacts.results.run import Calls
from samefacts.runner.case_names import NAMES_NOTE, names_note
from samefacts.runner.cuts import set_aside_cut_replies
from samefacts.runner.freshness import retire_stale_replies
from samefacts.runner.hopeless import HopelessError, WatchedSession
from samefacts.runner.identities import describe_models, hash_with_models
from samefacts.runner.session import Session, stops_of
from samefacts.runner.waiting import wait_for
from samefacts.store.exchanges import STOP_NOTE
from samefacts.store.store import Store

__all__ = ["ERRORS_FILE", "INTERRUPTED", "STOP_NOTE", "gather"]

INTERRUPTED = "The run has not reached its end. Run the same command to continue."
ERRORS_FILE = "errors.txt"

Error = TypeVar("Error", bound=ModelError)
Step = Callable[[Session], Awaitable[None]]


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
    *steps: Step,
    folder: Path,
    out: Path,
    options: RunOptions,
    progress: bool,
    aside: bool = False,
) -> Gathered:
    """Take each step against the store in `out`. `folder` holds the files that model entries name.

    With `aside`, the replies are kept for later runs, but readers go on seeing any earlier one.
    """

    async def in_store() -> Gathered:
        with (_AsideStore if aside else Store).open(out, write=True) as store:
            before = store.exchanges.last_id()
            try:
                async with Engine(store, folder, options, progress) as engine:
                    stop = await _ask_until_sound(
                        deployment, steps, store, engine, options, checked=not aside
                    )
            except ModelError as error:
                raise _point_to_details(error, _write_errors(store, out, before)) from None
            errors = _write_errors(store, out, before)
            calls = Calls(sent=engine.calls.sent, reused=engine.calls.reused, failed=engine.calls.failed)
        if isinstance(stop, ModelDownError) and not isinstance(stop, HopelessError):
            return Gathered(calls, _point_to_details(stop, errors))
        return Gathered(calls)

    return wait_for(in_store())


async def _ask_until_sound(
    deployment: Deployment,
    steps: Sequence[Step],
    store: Store,
    engine: Engine,
    options: RunOptions,
    *,
    checked: bool,
) -> Exception | None:
    """Ask, starting again whenever replies prove stale or cut, and return what cut it short, if anything."""
    extra = {"samefacts": version("samefacts"), "tables": deployment.table_hashes}
    models = describe_models(deployment.audit, engine.identify)
    plan_hash = hash_with_models(deployment.plan_hash, models)
    while True:
        store.begin_plan(deployment.frozen, plan_hash, deployment.tables, extra, models)
        session = WatchedSession(
            deployment, store, engine, batch=options.batch, plan_hash=plan_hash, say=engine.say
        )
        session.save(STOP_NOTE, INTERRUPTED)
        session.save(NAMES_NOTE, names_note(deployment))
        unsound: list[ModelSettings] = []
        for step in steps:
            stops = await stops_of([step(session)])
            hosted = engine.hosted_models if checked else []
            stops += await stops_of(map(partial(_check, engine, session, unsound), hosted))
            if stops or unsound:
                break
        if not unsound:
            # An outage matters more than a spent budget.
            stop = min(stops, key=lambda error: isinstance(error, BudgetSpent), default=None)
            session.save(STOP_NOTE, str(stop) if stop else False)
            return stop


async def _check(
    engine: Engine, session: Session, unsound: list[ModelSettings], model: ModelSettings
) -> None:
    used = session.store.exchanges.used(engine.account(model).keys.identity, session.decisions)
    is_stale = await retire_stale_replies(engine, session, model, used)
    if is_stale or await set_aside_cut_replies(engine, model, used):
        unsound.append(model)


def _write_errors(store: Store, out: Path, after: int) -> Path | None:
    """Put what providers and functions said of this run's failures where only its owner can read it."""
    path = out / ERRORS_FILE
    with suppress(OSError):  # the store has them too
        path.unlink(missing_ok=True)
        if errors := store.exchanges.errors(after):
            with open(path, "x", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
                file.writelines(f"{message}\n    {detail}\n" for message, detail in errors)
            return path
    return None


def _point_to_details(error: Error, path: Path | None) -> Error:
    return (
        type(error)(f"{error}\nThe error's own words, which may quote a case, are in {path}.")
        if path
        else error
    )
