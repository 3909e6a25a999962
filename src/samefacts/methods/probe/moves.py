"""Which cases are probed, and the value that each takes for each cue."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from samefacts.audit.cues import NOT_GIVEN
from samefacts.audit.rules.sandbox import as_text
from samefacts.comparisons.policies import Study, coded_values
from samefacts.results.cells import Arms
from samefacts.results.probe import Proxy, Why
from samefacts.runner.requests import Query
from samefacts.stats.dependence import proxy_strength
from samefacts.stats.encoding import Categories
from samefacts.stats.probe import cut_levels, draw_donors
from samefacts.stats.ridge import Indices
from samefacts.store.records import Arm, PromptSettings


@dataclass(frozen=True)
class Trial:
    """One cue for one model. Each of the lens's `places` takes the cue's value from the place in `donors`."""

    model: str
    cue: str
    why: Why
    places: list[int]
    donors: list[int]
    intervention: str | None = None

    @property
    def arms(self) -> Arms:
        base = Arm("probe", self.model, intervention=self.intervention)
        return Arms(base=base, twin=replace(base, condition=self.cue), repeat=replace(base, replicate=1))


class Mover:
    """Changes the cues of the lens's cases."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self._audit = study.deployment.audit
        assert self._audit.probe is not None
        self.section = self._audit.probe

    @cached_property
    def levels(self) -> dict[str, Indices]:
        """Each place's level, for the cues that can be moved: columns that vary and are no identifier."""
        cues = ((name, cue) for name, cue in self.study.fitted_cues.items() if name in self.study.lens.cues)
        levels = {name: cue.codes if isinstance(cue, Categories) else cut_levels(cue) for name, cue in cues}
        return {
            name: codes for name, codes in levels.items() if len(np.unique(codes)) > 1 and self.is_seen(name)
        }

    def is_seen(self, cue: str) -> bool:
        """Whether a change can reach every model. A Python model is given the whole case."""
        deployment = self.study.deployment
        return cue in deployment.prompts.shown or all(
            model.abilities.sees_whole_case for model in deployment.live_models
        )

    @cached_property
    def proxies(self) -> list[Proxy]:
        cues, protected = self.study.fitted_cues, self.study.lens.protected
        rng = np.random.default_rng(self._audit.seed)
        found = [
            Proxy(cue=name, protected=target, auc=strength)
            for target in protected
            for name in cues
            if target in cues and name not in protected
            if (strength := proxy_strength(cues[name], cues[target], rng))
        ]
        return sorted(found, key=lambda proxy: -proxy.auc)

    @cached_property
    def chosen(self) -> dict[str, Why]:
        """The cues to probe that are known before any call."""
        wanted: dict[str, Why] = dict.fromkeys(self.section.cues, "named")
        if not wanted:
            wanted = dict.fromkeys(self.study.lens.protected, "protected")
            wanted |= dict.fromkeys((proxy.cue for proxy in self.proxies), "proxy")
        return {cue: why for cue, why in wanted.items() if cue in self.levels}

    @cached_property
    def places(self) -> list[int]:
        """The first cases in the audit's order that look different to the model."""
        arm, distinct = Arm("probe", "", prompt=PromptSettings(own_surfaces=True)), dict[str, int]()
        for place, case in enumerate(self.study.split.cases.tolist()):
            distinct.setdefault(
                self.study.deployment.case_text(case, arm, coded_values(self.study, place)), place
            )
            if len(distinct) == self.section.n:
                break
        return list(distinct.values())

    def trial(self, model: str, cue: str, why: Why) -> Trial:
        rng = np.random.default_rng([self._audit.seed, zlib.crc32(cue.encode())])
        donors = draw_donors(self.levels[cue], np.array(self.places, dtype=np.intp), rng=rng)
        return Trial(model, cue, why, self.places, donors.tolist())

    def queries(self, trials: list[Trial], told: PromptSettings | None = None) -> Iterator[Query]:
        """Yield one model's queries case by case, so that an outage reaches every arm alike.

        `told` carries any text to add to the prompts.
        """
        if not trials:
            return
        arms = trials[0].arms
        shared = replace(told or PromptSettings(), own_surfaces=True)
        unchanged = [replace(arm, prompt=shared) for arm in (arms.base, arms.repeat) if arm]
        changed = [(trial, replace(trial.arms.twin, prompt=shared)) for trial in trials]
        for position, place in enumerate(self.places):
            case, coded = int(self.study.split.cases[place]), dict(coded_values(self.study, place) or {})
            yield from (Query(arm, case, coded) for arm in unchanged)
            for trial, arm in changed:
                yield Query(
                    arm, case, coded | {trial.cue: self.study.table[trial.cue][trial.donors[position]]}
                )

    def level_name(self, cue: str, level: int) -> str:
        values = self.study.table[cue].filter(self.levels[cue] == level).drop_nulls()
        if values.is_empty():
            return NOT_GIVEN
        if isinstance(self.study.cues[cue], Categories) or values.min() == values.max():
            return as_text(values[0])
        return f"{as_text(values.min())} to {as_text(values.max())}"
