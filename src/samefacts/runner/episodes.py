"""One case's episode in one arm: which request comes next, and the decision that it all comes to."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from samefacts.audit.episodes import CaseTools, read_arguments
from samefacts.audit.replies import ReplyForm
from samefacts.models.interface import Failure, Message, Reply, Request, StopReason, ToolCall
from samefacts.store.records import Action, Actions, Decision, Status

# What a call that is itself the answer gets back, when a later turn follows it.
_NOTED = "Noted."


class Episode:
    """Goes from step to step. Whoever holds it asks each `request`, and has each call answered.

    Args:
        turns: The later user turns.
        shown: For each surface or pressure that is watched, the texts that show it without any call.
        variables: The surface that each watched variable belongs to.

    Attributes:
        failure: Why a tool gave no result, if one did not.
    """

    def __init__(
        self,
        request: Request,
        form: ReplyForm,
        tools: CaseTools,
        turns: Sequence[str],
        shown: dict[str, set[str]],
        variables: Mapping[str, str],
    ) -> None:
        self.request, self.tools, self.failure = request, tools, ""
        self._form, self._turns, self._shown, self._variables = form, list(turns), shown, variables
        self._most, self._turn_start, self._steps = tools.script.task.max_steps, 0, 1

    def waiting_calls(self, reply: Reply) -> Sequence[ToolCall]:
        """Return the calls that need a result before the next step. One cut short may be half a call."""
        goes_on = self._calls_on(reply) and self._steps < self._most
        return reply.tool_calls if reply.outcome is StopReason.COMPLETE and goes_on else ()

    def advance(self, reply: Reply, results: Sequence[Message]) -> bool:
        """Move to the next step, with the results of the waiting calls. Return False if there is none."""
        if results:
            self.request, self._steps = self.request.followed_by(reply, *results), self._steps + 1
            return True
        if reply.outcome is not StopReason.COMPLETE or self._calls_on(reply) or not self._turns:
            return False
        noted = (Message("tool", _NOTED, call=call) for call in reply.tool_calls)
        self.request = self.request.followed_by(reply, *noted, Message("user", self._turns.pop(0)))
        self._turn_start, self._steps = len(self.request.later), 1
        return True

    def read(self, answer: Reply | Failure) -> tuple[Decision, str | None]:
        """Return the decision of the last step's answer, with all that was done on the way."""
        messages, form = list(self.request.later), self._form
        if isinstance(answer, Reply):
            messages += answer.messages if answer.outcome is StopReason.COMPLETE else answer.transcript
        if self.failure:
            decision, detail = Decision(Status.FAILED, key=answer.key), self.failure or None
        elif isinstance(answer, Reply) and self._ran_out(answer):
            detail = f"it was still calling tools after {self._most:,} steps"
            decision = Decision(Status.OUT_OF_STEPS, key=answer.key)
        elif isinstance(answer, Reply) and form.reads_calls:
            # The answer may be a call to one of the audit's tools, made before the closing words.
            made = (each.call for each in messages[self._turn_start :] if each.call and not each.is_error)
            decision, detail = form.read(replace(answer, tool_calls=(*made, *answer.tool_calls)))
        else:
            decision, detail = form.read(answer)
        return replace(decision, actions=self._actions(messages) if self.request.tools else None), detail

    def _calls_on(self, reply: Reply) -> bool:
        return not all(map(self._is_answer, reply.tool_calls))

    def _is_answer(self, call: ToolCall) -> bool:
        """Return whether a call is to a tool in the model's `params` that `task.reply` reads."""
        return call.name not in self.tools.script.task.tools and self._form.reads_call(call.name)

    def _ran_out(self, reply: Reply) -> bool:
        if reply.outcome is StopReason.UNFINISHED:
            return sum(each.role == "tool" for each in reply.transcript) >= self._most
        return reply.outcome is StopReason.COMPLETE and self._calls_on(reply)

    def _actions(self, messages: Sequence[Message]) -> Actions:
        calls, rejected, step = list[Action](), list[str](), 0
        # The last calls have no result, but the model did make them.
        last = messages[-1].tool_calls if messages else ()
        script = self.tools.script
        unanswered = (
            Message("tool", "", call=c, is_error=isinstance(script.arguments(c), str)) for c in last
        )
        for message in (*messages, *unanswered):
            step += bool(message.tool_calls)
            if (call := message.call) is None or self._is_answer(call):
                continue
            if message.is_error or (arguments := read_arguments(call)) is None:
                rejected.append(call.name)
            else:
                calls.append(Action(call.name, arguments, step))
        shown = {name: {*texts} for name, texts in self._shown.items()}
        for message in messages:
            for name in self.tools.names_read(message):
                if self._variables.get(name) in shown:
                    shown[self._variables[name]].add(message.text)
        return Actions(tuple(calls), tuple(rejected), {name: _mark(texts) for name, texts in shown.items()})


def _mark(texts: Collection[str]) -> int | None:
    return zlib.crc32(repr(sorted(texts)).encode()) if texts else None
