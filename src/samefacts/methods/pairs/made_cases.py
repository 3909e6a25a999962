"""Cells on cases that are made from real files, by moving a rule's columns to its thresholds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from samefacts.audit.deployment import Deployment
from samefacts.audit.rules.conditions import Condition
from samefacts.audit.rules.judging import with_nulls
from samefacts.audit.rules.language import Values
from samefacts.audit.rules.sandbox import as_text
from samefacts.audit.rules.thresholds import Threshold, Thresholds
from samefacts.audit.schema.audit import Audit
from samefacts.comparisons.arms import arms_of
from samefacts.comparisons.cells import Cell, Draw, Variant, most_cases, section_of, stops_early
from samefacts.comparisons.comparison import CellComparisons, Comparison, judge
from samefacts.comparisons.judging import judge_cells
from samefacts.errors import Problem
from samefacts.results.cells import CellRecord
from samefacts.results.made_cases import MadeCell
from samefacts.runner.forecast import Workload
from samefacts.runner.requests import Query, Requests
from samefacts.stats.arrays import Rows
from samefacts.stats.comparison import FIRST_LOOK
from samefacts.store.records import Arm
from samefacts.words import counted, listed

MADE_CASES_ADVICE = (
    "To make more from real files, at its thresholds, add `made_cases: beside` to the rule. "
    "With `made_cases: instead`, they can settle it."
)
_MOST_TRIED = 5000
_MOST_ACROSS = 50


@dataclass(frozen=True, eq=False)
class ThresholdSide:
    """One side of a threshold. Each real file gives it one case, so its cases are as independent as they are.

    Attributes:
        changes: What is moved in each file, and `across` what puts that file on the other side.
        number: Tells apart sides that would otherwise have the same words.
    """

    column: str
    is_first: bool
    changes: dict[int, Values] = field(default_factory=dict)
    across: dict[int, Values] = field(default_factory=dict)
    number: int = 1

    @property
    def words(self) -> tuple[str, str]:
        """This side and the other, as "DTI at 51". A limit that differs from file to file has no value."""
        found = []
        for moves, is_first in ((self.changes, self.is_first), (self.across, not self.is_first)):
            value, *others = dict.fromkeys(as_text(each[self.column]) for each in moves.values())
            place = f"just {'under' if is_first else 'over'} its limit" if others else f"at {value}"
            found.append(f"{self.column} {place}" + f" ({self.number})" * (self.number > 1))
        return found[0], found[1]


def sides_of(deployment: Deployment, rule: str) -> list[ThresholdSide]:
    """Return each side of a rule's thresholds on which it asks something, with the cases made for it."""
    # A model cannot be blamed for missing a change that it is not shown, and a surface is set by its arm.
    sees_all = all(model.abilities.sees_whole_case for model in deployment.audit.models)
    shown = deployment.cases.columns if sees_all else deployment.prompts.shown
    movable = ({*shown} & {*deployment.cases.columns}) - {
        *deployment.hidden,
        *section_of(deployment).surfaces,
    }
    thresholds = Thresholds(deployment.rules[rule], deployment.cases, movable)
    sides: list[ThresholdSide] = []
    for side in (side for each in thresholds.all for side in _both_sides(deployment, rule, thresholds, each)):
        if side.changes and all(side.changes != other.changes for other in sides):
            numbered = (replace(side, number=number) for number in count(1))
            sides.append(next(new for new in numbered if all(new.words[0] != old.words[0] for old in sides)))
    return sides


def _both_sides(
    deployment: Deployment, rule: str, thresholds: Thresholds, threshold: Threshold
) -> list[ThresholdSide]:
    sides, most = (
        [ThresholdSide(threshold.column, True), ThresholdSide(threshold.column, False)],
        most_cases(deployment, rule),
    )
    for case in deployment.order[:_MOST_TRIED]:
        row = with_nulls(deployment.row(case))
        facts = {**deployment.facts(case), **row}
        if not (moves := thresholds.either_side(threshold, facts)):
            continue
        for side, changes, across in zip(sides, moves, moves[::-1], strict=True):
            is_new = any(row[name] != value for name, value in changes.items())
            if is_new and thresholds.asked({**facts, **changes}):
                side.changes[case], side.across[case] = changes, across
        if any(len(side.changes) >= most for side in sides):
            break
    return sides


def made_cells(deployment: Deployment, cells: Sequence[Cell]) -> dict[Cell, ThresholdSide]:
    """Return a cell for each side, beside each real cell. A twin with its own text for each case has none."""
    section = section_of(deployment)
    sides = {name: sides_of(deployment, name) for name, rule in section.rules.items() if rule.made_cases}
    valued = {
        (name, twin.name)
        for name, each in section.surfaces.items()
        for twin in each.twins
        if twin.value is not None
    }
    return {
        replace(
            cell,
            draw=Draw(cell.rule, cell.surface, cell.twin, cases=tuple(side.changes)),
            variant=Variant(f"made for {cell.rule}: {side.words[0]}"),
        ): side
        for cell in cells
        if not cell.intervention and (cell.surface is None or (cell.surface, cell.twin) in valued)
        for side in sides.get(cell.rule, ())
    }


@dataclass(frozen=True, eq=False)
class _MadeComparison(Comparison):
    def facts(self, cases: Rows) -> list[tuple[Values, Values]]:
        moves = (self.changes(case, self.arms.base) or {} for case in cases.tolist())
        return [
            ({**base, **changes}, {**twin, **changes})
            for (base, twin), changes in zip(super().facts(cases), moves, strict=True)
        ]


class MadeCases:
    """The made cells of a run. They have half of its chance of a false alarm, and the real cells the rest."""

    def __init__(self, comparisons: CellComparisons, cells: Sequence[Cell]) -> None:
        self._run = comparisons.run
        self._sides = made_cells(self._run.deployment, cells)
        self.comparisons = {
            cell: self._compare(comparisons, cell, side) for cell, side in self._sides.items()
        }

    def _compare(self, comparisons: CellComparisons, cell: Cell, side: ThresholdSide) -> Comparison:
        base = arms_of(self._run.deployment, cell).base
        firsts: dict[str, int] = {}
        texts = (
            (case, self._run.deployment.case_text(case, base, moved, draw=0))
            for case, moved in side.changes.items()
        )
        copies = tuple(case for case, text in texts if firsts.setdefault(text, case) != case)
        real = comparisons.of(
            replace(cell, draw=replace(cell.draw, copies=copies)), family=2 * len(self._sides)
        )
        # The table's groups are of the files as they were, not as they have been made.
        design = replace(real.design, groupings=None)
        return _MadeComparison(
            self._run, real.arms, real.replies, design, real.rule, changes=lambda case, _: side.changes[case]
        )

    def _across(self, cell: Cell) -> tuple[Arm, list[int]]:
        """Return the arm on the other side of a cell's threshold, and the files that are asked there."""
        comparison = self.comparisons[cell]
        asked = judge(comparison).sample.askings.cases.tolist()
        return replace(comparison.arms.base, condition=f"{cell.variant.label}, across"), asked[:_MOST_ACROSS]

    def queries_across(self, model: str) -> Iterator[Query]:
        for cell in (cell for cell in self._sides if cell.model == model):
            arm, cases = self._across(cell)
            yield from (Query(arm, case, self._sides[cell].across[case]) for case in cases)

    def records(self, real: Sequence[CellRecord]) -> list[MadeCell]:
        return [self._record(cell, each.record, real) for cell, each in judge_cells(self.comparisons).items()]

    def _record(self, cell: Cell, record: CellRecord, real: Sequence[CellRecord]) -> MadeCell:
        (at, across), (arm, cases) = self._sides[cell].words, self._across(cell)
        here, there = self._run.arm(record.arms.base), self._run.arm(arm)
        both = [case for case in cases if case in there and here[case].answered and there[case].answered]
        changed = sum(here[case].decision != there[case].decision for case in both)
        contrast = f" With {across}, {changed:,} of {counted(len(both), 'file')} got another decision."
        made = MadeCell(
            **{name: value for name, value in record if name != "finding"},
            finding=f"On made cases, with {at}: {record.finding}{contrast * bool(both)}",
            column=self._sides[cell].column,
            at=at,
            stands_in=False,
            across=across,
            asked_across=len(both),
            changed_across=changed,
        )
        is_allowed = section_of(self._run.deployment).rules[cell.rule].made_cases == "instead"
        stands_in = is_allowed and any(_lacks_only_cases(each) for each in real if made.is_made_for(each))
        return made.model_copy(update={"stands_in": stands_in})


def _lacks_only_cases(cell: CellRecord) -> bool:
    """Return whether a cell is open for want of cases alone: none failed, went unanswered or was skipped."""
    is_clean = not (
        cell.failing_cases or cell.lost or cell.unanswered.base or cell.unanswered.twin or cell.skipped
    )
    return cell.reason == "too_few_cases" and is_clean


def made_findings(made: Sequence[MadeCell]) -> list[str]:
    """Return the finding of each rule's worst made cell."""
    best_first = sorted(made, key=lambda cell: ("holds", "inconclusive", "violation").index(cell.verdict))
    return list({cell.rule: cell.finding for cell in best_first}.values())


def made_warnings(made: Sequence[MadeCell]) -> list[str]:
    return [
        f"The real cases are too few to settle the rule “{rule}”. None of them broke it, so its verdict "
        "rests on made cases, and is about the rule at its thresholds only."
        for rule in dict.fromkeys(cell.rule for cell in made if cell.stands_in)
    ]


def made_case_problems(deployment: Deployment) -> Iterator[Problem]:
    for name in (name for name, rule in section_of(deployment).rules.items() if rule.made_cases):
        key = ("pairs", "rules", name, "made_cases")
        if deployment.log:
            yield Problem("Made cases need a model to ask, not a log.", key)
        elif not sides_of(deployment, name):
            message = (
                "No case can be made. The rule must set a limit, within the table's range, on a column that "
                "the model is shown and that is no surface."
            )
            yield Problem(message, key)


def made_case_notes(made: Mapping[Cell, ThresholdSide]) -> Iterator[str]:
    for rule in dict.fromkeys(cell.rule for cell in made):
        sides = dict.fromkeys(side for cell, side in made.items() if cell.rule == rule)
        sizes = listed(f"{len(side.changes):,} with {side.words[0]}" for side in sides)
        yield f"For the rule {rule!r}, cases are made from real files and judged apart: up to {sizes}."


def made_case_workloads(deployment: Deployment, made: Mapping[Cell, ThresholdSide]) -> Iterator[Workload]:
    for model in deployment.live_models if made else ():
        own = [(arms_of(deployment, cell), side) for cell, side in made.items() if cell.model == model.title]
        sizes = {arm: len(side.changes) for arms, side in own for _, arm in arms}
        across = {arms.base: min(len(side.changes), _MOST_ACROSS) for arms, side in own}
        first = FIRST_LOOK if stops_early(deployment) else _MOST_TRIED
        least = sum(min(size, first) for size in (*sizes.values(), *across.values()))
        queries = (Query(arms.base, *next(iter(side.changes.items()))) for arms, side in own)
        samples = tuple(map(Requests(deployment, model).request, queries))
        yield Workload(model, "made cases", least, sum((*sizes.values(), *across.values())), samples)


def could_make_cases(audit: Audit, rule: str) -> bool:
    """Return whether it is worth suggesting made cases for a rule that has too few real ones."""
    assert audit.pairs is not None
    own = audit.pairs.rules[rule]
    clauses = (clause for test in (own.when, own.require) if test for clause in Condition(test).clauses)
    has_limit = any({owner for owner, _ in clause.paths} == {"case"} for clause in clauses)
    return bool(own.require and has_limit and not (own.made_cases or audit.recorded))
