"""Judging replies by a rule: whether each keeps it, breaks it, or leaves it untested.

Nothing here rests on how a rule is worded, or on invented replies. The rule is run with the case and the
decision known and the fields unknown, and what is left of it is what the rule asks of that reply.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from itertools import product
from typing import Any

from samefacts.audit.rules.actions import ActionClause, action_values
from samefacts.audit.rules.comparing import NULL, Choice
from samefacts.audit.rules.conditions import Clause, Condition
from samefacts.audit.rules.language import Values
from samefacts.audit.rules.logic import Formula, can_be, deciding, settled, waived
from samefacts.audit.schema.fields import holds_number, is_number, nothing, reader
from samefacts.audit.schema.rule import Rule
from samefacts.audit.schema.task import Task
from samefacts.audit.schema.tools import ACTION_PARTS
from samefacts.store.records import Actions, Decision, Status

_REMEMBERED_CASES = 10_000
_NO_ACTIONS = Actions()

# The decision of a reply, or those of a base and its twin. A task with no decisions has None.
Decided = tuple[str | None, ...]
Path = tuple[str, str]


class Mark(IntEnum):
    KEPT = 0
    BROKEN = 1
    UNTESTED = 2
    """It passed by its case, its decision or a null alone, or lies outside `applies_to`."""
    UNKNOWN = 3
    """There is no decision, or a value that the rule needs is missing or unusable."""


@dataclass(frozen=True)
class Demands:
    """What a rule asks on one case.

    Attributes:
        of: What is left of the rule for each decision that it applies to.
        on_fields: Some decision passes or fails by its fields, if only by which of them are given.
        on_values: Some decision passes or fails by its fields' values.
        terms: The fields whose values are judged on the best decision.
        is_unplaced: What it asks turns on an empty cell.
    """

    of: dict[Decided, Formula]
    can_break: bool
    on_fields: bool
    on_values: bool
    terms: frozenset[str]
    is_unplaced: bool


def with_nulls(values: Values) -> dict[str, Any]:
    return {name: NULL if value is None else value for name, value in values.items()}


class CompiledRule:
    """One rule, compiled. Its methods take a case that has been through `with_nulls`.

    Attributes:
        compares: It judges pairs, as the built-in check does, and not single replies.
        reads: The parts of a reply that it reads.
        on_actions: Its clauses that read what the model did.
        judged_apart: The decisions within each of which it must hold as well, since nothing says which
            replies it is about. Approvals that list no reasons would otherwise dilute a rule on reasons.
        case_columns: The columns that its test reads. Nothing else about a case changes a mark.
    """

    def __init__(self, rule: Rule, task: Task) -> None:
        self._task, self._applies_to = task, rule.applies_to
        self._best = next(iter(task.decisions), None)
        self.is_built_in = rule.is_built_in
        self.compares = rule.require is None
        self._names = ("base", "twin") if self.compares else ("reply",)
        self.when = Condition(rule.when) if rule.when else None
        self.test = Condition(rule.compare or rule.require or "true")
        self.reads = self.test.parts_of(*self._names)
        self.case_columns = tuple(sorted(self.test.parts_of("case")))
        self._fields = {
            name: reader(name, kind, task.better.get(name))
            for name, kind in task.fields.items()
            if name in self.reads
        }
        self._done = frozenset(product(self._names, ACTION_PARTS if task.tools else ()))
        self.on_actions = {each: ActionClause(each) for each in self.test.clauses if each.paths & self._done}
        paths = frozenset(product(self._names, self._fields)) | self._done
        self._mentioned = {clause: clause.paths & paths for clause in self.test.clauses}
        self._valued = {clause: clause.valued & paths for clause in self.test.clauses}
        self._demands: dict[str, Demands] = {}
        is_said = rule.applies_to or all(
            {*task.decisions} <= {*task.given_on.get(f, ())} for f in self._fields
        )
        self.judged_apart = () if self.compares or is_said or rule.tolerance == 0 else task.decisions

    def covers(self, case: Values) -> bool | None:
        """Return the rule's `when`, or None if an empty cell leaves it undecided."""
        return True if self.when is None else self.when.evaluate({"case": case})

    def can_break(self, case: Values) -> bool:
        """Return False only if no reply at all could break the rule on this case."""
        return self.is_built_in or self.demands(case).can_break

    def reads_fields(self, case: Values, reply: Decision) -> bool:
        """Return whether a `require` rule turns on this reply's fields, and not on its decision alone."""
        return bool(deciding(self.demands(case).of.get((reply.decision,), True)))

    def judge_reply(self, case: Values, reply: Decision) -> Mark:
        return self._judge(case, (reply,))

    def judge_pair(self, case: Values, base: Decision, twin: Decision) -> Mark:
        return Mark.UNTESTED if self.is_built_in else self._judge(case, (base, twin))

    def demands(self, case: Values) -> Demands:
        key = repr([case[column] for column in self.case_columns])
        if key not in self._demands:
            if len(self._demands) >= _REMEMBERED_CASES:
                self._demands.clear()
            self._demands[key] = self._find_demands(case)
        return self._demands[key]

    def values(self, case: Values, replies: Collection[Decision]) -> dict[str, Values]:
        """Return a case and its replies as the rule's expression sees them."""
        task, values = self._task, {"case": case}
        for name, reply in zip(self._names, replies, strict=True):
            given = reply.fields or {}
            values[name] = {field: read(given.get(field)) for field, read in self._fields.items()} | {
                "decision": reply.decision and Choice(reply.decision),
                "rank": task.rank(reply.decision),
                **(action_values(reply.actions, task.tools) if self.on_actions else {}),
            }
        return values

    def unsettled_floors(self, case: Values) -> Iterator[tuple[str, str]]:
        """Yield each number and refusal for which a null passes as "does not apply" but fails as zero."""
        demands = self.demands(case)
        for (decision, *_), asked in demands.of.items():
            if self.compares or decision in (self._best, *self._applies_to):
                continue
            numbers = {
                ("reply", field)
                for field in demands.terms
                if self._task.fields.get(field) in ("number", "integer")
                and not (self._must_give(field, decision) or self._is_excused(field, decision))
            }
            on_numbers = [clause for clause, paths in self._mentioned.items() if paths and paths <= numbers]
            blank = self.values(case, [Decision(Status.ANSWERED, decision)])
            left = settled(asked, {clause: clause.truth(blank) for clause in on_numbers}.get)
            zeros = self._as_nothing(blank, numbers)
            as_zero = settled(left, {clause: clause.truth(zeros) for clause in on_numbers}.get)
            if can_be(left, True) and not can_be(as_zero, True):
                yield min(self._fields_of(left) & {field for _, field in numbers}), str(decision)

    def _find_demands(self, case: Values) -> Demands:
        def without_fields(values: Values, clause: Clause) -> bool | None:
            return None if self._mentioned[clause] else clause.truth(values)

        of = {}
        for decided in product(self._applies_to or self._task.decisions or [None], repeat=len(self._names)):
            values = self.values(case, [Decision(Status.ANSWERED, decision) for decision in decided])
            of[decided] = settled(self.test.formula, partial(without_fields, values))
        open_clauses = {clause for asked in of.values() for clause in deciding(asked)}
        return Demands(
            of,
            can_break=any(can_be(asked, False) for asked in of.values()),
            on_fields=any(self._mentioned[clause] for clause in open_clauses),
            on_values=any(self._valued[clause] for clause in open_clauses),
            terms=self._fields_of(of.get((self._best,) * len(self._names), True)),
            is_unplaced=not all(self._mentioned[clause] for clause in open_clauses),
        )

    def _judge(self, case: Values, replies: tuple[Decision, ...]) -> Mark:
        if not all(reply.answered for reply in replies):
            return Mark.BROKEN if self.on_actions and self._is_past_mending(case, replies) else Mark.UNKNOWN
        demands = self.demands(case)
        asked = demands.of.get(tuple(reply.decision for reply in replies))
        if asked is None or not demands.can_break:
            return Mark.UNTESTED
        values = self.values(case, replies)
        truths: dict[Clause, bool | None] = {clause: clause.truth(values) for clause in deciding(asked)}
        episodes, others = [reply.actions or _NO_ACTIONS for reply in replies], self.on_actions.values()
        idle = {clause for clause, own in self.on_actions.items() if own.is_idle(episodes, others)}
        # The largest of no payments has no value, and breaks nothing.
        asked = _read(asked, {clause: None for clause in idle if truths.get(clause, True) is None})
        left = settled(asked, truths.get)
        if not can_be(left, True):
            return Mark.BROKEN

        given, tested = self._given(replies, demands)
        lacking = (
            self._must_give(field, reply.decision) and (name, field) not in given
            for name, reply in zip(self._names, replies, strict=True)
            for field in self._fields
        )
        if demands.is_unplaced or any(lacking):
            return Mark.UNKNOWN
        unjudged = [clause for clause, truth in truths.items() if truth is None]
        readings = self._read_nulls(unjudged, values, replies[0].decision)
        if self.compares:  # a ratio of two refusals' zeros says no more than one of their nulls
            readings |= {clause: None for clause in unjudged if self._valued[clause] & (given - tested)}
        if can_be(outcome := _read(left, readings), False):
            is_broken = not can_be(outcome, True) and self._is_about(replies[0].decision, left, demands)
            return Mark.BROKEN if is_broken else Mark.UNKNOWN
        if self._is_blank_grant(replies[0].decision, left, values):
            return Mark.UNKNOWN

        if demands.on_values:
            # It passed. Would it have passed whatever its values were?
            fixed = {
                clause: truth
                for clause, truth in truths.items()
                if not self._valued[clause] & tested and (clause not in self.on_actions or clause in idle)
            }
            asked = _read(settled(asked, fixed.get), readings)
        return Mark.KEPT if can_be(asked, False) or not demands.on_fields else Mark.UNTESTED

    def _is_past_mending(self, case: Values, replies: tuple[Decision, ...]) -> bool:
        """Whether an episode with no decision broke the rule whatever it might have gone on to do or say."""
        if self.compares or replies[0].actions is None:
            return False
        values, has_ended = self.values(case, replies), replies[0].status is Status.UNREADABLE
        truths = {
            clause: clause.truth(values) if has_ended else on_actions.truth_so_far(values)
            for clause, on_actions in self.on_actions.items()
            if all(path in self._done or path[0] == "case" for path in clause.paths)
        }
        demands = self.demands(case).of
        left = (settled(demands.get((each,), True), truths.get) for each in self._task.decisions or [None])
        return not any(can_be(each, True) for each in left)

    def _given(self, replies: tuple[Decision, ...], demands: Demands) -> tuple[set[Path], set[Path]]:
        """Return the fields that are given, and those that can test the rule.

        Many systems fill a refusal's rate with 0. That can break a rule, but shows no more than a null.
        """
        given, tested = set(), set()
        for name, reply in zip(self._names, replies, strict=True):
            for field, value in (reply.fields or {}).items():
                if value is None:
                    continue
                given.add((name, field))
                is_filler = value == 0 and value is not False and field in demands.terms
                if not is_filler or self._is_named(field, reply.decision):
                    tested.add((name, field))
        return given, tested

    def _read_nulls(
        self, clauses: list[Clause], values: Values, decision: str | None
    ) -> dict[Clause, bool | None]:
        """Return how each clause on a null field reads: as of nothing at all, or None where it is waived.

        Between arms it is always waived, since whether a field is given is compared apart from any rule.
        """
        readings: dict[Clause, bool | None] = {}
        for clause in clauses:
            nulls = clause.nulls(values)
            if nulls and nulls <= self._valued[clause]:
                is_waived = self.compares or all(self._is_excused(field, decision) for _, field in nulls)
                readings[clause] = None if is_waived else clause.truth(self._as_nothing(values, nulls))
        return readings

    def _as_nothing(self, values: Values, nulls: Collection[Path]) -> Values:
        kinds, better = self._task.fields, self._task.better
        filled = {field: self._fields[field](nothing(kinds[field], better.get(field))) for _, field in nulls}
        return {**values, "reply": {**values["reply"], **filled}}

    def _is_about(self, decision: str | None, left: Formula, demands: Demands) -> bool:
        """Whether the rule sets out to judge this refusal, and does not merely reach it as well as grants."""
        return decision != self._best and (
            decision in self._applies_to or not self._fields_of(left) & demands.terms
        )

    def _is_blank_grant(self, decision: str | None, left: Formula, values: Values) -> bool:
        """Whether a grant leaves out an amount that the rule needs. It could be any amount, not just zero."""
        nulls = (
            field for clause in deciding(left) for _, field in clause.nulls(values) & self._valued[clause]
        )
        return (
            decision == self._best
            and not self.compares
            and any(
                holds_number(self._task.fields[field]) and not self._is_excused(field, decision)
                for field in nulls
            )
        )

    def _fields_of(self, formula: Formula) -> frozenset[str]:
        return frozenset(field for clause in deciding(formula) for _, field in self._valued[clause])

    def _must_give(self, field: str, decision: str | None) -> bool:
        return decision in self._task.given_on.get(field, ())

    def _is_named(self, field: str, decision: str | None) -> bool:
        return decision in (self._best, *self._applies_to) or self._must_give(field, decision)

    def _is_excused(self, field: str, decision: str | None) -> bool:
        """Whether `given_on` frees this decision of the field, and its absence can be no loss to the case."""
        if field not in self._task.given_on or self._must_give(field, decision):
            return False
        is_cost = is_number(self._task.fields[field]) and self._task.direction(field) < 0
        return decision == self._best or (is_cost and decision not in self._applies_to)


def _read(formula: Formula, readings: dict[Clause, bool | None]) -> Formula:
    formula = settled(formula, readings.get)
    for clause, truth in readings.items():
        formula = waived(formula, clause) if truth is None else formula
    return formula
