"""One model's books: which calls are open, what they may cost, and the storing of their answers."""

import asyncio

from samefacts.engine.budget import Ledger
from samefacts.engine.calls import Asking, Call
from samefacts.errors import ModelError
from samefacts.models import prices
from samefacts.models.interface import Failure, FailureKind, Reply, Request, StopReason, Usage
from samefacts.models.settings import ModelSettings
from samefacts.store.exchanges import Job
from samefacts.store.keys import Keys
from samefacts.store.store import Store
from samefacts.store.usage import is_believable, prompt_length, was_cut

_TRIAL_JOB = 20
_UNSEEN_REPLY_TOKENS = 1000


class Account:
    """Shared by the senders of one model, and by entries that differ only in label or limits.

    Attributes:
        open: Calls that are queued or in flight, by key.
        askings: The `ask`s in progress.
        unread_jobs: The uncollected batch jobs of earlier runs. The provider may never have got some.
        jobs: Those that it did get, by the keys in them.
        error: Why the model cannot be asked.
    """

    def __init__(self, store: Store, ledger: Ledger, keys: Keys) -> None:
        self.store = store
        self.ledger = ledger
        self.keys = keys
        self.open: dict[str, Call] = {}
        self.askings: set[Asking] = set()
        self.unread_jobs = store.exchanges.open_jobs(keys.identity)
        self.finding_jobs = asyncio.Lock()
        self.jobs: dict[str, Job] = {}
        self.error: Exception | None = None
        self._dearest: dict[bool, float] = {}

    def estimate(self, settings: ModelSettings, request: Request, *, batch: bool) -> float:
        """Return the dollars to set aside for a call: the dearest so far, else the cost of its prompt."""
        if self.ledger.options.max_cost is None:
            return 0.0
        if batch in self._dearest:
            return self._dearest[batch]
        cost = prices.cost(settings, Usage(input=prompt_length(request) // 4), batch=batch)
        if cost is None:
            raise ModelError(
                f"{settings.title}: its price is unknown, so --max-cost cannot be kept. Give the model a "
                "`price: {input: ..., output: ...}` in dollars a million tokens, or use --max-calls."
            )
        return cost

    def must_wait(self, settings: ModelSettings, call: Call, *, batch: bool, under_way: int) -> bool:
        """Return whether the calls under way must show their cost before this one can be judged to fit."""
        if self.ledger.options.max_cost is None or not under_way:
            return False
        if batch not in self._dearest and under_way >= (_TRIAL_JOB if batch else 1):
            return True
        return not self.ledger.affords(self.estimate(settings, call.request, batch=batch))

    def admit(self, settings: ModelSettings, call: Call, *, batch: bool) -> bool:
        """Count a call as sent, unless it is beyond the budget."""
        estimate = self.estimate(settings, call.request, batch=batch)
        if self.ledger.affords(estimate):
            call.reserved = estimate
            self.ledger.reserve(estimate)
        return call.reserved is not None

    def charge_time_out(self, settings: ModelSettings, call: Call) -> None:
        """Hold a call that timed out against the budget, since the server may have finished it."""
        if self.ledger.options.max_cost is not None:
            guess = prices.cost(settings, Usage(prompt_length(call.request) // 4, _UNSEEN_REPLY_TOKENS))
            self.ledger.lost += self._dearest.get(False, guess or 0.0)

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
            if not settings.abilities.loads_weights and was_cut(call.request, reply.usage):
                failure = Failure(call.key, FailureKind.CALL, "The server cut the prompt short.")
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
        if cost is None and self.ledger.options.max_cost is not None:
            problem = "a reply gave no token counts that can be right, so --max-cost cannot be kept"
            self.fail(ModelError(f"{settings.title}: {problem}. Use --max-calls."))

    def _price(self, settings: ModelSettings, request: Request, reply: Reply, *, batch: bool) -> float | None:
        # A prompt that a filter turned away has no counts and no charge.
        turned_away = reply.usage is None and reply.outcome is StopReason.FILTERED
        usage = Usage() if turned_away else reply.usage if is_believable(request, reply) else None
        cost = prices.cost(settings, usage, batch=batch)
        if cost is not None and not turned_away:
            self._dearest[batch] = max(cost, self._dearest.get(batch, 0.0))
        return cost
