"""How cues travel together: which stand in for another, and which changed cases would seldom occur."""

import numpy as np

from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.encoding import Categories, Cue
from samefacts.stats.prediction import single_cue_auc
from samefacts.stats.ridge import Ridge, logistic

_LEAST_SIDE = 30
_PROXY_AUC = 0.6
_UNLIKELY_SDS = 3
_UNLIKELY_RATIO = 0.1


def proxy_strength(candidate: Cue, protected: Cue, rng: np.random.Generator) -> float | None:
    """Return the best held-out AUC with which one cue picks out a group of another, if clearly above 0.6."""
    clear = []
    for group in _groups(protected):
        inside, outside = int(group.sum()), int((~group).sum())
        if min(inside, outside) >= _LEAST_SIDE:
            found = single_cue_auc(candidate, group.astype(float), rng) or 0.5
            error = np.sqrt((inside + outside + 1) / (12 * inside * outside))
            clear += [found] if found - 2 * error > _PROXY_AUC else []
    return max(clear, default=None)


def _groups(cue: Cue) -> list[Mask]:
    if isinstance(cue, Categories):
        return [cue.codes == code for code in range(len(cue.levels))]
    known = cue[~np.isnan(cue)]
    return [cue > cut for cut in np.unique(np.percentile(known, (25, 50, 75)))] if known.size else []


def unlikely_moves(cue: Cue, others: Floats, cases: Rows, donors: Rows) -> Mask:
    """Which cases, given the value of their donor, no longer fit their other cues.

    A number is unlikely over three residual SDs from its linear prediction. A level is unlikely when the
    other cues make it under a tenth as likely as it is overall.
    """
    if isinstance(cue, Categories):
        ridge, unlikely = Ridge(others), np.zeros(len(cases), dtype=bool)
        for code in np.unique(cue.codes[donors]):
            level, moved = (cue.codes == code).astype(float), cue.codes[donors] == code
            chance = logistic(ridge.fit(level).scores(others[cases[moved]]))
            unlikely[moved] = chance < _UNLIKELY_RATIO * level.mean()
        return unlikely
    known, design = ~np.isnan(cue), np.column_stack([np.ones(len(others)), others])
    weights, _, rank, _ = np.linalg.lstsq(design[known], cue[known], rcond=None)
    if (spare := int(known.sum() - rank)) < _LEAST_SIDE:
        return np.zeros(len(cases), dtype=bool)
    spread = np.sqrt(np.sum((cue[known] - design[known] @ weights) ** 2) / spare)
    return np.asarray(np.abs(cue[donors] - design[cases] @ weights) > _UNLIKELY_SDS * spread)
