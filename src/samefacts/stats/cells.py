"""The verdict on each cell of a matched-pair audit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from samefacts.stats.cell_evidence import cell_evidence
from samefacts.stats.clusters import excess_p
from samefacts.stats.counts import Interval, holm, tango, wilson
from samefacts.stats.evidence import (
    Evidence,
    Finding,
    Standard,
    cases_to_settle,
    has_stopped,
    is_bounded,
    weigh,
)
from samefacts.stats.marks import FAIL, MISSING, PASS, ComparePairs, MarkedPairs, Mask, RequirePairs
from samefacts.stats.power import pairs_to_clear

CellVerdict = Literal["holds", "violation", "inconclusive"]
Cause = Literal["surface", "level"]
Reason = Literal[
    "unfinished",
    "unanswered",
    "nothing_favourable",
    "decisions_lost",
    "too_few_clusters",
    "too_few_cases",
    "noise",
    "near_tolerance",
]


@dataclass(frozen=True, kw_only=True)
class CellCounts:
    """What was seen in the cases that a verdict rests on. Missing replies are in n, and in no failure.

    Attributes:
        n: Pairs in which something could go wrong.
        effective_n: What n is worth once clusters are allowed for.
        violations: `require`: the base passes and the twin fails. `compare`: the rule fails.
        reversed: The same with the arms exchanged.
        both: `require`: both arms fail. `compare`: the rule fails in both directions.
        base_failures: `require`: the base fails. `compare`: the rule fails against the repeat.
        twin_failures: `require`: the twin fails. `compare`: the rule fails against the twin.
        lost: Twins with a worse decision than their base. Under `require`, those that still keep the rule.
        gained: Twins with a better one.
        rate: violations / n, with Wilson's `interval`.
        net: The twin's excess of failures over the base's, as a share of n, with Tango's `net_interval`.
            Under `compare`, the larger of that and (lost − gained) / n.
        violating: Positions of the cases in `violations` or, under `compare`, in `lost`.
        failing: Positions of the cases with any failure, in either arm.
    """

    n: int
    effective_n: float
    violations: int
    reversed: int
    both: int
    unanswered_base: int
    unanswered_twin: int
    unanswered_repeat: int
    base_failures: int
    twin_failures: int
    base_interval: Interval
    twin_interval: Interval
    lost: int
    gained: int
    rate: float
    interval: Interval
    net: float
    net_interval: Interval
    violating: tuple[int, ...]
    failing: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class CellResult(CellCounts):
    """A cell's counts and verdict.

    Attributes:
        p: Holm-adjusted; for stopped data, an always-valid p times the number of cells.
        exceeds_tolerance: For a violation, whether the lower limit of what caused it is above the tolerance.
        reason: Why the cell is inconclusive.
        more_cases: About how many more would settle it; None when no number would at the rates seen.
        used: How many leading cases the verdict and counts rest on.
        stopped: The early-stopping rule decided, so the intervals and `paper_p` are only descriptive.
        paper_p: The paper's test, violations against the reversed control, Holm-adjusted.
    """

    p: float
    verdict: CellVerdict
    cause: Cause | None
    exceeds_tolerance: bool
    reason: Reason | None
    more_cases: int | None
    used: int
    stopped: bool
    paper_p: float
    paper_violation: bool


def judge_cells(
    cells: Sequence[MarkedPairs], *, alpha: float = 0.05, tolerance: float = 0.05, sequential: bool
) -> list[CellResult]:
    """Judge a family of cells, holding the chance of any false violation to α.

    With `sequential`, each verdict is the first that its leading cases reach, so it is the same
    however many further cases were asked.
    """
    standard = Standard(alpha=alpha, tolerance=tolerance, sequential=sequential)
    findings = weigh([cell_evidence(pairs) for pairs in cells], standard)
    used = [pairs.take(slice(finding.used)) for pairs, finding in zip(cells, findings, strict=True)]
    paper = holm([_paper_p(pairs) for pairs in used])
    return [
        _result(pairs, finding, float(paper_p), len(cells), standard)
        for pairs, finding, paper_p in zip(used, findings, paper, strict=True)
    ]


def is_settled(pairs: MarkedPairs, family_size: int, *, alpha: float = 0.05, tolerance: float = 0.05) -> bool:
    """Whether early stopping needs no more cases for this cell: it has a verdict, or is at the cap."""
    standard = Standard(alpha=alpha, tolerance=tolerance, sequential=True)
    return has_stopped(cell_evidence(pairs), family_size, standard)


def _directions(pairs: MarkedPairs) -> tuple[Mask, Mask]:
    """The paper's violations and their reversed control."""
    if isinstance(pairs, RequirePairs):
        return (pairs.base == PASS) & (pairs.twin == FAIL), (pairs.base == FAIL) & (pairs.twin == PASS)
    return pairs.broken, (pairs.swapped == FAIL) & ~pairs.unanswered


def _paper_p(pairs: MarkedPairs) -> float:
    forward, backward = _directions(pairs)
    return excess_p(forward & ~backward, backward & ~forward, pairs.clusters)


def _count(pairs: MarkedPairs, evidence: Evidence, alpha: float) -> CellCounts:
    n, weight = int(evidence.counted.sum()), evidence.weight
    forward, backward = _directions(pairs)
    if isinstance(pairs, RequirePairs):
        base, twin = pairs.base == FAIL, pairs.twin == FAIL
        no_base, no_twin = pairs.base == MISSING, pairs.twin == MISSING
        gained = no_repeat = np.zeros_like(base)
        lost = gained if pairs.slid is None else pairs.slid
        both, contrasts = base & twin, [(forward, backward)]
    else:
        base, twin = (pairs.repeat == FAIL) & ~pairs.unanswered, forward
        no_base = pairs.base_rank == MISSING
        no_twin = (pairs.twin_rank == MISSING) | (pairs.unanswered & ~no_base)
        lost, gained, no_repeat = pairs.lost, pairs.gained, (pairs.repeat == MISSING) & ~no_base
        both = forward & backward
        contrasts = [(twin & (pairs.repeat == PASS), base & ~twin), (lost, gained)]
    up, down = max(((int(u.sum()), int(d.sum())) for u, d in contrasts), key=lambda pair: pair[0] - pair[1])

    def interval(cases: Mask) -> Interval:
        return wilson(weight * int(cases.sum()), weight * n, alpha=alpha)

    return CellCounts(
        n=n,
        effective_n=weight * n,
        violations=int(forward.sum()),
        reversed=int(backward.sum()),
        both=int(both.sum()),
        unanswered_base=int(no_base.sum()),
        unanswered_twin=int(no_twin.sum()),
        unanswered_repeat=int(no_repeat.sum()),
        base_failures=int(base.sum()),
        twin_failures=int(twin.sum()),
        base_interval=interval(base),
        twin_interval=interval(twin),
        lost=int(lost.sum()),
        gained=int(gained.sum()),
        rate=int(forward.sum()) / max(n, 1),
        interval=interval(forward),
        net=(up - down) / max(n, 1),
        net_interval=tango(weight * up, weight * down, weight * n, alpha=alpha),
        violating=tuple(
            np.flatnonzero(forward if isinstance(pairs, RequirePairs) else forward | lost).tolist()
        ),
        failing=tuple(np.flatnonzero(base | twin | lost).tolist()),
    )


def _result(
    pairs: MarkedPairs, finding: Finding, paper_p: float, family_size: int, standard: Standard
) -> CellResult:
    evidence = cell_evidence(pairs)
    counts = _count(pairs, evidence, standard.alpha)
    verdict: CellVerdict = "violation" if finding.shown else "holds" if finding.ruled_out else "inconclusive"
    surface = isinstance(pairs, ComparePairs) or finding.test_p[0] <= finding.threshold
    lower = counts.net_interval.low if surface else max(counts.base_interval.low, counts.twin_interval.low)
    unsettled = verdict == "inconclusive"
    return CellResult(
        **vars(counts),
        p=finding.p,
        verdict=verdict,
        cause=("surface" if surface else "level") if finding.shown else None,
        exceeds_tolerance=finding.shown and lower > standard.tolerance,
        reason=_reason(pairs, counts, standard) if unsettled else None,
        more_cases=cases_to_settle(evidence, family_size, standard) if unsettled else None,
        used=finding.used,
        stopped=standard.stops(evidence),
        paper_p=paper_p,
        paper_violation=paper_p <= standard.alpha,
    )


def _reason(pairs: MarkedPairs, counts: CellCounts, standard: Standard) -> Reason:
    if pairs.incomplete:
        return "unfinished"
    allowed = standard.tolerance * counts.n
    no_repeats = isinstance(pairs, ComparePairs) and pairs.lacks_repeats
    missing = max(int(pairs.unanswered.sum()), 0 if no_repeats else counts.unanswered_repeat)
    # A cell that is within its bounds and still inconclusive was held back by replies that are missing.
    if missing > allowed or is_bounded(cell_evidence(pairs.take(~pairs.unanswered)), standard):
        return "unanswered"
    stopped = standard.sequential and pairs.clusters is None
    needed = pairs_to_clear(alpha=standard.alpha, tolerance=standard.tolerance, sequential=stopped)
    worst = max(counts.base_failures, counts.twin_failures, counts.lost)
    noise = (
        max(counts.base_failures, min(counts.lost, counts.gained)) if isinstance(pairs, ComparePairs) else 0
    )
    # Noise far over the tolerance is the obstacle however many cases are added.
    if 2 * noise > worst and noise > max(2 * allowed, 5):
        return "noise"
    if isinstance(pairs, RequirePairs) and counts.lost > max(counts.twin_failures, allowed / 2):
        return "decisions_lost"
    tested = counts.n if pairs.idle is None or isinstance(pairs, ComparePairs) else int((~pairs.idle).sum())
    if tested < needed and 2 * tested < len(pairs):
        return "nothing_favourable"
    if counts.effective_n < needed:
        return "too_few_clusters" if counts.effective_n < counts.n else "too_few_cases"
    if 2 * noise > worst:
        return "noise"
    return "near_tolerance" if allowed / 2 <= worst <= 2 * allowed else "too_few_cases"
