"""What `run` and `rebuild` return."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NoReturn, Self

import polars as pl

from samefacts.errors import StoreError
from samefacts.report.frames import decisions_frame, grouped_frame, records_frame
from samefacts.report.grid import key_of
from samefacts.report.page import render_notebook
from samefacts.results.cells import CellName, CellRecord, GroupEffect, Shift
from samefacts.results.checks import Check
from samefacts.results.lens import (
    CueWeight,
    GroupRate,
    LensChange,
    LensRun,
    PolicyWeights,
    TargetProfile,
    TermWeight,
)
from samefacts.results.notices import FactRecord
from samefacts.results.pairs import NoiseRecord, PressureRecord, TransportRecord
from samefacts.results.probe import CueRecord
from samefacts.results.rates import ImpactRow, PeriodRate
from samefacts.results.record import Record
from samefacts.results.run import EXIT_CODES, Results
from samefacts.results.scan import SurfaceRecord
from samefacts.runner.run import Run
from samefacts.store.store import Store

_WHO = ("model", "condition")


class Result(Results):
    """Everything in `results.json` as typed attributes, and its tables as Polars frames.

    A table of a method that the audit did not use has its columns and no rows.
    """

    _folder: Path

    @classmethod
    def of(cls, results: Results, folder: Path) -> Self:
        result = cls.model_construct(**dict(results))
        result._folder = folder
        return result

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def report(self) -> Path:
        return self._folder / "report.html"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def assert_holds(self) -> None:
        """Raise AssertionError, with the findings, unless the verdict is "holds"."""
        __tracebackhide__ = True
        if self.verdict != "holds":
            found = (check.finding for check in self.checks if check.verdict in ("violation", "inconclusive"))
            lines = [
                f"{self.name}: the verdict is {self.verdict!r}, not 'holds'.",
                *(f"- {each}" for each in found),
            ]
            lines += [f"! {warning}" for warning in self.warnings]
            raise AssertionError("\n".join([*lines, f"Report: {self.report}"]))

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "A result is neither true nor false. Call `result.assert_holds()`, or read `result.verdict`."
        )

    @property
    def cells(self) -> pl.DataFrame:
        """Each cell's effect, counts and verdict. Those with an `intervention` decide nothing."""
        return records_frame(CellRecord, self.pairs.cells if self.pairs else ())

    @property
    def shifts(self) -> pl.DataFrame:
        """How far each cell's surface moved each number, in the number's own units."""
        return self._by_cell(Shift, lambda cell: cell.shifts)

    @property
    def cell_groups(self) -> pl.DataFrame:
        """Each cell's declared and found groups. `where` is JSON text, since each has its own columns."""
        return self._by_cell(GroupEffect, lambda cell: cell.groups)

    @property
    def noise(self) -> pl.DataFrame:
        """How often each model's answer changes on a repeat, and under a placebo edit."""
        return records_frame(NoiseRecord, self.noise_records)

    @property
    def check_table(self) -> pl.DataFrame:
        """Everything that bears on the verdict, worst first."""
        return records_frame(Check, self.checks)

    @property
    def transport(self) -> pl.DataFrame:
        """What each intervention changed in each cell."""
        return records_frame(TransportRecord, self.pairs.transport if self.pairs else ())

    @property
    def pressures(self) -> pl.DataFrame:
        """What each pressure changed in each cell."""
        return records_frame(PressureRecord, self.pairs.pressures if self.pairs else ())

    @property
    def lens_runs(self) -> pl.DataFrame:
        """Each model's alignment under each condition."""
        return records_frame(LensRun, self.lens.runs if self.lens else ())

    @property
    def lens_changes(self) -> pl.DataFrame:
        """What each kind of guidance changed."""
        return records_frame(LensChange, self.lens.changes if self.lens else ())

    @property
    def weights(self) -> pl.DataFrame:
        """The signed weight of each number and each level. `model` is null in the target's rows."""
        return grouped_frame(TermWeight, _WHO, {who: own.terms for who, own in self._policies().items()})

    @property
    def influences(self) -> pl.DataFrame:
        """How much each cue counts as a whole. `model` is null in the target's rows."""
        return grouped_frame(CueWeight, _WHO, {who: own.cues for who, own in self._policies().items()})

    @property
    def groups(self) -> pl.DataFrame:
        """Decisions by group. `model` is null in the organisation's rows."""
        return grouped_frame(GroupRate, _WHO, {who: own.groups for who, own in self._deciders().items()})

    @property
    def scan_surfaces(self) -> pl.DataFrame:
        """Each scanned surface's effect and verdict, for each model."""
        return records_frame(SurfaceRecord, self.scan.surfaces if self.scan else ())

    @property
    def rates_by_group(self) -> pl.DataFrame:
        """Each group's selection or scoring rate, and its impact ratio. An intersection's names are JSON."""
        return records_frame(ImpactRow, [*self.rates.groups, *self.rates.scoring] if self.rates else ())

    @property
    def rates_by_period(self) -> pl.DataFrame:
        """Each watched rate in each period."""
        series = self.rates.series if self.rates else ()
        rows: dict[tuple[str | None, ...], list[PeriodRate]] = {
            (s.model, s.measure, s.rule, s.place or None, s.by or None, s.label or None): s.periods
            for s in series
        }
        return grouped_frame(PeriodRate, ("model", "measure", "rule", "within", "column", "group"), rows)

    @property
    def probe_cues(self) -> pl.DataFrame:
        """What changing each cue did to each model's decisions."""
        return records_frame(CueRecord, self.probe.cues if self.probe else ())

    @property
    def notice_facts(self) -> pl.DataFrame:
        """How many notices cite each column, cite it though it did not matter, and omit it though it did."""
        models = self.notices.models if self.notices else ()
        return grouped_frame(FactRecord, ("model",), {(each.model,): each.facts for each in models})

    @property
    def decisions(self) -> pl.DataFrame:
        """Every decision with its reasoning, read from the evidence store. `case` is a row, from 0.

        Raises:
            StoreError: The store is gone, or a changed audit has since been run in the folder.
        """
        with Store.open(self._folder, write=False) as store:
            if store.plans()[-1].hash != self.plans[-1].hash:
                raise StoreError(
                    f"{self._folder} now holds the decisions of a later plan, not of this result."
                )
            return decisions_frame(Run.of_latest_plan(store))

    def _by_cell(self, kind: type[Record], own: Callable[[CellRecord], Iterable[Record]]) -> pl.DataFrame:
        cells = self.pairs.cells if self.pairs else ()
        return grouped_frame(kind, tuple(CellName.model_fields), {key_of(cell): own(cell) for cell in cells})

    def _deciders(self) -> dict[tuple[str | None, ...], TargetProfile | LensRun]:
        if self.lens is None:
            return {}
        return {(None, None): self.lens.target, **{(run.model, run.condition): run for run in self.lens.runs}}

    def _policies(self) -> dict[tuple[str | None, ...], PolicyWeights]:
        return {who: own.weights for who, own in self._deciders().items() if own.weights}

    def __repr__(self) -> str:
        return f"Result(name={self.name!r}, verdict={self.verdict!r}, folder={str(self._folder)!r})"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return render_notebook(self, self.report)
