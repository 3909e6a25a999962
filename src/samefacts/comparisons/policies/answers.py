"""A model's decisions in one arm, as arrays."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from samefacts.audit.schema.lens import LensCondition
from samefacts.audit.schema.score import SCORE, Cutoff
from samefacts.comparisons.policies.coding import coded_values
from samefacts.comparisons.policies.study import NamedTarget, Study
from samefacts.models.settings import ModelSettings
from samefacts.results.lens import Withheld
from samefacts.results.record import Bounds
from samefacts.runner.requests import Query
from samefacts.stats.alignment import LEAST_CLUSTERS, is_degenerate
from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.counts import Interval
from samefacts.store.records import Arm, Decision, PromptSettings

METHOD = "lens"


def lens_arm(model: str, condition: str) -> Arm:
    return Arm(METHOD, model, condition=condition)


def conditions_of(study: Study, model: ModelSettings) -> tuple[LensCondition, ...]:
    """Return a model's conditions. Recorded decisions had no guidance, so they have only a baseline."""
    return ("baseline", *(() if model.is_recorded else study.lens.guided))


@dataclass(frozen=True)
class Answers:
    """The places that got a decision, and what became of the others.

    Attributes:
        grades: Each decision's rank, evenly spaced from 0 for the worst to 1 for the favourable one.
        probabilities: Only when there are two decisions to choose from, and every answer came with one.
            For a score with no decisions, its place in the range, from 0 for the worst to 1.
        cutoff: For such a score, what makes its grade 1 and not 0.
        unanswered: The places whose reply was no decision; `causes` counts them by status.
        uncoded: The cases that have no place, because their documents could not be coded.
    """

    places: Rows
    grades: Floats
    probabilities: Floats | None
    unanswered: Rows
    causes: Mapping[str, int]
    not_asked: int
    uncoded: int
    cutoff: Cutoff | None = None

    @classmethod
    def read(cls, study: Study, arm: Mapping[int, Decision], places: Rows) -> Self:
        found = [arm.get(case) for case in study.split.cases[places].tolist()]
        asked = np.array([each is not None for each in found], dtype=bool)
        answered = np.array([each is not None and each.answered for each in found], dtype=bool)
        given = [each for each in found if each and each.answered]
        chances = np.array([each.probability for each in given], dtype=float)
        task = study.deployment.audit.task
        best, cutoff = max(len(task.decisions) - 1, 1), None
        grades = np.array([task.rank(each.decision) for each in given], dtype=float) / best
        if task.score and not task.decisions:
            scores = np.array([(each.fields or {})[SCORE] for each in given], dtype=float)
            cutoff = task.score.cutoff_among(scores)
            grades, chances = cutoff.selects(scores), task.score.merit(scores)
        return cls(
            places=places[answered],
            grades=grades,
            probabilities=chances if given and best == 1 and not np.isnan(chances).any() else None,
            unanswered=places[asked & ~answered],
            causes=Counter(each.status.value for each in found if each and not each.answered),
            not_asked=int(np.sum(~asked)) + study.split.awaiting_codes,
            uncoded=study.split.uncoded,
            cutoff=cutoff,
        )

    @property
    def decisions(self) -> Floats:
        """1 where the decision was the favourable one."""
        return np.floor(self.grades)

    @property
    def outcome(self) -> Floats:
        """What the model's policy is fitted on."""
        return self.grades if self.probabilities is None else self.probabilities

    def only(self, kept: Mask) -> Self:
        """Keep some of the answered places."""
        chances = None if self.probabilities is None else self.probabilities[kept]
        return replace(self, places=self.places[kept], grades=self.grades[kept], probabilities=chances)

    def as_decisions(self) -> Self:
        return replace(self, probabilities=None)

    def ceiling(self, reference: Interval) -> Bounds:
        """Probabilities carry no sampling noise, so an imitator that gives them reaches the upper end."""
        return (reference.low if self.probabilities is None else reference.high), reference.high

    def withheld(self, study: Study, target: NamedTarget) -> Withheld | None:
        """Say why these answers cannot be scored against a target, if they cannot."""
        scored = study.split.scored
        if is_degenerate(target.target.outcome[scored[target.known[scored]]]):
            return "target"
        too_few = is_degenerate(target.target.outcome[self.places])
        if too_few or is_degenerate(self.outcome, probabilities=self.probabilities is not None):
            return "model"
        return "clusters" if study.cluster_count(self.places) < LEAST_CLUSTERS else None


def queries(study: Study, model: str, condition: str, places: Rows, *, guidance: str = "") -> Iterator[Query]:
    arm = replace(lens_arm(model, condition), prompt=PromptSettings(guidance=guidance, own_surfaces=True))
    for place, case in zip(places.tolist(), study.split.cases[places].tolist(), strict=True):
        yield Query(arm, case, coded_values(study, place))
