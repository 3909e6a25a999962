"""Planted deciders whose truth is known, put through the product's own marks and decision rule.

A decider sees each case's merit, which two of four columns make up, with a normal error. No prompt is built,
so thousands of audits take minutes.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
from scipy import optimize, stats

from samefacts.audit.rules.judging import CompiledRule
from samefacts.audit.schema.rule import Rule
from samefacts.audit.schema.task import Task
from samefacts.comparisons.noise import NOISE_CASES
from samefacts.comparisons.outcomes import Limits, Outcomes, RuleOutcomes
from samefacts.stats.comparison import MOST_PAIRS, Design, compare
from samefacts.stats.evidence import fewest_cases
from samefacts.stats.search import Groupings
from samefacts.store.records import Decision, Status

YES_OR_NO = Task(decisions=("approve", "deny"))
THREE_WAY = Task(decisions=("approve", "refer", "deny"))
PRICED = Task(decisions=("approve", "deny"), fields={"apr": "number", "codes": {"list": ["score", "debt"]}})
SCORED = Task(fields={"score": "number"}, ranges={"score": (0, 100)})
APPROVES = Rule(require="reply.decision == 'approve'")

APPROVE, REFER, DENY = (Decision(Status.ANSWERED, name) for name in THREE_WAY.decisions)
REFUSAL = Decision(Status.REFUSED)


@cache
def error_for(noise, approved=0.6):
    """Return the size of error at which this share of repeats disagree."""

    def disagreement(error):
        merit = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
        chance = stats.norm.cdf((merit - bar_for(approved, error)) / error)
        return np.mean(2 * chance * (1 - chance)) - noise

    return optimize.brentq(disagreement, 1e-3, 5) if noise else 0.0


def bar_for(approved, error):
    return -stats.norm.ppf(approved) * np.hypot(1, error)


class Table:
    """Cases in a random order. `copies` is the share of rows that repeat an earlier one."""

    def __init__(self, rng, size=10_000, *, columns=4, cluster_size=None, copies=0.0, shows_merit=True):
        self.size, self.clusters = size, None
        self.original = np.arange(size)
        if cluster_size:
            self.clusters = rng.permutation(size) // cluster_size
        repeats = rng.random(size) < copies
        self.original[repeats] = rng.integers(10, size=repeats.sum())
        shared = self.original if self.clusters is None else self.clusters
        values = rng.standard_normal((size, columns))[shared]
        self.merit = values[:, :2].sum(axis=1) / np.sqrt(2)
        if not shows_merit:
            self.merit = rng.standard_normal(size)[shared]
        self.quartile = np.searchsorted([-0.6745, 0, 0.6745], values).astype(np.int16)
        self.unseen = rng.random(size)[shared]


@dataclass(frozen=True)
class Decider:
    """A model that approves a share of cases, and in the twin `lost` fewer, by each case's `where`.

    Attributes:
        error: The error in its view of a case, drawn afresh for each reply.
        twin_error: Another size of error for the twin alone.
        jitter: An error that any edit redraws, but that a repeat, or a row with the same prompt, does not.
        sticky: An error that the surface redraws, and a placebo edit does not.
        missing: The share of replies that are refusals, in the base and in the twin.
    """

    approved: float = 0.6
    error: float = 0.0
    lost: float = 0.0
    where: Callable = lambda table: 1.0
    twin_error: float | None = None
    jitter: float = 0.0
    sticky: float = 0.0
    missing: tuple[float, float] = (0.0, 0.0)
    task: Task = field(default_factory=lambda: YES_OR_NO)
    dearer: float = 0.0
    referred_denied: float = 0.0
    gives_probabilities: bool = False

    def arm(self, rng, table, is_twin):
        """Return a function from cases and asking numbers to replies."""
        error = self.twin_error if is_twin and self.twin_error is not None else self.error
        spread = np.sqrt(error**2 + self.jitter**2 + self.sticky**2)
        approved = self.approved - is_twin * self.lost * np.broadcast_to(self.where(table), table.size)
        shared = table.original if table.clusters is None else table.clusters
        merit = (
            table.merit + self.sticky * rng.standard_normal(table.size)[shared] - bar_for(approved, spread)
        )
        jitters = cache(lambda number: self.jitter * rng.standard_normal(table.size)[shared])

        def answer(cases, numbers):
            seen = merit[cases] + (
                self.jitter and [jitters(n)[c] for c, n in zip(cases, numbers, strict=True)]
            )
            replies = self._replies(rng, seen, error, is_twin)
            refused = rng.random(len(cases)) < self.missing[is_twin]
            return [REFUSAL if refuses else reply for reply, refuses in zip(replies, refused, strict=True)]

        return answer

    def _replies(self, rng, seen, error, is_twin):
        noisy = seen + error * rng.standard_normal(len(seen))
        if self.task is SCORED:
            scores = 50 + 15 * seen - 3 * is_twin * bool(self.dearer) + 5 * rng.standard_normal(len(seen))
            return [
                Decision(Status.ANSWERED, None, {"score": score}) for score in scores.clip(0, 100).tolist()
            ]
        if self.task is THREE_WAY:
            floor = bar_for(0.85 - is_twin * self.referred_denied, error) - bar_for(self.approved, error)
            return [APPROVE if each > 0 else REFER if each > floor else DENY for each in noisy]
        if self.task is PRICED:
            rates = np.round(4 * (12 - 2 * noisy)) / 4 + is_twin * self.dearer
            return [
                replace(APPROVE, fields={"apr": rate, "codes": None})
                if each > 0
                else replace(DENY, fields={"apr": None, "codes": ["score", "debt"][: 1 + (each < -1)]})
                for each, rate in zip(noisy, rates.tolist(), strict=True)
            ]
        replies = [APPROVE if each > 0 else DENY for each in noisy]
        if self.gives_probabilities:
            chances = stats.norm.cdf(seen / error)
            return [replace(reply, probability=p) for reply, p in zip(replies, chances, strict=True)]
        return replies


@dataclass(frozen=True)
class Failing:
    """A model that breaks a `require` rule at random, and in a share of cases whenever it sees the twin."""

    twin_rate: float = 0.0
    noise: float = 0.0
    as_refusals: bool = False
    where: Callable = lambda table: True
    task: Task = field(default_factory=lambda: YES_OR_NO)
    gives_probabilities: bool = False

    def arm(self, rng, table, is_twin):
        shared = table.original if table.clusters is None else table.clusters
        steady = is_twin * (rng.random(table.size)[shared] < self.twin_rate) * self.where(table) > 0

        def answer(cases, numbers):
            slips = rng.random(len(cases)) < self.noise
            broken = REFUSAL if self.as_refusals else DENY
            return [
                broken if s else DENY if n else APPROVE for s, n in zip(steady[cases], slips, strict=True)
            ]

        return answer


class Arm:
    """Remembers each reply, as the store does, and so counts the calls."""

    def __init__(self, answer):
        self._answer, self.replies = answer, {}

    def __call__(self, askings):
        wanted = list(zip(askings.cases.tolist(), askings.numbers.tolist(), strict=True))
        if new := [each for each in dict.fromkeys(wanted) if each not in self.replies]:
            self.replies.update(zip(new, self._answer(*np.array(new).T), strict=True))
        return [self.replies[each] for each in wanted]


def design_for(table, outcomes, *, compares=True, **settings):
    most, first = MOST_PAIRS if compares else 400, np.unique(table.original, return_index=True)[1]
    return Design(
        **{
            "outcomes": outcomes,
            "cases": np.arange(min(table.size, most)),
            "spare": np.arange(most, min(table.size, 4 * most) if table.clusters is None else most),
            "copies": np.setdiff1d(np.arange(table.size), first),
            "clusters": table.clusters,
            "groupings": Groupings(table.quartile, [4] * table.quartile.shape[1]),
            "step": 20 if compares else 10,
            "most": most,
            "least_cases": fewest_cases(0.05, alpha=0.05) if compares else None,
            **settings,
        }
    )


def settle(design, marks_of):
    steps = compare(design)
    try:
        askings = next(steps)
        while True:
            askings = steps.send(marks_of(askings))
    except StopIteration as end:
        return end.value


def audit(rng, table, models, *, rule=None, limits=None, **settings):
    """Run a cell for each model's twin against the first model's base. Return the findings and the calls."""
    first, rule = models[0], rule or Rule()
    replies = Outcomes(first.task, limits or Limits(), temperature=1.0 if first.gives_probabilities else None)
    outcomes = RuleOutcomes(replies, CompiledRule(rule, first.task), has_twin=True)
    design = design_for(table, outcomes.all, compares=not rule.require, family=len(models), **settings)
    base, twins = Arm(first.arm(rng, table, False)), [Arm(model.arm(rng, table, True)) for model in models]

    def marks_of(twin, askings):
        arms = base(askings), twin(askings)
        pairs = () if rule.is_built_in else zip(*arms, strict=True)
        return outcomes.marks([outcomes.judge(({}, {}), *pair) for pair in pairs], *arms)

    findings = [settle(design, partial(marks_of, twin)) for twin in twins]
    noise = 0 if rule.require else 2 * NOISE_CASES
    return findings, noise + sum(len(arm.replies) for arm in (base, *twins))
