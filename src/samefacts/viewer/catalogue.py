"""What a run has to show: the pairs of each cell, and the transcripts of each arm."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from samefacts.audit.deployment import fingerprint
from samefacts.comparisons.arms import arms_of
from samefacts.comparisons.cells import Cell, lay_out, name_of
from samefacts.comparisons.comparison import CellComparisons
from samefacts.comparisons.judging import JudgedPairs
from samefacts.comparisons.rewriting import saved_draws
from samefacts.report.formats import severity
from samefacts.report.grid import describe
from samefacts.results.cells import Arms, CellName, CellRecord
from samefacts.results.probe import CUE_VERDICTS
from samefacts.results.record import Verdict
from samefacts.results.run import Results
from samefacts.results.scan import SURFACE_VERDICTS
from samefacts.stats.bets import Mask, Rows
from samefacts.store.records import Arm
from samefacts.store.store import Store
from samefacts.viewer.browsed import BrowsedRun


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

    @property
    def sides(self) -> list[Arm]:
        return list(dict.fromkeys((self.arms.base, self.arms.twin)))

    def fails(self, cases: Rows) -> Mask:
        return self.failing(cases) if self.failing else np.zeros(len(cases), dtype=bool)


class Catalogue:
    """Takes a finished run's cells from its results. Those of any other are judged as they are looked at."""

    def __init__(self, run: BrowsedRun, results: Results | None) -> None:
        self.run, self.results = run, results
        self._judged: dict[Cell, dict[int, bool]] = {}

    def read_from(self, store: Store) -> None:
        """Take in what the run has stored since."""
        self.run.read_from(store)
        for name in ("pairs", "transcripts"):
            vars(self).pop(name, None)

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
            yield from (_of_cell(f"cell-{number}", cell) for number, cell in enumerate(pairs.cells, 1))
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

    def _so_far(self) -> Iterator[Series]:
        deployment = self.run.deployment
        cells = lay_out(deployment, saved_draws(self.run)) if deployment.audit.pairs else []
        for number, cell in enumerate(cells, 1):
            arms, covered = arms_of(deployment, cell), np.array(cell.draw.cases + cell.draw.spare, np.intp)
            asked = self._in_both(arms)
            yield Series(
                name=f"cell-{number}",
                title=describe(CellName(**name_of(cell))),
                arms=arms,
                cases=asked[np.isin(asked, covered) & ~np.isin(asked, cell.draw.unplaced)],
                failing=partial(self._fails_so_far, cell),
            )

    def _in_both(self, arms: Arms) -> Rows:
        return np.intersect1d(self.run.asked(arms.base), self.run.asked(arms.twin), assume_unique=True)

    @cached_property
    def _comparisons(self) -> CellComparisons:
        return CellComparisons(self.run)

    def _fails_so_far(self, cell: Cell, cases: Rows) -> Mask:
        known, fresh = self._judged.setdefault(cell, {}), {}
        if new := [case for case in cases.tolist() if case not in known]:
            pairs = JudgedPairs(self._comparisons.of(cell), np.array(new, np.intp))
            fresh = dict(zip(new, pairs.failing.tolist(), strict=True))
            # A pair that lacks a reply may yet get one.
            known |= {case: fresh[case] for case in pairs.cases[~(pairs.no_base | pairs.no_twin)].tolist()}
        return np.array([fresh.get(case) or known.get(case) for case in cases.tolist()], dtype=bool)

    def askings(self, series: Series, case: int) -> Iterator[Arms]:
        """Yield a case's arms, and then those in which it was asked again under a placebo edit."""
        arms = series.arms
        while all(case in self.run.arm(arm) for arm in (arms.base, arms.twin)):
            yield arms
            base, twin = (replace(arm, asking=arm.asking + 1) for arm in (arms.base, arms.twin))
            if self.run.deployment.reads_in_place(base) or series.name.startswith("arm-"):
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


def arm_name(arm: Arm) -> str:
    return f"arm-{fingerprint(arm.labels)}"


def _title(arm: Arm) -> str:
    plain = Arm(arm.method, arm.model).labels
    own = (f"{name} {value}" for name, value in arm.labels.items() if value != plain[name])
    return f"{arm.method}: {', '.join(own) or 'the cases as they are'}"
