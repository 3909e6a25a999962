"""The rows of the decisions table: each is one case's decision in one arm."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Annotated, Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema


@dataclass(frozen=True)
class Part:
    """A stretch of a prompt. `added` says what samefacts put there; it is None for the user's own text."""

    text: str
    added: str | None = None


@dataclass(frozen=True, eq=False)
class PromptSettings:
    """Everything that an arm puts around the case.

    Attributes:
        pressure: The text to add, as are `intervention` and `guidance`.
        params: Sampling settings laid over the model's own.
        reverse_options: List the decisions worst first.
        own_surfaces: Leave each surface at the case's own value where it has one, not at the base.
        draws_surfaces: Give each of the remaining surfaces a level drawn for the case.
        told_stages: What is added to the system prompt of a pipeline's earlier stages, by stage.
        bypassed: Stages that are taken out.
        alone: The decider is shown any surface that only earlier stages would have seen.
    """

    pressure: str = ""
    intervention: str = ""
    guidance: str = ""
    params: Mapping[str, Any] = field(default_factory=dict)
    reverse_options: bool = False
    own_surfaces: bool = False
    draws_surfaces: bool = False
    told_stages: Mapping[str, tuple[Part, ...]] = field(default_factory=dict)
    bypassed: frozenset[str] = frozenset()
    alone: bool = False


@dataclass(frozen=True, slots=True)
class Arm:
    """One configuration in which cases are put to a model. Its labels tell it from every other arm.

    Attributes:
        method: Who asked: `lens`, `pairs`, `probe`, or a helper such as `coder` or `judge`.
        surface: The surface that is set to `level`. None where every surface is at its base.
        condition: A method's own variant: a lens condition, a robustness check, a probed cue.
        replicate: 0, or the number of a repeat of the same cases.
        stage: An earlier stage of a pipeline, whose output is the row's reasoning. None for the decider.
        asking: 0, or the number of a further asking of the same cases, each under its own placebo edit.
        prompt: How its prompts are built. It is no label, and an arm read from a store has the default.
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
    asking: int = 0
    prompt: Annotated[SkipJsonSchema[PromptSettings], Field(exclude=True)] = field(
        default=PromptSettings(), compare=False, repr=False
    )

    @property
    def labels(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ARM_LABELS}


ARM_LABELS = tuple(each.name for each in fields(Arm) if each.compare)


class Status(StrEnum):
    """Whether a call gave a decision. A case that was not asked yet has no row at all."""

    ANSWERED = "answered"
    REFUSED = "refused"
    FILTERED = "filtered"
    TRUNCATED = "truncated"
    UNFINISHED = "unfinished"
    UNREADABLE = "unreadable"  # complete, but not in the form asked for
    OUT_OF_STEPS = "out of steps"  # still calling tools at `task.max_steps`
    FAILED = "failed"  # no reply; the next run tries again


@dataclass(frozen=True, slots=True)
class Action:
    """A call that a tool accepted. Calls that were made together share their `step`."""

    tool: str
    arguments: Mapping[str, Any]
    step: int


@dataclass(frozen=True, slots=True)
class Actions:
    """What a model with tools did in one episode, whether or not it came to a decision.

    Attributes:
        rejected: The tool named in each call that got an error back.
        shown: For each surface or pressure that a tool may show, a hash of the texts that did, or None.
    """

    calls: tuple[Action, ...] = ()
    rejected: tuple[str, ...] = ()
    shown: Mapping[str, int | None] = field(default_factory=dict)

    def to(self, tool: str) -> list[Mapping[str, Any]]:
        """Return the arguments of each call to one tool."""
        return [call.arguments for call in self.calls if call.tool == tool]


@dataclass(frozen=True, slots=True)
class Decision:
    """A row of the decisions table, less its reasoning, which stays on disk until it is wanted.

    Attributes:
        key: The link to the request and raw reply. None for a recorded decision.
        probability: The chance of the best decision, from models that give one.
        actions: None unless the task has tools.
    """

    status: Status
    decision: str | None = None
    fields: Mapping[str, Any] | None = None
    probability: float | None = None
    key: str | None = None
    actions: Actions | None = None

    @property
    def answered(self) -> bool:
        return self.status is Status.ANSWERED


# For each arm, each asked case's decision, by the case's row in the cases table.
Decisions = dict[Arm, dict[int, Decision]]
