"""How well cues predict decisions that a fit has not seen, and each other."""

from dataclasses import dataclass

import numpy as np

from samefacts.stats.agreement import auc
from samefacts.stats.arrays import Floats, Rows
from samefacts.stats.encoding import Categories, Cue, encode
from samefacts.stats.policies import FittedCases

_FOLDS = 5
_MOST_BINS = 20
_CASES_A_BIN = 15


@dataclass(frozen=True)
class Skill:
    """How well scores separate the outcomes."""

    accuracy: float
    auc: float | None


def skill(outcome: Floats, log_odds: Floats) -> Skill:
    return Skill(float(np.mean((log_odds > 0) == (outcome > 0))), auc(outcome, log_odds))


def held_out_skill(sample: FittedCases, outcome: Floats) -> Skill:
    """The skill of the ridge policy under five-fold cross-validation."""
    folds = sample.clusters.deal(_FOLDS, sample.rng("folds"))
    problems = ((outcome, folds != fold) for fold in range(_FOLDS))
    fits = sample.ridge.refit(problems, start=sample.fit(outcome))
    by_fold = sample.ridge.features.scores(fits[:, 1:]) + fits[:, :1]
    return skill(outcome, by_fold[folds, np.arange(len(folds))])


def single_cue_auc(cue: Cue, outcome: Floats, rng: np.random.Generator) -> float | None:
    """The cross-validated AUC of one cue alone. Numbers are binned, so any shape of effect counts."""
    codes = _codes(cue)
    folds = rng.permutation(len(codes)) % _FOLDS
    size = int(codes.max()) + 1

    def outside_fold(weights: Floats | None) -> Floats:
        inside = np.bincount(folds * size + codes, weights, minlength=_FOLDS * size).reshape(_FOLDS, size)
        totals: Floats = (inside.sum(axis=0) - inside)[folds, codes]
        return totals

    return auc(outcome, (outside_fold(outcome) + outcome.mean()) / (outside_fold(None) + 1))


def likeness(first: Cue, second: Cue) -> float:
    """The larger share of one cue's variance that the other accounts for."""
    return max(_share_explained(first, second), _share_explained(second, first))


def _share_explained(cue: Cue, by: Cue) -> float:
    """The adjusted share of a cue's variance that another's levels, or bins, account for."""
    _, codes, sizes = np.unique(_codes(by), return_inverse=True, return_counts=True)
    if isinstance(cue, Categories):
        # The sums of squares of a column for each level, from the counts of each pair of levels.
        pairs, counts = np.unique(cue.codes * len(sizes) + codes, return_counts=True)
        of_means = np.sum(np.bincount(cue.codes) ** 2) / len(codes)
        total, between = len(codes) - of_means, np.sum(counts**2 / sizes[pairs % len(sizes)]) - of_means
    else:
        columns = encode({"": cue}).features
        columns -= columns.mean(axis=0)
        total = np.sum(columns**2)
        between = np.sum([np.bincount(codes, column) ** 2 / sizes for column in columns.T])
    if not (total and (freedom := len(codes) - len(sizes))):
        return 0.0
    return float(1 - (1 - between / total) * (len(codes) - 1) / freedom)


def _codes(cue: Cue) -> Rows:
    return cue.codes if isinstance(cue, Categories) else _bins(cue)


def _bins(values: Floats) -> Rows:
    """Quantile bins. A common value has a bin to itself, as do empty ones: leaks often hide in either."""
    empty = np.isnan(values)
    if empty.all():
        return np.zeros(len(values), dtype=np.intp)
    count = int(np.clip(len(values) // _CASES_A_BIN, 2, _MOST_BINS))
    edges = np.unique(np.quantile(values[~empty], np.linspace(0, 1, count + 1)))
    codes = np.searchsorted(edges, values, side="right") * 2
    for position, edge in enumerate(edges):
        if np.count_nonzero(tied := values == edge) >= _CASES_A_BIN:
            codes[tied] = 2 * position + 1
    return np.where(empty, 0, codes)
