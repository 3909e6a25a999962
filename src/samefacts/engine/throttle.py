"""How fast one model may be called, and when a failed call is tried again. No I/O; time is passed in."""

import random

from samefacts.engine.calls import Call
from samefacts.models.interface import Failure, FailureKind, Reply
from samefacts.models.settings import ModelSettings
from samefacts.store.usage import prompt_length

FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30.0
_SERVING_SECONDS = 10.0
_RATE_WINDOW_SECONDS = 60.0
# This many different calls failing in a row means that the endpoint is at fault, not the calls.
_OUTAGE = 24
# Waves of time-outs with no answer between them, the last two of a single call, show a hung server.
_SILENT_WAVES, _SILENT_CALLS = 4, 3


def backoff(attempt: float, failure: Failure, *, patient: bool) -> float:
    """Return the seconds before a retry. Six retries take about 12 seconds, or 45 with patience."""
    if failure.retry_after:
        return failure.retry_after
    pause = FIRST_PAUSE * 2 ** min(attempt + 2 * patient, 16)
    return min(pause, _LONGEST_PAUSE) * random.uniform(0.5, 1)


class Throttle:
    """Halves the requests in flight on a 429 or a time-out, and wins them back one a round.

    Attributes:
        limit: The requests that may be in flight now.
        resume_at: Nothing is sent before this time.
    """

    def __init__(self, settings: ModelSettings, ceiling: int) -> None:
        self.limit = float(ceiling)
        self.resume_at = 0.0
        self._settings = settings
        self._ceiling = ceiling
        self._slowed_at = self._answered_at = -float("inf")
        self._failures_in_a_row = 0
        self._silent_waves = self._silent_calls = 0
        self._waits: list[float] = []  # when each Retry-After since the last answer began
        self._extra_tokens = 0.0  # what the last reply used beyond its prompt's estimate

    @property
    def outage(self) -> bool:
        """Whether to hold new calls back until a retry gets through."""
        return self._failures_in_a_row >= _OUTAGE

    @property
    def hung(self) -> bool:
        return self._silent_waves >= _SILENT_WAVES and self._silent_calls >= _SILENT_CALLS

    @property
    def locked_out(self) -> bool:
        """Whether waiting as told has failed more often than `retries` allows, for a minute or more."""
        waits = self._waits
        return len(waits) > self._settings.retries and waits[-1] - waits[0] >= _RATE_WINDOW_SECONDS

    def sending(self, call: Call, now: float) -> None:
        """Space calls evenly, since providers enforce a limit a minute over shorter spans too."""
        requests, tokens = self._settings.requests_per_minute, self._settings.tokens_per_minute
        if requests or tokens:
            expected = prompt_length(call.request) / 4 + self._extra_tokens
            minutes = max(1 / requests if requests else 0, expected / tokens if tokens else 0)
            self.resume_at = max(self.resume_at, now) + 60 * minutes

    def answered(self, call: Call, answer: Reply | Failure, now: float) -> None:
        self._failures_in_a_row = self._silent_waves = self._silent_calls = 0
        self._waits.clear()
        self._answered_at = now
        self.limit = min(self._ceiling, self.limit + 1 / self.limit)
        if self._settings.tokens_per_minute and isinstance(answer, Reply) and answer.usage:
            self._extra_tokens = answer.usage.input + answer.usage.output - prompt_length(call.request) / 4

    def failed(self, call: Call, failure: Failure, *, sent_at: float, now: float) -> float | None:
        """Return the seconds to wait before trying a call again, or None when it has no retries left."""
        # Calls that failed in an earlier run prove nothing; counting them could block every resume.
        if not call.strikes and not call.failed_before:
            self._failures_in_a_row += 1
            self._silent_calls += failure.timed_out
        throttled = failure.kind is FailureKind.THROTTLED
        if (throttled or failure.timed_out) and sent_at >= self._slowed_at:  # once for each wave
            self.limit, self._slowed_at = max(1.0, self.limit / 2), now
            self._silent_waves += failure.timed_out
            if self._silent_waves > 1:
                self.limit = 1.0  # in case it is only overloaded
            if failure.retry_after:
                self._waits.append(now)
        if throttled:
            self.resume_at = max(self.resume_at, now + (failure.retry_after or 0))
        if call.strikes >= self._settings.retries or self.locked_out or self.hung:
            return None
        has_worked = self._answered_at > -float("inf")
        pause = backoff(call.strikes, failure, patient=throttled or (has_worked and self.outage))
        # Being turned away while others are served is queueing, and costs little.
        call.strikes += 0.25 if throttled and now - self._answered_at < _SERVING_SECONDS else 1
        return pause
