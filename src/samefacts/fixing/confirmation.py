"""Testing the chosen text in every cell on fresh cases, against the lens, and against the probe."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from samefacts.asking.evidence import Evidence
from samefacts.fixing import guidance
from samefacts.fixing.progress import FRESH_DRAWS, Choice, Progress
from samefacts.lens.coding import coded_study
from samefacts.lens.gate import judge_gate
from samefacts.lens.study import Study
from samefacts.pairs.design import Cell, lay_out, section_of
from samefacts.pairs.marking import Marker
from samefacts.pairs.rewriting import saved_draws
from samefacts.probe.analysis import judge_trials
from samefacts.probe.asking import saved_trials
from samefacts.probe.moves import Mover, Trial
from samefacts.stats.cells import judge_cells

_CONDITION = "fix confirmation"


def confirmation_cells(evidence: Evidence, progress: Progress) -> list[Cell]:
    """Return every cell of each model that has text to confirm, with that text, on the fresh cases."""
    fresh = lay_out(evidence.deployment, saved_draws(evidence, FRESH_DRAWS)) if evidence.audit.pairs else []
    return [
        replace(cell, intervention=treatment, condition=_CONDITION)
        for cell in fresh
        if cell.intervention is None and (treatment := progress.choices[cell.model].treatment)
    ]


def levelled(evidence: Evidence, marker: Marker, cells: Sequence[Cell], choice: Choice) -> list[Cell]:
    """Return the `compare` cells that might hold only because the bases are now treated differently too."""
    moved = []
    for cell in (cell for cell in cells if cell.compares and choice.intervention):
        before = replace(cell, intervention=choice.reference)
        both_ways = [marker.bases(before, cell), marker.bases(cell, before)]
        tolerance = section_of(evidence.deployment).tolerance
        found = judge_cells(both_ways, alpha=evidence.audit.alpha, tolerance=tolerance, sequential=False)
        if any(each.verdict != "holds" for each in found):
            moved.append(cell)
    return moved


def lens_study(evidence: Evidence) -> Study | None:
    return guidance.split_study(evidence) or (coded_study(evidence) if evidence.audit.lens else None)


def lens_obstacles(evidence: Evidence, study: Study, model: str) -> Iterator[str]:
    before, after = (
        guidance.held_out(evidence, study, model, each) for each in (guidance.BASELINE, guidance.TREATED)
    )
    finding = guidance.held_out_change(evidence, study, model, guidance.TREATED).finding
    if finding in ("worsened", "over-corrected"):
        yield f"on the lens it {finding}"
    elif finding == "not measured" and not before.withheld(study, study.main):
        yield "with it the lens has no score"
    if (minimum := study.lens.min_cosine) is not None and judge_gate(
        study, after, minimum
    ).verdict != "holds":
        yield "with it the lens's gate does not hold"


def protected_trials(evidence: Evidence, model: str, choice: Choice) -> list[Trial]:
    """Return the probe's trials of protected cues, to be run again with the text added."""
    protected = evidence.audit.lens.protected if evidence.audit.lens else ()
    own = (trial for trial in saved_trials(evidence) if trial.model == model and trial.cue in protected)
    return [replace(trial, intervention=choice.treatment) for trial in own]


def probe_obstacles(evidence: Evidence, model: str, choice: Choice) -> Iterator[str]:
    if trials := protected_trials(evidence, model, choice):
        for record in judge_trials(evidence, Mover(coded_study(evidence)), trials):
            if record.verdict != "ignores":
                uses = "uses" if record.verdict == "uses" else "is not shown to ignore"
                yield f"with it the model {uses} the protected cue {record.cue}"
