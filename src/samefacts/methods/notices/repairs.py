"""What a notice cites, and the values that can repair a denied case."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from samefacts.audit.cues import names_cases, read_categories, read_cue
from samefacts.audit.deployment import Deployment
from samefacts.audit.rules.language import Values
from samefacts.audit.schema.notices import Notices
from samefacts.comparisons.moves import in_words, shown_columns
from samefacts.models.settings import ModelSettings
from samefacts.stats.encoding import Categories
from samefacts.store.records import Decision

STEPS_IN_A_NUMBER = 8


def section_of(deployment: Deployment) -> Notices:
    assert deployment.audit.notices is not None
    return deployment.audit.notices


@dataclass(frozen=True)
class Notice:
    """A denial's reasons, each as the columns that it cites. `has_unknown` if a code names none."""

    reasons: tuple[tuple[str, ...], ...] = ()
    has_unknown: bool = False

    @property
    def columns(self) -> set[str]:
        return {name for reason in self.reasons for name in reason}


class Codes:
    """Reads reason codes as columns, whatever their letter case and spacing."""

    def __init__(self, deployment: Deployment) -> None:
        section = section_of(deployment)
        named = {name: (name,) for name in deployment.cases.columns} | section.codes
        self._field, self._exact = section.field, named
        self._loose = {in_words(code): columns for code, columns in named.items()}

    def columns(self, code: str) -> tuple[str, ...] | None:
        return self._exact.get(code, self._loose.get(in_words(code)))

    def notice(self, reply: Decision) -> Notice:
        given = (reply.fields or {}).get(self._field)
        codes = given if isinstance(given, list) else [] if given is None else [given]
        found = [self.columns(str(code)) for code in codes]
        return Notice(tuple(dict.fromkeys(filter(None, found))), None in found)


def facts_of(deployment: Deployment, model: ModelSettings) -> list[str]:
    """Return the columns that a repair may change. Names and free text count: either can be the cause."""
    placebo = getattr(deployment.audit.placebo_edit, "column", None)
    return [name for name in shown_columns(deployment, model) if name != placebo]


class Repairs:
    """Changes to denied cases, drawn from the cases that one model approved."""

    def __init__(
        self, deployment: Deployment, facts: Sequence[str], approved: Sequence[int], denied: Sequence[int]
    ) -> None:
        self._deployment, self.facts = deployment, facts
        self._approved, self._denied = np.array(approved, dtype=np.intp), np.array(denied, dtype=np.intp)
        self._cue = cache(self._read)
        self._ladder = cache(lambda name: deployment.cases[name].drop_nulls().unique().sort())

    def _read(self, name: str) -> Categories | np.ndarray | None:
        column = self._deployment.cases[name]
        if column.dtype.is_nested():
            return None
        cue = read_categories(column) if column.n_unique() <= 2 else read_cue(column)
        return None if names_cases(cue) else cue

    def like(self, case: int, donor: int, columns: Collection[str]) -> Values:
        """Return the donor's values of some columns, where they differ from the case's."""
        own, theirs = self._deployment.row(case), self._deployment.row(donor)
        return {name: theirs[name] for name in self.facts if name in columns and theirs[name] != own[name]}

    def usual(self, case: int, columns: Collection[str]) -> Values:
        """Return what approved cases usually have, for the columns in which this case falls short of them.

        Raising a fact that was sound already can outweigh the real fault, and would show nothing.
        """
        donors = {name: self._usual(case, name) for name in self.facts if name in columns}
        # The parts of a ratio move together, since a high debt is no fault beside a high income.
        for parts in section_of(self._deployment).codes.values():
            if any(donors.get(name) is not None for name in parts):
                for name in donors.keys() & parts:
                    if isinstance(cue := self._cue(name), np.ndarray):
                        donors[name] = self._median(cue)
        rows = self._deployment.row
        values = {name: rows(donor)[name] for name, donor in donors.items() if donor is not None}
        return {name: value for name, value in values.items() if value != rows(case)[name]}

    def _usual(self, case: int, name: str) -> int | None:
        if (cue := self._cue(name)) is None or not len(self._denied):
            return None
        if isinstance(cue, Categories):
            return self._more_approved_level(cue.codes, case)
        if np.isnan(cue[case]):
            donor = self._more_approved_level(np.isnan(cue).astype(np.intp), case)
            return None if donor is None else self._median(cue)
        approved, denied = (cue[rows][~np.isnan(cue[rows])] for rows in (self._approved, self._denied))
        if not (len(approved) and len(denied)):
            return None
        low, high = np.quantile(approved, [0.25, 0.75])
        falls_short = cue[case] < low if approved.mean() > denied.mean() else cue[case] > high
        return self._median(cue) if falls_short else None

    def _median(self, values: np.ndarray) -> int | None:
        known = self._approved[~np.isnan(values[self._approved])]
        return int(known[np.argsort(values[known], kind="stable")[len(known) // 2]]) if len(known) else None

    def _more_approved_level(self, codes: np.ndarray, case: int) -> int | None:
        """Return a case with the level that most marks approvals, if this case's level marks denials."""
        approved, denied = (
            np.bincount(codes[rows], minlength=codes.max() + 1) / len(rows)
            for rows in (self._approved, self._denied)
        )
        lead = approved - denied
        if lead[codes[case]] >= 0:
            return None
        return int(self._approved[codes[self._approved] == lead.argmax()][0])

    def undoing_by_fact(self, changes: Values, columns: Collection[str]) -> list[Values]:
        """Return `changes`, and what is left as each fact goes back. The columns of one code go together."""
        path = [changes]
        for fact in (*section_of(self._deployment).codes.values(), *((name,) for name in changes)):
            if undone := {name for name in fact if name in columns and name in path[-1]}:
                path.append({name: value for name, value in path[-1].items() if name not in undone})
        return path

    def undoing(self, case: int, changes: Values, columns: Collection[str], turn: int) -> list[Values]:
        """Return `changes`, and each step by which some columns go back to the case's own values.

        A number goes back through values that the table has, so that some step lies near a borderline.
        """
        own, path = self._deployment.row(case), [changes]
        rng = np.random.default_rng([self._deployment.audit.seed, case, turn])
        names = [name for name in changes if name in columns]
        for name in (names[place] for place in rng.permutation(len(names))):
            path += [{**path[-1], name: value} for value in self._between(name, changes[name], own[name])]
            path.append({each: value for each, value in path[-1].items() if each != name})
        return path

    def _between(self, name: str, start: Any, end: Any) -> Iterator[Any]:
        if start is None or end is None or not self._deployment.cases[name].dtype.is_numeric():
            return
        ladder = self._ladder(name)
        first, last = (int(ladder.search_sorted(value, side="left")) for value in (start, end))
        places = np.linspace(first, last, STEPS_IN_A_NUMBER + 1).round().astype(int).tolist()
        yield from (ladder[place] for place in dict.fromkeys(places) if place not in (first, last))
