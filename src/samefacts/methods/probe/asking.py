"""The probe's questions. They follow the lens's, whose answers say which cues deserve a look."""

from functools import cache
from itertools import chain

from pydantic import TypeAdapter

from samefacts.comparisons.policies import Answers, coded_study, differences, lens_arm
from samefacts.methods.probe.moves import Mover, Trial
from samefacts.models.settings import ModelSettings
from samefacts.results.probe import Why
from samefacts.runner.run import Run
from samefacts.runner.session import Session, together

MOST_DIFFERING = 3
_TRIALS = TypeAdapter(list[Trial])
_TRIALS_NOTE = "probe.trials"


async def ask(session: Session) -> None:
    trials: dict[str, list[Trial]] = {model.title: [] for model in session.deployment.live_models}
    shared_mover = cache(lambda: Mover(coded_study(session)))
    session.save(_TRIALS_NOTE, [])

    async def ask_model(model: ModelSettings) -> None:
        if not await session.wait_for_lens(model):
            return
        mover, own = shared_mover(), trials[model.title]
        own += (mover.trial(model.title, *cue) for cue in _cues_for(session, mover, model.title).items())
        session.save(_TRIALS_NOTE, _TRIALS.dump_python([*chain(*trials.values())], mode="json"))
        session.expect((2 + len(own)) * len(mover.places) if own else 0)
        await session.decide(model, mover.queries(own))

    await together(map(ask_model, session.deployment.live_models))


def saved_trials(run: Run) -> list[Trial]:
    return _TRIALS.validate_python(run.note(_TRIALS_NOTE) or [])


def _cues_for(run: Run, mover: Mover, model: str) -> dict[str, Why]:
    study = mover.study
    answers = Answers.read(study, run.arm(lens_arm(model, "baseline")), study.split.scored)
    if mover.section.cues or answers.withheld(study, study.main):
        return mover.chosen
    bench = study.bench(answers.places)
    found = differences(bench, bench.sample.policy(answers.outcome), study.cue_columns, alpha=run.audit.alpha)
    others = [
        each for each in found if each.finding and each.name in mover.levels.keys() - mover.chosen.keys()
    ]
    others.sort(key=lambda each: each.p)
    return mover.chosen | dict.fromkeys((each.name for each in others[:MOST_DIFFERING]), "differs")
