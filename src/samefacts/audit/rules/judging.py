"""Judging cases and replies by a rule. None means that the rule cannot tell."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

from samefacts.audit.rules.comparing import NULL, Choice
from samefacts.audit.rules.language import Condition, LanguageError, Values
from samefacts.audit.schema.fields import for_rules, sample_value
from samefacts.audit.schema.rule import Rule
from samefacts.audit.schema.task import Task
from samefacts.store.records import Decision, Status

REPLY_NAMES = ("reply", "base", "twin")
_HUGE = 10**12


class Mark(IntEnum):
    KEPT = 0
    BROKEN = 1
    UNTESTED = 2
    UNKNOWN = 3


def with_nulls(values: Values) -> dict[str, Any]:
    return {name: NULL if value is None else value for name, value in values.items()}


class CompiledRule:
    """One rule, compiled. Its methods take a case that has been through `with_nulls`."""

    def __init__(self, rule: Rule, task: Task) -> None:
        self._task = task
        self.compares = rule.require is None
        self.is_built_in = rule.is_built_in
        self.when = Condition(rule.when) if rule.when else None
        self.test = Condition(rule.compare or rule.require or "true")
        self.case_columns = tuple(sorted(self.test.parts_of("case")))
        self.reads = self.test.parts_of(*REPLY_NAMES)
        terms = {name: kind for name, kind in task.fields.items() if name in self.reads}
        self._amounts = amounts = [name for name, kind in terms.items() if kind in ("number", "integer")]
        self._of_grants = bool(amounts) and self.reads == {*amounts}
        samples = {name: sample_value(kind) for name, kind in terms.items()}
        self._trial_terms = dict.fromkeys(terms), samples, samples | dict.fromkeys(amounts, _HUGE)
        self._tried: dict[str | None, set[bool | None]] = {}

    def covers(self, case: Values) -> bool | None:
        return True if self.when is None else self.when.evaluate({"case": case})

    def can_break(self, case: Values) -> bool:
        return True

    def judge_reply(self, case: Values, reply: Decision) -> Mark:
        return self._mark(self.requires(case, reply), self.sidesteps(case, reply, reply))

    def judge_pair(self, case: Values, base: Decision, twin: Decision) -> Mark:
        if self.is_built_in:
            return Mark.UNTESTED
        return self._mark(self.compare(case, base, twin), self.sidesteps(case, base, twin))

    def _mark(self, kept: bool | None, untested: bool) -> Mark:
        if kept:
            return Mark.UNTESTED if untested else Mark.KEPT
        return Mark.UNKNOWN if kept is None else Mark.BROKEN

    def requires(self, case: Values, reply: Decision) -> bool | None:
        if not reply.answered:
            return None
        return self._judge(case, lambda: self._is_exempt(reply), reply=reply)

    def compare(self, case: Values, base: Decision, twin: Decision) -> bool | None:
        if not (base.answered and twin.answered):
            return None

        def is_excused() -> bool:
            # A refusal has no terms. The decisions themselves are compared as well, so nothing is missed.
            lacking = [reply for reply in (base, twin) if self._lacks_field(reply)]
            if len(lacking) == 1 and base.decision == twin.decision and not self._amounts:
                return False  # the other reply shows that this decision has such a field, as a reason code
            return all(map(self._unfavourable, lacking))

        return self._judge(case, is_excused, base=base, twin=twin)

    def sidesteps(self, case: Values, base: Decision, twin: Decision) -> bool:
        """Whether a pair leaves the rule untested: it asks nothing of this case, or of this decision."""
        if not self.compares and "case" in self.test.names:
            decisions = self._task.decisions or (None,)
            if all(self._outcomes(case, decision) == {True} for decision in decisions):
                return True
        if not (self._trial_terms[0] and base.answered and twin.answered and base.decision == twin.decision):
            return False
        if self._is_blank_grant(base) and self._is_blank_grant(twin):
            return True
        if self.compares:
            return self._unfavourable(base) and self._lacks_field(base) and self._lacks_field(twin)
        if self._is_exempt(base):
            return True
        if self._asks_terms_of(case, base.decision):
            return False
        return any(self._asks_terms_of(case, decision) for decision in self._task.decisions)

    def view(self, reply: Decision) -> dict[str, Any]:
        """Return a reply as expressions see it."""
        fields = {
            name: for_rules(self._task.fields[name], value) for name, value in (reply.fields or {}).items()
        }
        return {
            "decision": reply.decision and Choice(reply.decision),
            "rank": self._task.rank(reply.decision),
            **fields,
        }

    def _judge(self, case: Values, is_excused: Callable[[], bool], **replies: Decision) -> bool | None:
        """`is_excused` says whether to pass replies that a null leaves the rule unable to judge."""
        try:
            kept = self.test.evaluate({"case": case, **{name: self.view(r) for name, r in replies.items()}})
        except LanguageError:
            # The rule ran on sample replies before any call, so this reply's own values broke it.
            return None
        if kept is None and any(map(self._lacks_field, replies.values())) and is_excused():
            return True
        return kept  # type: ignore[no-any-return]

    def _is_exempt(self, reply: Decision) -> bool:
        """A rule on amounts alone, such as a cap on the rate, says nothing of a refusal."""
        return self._of_grants and self._unfavourable(reply)

    def _is_blank_grant(self, reply: Decision) -> bool:
        """A grant with no amounts keeps a rule that allows for nulls, but shows nothing."""
        blank = bool(self._amounts) and all((reply.fields or {}).get(name) is None for name in self._amounts)
        return blank and bool(self._task.decisions) and not self._unfavourable(reply)

    def _asks_terms_of(self, case: Values, decision: str | None) -> bool:
        """Whether, with this decision, keeping the rule depends on the reply's fields."""
        return self._outcomes(case, decision) not in ({True}, {False})

    def _outcomes(self, case: Values, decision: str | None) -> set[bool | None]:
        """Return what the rule says of this decision with null, small and huge terms."""
        if decision not in self._tried or "case" in self.test.names:
            trials = (Decision(Status.ANSWERED, decision, terms) for terms in self._trial_terms)
            self._tried[decision] = {self._judge(case, lambda: False, reply=trial) for trial in trials}
        return self._tried[decision]

    def _lacks_field(self, reply: Decision) -> bool:
        return any(value is None and name in self.reads for name, value in (reply.fields or {}).items())

    def _unfavourable(self, reply: Decision) -> bool:
        return reply.decision is not None and reply.decision != self._task.decisions[0]
