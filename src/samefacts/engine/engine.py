"""Asks models questions, each at most once: from the store if it can, else through a sender."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeVar

from samefacts.engine.account import Account
from samefacts.engine.batches import Batches
from samefacts.engine.budget import CallTally, Ledger, RunOptions
from samefacts.engine.calls import Asking, BudgetSpent, Call
from samefacts.engine.cluster import Cluster, ClusterAdapter, connect
from samefacts.engine.live_sender import LiveSender
from samefacts.engine.progress import Progress
from samefacts.engine.sender import Sender
from samefacts.models import registry
from samefacts.models.interface import Adapter, Failure, Reply, Request
from samefacts.models.settings import ModelSettings
from samefacts.store.keys import Keys
from samefacts.store.store import Store

__all__ = ["BudgetSpent", "CallTally", "Engine"]

T = TypeVar("T")

_ITEMS_BETWEEN_TURNS = 256
_GRACE_SECONDS = 2.0


@dataclass(slots=True)
class _Model:
    """A model entry, and its lane once a call must be sent."""

    settings: ModelSettings
    account: Account
    lane: LiveSender | None = None


class Engine:
    """Use it as an async context manager. Leaving it stores the replies that are still in flight.

    Args:
        store: Open for writing, after its `begin_plan`.
        folder: Where the files that model entries name are found.
        progress: A `Progress`, or whether to show the usual one.
    """

    def __init__(
        self,
        store: Store,
        folder: Path,
        options: RunOptions | None = None,
        progress: Progress | bool | None = None,
    ) -> None:
        self._store = store
        self._folder = folder
        self._options = options or RunOptions()
        self._progress = progress if isinstance(progress, Progress) else Progress(enabled=bool(progress))
        self._ledger = Ledger(self._options, store.exchanges.last_id())
        self._accounts: dict[str, Account] = {}
        self._models: list[_Model] = []
        self._identities: list[tuple[ModelSettings, dict[str, Any]]] = []
        self._batches: dict[Account, Batches] = {}
        self._senders: list[Sender] = []
        self._cluster: Cluster | None = None
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        if self._options.scheduler:
            self._cluster = await self._stack.enter_async_context(connect(self._options.scheduler))
        self._stack.enter_context(self._progress.showing(self._ledger))
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        async with self._stack:
            for sender in self._senders:
                sender.stop()
            if tasks := [task for sender in self._senders for task in sender.tasks]:
                interrupted = error is not None and not isinstance(error, Exception)
                try:
                    _, slow = await asyncio.wait(tasks, timeout=_GRACE_SECONDS)
                    if slow and not interrupted:
                        self._progress.say("Waiting to store the replies in flight. Ctrl-C gives them up.")
                        await asyncio.wait(slow)
                finally:
                    for task in tasks:
                        task.cancel()
                    await asyncio.wait(tasks)

    @property
    def calls(self) -> CallTally:
        return self._ledger.calls

    @property
    def spent(self) -> float | None:
        """This invocation's dollars, or None when some replies could not be priced."""
        return None if self._ledger.unpriced else self._ledger.spent

    def expect(self, items: int) -> None:
        """Add to the number of items that the progress bar waits for. It may be negative."""
        self._ledger.expected += items

    def may_need(self, items: int) -> None:
        """Add to the number of items that may be expected later. It may be negative."""
        self._ledger.possible += items

    async def ask(
        self,
        settings: ModelSettings,
        items: Iterable[tuple[T, Request]],
        on_answer: Callable[[T, Reply | Failure], None],
    ) -> None:
        """Answer each request, calling `on_answer` with its tag in whatever order answers come.

        Raises:
            ModelError: The model cannot be asked.
            BudgetSpent: Some items were not asked. All those with a stored reply were answered.
        """
        model = self._model(settings)
        await self._find_jobs(model)
        account = model.account
        asking = Asking(on_answer, self._ledger.count_done)
        account.askings.add(asking)
        try:
            if account.error:
                raise account.error
            for count, (tag, request) in enumerate(items, start=1):
                if call := self._answer_or_call(account, asking, tag, request):
                    await self._send(model, call, asking)
                if count % _ITEMS_BETWEEN_TURNS == 0:
                    await asyncio.sleep(0)
                if asking.closed:
                    break
            while asking.waiting and not asking.closed:
                await asking.sleep()
            if asking.error:
                raise asking.error
        finally:
            asking.closed = True
            account.askings.discard(asking)
        if asking.short_of_budget:
            raise BudgetSpent(self._ledger.describe_limit())

    def identify(self, settings: ModelSettings) -> dict[str, Any]:
        """Return a model's identity, as it was when this was first called."""
        identity = next((identity for known, identity in self._identities if known == settings), None)
        if identity is None:
            identity = registry.identity(settings, self._folder)
            self._stack.callback(registry.after_run, settings, identity)
            # Two functions that look alike from outside may still differ.
            alike = [
                known.function
                for known, other in self._identities
                if settings.function and other.get("code") == identity["code"]
            ]
            if alike and settings.function not in alike[:1]:
                identity = identity | {"entry": [*alike, settings.function].index(settings.function)}
            self._identities.append((settings, identity))
        return identity

    def account(self, settings: ModelSettings) -> Account:
        return self._model(settings).account

    @property
    def hosted_models(self) -> list[ModelSettings]:
        """One entry for each hosted model that has been asked, or answered for from the store."""
        by_account = {model.account: model.settings for model in reversed(self._models)}
        return [settings for settings in by_account.values() if settings.abilities.hosted]

    def say(self, message: str) -> None:
        self._progress.say(message)

    def _answer_or_call(self, account: Account, asking: Asking, tag: object, request: Request) -> Call | None:
        """Answer from the store or join a call under way; failing both, return a new call."""
        key = account.keys.of(request)
        if call := account.open.get(key):
            call.add_waiter(asking, tag)
            return None
        row_id, answer = self._store.exchanges.find(key)
        # A helper's questions have no case, and its labels do not go stale.
        if request.case_id and row_id <= account.stale_up_to:
            answer = None
        # A failure is tried again by the next run, not by the next asker in this one.
        if isinstance(answer, Reply) or row_id > self._ledger.last_stored_id:
            account.reused_any |= row_id <= self._ledger.last_stored_id
            self._ledger.count_reused(row_id)
            asking.deliver(tag, answer)
            return None
        call = Call(key, request, failed_before=answer is not None)
        call.add_waiter(asking, tag)
        return call

    async def _send(self, model: _Model, call: Call, asking: Asking) -> None:
        if job := model.account.jobs.get(call.key):
            self._open_batches(model).pick_up(job, call)
        elif asking.short_of_budget or not self._ledger.affords(0.0):
            call.finish(None)
        elif self._options.batch and model.settings.abilities.hosted and not call.request.is_check:
            await self._open_batches(model).put(call, asking)
        else:
            await self._open_lane(model).put(call, asking)

    def _model(self, settings: ModelSettings) -> _Model:
        model = next((model for model in self._models if model.settings == settings), None)
        if model is None:
            keys = Keys(self.identify(settings))
            if keys.identity not in self._accounts:
                self._accounts[keys.identity] = Account(settings, self._store, self._ledger, keys)
            self._models.append(model := _Model(settings, self._accounts[keys.identity]))
        self._store.exchanges.add_model(self._store.run, settings.title, model.account.keys)
        return model

    async def _find_jobs(self, model: _Model) -> None:
        """Note the jobs that earlier runs paid for, which even a run without `batch` waits for."""
        account = model.account
        async with account.finding_jobs:
            while account.unread_jobs:
                stored = account.unread_jobs[-1]
                if job := stored if stored.name else await self._open_batches(model).recover(stored):
                    account.jobs.update(dict.fromkeys(job.keys, job))
                account.unread_jobs.pop()

    def _open_lane(self, model: _Model) -> LiveSender:
        if model.lane is None:
            settings = model.settings
            if self._cluster:
                adapter: Adapter = ClusterAdapter(self._cluster, settings, self._folder)
                concurrency = self._cluster.concurrency(settings)
            else:
                adapter = registry.open_adapter(settings, self._folder)
                concurrency = registry.default_concurrency(settings)
            model.lane = LiveSender(settings, model.account, adapter, concurrency)
            self._keep(model.lane)
        return model.lane

    def _open_batches(self, model: _Model) -> Batches:
        if model.account not in self._batches:
            adapter = registry.open_batch_adapter(model.settings, self._folder)
            self._batches[model.account] = Batches(model.settings, model.account, adapter, self._progress.say)
            self._keep(self._batches[model.account])
        return self._batches[model.account]

    def _keep(self, sender: Sender) -> None:
        self._senders.append(sender)
        self._stack.push_async_callback(sender.close)
