"""The one decision rule behind cells, transport and drift: is there an effect, or is one ruled out?

A question is put as `Evidence`: tests that would show an effect, and bounds that would rule one out.
`weigh` answers a family of questions, at a fixed size or with early stopping.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray

from samefacts.stats import evalues
from samefacts.stats.clusters import case_weight, excess_p
from samefacts.stats.counts import Floats, binomial_tail, binomial_tails, critical_z, holm, tango_z
from samefacts.stats.marks import Labels, Mask

# Turns per-case marks into counts: one for each look, or for each sample size considered.
Counter = Callable[[Mask], Floats]

_GROWTH: Final = np.geomspace(1.02, 200, 250)


@dataclass(frozen=True, eq=False)
class Tally:
    """Cases that speak for an effect and against it. With no `down`, a rate to set against the tolerance."""

    up: Mask
    down: Mask | None = None


@dataclass(frozen=True, eq=False)
class Bound:
    """A rate, net of any `down`, to be shown below `times` the tolerance; `among` narrows its cases."""

    up: Mask
    down: Mask | None = None
    times: float = 1.0
    among: Mask | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence:
    """One question's cases, with missing replies already counted against each claim.

    Attributes:
        counted: The cases in n.
        at_stake: The cases whose clusters set the design effect.
        tests: Any of these shows an effect; missing replies count against it.
        feared: The same tests with missing replies counted for the effect.
        bounds: All of these together rule an effect out.
    """

    counted: Mask
    at_stake: Mask
    tests: tuple[Tally, ...]
    feared: tuple[Tally, ...]
    bounds: tuple[Bound, ...]
    clusters: Labels | None
    incomplete: bool

    @property
    def weight(self) -> float:
        """What one case is worth: 1 unless cases are clustered."""
        return case_weight(self.clusters, self.at_stake)


@dataclass(frozen=True, kw_only=True)
class Standard:
    """The error rate, the tolerance and whether data may have been stopped early."""

    alpha: float
    tolerance: float
    sequential: bool

    def __post_init__(self) -> None:
        if not (0 < self.alpha < 1 and 0 < self.tolerance < 1):
            raise ValueError(f"alpha and tolerance must lie between 0 and 1: {self}")

    def stops(self, evidence: Evidence) -> bool:
        """Clustered cases are never stopped early, since a prefix holds only parts of clusters."""
        return self.sequential and evidence.clusters is None


@dataclass(frozen=True, kw_only=True)
class Finding:
    """The answer to one question.

    Attributes:
        p: Adjusted for the family.
        shown: An effect was shown.
        ruled_out: No effect was shown, none could hide in the missing replies, and every bound holds.
        used: How many leading cases the answer rests on.
        test_p: Each test's own p-value.
        threshold: What a test's own p-value must reach for it to be named as the cause.
    """

    p: float
    shown: bool
    ruled_out: bool
    used: int
    test_p: tuple[float, ...]
    threshold: float

    @property
    def strongest(self) -> int:
        """The position of the test with the least p-value."""
        return self.test_p.index(min(self.test_p))


def discordant(first: Mask, second: Mask) -> Tally:
    """Cases in the first set only, against those in the second only."""
    return Tally(first & ~second, second & ~first)


def weigh(family: Sequence[Evidence], standard: Standard) -> list[Finding]:
    """Answer every question, holding the chance of any false effect to α."""
    size = len(family)
    fixed = {i: evidence for i, evidence in enumerate(family) if not standard.stops(evidence)}
    test_p = {i: _exact_p(evidence.tests, evidence, standard) for i, evidence in fixed.items()}
    raw, feared = np.ones(size), np.ones(size)
    for i, evidence in fixed.items():
        raw[i] = _least(test_p[i])
        # Holm eases the threshold as other cells fail, so the worst case is taken in all cells at once.
        feared[i] = 0.0 if evidence.incomplete else _least(_exact_p(evidence.feared, evidence, standard))
    adjusted, feared = holm(raw), holm(feared)

    def finding(i: int) -> Finding:
        shown = bool(adjusted[i] <= standard.alpha)
        return Finding(
            p=float(adjusted[i]),
            shown=shown,
            ruled_out=not shown and bool(feared[i] > standard.alpha) and is_bounded(family[i], standard),
            used=len(family[i].counted),
            test_p=test_p[i],
            threshold=standard.alpha / (size - int((raw < raw[i]).sum())) / len(test_p[i]),
        )

    return [finding(i) if i in fixed else _first_crossing(family[i], size, standard) for i in range(size)]


def has_stopped(evidence: Evidence, family_size: int, standard: Standard) -> bool:
    """Whether asking further cases could no longer change the answer."""
    cases = len(evidence.counted)
    if cases >= evalues.MOST_PAIRS:
        return True
    if not standard.stops(evidence):
        return False
    _, shown, ruled_out = _crossings(evidence, _running(evalues.looks(cases)), family_size, standard)
    return bool((shown | ruled_out).any())


def is_bounded(evidence: Evidence, standard: Standard) -> bool:
    """Whether every bound holds on all the cases."""
    return bool(_bounded(evidence, _scaled(evidence, np.ones(1)), standard).all())


def cases_to_settle(evidence: Evidence, family_size: int, standard: Standard) -> int | None:
    """About how many more cases would give an answer if the rates stayed as seen; None if none would."""
    count = _scaled(evidence, _GROWTH)
    shown, feared = (
        _projected_p(tests, evidence, count, standard) * family_size <= standard.alpha
        for tests in (evidence.tests, evidence.feared)
    )
    settled = shown | (~feared & _bounded(evidence, count, standard).all(axis=0))
    if not settled.any():
        return None
    more = (_GROWTH[settled.argmax()] - 1) * len(evidence.counted)
    return int(np.ceil(more / 10)) * 10


def _least(p: Sequence[float]) -> float:
    return min(1.0, len(p) * min(p))


def _exact_p(tests: Sequence[Tally], evidence: Evidence, standard: Standard) -> tuple[float, ...]:
    weight = evidence.weight
    return tuple(
        binomial_tail(weight * test.up.sum(), weight * evidence.counted.sum(), standard.tolerance)
        if test.down is None
        else excess_p(test.up, test.down, evidence.clusters)
        for test in tests
    )


def _projected_p(tests: Sequence[Tally], evidence: Evidence, count: Counter, standard: Standard) -> Floats:
    n = count(evidence.counted)
    if standard.stops(evidence):
        return np.exp(-np.maximum(evalues.log_mean(_log_e(tests, n, count, standard)), 0))
    p = [
        binomial_tails(count(test.up), n, standard.tolerance)
        if test.down is None
        else binomial_tails(count(test.up), count(test.up) + count(test.down), 0.5)
        for test in tests
    ]
    return np.asarray(len(p) * np.min(p, axis=0))


def _scaled(evidence: Evidence, factors: Floats) -> Counter:
    weights = factors * evidence.weight
    return lambda cases: weights * int(cases.sum())


def _running(at: NDArray[np.intp]) -> Counter:
    return lambda cases: np.concatenate(([0.0], cases)).cumsum()[at]


def _log_e(tests: Sequence[Tally], n: Floats, count: Counter, standard: Standard) -> Floats:
    return np.array(
        [
            evalues.log_e_level(count(test.up), n, standard.tolerance)
            if test.down is None
            else evalues.log_e_surface(count(test.up), count(test.down))
            for test in tests
        ]
    )


def _bounded(evidence: Evidence, count: Counter, standard: Standard) -> Mask:
    """A row for each bound. With nothing in `down`, Tango's test is Wilson's."""
    if not evidence.bounds:  # with nothing to bound, nothing is ruled out
        return np.zeros((1, len(count(evidence.counted))), dtype=bool)
    rows = []
    for bound in evidence.bounds:
        among = evidence.counted if bound.among is None else bound.among
        up, down, n = count(bound.up), None if bound.down is None else count(bound.down), count(among)
        limit = bound.times * standard.tolerance
        if limit >= 1 or not among.any():
            rows.append(n > 0)
        elif standard.stops(evidence):
            rows.append(evalues.log_e_hold(up, down, n, limit) >= np.log(2 / standard.alpha))
        else:
            z = tango_z(up, 0.0 if down is None else down, n, limit)
            rows.append(np.asarray(z) < -critical_z(standard.alpha))
    return np.array(rows)


def _crossings(
    evidence: Evidence, count: Counter, family_size: int, standard: Standard
) -> tuple[Floats, Mask, Mask]:
    """At each look: each test's log e-value, whether an effect is shown, and whether one is ruled out."""
    n = count(evidence.counted)
    boundary = np.log(family_size / standard.alpha)
    log_e = _log_e(evidence.tests, n, count, standard)
    feared = evalues.log_mean(_log_e(evidence.feared, n, count, standard)) >= boundary
    bounded = np.logical_or.accumulate(_bounded(evidence, count, standard), axis=1).all(axis=0)
    shown = evalues.log_mean(log_e) >= boundary
    return log_e, shown, bounded & ~shown & ~np.logical_or.accumulate(feared)


def _first_crossing(evidence: Evidence, family_size: int, standard: Standard) -> Finding:
    cases = min(len(evidence.counted), evalues.MOST_PAIRS)
    regular = evalues.looks(cases)
    at = np.append(regular, cases)  # one last look where the cases run out
    log_e, shown, ruled_out = _crossings(evidence, _running(at), family_size, standard)
    ruled_out[-1] &= not evidence.incomplete
    settled = shown | ruled_out
    stop = int(settled.argmax()) if settled.any() else len(at) - 1
    seen = log_e[:, : stop + 1]
    return Finding(
        p=float(np.exp(min(0.0, np.log(family_size) - evalues.log_mean(seen).max()))),
        shown=bool(shown[stop]),
        ruled_out=bool(ruled_out[stop]),
        used=int(at[stop]),
        test_p=tuple(np.exp(-np.maximum(seen.max(axis=1), 0)).tolist()),
        # A cell stops at its first evidence, usually the level's, so the cause is held to α alone.
        threshold=standard.alpha,
    )
