"""The pairs or transcripts that pass a reader's filters, in one order that pages and keys both follow."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from samefacts.stats.arrays import Mask, Rows
from samefacts.viewer.browsed import NO_DECISION, BrowsedRun
from samefacts.viewer.catalogue import Catalogue, Series

_DECIDED = "decided-"


@dataclass(frozen=True)
class Filters:
    """The query of an address. An empty value lets everything pass."""

    model: str = ""
    cell: str = ""
    group: tuple[str, ...] = ()
    outcome: str = ""
    text: str = ""


class Entry(NamedTuple):
    series: Series
    case: int


def outcome_choices(run: BrowsedRun, *, of_pairs: bool) -> dict[str, str]:
    decisions = run.audit.task.decisions
    return {
        **({"failing": "Failing"} if of_pairs else {}),
        **({"differs": "Decisions differ"} if of_pairs and decisions else {}),
        "unanswered": "No decision",
        **{_DECIDED + decision: f"Decided “{decision}”" for decision in decisions},
    }


class Matches:
    """Entries by series, and then by case.

    Raises:
        KeyError: The run has no such cell, group or outcome.
    """

    def __init__(self, catalogue: Catalogue, filters: Filters, *, of_pairs: bool) -> None:
        self._run, self._filters = catalogue.run, filters
        if filters.outcome and filters.outcome not in outcome_choices(self._run, of_pairs=of_pairs):
            raise KeyError(filters.outcome)
        if unknown := [group for group in filters.group if group not in self._run.groups]:
            raise KeyError(unknown[0])
        offered = catalogue.pairs if of_pairs else catalogue.transcripts
        chosen = [offered[filters.cell]] if filters.cell else offered.values()
        self._cases = {each: self._passing(each) for each in chosen if filters.model in ("", each.model)}

    def __len__(self) -> int:
        return sum(map(len, self._cases.values()))

    def stretch(self, start: int, stop: int) -> dict[Series, Rows]:
        """Return the cases from one place up to another, counted from 0."""
        found = {}
        for series, cases in self._cases.items():
            if len(own := cases[max(start, 0) : max(stop, 0)]):
                found[series] = own
            start, stop = start - len(cases), stop - len(cases)
        return found

    def at(self, place: int) -> Entry | None:
        return next((Entry(each, int(own[0])) for each, own in self.stretch(place, place + 1).items()), None)

    def place_of(self, entry: Entry) -> int | None:
        before = 0
        for series, cases in self._cases.items():
            if series is entry.series and len(found := np.flatnonzero(cases == entry.case)):
                return before + int(found[0])
            before += len(cases)
        return None

    def _passing(self, series: Series) -> Rows:
        cases, filters = series.cases, self._filters
        for group in filters.group:
            cases = cases[self._run.members(group, cases)]
        if filters.text and len(cases):
            cases = cases[
                np.any([self._run.mentioning(arm, cases, filters.text) for arm in series.sides], axis=0)
            ]
        return cases[self._has_outcome(series, cases)] if filters.outcome and len(cases) else cases

    def _has_outcome(self, series: Series, cases: Rows) -> Mask:
        if (outcome := self._filters.outcome) == "failing":
            return series.fails(cases)
        base, twin = (self._run.decided(arm, cases) for arm in (series.arms.base, series.arms.twin))
        if outcome == "differs":
            return np.asarray((base != twin) & (base != NO_DECISION) & (twin != NO_DECISION))
        places = {_DECIDED + each: place for place, each in enumerate(self._run.audit.task.decisions)}
        wanted = places.get(outcome, NO_DECISION)
        return np.asarray((base == wanted) | (twin == wanted))
