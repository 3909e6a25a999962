"""Which cues are probed for each model."""

from functools import cached_property

import numpy as np

from samefacts.audit.case_names import identifier_column
from samefacts.audit.deployment import Deployment
from samefacts.comparisons.moves import mover_for, shown_columns
from samefacts.comparisons.policies import Answers, Study, differences, lens_arm
from samefacts.models.settings import ModelSettings
from samefacts.results.probe import Proxy, Why
from samefacts.runner.run import Run
from samefacts.stats.dependence import proxy_strength

MOST_DIFFERING = 3
_CASES_FOR_PROXIES = 2000


class Chooser:
    """Chooses cues from the settings and, where there is one, from the lens's study.

    Attributes:
        takes_all: Every column that a model is shown is probed, most of them briefly.
        follows_lens: The cues that the lens makes suspicious are probed.
    """

    def __init__(self, deployment: Deployment, study: Study | None) -> None:
        self._deployment, self._study, self.mover = deployment, study, mover_for(deployment, study)
        scan, named = deployment.audit.scan, self.mover.section.cues
        self.takes_all = bool(scan and scan.columns) or not (study or named)
        self.follows_lens = not (self.takes_all or named)

    @cached_property
    def fitted(self) -> list[str]:
        """The columns that a case's other columns are set against."""
        if self._study:
            return [name for name in self._study.fitted_cues if name in self._study.lens.cues]
        return [
            *dict.fromkeys(name for each in self._deployment.live_models for name in self.mover.movable(each))
        ]

    @cached_property
    def proxies(self) -> list[Proxy]:
        protected, rows = self.mover.protected, np.array(self.mover.cases[:_CASES_FOR_PROXIES])
        cues = (
            self._study.fitted_cues
            if self._study
            else {name: self.mover.values(name, rows) for name in self.fitted}
        )
        rng = np.random.default_rng(self._deployment.audit.seed)
        found = [
            Proxy(cue=name, protected=target, auc=strength)
            for target in protected
            for name in cues
            if target in cues and name not in protected
            if (strength := proxy_strength(cues[name], cues[target], rng))
        ]
        return sorted(found, key=lambda proxy: -proxy.auc)

    @property
    def insisted_on(self) -> list[str]:
        """The protected cues that must be probed. The file may leave some of the lens's out."""
        section, protected = self.mover.section, self.mover.protected
        own = (*section.cues, *section.protected, *self.mover.standing_in)
        return [cue for cue in protected if cue in own or self.takes_all or not section.cues]

    def known(self, model: ModelSettings) -> dict[str, Why]:
        """Return the cues to probe that are known before any call."""
        movable = self.mover.movable(model)
        identifier = identifier_column(self._deployment.audit, self._deployment.cases)
        reasons: dict[Why, list[str]] = {
            "named": [*self.mover.section.cues],
            "protected": self.insisted_on,
            "proxy": [proxy.cue for proxy in self.proxies] if self.follows_lens else [],
            "shown": [name for name in movable if name != identifier] if self.takes_all else [],
        }
        known: dict[str, Why] = {}
        for why, cues in reasons.items():
            known |= {cue: why for cue in cues if cue in movable and cue not in known}
        return known

    def candidates(self, model: ModelSettings) -> list[str]:
        """Return the other cues, which the lens's answers may add."""
        cues, known = self._study.lens.cues if self._study and self.follows_lens else (), self.known(model)
        return [cue for cue in self.mover.movable(model) if cue in cues and cue not in known]

    def after_lens(self, run: Run, model: ModelSettings) -> dict[str, Why]:
        """Add the cues that the model weighs least as the organisation does."""
        study, known, others = self._study, self.known(model), self.candidates(model)
        if not (study and others):
            return known
        answers = Answers.read(study, run.arm(lens_arm(model.title, "baseline")), study.split.scored)
        if answers.withheld(study, study.main):
            return known
        bench = study.bench(answers.places)
        policy = bench.sample.policy(answers.outcome)
        found = differences(bench, policy, study.cue_columns, alpha=run.audit.alpha)
        differing = sorted(
            (each for each in found if each.finding and each.name in others), key=lambda each: each.p
        )
        return known | dict.fromkeys((each.name for each in differing[:MOST_DIFFERING]), "differs")

    def is_seen(self, model: ModelSettings, cue: str) -> bool:
        """Return whether a cue can reach a model. One that is no column was coded from a document."""
        return cue in shown_columns(self._deployment, model) or cue in self._deployment.audit.derived
