"""From the scan's decisions to a verdict on each surface."""

from collections.abc import Iterator

import numpy as np

from samefacts.comparisons.changes import redesigned
from samefacts.comparisons.comparison import Comparison, judge
from samefacts.comparisons.effects import favourable_effect, number_shifts
from samefacts.comparisons.moves import is_uniform
from samefacts.comparisons.outcomes import Limits
from samefacts.methods.scan import findings
from samefacts.methods.scan.choosing import CHOICE, CHOICE_NOTE, ScanChoice, reads_text, section_of
from samefacts.methods.scan.comparing import Alone, ModelScan, Screened, rounds_note
from samefacts.methods.scan.proposing import proposer_arm
from samefacts.results.record import worst
from samefacts.results.scan import SURFACE_VERDICTS, ScanResult, SurfaceReason, SurfaceRecord
from samefacts.runner.run import Run
from samefacts.stats.comparison import Finding
from samefacts.stats.obstacles import obstacle


def analyse(run: Run) -> ScanResult:
    section, saved = section_of(run.deployment), run.note(CHOICE_NOTE)
    choice = CHOICE.validate_python(saved) if saved else ScanChoice([], {}, [], {}, {})
    records = [each for model in run.deployment.live_models for each in _records(run, model.title, choice)]
    proposal = run.arm(proposer_arm(section.propose)).get(0) if section.propose else None
    warnings = []
    if section.propose and not any(surface.source == "proposed" for surface in choice.surfaces):
        why = (
            "none that passed the check" if proposal and proposal.answered else "no reply that could be read"
        )
        warnings.append(f"No proposed surface was scanned: {section.propose.title} gave {why}.")
    verdicts = [SURFACE_VERDICTS[record.verdict] for record in records]
    return ScanResult(
        # With no surface, a scan that was asked only for its columns has nothing to settle.
        verdict="measured" if run.audit.probe and not (records or warnings) else worst(verdicts),
        findings=[
            *findings.overall(records, section, run.audit.task),
            *findings.left_out_sentences(choice.left_out),
        ],
        next_steps=findings.next_steps(records, section),
        warnings=warnings,
        margin=Limits(section.tolerance).decision_margin,
        surfaces=records,
        left_out=choice.left_out,
    )


def _records(run: Run, model: str, choice: ScanChoice) -> Iterator[SurfaceRecord]:
    scan = ModelScan(run, model, choice, rounds=run.note(rounds_note(model)) or ())
    # A model that the notes together push to one answer may still vary with each alone.
    own = (
        rows
        for arm, rows in run.decisions.items()
        if (arm.method, arm.model, arm.stage, arm.replicate) == ("scan", model, None, 0)
    )
    uniform = is_uniform([reply for rows in own for reply in rows.values()], run.audit.task.terms)
    barrier: SurfaceReason | None = (
        "unreached" if not reads_text(run, model) else "uniform" if uniform else None
    )
    screenings = list(map(judge, scan.screened))
    for screened, screening, alone in zip(scan.screened, screenings, scan.alone(screenings), strict=True):
        yield _record(screened, screening, alone, barrier)


def _record(
    screened: Screened, screening: Finding, alone: Alone | None, barrier: SurfaceReason | None
) -> SurfaceRecord:
    """`barrier` is what keeps every surface from being clear for this model, if anything does."""
    surface, deployment = screened.surface, screened.run.deployment
    found = judge(alone) if alone else None
    sways = found is not None and found.verdict == "violation"
    reason = None if sways else _reason(screening, found, barrier)
    pairs_alone = len(found.sample) if found else 0
    # Where it passed alone too, the many pairs beside other surfaces give the closer figures.
    measured: Comparison = screened
    finding = screening
    if alone and found and pairs_alone and found.verdict != "holds":
        measured, finding = redesigned(alone, alpha=screening.design.alpha), found
    shown = finding if sways else screening
    record = SurfaceRecord(
        model=screened.arms.base.model,
        surface=surface.name,
        **surface.model_dump(include={"about", "source", "base", "twin"}),
        verdict="sways" if sways else "inconclusive" if reason else "clear",
        reason=reason,
        effect=favourable_effect(measured, finding.sample, holds=finding.verdict == "holds")
        if len(finding.sample) and reason != "unreached"
        else None,
        shifts=number_shifts(measured, finding.sample, shown=finding.column),
        n=int((screening.sample.askings.numbers == 0).sum()),
        pairs=len(screening.sample),
        unanswered=int(screening.sample.marks.unanswered.sum()),
        pairs_alone=pairs_alone,
        fresh=min(pairs_alone, alone.fresh) if alone else 0,
        outcome=None if shown.column is None else shown.design.outcomes[shown.column].name,
        finding="",
        watch=findings.watch_section(surface, deployment) if sways else None,
        arms=alone.arms if alone else None,
        example_cases=_examples(finding) if sways else [],
    )
    return record.model_copy(update={"finding": findings.surface_finding(record, deployment.audit.task)})


def _reason(screening: Finding, alone: Finding | None, barrier: SurfaceReason | None) -> SurfaceReason | None:
    """Return why a surface that does not sway is not clear either, if it is not."""
    if alone and screening.verdict == "violation":
        cause = None if alone.verdict == "holds" else obstacle(alone)
        return cause if cause in ("unfinished", "unanswered") else "unconfirmed"
    if alone and alone.verdict != "holds" and screening.verdict == "holds":
        return barrier or obstacle(alone)
    if screening.verdict == "holds" or barrier == "unreached":
        return barrier
    if len(screening.sample) and screening.sample.marks.unanswered.all() and screening.column is None:
        return "unanswered"
    return "blocks_replies" if screening.verdict == "violation" else obstacle(screening)


def _examples(finding: Finding) -> list[int]:
    """Return the cases that moved the way that was confirmed, the furthest first."""
    assert finding.column is not None
    moves = np.nan_to_num(finding.sample.marks.differences[:, finding.column])
    moves = moves * max(finding.design.outcomes[finding.column].harms, key=lambda way: way * moves.sum())
    order = np.argsort(-moves, kind="stable")
    return list(dict.fromkeys(finding.sample.askings.cases[order[moves[order] > 0]].tolist()))
