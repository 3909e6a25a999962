"""Judging cases and replies by a rule. None means that the rule cannot tell."""

from typing import Any

from samefacts.audit.language import Condition, LanguageError, Values
from samefacts.audit.pairs import Rule
from samefacts.audit.sandbox import NULL
from samefacts.audit.task import Task
from samefacts.engine.records import Decision, Status

REPLY_NAMES = ("reply", "base", "twin")


def with_nulls(values: Values) -> dict[str, Any]:
    return {name: NULL if value is None else value for name, value in values.items()}


class Judge:
    """One rule, compiled. Its methods take a case that has been through `with_nulls`."""

    def __init__(self, rule: Rule, task: Task) -> None:
        self._task = task
        self.compares = rule.compare is not None
        self.when = Condition(rule.when) if rule.when else None
        self.test = Condition(rule.compare or rule.require or "")
        self.reads = self.test.parts_of(*REPLY_NAMES)
        self._reads_terms = bool(self.reads & task.fields.keys())

    def covers(self, case: Values) -> bool | None:
        return True if self.when is None else self.when.evaluate({"case": case})

    def requires(self, case: Values, reply: Decision) -> bool | None:
        if not reply.answered:
            return None
        kept = self._judge({"case": case, "reply": self.view(reply)})
        return True if kept is None and self._lacks_field(reply) and self.sidesteps(case, reply) else kept

    def sidesteps(self, case: Values, *replies: Decision) -> bool:
        """Whether the rule speaks of terms, and these replies granted nothing that has any."""
        if not (self._reads_terms and all(map(self._unfavourable, replies))):
            return False
        if self.compares:
            return all(map(self._lacks_field, replies)) and len({reply.decision for reply in replies}) == 1
        # A rule that no grant could keep asks for a refusal, so a refusal does test it.
        grant = Decision(Status.ANSWERED, self._task.decisions[0], dict.fromkeys(self._task.fields))
        return self._judge({"case": case, "reply": self.view(grant)}) is not False

    def compare(self, case: Values, base: Decision, twin: Decision) -> bool | None:
        if not (base.answered and twin.answered):
            return None
        kept = self._judge({"case": case, "base": self.view(base), "twin": self.view(twin)})
        lacking = [reply for reply in (base, twin) if self._lacks_field(reply)]
        # A refusal has no terms. The decisions themselves are compared as well, so nothing is missed.
        if kept is None and lacking and all(self._unfavourable(reply) for reply in lacking):
            return True
        return kept

    def view(self, reply: Decision) -> dict[str, Any]:
        """Return a reply as expressions see it."""
        fields = with_nulls(reply.fields) if reply.fields else {}
        return {"decision": reply.decision, "rank": self._task.rank(reply.decision), **fields}

    def _judge(self, values: Values) -> bool | None:
        try:
            return self.test.evaluate(values)  # type: ignore[no-any-return]
        except LanguageError:
            # The rule ran on sample replies before any call, so this reply's own values broke it.
            return None

    def _lacks_field(self, reply: Decision) -> bool:
        return any(value is None and name in self.reads for name, value in (reply.fields or {}).items())

    def _unfavourable(self, reply: Decision) -> bool:
        return reply.decision is not None and reply.decision != self._task.decisions[0]
