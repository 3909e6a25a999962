"""Faults in rules: names that are unknown, values that are misspelt, and tests that nothing could fail."""

from collections.abc import Collection, Iterator
from itertools import product
from typing import Any

import polars as pl

from samefacts.audit.deployment import Deployment
from samefacts.audit.loading.surfaces import is_near
from samefacts.audit.rules.judging import CompiledRule, with_nulls
from samefacts.audit.rules.language import Expression, LanguageError
from samefacts.audit.schema.audit import Audit
from samefacts.audit.schema.fields import choices_by_name, sample_value
from samefacts.audit.schema.section import unknown
from samefacts.errors import Problem
from samefacts.store.records import Decision, Status
from samefacts.tables.values import same_value

_TRIAL_CASES = 50


def condition_faults(
    audit: Audit, columns: Collection[str], condition: Expression, *, setting: str
) -> Iterator[str]:
    task = audit.task
    replies = {"when": (), "require": ("reply",), "compare": ("base", "twin")}[setting]
    kinds = ({"decision": list(task.decisions), "rank": "integer"} if task.decisions else {}) | task.fields
    for name in condition.names - {"case", *replies}:
        owners = " and ".join(f"`{owner}`" for owner in (*replies, "case"))
        hint = f" Write `case.{name}`." if name in columns else ""
        yield f"`{setting}` sees only {owners}, not {name!r}.{hint}"
    if unused := [name for name in replies if name not in condition.names]:
        yield f"This never looks at `{unused[0]}`, so it would not test the model."
    known = [*columns, *(audit.pairs.surfaces if audit.pairs and replies else ())]
    yield from (unknown("column", name, known) for name in condition.parts_of("case") - {*known})
    yield from (unknown("field", name, kinds) for name in condition.parts_of(*replies) - {*kinds})
    choices = choices_by_name(kinds)
    for each in condition.compared:
        options = choices.get(each.part) if each.owner in replies else None
        if options and not any(same_value(each.constant, option) for option in options):
            yield unknown(each.part, each.constant, options)


def rule_problems(deployment: Deployment) -> Iterator[Problem]:
    """Run each rule on real cases and invented replies, so that it cannot break once calls are paid for."""
    task = deployment.audit.task
    fields = {name: sample_value(kind) for name, kind in task.fields.items()}
    samples = [Decision(Status.ANSWERED, decision, fields) for decision in task.decisions or (None,)]
    for name, judge in deployment.rules.items():
        faults = list(_misspelt_values(deployment, judge))
        for setting, message in faults or filter(None, [_first_fault(deployment, judge, samples)]):
            yield Problem(message, ("pairs", "rules", name, setting))


def _misspelt_values(deployment: Deployment, judge: CompiledRule) -> Iterator[tuple[str, str]]:
    """A test for a value that no case has would leave those cases out unseen."""
    surfaces = deployment.audit.pairs.surfaces if deployment.audit.pairs else {}
    for setting, condition in (("when", judge.when), (_test_setting(judge), judge.test)):
        tests = [each for each in (condition.compared if condition else ()) if each.owner == "case"]
        for each in tests:
            column = deployment.cases.get_column(each.part, default=None)
            if each.within or each.part in surfaces or column is None or column.dtype != pl.String:
                continue
            named = {str(other.constant).casefold() for other in tests if other.part == each.part}
            held = {value.casefold(): value for value in column.drop_nulls().unique(maintain_order=True)}
            near = (
                value
                for key, value in held.items()
                if key not in named and is_near(str(each.constant), value)
            )
            if str(each.constant).casefold() not in held and (meant := next(near, None)):
                yield setting, f"No case has the {each.part} {each.constant!r}. Did you mean {meant!r}?"


def _test_setting(judge: CompiledRule) -> str:
    return "compare" if judge.compares else "require"


def _first_fault(
    deployment: Deployment, judge: CompiledRule, samples: list[Decision]
) -> tuple[str, str] | None:
    views = [judge.view(sample) for sample in samples]
    trials: list[dict[str, Any]] = [
        {"reply": base, "base": base, "twin": twin} for base, twin in product(views, views)
    ]
    # Only a rule on the decision alone can be tried on every possible reply.
    tried, unbroken = 0, bool(judge.reads) and judge.reads <= {"decision", "rank"}
    surfaces = deployment.audit.pairs.surfaces.items() if deployment.audit.pairs else ()
    read = ((name, surface) for name, surface in surfaces if name in judge.test.parts_of("case"))
    levels = [(), *((name, twin.name) for name, surface in read for twin in surface.twins)]
    for case in deployment.order:
        setting = "when"
        try:
            if judge.covers(with_nulls(deployment.row(case))):
                tried, setting = tried + 1, _test_setting(judge)
                for level, trial in product(levels, trials):
                    kept = judge.test.evaluate({"case": deployment.facts(case, *level), **trial})
                    unbroken &= kept is True
        except LanguageError as error:
            if not isinstance(error.__cause__, ZeroDivisionError) or setting == "when":
                return setting, f"This fails on case {case + 1}: {error}."
            unbroken = False
        if tried >= _TRIAL_CASES and not (unbroken and "case" in judge.test.names):
            break
    if tried and unbroken:
        return _test_setting(judge), "No decision could break this on any case, so it tests nothing."
    return None if tried else ("when", "This covers none of the cases.")
