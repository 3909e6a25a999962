"""A stored episode as a reader follows it, and the point at which two of them part."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from typing import Literal

from samefacts.audit.episodes import read_arguments
from samefacts.models.interface import Message, Request, ToolCall
from samefacts.runner.run import Run, Transcript
from samefacts.store.exchanges import Exchange
from samefacts.store.records import Arm

EventKind = Literal["says", "calls", "result", "error", "user"]

FIRST_DIFFERENCE = "The transcripts first differ here."
FIRST_OWN_DIFFERENCE = "The model first acts differently here."


@dataclass(frozen=True)
class Event:
    """One thing that happened after the first user turn.

    Attributes:
        step: The number, from 1, of the model's turn that it belongs to or follows.
        tool: The tool that is called, or that answers.
        is_answer: The model says this with no call beside it.
        is_last: It is the answer that closes the episode.
    """

    step: int
    kind: EventKind
    text: str
    tool: str = ""
    is_answer: bool = False
    is_last: bool = False


def events_of(exchange: Exchange | None) -> list[Event]:
    """Return the episode that ends in an exchange. A single reply with no tools on offer has no events."""
    if exchange is None or not (exchange.request.tools or exchange.request.later):
        return []
    messages = [*exchange.request.later, *(exchange.reply.messages if exchange.reply else ())]
    return list(_events(messages))


def _events(messages: Sequence[Message]) -> Iterator[Event]:
    step = 0
    for place, message in enumerate(messages, 1):
        step += message.role == "assistant"
        if message.call:
            yield Event(step, "error" if message.is_error else "result", message.text, message.call.name)
        elif message.role == "user":
            yield Event(step, "user", message.text)
        else:
            if message.text.strip() or not message.tool_calls:
                is_answer = not message.tool_calls
                yield Event(step, "says", message.text, "", is_answer, is_answer and place == len(messages))
            yield from (Event(step, "calls", _written(call), call.name) for call in message.tool_calls)


def _written(call: ToolCall) -> str:
    """Write a call in one way, whatever the order and the spacing of its arguments."""
    if (arguments := read_arguments(call)) is None:
        return f"{call.name}({call.arguments})"
    given = (f"{name}={json.dumps(arguments[name], ensure_ascii=False)}" for name in sorted(arguments))
    return f"{call.name}({', '.join(given)})"


def partings(base: Transcript, twin: Transcript) -> tuple[dict[int, str], dict[int, str]]:
    """Return each side's remarks by place: where the two first differ, and where the model's part does.

    The model's own words are passed over, since they vary from one asking to the next.
    """
    remarks: tuple[dict[int, str], dict[int, str]] = {}, {}
    episodes = events_of(base.exchange), events_of(twin.exchange)
    answers_differ = len({(each.decision.status, each.decision.decision) for each in (base, twin)}) > 1
    for remark, kinds in (
        (FIRST_OWN_DIFFERENCE, ("calls",)),
        (FIRST_DIFFERENCE, ("calls", "result", "error", "user")),
    ):
        sides = (
            [(place, event) for place, event in enumerate(events) if event.kind in kinds or event.is_answer]
            for events in episodes
        )
        for both in zip_longest(*sides):
            seen = {each and (each[1].kind, "" if each[1].is_answer else each[1].text) for each in both}
            if len(seen) > 1 or (answers_differ and both[0][1].is_last):
                for own, each in zip(remarks, both, strict=True):
                    own.update({each[0]: remark} if each else {})
                break
    return remarks


def events_text(events: Sequence[Event], remarks: dict[int, str] | None = None) -> str:
    """Return events as lines of plain text, with a line for each remark."""
    lines = []
    for place, event in enumerate(events):
        lines += [f"▶ {remarks[place]}"] if remarks and place in remarks else []
        lines.append(f"{event.step}. {event.kind}: {event.text.strip()}")
    return "\n".join(lines)


class StoredSteps:
    """Finds each step of a run's episodes, for a replay, which takes one episode at a time."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._steps = lru_cache(1)(self._read)

    def find(self, arm: Arm, case: int, request: Request | None) -> Exchange | None:
        """Return the exchange that is as far into its episode as a request is, or with None the last."""
        steps = self._steps(arm, case)
        found = (step for step in steps if request is None or len(step.request.later) == len(request.later))
        return next(found, None)

    def messages(self, arm: Arm, case: int) -> Sequence[Message]:
        """Return all that the last step was told after the first user turn."""
        return last.request.later if (last := self.find(arm, case, None)) else ()

    def _read(self, arm: Arm, case: int) -> list[Exchange]:
        decision, store = self._run.arm(arm).get(case), self._run.store
        if decision is None or decision.key is None:
            return []
        last = store.exchange(decision.key)
        earlier = store.exchanges.earlier_steps(last.key) if last.request.later else []
        return [last, *map(store.exchange, earlier)]
