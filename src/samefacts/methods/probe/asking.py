"""The probe's questions. They follow any lens's, whose answers say which cues deserve a look."""

from collections.abc import Sequence
from functools import cache
from itertools import chain

from samefacts.audit.deployment import Deployment
from samefacts.comparisons import rounds
from samefacts.comparisons.moves import TRIALS, TRIALS_NOTE, MovedCue, Trial, study_of
from samefacts.comparisons.noise import Noise
from samefacts.methods.probe.choosing import Chooser
from samefacts.models.settings import ModelSettings
from samefacts.runner.session import Session, together


def measures_noise(deployment: Deployment) -> bool:
    """Whether the models' noise is left to the probe, since the pairs do not measure it."""
    pairs = deployment.audit.pairs
    return not (pairs and (pairs.max_noise or any(rule.compares for rule in deployment.rules.values())))


def noise_measures(cues: Sequence[MovedCue]) -> list[Noise]:
    by_model = {each.trial.model: each for each in reversed(cues) if measures_noise(each.run.deployment)}
    return [Noise(each) for each in by_model.values()]


async def ask(session: Session) -> None:
    trials: dict[str, list[Trial]] = {model.title: [] for model in session.deployment.live_models}
    # It is made on first use, by when the lens has coded its cases.
    chooser = cache(lambda: Chooser(session.deployment, study_of(session)))
    session.save(TRIALS_NOTE, [])

    async def ask_model(model: ModelSettings) -> None:
        if session.audit.lens and not await session.wait_for_lens(model):
            return
        chosen, mover = chooser().after_lens(session, model), chooser().mover
        trials[model.title] = [
            Trial(model.title, cue, why, mover.copies(cue, why)) for cue, why in chosen.items()
        ]
        session.save(TRIALS_NOTE, TRIALS.dump_python([*chain(*trials.values())], mode="json"))
        cues = mover.comparisons(session, trials[model.title])
        await rounds.settle(session, model, cues)
        for noise in noise_measures(cues):
            await rounds.ask(session, model, noise.queries())

    await together(map(ask_model, session.deployment.live_models))
