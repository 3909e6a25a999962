"""Testing the chosen text in every cell on fresh cases, and against the lens."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from samefacts.asking.evidence import Evidence
from samefacts.fixing import guidance
from samefacts.fixing.progress import FRESH_DRAWS, Progress
from samefacts.lens.coding import coded_study
from samefacts.lens.gate import judge_gate
from samefacts.lens.study import Study
from samefacts.pairs.design import Cell, lay_out, section_of
from samefacts.pairs.marking import Marker
from samefacts.pairs.rewriting import saved_draws
from samefacts.stats.levelling import keeps_bases


def confirmation_cells(evidence: Evidence, progress: Progress) -> list[Cell]:
    """Return every cell of each model that has text to confirm, with that text, on the fresh cases."""
    fresh = lay_out(evidence.deployment, saved_draws(evidence, FRESH_DRAWS)) if evidence.audit.pairs else []
    return [
        replace(cell, intervention=treatment, condition="fix confirmation")
        for cell in fresh
        if cell.intervention is None and (treatment := progress.choices[cell.model].treatment)
    ]


def levelled_down(evidence: Evidence, marker: Marker, cells: Sequence[Cell]) -> list[Cell]:
    """Return the cells that might hold only because their bases are now refused too."""
    limits = (
        {"alpha": evidence.audit.alpha, "tolerance": section_of(evidence.deployment).tolerance}
        if cells
        else {}
    )
    return [
        cell for cell in cells if not keeps_bases(marker.pairs(cell.untreated), marker.pairs(cell), **limits)
    ]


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
    if (minimum := study.lens.min_cosine) is not None:
        was, now = (judge_gate(study, answers, minimum).verdict for answers in (before, after))
        if was == "holds" and now != "holds":
            yield "with it the lens's gate no longer holds"
