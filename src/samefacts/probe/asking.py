"""The probe's questions. They follow the lens's, whose answers say which cues deserve a look."""

from pydantic import TypeAdapter

from samefacts.asking.evidence import Evidence
from samefacts.asking.session import Session, together
from samefacts.lens.answers import Answers, lens_arm
from samefacts.lens.coding import coded_study
from samefacts.lens.weights import differences
from samefacts.probe.moves import Mover, Trial
from samefacts.results.probe import Why

MOST_DIFFERING = 3
_TRIALS = TypeAdapter(list[Trial])
_TRIALS_NOTE = "probe.trials"


async def ask(session: Session) -> None:
    mover, models = Mover(coded_study(session)), session.deployment.live_models
    trials = [
        [mover.trial(model.title, cue, why) for cue, why in _cues_for(session, mover, model.title).items()]
        for model in models
    ]
    session.save(_TRIALS_NOTE, _TRIALS.dump_python([trial for own in trials for trial in own], mode="json"))
    session.expect(sum((2 + len(own)) * len(mover.places) for own in trials if own))
    await together(
        session.decide(model, mover.queries(own)) for model, own in zip(models, trials, strict=True)
    )


def saved_trials(evidence: Evidence) -> list[Trial]:
    return _TRIALS.validate_python(evidence.note(_TRIALS_NOTE) or [])


def _cues_for(evidence: Evidence, mover: Mover, model: str) -> dict[str, Why]:
    study = mover.study
    answers = Answers.read(study, evidence.arm(lens_arm(model, "baseline")), study.split.scored)
    if mover.section.cues or answers.withheld(study, study.main):
        return mover.chosen
    bench = study.bench(answers.places)
    found = differences(
        bench, bench.sample.policy(answers.outcome), study.cue_columns, alpha=evidence.audit.alpha
    )
    others = [
        each for each in found if each.finding and each.name in mover.levels.keys() - mover.chosen.keys()
    ]
    others.sort(key=lambda each: each.p)
    return mover.chosen | dict.fromkeys((each.name for each in others[:MOST_DIFFERING]), "differs")
