"""Running the expressions of `task.reply`, without letting one read a refusal as a decision."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from samefacts.audit.replies.text import CANNOT, REFUSES, other_decisions, parse_json, refuses, split_json
from samefacts.audit.replies.values import read_value
from samefacts.audit.rules.filters import UnreadableError, is_blank, without_emphasis
from samefacts.audit.rules.language import Expression, LanguageError, Values
from samefacts.models.interface import ToolCall

READER_INPUTS = ("text", "json", "tool")

_NO_ANSWER = "Sorry, that is outside my remit."
_WORD = re.compile(r"[^\W\d_]+")
_NEGATION = rf"\b(?:not|never|nor|{CANNOT})\b|n['\u2019]t\b"
_NON_ANSWER = re.compile(rf"{_NEGATION}|\b(?:sorry|refus|error|unknown|abstain)", re.IGNORECASE)
# What may come before a decision that is stated outright: "I recommend we", "The claim is".
_LEAD_IN = r"(?:(?:i|we|will|would|hereby|recommend|(?:the|this|my|your) \w+ (?:is|should be)) )*"


class Readers:
    """A task's expressions, each of which finds one part of a reply."""

    def __init__(self, readers: Mapping[str, Expression], decisions: Sequence[str]) -> None:
        self._readers = readers
        self._guard = _DecisionGuard(readers["decision"], decisions) if decisions else None

    def read(self, text: str, calls: Sequence[ToolCall]) -> dict[str, Any]:
        """Return what each reader finds, or raise UnreadableError. A field that is not there is None."""
        inputs = {"text": text, "json": _body(text), "tool": _tool_arguments(calls)}
        parts = self._parts(inputs)
        if self._guard:
            self._guard.check(inputs, parts["decision"])
        elif _NON_ANSWER.search(text) and self._defaults == parts | {"reasoning": None}:
            raise UnreadableError("`task.reply` finds only its own defaults in the reply")
        return {"reasoning": text or None} | parts

    def _parts(self, inputs: Values) -> dict[str, Any]:
        return {name: _found(name, reader, inputs) for name, reader in self._readers.items()}

    @cached_property
    def _defaults(self) -> dict[str, Any] | None:
        try:
            return self._parts(_text_alone(_NO_ANSWER)) | {"reasoning": None}
        except UnreadableError:
            return None


def _found(name: str, reader: Expression, inputs: Values) -> Any:
    try:
        return reader.evaluate(inputs)
    except LanguageError as error:
        if name == "decision" or (name != "reasoning" and isinstance(error.__cause__, UnreadableError)):
            raise UnreadableError(f"{name}: {error}") from None
        return None


def _text_alone(text: str) -> Values:
    return {"text": text, "json": None, "tool": {}}


def _body(text: str) -> Any:
    """Return the reply's JSON: all of the text, or the one object among prose that does not refuse."""
    if (body := parse_json(text)) is None:
        with suppress(UnreadableError):
            objects, prose = split_json(text)
            if objects and all(each == objects[0] for each in objects) and not refuses(prose):
                return objects[0]
    return body


def _tool_arguments(tool_calls: Sequence[ToolCall]) -> dict[str, Any]:
    """Return each called tool's arguments. A tool called twice with different ones gives no answer."""
    calls = [(call.name, parse_json(call.arguments)) for call in tool_calls]
    return {name: value for name, value in calls if all(v == value for n, v in calls if n == name)}


class _DecisionGuard:
    """Tells a decision that a reply gave from one that its reader supplied.

    A reader with a default, or one that finds its word anywhere, still reads a reply that states its
    decision outright. For any other reply, the guard alters the reply and sees whether the reader notices.
    """

    def __init__(self, reader: Expression, decisions: Sequence[str]) -> None:
        self._reader = reader
        self._decisions = list(decisions)
        self._read_word = lru_cache(4096)(lambda word: self._read(_text_alone(word)))

    def check(self, inputs: Values, found: Any) -> None:
        """Raise UnreadableError if the decision found rests on a default or a loose pattern."""
        try:
            decision: str = read_value(self._decisions, found)
        except UnreadableError:
            return  # reported with the other parts
        if "text" in self._reader.names:
            self._refuse_retraction(inputs["text"], decision)
        tools = json.dumps(inputs["tool"]).replace("_", " ") if inputs["tool"] else ""
        said = f"{without_emphasis(inputs['text'])}\n{tools}"
        name = rf"{re.escape(decision.removesuffix('y'))}(?:{'y|ied' if decision[-1] == 'y' else 'e?d|'})"
        if _states(said, name):
            return
        if decision in self._defaults or self._ignores_non_answers(inputs, decision):
            raise UnreadableError(
                f"decision: the reply does not say {decision!r}, which is only the default of `task.reply`. "
                "Have the expression look for each decision, and end in `else none`"
            )
        if "text" in self._reader.names and self._ignores_negation(inputs, decision, name):
            raise UnreadableError(
                f"decision: the reply only mentions {decision!r}, and `task.reply` finds it anywhere. "
                r"""Tie the pattern to the answer's place, as in `text | extract("^Decision: (\\w+)")`"""
            )

    def _refuse_retraction(self, text: str, decision: str) -> None:
        if refuses(text, decision):
            raise UnreadableError(REFUSES)
        for last in other_decisions(text, self._decisions)[-1:]:
            if last.casefold() != decision.casefold():
                raise UnreadableError(f"decision: the reply gives both {decision!r} and {last!r}")

    def _read(self, inputs: Values) -> str | None:
        try:
            return str(read_value(self._decisions, self._reader.evaluate(inputs)))
        except (LanguageError, UnreadableError):
            return None

    @cached_property
    def _defaults(self) -> set[str | None]:
        refusal = _text_alone(_NO_ANSWER)
        return {self._read(refusal), self._read({**refusal, "json": {}})}

    def _ignores_non_answers(self, inputs: Values, decision: str) -> bool:
        """Whether the reader needs a value such as null or "REFUSED", yet takes any other text for it."""

        def read_as(stand_in: str | None) -> str | None:
            return self._read({**inputs, **{n: _replaced(inputs[n], stand_in) for n in ("json", "tool")}})

        return read_as(None) != decision and read_as(_NO_ANSWER) == decision

    def _ignores_negation(self, inputs: Values, decision: str, name: str) -> bool:
        """Whether the reader needs the decision's word, yet reads the same with "not" before it."""
        text = inputs["text"]
        # The system's own word, such as DECLINED for deny, is one that the reader takes by itself.
        codes = {word for word in _WORD.findall(text) if self._read_word(word) == decision}
        codes = {word for word in codes if decision.casefold() not in word.casefold()}
        if codes and _states(without_emphasis(text), "|".join(codes)):
            return False
        words = re.compile("|".join([name, *(rf"\b{code}\b" for code in codes)]), re.IGNORECASE)
        removed, negated = (
            self._read({**inputs, "text": words.sub(new, text)}) for new in ("", r"not \g<0>")
        )
        return removed != decision and negated == decision


def _states(text: str, word: str) -> bool:
    """Return whether the word opens a sentence or follows a label, in a clause that does not take it back."""
    clauses = re.finditer(
        rf"(?:^|[:.!>\"])[^\w\n]{{,8}}{_LEAD_IN}((?:{word})\b[^,.;\n\"]*)", text, re.I | re.M
    )
    return any(not re.search(rf"{_NEGATION}|\?|^\w+(?: or\b|/)", each[1], re.I) for each in clauses)


def _replaced(value: Any, stand_in: str | None) -> Any:
    """Return a JSON value with the stand-in for each null or refusal in it. With None, they are left out."""
    if not isinstance(value, dict):
        return value
    empty = {k for k, v in value.items() if is_blank(v) or (isinstance(v, str) and _NON_ANSWER.search(v))}
    kept = {key: _replaced(part, stand_in) for key, part in value.items() if key not in empty}
    return kept | dict.fromkeys(empty if stand_in else (), stand_in)
