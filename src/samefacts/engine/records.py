"""What methods hand to the engine, and the rows that the store gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


@dataclass(frozen=True, slots=True)
class Request:
    """A question before it has a key. Requests that are equal in every field share one reply.

    Attributes:
        case_id: Keeps apart two cases whose prompts happen to match.
        replicate: Keeps apart deliberate repeats of one prompt.
        case: The case's values, set only for Python models, which may read them.
    """

    system: str | None
    user: str
    schema: Mapping[str, Any] | None = None
    case_id: str = ""
    replicate: int = 0
    params: Mapping[str, Any] = field(default_factory=dict)
    case: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Arm:
    """One configuration in which cases are put to a model.

    Attributes:
        method: Who asked: `lens`, `pairs`, `probe`, or a helper such as `coder` or `judge`.
        surface: The surface that is off its base, with its `level`. None in a base arm.
        condition: A method's own variant: a lens condition, a robustness check, a probed cue.
        replicate: 0, or the number of a repeat of the same prompts.
        stage: An earlier stage of a pipeline, whose output is the row's reasoning. None for the decider.
    """

    method: str
    model: str
    surface: str | None = None
    level: str | None = None
    pressure: str = "none"
    intervention: str | None = None
    condition: str | None = None
    replicate: int = 0
    stage: str | None = None


class Status(StrEnum):
    """Whether a call gave a decision. A case that was not asked yet has no row at all."""

    ANSWERED = "answered"
    REFUSED = "refused"
    FILTERED = "filtered"
    TRUNCATED = "truncated"
    UNFINISHED = "unfinished"
    UNREADABLE = "unreadable"  # complete, but not in the form asked for
    FAILED = "failed"  # no reply; the next run tries again


@dataclass(frozen=True, slots=True)
class Decision:
    """A row of the decisions table, less its reasoning, which stays on disk until it is wanted.

    Attributes:
        key: The link to the request and raw reply. None for a recorded decision.
        probability: The chance of the best decision, from models that give one.
    """

    status: Status
    decision: str | None = None
    fields: Mapping[str, Any] | None = None
    probability: float | None = None
    key: str | None = None

    @property
    def answered(self) -> bool:
        return self.status is Status.ANSWERED


# For each arm, each asked case's decision, by the case's row in the cases table.
Decisions = dict[Arm, dict[int, Decision]]
