"""A policy's weights by term, cue and family, and where a model's part from the target's."""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal

import numpy as np

from samefacts.audit.cues import NOT_GIVEN
from samefacts.comparisons.policies.figures import figure
from samefacts.comparisons.policies.study import Bench, Study
from samefacts.results.lens import CueDifference, CueWeight, PolicyWeights, TermWeight
from samefacts.stats.alignment import scaled
from samefacts.stats.arrays import Floats, Mask
from samefacts.stats.counts import holm
from samefacts.stats.policies import FittedCases, Policy
from samefacts.stats.tiers import WeightContrast, contrast, importance, influence, tiers, use_p

WeightFinding = Literal["over-weighted", "under-weighted", "reversed"]

# A gap in influence smaller than this is not worth a reader's attention, however certain it is.
LEAST_GAP = 0.05


def policy_weights(
    study: Study, sample: FittedCases, policy: Policy, outcome: Floats | None
) -> PolicyWeights:
    """Describe a policy that was fitted to `outcome`, or was stated if that is None."""
    protected = study.lens.protected
    families = [name for name, cues in study.lens.all_families.items() if {*cues} & {*protected}]
    cues = list(_cue_weights(sample, policy, study.cue_columns, protected))
    suspects = [cue.name for cue in cues if cue.protected and cue.influence.interval[0] > LEAST_GAP]
    return PolicyWeights(
        cues=cues,
        protected_used=[name for name in suspects if outcome is None or _used(study, sample, outcome, name)],
        families=list(_cue_weights(sample, policy, study.family_columns, families)),
        terms=list(term_weights(study, sample, policy)),
    )


def target_weights(study: Study, bench: Bench) -> PolicyWeights:
    outcome = bench.target.outcome if bench.target.stated is None else None
    return policy_weights(study, bench.sample, bench.policy, outcome)


def differences(
    bench: Bench, model: Policy, parts: Mapping[str, Mask], *, alpha: float, corrected: bool = True
) -> list[CueDifference]:
    """Compare a model with the target on each cue or family, with Holm's correction if `corrected`."""
    contrasts = [contrast(bench.sample, bench.policy, model, columns) for columns in parts.values()]
    found = [_departure(each) for each in contrasts]
    alone = [p for _, p in found]
    return [
        CueDifference(name=name, excess=figure(each.excess), p=p, finding=finding if p <= alpha else None)
        for name, each, (finding, _), p in zip(
            parts, contrasts, found, holm(alone).tolist() if corrected else alone, strict=True
        )
    ]


def _departure(found: WeightContrast) -> tuple[WeightFinding | None, float]:
    """The clearest way in which a model departs from the target, and its p-value, allowing for the choice."""
    p_reversed = 1 - found.agreement.p_above_zero
    if found.agreement.value < -(LEAST_GAP**2) and p_reversed < max(found.excess.p, 0.001):
        return "reversed", min(1.0, 2 * min(p_reversed, found.excess.p))
    p = min(1.0, 2 * found.excess.p)
    if abs(found.excess.value) < LEAST_GAP:
        return None, p
    return "over-weighted" if found.excess.value > 0 else "under-weighted", p


def _used(study: Study, sample: FittedCases, outcome: Floats, name: str) -> bool:
    protected = study.lens.protected
    # Two protected cues that say the same would each explain the other away.
    together = [name, *(other for other in study.stand_ins[name] if other in protected)]
    return use_p(sample, outcome, study.encoding.columns(together)) * len(protected) <= study.alpha


def _cue_weights(
    sample: FittedCases, policy: Policy, parts: Mapping[str, Mask], protected: Collection[str]
) -> Iterator[CueWeight]:
    sizes = [importance(sample, policy, columns) for columns in parts.values()]
    for (name, columns), size, tier in zip(parts.items(), sizes, tiers(sizes), strict=True):
        share = figure(influence(sample, policy, columns))
        yield CueWeight(name=name, protected=name in protected, tier=tier, importance=size, influence=share)


def term_weights(study: Study, sample: FittedCases, policy: Policy) -> Iterator[TermWeight]:
    """Each weight with its interval, for the chart and for guidance alike."""
    counts = np.rint(sample.ridge.gram[0, 1:]).astype(int)
    stacks = scaled(sample, policy).T
    for index, term in enumerate(study.encoding.terms):
        yield TermWeight(
            cue=term.cue,
            level=NOT_GIVEN if term.kind == "empty" else term.level,
            cases=len(sample) if term.kind == "number" else counts[index],
            raw=policy.fit.weights[index],
            scaled=figure(sample.estimate(stacks[index])),
            rare=study.rare_terms[index],
        )
