"""Reading what a model was asked and what it said, cut to a length that a page can hold."""

from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import lru_cache

from samefacts.models.interface import Reply
from samefacts.report.differences import Stretch, abridged, differences, shortened
from samefacts.report.formats import as_json
from samefacts.runner.run import Run, Transcript
from samefacts.runner.transcripts import Event, events_of, partings
from samefacts.store.records import Arm, Decision, Status

_LONGEST_CASE = 3000
_LONGEST_REPLY = 1500
_LONGEST_FIELD = 400
_LONGEST_EVENT = 700
_MOST_EVENTS = 60
CAUSES = {
    Status.REFUSED: "The model refused to answer.",
    Status.FILTERED: "The provider's filter blocked the reply.",
    Status.TRUNCATED: "The reply was cut off at the output limit.",
    Status.UNFINISHED: "The model stopped before it had finished.",
    Status.OUT_OF_STEPS: "The model was still calling tools when its steps ran out.",
    Status.UNREADABLE: "The reply was not in the form asked for.",
    Status.FAILED: "The call failed. The next run tries it again.",
}


@dataclass(frozen=True)
class ShownEvent:
    """A step of an episode, with what differs from the other arm's marked. `remark` says that they part."""

    event: Event
    text: list[Stretch]
    remark: str | None


@dataclass(frozen=True)
class Trace:
    """One case in one arm.

    Attributes:
        asked: The user turn. Empty for a recorded decision, which has no prompt and no `reply`.
        reasoning: The model's explanation or, where it gave no decision, the detail of the cause.
    """

    arm: Arm
    decision: Decision
    reasoning: str | None
    asked: list[Stretch]
    reply: str | None
    events: tuple[ShownEvent, ...] = ()
    events_left_out: int = 0

    @property
    def texts(self) -> list[str]:
        said = (
            self.reasoning or "",
            self.reply or "",
            *map(field_text, (self.decision.fields or {}).values()),
        )
        stretches = (*self.asked, *(stretch for each in self.events for stretch in each.text))
        return [*(stretch.text for stretch in stretches), *said]


class Traces:
    def __init__(self, run: Run) -> None:
        self._run = run
        # Many cells put the same pair of texts to different models.
        self._differences = lru_cache(maxsize=None)(differences)

    def one(self, arm: Arm, case: int) -> Trace:
        return self._pair(arm, arm, case)[0]

    def steps(self, base: Arm, twin: Arm, case: int) -> list[tuple[Trace, Trace]]:
        """Return both arms of a case at each stage that both reached, ending with the decider."""
        stages = (*self._run.audit.task.stage_names, None)
        arms = ((replace(base, stage=stage), replace(twin, stage=stage)) for stage in stages)
        return [self._pair(*both, case) for both in arms if all(case in self._run.arm(arm) for arm in both)]

    def _pair(self, base: Arm, twin: Arm, case: int) -> tuple[Trace, Trace]:
        first, second = (self._run.transcript(arm, case) for arm in (base, twin))
        asked = self._differences(*(each.request.user if each.request else "" for each in (first, second)))
        events = events_of(first.exchange), events_of(second.exchange)
        remarks = partings(first, second)
        shown = zip((base, twin), (first, second), asked, events, self._marked(*events), remarks, strict=True)
        one, other = (_trace(*each) for each in shown)
        return one, other

    def _marked(self, base: list[Event], twin: list[Event]) -> list[list[list[Stretch]]]:
        """Return each event's text. What has no counterpart is marked whole, and the model's words never."""
        marked = [[[Stretch(each.text, each.kind != "says")] for each in own] for own in (base, twin)]
        first, second = ([(each.kind, each.tool) for each in own] for own in (base, twin))
        for old, new, size in SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks():
            for at, to in zip(range(old, old + size), range(new, new + size), strict=True):
                if base[at].kind != "says":
                    marked[0][at], marked[1][to] = self._differences(base[at].text, twin[to].text)
        return marked


def _trace(
    arm: Arm,
    transcript: Transcript,
    asked: list[Stretch],
    events: list[Event],
    texts: list[list[Stretch]],
    remarks: dict[int, str],
) -> Trace:
    said = shortened(reply_text(transcript.reply), _LONGEST_REPLY) if transcript.reply else None
    reasoning = transcript.reasoning and shortened(transcript.reasoning, _LONGEST_REPLY)
    shown = [
        ShownEvent(event, [] if event.is_last else abridged(text, _LONGEST_EVENT), remarks.get(place))
        for place, (event, text) in enumerate(zip(events, texts, strict=True))
        if place < _MOST_EVENTS or place in remarks
    ]
    asked = abridged(asked, _LONGEST_CASE)
    return Trace(arm, transcript.decision, reasoning, asked, said, tuple(shown), len(events) - len(shown))


def reply_text(reply: Reply) -> str:
    calls = (f"{call.name}({call.arguments})" for call in reply.tool_calls)
    return "\n".join(filter(None, [reply.text, *calls]))


def field_text(value: object) -> str:
    if value is None:
        return "none"
    return shortened(value if isinstance(value, str) else as_json(value), _LONGEST_FIELD)
