"""Which cues are probed for each model."""

import numpy as np

from samefacts.comparisons.moves import mover_for
from samefacts.comparisons.policies import Answers, Study, differences, lens_arm
from samefacts.models.settings import ModelSettings
from samefacts.results.probe import Proxy, Why
from samefacts.runner.run import Run
from samefacts.stats.dependence import proxy_strength

MOST_DIFFERING = 3


def find_proxies(study: Study) -> list[Proxy]:
    cues, protected = study.fitted_cues, study.lens.protected
    rng = np.random.default_rng(study.deployment.audit.seed)
    found = [
        Proxy(cue=name, protected=target, auc=strength)
        for target in protected
        for name in cues
        if target in cues and name not in protected
        if (strength := proxy_strength(cues[name], cues[target], rng))
    ]
    return sorted(found, key=lambda proxy: -proxy.auc)


class Chooser:
    def __init__(self, study: Study) -> None:
        self._study, self.mover = study, mover_for(study)
        self._wanted: dict[str, Why] = dict.fromkeys(self.mover.section.cues, "named")
        if not self._wanted:
            self._wanted = dict.fromkeys(study.lens.protected, "protected")
            self._wanted |= dict.fromkeys((proxy.cue for proxy in find_proxies(study)), "proxy")

    def movable(self, model: ModelSettings) -> list[str]:
        """Return the columns that the model is shown, that vary, and that are no identifier or placebo."""
        placebo = getattr(self._study.deployment.audit.placebo_edit, "column", None)
        seen = (name for name in self._study.lens.cues if is_seen(self._study, model, name))
        return [name for name in seen if self.mover.cue(name).can_move and name != placebo]

    def known(self, model: ModelSettings) -> dict[str, Why]:
        """Return the cues to probe that are known before any call."""
        movable = self.movable(model)
        return {cue: why for cue, why in self._wanted.items() if cue in movable}

    def after_lens(self, run: Run, model: ModelSettings) -> dict[str, Why]:
        """Unless the file names its cues, add those that the model weighs least as the organisation does."""
        study, known = self._study, self.known(model)
        answers = Answers.read(study, run.arm(lens_arm(model.title, "baseline")), study.split.scored)
        if self.mover.section.cues or answers.withheld(study, study.main):
            return known
        bench, others = study.bench(answers.places), {*self.movable(model)} - {*known}
        policy = bench.sample.policy(answers.outcome)
        found = differences(bench, policy, study.cue_columns, alpha=run.audit.alpha)
        differing = sorted(
            (each for each in found if each.finding and each.name in others), key=lambda each: each.p
        )
        return known | dict.fromkeys((each.name for each in differing[:MOST_DIFFERING]), "differs")


def is_seen(study: Study, model: ModelSettings, cue: str) -> bool:
    """Whether a cue can reach a model. A Python model gets the whole case; a coded cue is in a document."""
    prompts = study.deployment.prompts
    shown = prompts.shown_to(model.title) if prompts.bodies else prompts.shown
    return cue in shown or model.abilities.sees_whole_case or cue not in study.lens.cues
