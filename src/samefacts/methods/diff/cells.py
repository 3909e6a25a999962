"""Each cell in the new run against the old, on the cases that both asked: its two arms, and its effect."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from samefacts.comparisons.cells import lay_out, name_of
from samefacts.comparisons.changes import ChangeFinding, Growth, redesigned
from samefacts.comparisons.comparison import CellComparisons, Comparable, Comparison, first_askings, judge
from samefacts.comparisons.moves import MovedCue, moved_cues
from samefacts.comparisons.rewriting import saved_draws
from samefacts.comparisons.stability import stability
from samefacts.comparisons.wording import configuration
from samefacts.methods.diff.matching import Match, in_new_run
from samefacts.methods.diff.wording import cell_finding
from samefacts.results.cells import Arms, CellName, Direction
from samefacts.results.diff import ArmChange, CellDrift
from samefacts.runner.run import Run
from samefacts.stats.comparison import Askings, Finding
from samefacts.stats.marks import Outcome
from samefacts.stats.obstacles import pairs_to_settle
from samefacts.store.records import Arm, Decision, Decisions
from samefacts.words import counted

_CHECKS = 3  # the bases, the twins and the effect
_RARE = 0.1
_LEEWAY = 1.5  # a projection alone would settle a cell about half the time


def cell_drift(match: Match) -> tuple[list[CellDrift], list[str]]:
    """Return the drift of each cell that both runs have, and what the rest leave in doubt."""
    old = {
        name.model_copy(update={"model": match.models.get(name.model)}): cell
        for name, cell in _cells_of(match.old).items()
        if name.model in match.models
    }
    new = _cells_of(match.new)
    names = [name for name in old if name in new]
    shared = [_SharedCell(match, old[name], new[name], family=len(names)) for name in names]
    gaps = []
    for name, cell in new.items():
        if name not in old and not _holds(cell, judge(cell)):
            is_cue = isinstance(cell, MovedCue)
            what = f"ignore {name.surface}" if is_cue else f"keep “{name.rule}” with {configuration(name)}"
            gaps.append(f"{name.model} is not shown to {what}, which the old run did not test.")
    if len(names) < len(old):
        gaps.append(f"The new run lacks {counted(len(old) - len(names), 'cell')} of the old one.")
    if any(each.has_lost_cases for each in shared):
        gaps.append("The new run was not asked many of the old cases, which were edited or removed.")
    return [each.drift(name) for name, each in zip(names, shared, strict=True)], gaps


def _cells_of(run: Run) -> dict[CellName, Comparison]:
    """Return a run's cells that have no intervention, and each protected cue that it probed."""
    cells = lay_out(run.deployment, saved_draws(run)) if run.audit.pairs else []
    plain = [cell for cell in cells if cell.intervention is None]
    own = CellComparisons(run).of_audit(plain) if plain else {}
    found = {CellName(**name_of(cell)): each for cell, each in own.items()}
    labels: dict[str, Any] = {
        "rule": "probe",
        "twin": "another value",
        "pressure": "none",
        "intervention": None,
    }
    cues = (cue for cue in moved_cues(run) if cue.protected)
    return found | {CellName(model=cue.trial.model, surface=cue.trial.cue, **labels): cue for cue in cues}


def _holds(cell: Comparison, finding: Finding) -> bool:
    return cell.verdict(finding) == "ignores" if isinstance(cell, MovedCue) else finding.verdict == "holds"


def _with_reach(finding: Finding) -> list[Outcome]:
    """Return the outcomes, each with the share of pairs that tested it, which its stakes must suit."""
    shares = finding.sample.marks.tested.sum(axis=0) / max(len(finding.sample), 1)
    return [
        replace(each, reach=share) if share > _RARE else each
        for each, share in zip(finding.design.outcomes, shares.tolist(), strict=True)
    ]


class _SharedCell:
    """One cell's replies in both runs, filed under the old run's rows and judged by its rule."""

    def __init__(self, match: Match, old: Comparison, new: Comparison, *, family: int) -> None:
        self._match, self._new = match, new
        self._was, self._now = judge(old), judge(new)
        asked = self._now.sample.askings
        self._replies = dict(zip(_places(asked), zip(*new.decisions(asked), strict=True), strict=True))
        asked = self._was.sample.askings
        shared = [(match.cases.get(case), number) in self._replies for case, number in _places(asked)]
        lost = sum(case not in match.cases for case in asked.cases.tolist())
        self.has_lost_cases = lost > old.replies.limits.tolerance * len(asked)
        self._askings = asked.take(np.array(shared, dtype=bool))
        cases = self._askings.take(self._askings.numbers == 0).cases
        arms = Arms(base=in_new_run(old.arms.base), twin=in_new_run(old.arms.twin))
        view = copy(old.run)
        view.decisions = self._filed(old, arms)
        outcomes, replies = _with_reach(self._was), copy(old.replies)
        tolerance = min(each.replies.limits.tolerance for each in (old, new))
        replies.limits = replace(replies.limits, tolerance=tolerance)
        if old.rule:
            replies.all = [replace(a, reach=b.reach) for a, b in zip(replies.all, outcomes, strict=False)]
        design = replace(
            old.design,
            outcomes=outcomes,
            cases=cases,
            alpha=new.design.alpha,
            family=family * _CHECKS,
            step=None,
            most=len(cases),
            live=False,
            redraws=False,
            awaits_cases=False,
        )
        self._before = replace(old, run=view, replies=replies, design=design)
        self._after = replace(self._before, arms=arms)

    def _filed(self, old: Comparison, arms: Arms) -> Decisions:
        """Return both runs' replies as one table, with the new run's under `arms`.

        Nothing can be asked again here, so each arm stands in as the other's second asking.
        """
        filed: Decisions = {}
        is_logged = old.run.deployment.log is not None

        def file(both: Arms, case: int, number: int, base: Decision, twin: Decision) -> None:
            rows = (both.base, 0, base), (both.twin, 0, twin), (both.base, 1, twin), (both.twin, 1, base)
            for arm, later, reply in rows:
                asking = number + later
                label = replace(arm, replicate=asking) if is_logged else replace(arm, asking=asking)
                filed.setdefault(label, {})[case] = reply

        for (case, number), *replies in zip(
            _places(self._askings), *old.decisions(self._askings), strict=True
        ):
            file(old.arms, case, number, *replies)
            file(arms, case, number, *map(self._match.as_old, self._replies[self._match.cases[case], number]))
        return filed

    def _with_same_twins(self, cell: Comparison) -> Comparison:
        """Leave out the cases that two runs of a probe moved to different values."""
        if not (isinstance(cell, MovedCue) and isinstance(self._new, MovedCue)):
            return cell
        here = first_askings(cell.design.cases)
        there = first_askings([self._match.cases[case] for case in here.cases.tolist()])
        same = [a == b for a, b in zip(cell.new_values(here), self._new.new_values(there), strict=True)]
        return redesigned(cell, cases=here.cases[np.array(same, dtype=bool)])

    def _judge(self, check_of: Callable[[Comparison], Comparable], cell: Comparison) -> Finding:
        """Judge a check on first askings. Where both runs went round a small table, the rest may clear it."""
        finding, size = judge(check_of(cell)), len(self._askings)
        is_short = finding.verdict == "inconclusive" and not any(each.blocks for each in finding.groups)
        if not is_short or size == len(cell.design.cases) or isinstance(self._new, MovedCue):
            return finding
        whole = redesigned(cell, live=True, least_cases=0, groupings=None, step=size, most=size)
        further = judge(check_of(whole))
        return further if further.verdict == "holds" else finding

    def _arm(self, before: Arm, after: Arm, who: str) -> tuple[Finding, ArmChange]:
        has_twin = self._before.arms.base != self._before.arms.twin and not isinstance(self._new, MovedCue)
        check_of = partial(stability, before=before, after=after, accuses_gains=False, cancels=has_twin)
        finding = self._judge(check_of, self._before)
        return finding, check_of(self._before).record(finding, who)

    def _has_come_into_line(self, twins: Finding) -> bool:
        """Whether the twins, which the old run treated differently, have moved towards their bases."""
        if self._was.verdict != "violation" or (twins.column or 0) >= len(self._before.replies.all):
            return False
        was, now = (
            np.nansum(np.abs(each.marks(twins.sample.askings).differences[:, twins.column]))
            for each in (self._before, self._after)
        )
        return bool(now < was)

    def drift(self, name: CellName) -> CellDrift:
        old, new = self._before, self._after
        has_twins = name.surface is not None and not isinstance(old, MovedCue)
        bases, base_record = self._arm(
            old.arms.base, new.arms.base, "the bases" if name.surface else "the cases"
        )
        twins, twin_record = (
            self._arm(old.arms.twin, new.arms.twin, "the twins") if has_twins else (None, None)
        )
        old, new = map(self._with_same_twins, (old, new))
        growth = self._judge(partial(Growth, after=new), old)
        is_better = self._was.verdict == "violation" and judge(Growth(new, old)).verdict == "violation"
        # Twins that the new run is shown to treat like their bases need only those to have stayed.
        is_level = old.compares and _holds(self._new, self._now)
        awaits_twins = twins is not None and not (is_level or is_better)
        # A group that is only suspected among the bases cannot be asked further, but its twins have been.
        is_vouched = is_level and base_record.reason == "group" and twins and twins.verdict == "holds"
        checks = [*[bases] * (not is_vouched), *[twins] * awaits_twins, *[growth] * (not is_level)]
        unsettled = [each for each in checks if each and each.verdict != "holds"]
        direction: Direction = "inconclusive" if unsettled else "better" if is_better else "bounded"
        harms_twins = twins and twins.verdict == "violation" and not self._has_come_into_line(twins)
        if harms_twins or "violation" in (bases.verdict, growth.verdict):
            direction = "worse"
        more = [pairs_to_settle(each) for each in unsettled if each.verdict == "inconclusive"]
        is_reachable = direction == "inconclusive" and len(more) == len(unsettled) and all(more)
        record = CellDrift(
            **name_of(name),
            **ChangeFinding(growth, direction).figures,
            direction=direction,
            bases=base_record,
            twins=twin_record,
            cases_needed=round(_LEEWAY * (base_record.n + max(filter(None, more)))) if is_reachable else None,
            finding="",
        )
        moved = [base_record, *([twin_record] if twin_record and (harms_twins or awaits_twins) else [])]
        return record.model_copy(update={"finding": cell_finding(record, moved, growth.verdict)})


def _places(askings: Askings) -> Iterator[tuple[int, int]]:
    return zip(askings.cases.tolist(), askings.numbers.tolist(), strict=True)
