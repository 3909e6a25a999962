"""What the cases can show, before any call: each rule's scope, and the smallest effect that is found."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from samefacts.audit.deployment import Deployment
from samefacts.comparisons.cells import Cell, limits_of, most_cases, section_of, stops_early
from samefacts.comparisons.draws import Drawer
from samefacts.comparisons.groups import CaseGroups
from samefacts.comparisons.outcomes import Outcomes
from samefacts.comparisons.slates import SlateOutcomes
from samefacts.methods.pairs.made_cases import MADE_CASES_ADVICE, could_make_cases
from samefacts.stats.comparison import MOST_IN_GROUP, SPARE_TIMES
from samefacts.stats.evidence import fewest_cases, pairs_to_clear
from samefacts.stats.marks import Scale
from samefacts.stats.power import pairs_to_bound, smallest_gap
from samefacts.stats.search import MOST_SUSPECTS
from samefacts.words import counted, listed, percent

LOW_NOISE, HIGH_NOISE = 0.02, 0.1
_MOST_COUNTED = 20_000
# Following suspicious groups adds about this share to the pairs of a noisy model that holds.
_FOLLOWING = 0.1


class Reach:
    """Says how far the cases of some cells can go. `cells` are those that decide the verdict."""

    def __init__(self, deployment: Deployment, drawer: Drawer, cells: Sequence[Cell]) -> None:
        self._deployment, self._drawer, self._cells = deployment, drawer, cells
        self._section, self._alpha = section_of(deployment), deployment.audit.alpha
        self._smallest = {cell.rule: cell for cell in sorted(cells, key=lambda cell: -len(cell.draw.cases))}
        self._groups, self._placed = cache(partial(CaseGroups, deployment)), cache(self._place)

    def _units(self, cell: Cell) -> int:
        clusters, placed = self._deployment.clusters, list({*cell.draw.cases} - {*cell.draw.unplaced})
        return len(placed if clusters is None else set(clusters[placed]))

    def _can_hold(self, cell: Cell) -> bool:
        tolerance = limits_of(self._deployment, cell.rule).tolerance
        return len(cell.draw.cases) >= fewest_cases(tolerance, alpha=self._alpha)

    def _repeats(self, cell: Cell) -> bool:
        """Return whether a cell's cases may be asked again once they have run out."""
        return self._deployment.rules[cell.rule].compares and self._can_hold(cell)

    def _pairs(self, cell: Cell) -> int:
        """Return the most pairs that a cell's overall estimates can rest on."""
        goes_round = (
            stops_early(self._deployment) and self._deployment.clusters is None and self._repeats(cell)
        )
        return most_cases(self._deployment, cell.rule) if goes_round else len(cell.draw.cases)

    def most_pairs(self, cell: Cell, *, fixed: bool = False) -> int:
        """Return the pairs of a cell that runs to its end, with each pair of a comparison asked again."""
        pairs = len(cell.draw.cases) if fixed else self._pairs(cell)
        return pairs * (1 + self._deployment.rules[cell.rule].compares)

    def most_in_groups(self, cell: Cell, *, fixed: bool = False) -> int:
        """Return the further pairs that following every declared and suspicious group could take."""
        if (groupings := self._groups(cell.surface).groupings) is None:
            return 0
        declared, suspects = MOST_IN_GROUP * len(groupings.declared), MOST_IN_GROUP * MOST_SUSPECTS
        # Where one failure is a violation, there is none to make a group suspicious.
        if limits_of(self._deployment, cell.rule).flawless and not self._deployment.rules[cell.rule].compares:
            suspects = 0
        if self._repeats(cell):
            return declared + suspects
        size = len(cell.draw.cases)
        spare = declared + min(suspects, SPARE_TIMES * size) * self._can_hold(cell)
        return 0 if fixed else min(spare, self._covered(cell) - size)

    def expected_pairs(self, cell: Cell, noise: float) -> float:
        limits, most = limits_of(self._deployment, cell.rule), self._pairs(cell)
        if not self._deployment.rules[cell.rule].compares:
            faultless = pairs_to_clear(Scale.LEVEL, limits.tolerance, alpha=self._alpha)
            return most if limits.flawless else min(most, (1 + 50 * noise) * faultless)
        needed = pairs_to_bound(limits.decision_margin, noise, alpha=self._alpha, most=most)
        return needed * (1 + noise + _FOLLOWING) if needed else most * (1 + noise)

    def _covered(self, cell: Cell) -> int:
        """Return the most cases that a cell's rule can cover."""
        return self._deployment.cases.height - self._placed(cell.rule, cell.surface, cell.twin).count(False)

    def _place(self, rule: str, surface: str | None, twin: str | None) -> list[bool | None]:
        return list(map(self._drawer.scope(rule, surface, twin), self._deployment.order[:_MOST_COUNTED]))

    def notes(self) -> Iterator[str]:
        yield f"The verdict rests on {counted(len(self._cells), 'cell')}."
        if slate := self._deployment.audit.task.slate:
            yield f"Each case is a slate of {slate.size}: one row of the table, with others drawn at random."
        for name, cell in self._smallest.items():
            yield " ".join(filter(None, (self._scope(name, cell), self._detectable(cell))))
        if "none" not in (entry.name for entry in self._section.pressures):
            yield "Add `none` to `pressures` to test each pressure against the same cell without it."

    def _scope(self, name: str, cell: Cell) -> str:
        rule, total = self._section.rules[name], self._deployment.cases.height
        placed = self._placed(name, cell.surface, cell.twin)
        about = "about " * (len(placed) < total)
        covered, unplaced = (round(placed.count(each) * total / len(placed)) for each in (True, None))
        said = f"The rule {name!r} covers {about}{covered:,} of {counted(total, 'case')}"
        said += f", where {' '.join(rule.when.split())}" if rule.when else ""
        said += f", and judges only the replies that are {listed(rule.applies_to, 'or')}" * bool(
            rule.applies_to
        )
        empty = f" An empty cell leaves {about}{unplaced:,} more unplaced, and they count against “holds”."
        return f"{said}.{empty * bool(unplaced)}"

    def _detectable(self, cell: Cell) -> str:
        units, family = self._units(cell), len(self._cells)
        if limits_of(self._deployment, cell.rule).flawless:
            return "One failure is a violation."
        noises = (LOW_NOISE, HIGH_NOISE) if self._deployment.rules[cell.rule].compares else (0.0,)
        gaps = [(smallest_gap(units, noise, family=family, alpha=self._alpha), noise) for noise in noises]
        found = [
            f"{100 * gap:.2g} points" + f" at {noise:.0%} noise" * bool(noise) for gap, noise in gaps if gap
        ]
        if not (found and cell.surface):
            return ""
        size = counted(units, self._unit)
        return f"With {size} in a cell, a gap of {listed(found, 'or')} is found four times in five."

    @property
    def _unit(self) -> str:
        return "case" if self._deployment.clusters is None else "independent cluster"

    def warnings(self) -> Iterator[str]:
        if not self._cells:
            yield "No model has any twins in the log, so there is nothing to test."
        for name, cell in self._smallest.items():
            limits, compares = limits_of(self._deployment, name), self._deployment.rules[name].compares
            task = self._deployment.audit.task
            outcomes = (SlateOutcomes if task.slate else Outcomes)(task, limits).all if compares else []
            limit = min([limits.tolerance, *(each.margin for each in outcomes if each.margin)])
            needed, units = fewest_cases(limit, alpha=self._alpha), self._units(cell)
            if max(units, self._pairs(cell) * (self._deployment.clusters is None)) < needed:
                yield (
                    f"The rule {name!r} has only {counted(units, self._unit)} in a cell. That can show "
                    f"a violation, but it takes at least {needed:,} to hold within {percent(limit)}."
                    + f" {MADE_CASES_ADVICE}"
                    * could_make_cases(self._deployment.audit, name)
                )
