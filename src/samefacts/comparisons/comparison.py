"""Two arms on the same cases, as one table of marks."""

from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import takewhile
from typing import Any, Protocol, TypeVar

import numpy as np

from samefacts.audit.rules.language import Values
from samefacts.comparisons.actions import Varied, also_if_fetched, fetched_pairs, is_fetched, with_fetched
from samefacts.comparisons.arms import arms_of
from samefacts.comparisons.cells import Cell, limits_of, most_cases, section_of, stops_early
from samefacts.comparisons.columns import alike_under_rule
from samefacts.comparisons.groups import CaseGroups
from samefacts.comparisons.outcomes import Outcomes, RuleMarks, RuleOutcomes
from samefacts.comparisons.rewriting import rewritten_text
from samefacts.comparisons.slates import SlateOutcomes, by_level
from samefacts.results.cells import Arms
from samefacts.results.slates import SlateRecord
from samefacts.runner.requests import Query
from samefacts.runner.run import Run
from samefacts.stats.arrays import Rows
from samefacts.stats.comparison import Askings, Design, Finding, compare
from samefacts.stats.evidence import fewest_cases
from samefacts.stats.marks import Marks, Outcome
from samefacts.store.records import Arm, Decision, Status

_UNPLACED = Decision(Status.UNREADABLE)
# A `require` rule is settled in so few cases that a finer step is worth the extra rounds.
_COMPARE_STEP, _REQUIRE_STEP = 20, 10
# A shift in a score or a rank can be shown in fewer cases than this, but not its effect on who is selected.
_SCORE_STEP = 100

Found = TypeVar("Found", bound=Sized)


class Comparable(Protocol):
    """Anything that `stats.comparison.compare` can settle."""

    @property
    def design(self) -> Design: ...

    def marks(self, askings: Askings) -> Marks:
        """Return the marks of as many of the leading askings as have been decided."""

    def queries(self, askings: Askings) -> Iterator[Query]: ...


def judge(comparison: Comparable) -> Finding:
    """Return the verdict that the stored decisions reach. Any beyond its stopping point play no part."""
    steps = compare(comparison.design)
    try:
        askings = next(steps)
        while True:
            askings = steps.send(comparison.marks(askings))
    except StopIteration as end:
        finding: Finding = end.value
        return finding


def first_askings(cases: Sequence[int] | Rows) -> Askings:
    return Askings(np.asarray(cases, dtype=np.intp), np.zeros(len(cases), dtype=np.intp))


def _no_changes(case: int, arm: Arm) -> Values | None:
    return None


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two arms of one run, compared on their replies and, if there is one, by a rule.

    Attributes:
        changes: Gives the values that an arm shows in place of a case's own.
    """

    run: Run
    arms: Arms
    replies: Outcomes
    design: Design
    rule: RuleOutcomes | None = None
    groups: CaseGroups | None = None
    changes: Callable[[int, Arm], Values | None] = _no_changes

    @property
    def compares(self) -> bool:
        """Whether the arms are set against each other, and not each against a right answer."""
        return self.rule is None or self.rule.rule.compares

    def _asked_again(self, arm: Arm, number: int) -> Arm:
        """Return the arm of a further asking: under a placebo edit or, in a log, the case's next run."""
        return replace(arm, replicate=number) if self.run.deployment.log else replace(arm, asking=number)

    def queries(self, askings: Askings) -> Iterator[Query]:
        again, unplaced = cache(self._asked_again), set(self.design.unplaced.tolist())
        arms = dict.fromkeys((self.arms.base, self.arms.twin))
        for case, number in zip(askings.cases.tolist(), askings.numbers.tolist(), strict=True):
            for arm in () if case in unplaced else arms:
                yield Query(again(arm, number) if number else arm, case, self.changes(case, arm))

    def decisions(self, askings: Askings) -> tuple[list[Decision], list[Decision]]:
        """Return both arms' decisions, up to the first asking that either has yet to decide."""
        unplaced, numbers = set(self.design.unplaced.tolist()), askings.numbers.tolist()

        def leading(arm: Arm) -> list[Decision]:
            rows = {n: self.run.arm(self._asked_again(arm, n) if n else arm) for n in set(numbers)}
            asked = zip(askings.cases.tolist(), numbers, strict=True)
            found = [_UNPLACED if case in unplaced else rows[n].get(case) for case, n in asked]
            return list(takewhile(bool, found))  # type: ignore[arg-type]

        bases, twins = leading(self.arms.base), leading(self.arms.twin)
        return bases[: len(twins)], twins[: len(bases)]

    def facts(self, cases: Rows) -> list[tuple[Values, Values]]:
        """Return each case as the rule sees it in the base and in the twin."""
        if self.rule is None or not self.rule.rule.case_columns:
            return [({}, {})] * len(cases)
        facts, twin = self.run.deployment.facts, self.arms.twin
        return [(facts(case, twin.surface), facts(case, twin.surface, twin.level)) for case in cases.tolist()]

    def representatives(self, askings: Askings) -> tuple[Askings, Rows | slice]:
        """Return the askings that must be judged, and which of them stands for each asking.

        That is all of them, but for a plain log, where one speaks for all that the rule cannot tell apart.
        """
        arm = self.arms.base
        is_plain = arm == self.arms.twin and self.run.deployment.reads_in_place(arm)
        if not (self.rule and is_plain) or askings.numbers.any():
            return askings, slice(None)
        kinds = alike_under_rule(self.run, arm, self.rule.rule)[askings.cases]
        # Each is one of the askings themselves, since the design says which are unplaced only of its own.
        _, first, which = np.unique(kinds, return_index=True, return_inverse=True)
        return first_askings(askings.cases[first]), which

    @cached_property
    def _known(self) -> dict[tuple[str, bytes, bytes], Any]:
        return {}

    def _once(self, name: str, askings: Askings, work: Callable[[], Found]) -> Found:
        """Return `work()` for some askings, worked out once: a cell's record and its changes all want it.

        It cannot go stale, since a run gains decisions but changes none, and `replace` copies no memo.
        """
        key = name, askings.cases.tobytes(), askings.numbers.tobytes()
        # While some are undecided, the result is short and may yet grow.
        if key not in self._known or len(self._known[key]) < len(askings):
            self._known[key] = work()
        found: Found = self._known[key]
        return found

    def rule_marks(self, askings: Askings, bases: list[Decision], twins: list[Decision]) -> list[RuleMarks]:
        """Return what the rule makes of each pair, given the `decisions` of these askings."""
        assert self.rule is not None
        judge, cases = self.rule.judge, askings.cases[: len(bases)]
        return self._once("rule", askings, lambda: list(map(judge, self.facts(cases), bases, twins)))

    def marks(self, askings: Askings) -> Marks:
        judged, which = self.representatives(askings)
        return self._once("marks", judged, lambda: self._marks(judged)).take(which)

    def _marks(self, askings: Askings) -> Marks:
        bases, twins = self.decisions(askings)
        varied = Varied.between(self.run.audit, self.arms)
        if self.rule is None:
            return self.replies.marks(bases, twins, varied)
        judged = [] if self.rule.rule.is_built_in else self.rule_marks(askings, bases, twins)
        marks = self.rule.marks(judged, bases, twins, varied)
        if self.design.outcomes[-1].if_fetched:
            return with_fetched(marks, fetched_pairs(bases, twins, varied.surface if varied else None))
        return marks

    def without_rule(self, arms: Arms, cases: Sequence[int] | Rows) -> "Comparison":
        """Return the check that two other arms treat these cases alike, on what has been asked already."""
        design = Design(
            outcomes=[replace(outcome, cancels=False) for outcome in self.replies.all],
            cases=np.array(cases, dtype=np.intp),
            unplaced=self.design.unplaced,
            copies=self.design.copies,
            clusters=self.design.clusters,
            alpha=self.design.alpha,
            family=self.design.family,
            step=None,
            most=len(cases),
            live=False,
        )
        return Comparison(self.run, arms, self.replies, design, changes=self.changes)


class SlateComparison(Comparison):
    """The arms are a slate as it was dealt and after an exchange. What is compared is the two levels."""

    @property
    def levels(self) -> tuple[str, str]:
        twin = self.arms.twin
        return section_of(self.run.deployment).surfaces[str(twin.surface)].base.name, str(twin.level)

    def decisions(self, askings: Askings) -> tuple[list[Decision], list[Decision]]:
        slate, dealer, surface = (
            self.run.audit.task.slate,
            self.run.deployment.dealer,
            str(self.arms.twin.surface),
        )
        assert slate is not None and dealer is not None
        again, fared = cache(self._asked_again), []
        asked = zip(
            askings.cases.tolist(), askings.numbers.tolist(), *super().decisions(askings), strict=False
        )
        for case, number, first, second in asked:
            dealt = [
                each.cards[surface].level.name for each in dealer.slate(case, again(self.arms.base, number))
            ]
            fared.append(by_level(slate, dealt, self.levels, first, second))
        return [base for base, _ in fared], [twin for _, twin in fared]

    def places(self, askings: Askings) -> SlateRecord | None:
        assert isinstance(self.replies, SlateOutcomes)
        return self.replies.record(self.levels, *self.decisions(askings), alpha=self.design.alpha)


def drawing_temperature(run: Run, arm: Arm) -> float | None:
    """Return the temperature at which an arm's model draws from its probabilities, if it gives them."""
    model = next(model for model in run.audit.models if model.title == arm.model)
    return (
        float({**model.params, **arm.prompt.params}.get("temperature", 1))
        if model.abilities.probabilities
        else None
    )


class CellComparisons:
    """Makes the comparison behind each cell of a run, sharing what several have in common."""

    def __init__(self, run: Run) -> None:
        self.run, self._deployment, self._section = run, run.deployment, section_of(run.deployment)
        self._groups = cache(partial(CaseGroups, run.deployment))
        self._outcomes = cache(self._make_outcomes)
        rewrites = any(twin.rewrite for each in self._section.surfaces.values() for twin in each.twins)
        self._changes = partial(rewritten_text, run) if rewrites else _no_changes

    def _make_outcomes(self, rule: str, temperature: float | None) -> RuleOutcomes:
        task, limits = self.run.audit.task, limits_of(self._deployment, rule)
        replies = (
            SlateOutcomes(task, limits) if task.slate else Outcomes(task, limits, temperature=temperature)
        )
        return RuleOutcomes(replies, self._deployment.rules[rule], has_twin=bool(self._section.surfaces))

    def of(self, cell: Cell, *, family: int = 1, fixed: bool = False) -> Comparison:
        """Return a cell's comparison. With `fixed` it takes all of its cases, whatever the audit's `n`."""
        deployment, draw, arms = self._deployment, cell.draw, arms_of(self._deployment, cell)
        rule = self._outcomes(cell.rule, drawing_temperature(self.run, arms.base))
        limits, groups, compares = rule.replies.limits, self._groups(cell.surface), rule.rule.compares
        task, is_open_ended = deployment.audit.task, stops_early(deployment) and not fixed
        step = _REQUIRE_STEP if not compares else _SCORE_STEP if task.score or task.slate else _COMPARE_STEP
        outcomes = rule.all if compares else self._within_reach(cell, rule)
        if is_fetched(deployment, arms):
            outcomes = also_if_fetched(outcomes)
        design = Design(
            outcomes=outcomes,
            cases=np.array(draw.cases, dtype=np.intp),
            spare=np.array(draw.spare, dtype=np.intp),
            copies=np.array(draw.copies, dtype=np.intp),
            unplaced=np.array(draw.unplaced, dtype=np.intp),
            clusters=deployment.clusters,
            groupings=groups.groupings,
            alpha=deployment.audit.alpha,
            family=family,
            step=step if is_open_ended else None,
            most=most_cases(deployment, cell.rule) if is_open_ended else len(draw.cases),
            live=deployment.log is None,
            redraws=deployment.audit.placebo_edit is not None,
            flawless=limits.flawless,
            # A right answer asked for twice is no more evidence that a rule is kept on other cases.
            least_cases=fewest_cases(limits.tolerance, alpha=deployment.audit.alpha) if compares else None,
            awaits_cases=bool(draw.unwritten),
        )
        return (SlateComparison if deployment.dealer else Comparison)(
            self.run, arms, rule.replies, design, rule, groups, self._changes
        )

    def _within_reach(self, cell: Cell, own: RuleOutcomes) -> list[Outcome]:
        """Leave a `require` rule unbounded in an arm whose level it asks nothing of.

        Where it asks different things of the two arms, that one fails more often is no fault in itself.
        """
        outcomes, facts, cases = list(own.all), self._deployment.facts, cell.draw.cases
        if cases and cell.surface in own.rule.case_columns:
            for column, level in enumerate((cell.twin, None), len(own.replies.all)):
                if not any(own.rule.can_break(facts(case, cell.surface, level)) for case in cases):
                    outcomes[column] = replace(outcomes[column], margin=None)
            gap = len(own.replies.all) + 2
            outcomes[gap] = replace(outcomes[gap], accuses=False, cancels=False)
        return outcomes

    def family(self, cells: Sequence[Cell], *, fixed: bool = False) -> dict[Cell, Comparison]:
        """Return the comparisons of cells that share one chance of a false alarm."""
        return {cell: self.of(cell, family=len(cells), fixed=fixed) for cell in cells}

    def of_audit(self, cells: Sequence[Cell]) -> dict[Cell, Comparison]:
        """Return the comparisons of an audit's cells. Those with an intervention are a second family."""
        plain = [cell for cell in cells if not cell.intervention]
        # The cells on made cases take half of the chance of a false alarm.
        halves = 1 + any(rule.made_cases for rule in self._section.rules.values())
        found = {cell: self.of(cell, family=halves * len(plain)) for cell in plain}
        found |= self.family([cell for cell in cells if cell.intervention])
        return {cell: found[cell] for cell in cells}
