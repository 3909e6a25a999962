"""From the decisions table to the lens's results."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from samefacts.comparisons.policies.accuracy import alignment_accuracy, points_of, scored_runs
from samefacts.comparisons.policies.answers import Answers, conditions_of, lens_arm
from samefacts.comparisons.policies.changes import measure_change, recommend
from samefacts.comparisons.policies.coding import coded_study
from samefacts.comparisons.policies.figures import figure, mean
from samefacts.comparisons.policies.groups import groupings, rates_by_group
from samefacts.comparisons.policies.guards import Guards
from samefacts.comparisons.policies.guidance import TextToPaste
from samefacts.comparisons.policies.runs import score_run
from samefacts.comparisons.policies.study import NamedTarget, Study
from samefacts.comparisons.policies.weights import target_weights
from samefacts.methods.lens.asking import guidance_note
from samefacts.methods.lens.findings import in_words
from samefacts.methods.lens.reasons import with_reasons
from samefacts.results.lens import (
    CaseCounts,
    Guidance,
    LensResult,
    LensRun,
    TargetProfile,
    TargetScore,
)
from samefacts.results.record import worst
from samefacts.runner.run import Run
from samefacts.stats import alignment
from samefacts.stats.alignment import is_degenerate
from samefacts.stats.encoding import Categories
from samefacts.stats.prediction import Skill, skill


def analyse(evidence: Run) -> LensResult:
    study = coded_study(evidence)
    guards, groups, cases = Guards(study), groupings(study), _case_counts(study)
    answers = {
        (model.title, condition): Answers.read(
            study, evidence.arm(lens_arm(model.title, condition)), study.split.scored
        )
        for model in evidence.audit.models
        for condition in conditions_of(study, model)
    }
    baselines = {model: each for (model, condition), each in answers.items() if condition == "baseline"}
    target = _profile(study, guards.skill, groups)
    runs = [
        score_run(study, model, condition, each, groups=groups)
        for (model, condition), each in answers.items()
    ]
    changes = [
        measure_change(study, model, condition, baselines[model], each)
        for (model, condition), each in answers.items()
        if condition != "baseline"
    ]
    guided = dict.fromkeys(change.model for change in changes if study.lens.mode == "calibration")
    tested = list(_guidance(evidence, runs))
    paste = TextToPaste(study) if tested else None
    result = LensResult(
        verdict=worst(run.verdict for run in runs),
        findings=[],
        notes=[],
        mode=study.lens.mode,
        favourable=study.favourable,
        cases=cases,
        target=target,
        runs=runs,
        changes=changes,
        guidance=[_offered(each, paste, baselines) for each in tested if paste],
        guidance_grounds=paste.grounds if paste else None,
        recommendations=[
            recommend(
                study,
                [each for each in runs if each.model == model],
                [each for each in changes if each.model == model],
            )
            for model in guided
        ],
        matrix=list(score_targets(study, baselines)),
        alignment_accuracy=alignment_accuracy(
            points_of(scored_runs(runs), evidence.audit.models), study.alpha
        ),
        guards=guards.find(),
    )
    return with_reasons(in_words(result, study), evidence, study)


def _case_counts(study: Study) -> CaseCounts:
    split = study.split
    return CaseCounts(
        total=study.deployment.cases.height,
        without_outcome=split.without_outcome,
        scored=len(split.scored),
        guiding=len(split.guiding),
        balanced=study.lens.balance is not None,
        inflated=len(split.guiding) > 0 and study.lens.guidance_share == "all",
    )


def _profile(study: Study, held_out: Skill | None, groups: dict[str, Categories]) -> TargetProfile:
    scored = study.split.scored
    outcome = study.outcome[scored]
    profile = TargetProfile(
        name=study.main.name,
        kind=study.main.kind,
        n=len(scored),
        favourable_rate=study.main.table_rate,
        groups=rates_by_group(study, groups, None),
    )
    if held_out is None or is_degenerate(outcome):
        return profile
    bench = study.bench(scored)
    fitted = skill(outcome, bench.sample.fit(outcome).scores(bench.sample.ridge.features))
    found = {
        "accuracy": fitted.accuracy,
        "auc": fitted.auc,
        "held_out_accuracy": held_out.accuracy,
        "held_out_auc": held_out.auc,
        "weights": target_weights(study, bench),
    }
    return profile.model_copy(update=found)


def _guidance(evidence: Run, runs: Sequence[LensRun]) -> Iterator[Guidance]:
    for name, run in {guidance_note(run.condition, run.model): run for run in runs}.items():
        if text := evidence.note(name):
            model = run.model if run.condition == "introspective" else None
            yield Guidance(condition=run.condition, model=model, text=text)


def _offered(tested: Guidance, paste: TextToPaste, baselines: Mapping[str, Answers]) -> Guidance:
    text = paste.feedback(baselines[tested.model]) if tested.model else paste.policy()
    return tested.model_copy(update={"to_paste": text})


def score_targets(study: Study, baselines: Mapping[str, Answers]) -> Iterator[TargetScore]:
    for target in study.targets if len(study.targets) > 1 else ():
        for model, answers in baselines.items():
            yield _score(study, model, answers.only(target.known[answers.places]), target)


def _score(study: Study, model: str, answers: Answers, target: NamedTarget) -> TargetScore:
    theirs, scored = target.target.outcome[answers.places], study.split.scored
    sizes = study.stands_for(scored)[np.searchsorted(scored, answers.places)]
    cell = TargetScore(
        model=model,
        target=target.name,
        kind=target.kind,
        n=len(theirs),
        minority=alignment.minority(theirs),
        withheld=answers.withheld(study, target),
        accuracy=mean(answers.decisions == theirs),
        favourable_rate=np.average(answers.decisions, weights=sizes) if len(sizes) else None,
        organisation_rate=target.table_rate,
        rare=target.kind == "organisation" and study.is_rare(target.known),
    )
    if cell.withheld:
        return cell
    bench = study.bench(answers.places, target)
    scores = bench.scores(answers.outcome)
    found = {
        "cosine": figure(scores.cosine),
        "score_correlation": figure(scores.score_correlation),
        "ceiling": answers.ceiling(bench.ceiling.cosine),
    }
    return cell.model_copy(update=found)
