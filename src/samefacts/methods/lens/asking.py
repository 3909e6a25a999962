"""The lens's questions: each model decides the cases as it is, then with each kind of guidance."""

import numpy as np

from samefacts.audit.deployment import fingerprint
from samefacts.audit.schema.lens import LensCondition
from samefacts.comparisons.policies.answers import Answers, conditions_of, lens_arm, queries
from samefacts.comparisons.policies.coding import coded_study
from samefacts.comparisons.policies.guidance import feedback, policy_guidance
from samefacts.comparisons.policies.study import Study
from samefacts.methods.lens.coder import code_documents
from samefacts.methods.lens.scorer import score_reasons
from samefacts.models.settings import ModelSettings
from samefacts.runner.session import Session, raise_first, stops_of
from samefacts.stats.alignment import LEAST_CLUSTERS
from samefacts.stats.arrays import Rows


async def ask(session: Session) -> None:
    try:
        await code_documents(session)
    except BaseException:
        for model in session.audit.models:
            session.end_lens(model, finished=False)
        raise
    study = coded_study(session)
    for model in session.deployment.live_models:
        session.expect(sum(len(places_of(study, condition)) for condition in conditions_of(study, model)))

    async def ask_model(model: ModelSettings) -> None:
        finished = False
        try:
            await _ask_model(session, study, model)
            finished = True
        finally:
            session.end_lens(model, finished=finished)

    stops = await stops_of(map(ask_model, session.audit.models))
    if models := [model for model in session.audit.models if model.title in session.lens_finished]:
        stops += await stops_of([score_reasons(session, study, models)])
    raise_first(stops)


def places_of(study: Study, condition: LensCondition) -> Rows:
    """The places that a condition asks about. The baseline also supplies introspective feedback."""
    split = study.split
    needs_feedback = condition == "baseline" and "introspective" in study.lens.guided
    return np.union1d(split.scored, split.feedback) if needs_feedback else split.scored


def guidance_note(condition: str, model: str) -> str:
    """The name under which a guidance text is kept. Every model gets the same externalized text."""
    return f"guidance {condition}" + (f" {model}" if condition == "introspective" else "")


async def _ask_model(session: Session, study: Study, model: ModelSettings) -> None:
    for condition in conditions_of(study, model):
        if condition != "baseline" and study.cluster_count(study.split.guiding) < LEAST_CLUSTERS:
            return  # too few documents were coded to draw guidance from
        guidance = "" if condition == "baseline" else _guidance(session, study, model.title, condition)
        places = places_of(study, condition)
        await session.decide(model, queries(study, model.title, condition, places, guidance=guidance))


def _guidance(session: Session, study: Study, model: str, condition: LensCondition) -> str:
    lens, split = study.lens, study.split
    inputs = [
        fingerprint(study.table.select(*lens.all_cues, *lens.hidden)[split.guiding].write_ndjson()),
        lens.model_dump(mode="json", include={"categorical", "protected", "outcome"}),
        study.unguided,
        lens.targets[0].model_dump(mode="json"),
        study.favourable,
        *map(lens.label, lens.coding.cues if lens.coding else ()),
    ]
    name = guidance_note(condition, model)
    if condition == "externalized":
        return str(session.remember(name, inputs, lambda: policy_guidance(study)))
    baseline = session.arm(lens_arm(model, "baseline"))
    # A reply's key changes with the model or its prompt, but not when a failed call is later answered.
    keys = [baseline[case].key for case in split.cases[split.feedback].tolist()]
    answers = Answers.read(study, baseline, split.feedback)
    return str(session.remember(name, [*inputs, keys], lambda: feedback(study, answers)))
