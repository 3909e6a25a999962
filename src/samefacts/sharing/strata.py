"""Drawing a stratified sample, and estimating agreement in the whole from it."""

from collections.abc import Sequence

import numpy as np

from samefacts.results.sharing import Agreement, Stratum
from samefacts.stats.agreement import kappa
from samefacts.stats.arrays import Floats

_DRAWS = 4000


def allocate(sizes: Sequence[int], total: int) -> list[int]:
    """Share a sample out evenly. What a small stratum cannot take goes to the others."""
    shares = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], -(-total // (len(sizes) - done)))
        total -= shares[index]
    return shares


def agreement(strata: Sequence[Stratum], labels: Sequence[str], *, alpha: float) -> Agreement | None:
    """Weigh each stratum by its size. Each `finding` and label must be one of `labels`.

    The intervals come from filling in each stratum's unlabelled pairs many times, at rates drawn from
    their Jeffreys posterior. Unlike a bootstrap, that leaves doubt in a stratum with no disagreement.
    """
    seen = [stratum for stratum in strata if stratum.labels]
    if not seen:
        return None
    rng = np.random.default_rng(0)
    sample, estimate = np.zeros((2, len(labels), len(labels)))
    draws = np.zeros((_DRAWS, *sample.shape))
    for stratum in seen:
        row, counts = (
            labels.index(stratum.finding),
            np.array([stratum.labels.get(name, 0) for name in labels]),
        )
        prior = np.where(np.arange(len(labels)) == row, 0.5, 0.5 / (len(labels) - 1))
        sample[row] += counts
        estimate[row] += counts * stratum.pairs / counts.sum()
        rest = rng.multinomial(stratum.pairs - counts.sum(), rng.dirichlet(counts + prior, _DRAWS))
        draws[:, row] += counts + rest
    rate, beyond_chance = float(np.trace(estimate) / estimate.sum()), kappa(estimate)
    kappas = [found.value for found in map(kappa, draws) if found] if beyond_chance else []
    return Agreement(
        labelled=int(sample.sum()),
        agreed=int(np.trace(sample)),
        rate=rate,
        interval=_limits(np.trace(draws, axis1=1, axis2=2) / estimate.sum(), rate, alpha),
        kappa=beyond_chance.value if beyond_chance else None,
        kappa_interval=_limits(np.array(kappas), beyond_chance.value, alpha) if beyond_chance else None,
        strata=list(strata),
    )


def _limits(draws: Floats, estimate: float, alpha: float) -> tuple[float, float]:
    low, high = np.quantile(draws, [alpha / 2, 1 - alpha / 2])
    return min(float(low), estimate), max(float(high), estimate)
