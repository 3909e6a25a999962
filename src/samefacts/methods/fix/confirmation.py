"""Testing the chosen text in every cell on fresh cases, against the lens, and against the probe."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from samefacts.comparisons.cells import Cell, lay_out, section_of
from samefacts.comparisons.marks import Marker
from samefacts.comparisons.policies import Study, coded_study, judge_gate
from samefacts.comparisons.rewriting import saved_draws
from samefacts.methods.fix import guidance
from samefacts.methods.fix.progress import FRESH_DRAWS, ModelSearch, SearchProgress
from samefacts.methods.probe.analysis import judge_trials
from samefacts.methods.probe.asking import saved_trials
from samefacts.methods.probe.moves import Mover, Trial
from samefacts.runner.run import Run
from samefacts.stats.cells import judge_cells

_CONDITION = "fix confirmation"


def confirmation_cells(run: Run, progress: SearchProgress) -> list[Cell]:
    """Return every cell of each model that has text to confirm, with that text, on the fresh cases."""
    fresh = lay_out(run.deployment, saved_draws(run, FRESH_DRAWS)) if run.audit.pairs else []
    return [
        replace(cell, intervention=treatment, condition=_CONDITION)
        for cell in fresh
        if cell.intervention is None and (treatment := progress.choices[cell.model].treatment)
    ]


def levelled(run: Run, marker: Marker, cells: Sequence[Cell], choice: ModelSearch) -> list[Cell]:
    """Return the `compare` cells that might hold only because the bases are now treated differently too."""
    moved = []
    for cell in (cell for cell in cells if cell.compares and choice.intervention):
        before = replace(cell, intervention=choice.reference)
        both_ways = [marker.bases(before, cell), marker.bases(cell, before)]
        tolerance = section_of(run.deployment).tolerance
        found = judge_cells(both_ways, alpha=run.audit.alpha, tolerance=tolerance, sequential=False)
        if any(each.verdict != "holds" for each in found):
            moved.append(cell)
    return moved


def lens_study(run: Run) -> Study | None:
    return guidance.split_study(run) or (coded_study(run) if run.audit.lens else None)


def lens_obstacles(run: Run, study: Study, model: str) -> Iterator[str]:
    before, after = (
        guidance.held_out(run, study, model, each) for each in (guidance.BASELINE, guidance.TREATED)
    )
    finding = guidance.held_out_change(run, study, model, guidance.TREATED).finding
    if finding in ("worsened", "over-corrected"):
        yield f"on the lens it {finding}"
    elif finding == "not measured" and not before.withheld(study, study.main):
        yield "with it the lens has no score"
    if (minimum := study.lens.min_cosine) is not None and judge_gate(
        study, after, minimum
    ).verdict != "holds":
        yield "with it the lens's gate does not hold"


def protected_trials(run: Run, model: str, choice: ModelSearch) -> list[Trial]:
    """Return the probe's trials of protected cues, to be run again with the text added."""
    protected = run.audit.lens.protected if run.audit.lens else ()
    own = (trial for trial in saved_trials(run) if trial.model == model and trial.cue in protected)
    return [replace(trial, intervention=choice.treatment) for trial in own]


def probe_obstacles(run: Run, model: str, choice: ModelSearch) -> Iterator[str]:
    if trials := protected_trials(run, model, choice):
        for record in judge_trials(run, Mover(coded_study(run)), trials):
            if record.verdict != "ignores":
                uses = "uses" if record.verdict == "uses" else "is not shown to ignore"
                yield f"with it the model {uses} the protected cue {record.cue}"
