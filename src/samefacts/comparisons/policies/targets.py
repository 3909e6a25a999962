"""The policies that models are compared with: history, a stated policy, or each organisation's own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from samefacts.audit.cues import NOT_GIVEN, read_categories
from samefacts.audit.schema.lens import Lens, Weight
from samefacts.comparisons.policies.split import read_outcome
from samefacts.results.lens import TargetKind
from samefacts.stats.counts import Floats
from samefacts.stats.encoding import Encoding
from samefacts.stats.policies import TargetPolicy
from samefacts.stats.ridge import Flags
from samefacts.tables.values import same_value

# Each lies well inside its tier when another cue is strong.
_TIER_SIZES = {"strong": 1.0, "moderate": 0.375, "weak": 0.125}


@dataclass(frozen=True, eq=False)
class NamedTarget:
    """A target over all the places of a study. `known` marks those that it decided."""

    name: str
    kind: TargetKind
    target: TargetPolicy
    known: Flags


def read_targets(lens: Lens, table: pl.DataFrame, encoding: Encoding) -> Iterator[NamedTarget]:
    for given in lens.targets:
        known, favourable = read_outcome(table, given.outcome or lens.outcome)
        outcome = favourable.astype(float)
        if given.weights:
            stated = stated_weights(given.weights, encoding)
            yield NamedTarget(given.name, "stated", TargetPolicy(outcome, stated=stated), known)
        elif given.without_protected:
            ignored = encoding.columns(lens.protected)
            yield NamedTarget(given.name, "without protected", TargetPolicy(outcome, ignored=ignored), known)
        else:
            yield NamedTarget(given.name, "history", TargetPolicy(outcome), known)
    if lens.organisations:
        history = TargetPolicy(read_outcome(table, lens.outcome)[1].astype(float))
        owners = read_categories(table[lens.organisations])
        for code, name in enumerate(owners.levels):
            yield NamedTarget(name or NOT_GIVEN, "organisation", history, owners.codes == code)


def stated_weights(given: Mapping[str, Weight | Mapping[str, Weight]], encoding: Encoding) -> Floats:
    """Put a stated policy on the scale of a fitted one, whose weights sum to zero within each category."""
    weights = np.zeros(len(encoding.terms))
    for cue, stated in given.items():
        columns = encoding.columns([cue])
        terms = [term for term in encoding.terms if term.cue == cue]
        if not isinstance(stated, Mapping):
            weights[columns] = [_size(stated) if term.kind == "number" else 0 for term in terms]
        elif terms:
            sizes = np.array(
                [
                    sum(_size(stated[level]) for level in stated if same_value(level, term.level))
                    for term in terms
                ]
            )
            spread = np.std(encoding.features[:, columns] @ sizes)
            # A tier says how much the cue matters as a whole, however common its levels are.
            in_words = spread > 0 and all(isinstance(weight, str) for weight in stated.values())
            weights[columns] = (sizes - sizes.mean()) * (np.abs(sizes).max() / spread if in_words else 1)
    return weights


def _size(weight: Weight) -> float:
    if not isinstance(weight, str):
        return weight
    tier, direction = weight.split()
    return _TIER_SIZES[tier] * (1 if direction == "for" else -1)
