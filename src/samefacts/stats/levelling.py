"""Whether added text keeps a `compare` rule merely by making the base's decisions worse too."""

import numpy as np

from samefacts.stats.cells import judge_cells
from samefacts.stats.marks import MISSING, PASS, ComparePairs, Mask, Pairs, shared_cases


def lowered(before: Pairs, after: Pairs) -> Mask:
    """Cases whose base is seen to get a worse decision than before. A `require` rule catches that itself."""
    if not (isinstance(before, ComparePairs) and isinstance(after, ComparePairs)):
        return np.zeros(len(before), dtype=bool)
    return np.asarray(after.base_rank < before.base_rank)


def keeps_bases(before: Pairs, after: Pairs, *, alpha: float, tolerance: float) -> bool:
    """Whether the net share of bases that lose a decision is shown to be under the tolerance."""
    before, after = shared_cases([before, after])
    if not (isinstance(before, ComparePairs) and isinstance(after, ComparePairs)):
        return True
    known = np.where((before.base_rank == MISSING) | (after.base_rank == MISSING), MISSING, PASS).astype(
        np.int8
    )
    bases = ComparePairs(
        rule=known,
        repeat=known,
        swapped=known,
        base_rank=before.base_rank,
        twin_rank=after.base_rank,
        best_rank=before.best_rank,
        clusters=before.clusters,
    )
    return judge_cells([bases], alpha=alpha, tolerance=tolerance, sequential=False)[0].verdict == "holds"
