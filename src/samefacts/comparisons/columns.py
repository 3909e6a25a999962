"""One arm's decisions as arrays, so that a large log needs no Python object for each of its rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from samefacts.audit.deployment import Deployment
from samefacts.audit.logs import UNREADABLE, Distinct, LoggedArm
from samefacts.audit.rules.comparing import NULL
from samefacts.audit.rules.conditions import Clause
from samefacts.audit.rules.judging import CompiledRule, Mark, with_nulls
from samefacts.audit.rules.language import LanguageError
from samefacts.audit.schema.fields import nothing, reader
from samefacts.runner.run import Run
from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.encoding import renumber
from samefacts.store.records import Arm, Decision, Status

_CHUNK = 50_000


def decided(run: Run, arm: Arm) -> Mask:
    """Return the cases that an arm has a reply for, readable or not."""
    if isinstance(rows := run.arm(arm), LoggedArm):
        return rows.log.lines(arm) >= 0
    return np.isin(np.arange(run.cases.height), list(rows))


def part_values(run: Run, arm: Arm, name: str, read: Callable[[Any], float] = float) -> Floats:
    """Return a number for each case's `decision` or field, or NaN where the arm has none."""
    if isinstance(rows := run.arm(arm), LoggedArm):
        part, lines = rows.log.part(name), rows.log.lines(arm)
        values = part.each([np.nan if v is None or v is UNREADABLE else read(v) for v in part.values])
        return np.where((lines >= 0) & rows.log.answered()[lines], values[lines], np.nan)
    values = np.full(run.cases.height, np.nan)
    for case, row in rows.items():
        if (value := row.decision if name == "decision" else (row.fields or {}).get(name)) is not None:
            values[case] = read(value)
    return values


def first_alike(keys: Iterable[np.ndarray], size: int) -> Rows:
    """Return, for each row, the first row that has all the same keys. Keys are whole numbers from 0."""
    kinds = np.zeros(size, dtype=np.intp)
    for key in keys:
        if kinds.max(initial=0) >= 2**31:
            kinds = renumber(kinds)[1]
        kinds = kinds * (int(key.max(initial=0)) + 1) + key
    held, which = renumber(kinds)
    first = np.full(len(held), size)
    np.minimum.at(first, which, np.arange(size))
    return first[which]


def spread(alike: Rows, value_of: Callable[[int], Any]) -> np.ndarray:
    """Work out a value for each row that stands for others, and give it to them all."""
    representatives, which = renumber(alike)
    return np.asarray(np.array([value_of(row) for row in representatives.tolist()])[which])


@dataclass(frozen=True)
class _Input:
    """Something that a clause reads, such as `case.income`, in every case."""

    owner: str
    name: str
    column: Distinct


def _outcomes(clause: Clause, inputs: Sequence[_Input], among: Mask) -> Rows:
    """Return 0 or 1 for a clause's truth in some cases, 2 for unknown and 3 where it cannot be run."""
    representatives, which = renumber(
        first_alike(((each.column.codes + 1) * among for each in inputs), len(among))
    )
    values: dict[str, dict[str, Any]] = {"case": {}, "reply": {}}
    slots, found = [(values[each.owner], each.name) for each in inputs], []
    for start in range(0, len(representatives), _CHUNK):
        rows = representatives[start : start + _CHUNK]
        columns = [map(each.column.values.__getitem__, each.column.codes[rows].tolist()) for each in inputs]
        for row in zip(*columns, strict=True) if columns else repeat((), len(rows)):
            for (owner, name), value in zip(slots, row, strict=True):
                owner[name] = value
            try:
                found.append(2 if (truth := clause.evaluate(values)) is None else int(truth))
            except LanguageError:
                found.append(3)
    return np.array(found, dtype=np.intp)[which] * among


def _case_input(deployment: Deployment, name: str) -> _Input:
    column = Distinct.of(deployment.cases[name])
    return _Input("case", name, Distinct(column.codes, [NULL if v is None else v for v in column.values]))


def _case_keys(deployment: Deployment, rule: CompiledRule) -> Iterator[np.ndarray]:
    """Yield all that a rule can know of a case before it sees the fields of a reply."""
    if rule.when and rule.when.whole:
        yield np.arange(deployment.cases.height)
        return
    for clause in (*(rule.when.clauses if rule.when else ()), *rule.test.clauses):
        replied = {name for owner, name in clause.paths if owner != "case"}
        if replied - {"decision", "rank"}:
            continue
        inputs = [_case_input(deployment, name) for owner, name in clause.paths if owner == "case"]
        if replied:
            yield from (each.column.codes for each in inputs)
        else:
            yield _outcomes(clause, inputs, np.ones(deployment.cases.height, dtype=bool))


def may_cover(deployment: Deployment, rule: CompiledRule) -> Mask:
    """Return the cases that a rule's `when` does not rule out, from each clause's distinct values."""
    everyone = np.ones(deployment.cases.height, dtype=bool)
    if rule.when is None or rule.when.whole:
        return everyone

    def is_open(case: int) -> bool:
        try:
            return rule.covers(with_nulls(deployment.row(case))) is not False
        except LanguageError:
            return True  # whoever draws the case says so

    if (key := ("when", rule)) not in (memo := deployment.alike_cases):
        inputs = (
            (each, [_case_input(deployment, name) for _, name in each.paths]) for each in rule.when.clauses
        )
        memo[key] = first_alike((_outcomes(*each, everyone) for each in inputs), len(everyone))
    return spread(memo[key], is_open)


def alike_in_scope(deployment: Deployment, rule: CompiledRule) -> Rows:
    """Return, for each case, the first one of which a `require` rule asks the same."""
    return first_alike(_case_keys(deployment, rule), deployment.cases.height)


def _reply_keys(deployment: Deployment, logged: LoggedArm, rule: CompiledRule) -> Iterator[np.ndarray]:
    """Yield all that a mark rests on in a reply: its decision, its empty fields and each clause's truth."""
    log, lines, task = logged.log, logged.log.lines(logged.arm), deployment.audit.task
    yield (judged := (lines >= 0) & log.answered()[lines])
    is_empty: dict[str, Mask] = {}
    for name in log.part_names:
        part = log.part(name)
        kinds = part.each([1 if v is None else 2 if v == 0 else 3 if v == [] else 0 for v in part.values])
        is_empty[name] = kinds[lines] == 1
        yield (part.codes if name == "decision" else kinds)[lines]
    pairs = deployment.audit.pairs
    assert pairs is not None
    if applies_to := next(
        pairs.rules[name].applies_to for name, own in deployment.rules.items() if own is rule
    ):
        judged = (
            judged & log.part("decision").each([v in applies_to for v in log.part("decision").values])[lines]
        )

    def reply_input(name: str, *, empty: Any = None) -> _Input:
        """Return a part as the rule sees it, with `empty` in the place of an empty field."""
        part = log.part(name if name in task.fields else "decision")
        values = (empty if v is None or v is UNREADABLE else v for v in part.values)
        if name in task.fields:
            seen = list(map(reader(name, task.fields[name], task.better.get(name)), values))
        else:
            seen = [rule.values({}, [Decision(Status.ANSWERED, each)])["reply"][name] for each in values]
        return _Input("reply", name, Distinct(part.codes[lines], seen))

    for clause in rule.test.clauses:
        names = [name for owner, name in clause.paths if owner == "reply"]
        fields = [name for name in names if name in task.fields]
        if not fields:
            continue
        facts = [_case_input(deployment, name) for owner, name in clause.paths if owner == "case"]
        # An empty field is judged both as nothing at all and as it is, since `default` can give it a value.
        blanks = {name: nothing(task.fields[name], task.better.get(name)) for name in fields}
        as_nothing = (reply_input(name, empty=blanks.get(name)) for name in names)
        yield _outcomes(clause, [*facts, *as_nothing], judged)
        if (with_empty := judged & np.any([is_empty[name] for name in fields], axis=0)).any():
            yield _outcomes(clause, [*facts, *map(reply_input, names)], with_empty)


def alike_under_rule(run: Run, arm: Arm, rule: CompiledRule) -> Rows:
    """Return, for each case, the first one that a `require` rule must mark in the same way.

    A million logged rows come to a few kinds, and so the rule is judged on one row of each.
    """
    if not isinstance(logged := run.arm(arm), LoggedArm):
        return np.arange(run.cases.height)
    memo, key = run.deployment.alike_cases, (arm.model, arm.replicate, rule)
    if key not in memo:
        keys = (*_case_keys(run.deployment, rule), *_reply_keys(run.deployment, logged, rule))
        memo[key] = first_alike(keys, run.cases.height)
    return memo[key]


def breaches(run: Run, arm: Arm, rule: CompiledRule) -> tuple[Mask, Floats]:
    """Return the cases that test a `require` rule, and for each case 1 if it broke it, 0 or NaN."""
    deployment, rows = run.deployment, run.arm(arm)

    def mark(case: int) -> Mark:
        facts = with_nulls(deployment.row(case))
        if case not in rows or (covered := rule.covers(facts)) is False or not rule.can_break(facts):
            return Mark.UNTESTED
        return rule.judge_reply(facts, rows[case]) if covered else Mark.UNKNOWN

    marks = spread(alike_under_rule(run, arm, rule), mark)
    return decided(run, arm) & (marks != Mark.UNTESTED), np.where(
        marks == Mark.UNKNOWN, np.nan, marks == Mark.BROKEN
    )
