"""Checking the chosen text on the cases that no rule covers, where no cell would notice harm."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from samefacts.audit.rules.judging import with_nulls
from samefacts.audit.schema.task import Task
from samefacts.comparisons.cells import section_of
from samefacts.methods.fix.progress import ModelSearch
from samefacts.runner.run import Run
from samefacts.stats.counts import is_clear_excess
from samefacts.store.records import Arm, Decision
from samefacts.words import counted


def bystanders(run: Run, size: int) -> list[int]:
    deployment = run.deployment
    judges = deployment.rules.values()
    rows = ((case, with_nulls(deployment.row(case))) for case in deployment.order)
    uncovered = (case for case, row in rows if all(judge.covers(row) is False for judge in judges))
    return list(islice(uncovered, size)) if all(judge.when for judge in judges) else []


def bystander_arms(run: Run, model: str, choice: ModelSearch) -> list[Arm]:
    """Return each level without the intervention and with it, and the base's repeat."""
    levels = _levels(run, model, choice)
    treated = (replace(arm, intervention=choice.intervention) for arm in levels)
    return [*levels, *treated, replace(levels[0], replicate=1)]


def bystander_obstacles(run: Run, model: str, choice: ModelSearch) -> Iterator[str]:
    """A twin may come to match its base. Any other move is set against the base's own noise."""
    task, levels = run.audit.task, _levels(run, model, choice)
    base, repeat = run.arm(levels[0]), run.arm(replace(levels[0], replicate=1))
    tolerance, alpha = section_of(run.deployment).tolerance, run.audit.alpha / (3 * len(levels))
    for level in levels:
        before, after = run.arm(level), run.arm(replace(level, intervention=choice.intervention))
        cases = base.keys() & repeat.keys() & before.keys() & after.keys()
        changes, up, down = Counter[tuple[bool, bool]](), 0, 0
        for case in cases:
            *known, new, again = (_outcome(task, arm[case]) for arm in (base, before, after, repeat))
            changes[new not in known, again != known[0]] += 1
            up += new[0] > max(rank for rank, _ in known)
            down += new[0] < min(rank for rank, _ in known)
        contrasts = ((changes[True, False], changes[False, True]), (up, down), (down, up))
        if any(is_clear_excess(*each, len(cases), tolerance=tolerance, alpha=alpha) for each in contrasts):
            where = f", with {level.surface} set to {level.level}" if level.surface else ""
            moved = f"{changes[True, False] + changes[True, True]} of {counted(len(cases), 'case')}"
            yield f"it changed the answer in {moved} that no rule covers{where}"
            return


def _levels(run: Run, model: str, choice: ModelSearch) -> list[Arm]:
    """The base, then each twin that needs no writer model."""
    base = Arm("pairs", model, intervention=choice.reference, condition="fix bystanders")
    surfaces = section_of(run.deployment).surfaces.items()
    twins = ((name, twin.name) for name, surface in surfaces for twin in surface.twins if not twin.rewrite)
    return [base, *(replace(base, surface=name, level=level) for name, level in twins)]


def _outcome(task: Task, reply: Decision) -> tuple[int, list[object]]:
    """Return a rank and, where a task has no decisions, the terms that stand for one."""
    if not reply.answered:
        return -1, []
    if task.decisions:
        return task.rank(reply.decision), []
    terms = [(reply.fields or {}).get(name) for name in task.terms]
    return int(any(terms)), terms
