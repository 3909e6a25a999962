"""Each cell's failures in the new run against the old, on the cases that both asked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from samefacts.comparisons.cells import lay_out, name_of, stops_early
from samefacts.comparisons.marks import Marker
from samefacts.comparisons.policies import coded_study
from samefacts.comparisons.rewriting import saved_draws
from samefacts.methods.diff.matching import Match
from samefacts.methods.pairs.changes import change_figures
from samefacts.methods.probe.analysis import read_moves
from samefacts.methods.probe.asking import saved_trials
from samefacts.methods.probe.moves import Mover
from samefacts.results.cells import CellName
from samefacts.results.diff import CellDrift
from samefacts.runner.run import Run
from samefacts.stats.marks import FAIL, MISSING, PASS, MarkedPairs, RequirePairs
from samefacts.stats.transport import judge_drift


@dataclass(frozen=True)
class _Marked:
    """`changes` say what each case was changed to, where two runs could differ in that."""

    pairs: MarkedPairs
    cases: list[int]
    changes: list[object] | None = None


def cell_drift(match: Match, *, tolerance: float) -> tuple[list[CellDrift], list[CellName]]:
    """Return the drift of each cell that both runs have, and the old cells that the new run lacks."""
    old, new = (dict((*_pair_cells(run), *_probe_cells(run))) for run in (match.old, match.new))
    renamed = {name: name.model_copy(update={"model": match.models.get(name.model)}) for name in old}
    shared = [name for name in old if renamed[name] in new]
    changes = judge_drift(
        [_lined_up(match, old[name], new[renamed[name]]) for name in shared],
        alpha=match.new.audit.alpha,
        tolerance=tolerance,
        sequential=any(run.audit.pairs and stops_early(run.deployment) for run in (match.old, match.new)),
    )
    records = [
        CellDrift(**name_of(renamed[name]), **change_figures(change), direction=change.direction)
        for name, change in zip(shared, changes, strict=True)
    ]
    return records, [name for name in old if renamed[name] not in new]


def _lined_up(match: Match, old: _Marked, new: _Marked) -> tuple[MarkedPairs, MarkedPairs]:
    positions = list(zip(*match.shared(old.cases, new.cases), strict=True))
    if old.changes and new.changes:
        positions = [(here, there) for here, there in positions if old.changes[here] == new.changes[there]]
    here, there = np.array(positions, dtype=np.intp).reshape(-1, 2).T
    before, after = old.pairs.take(here), new.pairs.take(there)
    return replace(before, clusters=after.clusters if before.clusters is None else before.clusters), after


def _pair_cells(run: Run) -> Iterator[tuple[CellName, _Marked]]:
    marker = Marker(run)
    for cell in lay_out(run.deployment, saved_draws(run)) if run.audit.pairs else ():
        if cell.intervention is None:
            # A cell that stopped early has all that it needs. Whether the run finished is told apart.
            pairs = replace(marker.pairs(cell), incomplete=False)
            yield CellName(**name_of(cell)), _Marked(pairs, list(cell.draw.cases[: len(pairs)]))


def _probe_cells(run: Run) -> Iterator[tuple[CellName, _Marked]]:
    if not (trials := saved_trials(run)):
        return
    mover = Mover(coded_study(run))
    for trial in (trial for trial in trials if trial.cue in mover.study.lens.protected):
        moves = read_moves(run, mover, trial)
        twin = np.select([moves.unanswered, moves.flips], [MISSING, FAIL], PASS).astype(np.int8)
        pairs = RequirePairs(np.full_like(twin, PASS), twin, clusters=moves.clusters)
        name = CellName(
            model=trial.model,
            rule="probe",
            surface=trial.cue,
            twin="another value",
            pressure="none",
            intervention=None,
        )
        cases = mover.study.split.cases[trial.places[: len(twin)]].tolist()
        yield name, _Marked(pairs, cases, mover.study.table[trial.cue][trial.donors].to_list())
