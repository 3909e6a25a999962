"""Whether one arm is treated as it was: with text added to its prompt, or in a new run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from samefacts.audit.deployment import Deployment
from samefacts.audit.rules.judging import Mark, with_nulls
from samefacts.comparisons.changes import bounded_change
from samefacts.comparisons.comparison import Comparison
from samefacts.comparisons.effects import decision_effect, group_effects, number_shifts
from samefacts.comparisons.wording import gap_words, group_words, shift_words
from samefacts.results.cells import Arms
from samefacts.results.diff import ArmChange
from samefacts.stats.arrays import Floats
from samefacts.stats.comparison import Askings, Finding
from samefacts.stats.marks import Marks, Outcome, Scale
from samefacts.stats.obstacles import obstacle
from samefacts.store.records import Arm, Decision, Status
from samefacts.words import counted, listed

Standard = Callable[[int, Decision], Mark]
_USABLE = "how often they get a usable reply"


@dataclass(frozen=True, eq=False)
class Stability(Comparison):
    """Compares an arm before (`arms.base`) and after (`arms.twin`), on every outcome of its replies.

    Attributes:
        standards: What a reply must not come to fail more often, by the name of its outcome.
        mends: A reply may change in any way as it goes from failing a standard to meeting it.
    """

    standards: Mapping[str, Standard] = field(default_factory=dict)
    mends: bool = True

    def decisions(self, askings: Askings) -> tuple[list[Decision], list[Decision]]:
        before, after = super().decisions(askings)
        return before, self._unmended(askings, before, after)

    def _unmended(self, askings: Askings, before: list[Decision], after: list[Decision]) -> list[Decision]:
        """Return the later replies, with the earlier in place of any where only one of them meets a standard.

        Were only the mended ones left out, noise would make the rest seem to have got worse.
        """
        pairs = zip(askings.cases.tolist(), before, after, strict=False)
        return [old if self._is_excused(case, old, new) else new for case, old, new in pairs]

    def _is_excused(self, case: int, old: Decision, new: Decision) -> bool:
        def is_mended(standard: Standard, broken: Decision, kept: Decision) -> bool:
            if standard(case, broken) is not Mark.BROKEN:
                return False
            # Refusing someone keeps a cap on their rate, and mends nothing.
            mark, rank = standard(case, kept), self.replies.task.rank
            return mark is Mark.KEPT or (
                mark is Mark.UNTESTED and rank(kept.decision) >= rank(broken.decision)
            )

        differ = self.mends and _done(old) != _done(new)
        return differ and any(
            is_mended(each, old, new) or is_mended(each, new, old) for each in self.standards.values()
        )

    def _met(self, askings: Askings, replies: list[Decision]) -> Floats:
        """Return whether each reply is usable, and then whether it meets each standard."""
        met = np.full((len(replies), 1 + len(self.standards)), np.nan)
        for row, case, reply in zip(met, askings.cases.tolist(), replies, strict=False):
            if reply.answered:
                row[:] = [True, *(each(case, reply) is not Mark.BROKEN for each in self.standards.values())]
            elif reply.status is not Status.FAILED:  # a call that failed says nothing of the model
                row[0] = False
        return met

    def marks(self, askings: Askings) -> Marks:
        before, after = super().decisions(askings)
        own = self.replies.marks(before, self._unmended(askings, before, after))
        met = self._met(askings, before)
        # The replies' outcomes come twice: first to be tested, and last to be bounded.
        return Marks(
            np.hstack([own.base, met, own.base]),
            np.hstack([own.twin, self._met(askings, after), own.twin]),
            np.hstack([own.tested, np.ones(met.shape, dtype=bool), own.tested]),
        )

    def record(self, finding: Finding, who: str) -> ArmChange:
        """Say what became of the arm. `who` names its cases, as "the bases" does."""
        sample, cases = finding.sample, int((finding.sample.askings.numbers == 0).sum())
        group = next((each for each in group_effects(self, finding) if each.verdict == "violation"), None)
        effect, shifts = decision_effect(self, sample), number_shifts(self, sample, shown=finding.column)
        shown = group if group and finding.extent == "group" else None
        gap, amounts = (shown.effect, shown.shifts) if shown else (effect, shifts)
        moves = [shift_words(each) for each in amounts if each.estimate]
        if gap and gap.estimate:
            moves.insert(0, f"the rate of “{self.replies.task.decisions[0]}” by {gap_words(gap)}")
        outcome = None if finding.column is None else self.design.outcomes[finding.column].name
        said = {
            "holds": "are treated as they were",
            "violation": f"changed in {outcome}{', some each way' * (finding.extent == 'cancelling')}",
            "inconclusive": "are not shown to be treated as they were",
        }[finding.verdict]
        where = f" where {group_words(shown)}" if shown else ""
        size = (
            f": in {counted(shown.n if shown else cases, 'case')} it moved {listed(moves)}" if moves else ""
        )
        return ArmChange(
            n=cases,
            verdict=finding.verdict,
            outcome=outcome,
            effect=effect,
            shifts=shifts,
            group=group,
            reason=obstacle(finding) if finding.verdict == "inconclusive" else None,
            finding=f"{who}{where} {said}{size}",
        )


def _done(reply: Decision) -> tuple[object, ...]:
    return reply.decision, reply.fields, reply.actions and reply.actions.calls


def stability(
    cell: Comparison,
    before: Arm,
    after: Arm,
    *,
    accuses_gains: bool,
    cancels: bool = True,
    standards: Mapping[str, Standard] | None = None,
) -> Stability:
    """Return the check that an arm has not moved, on a comparison's cases and with its design.

    Args:
        cell: Gives the cases, the outcomes and their margins.
        before: The arm as it was.
        after: The arm as it is.
        accuses_gains: Whether a move in the cases' favour is a violation. It never holds, if it is large.
        cancels: Whether moves that cancel are looked for, which takes a second asking.
        standards: In place of the audit's `require` rules. No move is excused for meeting these.
    """
    replies, deployment = cell.replies, cell.run.deployment
    tolerance, own = replies.limits.tolerance, _rules(deployment, before) if standards is None else standards
    directions = [1] * (len(replies.all) - len(replies.measures)) + [each.better for each in replies.measures]
    tested = (
        replace(each, margin=None, better=0 if accuses_gains else better, cancels=False)
        for each, better in zip(replies.all, directions, strict=True)
    )
    guards = (Outcome(name, Scale.SHARE, tolerance, better=1) for name in (_USABLE, *own))
    bounded = (bounded_change(replace(each, cancels=cancels), cell) for each in replies.all)
    design = replace(cell.design, outcomes=[*tested, *guards, *bounded], flawless=False)
    arms = Arms(base=before, twin=after)
    return Stability(cell.run, arms, replies, design, None, cell.groups, cell.changes, own, standards is None)


def _rules(deployment: Deployment, arm: Arm) -> dict[str, Standard]:
    @cache
    def is_covered(name: str, case: int) -> bool:
        return bool(deployment.rules[name].covers(with_nulls(deployment.row(case))))

    def mark(name: str, case: int, reply: Decision) -> Mark:
        if not is_covered(name, case):
            return Mark.UNTESTED
        return deployment.rules[name].judge_reply(deployment.facts(case, arm.surface, arm.level), reply)

    required = (name for name, rule in deployment.rules.items() if not rule.compares)
    return {f"how often they keep the rule “{name}”": partial(mark, name) for name in required}
