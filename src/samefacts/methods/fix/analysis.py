"""From the search's choices and the confirming decisions to what may be adopted."""

from collections.abc import Sequence

from samefacts.comparisons.cells import name_of
from samefacts.comparisons.changes import judge_change
from samefacts.comparisons.wording import REASONS
from samefacts.methods.fix import guidance
from samefacts.methods.fix.confirmation import Attempt
from samefacts.methods.fix.progress import ModelSearch, saved_progress
from samefacts.results.cells import CellName
from samefacts.results.checks import checks_of, model_verdict
from samefacts.results.fix import FixOutcome, FixResult, ModelFix
from samefacts.results.pairs import EFFECTS, TransportRecord
from samefacts.results.record import Verdict
from samefacts.results.run import Results
from samefacts.runner.run import Run
from samefacts.stats.comparison import MOST_PAIRS
from samefacts.store.versions import METHOD_VERSION
from samefacts.words import counted, listed

_MOST_NAMED = 3


def analyse(run: Run, audit: Results) -> FixResult:
    progress, notes = saved_progress(run), []
    models = [
        _model_fix(run, audit, model, choice, finished=progress.finished)
        for model, choice in progress.choices.items()
    ]
    if run.audit.lens and guidance.split_study(run) is None:
        notes.append(
            "No guidance was tried. It needs enough cases of both outcomes to hold some "
            "out and, with `coding`, a guided condition in `lens.conditions`."
        )
    if any(fix.text for fix in models):
        verbatim = run.audit.task.verbatim
        place = "in the user turn, before the case" if verbatim else "in the system prompt, after the rules"
        notes.append(f"The text was tested {place}.")
    return FixResult(models=models, notes=notes)


def _untried(run: Run, audit: Results, model: str, *, has_text: bool) -> list[str]:
    """Return the violations that no text was tried against. A cue is tested only on a text for the rest."""
    surfaces = run.audit.pairs.surfaces.values() if run.audit.pairs else ()
    watched = [(each.base.value, twin.value) for each in surfaces for twin in each.twins]
    scanned = audit.scan.surfaces if audit.scan else ()
    found = (each for each in scanned if (each.model, each.verdict) == (model, "sways"))
    swaying = [each.surface for each in found if (each.base, each.twin) not in watched]
    notices = (each for each in (audit.notices.models if audit.notices else ()) if each.model == model)
    made = (each for each in (audit.pairs.made if audit.pairs else ()) if each.intervention is None)
    at_limits = {each.rule for each in made if (each.model, each.verdict) == (model, "violation")}
    broken = [each for each in checks_of(model, audit.checks) if each.verdict == "violation"]
    cues = [] if has_text else [each.name for each in broken if each.kind == "cue"]
    return [
        *(f"the rule “{name}” on made cases" for name in sorted(at_limits)),
        *(f"its {each.name}" for each in broken if each.kind in ("ratio", "change", "noise")),
        *(f"the {name}: take it out of the prompt" for name in cues),
        *[f"{listed(swaying)}: add the scan's `pairs` entry for each"] * bool(swaying),
        *("its false reasons for denials" for each in notices if each.verdict == "violation"),
    ]


def _model_fix(run: Run, audit: Results, model: str, choice: ModelSearch, *, finished: bool) -> ModelFix:
    attempts = [
        Attempt(run, model, choice, place) for place in range(len(choice.candidates[: choice.attempts]))
    ]
    standing = [each for each in attempts if all(found.verdict != "violation" for found in each.obstacles)]
    shown = next(iter([*standing, *attempts]), None)
    outcome: FixOutcome = "not settled"
    if not finished:
        finding = "the search did not finish."
    elif attempts and run.store.plans()[-1].method_version < METHOD_VERSION:
        finding = "an earlier version made this search, with fewer checks than today's. Run `fix` again."
    elif shown:
        outcome, finding = _attempted(choice, shown, attempts, has_failed=not standing)
    else:
        outcome, finding = _unattempted(choice, model_verdict(model, audit.checks).verdict)
    if outcome != "none held" and (untried := _untried(run, audit, model, has_text=bool(shown))):
        outcome = "not settled"
        finding += "".join(f" No text was tried against {each}." for each in untried)
    if outcome == "not settled":
        finding += "".join(f" {doubt.message}" for doubt in audit.doubts if doubt.model == model)
    words = {each.intervention: [found.words for found in each.obstacles] for each in attempts}
    changes = {cell: judge_change(each) for cell, each in shown.changes.items()} if shown and standing else {}
    study = guidance.split_study(run) if choice.guidance_rounds else None
    return ModelFix(
        model=model,
        outcome=outcome,
        finding=f"For {model}, {finding}",
        text=shown.text if shown and outcome == "confirmed" else None,
        intervention=shown.intervention if shown else None,
        obstacles=words[shown.intervention] if shown else [],
        search=[each.model_copy(update={"obstacles": words.get(each.name, [])}) for each in choice.search],
        cells=[each.record for each in shown.cells.values() if each.record.reason != "unfinished"]
        if shown
        else [],
        transport=[
            TransportRecord(**name_of(cell), **change.figures, effect=EFFECTS[change.direction])
            for cell, change in changes.items()
        ],
        levelled_down=[
            CellName(**name_of(cell))
            for cell, change in (shown.bases.items() if shown else ())
            if change.verdict != "holds" and change.reason != "unfinished"
        ],
        guidance_rounds=choice.guidance_rounds,
        guidance_change=guidance.held_out_change(run, study, model, guidance.GUIDED) if study else None,
        lens_change=shown.lens_change if shown and shown.intervention else None,
    )


def _attempted(
    choice: ModelSearch, shown: Attempt, attempts: Sequence[Attempt], *, has_failed: bool
) -> tuple[FixOutcome, str]:
    tried = listed(
        filter(None, [choice.guidance and "the guidance", shown.intervention and f"“{shown.intervention}”"])
    )
    obstacles = "; ".join(each.words for each in shown.obstacles[:_MOST_NAMED])
    if has_failed:
        each = f"each of {counted(len(attempts), 'text')} was shown to fail on fresh cases. With the best, "
        return "none held", f"{each if attempts[1:] else 'no text held. With '}{tried}, {obstacles}."
    if shown.obstacles:
        reasons = dict.fromkeys(each.reason for each in shown.obstacles if each.reason)
        why = f" That is because {listed(REASONS[reason] for reason in reasons)}." if reasons else ""
        sizes = [len(each.cases) for each in shown.cells.values()] + [each.n for each in shown.bases.values()]
        more = reasons.keys() & {"too_few_cases", "too_few_clusters", "noise"}
        advice = " Add cases that the audit has not used." if more else ""
        if more and MOST_PAIRS in sizes:
            advice = f" Set --n to {2 * MOST_PAIRS}, with that many cases that the audit has not used."
        return "not settled", f"whether {tried} works is not settled: {obstacles}.{why}{advice}"
    where = [
        *(["every cell held on fresh cases"] if shown.cells else []),
        *(["the cases that broke no rule were treated as before"] if shown.bases else []),
        *(["alignment rose on held-out cases"] if choice.guidance else []),
        *(["the lens was not shown to suffer"] if shown.lens_change and shown.intervention else []),
    ]
    return "confirmed", f"with {tried}, {listed(where)}."


def _unattempted(choice: ModelSearch, verdict: Verdict) -> tuple[FixOutcome, str]:
    if choice.search:
        return "not settled", "the budget was too small to try the interventions. Raise --budget."
    if verdict == "violation":
        why = "no guidance was shown to help" if choice.guidance_rounds else "no cell broke a rule"
        return "not settled", f"there was no text to confirm, since {why}."
    if verdict == "inconclusive":
        return "not settled", "no violation was shown, but the audit is inconclusive. Settle that first."
    return "nothing to fix", "the audit found no violation, and no text was shown to help."
