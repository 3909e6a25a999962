"""Policies fitted on one set of cases, each with the refits that the jackknife needs.

Arrays here are *stacked*: row 0 is on all the cases, and each later row leaves out one jackknife group.
Every policy of a sample uses the same groups, so any function of their stacks can be jackknifed.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.matrix import Matrix
from samefacts.stats.resampling import JACKKNIFE_GROUPS, Clusters, Jackknifed, jackknife
from samefacts.stats.ridge import Fit, Ridge


@dataclass(frozen=True)
class TargetPolicy:
    """The policy to match.

    Attributes:
        outcome: The organisation's decision on each case, 1 where favourable.
        ignored: Columns whose weights are set to zero after fitting, so that proxies do not absorb them.
        stated: Weights that are given, in place of ones fitted to the outcome.
    """

    outcome: Floats
    ignored: Mask | None = None
    stated: Floats | None = None

    def on(self, rows: Rows | Mask) -> "TargetPolicy":
        return replace(self, outcome=self.outcome[rows])

    def widened(self, columns: int) -> "TargetPolicy":
        """The same target with further columns at the end, to which a stated policy gives no weight."""
        ignored = None if self.ignored is None else np.pad(self.ignored, (0, columns - len(self.ignored)))
        stated = None if self.stated is None else np.pad(self.stated, (0, columns - len(self.stated)))
        return TargetPolicy(self.outcome, ignored, stated)

    def weights_from(self, fitted: Floats) -> Floats:
        """The target's weights, given weights fitted to its outcome."""
        if self.stated is not None:
            return np.broadcast_to(self.stated, fitted.shape)
        return fitted if self.ignored is None else fitted * ~self.ignored


@dataclass(frozen=True, eq=False)
class Policy:
    """How one decision-maker weighs the columns.

    Attributes:
        fit: The policy on all the cases.
        stack: Its weights, stacked.
        covariance: The sampling covariance of the weights.
    """

    fit: Fit
    stack: Floats
    covariance: Floats


class FittedCases:
    """Encoded cases, dealt into jackknife groups.

    Args:
        clusters: A label for each case; cases that share one are resampled together.
        alpha: The error rate of every interval drawn from these cases.
    """

    def __init__(
        self,
        features: Floats | Matrix,
        *,
        clusters: Rows | None = None,
        seed: int = 0,
        alpha: float = 0.05,
    ) -> None:
        self.seed, self.alpha = seed, alpha
        self._fits: dict[bytes, Fit] = {}
        self._variances: dict[Policy, Floats] = {}
        self._policies: dict[bytes, Policy] = {}
        self.ridge = Ridge(features)
        self.clusters = Clusters(np.arange(len(features)) if clusters is None else clusters)
        count = min(JACKKNIFE_GROUPS, len(self.clusters))
        groups = self.clusters.deal(count, self.rng("groups"))
        self._retained = [groups != group for group in range(count)]

    @cached_property
    def covariances(self) -> Floats:
        """The covariance of the columns, stacked."""
        gram, width = self.ridge.gram, self.ridge.features.width
        grams = chain([gram], (gram - self.ridge.gram_of(~kept) for kept in self._retained))
        return np.fromiter(map(column_covariance, grams), (float, (width, width)), 1 + len(self._retained))

    def __len__(self) -> int:
        return len(self.ridge.features)

    def rng(self, purpose: str) -> np.random.Generator:
        """A generator that depends only on the seed and its purpose, not on what was drawn before."""
        return np.random.default_rng([self.seed, *purpose.encode()])

    def estimate(self, stack: Floats, *, least: float = -np.inf, most: float = np.inf) -> Jackknifed:
        """Jackknife a stacked figure."""
        return jackknife(stack, alpha=self.alpha, least=least, most=most)

    def means(self, values: Floats, *, among: Mask) -> Floats:
        """The mean of each column over some of the cases, stacked."""
        counted = [among, *(among & kept for kept in self._retained)]
        return np.array([each @ values / max(each.sum(), 1) for each in counted])

    def fit(self, outcome: Floats) -> Fit:
        """Fit a decision-maker's policy on all the cases, without the jackknife's refits."""
        if (key := outcome.tobytes()) not in self._fits:
            self._fits[key] = self.ridge.fit(outcome)
        return self._fits[key]

    def stack(self, ridge: Ridge, outcome: Floats, fit: Fit) -> Floats:
        """Return a fit's weights, stacked. `ridge` is that of these cases, with any penalty."""
        left_out = ridge.refit(((outcome, kept) for kept in self._retained), start=fit)
        return np.vstack([fit.weights, left_out[:, 1:]])

    def policy(self, outcome: Floats) -> Policy:
        """Fit a decision-maker's policy, once however often it is wanted."""
        if (key := outcome.tobytes()) not in self._policies:
            fit = self.fit(outcome)
            covariance = self.ridge.covariance(fit) * self.ridge.dispersion(fit, outcome)
            self._policies[key] = Policy(fit, self.stack(self.ridge, outcome, fit), covariance)
        return self._policies[key]

    def variance(self, policy: Policy) -> Floats:
        """The variance of a policy's scores, stacked. Every cue's figures are scaled by it."""
        if policy not in self._variances:
            self._variances[policy] = score_covariance(policy.stack, policy.stack, self.covariances)
        return self._variances[policy]

    def target_policy(self, target: TargetPolicy) -> Policy:
        """Fit a target's policy. Whatever its weights, it keeps history's mean log-odds."""
        history = self.policy(target.outcome)
        stack = target.weights_from(history.stack)
        shift = self.ridge.gram[0, 1:] / len(self) @ (history.fit.weights - stack[0])
        fit = Fit(np.r_[history.fit.intercept + shift, stack[0]])
        if target.stated is not None:
            return Policy(fit, stack, np.zeros_like(history.covariance))
        return Policy(fit, stack, target.weights_from(target.weights_from(history.covariance).T))


def column_covariance(gram: Floats) -> Floats:
    """The covariance of the columns, from their cross-products with each other and the intercept."""
    moments = gram / gram[0, 0]
    return np.asarray(moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:]))


def score_covariance(first: Floats, second: Floats, covariance: Floats) -> Floats:
    """The covariance over cases of the scores that two sets of weights give. Any argument may be stacked."""
    result: Floats = np.vecdot(first, np.matvec(covariance, second))
    return result


def ratio(top: Floats, squared_bottom: Floats) -> Floats:
    """`top / sqrt(squared_bottom)`, or 0 where a policy has no weight to measure."""
    result: Floats = np.where(squared_bottom > 1e-24, top / np.sqrt(np.maximum(squared_bottom, 1e-24)), 0.0)
    return result


def cosine(first: Floats, second: Floats) -> Floats:
    """The cosine between weights."""
    return ratio(np.vecdot(first, second), np.vecdot(first, first) * np.vecdot(second, second))


def score_correlation(first: Floats, second: Floats, covariance: Floats) -> Floats:
    """The correlation of the scores that two sets of weights give to cases with this covariance."""
    spreads = score_covariance(first, first, covariance) * score_covariance(second, second, covariance)
    return ratio(score_covariance(first, second, covariance), spreads)
