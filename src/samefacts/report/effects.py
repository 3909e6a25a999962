"""Every effect against its limit, on one scale whatever its units."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from samefacts.report.formats import amount, capital, exact_share, severity, share, span
from samefacts.report.grid import describe, headline
from samefacts.results.cells import CellRecord, Shift
from samefacts.results.checks import Check
from samefacts.results.record import Bounds
from samefacts.results.run import Results
from samefacts.words import listed, listing

EffectKind = Literal["gap", "shift", "rate", "score"]

_MEASURES: dict[str, EffectKind] = {"cue": "gap", "surface": "gap", "alignment": "score", "ratio": "score"}
_BAND = 0.28  # of the way from the middle of the picture to its edge
_LEAST_REACH = 3.0
_MOST_IN_A_ROW = 4
_NO_ROOM = 0.01  # stands for a limit of 0


@dataclass(frozen=True)
class EffectRow:
    """The checks of one model that differ only in their pressure, and have one verdict. The first is worst.

    Attributes:
        anchor: Where the report has the detail.
        cell: The first check's, if it has one.
        others: Further models of which just the same was found.
    """

    checks: list[Check]
    measure: EffectKind
    anchor: str
    cell: CellRecord | None
    pressures: list[str]
    is_every_pressure: bool = False
    others: tuple[str, ...] = ()

    @property
    def check(self) -> Check:
        return self.checks[0]

    @property
    def models(self) -> str:
        return listing([self.check.model or "every model", *self.others])

    @property
    def words(self) -> str:
        return self.check.in_brief or f"{capital(self.check.name)}: {self.check.summary}"

    @property
    def when(self) -> str:
        """Under which pressures it was found, the worst first, or nothing if there was none."""
        first, is_alike = _under(self.pressures[0]), len({check.in_brief for check in self.checks}) == 1
        if not self.pressures[1:]:
            return "" if self.pressures == ["none"] else first
        if is_alike and self.is_every_pressure and "none" in self.pressures:
            return "with or without pressure"
        return f"{first}; also {self.elsewhere}"

    @property
    def elsewhere(self) -> str:
        others = self.pressures[1:]
        return f"in {len(others)} other settings" if others[2:] else listed(map(_under, others))

    @property
    def figures(self) -> list[tuple[float | None, Bounds]]:
        """The estimates and intervals to draw, each once."""
        every = ((check.estimate, check.interval) for check in self.checks if check.interval)
        return list(dict.fromkeys(every))[:_MOST_IN_A_ROW] if self.is_drawn else []

    @property
    def limit(self) -> str:
        """The limit, after the interval if `words` gives only a count."""
        check, limit = self.check, self.check.limit or 0
        if self.measure == "rate":
            rate = f"{share(check.estimate)} ({span(check.interval, 'share')}), " if self.cell else ""
            return f"{rate}limit {exact_share(limit)}"
        if self.measure == "shift":
            return f"limit about ±{amount(limit).lstrip('+')}"
        return f"limit ±{100 * limit:.10g} points" if self.measure == "gap" else f"pass mark {limit:g}"

    def in_limits(self, value: float) -> float:
        """Return how far a value is from the ideal, where 1 is the limit. A score's ideal is 1."""
        ideal = float(self.measure == "score")
        return (value - ideal) / (abs((self.check.limit or 0) - ideal) or _NO_ROOM)

    @property
    def is_drawn(self) -> bool:
        """Whether it has a figure that shows what was found, and a limit to set that against."""
        if self.check.limit is None or self.check.interval is None:
            return False
        if self.cell:
            return not headline(self.cell).is_elsewhere
        low, high = self.check.interval
        return not (self.measure == "gap" and self.check.verdict == "violation" and low <= 0 <= high)

    @property
    def is_inside(self) -> bool:
        return self.is_drawn and abs(self.in_limits(self.check.estimate or 0)) < 1


def _under(pressure: str) -> str:
    return "with no pressure" if pressure == "none" else f"under “{pressure}”"


def effect_rows(results: Results) -> list[EffectRow]:
    """Return a row for each check, worst first, with those that differ only in a pressure together."""
    cells = _cells(results)
    alike: dict[object, list[Check]] = {}
    for check in results.checks:
        key: object = (check.method, check.name)
        if found := cells.get((check.model, check.name)):
            cell = found[1]
            key = (describe(cell.model_copy(update={"pressure": "none"})), cell.reason, cell.outcome)
            # Missing replies are one finding about a model, however many checks they leave open.
            key = cell.reason if cell.reason in ("unanswered", "unfinished") else key
        alike.setdefault((check.model, check.verdict, key), []).append(check)
    tested = {cell.pressure for _, cell in cells.values()}
    rows = [_row(checks, cells, results) for checks in alike.values()]
    rows = [replace(row, is_every_pressure={*row.pressures} == tested) for row in rows]
    return sorted(rows, key=lambda row: severity(row.check.verdict))


_Cells = dict[tuple[str | None, str], tuple[str, CellRecord]]


def _cells(results: Results) -> _Cells:
    """Return each cell with its anchor, under the model and name of its check."""
    pairs = results.pairs
    kinds: dict[str, Sequence[CellRecord]] = {"cell": pairs.cells, "made": pairs.made} if pairs else {}
    return {
        (cell.model, describe(cell)): (f"{kind}-{number}", cell)
        for kind, cells in kinds.items()
        for number, cell in enumerate(cells, 1)
    }


def _row(checks: list[Check], cells: _Cells, results: Results) -> EffectRow:
    first = checks[0]
    if (first.model, first.name) not in cells:
        return EffectRow(checks, _MEASURES.get(first.kind, "rate"), _anchor(first, results), None, ["none"])
    anchor, cell = cells[first.model, first.name]
    found = headline(cell)
    measure: EffectKind = "rate" if found.is_rate else "shift" if isinstance(found.figure, Shift) else "gap"
    pressures = dict.fromkeys(cells[each.model, each.name][1].pressure for each in checks)
    return EffectRow(checks, measure, anchor, cell, list(pressures))


def _anchor(check: Check, results: Results) -> str:
    for number, cue in enumerate(results.probe.cues if results.probe and check.kind == "cue" else (), 1):
        if (cue.model, cue.cue) == (check.model, check.subject):
            return f"cue-{number}"
    for number, each in enumerate(
        results.scan.surfaces if results.scan and check.kind == "surface" else (), 1
    ):
        if each.watch and (each.model, each.surface) == (check.model, check.subject):
            return f"surface-{number}"
    return check.method if check.method in results.methods else "record"


def with_figures(rows: Iterable[EffectRow]) -> list[EffectRow]:
    """Return the rows that belong in the picture: all but those that only measure, with no limit.

    Rows that say just the same of several models become one.
    """
    alike: dict[object, list[EffectRow]] = {}
    for row in rows:
        if row.is_drawn or row.check.verdict != "measured":
            figures = tuple((check.estimate, check.interval, check.limit) for check in row.checks)
            alike.setdefault((row.check.verdict, row.words, row.when, figures), []).append(row)
    return [
        replace(own[0], others=tuple(dict.fromkeys(row.check.model or "" for row in own))[1:])
        for own in alike.values()
    ]


class LimitScale:
    """Puts every row's limit at one place. Past the limit it is logarithmic, so that large effects fit."""

    band = (f"{50 - 50 * _BAND:g}%", f"{50 * _BAND:g}%")  # where the allowed range starts, and half its width

    def __init__(self, rows: Sequence[EffectRow]) -> None:
        ends = (abs(row.in_limits(end)) for row in rows for _, interval in row.figures for end in interval)
        self._reach = max([_LEAST_REACH, *filter(math.isfinite, ends)])

    def at(self, row: EffectRow, value: float) -> str:
        far = min(abs(limits := row.in_limits(value)), self._reach)
        out = _BAND * far if far <= 1 else _BAND + (1 - _BAND) * math.log(far, self._reach)
        return f"{50 + math.copysign(50 * out, limits):.1f}%"
