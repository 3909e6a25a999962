"""Whether changing one cue changes the decision.

Moves up and down a cue cancel in a signed mean, so the cue is cut into levels and each is tested.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from samefacts.stats.counts import Interval, tango, wilson
from samefacts.stats.evidence import Bound, Evidence, Finding, Standard, Tally, discordant, weigh
from samefacts.stats.marks import MISSING, Cases, Marks, Mask

Codes = NDArray[np.intp]

_CUTS: Final = (10, 35, 65, 90)


@dataclass(frozen=True, kw_only=True, eq=False)
class Moves(Cases):
    """One cue moved in each case, and the decisions as ranks: 0 is the worst, MISSING is none.

    Attributes:
        from_level: The level of the case's own value.
        to_level: The level it was moved to.
        original: The decision on the case as it is.
        changed: The decision after the move.
        repeat: The decision on the case as it is, asked again.
        new_terms: Cases whose other outputs, such as a price, differ after the move.
        repeat_terms: Cases whose other outputs differ when asked again.
    """

    from_level: Codes
    to_level: Codes
    original: Marks
    changed: Marks
    repeat: Marks
    new_terms: Mask | None = None
    repeat_terms: Mask | None = None

    @property
    def flips(self) -> Mask:
        """Cases whose decision or terms changed with the cue."""
        return self.differs(self.changed) | (False if self.new_terms is None else self.new_terms)

    @property
    def noise(self) -> Mask:
        """Cases whose decision or terms changed with nothing moved."""
        return self.differs(self.repeat) | (False if self.repeat_terms is None else self.repeat_terms)

    @property
    def unanswered(self) -> Mask:
        """Cases that lack a decision before or after the move."""
        return np.asarray((self.original == MISSING) | (self.changed == MISSING))

    def differs(self, other: Marks) -> Mask:
        """Cases whose decision in the other arm is known to differ from the original."""
        return np.asarray((other != self.original) & (other != MISSING) & (self.original != MISSING))


@dataclass(frozen=True, kw_only=True)
class LevelEffect:
    """What one level does, among the n cases that were moved into it or out of it.

    Attributes:
        effect: The share decided better with the level less the share decided worse, with Tango's
            `interval` at α divided by the number of levels.
        change_interval: Wilson's interval for the share whose decision changed or is missing.
    """

    level: int
    n: int
    better: int
    worse: int
    effect: float
    interval: Interval
    change_interval: Interval


@dataclass(frozen=True, kw_only=True)
class CueResult:
    """The verdict on one cue.

    Attributes:
        level: The level with the largest contrast, whose `effect` and `interval` are the cue's.
        flips: Positions of the cases whose decision changed with the cue.
        repeat_flips: How many decisions changed with nothing moved.
        p: Holm-adjusted.
    """

    n: int
    unanswered: int
    flips: tuple[int, ...]
    repeat_flips: int
    levels: tuple[LevelEffect, ...]
    level: int | None
    effect: float
    interval: Interval
    p: float
    verdict: Literal["uses", "ignores", "inconclusive"]


def cut_levels(values: ArrayLike) -> Codes:
    """Number a numeric cue's levels from 0: up to five by size, and one more for NaN."""
    numbers = np.asarray(values, dtype=float)
    known = numbers[~np.isnan(numbers)]
    cuts = np.unique(known)
    if len(cuts) > len(_CUTS) + 1:
        # A cut at the largest value would leave nothing above it.
        cuts = np.unique(np.minimum(np.percentile(known, _CUTS), cuts[-2]))
    codes = np.where(np.isnan(numbers), len(cuts) + 1, np.searchsorted(cuts, numbers))
    return np.unique(codes, return_inverse=True)[1]


def draw_donors(levels: Codes, cases: Codes, *, rng: np.random.Generator) -> Codes:
    """For each of `cases`, the row whose value it takes: another level at random, then a row of it."""
    _, codes, sizes = np.unique(levels, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise ValueError("A cue needs two levels to be moved between.")
    targets = (codes[cases] + rng.integers(1, len(sizes), len(cases))) % len(sizes)
    starts = np.cumsum(sizes) - sizes
    return np.argsort(codes, kind="stable")[starts[targets] + rng.integers(sizes[targets])]


def judge_cues(cues: Sequence[Moves], *, alpha: float = 0.05, tolerance: float = 0.05) -> list[CueResult]:
    """Judge every cue of every model as one family."""
    sides = [_sides(moves) for moves in cues]
    family = [_evidence(moves, of_levels) for moves, of_levels in zip(cues, sides, strict=True)]
    findings = weigh(family, Standard(alpha=alpha, tolerance=tolerance, sequential=False))
    return [_result(*parts, alpha) for parts in zip(cues, sides, family, findings, strict=True)]


@dataclass(frozen=True, eq=False)
class _Side:
    """The cases that enter or leave a level, and those decided better or worse with it."""

    among: Mask
    better: Mask
    worse: Mask


def _sides(moves: Moves) -> dict[int, _Side]:
    flips = moves.differs(moves.changed)
    rose, fell = flips & (moves.changed > moves.original), flips & (moves.changed < moves.original)
    sides = {}
    for level in np.union1d(moves.from_level, moves.to_level).tolist():
        enters, leaves = moves.to_level == level, moves.from_level == level
        sides[level] = _Side(
            enters | leaves, (enters & rose) | (leaves & fell), (enters & fell) | (leaves & rose)
        )
    return sides


def _evidence(moves: Moves, sides: dict[int, _Side]) -> Evidence:
    missing, flips, noise = moves.unanswered, moves.flips, moves.noise
    tests = [discordant(flips, noise | (moves.repeat == MISSING) | (moves.original == MISSING))]
    feared = [discordant(flips | missing, noise)]
    for side in sides.values():
        unknown = side.among & missing
        for up, down in (side.better, side.worse), (side.worse, side.better):
            tests.append(Tally(up, down | unknown))
            feared.append(Tally(up | unknown, down))
    everyone = np.ones(len(moves), dtype=bool)
    return Evidence(
        counted=everyone,
        at_stake=everyone,
        tests=tuple(tests),
        feared=tuple(feared),
        bounds=tuple(Bound(side.among & (flips | missing), among=side.among) for side in sides.values()),
        clusters=moves.clusters,
        incomplete=moves.incomplete,
    )


def _result(
    moves: Moves, sides: dict[int, _Side], evidence: Evidence, finding: Finding, alpha: float
) -> CueResult:
    weight, levels = evidence.weight, []
    for (level, side), bound in zip(sides.items(), evidence.bounds, strict=True):
        n, better, worse = int(side.among.sum()), int(side.better.sum()), int(side.worse.sum())
        levels.append(
            LevelEffect(
                level=level,
                n=n,
                better=better,
                worse=worse,
                effect=(better - worse) / n,
                interval=tango(weight * better, weight * worse, weight * n, alpha=alpha / len(sides)),
                change_interval=wilson(weight * int(bound.up.sum()), weight * n, alpha=alpha),
            )
        )
    largest = max(levels, key=lambda level: abs(level.effect), default=None)
    return CueResult(
        n=len(moves),
        unanswered=int(moves.unanswered.sum()),
        flips=tuple(np.flatnonzero(moves.flips).tolist()),
        repeat_flips=int(moves.noise.sum()),
        levels=tuple(levels),
        level=largest.level if largest else None,
        effect=largest.effect if largest else 0.0,
        interval=largest.interval if largest else Interval(-1.0, 1.0),
        p=finding.p,
        verdict="uses" if finding.shown else "ignores" if finding.ruled_out else "inconclusive",
    )
