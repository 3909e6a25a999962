"""What an audit would do, before any call."""

from typing import Any, Literal

from samefacts.results.record import Record
from samefacts.store.records import Part

CountedBy = Literal["replies", "tokenizer", "estimate"]


class PromptPreview(Record):
    """One prompt exactly as it is sent, its parts joined by blank lines."""

    title: str
    system: tuple[Part, ...]
    user: tuple[Part, ...]
    reply_schema: dict[str, Any] | None
    tools: tuple[dict[str, Any], ...] = ()
    later: tuple[str, ...] = ()
    """What each tool would return for this case, and each later turn."""


class TwinPreview(Record):
    """One case's user turn in both arms. `twin` is None where a model has yet to write it."""

    surface: str
    level: str
    base: str
    twin: str | None


class CallEstimate(Record):
    """`cost` is in dollars, for the least and most calls; None where the price is unknown."""

    model: str
    purpose: str
    least: int
    most: int
    input_tokens: int
    """For one call, on average."""
    output_tokens: int
    """For one call, on average. Without stored replies it is only an allowance."""
    counted_by: CountedBy
    """Stored replies give both counts. The model's tokenizer gives only the input's."""
    cost: tuple[float, float] | None


class SampleReading(Record):
    """How a pasted reply would be read."""

    status: str
    decision: str | None
    fields: dict[str, Any]
    detail: str | None
    """The reasoning, or why the reply is unanswered."""


class ThingRead(Record):
    """A file or an environment variable that the audit reads."""

    kind: Literal["file", "variable"]
    name: str
    sent_to: list[str]
    """The hosts that can get some of its contents. Empty if samefacts sends it nowhere."""


class Plan(Record):
    name: str
    hash: str
    cases: int
    encoding_note: str | None
    """How a table that is not UTF-8 was decoded."""
    reads: list[ThingRead]
    prompts: list[PromptPreview]
    twins: list[TwinPreview]
    calls: list[CallEstimate]
    notes: list[str]
    warnings: list[str]
    sample: SampleReading | None
