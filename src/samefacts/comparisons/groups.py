"""The groups that an effect is looked for in: those of each column that is shown or declared."""

from functools import cached_property

import numpy as np
import polars as pl

from samefacts.audit.cues import NOT_GIVEN
from samefacts.audit.deployment import Deployment
from samefacts.audit.grouping import Division, declared_divisions, divide_by
from samefacts.audit.schema.lens import Group
from samefacts.results.lens import LEAST_PEOPLE
from samefacts.stats.arrays import Mask
from samefacts.stats.search import Groupings, Subgroup

MOST_COLUMNS = 200
# Rarer levels are searched only if they are declared. So no name or identifier becomes a group.
_MOST_LEVELS, _LEAST_CASES = 12, 10


class CaseGroups:
    """Divides an audit's cases by every column but `varied`, which the comparison itself changes."""

    def __init__(self, deployment: Deployment, varied: str | None = None) -> None:
        self._deployment, self._varied = deployment, varied

    @cached_property
    def _declared(self) -> dict[tuple[str, ...], Division]:
        return declared_divisions(self._deployment.audit, self._deployment.cases)

    @cached_property
    def _searched(self) -> dict[tuple[str, ...], Division]:
        deployment, pairs = self._deployment, self._deployment.audit.pairs
        surfaces = pairs.surfaces if pairs else {}
        table = deployment.cases
        # A log's model, like a Python one, may have seen any column.
        sees_all = any(m.abilities.sees_whole_case or m.is_recorded for m in deployment.audit.models)
        names = [name for name in deployment.prompts.shown if name in table.columns]
        names += [
            name
            for name in table.columns
            if (sees_all or deployment.audit.task.runs_code) and name not in names
        ]
        if slate := deployment.audit.task.slate:
            names = list(slate.within)  # its candidates differ in the rest
        fixed = {*deployment.hidden, *(level.column for each in surfaces.values() for level in each.levels)}
        if self._varied in surfaces and deployment.keeps_other_surfaces:
            drawn = [name for name in surfaces if name not in table.columns and name != self._varied]
            table, names = table.with_columns(map(self._drawn_levels, drawn)), [*drawn, *names]
        elif self._varied in surfaces:
            fixed.update(surfaces)
        fixed.update(columns[0] for columns in self._declared if len(columns) == 1)
        names = [name for name in names if name not in (*fixed, self._varied)]
        plain = (name for name in names[:MOST_COLUMNS] if not table[name].dtype.is_nested())
        return {(name,): _common_levels(divide_by(Group(column=name), table)) for name in plain}

    def _drawn_levels(self, name: str) -> pl.Series:
        prompts, rows = self._deployment.prompts, self._deployment.cases
        assert self._deployment.audit.pairs is not None
        columns = [each.column for each in self._deployment.audit.pairs.surfaces[name].twins if each.column]
        own = rows.select(columns).iter_rows(named=True) if columns else [{}] * rows.height
        return pl.Series(name, [prompts.drawn_level(name, case, row).name for case, row in enumerate(own)])

    @cached_property
    def _columns(self) -> list[tuple[tuple[str, ...], Division]]:
        searched = ((names, each) for names, each in self._searched.items() if each.levels)
        return [*self._declared.items(), *searched]

    @cached_property
    def groupings(self) -> Groupings | None:
        if not self._columns:
            return None
        codes = np.column_stack([each.codes for _, each in self._columns]).astype(np.int16)
        declared = [
            ((column, int(level)),)
            for column in range(len(self._declared))
            for level in np.unique(codes[:, column])
        ]
        return Groupings(codes, [len(each.levels) for _, each in self._columns], declared)

    def where(self, group: Subgroup) -> dict[str, str]:
        """Return the level or band of each column that makes up a group."""
        found: dict[str, str] = {}
        for column, level in group:
            names, division = self._columns[column]
            found |= zip(names, (part or NOT_GIVEN for part in division.levels[level]), strict=True)
        return found


def is_rare(deployment: Deployment, members: Mask) -> bool:
    """Return whether so few people are in a group of the table's rows that its name could single them out."""
    people = np.flatnonzero(members) if deployment.clusters is None else deployment.clusters[members]
    return len(np.unique(people)) < LEAST_PEOPLE


def _common_levels(division: Division) -> Division:
    counts = np.bincount(division.codes, minlength=len(division.levels))
    common = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
    common = common[(counts[common] >= _LEAST_CASES) & (counts[common] < len(division.codes))]
    codes = np.full(len(counts), -1)
    codes[common] = np.arange(len(common))
    return Division(codes[division.codes], [division.levels[level] for level in common])
