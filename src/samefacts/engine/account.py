"""One model's books: which calls are open, what they may cost, and the storing of their answers."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection

from samefacts.engine.budget import Ledger
from samefacts.engine.calls import Asking, Call
from samefacts.errors import ModelError
from samefacts.models import prices
from samefacts.models.interface import Failure, FailureKind, Reply, Request, StopReason, Usage
from samefacts.models.settings import ModelSettings
from samefacts.store.exchanges import Job
from samefacts.store.keys import Keys
from samefacts.store.store import Store
from samefacts.store.usage import NEAR_THE_CAP, WHY_SET_ASIDE, is_believable, prompt_length, was_cut

_TRIAL_JOB = 20
_UNSEEN_REPLY_TOKENS = 1000
# An unfinished run's replies are checked like a finished one's once they are this old.
_TRUSTED_SECONDS = 7 * 24 * 3600
# Shorter ids, such as Ollama's three digits, come round again by chance.
_SHORTEST_UNIQUE_ID = 16


class SeenReplies:
    """Knows a cached reply by its id, where the gateway does not own up to it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._texts: dict[str | None, dict[str, int]] | None = None  # hashes, by model name and id

    def is_repeat(self, reply: Reply) -> bool:
        if len(reply.id or "") < _SHORTEST_UNIQUE_ID:
            return False
        if self._texts is None:
            self._texts = defaultdict(dict)
            for name, reply_id, text in self._store.exchanges.reply_ids():
                self._texts[name][reply_id] = hash(text)
        seen = self._texts[reply.model]
        # Some servers give every reply the same id.
        repeat = len(seen) > 1 and seen.get(reply.id or "") == hash(reply.text)
        seen[reply.id or ""] = hash(reply.text)
        return repeat


class Account:
    """Shared by the senders of one model, and by entries that differ only in label or limits.

    Attributes:
        open: Calls that are queued or in flight, by key.
        askings: The `ask`s in progress.
        unread_jobs: The uncollected batch jobs of earlier runs. The provider may never have got some.
        jobs: Those that it did get, by the keys in them.
        error: Why the model cannot be asked.
        stale_up_to: Its decisions up to this row of the store are asked afresh.
        unchecked_up_to: Those up to this row are reused, but must then be checked against fresh ones.
        reused_any: Whether a reply from an earlier run was handed out.
    """

    def __init__(self, settings: ModelSettings, store: Store, ledger: Ledger, keys: Keys) -> None:
        self.store = store
        self.ledger = ledger
        self.keys = keys
        self.open: dict[str, Call] = {}
        self.askings: set[Asking] = set()
        self.unread_jobs = store.exchanges.open_jobs(keys.identity)
        self.finding_jobs = asyncio.Lock()
        self.jobs: dict[str, Job] = {}
        self.error: Exception | None = None
        self.stale_up_to = self.unchecked_up_to = 0
        self._is_hosted = settings.abilities.hosted
        if self._is_hosted:
            long_ago = time.time() - _TRUSTED_SECONDS
            self.unchecked_up_to = store.exchanges.last_finished_id(keys.identity, or_before=long_ago)
        elif settings.abilities.changes_unseen and settings.version is None:
            self.stale_up_to = store.exchanges.last_finished_id(keys.identity)
        self.reused_any = False
        self._dearest: dict[bool, float] = {}
        self._seen = SeenReplies(store)
        self._cap: int | None = None

    def retire_earlier(self) -> None:
        """Stop reusing the replies of earlier runs, since the model has changed."""
        self.store.take_over()
        self.ledger.forget_reused(self.store.exchanges.retire(self.keys.identity, self.ledger.last_stored_id))

    def set_cap(self, tokens: int, cut: Collection[int]) -> None:
        """Note that the server reads only so many tokens, and set aside the stored replies that it cut."""
        self._cap = tokens
        self.store.take_over()
        self.store.exchanges.set_aside(cut, FailureKind.CUT, WHY_SET_ASIDE[FailureKind.CUT])
        self.ledger.forget_reused(cut)

    def estimate(self, settings: ModelSettings, request: Request, *, batch: bool) -> float:
        """Return the dollars to set aside for a call: the dearest so far, else the cost of its prompt."""
        if batch in self._dearest:
            return self._dearest[batch]
        if not self.ledger.options.needs_prices:
            return _guess_cost(settings, request, batch=batch)  # no trial call will have shown it
        cost = prices.cost(settings, Usage(input=prompt_length(request) // 4), batch=batch)
        if cost is None:
            raise ModelError(
                f"{settings.title}: its price is unknown, so --max-cost cannot be kept. Give the model a "
                "`price: {input: ..., output: ...}` in dollars a million tokens, or use --max-calls."
            )
        return cost

    def must_wait(self, settings: ModelSettings, call: Call, *, batch: bool, under_way: int) -> bool:
        """Return whether the calls under way must show their cost before this one can be judged to fit."""
        if not under_way:
            return False
        on_trial = self.ledger.options.needs_prices and batch not in self._dearest
        if on_trial and under_way >= (_TRIAL_JOB if batch else 1):
            return True
        return not self.ledger.affords_cost(self.estimate(settings, call.request, batch=batch))

    def admit(self, settings: ModelSettings, call: Call, *, batch: bool) -> bool:
        """Count a call as sent, unless it is beyond the budget."""
        estimate = self.estimate(settings, call.request, batch=batch)
        if self.ledger.affords(estimate):
            call.reserved = estimate
            self.ledger.reserve(estimate)
        return call.reserved is not None

    def charge_time_out(self, settings: ModelSettings, call: Call) -> None:
        """Hold a call that timed out against the budget, since the server may have finished it."""
        self.ledger.lost += self._dearest.get(False) or _guess_cost(settings, call.request, batch=False)

    def fail(self, error: Exception) -> None:
        self.error = self.error or error
        for asking in self.askings:
            asking.fail(self.error)

    def drop(self, call: Call) -> None:
        """Close a call without an answer: the budget did not reach it, or nobody wants it now."""
        self.open.pop(call.key, None)
        self.ledger.settle(call.reserved or 0.0, 0.0)
        call.finish(None)

    def settle(
        self, settings: ModelSettings, call: Call, answer: Reply | Failure, *, seconds: float | None
    ) -> None:
        """Store a call's answer and hand it to those who wait. `seconds` is None in a batch job."""
        reply, failure = (answer, None) if isinstance(answer, Reply) else (None, answer)
        cost: float | None = 0.0
        if reply:
            cost = self._price(settings, call.request, reply, batch=seconds is None)
            if self._is_hosted and (why := self._why_set_aside(settings, call.request, reply)):
                failure = Failure(call.key, why, WHY_SET_ASIDE[why])
        if reply or self.stale_up_to:  # any answer may replace one that the earlier run rests on
            self.store.take_over()
        self.store.exchanges.add_request(call.key, self.keys, call.request)
        self.store.exchanges.add_answer(
            call.key,
            run=self.store.run,
            identity=self.keys.identity,
            reply=reply,
            failure=failure,
            seconds=seconds,
            cost=cost,
            prompt_length=prompt_length(call.request),
        )
        self.ledger.settle(call.reserved or 0.0, cost)
        self.ledger.failed += failure is not None
        self.open.pop(call.key, None)
        call.finish(failure or reply)
        if cost is None and self.ledger.options.needs_prices:
            problem = "a reply gave no token counts that can be right, so --max-cost cannot be kept"
            self.fail(ModelError(f"{settings.title}: {problem}. Use --max-calls."))

    def _why_set_aside(self, settings: ModelSettings, request: Request, reply: Reply) -> FailureKind | None:
        if self._seen.is_repeat(reply) or reply.cached:
            return FailureKind.CACHED
        if reply.fell_back and not settings.may_answer_as(reply.model or ""):
            return FailureKind.FELL_BACK
        at_cap = self._cap and reply.usage and reply.usage.input >= NEAR_THE_CAP * self._cap
        return FailureKind.CUT if at_cap or was_cut(request, reply.usage) else None

    def _price(self, settings: ModelSettings, request: Request, reply: Reply, *, batch: bool) -> float | None:
        # A reply that ran out of tokens may come as an error, with no counts, and yet be charged.
        ran_out = reply.usage is None and reply.outcome is StopReason.TRUNCATED
        if ran_out and prices.cost(settings, Usage()) is not None:
            return self._dearest.get(batch) or _guess_cost(settings, request, batch=batch)
        # A prompt that a filter turned away has no counts and no charge.
        turned_away = reply.usage is None and reply.outcome is StopReason.FILTERED
        usage = Usage() if turned_away else reply.usage if is_believable(request, reply) else None
        cost = prices.cost(settings, usage, batch=batch, tier=reply.tier)
        if cost is not None and not turned_away:
            self._dearest[batch] = max(cost, self._dearest.get(batch, 0.0))
        return cost


def _guess_cost(settings: ModelSettings, request: Request, *, batch: bool) -> float:
    usage = Usage(prompt_length(request) // 4, _UNSEEN_REPLY_TOKENS)
    return prices.cost(settings, usage, batch=batch) or 0.0
