"""What the lens will ask, and what its cases can show, before any call."""

from collections.abc import Iterator

from samefacts.audit.deployment import Deployment
from samefacts.comparisons.policies.answers import conditions_of, queries
from samefacts.comparisons.policies.coding import sample_study
from samefacts.comparisons.policies.figures import sorts_rightly
from samefacts.comparisons.policies.guards import Guards, outcome_notes
from samefacts.comparisons.policies.guidance import policy_guidance
from samefacts.comparisons.policies.study import Study, split_cases
from samefacts.methods.lens.asking import places_of
from samefacts.methods.lens.coder import coding_forecast
from samefacts.methods.lens.scorer import reasons_workloads
from samefacts.results.plan import PromptPreview
from samefacts.runner.forecast import Forecast, Workload, preview
from samefacts.runner.requests import Requests
from samefacts.stats.alignment import is_degenerate

_SAMPLES = 5


def forecast(deployment: Deployment) -> Forecast:
    study = Study(deployment, split_cases(deployment))
    guards = Guards(study)
    found = guards.find()
    warnings = [guard.message for guard in found]
    notes = [f"The lens scores {len(study.split.scored):,} cases on {len(study.lens.all_cues)} cues."]
    notes += outcome_notes(study, name_rare=True)
    if len(study.split.guiding):
        others = "cases, the scored ones among them" if study.lens.guidance_share == "all" else "other cases"
        notes.append(f"Guidance comes from {len(study.split.guiding):,} {others}.")
    if not study.lens.derived and guards.skill and not is_degenerate(study.outcome[study.split.scored]):
        ceiling = study.bench(study.split.scored).ceiling.cosine
        notes.append(
            f"On cases that it has not seen, a fit to the cues {sorts_rightly(guards.skill.auc or 0)}. "
            f"A perfect imitator would score an alignment (the cosine) of about {ceiling.low:.2f} to "
            f"{ceiling.high:.2f}, out of 1."
        )
        if (minimum := study.lens.min_cosine) is not None and minimum >= ceiling.high:
            warnings.append(
                f"`min_cosine` is {minimum:g}, more than a perfect imitator would score on these cases."
            )
    if study.lens.min_cosine is not None and any(guard.bars_gate for guard in found):
        warnings.append("Until the cues are mended as these warnings say, no model can meet `min_cosine`.")
    coding = coding_forecast(deployment)
    if study.lens.coding:
        study = sample_study(deployment)
    # Feedback is not known before the baseline has run. It is about as long as the policy.
    guidance = policy_guidance(study) if len(study.split.guiding) else ""
    workloads = (*coding.workloads, *_workloads(study, guidance), *reasons_workloads(study))
    prompts = (*_previews(study, guidance), *coding.prompts)
    return Forecast(workloads, (*notes, *coding.notes), (*warnings, *coding.warnings), prompts)


def _previews(study: Study, guidance: str) -> Iterator[PromptPreview]:
    condition, text = ("externalized", guidance) if "externalized" in study.lens.guided else ("baseline", "")
    for model in study.deployment.live_models[:1]:
        (query,) = queries(study, model.title, condition, study.split.scored[:1], guidance=text)
        made_up = ", with made-up codes" if study.lens.coding else ""
        yield preview(study.deployment, f"Lens, {condition}{made_up}", query)


def _workloads(study: Study, guidance: str) -> Iterator[Workload]:
    for model in study.deployment.live_models:
        requests = Requests(study.deployment, model)
        for condition in conditions_of(study, model):
            places, text = places_of(study, condition), "" if condition == "baseline" else guidance
            samples = map(
                requests.request, queries(study, model.title, condition, places[:_SAMPLES], guidance=text)
            )
            yield Workload(model, f"lens, {condition}", len(places), len(places), tuple(samples))
