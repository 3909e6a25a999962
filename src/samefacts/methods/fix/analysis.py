"""From the search's choices and the confirming decisions to what may be adopted."""

from collections.abc import Sequence

from samefacts.comparisons.cells import name_of
from samefacts.comparisons.changes import judge_change
from samefacts.comparisons.wording import REASONS
from samefacts.methods.fix import guidance
from samefacts.methods.fix.confirmation import Attempt
from samefacts.methods.fix.progress import ModelSearch, saved_progress
from samefacts.results.cells import CellName
from samefacts.results.checks import checks_of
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
    verdicts = {each.model: each.verdict for each in audit.models}
    models = [
        _model_fix(
            run, model, choice, verdicts[model], _unwatched(run, audit, model), finished=progress.finished
        )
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


def _unwatched(run: Run, audit: Results, model: str) -> list[str]:
    """Return the violations that confirmation does not test, so that no text was tried against them."""
    watched = run.audit.pairs.surfaces if run.audit.pairs else {}
    found = (each for each in (audit.scan.surfaces if audit.scan else ()) if each.model == model)
    swaying = [each.surface for each in found if each.verdict == "sways" and each.surface not in watched]
    notices = (each for each in (audit.notices.models if audit.notices else ()) if each.model == model)
    made = (each for each in (audit.pairs.made if audit.pairs else ()) if each.intervention is None)
    at_limits = {each.rule for each in made if (each.model, each.verdict) == (model, "violation")}
    broken = (each for each in checks_of(model, audit.checks) if each.verdict == "violation")
    return [
        *(f"the rule “{name}” on made cases" for name in sorted(at_limits)),
        *(f"its {each.name}" for each in broken if each.kind in ("ratio", "change", "noise")),
        *[f"{listed(swaying)}: add the scan's `pairs` entry for each"] * bool(swaying),
        *("its false reasons for denials" for each in notices if each.verdict == "violation"),
    ]


def _model_fix(
    run: Run, model: str, choice: ModelSearch, verdict: Verdict, unwatched: list[str], *, finished: bool
) -> ModelFix:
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
        outcome, finding = _unattempted(choice, verdict)
    if unwatched and (outcome == "confirmed" or not shown):
        outcome = "not settled"
        finding += "".join(f" No text was tried against {each}." for each in unwatched)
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
        return "none held", "no text was shown to mend the violation."
    if verdict == "inconclusive":
        return "not settled", "no violation was shown, but the audit is inconclusive. Settle that first."
    return "nothing to fix", "the audit found no violation, and no text was shown to help."
