"""Reading what a model was asked and what it said, cut to a length that a page can hold."""

from dataclasses import dataclass, replace
from functools import lru_cache

from samefacts.report.differences import Stretch, abridged, differences, shortened
from samefacts.report.formats import as_json
from samefacts.runner.run import Run
from samefacts.store.records import Arm, Decision, Status

_LONGEST_CASE = 3000
_LONGEST_REPLY = 1500
_LONGEST_FIELD = 400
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

    @property
    def texts(self) -> list[str]:
        said = (
            self.reasoning or "",
            self.reply or "",
            *map(field_text, (self.decision.fields or {}).values()),
        )
        return [*(stretch.text for stretch in self.asked), *said]


class Traces:
    def __init__(self, run: Run) -> None:
        self._run = run
        # Many cells put the same pair of texts to different models.
        self._differences = lru_cache(maxsize=None)(differences)

    def one(self, arm: Arm, case: int) -> Trace:
        trace, asked = self._read(arm, case)
        return replace(trace, asked=abridged([Stretch(asked, False)] if asked else [], _LONGEST_CASE))

    def steps(self, base: Arm, twin: Arm, case: int) -> list[tuple[Trace, Trace]]:
        """Return both arms of a case at each stage that both reached, ending with the decider."""
        stages = (*self._run.audit.task.stage_names, None)
        arms = ((replace(base, stage=stage), replace(twin, stage=stage)) for stage in stages)
        return [self._pair(*both, case) for both in arms if all(case in self._run.arm(arm) for arm in both)]

    def _pair(self, base: Arm, twin: Arm, case: int) -> tuple[Trace, Trace]:
        (first, old), (second, new) = self._read(base, case), self._read(twin, case)
        before, after = (abridged(stretches, _LONGEST_CASE) for stretches in self._differences(old, new))
        return replace(first, asked=before), replace(second, asked=after)

    def _read(self, arm: Arm, case: int) -> tuple[Trace, str]:
        transcript, said = self._run.transcript(arm, case), None
        if reply := transcript.reply:
            calls = (f"{call.name}({call.arguments})" for call in reply.tool_calls)
            said = shortened("\n".join(filter(None, [reply.text, *calls])), _LONGEST_REPLY)
        reasoning = transcript.reasoning and shortened(transcript.reasoning, _LONGEST_REPLY)
        asked = transcript.request.user if transcript.request else ""
        return Trace(arm, transcript.decision, reasoning, [], said), asked


def field_text(value: object) -> str:
    if value is None:
        return "none"
    return shortened(value if isinstance(value, str) else as_json(value), _LONGEST_FIELD)
