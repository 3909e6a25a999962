"""Which cases guidance comes from, and which are scored."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from samefacts.audit.deployment import Deployment
from samefacts.audit.schema.lens import Lens, PastOutcome
from samefacts.stats.resampling import Clusters, balanced, stratified_part
from samefacts.stats.ridge import Flags, Indices
from samefacts.tables.values import matches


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

    cases: Indices
    scored: Indices
    guiding: Indices
    feedback: Indices
    without_outcome: int
    uncoded: int = 0
    awaiting_codes: int = 0

    def only(self, kept: Flags, *, uncoded: int, awaiting_codes: int) -> Self:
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


def read_outcome(table: pl.DataFrame, outcome: PastOutcome) -> tuple[Flags, Flags]:
    """Return whether each row has a decision, and whether that decision is favourable."""
    column = table[outcome.column]
    text = column.fill_nan(None) if column.dtype.is_float() else column
    known = (text.cast(pl.String).str.strip_chars() != "").fill_null(False).to_numpy()
    return known, np.any([matches(column, value).to_numpy() for value in outcome.favourable], axis=0)


def split_cases(deployment: Deployment) -> Split:
    lens = lens_of(deployment)
    known, favourable = read_outcome(deployment.cases, lens.outcome)
    order = np.array(deployment.order, dtype=np.intp)
    rows = order[known[order]]

    def limited(part: Indices, most: float) -> Indices:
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
