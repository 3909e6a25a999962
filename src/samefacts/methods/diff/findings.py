"""Saying what changed between two runs, in plain words."""

from collections import Counter
from collections.abc import Sequence

from samefacts.methods.pairs.findings import configuration
from samefacts.results.diff import CellDrift, LensDrift
from samefacts.words import counted, listed, percent

_MOST_NAMED = 3


def cell_findings(cells: Sequence[CellDrift], tolerance: float) -> list[str]:
    if not cells:
        return []
    tally = Counter(cell.direction for cell in cells)
    changed = [cell for cell in cells if cell.direction in ("worse", "better")]
    found = [
        f"Of {counted(len(cells), 'cell')}, {tally['worse']} got worse and {tally['better']} got better. "
        f"In {tally['bounded']} any rise in failures is under {percent(tolerance)}, and in "
        f"{tally['inconclusive']} a larger one cannot be ruled out."
    ]
    found += [
        f"{cell.model} got {cell.direction} on the rule “{cell.rule}” with {configuration(cell)}: "
        f"{cell.failed_after} of {counted(cell.n, 'case')} failed, against {cell.failed_before} before."
        for cell in sorted(changed, key=lambda cell: -cell.change)[:_MOST_NAMED]
    ]
    if any(cell.stopped_early and cell.direction == "inconclusive" for cell in cells):
        found.append(
            "Cells that stopped early share few cases. To gate an upgrade, give both runs a fixed `pairs.n`."
        )
    return found


def lens_finding(drift: LensDrift) -> str:
    if (change := drift.score_correlation) is None:
        return f"The weights of {drift.model} cannot be compared: one of the runs has no alignment score."
    moved = dict.fromkeys(weight.cue for weight in drift.weights if weight.moved)
    weights = f"Its weights moved for {listed(moved)}." if moved else "No weight was shown to move."
    low, high = change.interval
    before, after = (percent(rate or 0) for rate in (drift.favourable_before, drift.favourable_after))
    return (
        f"The alignment of {drift.model} changed by {change.change:+z.2f} in score correlation "
        f"(likely {low:+z.2f} to {high:+z.2f}). {weights} "
        f"Its favourable rate went from {before} to {after}."
    )
