"""The table that every comparison rests on: a row for each pair, and a column for each outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.bets import cluster_means, mean_interval
from samefacts.stats.counts import Interval


class Scale(Enum):
    """How an outcome is tested."""

    DECISION = auto()  # a share whose gap and whose ratios are bounded
    SHARE = auto()  # a share whose gap is bounded
    NUMBER = auto()  # an amount: its mean shift is bounded, and the signs of its shifts are tested
    LEVEL = auto()  # whether one reply kept a rule: it is set against the margin, not against the other arm


@dataclass(frozen=True)
class Outcome:
    """One thing that two arms are compared on.

    Attributes:
        name: The outcome in words.
        margin: The largest gap, or share of failures, that may hold. None leaves it unbounded.
        accuses: Whether a difference in it is a violation.
        better: 1 if only a fall in the twin counts, -1 if only a rise does, and 0 if both do.
        cancels: Whether differences in opposite directions are checked for being steady.
        optional: It need not be bounded if hardly any pair has it, and none of those differs.
        reach: The share of pairs that the design lets test it.
        among: It repeats a level for the replies with this decision, so that others cannot dilute it. If
            the planned pairs are too few to bound it, it need only have failed less often than its margin.
        if_fetched: It repeats an earlier outcome, for just the pairs in which an agent fetched the surface.
    """

    name: str
    scale: Scale
    margin: float | None
    accuses: bool = True
    better: int = 0
    cancels: bool = False
    optional: bool = False
    reach: float = 1.0
    among: str | None = None
    if_fetched: bool = False

    @property
    def harms(self) -> tuple[int, ...]:
        """The signs of the twin's value less the base's that count against it."""
        return (-self.better,) if self.better else (-1, 1)


@dataclass(frozen=True, eq=False)
class Marks:
    """Each arm's value of each outcome, from 0 to 1, or NaN where a reply gave none.

    A level is in `twin` alone, where 1 means kept.

    Attributes:
        tested: Where the pair says something of the outcome. Elsewhere the arms are equal, and a level is 1.
    """

    base: Floats
    twin: Floats
    tested: Mask

    def __len__(self) -> int:
        return len(self.base)

    def take(self, rows: slice | Mask | Rows) -> "Marks":
        return Marks(self.base[rows], self.twin[rows], self.tested[rows])

    @staticmethod
    def joined(parts: Sequence["Marks"]) -> "Marks":
        if len(parts) == 1:
            return parts[0]
        return Marks(*(np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])))

    @property
    def differences(self) -> Floats:
        return self.twin - self.base

    @property
    def unanswered(self) -> Mask:
        return np.asarray(np.isnan(self.differences).any(axis=1))


@dataclass(frozen=True)
class Estimate:
    """A mean over `n` pairs, with an interval that counts missing replies against both of its ends."""

    value: float
    interval: Interval
    n: int


def estimate_gap(marks: Marks, column: int, clusters: Rows | None, *, alpha: float) -> Estimate:
    """Estimate the twin's mean less the base's, among the pairs that test the outcome."""
    tested = marks.tested[:, column]
    base, twin = marks.base[tested, column], marks.twin[tested, column]
    least = np.nan_to_num(twin, nan=0.0) - np.nan_to_num(base, nan=1.0)
    most = np.nan_to_num(twin, nan=1.0) - np.nan_to_num(base, nan=0.0)
    return _estimate(least, most, None if clusters is None else clusters[tested], alpha, floor=-1.0)


def estimate_rate(events: Floats, clusters: Rows | None, *, alpha: float) -> Estimate:
    """Estimate the share of ones among values that are 0, 1 or NaN for unknown."""
    return _estimate(
        np.nan_to_num(events, nan=0.0), np.nan_to_num(events, nan=1.0), clusters, alpha, floor=0.0
    )


def estimate_shift(shifts: Floats, largest: float, clusters: Rows | None, *, alpha: float) -> Estimate:
    """Estimate the mean of amounts, which are NaN where unknown and never further from 0 than `largest`."""
    scaled = np.clip(shifts / (largest or 1.0), -1, 1)
    least, most = np.nan_to_num(scaled, nan=-1.0), np.nan_to_num(scaled, nan=1.0)
    found, known = _estimate(least, most, clusters, alpha, floor=-1.0), shifts[~np.isnan(shifts)]
    limits = Interval(found.interval.low * largest, found.interval.high * largest)
    return Estimate(float(known.mean()) if len(known) else 0.0, limits, found.n)


def _estimate(least: Floats, most: Floats, clusters: Rows | None, alpha: float, *, floor: float) -> Estimate:
    known = least[least == most]
    value = float(known.mean()) if len(known) else 0.0
    ends = (cluster_means(end, np.ones(len(end), dtype=bool), clusters) for end in (least, most))
    limits = mean_interval(*ends, alpha=alpha, floor=floor)
    return Estimate(value, Interval(min(limits.low, value), max(limits.high, value)), len(known))
