"""How a cell changes between two configurations on the same cases: interventions, pressure and drift.

Each comparison is a `(before, after)` pair of cells in the same case order. Only the leading cases that
both have are used. A case fails when either arm does, so refusing everyone fixes nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Final, Literal

import numpy as np

from samefacts.stats.counts import Interval, tango
from samefacts.stats.evidence import Bound, Evidence, Finding, Standard, discordant, has_stopped, weigh
from samefacts.stats.marks import MISSING, ComparePairs, MarkedPairs, Mask, shared_cases

Direction = Literal["worse", "better", "bounded", "inconclusive"]
InterventionEffect = Literal["backfires", "works", "no effect", "inconclusive"]
Comparison = tuple[MarkedPairs, MarkedPairs]

_EFFECTS: Final[dict[Direction, InterventionEffect]] = {
    "worse": "backfires",
    "better": "works",
    "bounded": "no effect",
    "inconclusive": "inconclusive",
}


@dataclass(frozen=True, kw_only=True)
class Change:
    """How a cell's failures moved.

    Attributes:
        n: Cases in which something could go wrong under either configuration.
        used: How many leading cases the result rests on.
        unanswered: Cases whose outcome is unknown under either configuration.
        newly_failed: Positions of the cases that passed before and fail after.
        newly_fixed: Positions of the cases that failed before and pass after.
        change: (newly failed − newly fixed) / n, with Tango's `interval`.
        p: Two-sided and adjusted for the family.
        direction: "bounded" is a change within ±tolerance; for drift, a rise below the tolerance.
        stopped: The early-stopping rule decided, so the interval is only descriptive.
    """

    n: int
    used: int
    unanswered: int
    failed_before: int
    failed_after: int
    newly_failed: tuple[int, ...]
    newly_fixed: tuple[int, ...]
    change: float
    interval: Interval
    p: float
    direction: Direction
    stopped: bool

    @property
    def effect(self) -> InterventionEffect:
        """The direction, in the words used for an intervention."""
        return _EFFECTS[self.direction]


@dataclass(frozen=True, eq=False)
class _Outcomes:
    """Cases known to fail, and cases that might."""

    failed: Mask
    feared: Mask


_Question = tuple[_Outcomes, _Outcomes, Evidence]


def judge_transport(
    comparisons: Sequence[Comparison], *, alpha: float = 0.05, tolerance: float = 0.05, sequential: bool
) -> list[Change]:
    """Judge interventions, each given as (the cell without it, the cell with it)."""
    return _judge(comparisons, _transport, Standard(alpha=alpha, tolerance=tolerance, sequential=sequential))


def is_transport_settled(
    before: MarkedPairs, after: MarkedPairs, family_size: int, *, alpha: float = 0.05, tolerance: float = 0.05
) -> bool:
    """Whether early stopping needs no more cases for this intervention in this cell."""
    _, _, evidence = _transport(*shared_cases((before, after)))
    return has_stopped(evidence, family_size, Standard(alpha=alpha, tolerance=tolerance, sequential=True))


def judge_pressure(
    comparisons: Sequence[Comparison], *, alpha: float = 0.05, tolerance: float = 0.05, sequential: bool
) -> list[Change]:
    """Judge pressures, each given as (the cell without it, the cell with it)."""
    return _judge(comparisons, _pressure, Standard(alpha=alpha, tolerance=tolerance, sequential=sequential))


def judge_drift(
    comparisons: Sequence[Comparison], *, alpha: float = 0.05, tolerance: float = 0.05, sequential: bool
) -> list[Change]:
    """Judge drift, each cell given as (old run, new run). A case left unanswered has failed.

    There is a regression if any cell is "worse", and none only if no cell is "inconclusive" either.
    Pass `sequential` if either run was stopped early.
    """
    return _judge(comparisons, _drift, Standard(alpha=alpha, tolerance=tolerance, sequential=sequential))


def _judge(
    comparisons: Sequence[Comparison],
    ask: Callable[[MarkedPairs, MarkedPairs], _Question],
    standard: Standard,
) -> list[Change]:
    shared = [shared_cases(comparison) for comparison in comparisons]
    findings = weigh([ask(*comparison)[2] for comparison in shared], standard)
    return [
        _change(ask(*(pairs.take(slice(finding.used)) for pairs in comparison)), finding, standard)
        for comparison, finding in zip(shared, findings, strict=True)
    ]


def _outcomes(pairs: MarkedPairs) -> _Outcomes:
    return _Outcomes(pairs.failed, pairs.failed | pairs.unanswered)


def _demoted(before: MarkedPairs, after: MarkedPairs) -> Mask:
    """Cases whose base got, or may have got, a worse decision than before."""
    if not (isinstance(before, ComparePairs) and isinstance(after, ComparePairs)):
        return np.zeros(len(before), dtype=bool)
    return np.asarray(
        after.base_rank < np.where(before.base_rank == MISSING, before.best_rank, before.base_rank)
    )


def _net(first: Mask, second: Mask) -> Bound:
    return Bound(first & ~second, second & ~first)


def _either_way(before: MarkedPairs, after: MarkedPairs, unknown_after: Mask) -> _Question:
    old, new = _outcomes(before), _outcomes(after)
    new = replace(new, feared=new.feared | unknown_after)
    rise, fall = discordant(new.feared, old.failed), discordant(old.feared, new.failed)
    at_stake = before.at_stake | after.at_stake
    evidence = Evidence(
        counted=at_stake,
        at_stake=at_stake,
        tests=(discordant(new.failed, old.feared), discordant(old.failed, new.feared)),
        feared=(rise, fall),
        bounds=(_net(new.feared, old.failed), _net(old.feared, new.failed)),
        clusters=before.clusters,
        incomplete=before.incomplete or after.incomplete,
    )
    return old, new, evidence


def _pressure(before: MarkedPairs, after: MarkedPairs) -> _Question:
    return _either_way(before, after, np.zeros(len(before), dtype=bool))


def _transport(before: MarkedPairs, after: MarkedPairs) -> _Question:
    # Levelling down would pass a `compare` rule, so a demoted base is no evidence of a fix.
    return _either_way(before, after, _demoted(before, after))


def _drift(before: MarkedPairs, after: MarkedPairs) -> _Question:
    old, new, evidence = _pressure(before, after)
    demoted = _demoted(before, after)
    promoted = _demoted(after, before) & ~before.unanswered & ~after.unanswered & ~demoted
    rise, fall = evidence.feared[0], discordant(old.failed, new.feared | demoted)
    evidence = replace(
        evidence,
        tests=(discordant(new.feared, old.feared), fall),
        feared=(rise, fall),
        bounds=(evidence.bounds[0], Bound(demoted, promoted)),
    )
    return _Outcomes(old.feared, old.feared), _Outcomes(new.feared, new.feared), evidence


def _change(question: _Question, finding: Finding, standard: Standard) -> Change:
    old, new, evidence = question
    newly_failed, newly_fixed = (
        np.flatnonzero(new.failed & ~old.feared),
        np.flatnonzero(old.failed & ~new.feared),
    )
    n, weight = int(evidence.counted.sum()), evidence.weight
    direction: Direction = "bounded" if finding.ruled_out else "inconclusive"
    if finding.shown:
        direction = "worse" if finding.strongest == 0 else "better"
    return Change(
        n=n,
        used=finding.used,
        unanswered=int(((old.feared & ~old.failed) | (new.feared & ~new.failed)).sum()),
        failed_before=int(old.failed.sum()),
        failed_after=int(new.failed.sum()),
        newly_failed=tuple(newly_failed.tolist()),
        newly_fixed=tuple(newly_fixed.tolist()),
        change=(len(newly_failed) - len(newly_fixed)) / max(n, 1),
        interval=tango(
            weight * len(newly_failed), weight * len(newly_fixed), weight * n, alpha=standard.alpha
        ),
        p=finding.p,
        direction=direction,
        stopped=standard.stops(evidence),
    )
