"""Each group's rates: the organisation's in the whole table, and a model's weighted to match."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb

import numpy as np

from samefacts.audit.cues import NOT_GIVEN
from samefacts.audit.grouping import divide_by, named_groupings
from samefacts.audit.schema.lens import Group
from samefacts.comparisons.policies.answers import Answers
from samefacts.comparisons.policies.figures import figure
from samefacts.comparisons.policies.study import Study, read_outcome
from samefacts.results.lens import LEAST_PEOPLE, GroupRate, Share
from samefacts.stats.arrays import Floats, Mask, Rows
from samefacts.stats.encoding import Categories
from samefacts.stats.rates import (
    FOUR_FIFTHS,
    LEAST_REFERENCE,
    Rate,
    gap_p,
    group_rates,
    impact_ratio,
    most_favoured,
)


@dataclass(frozen=True)
class _Decided:
    """One decision-maker's cases. Every array has an entry for each.

    Attributes:
        rows: Their rows in the cases table.
        grades: NaN where the reply was no decision, or was not asked for.
        theirs: Where the organisation was favourable. None when it is the decision-maker itself.
    """

    rows: Rows
    grades: Floats
    unanswered: Mask
    stands_for: Floats
    theirs: Mask | None = None


def groupings(study: Study) -> dict[str, Categories]:
    """Each row's group in the cases table: the audit's groups, then each protected cue that they omit."""
    cases, lens = study.deployment.cases, study.lens
    found = named_groupings(study.deployment.audit, cases)
    for cue in (cue for cue in lens.protected if cue in study.cues and cue not in found):
        coded = cue in lens.derived
        groups = divide_by(Group(column=cue), study.table if coded else cases, categorical=lens.categorical)
        codes = np.zeros(cases.height, dtype=np.intp)
        codes[study.split.cases if coded else slice(None)] = groups.codes
        found[cue] = Categories(codes, groups.labelled.levels)
    return found


def rates_by_group(study: Study, divided: dict[str, Categories], answers: Answers | None) -> list[GroupRate]:
    """A model's rates on the scored cases or, with no answers, the organisation's own."""
    scored = study.split.scored
    rows, theirs, sizes = study.split.cases[scored], study.outcome[scored], study.stands_for(scored)
    if answers is None:
        known, favourable = read_outcome(study.deployment.cases, study.lens.outcome)
        past = favourable[known].astype(float)
        sampled = _Decided(rows, theirs, np.isnan(theirs), sizes)  # only these have coded cues
        whole = _Decided(np.flatnonzero(known), past, np.isnan(past), np.ones_like(past))
    else:
        grades = np.full(len(scored), np.nan)
        grades[np.searchsorted(scored, answers.places)] = answers.grades
        sampled = whole = _Decided(rows, grades, np.isin(scored, answers.unanswered), sizes, theirs > 0)
    pairs = sum(comb(len(groups.levels), 2) for groups in divided.values())
    return [
        row
        for by, groups in divided.items()
        for row in _rows(study, by, groups, sampled if by in study.lens.derived else whole, pairs)
    ]


def _rows(study: Study, by: str, groups: Categories, cases: _Decided, pairs: int) -> Iterator[GroupRate]:
    groups = Categories(groups.codes[cases.rows], groups.levels)
    clusters = None if study.deployment.clusters is None else study.deployment.clusters[cases.rows]
    people = cases.rows if clusters is None else clusters

    def rates(events: Mask, among: Mask) -> list[Rate | None]:
        return group_rates(
            groups, events, among=among, clusters=clusters, stands_for=cases.stands_for, alpha=study.alpha
        )

    decided, favoured = ~np.isnan(cases.grades), cases.grades == 1
    favourable = rates(favoured, decided)
    best = most_favoured(favourable)
    reference = None if best is None else favourable[best]
    judged, theirs = decided & (cases.theirs is not None), favoured if cases.theirs is None else cases.theirs
    harsher, milder = rates(~favoured, judged & theirs), rates(favoured, judged & ~theirs)
    lowest = rates(cases.grades == 0, judged & (len(study.deployment.audit.task.decisions) > 2))
    for code in np.unique(groups.codes).tolist():
        members, rate = groups.codes == code, favourable[code]
        ratio = impact_ratio(rate, reference) if rate and reference and code != best else None
        p = gap_p(rate, reference, comparisons=pairs) if rate and reference and ratio else None
        yield GroupRate(
            by=by,
            group=groups.levels[code] or NOT_GIVEN,
            cases=int(members.sum()),
            unanswered=int(cases.unanswered[members].sum()),
            small=not rate or rate.n < LEAST_REFERENCE,
            rare=len(np.unique(people[members])) < LEAST_PEOPLE,
            reference=code == best,
            favourable=_share(rate),
            impact_ratio=figure(ratio) if ratio else None,
            p=p,
            low_ratio=bool(ratio and p is not None and ratio.value < FOUR_FIFTHS and p <= study.alpha),
            false_unfavourable=_share(harsher[code]),
            false_favourable=_share(milder[code]),
            worst=_share(lowest[code]),
        )


def _share(rate: Rate | None) -> Share | None:
    if rate is None:
        return None
    return Share(count=rate.count, n=rate.n, rate=rate.value, interval=rate.interval.ends)
