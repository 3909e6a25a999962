"""How one invocation may spend money, and what it has sent, reused and spent."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from samefacts.errors import InputError, Problem

DEFAULT_MAX_COST = 50.0


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Choices that change no result. Limits count this invocation, so the same command continues.

    Attributes:
        max_cost: The most dollars to spend. None sets a default, which calls of unknown cost escape.
        max_calls: The most questions to send. Retries and stored replies do not count.
        batch: Use the provider's half-price batch API.
        scheduler: The address of a Dask scheduler whose workers call the models.
    """

    max_cost: float | None = None
    max_calls: int | None = None
    batch: bool = False
    scheduler: str | None = None

    def __post_init__(self) -> None:
        for flag, limit in (("--max-cost", self.max_cost), ("--max-calls", self.max_calls)):
            if limit is not None and not limit >= 0:
                raise InputError(Problem(f"{flag} must be zero or more, not {limit}."))
        if self.batch and self.scheduler:
            raise InputError(Problem("--batch and --scheduler cannot be used together."))

    @property
    def cost_limit(self) -> float:
        return DEFAULT_MAX_COST if self.max_cost is None else self.max_cost

    @property
    def needs_prices(self) -> bool:
        """Whether the user set a limit, which cannot be kept without knowing each call's cost."""
        return self.max_cost is not None and math.isfinite(self.max_cost)


@dataclass(frozen=True, slots=True)
class CallTally:
    """Distinct questions in this invocation. `failed` is the part of `sent` that brought no reply."""

    sent: int = 0
    reused: int = 0
    failed: int = 0


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 else f"${amount:.4f}"


class Ledger:
    """Running totals.

    Attributes:
        spent: Dollars, over the replies that could be priced.
        unpriced: How many replies could not.
        lost: Dollars that calls which timed out may have cost.
        possible: Items beyond those `expected` that later rounds may ask.
        done: Items answered, counting each asker of a shared question.
    """

    def __init__(self, options: RunOptions, last_stored_id: int) -> None:
        self.options = options
        self.last_stored_id = last_stored_id
        self.sent = self.failed = self.collected = self.unpriced = 0
        self.done = self.expected = self.possible = 0
        self.spent = self.lost = 0.0
        self._reserved = 0.0
        self._reused = bytearray(last_stored_id + 1)  # a flag for each row stored by earlier runs

    @property
    def calls(self) -> CallTally:
        return CallTally(self.sent, self._reused.count(1) + self.collected, self.failed)

    def count_done(self) -> None:
        self.done += 1

    def count_reused(self, row_id: int) -> None:
        if row_id <= self.last_stored_id:
            self._reused[row_id] = 1

    def forget_reused(self, row_ids: Iterable[int]) -> None:
        for row_id in row_ids:
            if row_id <= self.last_stored_id:
                self._reused[row_id] = 0

    def affords(self, estimate: float) -> bool:
        """Return whether one more call, of about this cost, stays within the limits."""
        if self.options.max_calls is not None and self.sent >= self.options.max_calls:
            return False
        return self.affords_cost(estimate)

    def affords_cost(self, estimate: float) -> bool:
        return self.spent + self.lost + self._reserved + estimate <= self.options.cost_limit

    @property
    def overdrawn(self) -> bool:
        """Whether calls that timed out have left too little to try the open ones again."""
        return bool(self.lost) and not self.affords_cost(0.0)

    def reserve(self, estimate: float) -> None:
        self.sent += 1
        self._reserved += estimate

    def settle(self, estimate: float, cost: float | None) -> None:
        self._reserved = max(0.0, self._reserved - estimate)
        if cost is None:
            self.unpriced += 1
        else:
            self.spent += cost

    def describe_limit(self) -> str:
        if self.options.max_calls is not None and self.sent >= self.options.max_calls:
            return f"Stopped at --max-calls {self.options.max_calls:,}. Run the same command to continue."
        lost = f" and perhaps {dollars(self.lost)} on calls that timed out" if self.lost else ""
        default = ", which is the default" if self.options.max_cost is None else ""
        return (
            f"Stopped at {dollars(self.spent)}{lost}, since another call might pass --max-cost "
            f"{self.options.cost_limit:g}{default}. Run the same command to continue."
        )
