"""The size of a comparison's effects, in their own units, overall and in each group."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from samefacts.comparisons.comparison import Comparison
from samefacts.comparisons.groups import is_rare
from samefacts.comparisons.outcomes import failures, scores_of
from samefacts.results.cells import Effect, GroupEffect, Selection, Shift
from samefacts.stats.comparison import Finding, Sample
from samefacts.stats.counts import Interval
from samefacts.stats.marks import Estimate, Marks, estimate_gap, estimate_shift
from samefacts.store.records import Decision


def as_effect(estimate: Estimate) -> Effect:
    return Effect(estimate=estimate.value, interval=estimate.interval.ends)


def within(estimate: Estimate, low: float, high: float) -> Estimate:
    """Narrow an interval to bounds that the same bets met at an earlier look."""
    limits, value = estimate.interval, estimate.value
    return replace(
        estimate, interval=Interval(min(value, max(limits.low, low)), max(value, min(limits.high, high)))
    )


def decision_effect(comparison: Comparison, sample: Sample, *, holds: bool = False) -> Effect | None:
    """Return the gap in the rate of the best decision."""
    design, arms = comparison.design, comparison.arms
    if not comparison.replies.has_decision or arms.base == arms.twin:
        return None
    found, outcome = (
        estimate_gap(sample.marks, 0, design.clusters_of(sample.askings), alpha=design.alpha),
        design.outcomes[0],
    )
    if holds and outcome.margin:
        found = within(found, *(sign * (outcome.margin if sign in outcome.harms else 1) for sign in (-1, 1)))
    return as_effect(found)


def favourable_effect(comparison: Comparison, sample: Sample, *, holds: bool = False) -> Effect | None:
    """Return the gap in the rate of the best decision or, for a score alone, in the selection rate."""
    if comparison.replies.task.score and not comparison.replies.task.decisions:
        return _selection(comparison, sample, comparison.decisions(sample.askings))
    return decision_effect(comparison, sample, holds=holds)


def _selection(comparison: Comparison, sample: Sample, decisions: Sequence[Sequence[Decision]]) -> Selection:
    """Return the gap in selection rates. A median cut-off is that of both arms, to favour neither."""
    design, score = comparison.design, comparison.replies.task.score
    assert score is not None
    scores = np.array([scores_of(arm) for arm in decisions])
    cutoff = score.cutoff_among(scores)
    base, twin = cutoff.selects(scores)[:, :, None]
    both, marks = ~np.isnan(twin - base), Marks(base, twin, np.ones(base.shape, dtype=bool))
    gap = estimate_gap(marks, 0, design.clusters_of(sample.askings), alpha=design.alpha)
    return Selection(
        cutoff=cutoff.value,
        selected=cutoff.words,
        base=base[both].sum() / max(both.sum(), 1),
        twin=twin[both].sum() / max(both.sum(), 1),
        **dict(as_effect(gap)),
    )


def number_shifts(comparison: Comparison, sample: Sample, *, shown: int | None = None) -> list[Shift]:
    """Return the mean shift of each number that some pair gave in both arms.

    An interval needs a limit to how far one pair can differ: the number's range, or else its largest value.
    For the column in which a shift was `shown`, it is half as much again as the largest difference.
    """
    design, replies, shifts = comparison.design, comparison.replies, []
    amounts = replies.amounts if comparison.arms.base != comparison.arms.twin else {}
    decisions = comparison.decisions(sample.askings) if amounts else ()
    for column, measure in amounts.items():
        tested, clusters = sample.marks.tested[:, column], design.clusters_of(sample.askings)
        base, twin = (replies.read(measure, arm)[tested] for arm in decisions)
        if np.isnan(moved := twin - base).all():
            continue
        largest = max(replies.width(measure) or np.nanmax(np.abs([base, twin])), np.nanmax(np.abs(moved)))
        if column == shown:
            largest = min(largest, 1.5 * np.nanmax(np.abs(moved)))
        found = estimate_shift(
            moved, float(largest), None if clusters is None else clusters[tested], alpha=design.alpha
        )
        unit = replies.width(measure) or np.nanmean(np.maximum(np.abs(base), np.abs(twin)))
        margin = (share := design.outcomes[column].margin) and share * float(unit)
        selection = _selection(comparison, sample, decisions) if replies.task.is_score(measure.name) else None
        shifts.append(
            Shift(field=measure.name, n=found.n, margin=margin, selection=selection, **dict(as_effect(found)))
        )
    return shifts


def group_effects(comparison: Comparison, finding: Finding) -> list[GroupEffect]:
    """Return the groups that an effect falls on, and then the others that were declared or not cleared."""
    effects, groupings, deployment = [], comparison.design.groupings, comparison.run.deployment
    for group in sorted(finding.groups, key=lambda group: (group.verdict != "violation", not group.blocks)):
        sample, first = group.sample, group.sample.askings.numbers == 0
        if comparison.groups and groupings and len(sample):
            members = groupings.members(group.group, np.arange(len(groupings.codes)))
            effects.append(
                GroupEffect(
                    where=comparison.groups.where(group.group),
                    declared=group.declared,
                    n=int(first.sum()),
                    effect=decision_effect(comparison, sample),
                    shifts=number_shifts(
                        comparison, sample, shown=finding.column if group.verdict == "violation" else None
                    ),
                    failures=int((failures(comparison.design.outcomes, sample.marks)[first] > 0.5).sum()),
                    verdict=group.verdict,
                    rare=is_rare(deployment, members),
                )
            )
    return effects
