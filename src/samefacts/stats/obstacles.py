"""Why a comparison is inconclusive, and how many more pairs would settle it."""

import math
from typing import Literal

import numpy as np

from samefacts.stats.comparison import FIRST_LOOK, Finding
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
    "one_decision",
    "too_few_clusters",
    "too_few_prompts",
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
    if design.may_hide_breach(sample.marks):
        return _why_missing(finding)
    if not evidence.unmet.any() and len(sample):
        return "cancelling" if finding.cancelling.unmet.any() else "group"
    # One decision's replies are to blame only if they, and not all the replies, lie outside their bound.
    exceeded, unmet = evidence.exceeded, evidence.unmet & ~evidence.of_decisions
    if exceeded.any() and evidence.of_decisions[exceeded].all():
        unmet = exceeded
    # The bound that is furthest from being met speaks for the rest.
    bound = int(np.where(unmet, evidence.bounds.log_wealth, np.inf).argmin())
    column = evidence.bounds.columns[bound]
    outcome, unanswered = design.outcomes[column], sample.marks.unanswered
    margin, clusters = outcome.margin or 0.0, design.clusters_of(sample.askings)
    if unanswered.any() and (unanswered.mean() >= margin / 2 or _would_hold_if_answered(finding)):
        return _why_missing(finding)
    tested = sample.marks.tested[:, column] & ~unanswered
    needed = pairs_to_clear(outcome.scale, margin, alpha=design.alpha)
    if outcome.among:
        return "one_decision"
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
    if outcome.scale is not Scale.LEVEL and gap > margin and (moves != 0).sum() >= FIRST_LOOK:
        # So many differences would have been shown, had each been a case of its own.
        differing = sample.askings.cases[tested][moves != 0]
        if clusters is not None and 2 * len(np.unique(clusters[tested][moves != 0])) < len(differing):
            return "too_few_clusters"
        if 2 * np.isin(differing, design.copies).sum() > len(differing):
            return "too_few_prompts"
    if outcome.scale is not Scale.LEVEL and moves.std() > gap * math.sqrt(len(moves)) / 2:
        return "noise"
    return "near_tolerance" if gap >= margin / 2 else "too_few_cases"


def _why_missing(finding: Finding) -> Reason:
    unplaced = np.isin(finding.sample.askings.cases, finding.design.unplaced).sum()
    return "unplaced" if 2 * unplaced > finding.sample.marks.unanswered.sum() else "unanswered"


def _would_hold_if_answered(finding: Finding) -> bool:
    design, answered = finding.design, finding.sample.take(~finding.sample.marks.unanswered)
    evidence = Evidence(design.outcomes, alpha=design.alpha, most=design.planned)
    evidence.add(
        answered.marks, np.zeros((len(answered), 2), dtype=bool), design.clusters_of(answered.askings)
    )
    return not (evidence.unmet & ~evidence.of_decisions | evidence.exceeded).any()


def pairs_to_settle(finding: Finding) -> int | None:
    """Return about how many more pairs like those seen would give a verdict, or None if no number would."""
    design, evidence = finding.design, finding.evidence
    if obstacle(finding) in ("too_few_prompts", "one_decision"):
        return None
    unmet = evidence.unmet & ~evidence.of_decisions
    to_hold = evidence.bounds.growth_needed(evidence.log_target)[unmet].max(initial=1.0)
    log_needed = math.log(2 * design.family * len(evidence.weights) / design.alpha)
    to_show = evidence.tests.growth_needed(log_needed).min(initial=np.inf)
    growth = min(to_hold, to_show) if unmet.any() else np.inf
    return math.ceil((growth - 1) * len(finding.sample) / 10) * 10 or None if np.isfinite(growth) else None
