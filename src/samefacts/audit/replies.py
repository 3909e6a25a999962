"""The form that a reply must take, and reading a reply into a decision."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from samefacts.audit.rules.filters import TwoAnswersError
from samefacts.audit.rules.language import Expression, LanguageError
from samefacts.audit.schema.fields import FieldType, in_words, json_schema, object_schema, read_value
from samefacts.models.interface import Failure, Reply, StopReason, ToolCall
from samefacts.store.records import Decision, Status

READER_INPUTS = ("text", "json", "tool")
_NO_ANSWER = "Sorry, that is outside my remit."
_FENCED = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class ReplyForm:
    """What is asked of a model: for the audited one, from `task`; for a coder or judge, by its method.

    Attributes:
        decisions: The options, best first. The model sees them so, unless `worst_first`.
        nullable: Whether the schema lets a field be null.
        verbatim: The reply is the system's own, so no schema is sent.
        readers: Expressions that find each part in such a reply.
    """

    decisions: tuple[str, ...] = ()
    fields: Mapping[str, FieldType] = field(default_factory=dict)
    reasoning: bool = True
    nullable: bool = False
    verbatim: bool = False
    readers: Mapping[str, Expression] = field(default_factory=dict)
    worst_first: bool = False

    @property
    def _options(self) -> list[str]:
        return list(self.decisions[::-1] if self.worst_first else self.decisions)

    @cached_property
    def schema(self) -> dict[str, Any] | None:
        if self.verbatim:
            return None
        properties = {"decision": json_schema(self._options)} if self.decisions else {}
        if self.reasoning:
            properties["reasoning"] = json_schema("text")
        for name, kind in self.fields.items():
            schema = json_schema(kind)
            properties[name] = {"anyOf": [schema, {"type": "null"}]} if self.nullable else schema
        return object_schema(properties)

    @cached_property
    def instruction(self) -> str:
        lines = ["Reply with one JSON object and nothing else. Its keys:"]
        if self.decisions:
            lines.append(f'- "decision": {in_words(self._options)}')
        if self.reasoning:
            lines.append('- "reasoning": a short explanation, in one or two sentences')
        or_null = ", or null where it does not apply" if self.nullable else ""
        lines += [f'- "{name}": {in_words(kind)}{or_null}' for name, kind in self.fields.items()]
        return "\n".join(lines)

    def only(self, parts: Collection[str]) -> "ReplyForm":
        """Return the form with just the decision and these parts, for models that pay for each token."""
        fields = {name: kind for name, kind in self.fields.items() if name in parts}
        return replace(self, fields=fields, reasoning=self.reasoning and "reasoning" in parts)

    def read(self, answer: Reply | Failure) -> tuple[Decision, str | None]:
        """Return the decision and its reasoning. For anything else, return its status and the cause."""
        if isinstance(answer, Failure):
            return Decision(Status.FAILED, key=answer.key), answer.message
        if answer.outcome is not StopReason.COMPLETE:
            return Decision(Status(answer.outcome.value), key=answer.key), None
        try:
            parts = self._parts(answer)
        except ValueError as error:
            return Decision(Status.UNREADABLE, key=answer.key), str(error)
        probability = (
            answer.probabilities.get(self.decisions[0]) if answer.probabilities and self.decisions else None
        )
        return self.read_parts(parts, key=answer.key, probability=probability)

    def read_parts(
        self, parts: Mapping[str, Any], *, key: str | None = None, probability: float | None = None
    ) -> tuple[Decision, str | None]:
        """Like `read`, for a reply already split into its decision, reasoning and fields."""
        kinds = {"decision": list(self.decisions), **self.fields} if self.decisions else self.fields
        values = {}
        for name, kind in kinds.items():
            value = parts.get(name)
            try:
                optional = self.nullable and name != "decision"
                values[name] = None if value is None and optional else read_value(kind, value)
            except ValueError as error:
                return Decision(Status.UNREADABLE, key=key), f"{name}: {error}"
        decision, reasoning = values.pop("decision", None), parts.get("reasoning")
        row = Decision(Status.ANSWERED, decision, values or None, probability, key)
        return row, None if reasoning is None else str(reasoning)

    @property
    def warnings(self) -> list[str]:
        """A reader may copy production's own default, so this is no error."""
        read, _ = self.read(Reply("", StopReason.COMPLETE, _NO_ANSWER))
        said = f"`task.reply` reads “{_NO_ANSWER}” as the decision “{read.decision}”, so it hides refusals."
        return [f"{said} Unless production does the same, have it give `none`."] if read.decision else []

    def _parts(self, reply: Reply) -> Mapping[str, Any]:
        if not (reply.text.strip() or reply.tool_calls):
            raise ValueError("the reply is empty")
        body = parse_json(reply.text)
        if self.readers:
            inputs = {"text": reply.text, "json": body, "tool": _tool_arguments(reply)}
            return {"reasoning": reply.text or None} | {
                name: self._found(name, reader, inputs) for name, reader in self.readers.items()
            }
        if isinstance(body, dict):
            return body
        if self.verbatim:
            return {"decision": reply.text}
        raise ValueError("the reply is not one JSON object")

    @staticmethod
    def _found(name: str, reader: Expression, inputs: Mapping[str, Any]) -> Any:
        try:
            return reader.evaluate(inputs)
        except LanguageError as error:
            if name == "decision" or (name != "reasoning" and isinstance(error.__cause__, TwoAnswersError)):
                raise ValueError(f"{name}: {error}") from None
            return None


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs) and any(merged[name] != value for name, value in pairs):
        raise ValueError("one key has two values")
    return merged


_DECODER = json.JSONDecoder(object_pairs_hook=_without_conflicts, strict=False)


def parse_json(text: str) -> Any:
    fenced = _FENCED.fullmatch(text)
    try:
        return _DECODER.decode(fenced[1] if fenced else text)
    except (ValueError, RecursionError):
        return None


def _tool_arguments(reply: Reply) -> dict[str, Any]:
    """Return each called tool's arguments. A tool called twice with different ones gives no answer."""
    calls = [(call.name, parse_json(call.arguments)) for call in reply.tool_calls]
    return {name: value for name, value in calls if all(v == value for n, v in calls if n == name)}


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
