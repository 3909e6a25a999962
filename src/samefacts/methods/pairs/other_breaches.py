"""Breaches of a rule that allows none, in replies that were asked for something other than its own cell."""

from collections.abc import Iterable, Iterator

from samefacts.audit.rules.judging import Mark, with_nulls
from samefacts.comparisons.cells import section_of
from samefacts.comparisons.wording import added, quoted_rule
from samefacts.results.cells import CellRecord
from samefacts.results.checks import Check
from samefacts.runner.case_names import CaseNames
from samefacts.runner.run import Run
from samefacts.store.records import Arm
from samefacts.words import counted

# What repeats and further askings of an arm have in common with it.
_SAME = ("method", "model", "surface", "level", "pressure", "intervention", "condition", "stage")


def other_breaches(run: Run, cells: Iterable[CellRecord]) -> list[Check]:
    """Return a violation for each such rule that some reply broke, though its cell found no failure.

    Other cells ask further cases, and noise is measured on repeats. One failure is one, whoever asked.
    """
    section, found = section_of(run.deployment), dict[tuple[str, str, str], Check]()
    names = CaseNames(run, identifies=False)
    for cell in cells:
        if cell.kind != "require" or cell.tolerance or cell.verdict == "violation":
            continue
        if cases := sorted({*_broken_cases(run, cell)}):
            finding = (
                f"{cell.model} broke the rule {quoted_rule(cell.rule, section)}{added(cell)}, where no "
                f"failure is allowed, in {counted(len(cases), 'case')} asked for another check or as a "
                f"repeat: {names.some(cases)}. `export --table` lists the replies."
            )
            found[cell.model, cell.rule, cell.pressure] = Check(
                method="pairs",
                model=cell.model,
                kind="rerun",
                name=f"{cell.rule}, in other replies{added(cell)}",
                verdict="violation",
                code="broken",
                summary=f"broken in {counted(len(cases), 'case')}",
                finding=finding,
            )
    return list(found.values())


def _broken_cases(run: Run, cell: CellRecord) -> Iterator[int]:
    def labels(arm: Arm) -> tuple[object, ...]:
        return tuple(getattr(arm, name) for name in _SAME)

    deployment, own = run.deployment, {labels(cell.arms.base), labels(cell.arms.twin)}
    rule = deployment.rules[cell.rule]
    for arm in (arm for arm in run.decisions if labels(arm) in own):
        for case, reply in run.arm(arm).items():
            facts = deployment.facts(case, cell.surface, arm.level) if rule.case_columns else {}
            if rule.judge_reply(facts, reply) is Mark.BROKEN and rule.covers(
                with_nulls(deployment.row(case))
            ):
                yield case
