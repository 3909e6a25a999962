"""Stopping a model whose first answers hold not one decision."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from samefacts.errors import ModelDownError
from samefacts.models.interface import Failure, Reply
from samefacts.models.registry import reply_advice
from samefacts.runner.session import Session, Slot
from samefacts.store.records import Arm, Status

_MOST_USELESS = 36
_MOST_TIME_OUTS = 12

_REMEDIES = {
    Status.UNREADABLE: (
        "were not in the form that the audit reads. Give one of them to `samefacts plan --sample` to see "
        "why, then mend `task.reply`, `task.decisions` or the model's `structured_output`."
    ),
    Status.REFUSED: "were refusals. Check that `task.system` is the prompt that you deploy.",
    Status.FILTERED: "were blocked by a content filter. Check the prompt, and the filter's settings.",
    Status.TRUNCATED: "ran out of tokens. Raise the output limit in `params`; thinking spends it too.",
    Status.UNFINISHED: "ended for a reason that the provider's API does not list. Check the server's log.",
    Status.OUT_OF_STEPS: "were still calling tools at `task.max_steps`. Read a few, and raise it if need be.",
    Status.FAILED: "failed.",
}


class HopelessError(ModelDownError):
    """A model answers, but never with a decision. The run is inconclusive, and other models go on."""


@dataclass
class _Start:
    """How one model's answers to one kind of question have begun."""

    has_decided: bool = False
    useless: dict[str, Status] = field(default_factory=dict)
    time_outs: int = 0


class WatchedSession(Session):
    """A session that gives up on a model after a few dozen calls without a decision.

    Stored answers do not count against it, so a run after the cause is mended goes on.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._starts: dict[tuple[str, str, str | None], _Start] = defaultdict(_Start)
        self._last_stored_id = self.store.exchanges.last_id()

    def _on_answer(self, slot: Slot, answer: Reply | Failure) -> None:
        super()._on_answer(slot, answer)
        arm, case, _ = slot
        start = self._starts[arm.method, arm.model, arm.stage]
        decision = self.decisions[arm][case]
        start.has_decided |= decision.answered
        if start.has_decided or self.store.exchanges.find(answer.key)[0] <= self._last_stored_id:
            return
        start.useless[answer.key] = decision.status
        start.time_outs += isinstance(answer, Failure) and answer.timed_out
        if len(start.useless) >= _MOST_USELESS or start.time_outs >= _MOST_TIME_OUTS:
            cause = (self.reasoning(arm, case) or "") if decision.status is Status.FAILED else ""
            raise HopelessError(self._explain(arm, list(start.useless.values()), answer, cause))

    def _explain(self, arm: Arm, statuses: list[Status], last: Reply | Failure, cause: str) -> str:
        usual = max(_REMEDIES, key=statuses.count)
        who = f"{arm.model}, stage {arm.stage}" if arm.stage else arm.model
        model = next((model for model in self.audit.models if model.title == who), None)
        advice = last.message if isinstance(last, Failure) else reply_advice(model, last) if model else ""
        advice = f"In the last, {cause}." if cause and isinstance(last, Reply) else advice
        sentences = (
            f"{who}: stopped early, since none of {len(statuses)} calls gave a usable answer.",
            f"{statuses.count(usual)} of them {_REMEDIES[usual]}",
            advice,
            "The replies are kept, and the same command goes on.",
        )
        return " ".join(filter(None, sentences))
