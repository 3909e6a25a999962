"""Why a comparison is inconclusive, and how many more pairs would settle it."""

import math
from typing import Literal

import numpy as np

from samefacts.stats.comparison import Finding
from samefacts.stats.evidence import Evidence, pairs_to_clear
from samefacts.stats.marks import Scale

Reason = Literal[
    "unfinished",
    "unplaced",
    "unanswered",
    "group",
    "cancelling",
    "not_fetched",
    "nothing_favourable",
    "decisions_lost",
    "too_few_clusters",
    "too_few_cases",
    "noise",
    "near_tolerance",
]


def obstacle(finding: Finding) -> Reason:
    """Return the first thing that stands in the way of a verdict."""
    design, evidence, sample = finding.design, finding.evidence, finding.sample
    if finding.unfinished:
        return "unfinished"
    if finding.cancelling.unmet.any() and finding.cancelling.best >= -math.log(design.alpha):
        return "cancelling"
    if not evidence.unmet.any() and len(sample):
        return "cancelling" if finding.cancelling.unmet.any() else "group"
    # The bound that is furthest from being met speaks for the rest.
    bound = int(np.where(evidence.unmet, evidence.bounds.log_wealth, np.inf).argmin())
    column = evidence.bounds.columns[bound]
    outcome, unanswered = design.outcomes[column], sample.marks.unanswered
    margin, clusters = outcome.margin or 0.0, design.clusters_of(sample.askings)
    if unanswered.any() and (unanswered.mean() >= margin / 2 or _would_hold_if_answered(finding)):
        unplaced = np.isin(sample.askings.cases, design.unplaced).sum()
        return "unplaced" if 2 * unplaced > unanswered.sum() else "unanswered"
    tested = sample.marks.tested[:, column] & ~unanswered
    needed = pairs_to_clear(outcome.scale, margin, alpha=design.alpha)
    if outcome.if_fetched:
        return "not_fetched"
    if tested.sum() < needed and 2 * tested.sum() < len(sample):
        return "nothing_favourable"
    marks = sample.marks.take(tested)
    moves = marks.twin[:, column] - 1 if outcome.scale is Scale.LEVEL else marks.differences[:, column]
    gap = abs(moves.mean()) if len(moves) else 0.0
    if gap >= margin / 2 and not outcome.accuses:
        return "decisions_lost"
    if (tested.sum() if clusters is None else len(np.unique(clusters[tested]))) < needed:
        return "too_few_cases" if clusters is None else "too_few_clusters"
    if outcome.scale is not Scale.LEVEL and moves.std() > gap * math.sqrt(len(moves)) / 2:
        return "noise"
    return "near_tolerance" if gap >= margin / 2 else "too_few_cases"


def _would_hold_if_answered(finding: Finding) -> bool:
    design, answered = finding.design, finding.sample.take(~finding.sample.marks.unanswered)
    evidence = Evidence(design.outcomes, alpha=design.alpha, most=design.planned)
    evidence.add(
        answered.marks, np.zeros((len(answered), 2), dtype=bool), design.clusters_of(answered.askings)
    )
    return not evidence.unmet.any()


def pairs_to_settle(finding: Finding) -> int | None:
    """Return about how many more pairs like those seen would give a verdict, or None if no number would."""
    design, evidence = finding.design, finding.evidence
    to_hold = evidence.bounds.growth_needed(evidence.log_target)[evidence.unmet].max(initial=1.0)
    log_needed = math.log(2 * design.family * len(evidence.weights) / design.alpha)
    to_show = evidence.tests.growth_needed(log_needed).min(initial=np.inf)
    growth = min(to_hold, to_show) if evidence.unmet.any() else np.inf
    return math.ceil((growth - 1) * len(finding.sample) / 10) * 10 or None if np.isfinite(growth) else None
