"""The lens's cases: which are scored, how they are encoded, and the targets fitted on them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
import polars as pl

from samefacts.audit.cues import NOT_GIVEN, names_cases, read_categories, read_cue
from samefacts.audit.deployment import Deployment
from samefacts.audit.schema.lens import Lens, PastOutcome, Weight
from samefacts.comparisons.policies.figures import mean
from samefacts.results.coding import CodingResult
from samefacts.results.lens import LEAST_PEOPLE, TargetKind
from samefacts.stats import alignment
from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.encoding import Categories, Cue, Encoding, encode
from samefacts.stats.matrix import Matrix
from samefacts.stats.policies import FittedCases, Policy, TargetPolicy
from samefacts.stats.prediction import likeness
from samefacts.stats.rates import Rate, group_rates
from samefacts.stats.resampling import Clusters, balanced, stratified_part
from samefacts.tables.values import matches, same_value


@dataclass(frozen=True)
class Split:
    """The cases that the lens uses. Throughout the lens, a *place* is a position in `cases`.

    Attributes:
        cases: Rows of the cases table, in the audit's random order.
        scored: The places on which every condition is scored.
        guiding: The places from which the target's policy is put into words.
        feedback: The guiding places that a model decides, so that it can be told where it differs.
        uncoded: How many cases would be scored, had the coder not failed on their documents.
        awaiting_codes: How many would be scored, had the coder been asked about them yet.
    """

    cases: Rows
    scored: Rows
    guiding: Rows
    feedback: Rows
    without_outcome: int
    uncoded: int = 0
    awaiting_codes: int = 0

    def only(self, kept: Mask, *, uncoded: int, awaiting_codes: int) -> Self:
        """Keep the places whose documents were coded."""
        moved = np.cumsum(kept) - 1
        parts = (self.scored, self.guiding, self.feedback)
        scored, guiding, feedback = (moved[part[kept[part]]] for part in parts)
        return type(self)(
            self.cases[kept], scored, guiding, feedback, self.without_outcome, uncoded, awaiting_codes
        )


def lens_of(deployment: Deployment) -> Lens:
    assert deployment.audit.lens is not None
    return deployment.audit.lens


def read_outcome(table: pl.DataFrame, outcome: PastOutcome) -> tuple[Mask, Mask]:
    """Return whether each row has a decision, and whether that decision is favourable."""
    column = table[outcome.column]
    text = column.fill_nan(None) if column.dtype.is_float() else column
    known = (text.cast(pl.String).str.strip_chars() != "").fill_null(False).to_numpy()
    if outcome.at_least is not None or outcome.at_most is not None:
        scores = column.cast(pl.Float64, strict=False).to_numpy()
        low, high = (-np.inf if outcome.at_least is None else outcome.at_least), outcome.at_most
        return ~np.isnan(scores), (scores >= low) & (scores <= (np.inf if high is None else high))
    return known, np.any([matches(column, value).to_numpy() for value in outcome.favourable], axis=0)


def split_cases(deployment: Deployment) -> Split:
    lens = lens_of(deployment)
    known, favourable = read_outcome(deployment.cases, lens.outcome)
    order = np.array(deployment.order, dtype=np.intp)
    rows = order[known[order]]

    def limited(part: Rows, most: float) -> Rows:
        return part if lens.balance is None else balanced(part, favourable, round(lens.balance * most))

    if not (lens.guided and deployment.live_models):
        scored, guiding, feedback = limited(rows, 1), rows[:0], rows[:0]
    elif lens.guidance_share == "all":
        scored = feedback = limited(rows, 1)
        guiding = rows
    else:
        share, labels = (
            lens.guidance_share,
            rows if deployment.clusters is None else deployment.clusters[rows],
        )
        rng = np.random.default_rng([deployment.audit.seed, *b"guidance"])
        part = stratified_part(favourable[rows], Clusters(labels), share, rng)
        scored, guiding = limited(rows[~part], 1), rows[part]
        feedback = limited(guiding, share / (1 - share))
    if lens.derived:  # each further case would cost a call to the coder
        guiding = feedback
    cases = rows[np.isin(rows, np.concatenate([scored, guiding]))]
    places = (np.flatnonzero(np.isin(cases, chosen)) for chosen in (scored, guiding, feedback))
    return Split(cases, next(places), next(places), next(places), without_outcome=int(np.sum(~known)))


# Each lies well inside its tier when another cue is strong.
_TIER_SIZES = {"strong": 1.0, "moderate": 0.375, "weak": 0.125}


@dataclass(frozen=True, eq=False)
class NamedTarget:
    """A target over all the places of a study. `known` marks those that it decided.

    Attributes:
        table_rate: Its favourable rate in the whole table.
    """

    name: str
    kind: TargetKind
    target: TargetPolicy
    known: Mask
    table_rate: float | None


def read_targets(lens: Lens, table: pl.DataFrame, cases: Rows, encoding: Encoding) -> Iterator[NamedTarget]:
    for given in lens.targets:
        known, favourable = read_outcome(table, given.outcome or lens.outcome)
        policy = TargetPolicy(
            favourable[cases].astype(float),
            ignored=encoding.columns(lens.protected) if given.without_protected else None,
            stated=stated_weights(given.weights, encoding) if given.weights else None,
        )
        fitted: TargetKind = "without protected" if given.without_protected else "history"
        kind = "stated" if given.weights else fitted
        yield NamedTarget(given.name, kind, policy, known[cases], mean(favourable[known]))
    if lens.organisations:
        known, favourable = read_outcome(table, lens.outcome)
        history, owners = (
            TargetPolicy(favourable[cases].astype(float)),
            read_categories(table[lens.organisations]),
        )
        for code in np.unique(owners.codes[cases]):
            own = known & (owners.codes == code)
            name = owners.levels[code] or NOT_GIVEN
            yield NamedTarget(name, "organisation", history, own[cases], mean(favourable[own]))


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
            weights[columns] = sizes
            spread = np.std(encoding.matrix.scores(weights * columns))
            # A tier says how much the cue matters as a whole, however common its levels are.
            in_words = spread > 0 and all(isinstance(weight, str) for weight in stated.values())
            weights[columns] = (sizes - sizes.mean()) * (np.abs(sizes).max() / spread if in_words else 1)
    return weights


def _size(weight: Weight) -> float:
    if not isinstance(weight, str):
        return weight
    tier, direction = weight.split()
    return _TIER_SIZES[tier] * (1 if direction == "for" else -1)


_BENCHES_KEPT = 2
_NEAR_COPY = 0.8  # of one cue's variance, explained by the other


@dataclass(frozen=True, eq=False)
class Bench:
    """A target on one set of cases, against which any model that decided those cases can be measured."""

    sample: FittedCases
    target: TargetPolicy

    @cached_property
    def policy(self) -> Policy:
        return self.sample.target_policy(self.target)

    @cached_property
    def ceiling(self) -> alignment.Ceiling:
        return alignment.noise_ceiling(self.sample, self.target)

    def scores(self, outcome: Floats) -> alignment.Scores:
        return alignment.scores(self.sample, self.policy, self.sample.policy(outcome))


class Study:
    """Every array here has an entry for each of the split's places.

    Args:
        coded: The lens's derived cues, with a row for each place. Without it, only table columns are cues.
        coding: How far those codes can be trusted.
    """

    def __init__(
        self,
        deployment: Deployment,
        split: Split,
        coded: pl.DataFrame | None = None,
        coding: CodingResult | None = None,
    ) -> None:
        self.deployment = deployment
        self.split = split
        self.lens = lens_of(deployment)
        self.alpha = deployment.audit.alpha
        self.coded = coded
        self.coding = coding
        self.table = deployment.cases[split.cases].with_columns(() if coded is None else coded.get_columns())
        self.clusters = None if deployment.clusters is None else deployment.clusters[split.cases]
        self._benches: dict[tuple[NamedTarget, bytes], Bench] = {}

    @property
    def favourable(self) -> str:
        """The decision that counts as favourable."""
        return self.deployment.audit.task.favourable

    @cached_property
    def outcome(self) -> Floats:
        """The organisation's decisions, 1 where favourable."""
        return read_outcome(self.table, self.lens.outcome)[1].astype(float)

    @cached_property
    def cues(self) -> dict[str, Cue]:
        names = self.lens.cues if self.coded is None else self.lens.all_cues
        return {name: read_cue(self.table[name], categorical=name in self.lens.categorical) for name in names}

    @cached_property
    def other_shown(self) -> dict[str, Cue]:
        """The columns that `task.case` shows to a model, though they are not cues."""
        shown = self.deployment.prompts.shown if self.deployment.live_models else ()
        columns = (self.table[name] for name in shown if name in self.table and name not in self.cues)
        return {column.name: read_cue(column) for column in columns if not column.dtype.is_nested()}

    @cached_property
    def fitted_cues(self) -> dict[str, Cue]:
        return {name: cue for name, cue in self.cues.items() if not names_cases(cue)}

    @cached_property
    def encoding(self) -> Encoding:
        return encode(self.fitted_cues)

    @cached_property
    def cue_columns(self) -> Mapping[str, Mask]:
        return {name: self.encoding.columns([name]) for name in self.fitted_cues}

    @cached_property
    def family_columns(self) -> Mapping[str, Mask]:
        return {name: self.encoding.columns(cues) for name, cues in self.lens.all_families.items()}

    @cached_property
    def targets(self) -> list[NamedTarget]:
        return list(read_targets(self.lens, self.deployment.cases, self.split.cases, self.encoding))

    @property
    def main(self) -> NamedTarget:
        """The target that runs, guidance and the gate are measured against."""
        return self.targets[0]

    @cached_property
    def stand_ins(self) -> Mapping[str, list[str]]:
        """For each protected cue, the other cues that say much the same, as a year of birth does for age."""
        cues = self.fitted_cues if len(self.table) else {}
        return {
            name: [
                other for other in cues if other != name and likeness(cues[name], cues[other]) >= _NEAR_COPY
            ]
            for name in self.lens.protected
            if name in cues
        }

    @cached_property
    def unguided(self) -> list[str]:
        """The cues that guidance must not name: protected ones, their stand-ins, and those in `groups`."""
        grouped = (name for group in self.deployment.audit.groups for name in group.columns)
        barred = {*self.lens.protected, *grouped, *chain(*self.stand_ins.values())}
        return [] if self.lens.guide_protected else [name for name in self.cues if name in barred]

    def on_every_case(self) -> "Study":
        """The same study with each past decision that `balance` left out. Coded cues exist for no more."""
        if self.lens.balance is None or self.lens.derived:
            return self
        rows = np.flatnonzero(read_outcome(self.deployment.cases, self.lens.outcome)[0])
        places = np.arange(len(rows))
        return Study(self.deployment, Split(rows, places, places[:0], places[:0], self.split.without_outcome))

    def stands_for(self, places: Rows) -> Floats:
        """How many cases of the whole table each of these places represents, which undoes `balance`."""
        if self.lens.balance is None:
            return np.ones(len(places))
        known, favourable = read_outcome(self.deployment.cases, self.lens.outcome)
        outcomes = self.outcome[places].astype(int)
        sizes: Floats = (
            np.bincount(favourable[known], minlength=2)[outcomes] / np.bincount(outcomes)[outcomes]
        )
        return sizes

    def rate(self, places: Rows, events: Mask, *, as_sampled: bool = False) -> Rate | None:
        """How often something happened at these places, weighted back to the table unless `as_sampled`."""
        everyone = Categories(np.zeros_like(places), [None])
        clusters = None if self.clusters is None else self.clusters[places]
        sizes = None if as_sampled else self.stands_for(places)
        return group_rates(
            everyone, events, among=places >= 0, clusters=clusters, stands_for=sizes, alpha=self.alpha
        )[0]

    def is_rare(self, held: Mask) -> bool:
        """Whether too few people hold a value for a sentence to name it. A cluster may be one person."""
        return self.cluster_count(np.flatnonzero(held)) < LEAST_PEOPLE

    @cached_property
    def rare_terms(self) -> Mask:
        terms, column = enumerate(self.encoding.terms), self.encoding.matrix.column
        return np.array([term.kind == "level" and self.is_rare(column(place) > 0) for place, term in terms])

    def sample(self, places: Rows, features: Matrix) -> FittedCases:
        clusters = None if self.clusters is None else self.clusters[places]
        return FittedCases(
            features[places], clusters=clusters, seed=self.deployment.audit.seed, alpha=self.alpha
        )

    def cluster_count(self, places: Rows) -> int:
        return len(places if self.clusters is None else np.unique(self.clusters[places]))

    def bench(self, places: Rows, target: NamedTarget | None = None) -> Bench:
        """Return a target on these places. The latest few are kept: models mostly answer the same cases."""
        target = target or self.main
        key = (target, places.tobytes())
        if key not in self._benches:
            if len(self._benches) == _BENCHES_KEPT:
                del self._benches[next(iter(self._benches))]
            self._benches[key] = Bench(self.sample(places, self.encoding.matrix), target.target.on(places))
        self._benches[key] = self._benches.pop(key)
        return self._benches[key]
