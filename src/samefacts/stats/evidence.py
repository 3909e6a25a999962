"""The one decision rule: *tests* can show an effect, and *bounds*, all together, can rule one out.

Each is a bet that the mean of `constant + a × base + b × twin` is above zero. A missing reply takes
whichever value is worst for that bet.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Final

import numpy as np

from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.bets import STAKES, Bets, cluster_means, log_mean
from samefacts.stats.marks import Marks, Outcome, Scale

GROUP_MARGINS: Final = 4  # a group is bounded inside this many margins
_DIFFERENCE_STAKES: Final = (0.1, 0.25, 0.5, 0.75, 0.95)
_LEVEL_STAKES: Final = (0.02, 0.05, 0.2, 0.5, 0.9)
# One bold stake clears a rule that is never broken soonest. Where many failures are allowed, it never would.
_BOLD: Final = (0.8,) * len(STAKES)
_FEW_FAILURES: Final = 20
_ALL_IN: Final = (0.999,) * len(STAKES)
# No arm's rate may fall below four fifths of the other's, give or take half a point.
_RATIO, _RATIO_SLACK = 0.8, 0.005
# Steady shifts of a number count in full from fifteen margins on. Their mean square is held under this.
_FULL_SHIFT, _NUMBER_CANCELLING = 15, 0.03
# A smaller difference cannot bring the mean product up to any margin, so it is not asked again.
_WORTH_REPEATING: Final = 0.15


@dataclass(frozen=True)
class _Line:
    column: int
    constant: float
    on_base: float
    on_twin: float
    stakes: tuple[float, ...]


class Lines(Bets):
    """Bets on straight-line functions of the marks, each scaled so that its least value is −1."""

    def __init__(self, lines: Sequence[_Line]) -> None:
        super().__init__(np.array([line.stakes for line in lines]).T if lines else np.zeros((1, 0)))
        self.columns = np.array([line.column for line in lines], dtype=np.intp)
        terms = np.array([(line.constant, line.on_base, line.on_twin) for line in lines]).reshape(-1, 3).T
        self._terms = terms / -(terms[0] + np.minimum(terms[1:], 0).sum(axis=0))

    def values(self, marks: Marks) -> Floats:
        constant, *slopes = self._terms
        for arm, slope in zip((marks.base, marks.twin), slopes, strict=True):
            term = arm[:, self.columns] * slope
            constant = constant + np.where(np.isnan(term), np.minimum(slope, 0), term)
        return np.asarray(np.maximum(constant, -1))


def _tests(column: int, outcome: Outcome) -> Iterator[_Line]:
    if outcome.scale is not Scale.LEVEL:
        yield from (_Line(column, 0, -sign, sign, _DIFFERENCE_STAKES) for sign in outcome.harms)
    elif outcome.margin:
        yield _Line(column, 1 - outcome.margin, 0, -1, _LEVEL_STAKES)


def _bounds(column: int, outcome: Outcome, margin: float, stakes: tuple[float, ...]) -> Iterator[_Line]:
    if outcome.scale is Scale.LEVEL:
        yield _Line(column, margin - 1, 0, 1, stakes)
    else:
        yield from (_Line(column, margin, sign, -sign, stakes) for sign in outcome.harms)


def _ratio_bounds(column: int, outcome: Outcome, stakes: tuple[float, ...]) -> Iterator[_Line]:
    """Keep a fall from 99% to 97% approved from holding: its gap is small, but it trebles the refusals."""
    for sign in outcome.harms:
        # The arm that may have fallen comes second in each pair of slopes.
        favourable, unfavourable = (-1, 1 / _RATIO)[::-sign], (-1 / _RATIO, 1)[::-sign]
        yield _Line(column, _RATIO_SLACK, favourable[0], favourable[1], stakes)
        yield _Line(column, 1 / _RATIO - 1 + _RATIO_SLACK, unfavourable[0], unfavourable[1], stakes)


@lru_cache
def pairs_to_clear(scale: Scale, margin: float, *, alpha: float, stakes: tuple[float, ...] = ()) -> int:
    """Return the fewest pairs with which an outcome that never differs, or never fails, is bounded."""
    stakes = stakes or (_BOLD if scale is Scale.LEVEL else STAKES)
    gain = np.log1p(np.array(stakes) * margin / (1 - margin))
    sizes = np.arange(math.ceil(math.log(2 * len(stakes) / alpha) / gain.max()) + 1)
    return int(np.argmax(log_mean(np.outer(gain, sizes)) >= math.log(2 / alpha)))


def fewest_cases(margin: float, *, alpha: float) -> int:
    """Return the fewest cases that could, by any method, show a share to be under the margin."""
    return pairs_to_clear(Scale.LEVEL, margin, alpha=alpha, stakes=_ALL_IN)


def _stakes(outcome: Outcome, margin: float, alpha: float, most: int) -> tuple[float, ...]:
    """Choose stakes by the number of pairs planned, which is known before any reply."""
    most = int(most * outcome.reach)
    if most < pairs_to_clear(outcome.scale, margin, alpha=alpha):
        return _ALL_IN
    return _BOLD if outcome.scale is Scale.LEVEL and most * margin <= _FEW_FAILURES else STAKES


class Evidence:
    """The tests and bounds of some pairs, which grow as more are added.

    Args:
        outcomes: The columns of the marks.
        alpha: Each bound is met at a wealth of 2/α.
        most: The most pairs that will be added.
        of_group: Bound only the gaps, as shares of all the pairs, and inside wider margins.

    Attributes:
        best: The largest log wealth that the tests, averaged, have had.
        tested: For each bound, the number of pairs that have tested it.
    """

    def __init__(
        self, outcomes: Sequence[Outcome], *, alpha: float, most: int, of_group: bool = False
    ) -> None:
        self._outcomes, self._of_group, self.log_target = outcomes, of_group, math.log(2 / alpha)
        tests: list[_Line] = []
        bounds: list[_Line] = []
        for column, outcome in enumerate(outcomes):
            tests += _tests(column, outcome) if outcome.accuses else ()
            if outcome.margin and not (of_group and outcome.among):
                widened = outcome.margin * GROUP_MARGINS * max(outcome.reach, 1 / GROUP_MARGINS)
                margin = min(0.9, widened) if of_group else outcome.margin
                stakes = _stakes(outcome, margin, alpha, most)
                bounds += _bounds(column, outcome, margin, stakes)
                if outcome.scale is Scale.DECISION and outcome.accuses and not of_group:
                    bounds += _ratio_bounds(column, outcome, stakes)
        self.tests, self.bounds = Lines(tests), Lines(bounds)
        _, of_test, sides = np.unique(self.tests.columns, return_inverse=True, return_counts=True)
        self.weights = 1 / (sides[of_test] * len(sides))
        scales = [outcomes[column].scale for column in self.tests.columns]
        self.of_levels = np.array([scale is Scale.LEVEL for scale in scales], dtype=bool)
        self._of_numbers = np.array([scale is Scale.NUMBER for scale in scales], dtype=bool)
        self.of_decisions = np.array([bool(outcomes[line.column].among) for line in bounds], dtype=bool)
        self.best, self.pairs, self._most = 0.0, 0, most
        self._met = np.zeros(len(bounds), dtype=bool)
        self._row_totals, self.tested = np.zeros((2, len(bounds)))
        self._given, self._differing = np.zeros((2, len(outcomes)))
        self._required = [at for at, each in enumerate(outcomes) if each.margin and not each.optional]

    def test_values(self, marks: Marks) -> Floats:
        """Return what each test bets on, in each pair."""
        values = np.where(marks.tested[:, self.tests.columns], self.tests.values(marks), 0.0)
        return np.where(self._of_numbers, np.sign(values), values)

    def add(self, marks: Marks, fresh: Mask, clusters: Rows | None) -> None:
        """Add pairs, each cluster whole. Bounds use them all, and tests only the `fresh` ones."""
        # A level is a share of the table's rows, so each row counts even where another has its prompt.
        counted = marks.tested[:, self.tests.columns] & fresh[:, self.of_levels.astype(int)]
        self.tests.add(cluster_means(self.test_values(marks), counted, clusters))
        self.best = max(self.best, float(np.logaddexp.reduce(self.tests.log_wealth + np.log(self.weights))))
        values, tested = self.bounds.values(marks), marks.tested[:, self.bounds.columns] | self._of_group
        self.bounds.add(cluster_means(values, tested, clusters))
        # Clusters count alike, so a few large ones could be far outside a bound that the rest meet.
        self._row_totals += (values * tested).sum(axis=0)
        self._met |= (self.bounds.log_wealth >= self.log_target) & (self._row_totals > 0)
        self.pairs += len(marks)
        self.tested += tested.sum(axis=0)
        # A missing reply may hide any outcome. It is let off only where it counts against another's bound.
        is_missing = np.isnan(marks.differences[:, self._required]).any(axis=1, keepdims=True)
        self._given += (marks.tested & ~(is_missing & np.isnan(marks.differences))).sum(axis=0)
        self._differing += (np.abs(marks.differences) > 0).sum(axis=0)

    @property
    def too_rare(self) -> list[bool]:
        """For each outcome, whether so few pairs have it that it need not be bounded."""
        return [
            outcome.optional and not differing and given < (outcome.margin or 0) * outcome.reach * self.pairs
            for outcome, given, differing in zip(self._outcomes, self._given, self._differing, strict=True)
        ]

    @property
    def unmet(self) -> Mask:
        """The bounds that stand in the way of ruling an effect out."""
        let_off = self.of_decisions & (self.pairs >= self._most) & (self._row_totals >= 0)
        return np.asarray(~self._met & ~let_off & ~np.array(self.too_rare, dtype=bool)[self.bounds.columns])

    @property
    def thin_decisions(self) -> list[str]:
        """The decisions with which some replies tested a level, but too few to bound it among them."""
        columns = self.bounds.columns[self.of_decisions & ~self._met & (self.tested > 0)]
        return list(dict.fromkeys(str(self._outcomes[column].among) for column in columns))

    @property
    def exceeded(self) -> Mask:
        """The unmet bounds that the pairs seen lie outside, be it by chance or not."""
        return np.asarray(self.unmet & (self._row_totals < 0))

    def strongest(self, among: Mask | None = None) -> int:
        """Return the test with the greatest wealth."""
        return int(np.where(True if among is None else among, self.tests.log_wealth, -np.inf).argmax())


class Cancelling:
    """Effects that cancel: some cases steadily lose and others steadily gain, so that no gap shows.

    A pair that differs is asked again. The product of its two differences has a mean of zero for noise, and
    is positive where the surface really moves that case.
    """

    def __init__(self, outcomes: Sequence[Outcome], *, alpha: float, most: int) -> None:
        self.columns = [column for column, each in enumerate(outcomes) if each.cancels and each.margin]
        own = [outcomes[column] for column in self.columns]
        margins = np.array([each.margin for each in own], dtype=float)
        numbers = np.array([each.scale is Scale.NUMBER for each in own], dtype=bool)
        self._units = np.where(numbers, np.minimum(1, _FULL_SHIFT * margins), 1.0)
        self._limits = np.where(numbers, _NUMBER_CANCELLING, margins)
        self._better = np.array([each.better for each in own])
        stakes = [_stakes(each, limit, alpha, most) for each, limit in zip(own, self._limits, strict=True)]
        self.tests = Bets(np.tile(STAKES, (len(own), 1)).T)
        self.bounds = Bets(np.array(stakes).reshape(-1, len(STAKES)).T)
        self._log_target = math.log(2 / alpha)
        self._met, self._has_differed = np.zeros((2, len(own)), dtype=bool)
        self._products, self._counts = np.zeros((2, len(own)))
        self.best = 0.0

    def _sizes(self, marks: Marks) -> Floats:
        return np.clip(marks.differences[:, self.columns] / self._units, -1, 1)

    def _harms(self, marks: Marks) -> Floats:
        """Return the differences that count against the twin. A missing reply is left to the gap's bounds."""
        sizes = np.nan_to_num(self._sizes(marks))
        return np.where(sizes * self._better > 0, 0.0, sizes)

    def differ(self, marks: Marks) -> Mask:
        """Return the pairs to ask again: those that differ in an outcome which is not yet bounded."""
        return np.asarray((np.abs(self._harms(marks)[:, ~self._met]) > _WORTH_REPEATING).any(axis=1))

    def add(self, marks: Marks, again: Marks | None, fresh: Mask, clusters: Rows | None) -> None:
        """Add pairs. `again` has a row for each that differs; without it, every difference may be steady."""
        first = self._harms(marks)
        least, most = np.zeros_like(first), first**2
        if again is not None:
            differ = self.differ(marks)
            products, sizes = first[differ] * self._sizes(again), np.abs(first[differ])
            least[differ] = np.where(np.isnan(products), -sizes, products)
            most[differ] = np.where(np.isnan(products), sizes, products)
        tested = marks.tested[:, self.columns]
        excess = (least - self._limits) / (1 + self._limits)
        self.tests.add(cluster_means(excess, tested & fresh[:, None], clusters))
        self.bounds.add(cluster_means((self._limits - most) / (1 - self._limits), tested, clusters))
        self._met |= self.bounds.log_wealth >= self._log_target
        self._has_differed |= (first != 0).any(axis=0)
        self._products += (least * tested).sum(axis=0)
        self._counts += tested.sum(axis=0)
        if self.columns:
            self.best = max(self.best, float(log_mean(self.tests.log_wealth)))

    @property
    def unmet(self) -> Mask:
        """The outcomes in which some pair has differed, and whose steady differences are not yet bounded."""
        return np.asarray(self._has_differed & ~self._met)

    @property
    def seems_steady(self) -> bool:
        """Whether, in some outcome, the steady differences so far are near the margin or past it."""
        return bool(((self.tests.lead > -1) & self._has_differed).any())

    @property
    def strongest(self) -> tuple[int, float]:
        """The outcome with the most evidence, and the share of its pairs that steadily differ."""
        place = int(self.tests.log_wealth.argmax())
        return self.columns[place], float(self._products[place] / max(self._counts[place], 1))
