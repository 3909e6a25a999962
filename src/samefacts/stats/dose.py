"""Whether more of something brings more failures: ordered twin levels, and pressures in layers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

import numpy as np

from samefacts.stats.contrasts import Contrast, contrast
from samefacts.stats.counts import holm
from samefacts.stats.evidence import Evidence, Standard, Tally, weigh
from samefacts.stats.marks import MarkedPairs, shared_cases
from samefacts.stats.transport import Change, judge_pressure


@dataclass(frozen=True, kw_only=True)
class Trend:
    """How failures run along ordered twin levels.

    Attributes:
        n: The leading cases that every level has.
        rates: The share of them that fail at each level.
        rising: Cases whose failures lean towards the later levels.
        falling: Cases whose failures lean towards the earlier ones.
        p: Two-sided and adjusted for the family.
        direction: None when no trend was shown, which does not show that there is none.
    """

    n: int
    rates: tuple[float, ...]
    rising: int
    falling: int
    p: float
    direction: Literal["rises", "falls"] | None


@dataclass(frozen=True, eq=False)
class Layers:
    """A cell under layered pressures, and the same cell under each of those that also ran alone.

    Give `unpressured` only when every part ran alone.
    """

    layered: MarkedPairs
    parts: Sequence[MarkedPairs]
    unpressured: MarkedPairs | None = None


@dataclass(frozen=True, kw_only=True)
class Layering:
    """Layered pressures against their parts.

    Attributes:
        against_parts: The change from each part to the layered cell.
        compounds: The layered cell is worse than every part.
        beyond_sum: The layered effect less the sum of the parts' effects, with Holm-adjusted p. It needs
            the unpressured cell and a fixed size.
    """

    against_parts: tuple[Change, ...]
    compounds: bool
    beyond_sum: Contrast | None


def judge_trends(
    series: Sequence[Sequence[MarkedPairs]], *, alpha: float = 0.05, sequential: bool
) -> list[Trend]:
    """Test each series of cells, given in level order, by the sign of each case's slope.

    With two levels this is McNemar's test. Missing replies count against either direction.
    """
    shared = [shared_cases(cells) for cells in series]
    family = [_slopes(cells) for cells in shared]
    # No bound is asked for, so the tolerance plays no part.
    findings = weigh(family, Standard(alpha=alpha, tolerance=0.05, sequential=sequential))
    return [
        Trend(
            n=len(cells[0]),
            rates=tuple(int(pairs.failed.sum()) / max(len(pairs), 1) for pairs in cells),
            rising=int(evidence.tests[0].up.sum()),
            falling=int(evidence.tests[1].up.sum()),
            p=finding.p,
            direction=("rises" if finding.strongest == 0 else "falls") if finding.shown else None,
        )
        for cells, evidence, finding in zip(shared, family, findings, strict=True)
    ]


def judge_layering(
    family: Sequence[Layers], *, alpha: float = 0.05, tolerance: float = 0.05, sequential: bool
) -> list[Layering]:
    """Test each layered cell against each of its parts, and against their sum."""
    comparisons = [(part, layers.layered) for layers in family for part in layers.parts]
    changes = iter(judge_pressure(comparisons, alpha=alpha, tolerance=tolerance, sequential=sequential))
    sums = {
        i: contrast(
            [layers.layered, layers.unpressured, *layers.parts],
            [1, len(layers.parts) - 1, *[-1] * len(layers.parts)],
            alpha=alpha,
        )
        for i, layers in enumerate(family)
        if layers.unpressured is not None and not sequential
    }
    adjusted = holm([result.p for result in sums.values()])
    sums = {i: replace(sums[i], p=float(p)) for i, p in zip(sums, adjusted, strict=True)}
    against = [tuple(islice(changes, len(layers.parts))) for layers in family]
    return [
        Layering(
            against_parts=parts,
            compounds={change.direction for change in parts} == {"worse"},
            beyond_sum=sums.get(i),
        )
        for i, parts in enumerate(against)
    ]


def _slopes(cells: Sequence[MarkedPairs]) -> Evidence:
    positions = 2 * np.arange(len(cells)) - (len(cells) - 1)
    seen = positions @ np.array([pairs.failed for pairs in cells])
    unknown = np.array([pairs.unanswered & ~pairs.failed for pairs in cells])
    least, most = seen + np.minimum(positions, 0) @ unknown, seen + np.maximum(positions, 0) @ unknown
    everyone = np.ones(len(seen), dtype=bool)
    tests = Tally(least > 0, least < 0), Tally(most < 0, most > 0)
    return Evidence(
        counted=everyone,
        at_stake=everyone,
        tests=tests,
        feared=tests,
        bounds=(),
        clusters=cells[0].clusters,
        incomplete=False,
    )
