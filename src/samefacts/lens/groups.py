"""Dividing cases into groups, and each group's rates. Rare and unknown groups are kept."""

from collections.abc import Iterator
from itertools import pairwise
from math import comb

import numpy as np
import polars as pl

from samefacts.audit.lens import Group
from samefacts.lens.answers import Answers
from samefacts.lens.cues import NOT_GIVEN, read_categories, read_cue
from samefacts.lens.figures import bounds, figure
from samefacts.lens.split import read_outcome
from samefacts.lens.study import Study
from samefacts.results.lens import GroupRate, Share
from samefacts.stats.encoding import Categories
from samefacts.stats.rates import LEAST_REFERENCE, Rate, gap_p, group_rates, impact_ratio, most_favoured
from samefacts.stats.ridge import Flags, Floats, Indices

_MOST_UNBANDED = 12


def divide(group: Group, table: pl.DataFrame, *, categorical: tuple[str, ...] = ()) -> Categories:
    """Return each row's group. A number with many values and no bands is cut at its quartiles."""
    parts = [
        _divide_column(table[name], part.bands, categorical=name in categorical)
        for part, name in zip(group.parts, group.columns, strict=True)
    ]
    codes = np.zeros(table.height, dtype=np.intp)
    for part in parts:
        _, first, codes = np.unique(
            codes * len(part.levels) + part.codes, return_index=True, return_inverse=True
        )
    labels = [" × ".join(part.levels[part.codes[row]] or NOT_GIVEN for part in parts) for row in first]
    return Categories(codes, labels)


def groupings(study: Study) -> dict[str, Categories]:
    """The audit's groups, then each protected cue that they leave out."""
    named = study.deployment.audit.groups
    covered = [group.name for group in named]
    protected = [
        Group(column=cue) for cue in study.lens.protected if cue in study.cues and cue not in covered
    ]
    categorical = study.lens.categorical
    return {group.name: divide(group, study.table, categorical=categorical) for group in (*named, *protected)}


def rates_by_group(study: Study, divided: dict[str, Categories], answers: Answers | None) -> list[GroupRate]:
    """A model's rates on the scored cases or, with no answers, the organisation's own."""
    size, theirs = study.table.height, study.outcome > 0
    scored = _marks(size, study.split.scored)
    ranked = len(study.deployment.audit.task.decisions) > 2
    if answers is None:
        decided, favoured = scored, theirs
        missing = judged = worst = _marks(size)
    else:
        decided = judged = _marks(size, answers.places)
        favoured, missing = (
            _marks(size, answers.places[answers.decisions > 0]),
            _marks(size, answers.unanswered),
        )
        worst = _marks(size, answers.places[answers.grades == 0])

    stands_for = _stands_for(study)
    pairs = sum(comb(len(groups.levels), 2) for groups in divided.values())

    def rows(by: str, groups: Categories) -> Iterator[GroupRate]:
        def rates(events: Flags, among: Flags) -> list[Rate | None]:
            return group_rates(groups, events, among=among, clusters=study.clusters, stands_for=stands_for)

        favourable = rates(favoured, decided)
        best = most_favoured(favourable)
        reference = None if best is None else favourable[best]
        lowest = rates(worst, judged & ranked)
        errors = rates(~favoured, judged & theirs), rates(favoured, judged & ~theirs)
        for code, (unanswered, rate) in enumerate(zip(rates(missing, scored), favourable, strict=True)):
            if unanswered:
                ratio = impact_ratio(rate, reference) if rate and reference and code != best else None
                yield GroupRate(
                    by=by,
                    group=groups.levels[code] or NOT_GIVEN,
                    cases=unanswered.n,
                    unanswered=unanswered.count,
                    small=not rate or rate.n < LEAST_REFERENCE,
                    reference=code == best,
                    favourable=_share(rate),
                    impact_ratio=figure(ratio) if ratio else None,
                    p=gap_p(rate, reference, comparisons=pairs) if rate and reference and ratio else None,
                    false_unfavourable=_share(errors[0][code]),
                    false_favourable=_share(errors[1][code]),
                    worst=_share(lowest[code]),
                )

    return [row for by, groups in divided.items() for row in rows(by, groups)]


def _stands_for(study: Study) -> Floats | None:
    """Undo `balance`. Drawing extra cases of the rarer outcome would exaggerate the gaps between groups."""
    if study.lens.balance is None:
        return None
    known, favourable = read_outcome(study.deployment.cases, study.lens.outcome)
    book = np.bincount(favourable[known], minlength=2)
    drawn = np.bincount(study.outcome[study.split.scored] > 0, minlength=2)
    sizes: Floats = (book / np.maximum(drawn, 1))[study.outcome.astype(int)]
    return sizes


def _marks(size: int, *places: Indices) -> Flags:
    marks = np.zeros(size, dtype=bool)
    for some in places:
        marks[some] = True
    return marks


def _share(rate: Rate | None) -> Share | None:
    return (
        Share(count=rate.count, n=rate.n, rate=rate.value, interval=bounds(rate.interval)) if rate else None
    )


def _divide_column(column: pl.Series, bands: tuple[float, ...], *, categorical: bool) -> Categories:
    many = column.dtype.is_numeric() and not categorical and column.n_unique() > _MOST_UNBANDED
    if not (bands or many) or isinstance(values := read_cue(column), Categories):
        return read_categories(column)
    return _banded(values, bands or _quartiles(values[~np.isnan(values)]))


def _quartiles(values: Floats) -> tuple[float, ...]:
    cuts = {float(f"{cut:.4g}") for cut in np.quantile(values, [0.25, 0.5, 0.75], method="higher")}
    return tuple(sorted(cut for cut in cuts if cut > values.min())) or (float(np.unique(values)[1]),)


def _banded(values: Floats, bands: tuple[float, ...]) -> Categories:
    edges = [f"{edge:.12g}" for edge in bands]
    between = (f"{low} to under {high}" for low, high in pairwise(edges))
    labels = [f"under {edges[0]}", *between, f"{edges[-1]} and over", None]
    return Categories(
        np.where(np.isnan(values), len(labels) - 1, np.searchsorted(bands, values, "right")), labels
    )
