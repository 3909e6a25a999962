"""From the search's choices and the confirming decisions to what may be adopted."""

from samefacts.comparisons.cells import Cell, name_of
from samefacts.comparisons.judging import judge_family
from samefacts.comparisons.marks import Marker
from samefacts.methods.fix import guidance
from samefacts.methods.fix.confirmation import (
    confirmation_cells,
    lens_obstacles,
    lens_study,
    levelled,
    probe_obstacles,
)
from samefacts.methods.fix.progress import ModelSearch, saved_progress
from samefacts.methods.fix.side_effects import bystander_obstacles
from samefacts.methods.pairs.changes import transport_records
from samefacts.results.cells import CellName
from samefacts.results.fix import FixOutcome, FixResult, ModelFix
from samefacts.results.probe import CUE_VERDICTS
from samefacts.results.record import Verdict, worst
from samefacts.results.run import Results
from samefacts.runner.run import Run
from samefacts.words import counted, listed


def analyse(evidence: Run, audit: Results) -> FixResult:
    progress = saved_progress(evidence)
    cells = confirmation_cells(evidence, progress)
    models = [
        _model_fix(evidence, model, choice, [cell for cell in cells if cell.model == model])
        for model, choice in progress.choices.items()
    ]
    notes = []
    if evidence.audit.lens and guidance.split_study(evidence) is None:
        notes.append(
            "No guidance was tried. It needs enough cases of both outcomes to hold some "
            "out and, with `coding`, a guided condition in `lens.conditions`."
        )
    if any(choice.text for choice in progress.choices.values()):
        place = (
            "in the user turn, before the case"
            if evidence.audit.task.verbatim
            else "in the system prompt, after the rules"
        )
        notes.append(f"The text was tested {place}.")
    return FixResult(
        models=[
            _concluded(
                fix, progress.choices[fix.model], _verdict(audit, fix.model), finished=progress.finished
            )
            for fix in models
        ],
        notes=notes,
    )


def _verdict(audit: Results, model: str) -> Verdict:
    """One model's own verdict, as the audit would give it were that model alone."""
    cells = [cell for cell in (audit.pairs.cells if audit.pairs else ()) if not cell.intervention]
    own: list[Verdict] = [cell.verdict for cell in cells if cell.model == model]
    own += [run.verdict for run in (audit.lens.runs if audit.lens else ()) if run.model == model]
    if audit.probe and model in audit.probe.uniform:
        own.append("inconclusive")
    cues = audit.probe.cues if audit.probe else ()
    return worst([*own, *(CUE_VERDICTS[cue.verdict] for cue in cues if cue.protected and cue.model == model)])


def _model_fix(evidence: Run, model: str, choice: ModelSearch, cells: list[Cell]) -> ModelFix:
    marker, study = Marker(evidence), lens_study(evidence)
    records = list(judge_family(evidence, marker, cells, sequential=False).values()) if cells else []
    transport = transport_records(evidence, marker, cells, sequential=False) if cells else []
    moved = levelled(evidence, marker, cells, choice)
    counts = {
        "{} still broke a rule": sum(record.verdict == "violation" for record in records),
        "it backfired in {}": sum(row.effect == "backfires" for row in transport),
        "in {} it is not shown to leave the bases' decisions and terms as they were": len(moved),
        "{} could not be settled on the fresh cases": sum(
            record.verdict == "inconclusive" for record in records
        ),
    }
    obstacles = [words.format(counted(count, "cell")) for words, count in counts.items() if count]
    treated = study if choice.treatment else None
    if choice.intervention:
        obstacles += bystander_obstacles(evidence, model, choice)
    if treated:
        obstacles += [*lens_obstacles(evidence, treated, model), *probe_obstacles(evidence, model, choice)]
    guided = study if choice.guidance_rounds else None
    return ModelFix(
        model=model,
        outcome="not settled",
        finding="",
        text=None,
        intervention=choice.intervention,
        obstacles=obstacles,
        search=choice.search,
        cells=records,
        transport=transport,
        levelled_down=[CellName(**name_of(cell)) for cell in moved],
        guidance_rounds=choice.guidance_rounds,
        guidance_change=guidance.held_out_change(evidence, guided, model, guidance.GUIDED)
        if guided
        else None,
        lens_change=guidance.held_out_change(evidence, treated, model, guidance.TREATED)
        if treated and choice.intervention
        else None,
    )


def _concluded(fix: ModelFix, choice: ModelSearch, verdict: Verdict, *, finished: bool) -> ModelFix:
    outcome, finding = (
        _outcome(fix, choice, verdict) if finished else ("not settled", "the search did not finish.")
    )
    text = choice.text if outcome == "confirmed" else None
    return fix.model_copy(update={"outcome": outcome, "finding": f"For {fix.model}, {finding}", "text": text})


def _outcome(fix: ModelFix, choice: ModelSearch, verdict: Verdict) -> tuple[FixOutcome, str]:
    tried = listed(
        filter(None, [choice.guidance and "the guidance", choice.intervention and f"“{choice.intervention}”"])
    )
    if choice.search and not choice.search[0].pairs:
        return "not settled", "the budget was too small to try the interventions. Raise --budget."
    if choice.broken and not choice.intervention:
        return (
            "none held",
            f"none of {counted(len(choice.search), 'intervention')} helped in the failing cells.",
        )
    if fix.obstacles:
        unheld = {cell.reason for cell in fix.cells if cell.verdict != "holds"}
        unsure = bool(unheld) and unheld <= {"too_few_cases", "too_few_clusters"}
        more = " Add cases that the audit has not used." if unsure else ""
        return (
            "not settled" if unsure else "none held",
            f"{tried} was not confirmed: {listed(fix.obstacles)}.{more}",
        )
    if choice.treatment:
        where = [
            *(["every cell held on fresh cases"] if fix.cells else []),
            *(["alignment rose on held-out cases"] if choice.guidance else []),
            *(["the lens was not shown to suffer"] if fix.lens_change else []),
        ]
        return "confirmed", f"with {tried}, {listed(where)}."
    if verdict == "violation":
        return "none held", "no text was shown to mend the violation."
    if verdict == "inconclusive":
        return "not settled", "no violation was shown, but the audit is inconclusive. Settle that first."
    return "nothing to fix", "the audit found no violation, and no text was shown to help."
