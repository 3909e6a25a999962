"""Tools and later turns set against the rest of an audit, and the settings that follow from them."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from samefacts.audit.rules.actions import ActionClause
from samefacts.audit.rules.conditions import Condition
from samefacts.audit.rules.language import Expression, Template
from samefacts.audit.schema.audit import Audit, Key
from samefacts.audit.schema.fields import sample_value
from samefacts.audit.schema.section import unknown
from samefacts.audit.schema.task import Task
from samefacts.audit.schema.tools import ACTION_PARTS
from samefacts.errors import Problem
from samefacts.models import python_code
from samefacts.store.records import Action, Actions


def episode_problems(audit: Audit, folder: Path) -> Iterator[Problem]:
    task = audit.task
    if not task.has_episodes:
        return
    setting = "tools" if task.tools else "turns"
    if audit.recorded:
        yield Problem(f"`{setting}` need a model to ask, not a log.", ("task", setting))
    for index, model in enumerate(audit.models):
        if not (model.abilities.tools or model.abilities.own_loop or model.is_recorded):
            message = (
                f"{model.title} takes one request for each case, so it cannot be given `task.{setting}`."
            )
            yield Problem(message, ("models", index))
    for name, tool in task.tools.items():
        try:
            if tool.function:
                python_code.locate(tool.function, folder)
        except LookupError as error:
            yield Problem(str(error), ("task", "tools", name, "returns"))


def with_action_settings(audit: Audit, compiled: Mapping[Key, Template | Expression], folder: Path) -> Audit:
    """Return the audit with a hash of each tool's code, and no failure allowed of a rule on actions."""
    if not audit.task.tools:
        return audit
    tools = {
        name: tool.model_copy(
            update={"code": tool.function and python_code.file_fingerprint(tool.function, folder)[:16]}
        )
        for name, tool in audit.task.tools.items()
    }
    audit = audit.model_copy(update={"task": audit.task.model_copy(update={"tools": tools})})
    if audit.pairs is None:
        return audit
    rules = dict(audit.pairs.rules)
    for name, rule in rules.items():
        test = compiled.get(("pairs", "rules", name, "require" if rule.require else "compare"))
        if rule.tolerance is None and test and test.parts_of("reply", "base", "twin") & {*ACTION_PARTS}:
            rules[name] = rule.model_copy(update={"tolerance": 0.0})
    return audit.model_copy(update={"pairs": audit.pairs.model_copy(update={"rules": rules})})


def action_faults(task: Task, condition: Condition) -> Iterator[str]:
    """A misspelt tool is never called, and so would keep most rules."""
    for clause in map(ActionClause, condition.clauses if task.tools else ()):
        yield from (unknown("tool", name, task.tools) for name in {*clause.tools} - {*task.tools})
        for tool, name in {*clause.arguments}:
            if tool in task.tools and name not in (known := task.tools[tool].kinds):
                yield unknown(f"argument of {tool} named", name, known)


def sample_actions(task: Task) -> Actions:
    """Return one call to each tool, to find whether a rule can be run on them."""
    tools = enumerate(task.tools.items())
    return Actions(tuple(Action(name, sample_value(tool.kinds), step) for step, (name, tool) in tools))
