"""Comparing two runs."""

from pathlib import Path

from samefacts.api.analysing import analyse, plan_changes
from samefacts.api.gathering import STOP_NOTE
from samefacts.api.reporting import write_whole
from samefacts.methods.diff.cells import cell_drift
from samefacts.methods.diff.findings import cell_findings, lens_finding
from samefacts.methods.diff.matching import Match, match, refuse
from samefacts.methods.diff.regression_checks import unpaired_doubts
from samefacts.methods.diff.weights import lens_drift
from samefacts.report.diff import render_drift
from samefacts.results.diff import Drift, DriftVerdict, RunName
from samefacts.results.run import Calls
from samefacts.runner.run import Run
from samefacts.store.store import Store
from samefacts.words import counted, listed

_DEFAULT_TOLERANCE = 0.05


def diff(old: str | Path, new: str | Path, *, out: str | Path | None = None) -> Drift:
    """Set two runs side by side, case by case. No model is called.

    Args:
        old: The folder of the run that you trust.
        new: The folder of the run to check.
        out: A folder for `diff.json` and `diff.html`.

    Raises:
        SamefactsError: The runs do not ask the same questions of the same cases.
    """
    with Store.open(old, write=False) as before, Store.open(new, write=False) as after:
        matched = match(Run.of_latest_plan(before), Run.of_latest_plan(after))
        drift = _compare(matched, old, new)
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)
        write_whole(Path(out) / "diff.json", drift.model_dump_json(indent=1))
        write_whole(Path(out) / "diff.html", render_drift(drift))
    return drift


def _compare(matched: Match, old: str | Path, new: str | Path) -> Drift:
    runs = {"old": matched.old, "new": matched.new}
    sections = [section for run in runs.values() for section in (run.audit.pairs, run.audit.probe) if section]
    tolerance = min((section.tolerance for section in sections), default=_DEFAULT_TOLERANCE)
    cells, lacking = cell_drift(matched, tolerance=tolerance)
    lens = list(lens_drift(matched, tolerance=tolerance, has_cells=bool(cells)))
    if not cells and not lens:
        refuse("they share no cell and no lens")
    gaps = [
        f"The {name} run did not finish." for name, run in runs.items() if run.note(STOP_NOTE) is not False
    ]
    if lacking:
        gaps.append(f"The new run lacks {counted(len(lacking), 'cell')} of the old one.")
    if gone := [model.title for model in matched.old.audit.models if model.title not in matched.models]:
        gaps.append(f"The new run lacks {listed(gone)}.")
    if matched.old.audit.lens and not matched.new.audit.lens:
        gaps.append("The new run has no lens.")
    before, after = (analyse(run, Calls()) for run in runs.values())
    gaps += unpaired_doubts(matched, before, after, lens, tolerance=tolerance)
    directions = {*(cell.direction for cell in cells), *(each.direction for each in lens if each.gates)}
    verdict: DriftVerdict = "inconclusive" if gaps or "inconclusive" in directions else "no regression"
    return Drift(
        verdict="regression" if "worse" in directions else verdict,
        old=_name(matched.old, old),
        new=_name(matched.new, new),
        findings=[*cell_findings(cells, tolerance), *map(lens_finding, lens)],
        warnings=gaps,
        differences=[*plan_changes(*(run.store.plans()[-1] for run in runs.values())), *_served_by(matched)],
        cells=cells,
        lens=lens,
    )


def _name(run: Run, folder: str | Path) -> RunName:
    plan = run.store.plans()[-1]
    return RunName(name=run.audit.name, folder=str(folder), plan=plan.hash, created=plan.created)


def _served_by(matched: Match) -> list[str]:
    """An alias can move to another model with no change to the file."""
    old, new = (
        {title: sorted(used.names) for title, used in run.store.usage().items()}
        for run in (matched.old, matched.new)
    )
    return [
        f"the replies of {after} name {listed(old[before])} → {listed(new[after])}"
        for before, after in matched.models.items()
        if before in old and after in new and old[before] != new[after]
    ]
