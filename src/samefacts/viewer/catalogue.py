"""What a run has to show: the pairs of each cell, and the transcripts of each arm."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from samefacts.audit.deployment import fingerprint
from samefacts.comparisons.arms import arms_of
from samefacts.comparisons.cells import Draw, lay_out, name_of
from samefacts.comparisons.rewriting import saved_draws
from samefacts.report.formats import severity
from samefacts.report.grid import Grid, describe
from samefacts.results.cells import Arms, CellName, CellRecord
from samefacts.results.probe import CUE_VERDICTS
from samefacts.results.record import Verdict
from samefacts.results.run import Results
from samefacts.results.scan import SURFACE_VERDICTS
from samefacts.stats.arrays import Mask, Rows
from samefacts.store.records import Arm
from samefacts.store.store import Store
from samefacts.viewer.browsed import BrowsedRun
from samefacts.viewer.judging import Judgements


@dataclass(frozen=True, eq=False, kw_only=True)
class Series:
    """Cases in two arms or, where the base is the twin too, in one.

    Attributes:
        name: Its part of an address. A cell's is its anchor in the report.
        failing: Says which of some cases fail. None where nothing judges them.
        verdict: None until the run has results.
        groups: The groups in which its finding shows.
    """

    name: str
    title: str
    arms: Arms
    cases: Rows
    failing: Callable[[Rows], Mask] | None = None
    verdict: Verdict | None = None
    finding: str = ""
    groups: Sequence[dict[str, str]] = ()

    @property
    def model(self) -> str:
        return self.arms.base.model

    @cached_property
    def sides(self) -> list[Arm]:
        return list(dict.fromkeys((self.arms.base, self.arms.twin)))

    def fails(self, cases: Rows) -> Mask:
        return self.failing(cases) if self.failing else np.zeros(len(cases), dtype=bool)


class Catalogue:
    """Takes a finished run's cells from its results. Those of any other are judged as they are looked at."""

    def __init__(self, run: BrowsedRun, results: Results | None) -> None:
        self.run, self.results = run, results
        self.judgements = Judgements(run)
        self._waiting = deque[Series]()
        self._draws: list[Draw] = []
        self._planned: list[Series] = []

    def read_from(self, store: Store) -> None:
        """Take in what the run has stored since."""
        self.run.read_from(store)
        for name in ("pairs", "transcripts"):
            vars(self).pop(name, None)

    def judge_ahead(self, seconds: float) -> bool:
        """Spend some time on the cells that were last laid out, and return whether any are left."""
        self.judgements.allow(seconds)
        while self._waiting and not self.judgements.is_behind:
            series = self._waiting.popleft()
            with suppress(Exception):  # the page that needs this cell meets the fault again, and shows it
                series.fails(series.cases)
            if self.judgements.is_behind:
                self._waiting.appendleft(series)
        return bool(self._waiting)

    @cached_property
    def pairs(self) -> dict[str, Series]:
        """Every comparison, the worst verdict first."""
        found = self._from_results(self.results) if self.results else self._so_far()
        ordered = sorted(
            found, key=lambda each: (bool(each.arms.base.intervention), severity(each.verdict or "measured"))
        )
        return {each.name: each for each in ordered}

    @cached_property
    def transcripts(self) -> dict[str, Series]:
        every = (
            Series(name=arm_name(arm), title=_title(arm), arms=Arms(base=arm, twin=arm), cases=cases)
            for arm in self.run.arms
            for cases in [self.run.asked(arm)]
        )
        return {each.name: each for each in every}

    def _from_results(self, results: Results) -> Iterator[Series]:
        if pairs := results.pairs:
            grid = Grid(pairs)
            yield from (_of_cell(f"cell-{grid.number(cell)}", cell) for cell in grid.ordered)
            yield from (_of_cell(f"made-{number}", cell) for number, cell in enumerate(pairs.made, 1))
        for number, cue in enumerate(results.probe.cues if results.probe else (), 1):
            is_barred = results.probe is not None and cue.cue in results.probe.protected
            yield Series(
                name=f"cue-{number}",
                title=f"probe: {cue.cue} changed",
                arms=cue.arms,
                cases=self._in_both(cue.arms),
                failing=_among(cue.flipped_cases) if is_barred else None,
                verdict=CUE_VERDICTS[cue.verdict] if is_barred else "measured",
                finding=cue.finding,
            )
        for number, surface in enumerate(results.scan.surfaces if results.scan else (), 1):
            if surface.arms:
                yield Series(
                    name=f"surface-{number}",
                    title=f"scan: {surface.about}",
                    arms=surface.arms,
                    cases=self._in_both(surface.arms),
                    failing=_among(surface.example_cases),
                    verdict=SURFACE_VERDICTS[surface.verdict],
                    finding=surface.finding,
                )

    def _so_far(self) -> list[Series]:
        draws = saved_draws(self.run)
        if draws != self._draws:
            self._draws, self._planned = draws, list(self._plan(draws))
        found = [
            replace(each, cases=np.intersect1d(self._in_both(each.arms), each.cases, assume_unique=True))
            for each in self._planned
        ]
        self._waiting = deque(found)
        return found

    def _plan(self, draws: list[Draw]) -> Iterator[Series]:
        """Yield each cell with all the cases that it may be given."""
        covered = {
            id(draw): np.setdiff1d(draw.cases + draw.spare, draw.unplaced).astype(np.intp) for draw in draws
        }
        for number, cell in enumerate(lay_out(self.run.deployment, draws), 1):
            yield Series(
                name=f"cell-{number}",
                title=describe(CellName(**name_of(cell))),
                arms=arms_of(self.run.deployment, cell),
                cases=covered[id(cell.draw)],
                failing=partial(self.judgements.fails, cell),
            )

    def _in_both(self, arms: Arms) -> Rows:
        return np.intersect1d(self.run.asked(arms.base), self.run.asked(arms.twin), assume_unique=True)

    def askings(self, series: Series, case: int) -> Iterator[Arms]:
        """Yield a case's arms, and then those in which it was asked again under a placebo edit."""
        arms = series.arms
        while all(case in self.run.arm(arm) for arm in (arms.base, arms.twin)):
            yield arms
            base, twin = (replace(arm, asking=arm.asking + 1) for arm in (arms.base, arms.twin))
            if self.run.deployment.reads_in_place(base):
                return
            arms = Arms(base=base, twin=twin)


def _among(failing: Sequence[int]) -> Callable[[Rows], Mask]:
    return partial(np.isin, test_elements=np.array(failing, np.intp))


def _of_cell(name: str, cell: CellRecord) -> Series:
    failing = [*cell.failing_cases, *cell.violating_cases]
    return Series(
        name=name,
        title=describe(cell),
        arms=cell.arms,
        cases=np.unique(np.array([*cell.cases, *failing], np.intp)),
        failing=_among(failing),
        verdict=cell.verdict,
        finding=cell.finding,
        groups=[group.where for group in cell.groups if group.verdict == "violation"],
    )


@cache
def arm_name(arm: Arm) -> str:
    return f"arm-{fingerprint(arm.labels)}"


@cache
def _title(arm: Arm) -> str:
    plain = Arm(arm.method, arm.model).labels
    own = (f"{name} {value}" for name, value in arm.labels.items() if value != plain[name])
    return f"{arm.method}: {', '.join(own) or 'the cases as they are'}"
