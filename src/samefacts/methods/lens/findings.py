"""The lens's results in plain words."""

from collections.abc import Iterator

from samefacts.comparisons.policies.coding import RARE_UNDER
from samefacts.comparisons.policies.figures import with_interval
from samefacts.comparisons.policies.gate import MOST_UNANSWERED, TOO_GOOD
from samefacts.comparisons.policies.guards import outcome_notes
from samefacts.comparisons.policies.runs import title
from samefacts.comparisons.policies.study import Study
from samefacts.results.coding import CodingResult
from samefacts.results.lens import DEPARTURES, GroupRate, LensResult, LensRun
from samefacts.stats.alignment import LEAST_MINORITY, SOUND_MINORITY
from samefacts.words import counted, listed, listing, percent

_SAME = "no clear change"
_SCALE = "Alignment is 1 when the facts count in the same proportions, and 0 when there is no likeness."


def in_words(result: LensResult, study: Study) -> LensResult:
    """Return the result with its findings, warnings, next steps and notes."""
    if coding := study.coding:
        coding = coding.model_copy(update={"summary": " ".join(_coding_summary(coding))})
        result = result.model_copy(update={"coding": coding})
    first, *others = _findings(result, study.alpha)
    # A summary may show the first finding alone, so that one says what alignment is.
    scored = any(run.cosine is not None or run.gate for run in result.runs)
    words = {
        "findings": [f"{first} {_SCALE}" if scored else first, *others],
        "warnings": _warnings(result),
        "next_steps": _next_steps(result),
        "notes": _notes(result, study),
    }
    return result.model_copy(update={name: list(sentences) for name, sentences in words.items()})


def _findings(result: LensResult, alpha: float) -> Iterator[str]:
    """Only the first few reach the first screen, so the gate and the worst news lead."""
    baselines = [run for run in result.runs if run.condition == "baseline"]
    baselines.sort(key=lambda run: (run.verdict != result.verdict, run.cosine is not None, run.cosine or 0))
    for run in baselines:
        if run.gate:
            said = {"holds": "met", "violation": "fell short of", "inconclusive": "neither met nor failed"}
            yield (
                f"{run.model} {said[run.gate.verdict]} the pass mark of {run.gate.minimum:g}. "
                f"{run.gate.reason}"
            )
    yield _ranking(baselines) if baselines[1:] else baselines[0].summary
    yield from (change.summary for change in result.changes if change.finding == "over-corrected")
    for run in baselines:
        yield from _protected(run, result.favourable, alpha)
    yield from (run.summary for run in baselines if baselines[1:])
    yield from (each.summary for each in result.changes if each.finding not in ("over-corrected", _SAME))
    if same := [title(each.model, each.condition) for each in result.changes if each.finding == _SAME]:
        yield f"No clear change was seen in {listing(same)}."
    for run in baselines:
        yield from _departures(run)
    if result.target.weights and (used := result.target.weights.protected_used):
        yield (
            f"The target itself gives weight to the protected {_cues(used)}. "
            "A model that matched it would do the same."
        )
    yield from _disparity("The organisation", result.target.groups, result.favourable, alpha)
    for run in result.runs:
        if run.condition != "baseline":
            yield from _protected(run, result.favourable, alpha)
    yield from _other_targets(result)
    if (found := result.alignment_accuracy) and found.interval:
        low, high = found.interval
        link = "rises with" if low > 0 else "falls with" if high < 0 else "has no clear link to"
        yield (
            f"Across {found.runs} runs, alignment {link} how often a model makes the organisation's "
            f"decision. The correlation is {with_interval(found.r, found.interval, alpha)}."
        )
    if result.coding:
        yield result.coding.summary


def _ranking(baselines: list[LensRun]) -> str:
    scored = sorted(((run.cosine, run.model) for run in baselines if run.cosine is not None), reverse=True)
    cosines = listed(f"{cosine:z.2f} for {model}" for cosine, model in scored)
    unscored = [run.model for run in baselines if run.cosine is None]
    ranking = f"From most to least like the target, alignment is {cosines}. " if scored else ""
    return (ranking + (f"There is no alignment score for {listed(unscored)}." if unscored else "")).strip()


def _protected(run: LensRun, favourable: str, alpha: float) -> Iterator[str]:
    name = title(run.model, run.condition)
    if run.weights and (used := run.weights.protected_used):
        yield f"{name} gives weight to the protected {_cues(used)}."
    yield from _disparity(name, run.groups, favourable, alpha)


def _cues(names: list[str]) -> str:
    return f"{'cue' if len(names) == 1 else 'cues'} {listing(names)}"


def _departures(run: LensRun) -> Iterator[str]:
    ranked = sorted(run.cue_differences, key=lambda each: -abs(each.excess.value))
    found = {
        verb: [each.name for each in ranked if each.finding == finding]
        for finding, verb in DEPARTURES.items()
    }
    if clauses := [verb.format(listing(names)) for verb, names in found.items() if names]:
        yield f"Compared with the target, {run.model} {'; '.join(clauses)}."


def _disparity(name: str, groups: list[GroupRate], favourable: str, alpha: float) -> Iterator[str]:
    """Name the clearest impact ratio under four fifths, if chance does not explain it."""
    if low := [(group.impact_ratio, group) for group in groups if group.impact_ratio and group.low_ratio]:
        ratio, group = min(low, key=lambda pair: pair[0].interval[1])
        best = next(each for each in groups if each.by == group.by and each.reference)
        others = f" The ratio is also low in {counted(len(low) - 1, 'other group')}." if low[1:] else ""
        yield (
            f"{name} decided “{favourable}” less often where {group.by} is {_value(group)} than where it is "
            f"{_value(best)}: the impact ratio, one rate over the other, is "
            f"{with_interval(ratio.value, ratio.interval, alpha)}.{others}"
        )


def _value(group: GroupRate) -> str:
    return "a rare value" if group.rare else f"“{group.group}”"


def _other_targets(result: LensResult) -> Iterator[str]:
    for model in dict.fromkeys(cell.model for cell in result.matrix):
        scored = [
            (cell.target, cell.cosine.value) for cell in result.matrix if cell.model == model and cell.cosine
        ]
        if len(scored) > 1:
            each = [f"{value:z.2f} for {name}" for name, value in sorted(scored, key=lambda pair: -pair[1])]
            yield f"By target, the alignment of {model} is {listing(each)}."


def _warnings(result: LensResult) -> Iterator[str]:
    yield from _coding_warnings(result.coding) if result.coding else ()
    yield from (guard.message for guard in result.guards)
    if result.cases.inflated:
        yield (
            "Guidance came from the same cases that were scored (`guidance_share: all`), so the guided "
            "scores are inflated. An obedient model scores well this way even when the organisation decides "
            "at random."
        )
    for run in result.runs:
        name, asked = title(run.model, run.condition), run.n + run.unanswered
        if run.unanswered:
            causes = listing([f"{count:,} {cause}" for cause, count in run.causes.items()])
            over = run.unanswered > MOST_UNANSWERED * asked
            effect = "That is too many for a verdict" if over else "They are not scored"
            yield f"{name} gave no decision on {run.unanswered:,} of {asked:,} cases ({causes}). {effect}."
        if run.not_asked:
            yield f"{name} has not been asked about {run.not_asked:,} of its cases."
        if run.interval and run.ceiling and run.interval[0] > run.ceiling[1] + TOO_GOOD:
            yield (
                f"{name} scores well above a perfect imitator. It may know the past decisions, or facts "
                "behind them that are not among the cues, and that inflates its alignment."
            )
        if run.basis == "decisions" and not run.degenerate and run.minority < SOUND_MINORITY:
            yield (
                f"{name} made the same decision in all but {run.minority} cases. With under {SOUND_MINORITY} "
                "exceptions, alignment tends to read low."
            )
    targets = {(cell.kind, cell.target): cell for cell in result.matrix}
    if few := [cell for cell in targets.values() if cell.withheld == "target"]:
        names = listing(
            list(dict.fromkeys("those with a few cases" if cell.rare else cell.target for cell in few))
        )
        yield (
            f"{len(few)} of the {len(targets)} targets have too few cases for an alignment score, which "
            f"needs {LEAST_MINORITY} of each outcome: {names}. Only their rates are given."
        )


def _next_steps(result: LensResult) -> Iterator[str]:
    if result.coding and "failed" in result.coding.causes:
        yield (
            "Run the audit again to retry the coder's failed calls. If the documents were too long for it, "
            "lower `lens.coding.max_characters` and set `too_long: split`."
        )
    unhelped = [each.model for each in result.recommendations if each.code == "no gain"]
    yield from (each.reason for each in result.recommendations if each.model not in unhelped)
    if unhelped:
        yield f"Give no guidance to {listed(unhelped)}: none was shown to help."
    if any(run.not_asked or run.causes.get("failed") for run in result.runs):
        yield "Run the audit again to ask the remaining cases. Stored replies are reused."
    if result.mode == "calibration" and not result.changes:
        yield "To test guidance on a model that can be asked, add `externalized` to `lens.conditions`."


def _notes(result: LensResult, study: Study) -> Iterator[str]:
    cases, task = result.cases, study.deployment.audit.task
    yield (
        "Alignment is the cosine between two sets of weights. Compare it only on the same cues and number of "
        "cases. Matching a target does not show that the target is fair."
    )
    if any(run.gate for run in result.runs):
        yield (
            f"The pass mark judges alignment with {study.main.name!r}, without guidance. It does not see how "
            "consistently a model follows its weights, or a protected fact that is not among the cues."
        )
    if cases.guiding and not cases.inflated:
        yield (
            f"Guidance came from {cases.guiding:,} cases. Every condition was scored on {cases.scored:,} "
            "others."
        )
    if cases.balanced:
        yield (
            "The scored cases are half of each outcome. A model's favourable rates are weighted back to the "
            "whole table, to stand beside the organisation's. Counts and agreement are not."
        )
    if cases.without_outcome:
        yield (
            f"{cases.without_outcome:,} of the {cases.total:,} cases have no past decision and were left out."
        )
    yield from outcome_notes(study, name_rare=False)
    if len(task.decisions) > 2:
        yield (
            "A model's weights are fitted on the rank of its decisions, so a slide between lower ones "
            f"counts. In rates and accuracy only “{result.favourable}” is favourable."
        )
    if study.lens.guided and len(study.deployment.live_models) < len(study.deployment.audit.models):
        yield "Recorded decisions cannot be given guidance, so they have only a baseline."
    if result.guidance and study.unguided:
        yield (
            f"Guidance leaves out {listing(study.unguided)}: each is protected, much like a protected cue, "
            "or named in `groups`. Other cues may still stand in for them in part."
        )
    for basis in sorted({run.basis for run in result.runs} - {"decisions"}):
        yield (
            f"Where a model gave {basis}, its weights are fitted on them. Rates and the pass mark use "
            f"{'the cut-off' if basis == 'scores' else 'its decisions'}."
        )
    if sizes := [
        run.permuted_cases for run in result.runs if run.permuted_cases and run.permuted_cases < run.n
    ]:
        yield (
            f"The test against chance (p) used a random {min(sizes):,} of the cases. Every other figure "
            "uses all."
        )
    if result.target.groups:
        yield "Rates by group describe decisions, not causes. Errors are disagreements with the organisation."
    if result.coding and result.coding.shown in ("text", "both"):
        yield (
            "The models read the documents, but their weights are fitted on the codes. Whatever the codebook "
            "leaves out looks like noise in their decisions."
        )


def _coding_warnings(result: CodingResult) -> Iterator[str]:
    if result.causes:
        causes = listing([f"{count:,} {cause}" for cause, count in result.causes.items()])
        yield (
            f"{len(result.uncoded_cases):,} of {counted(result.documents, 'document')} could not be coded "
            f"({causes}). They are left out of every figure, and count against a verdict as unanswered "
            "cases do."
        )
    if result.not_asked:
        yield f"The coder has not been asked about {counted(result.not_asked, 'document')}."
    if rare := [cue.name for cue in result.cues if cue.rare and max(cue.counts.values()) < result.coded]:
        yield f"Rare cues have unstable weights. A level has under {RARE_UNDER} documents in {listing(rare)}."
    if torn := [f"{cue.name} ({counted(cue.conflicts, 'document')})" for cue in result.cues if cue.conflicts]:
        yield (
            f"The parts of split documents disagreed on {listing(torn)}, so the cue is empty there. Set its "
            "`combine` to say which part counts."
        )


def _coding_summary(result: CodingResult) -> Iterator[str]:
    in_parts = f"; {result.split:,} went in parts" if result.split else ""
    yield (
        f"{result.coder} coded {result.coded:,} of {counted(result.documents, 'document')} on "
        f"{counted(len(result.cues), 'cue')}{in_parts}."
    )
    for other, found in (("its own second reading", result.repeat), ("the human codes", result.human)):
        if found:
            typical = (
                ""
                if found.median_kappa is None
                else f" (typically {found.median_kappa:z.2f} beyond chance, by κ)"
            )
            yield (
                f"It matched {other} of {counted(found.documents, 'document')} on {percent(found.rate)} of "
                f"codes{typical}."
            )
    if result.coded and not result.human:
        yield "No human codes were compared, so the accuracy of these model-labelled cues is unknown."
