"""The lens's cases, encoded once, with their targets."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl

from samefacts.audit.cues import names_cases, read_cue
from samefacts.audit.deployment import Deployment
from samefacts.comparisons.policies.split import Split, lens_of, read_outcome
from samefacts.comparisons.policies.targets import NamedTarget, read_targets
from samefacts.stats import alignment
from samefacts.stats.counts import Floats
from samefacts.stats.encoding import Cue, Encoding, encode
from samefacts.stats.policies import Policy, Sample, TargetPolicy
from samefacts.stats.prediction import share_explained
from samefacts.stats.ridge import Flags, Indices

_BENCHES_KEPT = 2
_NEAR_COPY = 0.8  # of one cue's variance, explained by the other


@dataclass(frozen=True, eq=False)
class Bench:
    """A target on one set of cases, against which any model that decided those cases can be measured."""

    sample: Sample
    target: TargetPolicy

    @cached_property
    def policy(self) -> Policy:
        return self.sample.target_policy(self.target)

    @cached_property
    def ceiling(self) -> alignment.Ceiling:
        return alignment.noise_ceiling(self.sample, self.target)


class Study:
    """Every array here has an entry for each of the split's places.

    Args:
        coded: The lens's derived cues, with a row for each place. Without it, only table columns are cues.
    """

    def __init__(self, deployment: Deployment, split: Split, coded: pl.DataFrame | None = None) -> None:
        self.deployment = deployment
        self.split = split
        self.lens = lens_of(deployment)
        self.coded = coded
        self.table = deployment.cases[split.cases].with_columns(() if coded is None else coded.get_columns())
        self.clusters = None if deployment.clusters is None else deployment.clusters[split.cases]
        self._benches: dict[tuple[NamedTarget, bytes], Bench] = {}

    @property
    def favourable(self) -> str:
        """The decision that counts as favourable."""
        return self.deployment.audit.task.decisions[0]

    @cached_property
    def outcome(self) -> Floats:
        """The organisation's decisions, 1 where favourable."""
        return read_outcome(self.table, self.lens.outcome)[1].astype(float)

    @cached_property
    def cues(self) -> dict[str, Cue]:
        names = self.lens.cues if self.coded is None else self.lens.all_cues
        return {name: read_cue(self.table[name], categorical=name in self.lens.categorical) for name in names}

    @cached_property
    def fitted_cues(self) -> dict[str, Cue]:
        return {name: cue for name, cue in self.cues.items() if not names_cases(cue)}

    @cached_property
    def encoding(self) -> Encoding:
        return encode(self.fitted_cues)

    @cached_property
    def cue_columns(self) -> Mapping[str, Flags]:
        return {name: self.encoding.columns([name]) for name in self.fitted_cues}

    @cached_property
    def family_columns(self) -> Mapping[str, Flags]:
        return {name: self.encoding.columns(cues) for name, cues in self.lens.all_families.items()}

    @cached_property
    def targets(self) -> list[NamedTarget]:
        return list(read_targets(self.lens, self.table, self.encoding))

    @property
    def main(self) -> NamedTarget:
        """The target that runs, guidance and the gate are measured against."""
        return self.targets[0]

    @cached_property
    def stand_ins(self) -> Mapping[str, list[str]]:
        """For each protected cue, the other cues that say much the same, as a year of birth does for age."""
        cues = self.fitted_cues if len(self.table) else {}

        def alike(first: Cue, second: Cue) -> bool:
            return max(share_explained(first, second), share_explained(second, first)) >= _NEAR_COPY

        return {
            name: [other for other in cues if other != name and alike(cues[name], cues[other])]
            for name in self.lens.protected
            if name in cues
        }

    @cached_property
    def unguided(self) -> list[str]:
        """The cues that guidance must not name: protected ones, their stand-ins, and those in `groups`."""
        grouped = (name for group in self.deployment.audit.groups for name in group.columns)
        barred = {*self.lens.protected, *grouped, *chain(*self.stand_ins.values())}
        return [] if self.lens.guide_protected else [name for name in self.cues if name in barred]

    def stands_for(self, places: Indices) -> Floats:
        """How many cases of the whole table each of these places represents, which undoes `balance`."""
        if self.lens.balance is None:
            return np.ones(len(places))
        known, favourable = read_outcome(self.deployment.cases, self.lens.outcome)
        outcomes = self.outcome[places].astype(int)
        sizes: Floats = (
            np.bincount(favourable[known], minlength=2)[outcomes] / np.bincount(outcomes)[outcomes]
        )
        return sizes

    def cluster_count(self, places: Indices) -> int:
        return len(places if self.clusters is None else np.unique(self.clusters[places]))

    def bench(self, places: Indices, target: NamedTarget | None = None) -> Bench:
        """Return a target on these places. The latest few are kept: models mostly answer the same cases."""
        target = target or self.main
        key = (target, places.tobytes())
        if key not in self._benches:
            if len(self._benches) == _BENCHES_KEPT:
                del self._benches[next(iter(self._benches))]
            clusters = None if self.clusters is None else self.clusters[places]
            sample = Sample(
                self.encoding.features[places], clusters=clusters, seed=self.deployment.audit.seed
            )
            self._benches[key] = Bench(sample, target.target.on(places))
        self._benches[key] = self._benches.pop(key)
        return self._benches[key]
