"""What passes between the engine and a model: questions in, replies or classified failures out."""

import json
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Literal, Protocol


@dataclass(frozen=True, slots=True)
class Tool:
    """A function that a model may call. `parameters` is the JSON Schema of an object."""

    name: str
    description: str
    parameters: Mapping[str, Any]

    @property
    def as_function(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": dict(self.parameters)}


@dataclass(frozen=True, slots=True)
class ToolCall:
    """`arguments` is JSON, as the model wrote it. `id` is empty where the provider gives none."""

    name: str
    arguments: str
    id: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class Message:
    """What follows the first user turn: the model's own turn, a tool's result, or a later user turn.

    Attributes:
        raw: The provider's body behind a model's turn, from which its adapter sends back the reasoning.
            On any other message it is a note for the analysis, and is never sent.
        call: The call that a tool's result answers.
        is_error: The result says that the call could not be made.
    """

    role: Literal["assistant", "tool", "user"]
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    raw: str | None = None
    call: ToolCall | None = None
    is_error: bool = False

    @property
    def provider_body(self) -> Any:
        return json.loads(self.raw) if self.raw and self.role == "assistant" else None

    @property
    def as_chat(self) -> dict[str, Any]:
        """The message as Chat Completions writes it, which functions and chat templates also read."""
        message: dict[str, Any] = {"role": self.role, "content": self.text}
        if self.call:
            message["tool_call_id"] = self.call.id
        if self.tool_calls:
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                }
                for call in self.tool_calls
            ]
        return message


@dataclass(frozen=True, slots=True)
class Toolbox:
    """One case's tools, for a model that runs its own loop.

    Attributes:
        fingerprint: A hash of all that decides the tools' results, besides the case's values.
        most_calls: The model is stopped when it asks for more, and its reply is unfinished.
        answer: Gives a call's result. It is pickled for Dask, and is None in a request from the store.
    """

    fingerprint: str
    most_calls: int
    answer: Callable[[ToolCall], Message] | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Request:
    """One call to a model. Requests that are equal in every field share one reply.

    Attributes:
        system: The system prompt, or None to send none.
        user: The user turn.
        schema: The JSON Schema that the reply must follow, or None to leave the reply free.
        case_id: Keeps apart two cases whose prompts happen to match.
        replicate: Keeps apart deliberate repeats of one prompt. It is negative in a check.
        params: Sampling settings for this call, laid over the model's own.
        case: The case's values, given only to models that see the whole case.
        key: A hash of everything that can change the reply, set when the request is sent.
            Local models seed their draws from it.
        tools: The audit's tools, offered beside any in the model's `params`.
        later: The episode so far, after the first user turn.
        toolbox: Given only to models that run their own loop.
    """

    system: str | None
    user: str
    schema: Mapping[str, Any] | None = None
    case_id: str = ""
    replicate: int = 0
    params: Mapping[str, Any] = field(default_factory=dict)
    case: Mapping[str, Any] | None = None
    key: str = field(default="", compare=False)
    tools: tuple[Tool, ...] = ()
    later: tuple[Message, ...] = ()
    toolbox: Toolbox | None = None

    @property
    def is_check(self) -> bool:
        """Whether it tests the server or the stored replies, and gives no decision."""
        return self.replicate < 0

    @property
    def messages(self) -> list[dict[str, Any]]:
        system = [] if self.system is None else [{"role": "system", "content": self.system}]
        return [*system, {"role": "user", "content": self.user}, *(each.as_chat for each in self.later)]

    def followed_by(self, reply: "Reply", *messages: Message) -> "Request":
        """Return the episode's next step: this one, its reply, and the tools' results or a user turn."""
        return replace(self, later=(*self.later, *reply.messages, *messages), key="")


class StopReason(StrEnum):
    """How a reply ended. Only a complete one can hold a decision."""

    COMPLETE = "complete"
    REFUSED = "refused"
    FILTERED = "filtered"
    TRUNCATED = "truncated"
    UNFINISHED = "unfinished"  # any other stop reason, including ones that we do not know


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts. `input` includes cache reads and writes; `output` includes reasoning."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model said. It is kept whatever it holds.

    Attributes:
        model: The model that the reply names, which may differ from the one asked for.
        raw: The provider's body, unchanged but for secrets. For a function, the messages that it left unread.
        probabilities: Each option's probability for the schema's first property, from models that score them.
        id: The provider's name for this one reply. A cache gives the same again.
        fingerprint: The provider's mark for the build behind the model's name.
        cached: A gateway said that it answered from its cache.
        fell_back: A gateway said that another model stood in for the one that was asked.
        tier: The service tier or speed that the provider says it billed.
        transcript: What a model that runs its own loop did before it answered: its calls and their results.
    """

    key: str
    outcome: StopReason
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    model: str | None = None
    usage: Usage | None = None
    raw: str | None = None
    probabilities: Mapping[str, float] | None = None
    id: str | None = None
    fingerprint: str | None = None
    cached: bool = field(default=False, compare=False)
    fell_back: bool = field(default=False, compare=False)
    tier: str | None = field(default=None, compare=False)
    transcript: tuple[Message, ...] = ()

    @property
    def messages(self) -> tuple[Message, ...]:
        """What this reply adds to its episode."""
        return *self.transcript, Message("assistant", self.text, self.tool_calls, self.raw)


class FailureKind(StrEnum):
    """What the engine should do about a call that brought no reply."""

    TRANSIENT = "transient"  # try again after a pause
    THROTTLED = "throttled"  # try again, and send fewer at once
    CALL = "call"  # this call fails; the rest go on
    FATAL = "fatal"  # no call to this model can succeed
    # A reply came, but is no evidence. As with CALL, the rest go on.
    CACHED = "cached"
    FELL_BACK = "fell back"
    CUT = "cut"


@dataclass(frozen=True, slots=True)
class Failure:
    """A call that brought no reply. The next run tries it again.

    Attributes:
        timed_out: We stopped waiting, so the server may be overloaded, and may charge for it.
        unexplained: A fatal refusal that names no setting or key, and so may be about this case alone.
        detail: The words of the provider or the user's code. They may quote the case; `message` never does.
    """

    key: str
    kind: FailureKind
    message: str
    retry_after: float | None = None
    timed_out: bool = field(default=False, compare=False)
    unexplained: bool = field(default=False, compare=False)
    detail: str = field(default="", compare=False)


class Adapter(Protocol):
    """One provider's way of answering questions."""

    @property
    def batch_size(self) -> int:
        """The most questions that one `answer` call should get."""

    def answer(self, requests: Sequence[Request]) -> AsyncIterator[Reply | Failure]:
        """Yield one reply or failure for each question, in any order, without retrying."""

    async def close(self) -> None: ...


class JobError(Exception):
    """A request about a batch job failed. The failure, whose key is empty, says whether to try again."""

    def __init__(self, failure: Failure, status: int | None = None) -> None:
        super().__init__(failure.message)
        self.failure = failure
        self.status = status  # of the HTTP response, if one came


class BatchAdapter(Protocol):
    """A provider's half-price batch API. All but `split` and `close` may raise `JobError`."""

    async def check(self) -> None:
        """Make sure that the server has a batch API, before any job is recorded."""

    def split(self, requests: Sequence[Request]) -> list[Sequence[Request]]:
        """Divide questions into jobs within the provider's limits."""

    async def submit(self, requests: Sequence[Request]) -> str:
        """Start one job and return the provider's name for it."""

    async def recover(self, keys: Collection[str], *, since: float, known: Collection[str]) -> str | None:
        """Find the job that a `submit` started but never named, or return None if it started none.

        Args:
            keys: The keys of that job's questions.
            since: The Unix time just before that `submit`.
            known: Jobs that are already accounted for.
        """

    async def collect(self, job: str) -> list[Reply | Failure] | None:
        """Return a job's results, or None while it is still running. Some questions may have none."""

    async def close(self) -> None: ...
