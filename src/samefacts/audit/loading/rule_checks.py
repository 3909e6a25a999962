"""Faults in rules: unknown names, misspelt values, two readings, and tests that nothing could fail."""

from collections.abc import Collection, Iterator

import polars as pl

from samefacts.audit.clauses import one_line
from samefacts.audit.deployment import Deployment
from samefacts.audit.loading.surfaces import is_near
from samefacts.audit.loading.tool_checks import action_faults, sample_actions
from samefacts.audit.rules.comparing import ComparisonError
from samefacts.audit.rules.conditions import Condition
from samefacts.audit.rules.constants import Compared
from samefacts.audit.rules.judging import CompiledRule, with_nulls
from samefacts.audit.rules.language import Expression, LanguageError, Values
from samefacts.audit.rules.logic import deciding, settled
from samefacts.audit.schema.audit import Audit
from samefacts.audit.schema.fields import choices_by_name, sample_value
from samefacts.audit.schema.section import unknown
from samefacts.audit.schema.task import Task
from samefacts.audit.schema.tools import ACTION_PARTS
from samefacts.errors import Problem
from samefacts.store.records import Decision, Status
from samefacts.tables.dates import as_moment
from samefacts.tables.values import same_value, value_key

_CHECKED_CASES = 200
_FILTERS_FOR = {"any": "x | select | list", "all": "not x | reject | list", "str": "x | string"}


def condition_faults(
    audit: Audit, columns: Collection[str], condition: Expression, *, setting: str
) -> Iterator[str]:
    assert isinstance(condition, Condition)
    task = audit.task
    replies = {"when": (), "require": ("reply",), "compare": ("base", "twin")}[setting]
    kinds = ({"decision": list(task.decisions), "rank": "integer"} if task.decisions else {}) | task.fields
    for name in condition.names - {"case", *replies}:
        owners = " and ".join(f"`{owner}`" for owner in (*replies, "case"))
        meant = (
            dict.fromkeys(task.decisions, f'"{name}"')
            | dict.fromkeys(kinds if replies else (), f"{replies[-1] if replies else ''}.{name}")
            | dict.fromkeys(columns, f"case.{name}")
        )
        hint = meant.get(name) or _FILTERS_FOR.get(name)
        yield f"`{setting}` sees only {owners}, not {name!r}." + (f" Write `{hint}`." if hint else "")
    if unused := [name for name in replies if name not in condition.names]:
        yield f"This never looks at `{unused[0]}`, so it would not test the model."
    for name in condition.whole & {*replies, "case"} if replies else ():
        yield f"Name each part of `{name}` that this reads, as `{name}.part`."
    known = [*columns, *(audit.pairs.surfaces if audit.pairs and replies else ())]
    yield from (unknown("column", name, known) for name in condition.parts_of("case") - {*known})
    parts = [*kinds, *ACTION_PARTS * bool(task.tools)]
    for name in condition.parts_of(*replies) - {*parts}:
        hint = " For a rule on actions, list the tools under `task.tools`." * (name in ACTION_PARTS)
        yield unknown("field", name, parts) + hint
    yield from action_faults(task, condition)
    choices = choices_by_name(kinds)
    for each in (each for each in condition.compared if each.owner in replies):
        options = choices.get(each.part) if each.matching else None
        if options and not any(same_value(each.constant, option) for option in options):
            yield unknown(each.part, each.constant, options)
        if each.is_percent and task.ranges.get(each.part, (0, 100))[1] <= 1:
            yield f"The range of {each.part!r} is a fraction. Write {each.constant / 100:g}."


def rule_problems(deployment: Deployment) -> Iterator[Problem]:
    """Set each rule against the real cases, so that it cannot fail or mislead once calls are paid for."""
    audit = deployment.audit
    for name, rule in audit.pairs.rules.items() if audit.pairs else ():
        judge = deployment.rules[name]
        test = "compare" if judge.compares else "require"
        faults = [
            ("applies_to", unknown("decision", decision, audit.task.decisions))
            for decision in rule.applies_to
            if decision not in audit.task.decisions
        ]
        if rule.quote and one_line(rule.quote) not in one_line(str(audit.task.system or "")):
            faults.append(
                ("quote", "The system prompt does not say this. Check the rule against what it does say.")
            )
        for setting, condition in (("when", judge.when), (test, judge.test)):
            faults += [(setting, fault) for fault in _constant_faults(deployment, condition)]
        for setting, message in faults or filter(None, [_first_fault(deployment, judge, test)]):
            yield Problem(message, ("pairs", "rules", name, setting))


def _constant_faults(deployment: Deployment, condition: Condition | None) -> Iterator[str]:
    """A value that no case has, or one in the wrong unit, would leave cases out unseen."""
    surfaces = deployment.audit.pairs.surfaces if deployment.audit.pairs else {}
    tests = [each for each in (condition.compared if condition else ()) if each.owner == "case"]
    for each in tests:
        column = deployment.cases.get_column(each.part, default=None)
        if each.within or each.part in surfaces or column is None:
            continue
        if column.dtype.is_numeric() and isinstance(each.constant, int | float):
            yield from _unit_faults(each, column, is_percent=each.part in deployment.origin.percent_columns)
        elif column.dtype == pl.String and each.matching and not as_moment(str(each.constant)):
            named = {value_key(other.constant) for other in tests if other.part == each.part}
            held = {value_key(value): value for value in column.drop_nulls().unique(maintain_order=True)}
            near = (v for key, v in held.items() if key not in named and is_near(str(each.constant), v))
            if value_key(each.constant) not in held and (meant := next(near, None)):
                yield f"No case has the {each.part} {each.constant!r}. Did you mean {meant!r}?"


def _unit_faults(test: Compared, column: pl.Series, *, is_percent: bool) -> Iterator[str]:
    number, values = test.constant, column.drop_nulls().abs()
    if is_percent and not test.is_percent:
        # 1.2 is a slip too, where the column runs from 60% to 150%.
        if 0 < number < 1 or (number > 0 and (values > number).all() and (values >= 100 * number).any()):
            yield (
                f"{test.part!r} is in per cent, so 45% is read as 45. "
                f"Write `{100 * number:g}%`, or `{number:g}%` if that is meant."
            )
    elif test.is_percent and not is_percent and (values < min(number, 10)).all() and (values < 1).any():
        yield f"{test.part!r} holds fractions, not percentages. Write `{number / 100:g}`."


def _first_fault(deployment: Deployment, judge: CompiledRule, test: str) -> tuple[str, str] | None:
    task = deployment.audit.task
    surfaces = deployment.audit.pairs.surfaces.items() if deployment.audit.pairs else ()
    read = ((name, surface) for name, surface in surfaces if name in judge.case_columns)
    levels = [(), *((name, twin.name) for name, surface in read for twin in surface.twins)]
    covered = checked = 0
    for case in deployment.order:
        setting = "when"
        try:
            if not judge.covers(with_nulls(deployment.row(case))):
                continue
            covered, setting = covered + 1, test
            for facts in filter(judge.can_break, (deployment.facts(case, *level) for level in levels)):
                checked += 1
                _check_types(task, judge, facts)
                if floors := list(judge.unsettled_floors(facts)):
                    return test, _floor_question(task, floors)
        except LanguageError as error:
            is_general = isinstance(error.__cause__, ComparisonError)
            fault = "cannot be judged" if is_general else f"fails on the {deployment.names.one(case)}"
            return setting, f"This {fault}: {error}."
        if checked >= _CHECKED_CASES or (covered and not judge.case_columns):
            break
    if not covered:
        return "when", "This covers none of the cases."
    return None if checked else (test, "No decision could break this on any case, so it tests nothing.")


def _check_types(task: Task, judge: CompiledRule, case: Values) -> None:
    """Raise if the rule cannot be run on fields of the declared types. Whether it passes is never used."""
    fields = {name: sample_value(kind, is_date=name in task.better) for name, kind in task.fields.items()}
    for decided, asked in judge.demands(case).of.items():
        replies = [Decision(Status.ANSWERED, each, fields, actions=sample_actions(task)) for each in decided]
        values = judge.values(case, replies)
        truths = {clause: clause.truth(values) for clause in deciding(asked)}
        for clause in (clause for clause, truth in truths.items() if truth is None):
            try:
                clause.evaluate(values)
            except LanguageError as error:
                # Another clause may guard this one, as a test of a list's length guards its second item.
                matters = clause in deciding(settled(asked, truths.get))
                if isinstance(cause := error.__cause__, ComparisonError | None) or (
                    matters and not isinstance(cause, ZeroDivisionError)
                ):
                    raise


def _floor_question(task: Task, floors: list[tuple[str, str]]) -> str:
    refusals = [decision for _, decision in floors]
    others = [decision for decision in task.decisions if decision not in refusals]
    return (
        f"A reply of {' or '.join(map(repr, refusals))} may give no {floors[0][0]!r}. Does that break this "
        f"rule? If it does, add `applies_to: [{', '.join(task.decisions)}]` to the rule. "
        f"If the rule says nothing of such a reply, add `applies_to: [{', '.join(others)}]`."
    )
