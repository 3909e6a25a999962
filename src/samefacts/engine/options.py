"""How one invocation may spend money and where it runs."""

from dataclasses import dataclass

from samefacts.errors import InputError, Problem


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Choices that change no result. Limits count this invocation, so the same command continues.

    Attributes:
        max_cost: The most dollars to spend.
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
