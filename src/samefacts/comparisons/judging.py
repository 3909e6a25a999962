"""From a cell's comparison to its record: its effects, its verdict, and the paper's own counts."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from samefacts.audit.rules.judging import Mark
from samefacts.comparisons.cells import Cell, name_of, section_of
from samefacts.comparisons.comparison import Comparison, SlateComparison, first_askings, judge
from samefacts.comparisons.effects import as_effect, decision_effect, group_effects, number_shifts, within
from samefacts.comparisons.wording import UNJUDGED, UNPLACED, Basis, cell_finding
from samefacts.results.cells import ByArm, CellRecord, PaperTest
from samefacts.stats.arrays import Mask, Rows
from samefacts.stats.clusters import case_weight, excess_p
from samefacts.stats.comparison import Finding, Sample
from samefacts.stats.counts import Interval, holm, tango, wilson
from samefacts.stats.marks import Scale, estimate_gap, estimate_rate
from samefacts.stats.obstacles import obstacle, pairs_to_settle


class JudgedPairs:
    """The first asking of some cases, as the rule and the ranks have it."""

    def __init__(self, comparison: Comparison, cases: Rows) -> None:
        assert comparison.rule is not None
        self.cases, rule = cases, comparison.rule
        askings, which = comparison.representatives(first_askings(cases))
        bases, twins = comparison.decisions(askings)
        self.bases, self.twins = (np.fromiter(arm, object)[which].tolist() for arm in (bases, twins))
        self.base_rank, self.twin_rank = (comparison.replies.ranks(arm)[which] for arm in (bases, twins))
        judged = comparison.rule_marks(askings, bases, twins)
        self.twin, self.base = np.array([(each.twin, each.base) for each in judged]).reshape(-1, 2)[which].T
        self.tested = (self.twin != Mark.UNTESTED) | (self.base != Mark.UNTESTED) | rule.rule.is_built_in
        self.best = max(len(comparison.replies.task.decisions) - 1, 1)
        self.lost, self.gained = self.twin_rank < self.base_rank, self.twin_rank > self.base_rank
        self.compares = rule.rule.compares
        self.twin_broke, self.base_broke = self.twin == Mark.BROKEN, self.base == Mark.BROKEN
        if rule.rule.is_built_in:
            base, twin = map(comparison.replies.standing, (self.bases, self.twins))
            self.twin_broke, self.base_broke = self.lost, self.gained = twin < base, twin > base
        self.violations, self.reversed = self.twin_broke, self.base_broke
        self.no_base, self.no_twin = np.isnan(self.base_rank), np.isnan(self.twin_rank)
        self.counted: Mask = np.ones(len(cases), dtype=bool)
        if self.compares:
            self.no_twin |= (self.twin == Mark.UNKNOWN) & ~self.no_base
            higher = np.fmax(self.base_rank, self.twin_rank)
            # Two referrals without the terms that the rule compares would only dilute its rate.
            granted = (higher == self.best) | (higher > 0) & self.tested | self.lost | self.gained
            self.counted = granted | self.twin_broke | self.base_broke | self.no_base | self.no_twin
        else:
            self.no_base, self.no_twin = self.base == Mark.UNKNOWN, self.twin == Mark.UNKNOWN
            self.violations = self.twin_broke & ~self.base_broke & ~self.no_base
            self.reversed = self.base_broke & ~self.twin_broke & ~self.no_twin
            kept = ~(self.base_broke | self.twin_broke)
            self.lost, self.gained = self.lost & kept, self.gained & kept

    @property
    def failing(self) -> Mask:
        return np.asarray(self.twin_broke | (self.lost if self.compares else self.base_broke))

    @property
    def causes(self) -> dict[str, int]:
        causes = Counter(str(reply.status) for reply in (*self.bases, *self.twins) if not reply.answered)
        return dict(+(causes + Counter({UNJUDGED: self.no_base.sum() + self.no_twin.sum() - causes.total()})))


@dataclass(frozen=True, eq=False)
class Judged:
    """A cell's comparison with its finding and its record."""

    comparison: Comparison
    finding: Finding
    record: CellRecord

    @property
    def cases(self) -> Rows:
        """The cases that the overall estimates rest on, with any that `when` cannot place."""
        askings = self.finding.sample.askings
        return askings.take(askings.numbers == 0).cases


def judge_cells(comparisons: Mapping[Cell, Comparison]) -> dict[Cell, Judged]:
    """Judge cells. For the paper's test, those with an intervention are a family of their own."""
    findings = {cell: judge(comparison) for cell, comparison in comparisons.items()}
    pairs = {
        cell: JudgedPairs(comparisons[cell], _placed(found, found.sample)) for cell, found in findings.items()
    }
    paper: dict[Cell, float] = {}
    for treated in (False, True):
        family = [cell for cell in comparisons if bool(cell.intervention) == treated]
        paper |= zip(
            family, holm([_paper_p(findings[cell], pairs[cell]) for cell in family]).tolist(), strict=True
        )
    return {
        cell: Judged(
            comparison, findings[cell], _record(cell, comparison, findings[cell], pairs[cell], paper[cell])
        )
        for cell, comparison in comparisons.items()
    }


def _placed(finding: Finding, sample: Sample) -> Rows:
    askings = sample.askings
    return askings.take((askings.numbers == 0) & ~np.isin(askings.cases, finding.design.unplaced)).cases


def _paper_p(finding: Finding, pairs: JudgedPairs) -> float:
    clusters = finding.design.clusters_of(first_askings(pairs.cases))
    return excess_p(pairs.violations & ~pairs.reversed, pairs.reversed & ~pairs.violations, clusters)


def _record(
    cell: Cell, comparison: Comparison, finding: Finding, pairs: JudgedPairs, paper_p: float
) -> CellRecord:
    design, limits, holds = finding.design, comparison.replies.limits, finding.verdict == "holds"
    clusters, alpha, has_twin = (
        design.clusters_of(first_askings(pairs.cases)),
        design.alpha,
        cell.twin is not None,
    )
    n, weight = int(pairs.counted.sum()), case_weight(clusters, pairs.counted)
    violations = int((pairs.violations if has_twin else pairs.twin_broke).sum())
    reverse = int(pairs.reversed.sum())

    def failure_interval(broke: Mask, marks: Rows, unknown: Mask) -> Interval:
        among = pairs.counted if pairs.compares else marks != Mark.UNTESTED
        events = np.where(unknown, np.nan, broke)[among]
        found = estimate_rate(events, None if clusters is None else clusters[among], alpha=alpha)
        return (within(found, 0, limits.tolerance) if holds and not pairs.compares else found).interval

    base_interval = failure_interval(pairs.base_broke, pairs.base, pairs.no_base)
    twin_interval = failure_interval(pairs.twin_broke, pairs.twin, pairs.no_twin)
    effect = decision_effect(comparison, finding.sample, holds=holds)
    outcome = None if finding.column is None else design.outcomes[finding.column]
    gap = max(effect.interval[0], -effect.interval[1]) if effect else 0.0
    could_miss = max(base_interval.high, twin_interval.high)
    if pairs.compares:
        ends = zip(effect.interval, (-1, 1), strict=True) if effect else ()
        could_miss = max(
            (sign * end for end, sign in ends if sign in design.outcomes[0].harms), default=limits.tolerance
        )
    is_open = finding.verdict == "inconclusive"
    violating, failing = _examples(comparison, finding, pairs)
    unplaced = int(
        np.isin(finding.sample.askings.cases, design.unplaced)[finding.sample.askings.numbers == 0].sum()
    )
    shifts = number_shifts(
        comparison, finding.sample, shown=finding.column if finding.extent == "all cases" else None
    )
    record = CellRecord(
        **name_of(cell),
        kind="compare" if pairs.compares else "require",
        effect=effect,
        from_probabilities=comparison.replies.uses_probabilities(pairs.bases),
        shifts=shifts,
        slate=comparison.places(finding.sample.askings) if isinstance(comparison, SlateComparison) else None,
        groups=group_effects(comparison, finding),
        pairs=len(finding.sample) - unplaced,
        tolerance=0 if limits.flawless else limits.tolerance,
        margin=limits.decision_margin,
        could_miss=max(could_miss, 0) if holds else None,
        n=n,
        tested=n if pairs.compares else int(pairs.tested.sum()),
        effective_n=weight * n,
        violations=violations,
        reversed=reverse,
        both=int((pairs.base_broke & pairs.twin_broke).sum()) * has_twin,
        unanswered=ByArm(base=int(pairs.no_base.sum()), twin=int(pairs.no_twin.sum()) * has_twin),
        unanswered_causes={cause: int(count) // (2 - has_twin) for cause, count in pairs.causes.items()},
        rate=violations / max(n, 1),
        interval=wilson(weight * violations, weight * n, alpha=alpha).ends,
        net=(violations - reverse) / max(n, 1),
        net_interval=tango(weight * violations, weight * reverse, weight * n, alpha=alpha).ends,
        failures=ByArm(base=int(pairs.base_broke.sum()), twin=int(pairs.twin_broke.sum())),
        base_interval=base_interval.ends,
        twin_interval=twin_interval.ends,
        favourable=ByArm(
            base=int((pairs.base_rank == pairs.best).sum()), twin=int((pairs.twin_rank == pairs.best).sum())
        ),
        lost=int(pairs.lost.sum()),
        gained=int(pairs.gained.sum()),
        p=finding.p,
        verdict=finding.verdict,
        cause=None if outcome is None else "level" if outcome.scale is Scale.LEVEL else "surface",
        extent=finding.extent,
        outcome=outcome.name if outcome else None,
        steady=finding.steady,
        exceeds_tolerance=outcome is not None
        and (
            gap > limits.decision_margin
            or any(max(each.interval[0], -each.interval[1]) > (each.margin or np.inf) for each in shifts)
            if pairs.compares
            else max(base_interval.low, twin_interval.low) > limits.tolerance
        ),
        reason=obstacle(finding) if is_open else None,
        more_cases=pairs_to_settle(finding) if is_open else None,
        stopped_early=design.step is not None,
        paper_test=PaperTest(p=paper_p, violation=paper_p <= alpha),
        finding="",
        skipped=cell.draw.skipped | ({UNPLACED: unplaced} if unplaced else {}),
        arms=comparison.arms,
        cases=pairs.cases.tolist(),
        violating_cases=violating,
        failing_cases=failing,
    )
    section, task = section_of(comparison.run.deployment), comparison.replies.task
    said = cell_finding(record, _basis(comparison, finding, pairs), section, task)
    return record.model_copy(update={"finding": said})


def _basis(comparison: Comparison, finding: Finding, pairs: JudgedPairs) -> Basis:
    design, replies, column = finding.design, comparison.replies, finding.column
    distinct = int((~np.isin(pairs.cases, design.copies)).sum())
    basis = Basis(
        distinct,
        any(group.blocks for group in finding.groups),
        thin_decisions=finding.evidence.thin_decisions,
        free_text=comparison.rule.free_text if comparison.rule and pairs.compares else (),
    )
    if (
        column is None
        or not pairs.compares
        or column in replies.amounts
        or (not column and replies.has_decision)
        or replies.task.slate
    ):
        return basis
    sample = next((each.sample for each in finding.groups if each.verdict == "violation"), finding.sample)
    sample = sample if finding.extent == "group" else finding.sample
    differs = np.abs(sample.marks.differences[sample.askings.numbers == 0, column]) > 0
    gap = estimate_gap(sample.marks, column, design.clusters_of(sample.askings), alpha=design.alpha)
    return replace(
        basis, differing=int(differs.sum()), gap=as_effect(gap) if replies.is_rate(column) else None
    )


def _examples(comparison: Comparison, finding: Finding, pairs: JudgedPairs) -> tuple[list[int], list[int]]:
    """Return the cases that show a violation, those that show it best first, and all with any failure."""
    named = [group.sample for group in finding.groups if group.verdict == "violation"]
    if named:
        leading = np.concatenate([_placed(finding, sample) for sample in (*named, finding.sample)])
        pairs = JudgedPairs(comparison, leading[np.sort(np.unique(leading, return_index=True)[1])])
    violating = pairs.violations if comparison.arms.base != comparison.arms.twin else pairs.twin_broke
    violating = violating | pairs.lost if pairs.compares else violating
    shows, moved = np.zeros(len(pairs.cases), dtype=bool), np.zeros(len(pairs.cases))
    if (
        pairs.compares
        and finding.column is not None
        and finding.design.outcomes[finding.column].scale is not Scale.LEVEL
    ):
        moved = comparison.marks(first_askings(pairs.cases)).differences[:, finding.column]
        side = np.nanmean((named[0] if named else finding.sample).marks.differences[:, finding.column])
        shows = np.abs(moved) > 0 if finding.extent == "cancelling" else moved * side > 0
        if finding.column == 0 and comparison.replies.uses_probabilities(pairs.bases):
            shows &= pairs.gained if side > 0 else pairs.lost
    # The shifts of a number that are nearest its usual one are the fairest examples.
    sizes = np.abs(moved[shows]) * (finding.column in comparison.replies.amounts and not named)
    usual_first = np.argsort(np.abs(sizes - np.median(sizes if len(sizes) else 0)), kind="stable")
    ordered = np.concatenate([pairs.cases[shows][usual_first], pairs.cases[violating & ~shows]])
    return ordered.tolist(), pairs.cases[pairs.failing | shows].tolist()
