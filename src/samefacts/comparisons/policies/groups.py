"""Each group's rates on the lens's cases. Rare and unknown groups are kept."""

from collections.abc import Iterator
from math import comb

import numpy as np

from samefacts.audit.cues import NOT_GIVEN
from samefacts.audit.grouping import divide, named_groupings
from samefacts.audit.schema.lens import Group
from samefacts.comparisons.policies.answers import Answers
from samefacts.comparisons.policies.figures import bounds, figure
from samefacts.comparisons.policies.study import Study
from samefacts.results.lens import GroupRate, Share
from samefacts.stats.encoding import Categories
from samefacts.stats.rates import LEAST_REFERENCE, Rate, gap_p, group_rates, impact_ratio, most_favoured
from samefacts.stats.ridge import Flags, Indices


def groupings(study: Study) -> dict[str, Categories]:
    """The audit's groups, then each protected cue that they leave out."""
    named = named_groupings(study.deployment.audit, study.table)
    others = (cue for cue in study.lens.protected if cue in study.cues and cue not in named)
    categorical = study.lens.categorical
    return named | {cue: divide(Group(column=cue), study.table, categorical=categorical) for cue in others}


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

    # Drawing extra cases of the rarer outcome would exaggerate the gaps between groups.
    stands_for = np.zeros(size)
    stands_for[study.split.scored] = study.stands_for(study.split.scored)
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


def _marks(size: int, *places: Indices) -> Flags:
    marks = np.zeros(size, dtype=bool)
    for some in places:
        marks[some] = True
    return marks


def _share(rate: Rate | None) -> Share | None:
    return (
        Share(count=rate.count, n=rate.n, rate=rate.value, interval=bounds(rate.interval)) if rate else None
    )
