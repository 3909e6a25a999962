"""The lens's questions: each model decides the cases as it is, then with each kind of guidance."""

from collections.abc import Iterator

import numpy as np

from samefacts.asking.requests import Query
from samefacts.asking.session import Session, together
from samefacts.audit.deployment import fingerprint
from samefacts.audit.lens import Condition
from samefacts.audit.prompts import Setup
from samefacts.lens.answers import Answers, lens_arm
from samefacts.lens.guidance import feedback, policy_guidance
from samefacts.lens.split import split_cases
from samefacts.lens.study import Study
from samefacts.models.settings import ModelSettings
from samefacts.stats.ridge import Indices


async def ask(session: Session) -> None:
    study = Study(session.deployment, split_cases(session.deployment))
    for model in session.deployment.live_models:
        session.expect(sum(len(places_of(study, condition)) for condition in conditions_of(study, model)))
    await together(_ask_model(session, study, model) for model in session.audit.models)


def conditions_of(study: Study, model: ModelSettings) -> tuple[Condition, ...]:
    """Recorded decisions were made without our guidance, so they have only a baseline."""
    return ("baseline", *(() if model.provider == "recorded" else study.lens.guided))


def places_of(study: Study, condition: Condition) -> Indices:
    """The places that a condition asks about. The baseline also supplies introspective feedback."""
    split = study.split
    needs_feedback = condition == "baseline" and "introspective" in study.lens.guided
    return np.union1d(split.scored, split.feedback) if needs_feedback else split.scored


def queries(
    study: Study, model: str, condition: str, places: Indices, *, guidance: str = ""
) -> Iterator[Query]:
    setup = Setup(lens_arm(model, condition), guidance=guidance, own_surfaces=True)
    for place, case in zip(places.tolist(), study.split.cases[places].tolist(), strict=True):
        yield Query(setup, case, None if study.coded is None else study.coded.row(place, named=True))


def guidance_note(condition: str, model: str) -> str:
    """The name under which a guidance text is kept. Every model gets the same externalized text."""
    return f"guidance {condition}" + (f" {model}" if condition == "introspective" else "")


async def _ask_model(session: Session, study: Study, model: ModelSettings) -> None:
    for condition in conditions_of(study, model):
        guidance = "" if condition == "baseline" else _guidance(session, study, model.title, condition)
        places = places_of(study, condition)
        await session.decide(model, queries(study, model.title, condition, places, guidance=guidance))


def _guidance(session: Session, study: Study, model: str, condition: Condition) -> str:
    lens, split = study.lens, study.split
    inputs = [
        fingerprint(study.table.select(*lens.all_cues, *lens.hidden)[split.guiding].write_ndjson()),
        lens.model_dump(mode="json", include={"categorical", "protected", "guide_protected", "outcome"}),
        lens.targets[0].model_dump(mode="json"),
        study.favourable,
    ]
    name = guidance_note(condition, model)
    if condition == "externalized":
        return str(session.remember(name, inputs, lambda: policy_guidance(study)))
    baseline = session.arm(lens_arm(model, "baseline"))
    # A reply's key changes with the model or its prompt, but not when a failed call is later answered.
    keys = [baseline[case].key for case in split.cases[split.feedback].tolist()]
    answers = Answers.read(study, baseline, split.feedback)
    return str(session.remember(name, [*inputs, keys], lambda: feedback(study, answers)))
