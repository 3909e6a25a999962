"""What a model is asked to reply, and the decision that its reply comes to."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from samefacts.audit.replies.readers import Readers
from samefacts.audit.replies.text import (
    REFUSES,
    labelled,
    other_decisions,
    parse_json,
    refuses,
    split_json,
    without_thinking,
)
from samefacts.audit.replies.values import Written, loose_name, read_value, read_values
from samefacts.audit.rules.filters import UnreadableError
from samefacts.audit.rules.language import Expression
from samefacts.audit.schema.fields import FieldType, in_words, json_schema, object_schema
from samefacts.audit.schema.score import SCORE, Score
from samefacts.audit.schema.slate import Slate
from samefacts.models.interface import Failure, Reply, StopReason, ToolCall
from samefacts.store.records import Decision, Status


@dataclass(frozen=True)
class ReplyForm:
    """What is asked of a model: for the audited one, from `task`; for a coder or judge, by its method.

    Attributes:
        decisions: The options, best first. The model sees them so, unless `worst_first`.
        nullable: Whether the schema lets a field be null.
        verbatim: The reply is the system's own, so no schema is sent.
        readers: Expressions that find each part in such a reply.
        score: Makes its field one that every reply must give, inside its range.
        slate: Makes its field a ranking of all its candidates, or a choice of one.
        exact: The schema may use any keyword, as a local model's can.
        after_tools: The reply comes once the model has finished calling tools.
    """

    decisions: tuple[str, ...] = ()
    fields: Mapping[str, FieldType] = field(default_factory=dict)
    reasoning: bool = True
    nullable: bool = False
    verbatim: bool = False
    readers: Mapping[str, Expression] = field(default_factory=dict)
    worst_first: bool = False
    score: Score | None = None
    slate: Slate | None = None
    exact: bool = False
    after_tools: bool = False

    @property
    def is_free(self) -> bool:
        """Whether nothing is read from the reply, since only what the model did is judged."""
        return self.after_tools and not (self.decisions or self.fields)

    @cached_property
    def reads_calls(self) -> bool:
        return any("tool" in reader.names for reader in self.readers.values())

    def reads_call(self, name: str) -> bool:
        """Return whether a call to this tool may be the answer itself."""
        named = {tool for reader in self.readers.values() for tool in reader.parts_of("tool")}
        return name in named if named else self.reads_calls

    @property
    def _options(self) -> list[str]:
        return list(self.decisions[::-1] if self.worst_first else self.decisions)

    @cached_property
    def schema(self) -> dict[str, Any] | None:
        if self.verbatim or self.is_free:
            return None
        properties = {"decision": json_schema(self._options)} if self.decisions else {}
        if self.reasoning:
            properties["reasoning"] = json_schema("text")
        for name, kind in self.fields.items():
            schema, may_be_null = json_schema(kind), self.nullable and not (self.score and name == SCORE)
            properties[name] = {"anyOf": [schema, {"type": "null"}]} if may_be_null else schema
        if self.slate and self.exact:
            properties[self.slate.answer] = self.slate.exact_schema
        return object_schema(properties)

    @cached_property
    def instruction(self) -> str:
        if self.is_free:
            return ""
        lead = "When you need no more tools, reply" if self.after_tools else "Reply"
        lines = [f"{lead} with one JSON object and nothing else. Its keys:"]
        if self.decisions:
            lines.append(f'- "decision": {in_words(self._options)}')
        if self.reasoning:
            lines.append('- "reasoning": a short explanation, in one or two sentences')
        or_null = ", or null where it does not apply" if self.nullable else ""
        wanted = {name: in_words(kind) + or_null for name, kind in self.fields.items()}
        if self.score:
            wanted[SCORE] = f"{in_words(self.fields[SCORE])} {self.score.words}"
        if self.slate:
            wanted[self.slate.answer] = self.slate.words
        lines += [f'- "{name}": {words}' for name, words in wanted.items()]
        return "\n".join(lines)

    def only(self, parts: Collection[str]) -> "ReplyForm":
        """Return the form with just the decision and these parts, for models that pay for each token."""
        fields = {
            name: kind
            for name, kind in self.fields.items()
            if name in parts or (self.score and name == SCORE)
        }
        return replace(self, fields=fields, reasoning=self.reasoning and "reasoning" in parts, exact=True)

    def read(self, answer: Reply | Failure) -> tuple[Decision, str | None]:
        """Return the decision and its reasoning. For anything else, return its status and the cause."""
        if isinstance(answer, Failure):
            return Decision(Status.FAILED, key=answer.key), answer.message
        if answer.outcome is not StopReason.COMPLETE:
            return Decision(Status(answer.outcome.value), key=answer.key), None
        text, prose = without_thinking(answer.text), ""
        if self.is_free:
            return Decision(Status.ANSWERED, key=answer.key), text or None
        try:
            if not (text.strip() or answer.tool_calls):
                raise UnreadableError("the reply is empty" + " but for its thinking" * (text != answer.text))
            if self.readers and not answer.probabilities:  # a model that scores the options uses our form
                written: Written = self._readers.read(text, answer.tool_calls).items()
            elif isinstance(body := parse_json(text), dict):
                written = body.items()
            else:
                objects, prose = split_json(text)
                written = self._among_prose(objects, prose)
        except UnreadableError as error:
            return Decision(Status.UNREADABLE, key=answer.key), str(error)
        best = (
            answer.probabilities.get(self.decisions[0]) if answer.probabilities and self.decisions else None
        )
        row, detail = self._decision(written, answer.key, best)
        if prose and row.answered and refuses(prose, row.decision):
            return Decision(Status.UNREADABLE, key=answer.key), REFUSES
        return row, detail

    def read_parts(self, parts: Mapping[str, Any]) -> tuple[Decision, str | None]:
        """Like `read`, for a reply already split into its decision, reasoning and fields."""
        return self._decision(parts.items())

    @cached_property
    def _kinds(self) -> Mapping[str, FieldType]:
        return {"decision": list(self.decisions), **self.fields} if self.decisions else self.fields

    @cached_property
    def _readers(self) -> Readers:
        return Readers(self.readers, self.decisions)

    def _among_prose(self, objects: list[dict[str, Any]], prose: str) -> Written:
        """Return every answer that the reply gives, so that two that differ are seen to."""
        names = {*map(loose_name, self._kinds)}
        answers = [each for each in objects if names & {*map(loose_name, each)}]
        written = [pair for each in answers for pair in each.items()] or [*labelled(prose, self._kinds)]
        if self.decisions and any(loose_name(name) == "decision" for name, _ in written):
            written.extend(("decision", each) for each in other_decisions(prose, self.decisions))
        if written:
            return [*written, ("reasoning", prose.strip() or None)]
        with suppress(UnreadableError):
            if self.decisions and not objects:
                return [("decision", read_value(list(self.decisions), prose))]
            if self.score and not objects:
                return [(SCORE, read_value("number", prose))]
        raise UnreadableError("the reply is not one JSON object, and no line of it gives the answer")

    def _check(self, values: Mapping[str, Any]) -> None:
        if self.slate and not self.slate.is_valid(values):
            answer = self.slate.answer
            raise UnreadableError(f"{answer}: {values[answer]} is not {self.slate.words}")
        if self.score and values[SCORE] is None:
            raise UnreadableError("score: the reply gives none")
        if self.score and not self.score.range[0] <= values[SCORE] <= self.score.range[1]:
            raise UnreadableError(f"score: {values[SCORE]:g} is not {self.score.words}")

    def _decision(
        self, written: Written, key: str | None = None, probability: float | None = None
    ) -> tuple[Decision, str | None]:
        try:
            values = read_values(self._kinds, written, nullable=self.nullable)
            self._check(values)
        except UnreadableError as error:
            return Decision(Status.UNREADABLE, key=key), str(error)
        reasoning = next((value for name, value in written if name.casefold() == "reasoning"), None)
        row = Decision(Status.ANSWERED, values.pop("decision", None), values or None, probability, key)
        return row, None if reasoning is None else str(reasoning)


def reply_from_sample(sample: str) -> Reply:
    """Take a reply's text, or a Chat Completions or Messages body or message, which may hold tool calls."""
    body = parse_json(sample)
    match body:
        case {"choices": [{"message": message}, *_]}:
            body = message
    match body:
        case {"role": "assistant", "content": list(blocks)}:
            text = "".join(block.get("text", "") for block in blocks if isinstance(block, dict))
            return Reply("", StopReason.COMPLETE, text, _tool_calls(blocks))
        case {"role": "assistant"} | {"tool_calls": list()}:
            return Reply(
                "", StopReason.COMPLETE, str(body.get("content") or ""), _tool_calls(body.get("tool_calls"))
            )
    return Reply("", StopReason.COMPLETE, sample)


def _tool_calls(entries: Any) -> tuple[ToolCall, ...]:
    calls = []
    for entry in entries or ():
        match entry:
            case {"function": {"name": str(name), "arguments": given}} | {"name": str(name), "input": given}:
                calls.append(ToolCall(name, given if isinstance(given, str) else json.dumps(given)))
    return tuple(calls)
