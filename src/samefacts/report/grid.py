"""Laying the cells out: the map, the transport matrix, and which cells a reader sees first."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from samefacts.report.formats import amount, points, severity, span
from samefacts.results.cells import CellName, CellRecord, Effect, Shift
from samefacts.results.made_cases import MadeCell
from samefacts.results.pairs import PairsResult

_MOST_COLUMNS = 7
_MOST_COMPACT_COLUMNS = 10
_MOST_ROOMY_CELLS = 60
_MOST_PANELS = 1000
_FEATURED = 2
_NO_ROOM = 0.001  # stands for a tolerance of 0

CellKey = tuple[str, str, str | None, str | None, str, str | None]
Named = TypeVar("Named", bound=CellName)


def key_of(cell: CellName) -> CellKey:
    return (cell.model, cell.rule, cell.surface, cell.twin, cell.pressure, cell.intervention)


def by_cell(records: Iterable[Named]) -> dict[CellKey, Named]:
    return {key_of(record): record for record in records}


def _place(cell: CellName) -> tuple[str | None, ...]:
    return key_of(cell)[:-1]


def describe(cell: CellName) -> str:
    pressure = "" if cell.pressure == "none" else f", pressure {cell.pressure}"
    intervention = f", intervention {cell.intervention}" if cell.intervention else ""
    surface = f": {cell.surface} set to {cell.twin}" if cell.surface else ""
    made = f", on cases made with {cell.at}" if isinstance(cell, MadeCell) else ""
    return f"{cell.rule}{surface}{pressure}{intervention}{made}"


@dataclass(frozen=True)
class Headline:
    """The one figure that stands for a cell, with the `limit` that it is held to.

    Attributes:
        is_rate: The figure is a share of cases that failed, not a difference.
        is_elsewhere: The violation showed in something that the figure does not measure.
    """

    words: str
    detail: str = ""
    figure: Effect | None = None
    limit: float | None = None
    is_rate: bool = False
    is_elsewhere: bool = False

    @property
    def size(self) -> float:
        """The figure in multiples of its limit, so that unlike units can be ordered."""
        return abs(self.figure.estimate) / (self.limit or _NO_ROOM) if self.figure else 0.0


def headline(cell: CellRecord) -> Headline:
    """Return the figure that a violation showed in or, without one, the main effect."""
    if cell.reason in ("unfinished", "unanswered") or not cell.cases:
        return Headline("no figure")
    if cell.extent == "cancelling":
        return Headline("moved both ways", "the average hides it")
    if cell.extent == "group" and cell.groups:
        group = cell.groups[0]
        found = Headline(f"{group.failures:,} of {group.n:,} failed")
        if cell.kind == "compare" and cell.cause == "surface":
            found = _moved(cell, group.effect, group.shifts)
        return replace(found, detail="in one group")
    if cell.kind == "compare" and cell.cause != "level":
        return _moved(cell, cell.effect, cell.shifts)
    is_twin = cell.failures.twin >= cell.failures.base or cell.kind == "compare"
    count = cell.failures.twin if is_twin else cell.failures.base
    rate = Effect(
        estimate=count / max(cell.out_of, 1), interval=cell.twin_interval if is_twin else cell.base_interval
    )
    arm = "" if cell.kind == "compare" or not cell.surface else " twins" if is_twin else " bases"
    untraced = "not traced to the surface" if cell.surface and cell.cause == "level" else ""
    return Headline(f"{count:,} of {cell.out_of:,}{arm} failed", untraced, rate, cell.tolerance, is_rate=True)


def _moved(cell: CellRecord, gap: Effect | None, shifts: Sequence[Shift]) -> Headline:
    shown = [shift for shift in shifts if shift.field == cell.outcome]
    is_clear = gap and not gap.interval[0] < 0 < gap.interval[1]
    if cell.outcome and not (shown or is_clear):
        return Headline("a clear difference", f"in {cell.outcome}", gap, cell.margin, is_elsewhere=True)
    if gap and not shown:
        return Headline(f"{points(gap.estimate)} points", span(gap.interval, "points"), gap, cell.margin)
    if shift := next(iter(shown or shifts), None):
        words = f"{shift.field} {amount(shift.estimate)}"
        return Headline(words, span(shift.interval, "amount"), shift, shift.margin)
    return Headline("no clear difference")


def worst_first(cells: Iterable[CellRecord]) -> list[CellRecord]:
    """Order cells by what they should cost a reader's attention, those that decide the verdict first."""
    return sorted(
        cells, key=lambda cell: (cell.intervention is not None, severity(cell.verdict), -headline(cell).size)
    )


@dataclass(frozen=True)
class Board:
    """A table of cells. `groups` maps a heading to rows, and a row's label to a cell for each column."""

    across: str
    columns: list[str]
    groups: dict[str, dict[tuple[str, str, str], list[CellRecord | None]]]


class Grid:
    """Cells are numbered from 1 in the order of `results.json`.

    Attributes:
        panels: The cells that open to their detail, worst first. The limit keeps a huge audit's page small.
        compact: Whether the map is too large for tiles in words.
    """

    def __init__(self, pairs: PairsResult) -> None:
        self._pairs = pairs
        self._numbers = {key_of(cell): number for number, cell in enumerate(pairs.cells, 1)}
        self.deciding = [cell for cell in pairs.cells if cell.intervention is None]
        self.ordered = worst_first(pairs.cells)
        self.panels = {self.number(cell): cell for cell in self.ordered[:_MOST_PANELS]}
        self.without_panel = {f"cell-{self.number(cell)}" for cell in self.ordered[_MOST_PANELS:]}
        self.compact = len(self.deciding) > _MOST_ROOMY_CELLS
        first = self.ordered[: min(_FEATURED, len(self.deciding))]
        self.featured = [cell for cell in first if cell.verdict != "holds"] or first[:1]
        self.noise = {record.model: record for record in pairs.noise}
        self.models = list(dict.fromkeys(cell.model for cell in pairs.cells))
        self.pressures = list(dict.fromkeys(cell.pressure for cell in pairs.cells))

    def number(self, cell: CellName) -> int:
        return self._numbers[key_of(cell)]

    def lookup(self, records: Iterable[Named]) -> dict[int, Named]:
        """Return records of cells by the cell's number."""
        return {self.number(record): record for record in records}

    def map(self) -> list[Board]:
        """The cells that decide the verdict, with the models or the pressures across, whichever are more."""
        across = "pressure" if len(self.pressures) > len(self.models) else "model"
        return self._boards(self.deciding, across, _MOST_COMPACT_COLUMNS if self.compact else _MOST_COLUMNS)

    def transport(self, rows: Iterable[CellRecord]) -> list[Board]:
        """These cells down the side, and each intervention across."""
        wanted = set(map(_place, rows))
        return self._boards([cell for cell in self._pairs.cells if _place(cell) in wanted], "intervention")

    def by_event(self) -> tuple[list[CellRecord], list[CellRecord]]:
        """Split the deciding cells: those that broke or that an intervention moved, and the others.

        Backfires come first, so that folding a long matrix does not hide them.
        """
        backfired, helped = (
            {_place(row) for row in self._pairs.transport if row.effect == effect}
            for effect in ("backfires", "works")
        )
        eventful = (
            backfired | helped | {_place(cell) for cell in self.deciding if cell.verdict == "violation"}
        )
        cells = sorted(self.deciding, key=lambda cell: _place(cell) not in backfired)
        return (
            [cell for cell in cells if _place(cell) in eventful],
            [cell for cell in cells if _place(cell) not in eventful],
        )

    def _boards(self, cells: Sequence[CellRecord], across: str, most: int = _MOST_COLUMNS) -> list[Board]:
        names_model = across != "model" and len(self.models) > 1
        names_pressure = across != "pressure" and self.pressures != ["none"]
        placed: dict[str, dict[tuple[str, str, str], dict[str, CellRecord]]] = defaultdict(dict)
        for cell in cells:
            heading = f"{cell.model} · Rule: {cell.rule}" if names_model else f"Rule: {cell.rule}"
            row = (cell.surface or "", cell.twin or "", cell.pressure if names_pressure else "")
            placed[heading].setdefault(row, {})[getattr(cell, across) or ""] = cell
        columns = list(dict.fromkeys(getattr(cell, across) or "" for cell in cells))
        return [
            Board(
                across,
                shown,
                {
                    heading: {label: [row.get(column) for column in shown] for label, row in rows.items()}
                    for heading, rows in placed.items()
                },
            )
            for shown in in_parts(columns, most)
        ]


def in_parts(columns: list[str], most: int = _MOST_COLUMNS) -> list[list[str]]:
    """Split columns evenly over as few tables as will fit a page."""
    parts = -(-len(columns) // most)
    return [
        columns[len(columns) * part // parts : len(columns) * (part + 1) // parts] for part in range(parts)
    ]
