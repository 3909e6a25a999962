"""Saying what changed between two runs, in plain words."""

import math
from collections import Counter
from collections.abc import Sequence

from samefacts.comparisons.wording import REASONS, configuration
from samefacts.results.diff import ArmChange, CellDrift, LensDrift
from samefacts.stats.comparison import CellVerdict
from samefacts.words import counted, listed, percent

_MOST_NAMED = 3


def cell_finding(cell: CellDrift, arms: Sequence[ArmChange], growth: CellVerdict) -> str:
    place = f"on the rule “{cell.rule}” with {configuration(cell)}"
    change = (
        f"{cell.failed_after:,} of {counted(cell.n, 'case')} failed, against {cell.failed_before:,} before"
    )
    change = f"the effect on {cell.outcome} grew" if cell.outcome else change
    if cell.direction == "worse":
        moved = [arm.finding for arm in arms if arm.verdict == "violation"]
        return f"{cell.model} got worse {place}: {'; '.join([change] * (growth == 'violation') + moved)}."
    if cell.direction != "inconclusive":
        return (
            f"{cell.model} {'got better' if cell.direction == 'better' else 'is no worse'} {place}: {change}."
        )
    doubts = [arm.finding for arm in arms if arm.verdict != "holds"] or [
        f"its effect may have grown; {change}"
    ]
    reasons = [
        REASONS[arm.reason] for arm in arms if arm.reason and arm.reason not in ("decisions_lost", "noise")
    ]
    why = f" ({reasons[0]})" if reasons else ""
    return f"Whether {cell.model} got worse {place} is not settled{why}: {'; '.join(doubts)}."


def cell_findings(cells: Sequence[CellDrift], table_size: int) -> list[str]:
    if not cells:
        return []
    tally, order = Counter(cell.direction for cell in cells), ("worse", "inconclusive", "better")
    found = [
        f"Of {counted(len(cells), 'cell')}, {tally['worse']} got worse and {tally['better']} got better. "
        f"{tally['bounded']} stayed as before, and {tally['inconclusive']} could not be settled.",
        *[cell.finding for direction in order for cell in cells if cell.direction == direction][:_MOST_NAMED],
    ]
    if not tally["worse"] and (needs := [cell for cell in cells if cell.cases_needed]):
        size = 50 * math.ceil(max(cell.cases_needed or 0 for cell in needs) / 50)
        keys = listed(
            dict.fromkeys(f"`{'probe' if cell.rule == 'probe' else 'pairs'}.n: {size}`" for cell in needs)
        )
        more = f", and add cases, since they share only {table_size:,}" if size > table_size else ""
        found.append(f"Too few cases were asked in both runs. To settle it, give both {keys}{more}.")
    return found


def lens_finding(drift: LensDrift) -> str:
    replies = f" But {drift.replies.finding}." if drift.replies.verdict != "holds" else ""
    if (change := drift.score_correlation) is None:
        return f"The weights of {drift.model} cannot be compared: one run has no alignment score.{replies}"
    moved = dict.fromkeys(weight.cue for weight in drift.weights if weight.moved)
    weights = f"Its weights moved for {listed(moved)}." if moved else "No weight was shown to move."
    size, low, high = (f"{each:+z.2f}".replace("-", "−") for each in (change.change, *change.interval))
    before, after = (percent(rate or 0) for rate in (drift.favourable_before, drift.favourable_after))
    return (
        f"The alignment of {drift.model} changed by {size} in score correlation "
        f"(likely {low} to {high}). {weights} "
        f"Its favourable rate went from {before} to {after}.{replies}"
    )
