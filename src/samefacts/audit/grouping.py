"""Dividing cases into the audit's `groups`. Rare and unknown groups are kept."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from samefacts.audit.cues import NOT_GIVEN, read_categories, read_cue
from samefacts.audit.schema.audit import Audit
from samefacts.audit.schema.lens import Group
from samefacts.audit.schema.section import refuse_repeats
from samefacts.errors import Problem
from samefacts.stats.arrays import Floats, Rows
from samefacts.stats.encoding import Categories, renumber

MOST_GROUPS = 1_000
_MOST_UNBANDED = 12


@dataclass(frozen=True, eq=False)
class Division:
    """Each row's group. A level has a value for each column, which is None where the cell is empty."""

    codes: Rows
    levels: list[tuple[str | None, ...]]

    @property
    def labelled(self) -> Categories:
        """The same groups, each under one label such as "female × under 40"."""
        return Categories(
            self.codes, [" × ".join(part or NOT_GIVEN for part in each) for each in self.levels]
        )


def declared_divisions(audit: Audit, table: pl.DataFrame) -> dict[tuple[str, ...], Division]:
    """Return how each of the audit's `groups` divides a table, by the group's columns."""
    categorical = audit.lens.categorical if audit.lens else ()
    return {group.columns: divide_by(group, table, categorical=categorical) for group in audit.groups}


def named_groupings(audit: Audit, table: pl.DataFrame) -> dict[str, Categories]:
    """Return `declared_divisions` with a single name for each, and a single label for each level."""
    return {" × ".join(names): each.labelled for names, each in declared_divisions(audit, table).items()}


def divide_by(group: Group, table: pl.DataFrame, *, categorical: tuple[str, ...] = ()) -> Division:
    """Return each row's group. A number with many values and no bands is cut at its quartiles."""
    parts = [
        _divide_column(table[name], part.bands, categorical=name in categorical)
        for part, name in zip(group.parts, group.columns, strict=True)
    ]
    return intersect(parts, table.height)


def intersect(parts: Sequence[Categories], size: int) -> Division:
    """Return the combinations of levels that some row has."""
    codes, levels = np.zeros(size, dtype=np.intp), list[tuple[str | None, ...]]([()])
    for part in parts:
        width = len(part.levels)
        held, codes = renumber(codes * width + part.codes)
        levels = [(*levels[code // width], part.levels[code % width]) for code in held.tolist()]
    return Division(codes, levels)


def group_problems(audit: Audit, table: pl.DataFrame) -> list[Problem]:
    return list(_column_problems(audit, table)) or list(oversized(named_groupings(audit, table)))


def oversized(groupings: Mapping[str, Categories]) -> Iterator[Problem]:
    for name, groups in groupings.items():
        if (count := len(groups.levels)) > MOST_GROUPS:
            yield Problem(f"{name!r} makes {count:,} groups, over the limit of {MOST_GROUPS:,}.", ("groups",))


def _column_problems(audit: Audit, table: pl.DataFrame) -> Iterator[Problem]:
    for index, group in enumerate(audit.groups):
        for part, name in zip(group.parts, group.columns, strict=True):
            if part.bands and not table[name].dtype.is_numeric():
                yield Problem(f"{name!r} does not hold numbers, so it has no bands.", ("groups", index))
    try:
        refuse_repeats((group.name for group in audit.groups), "group")
    except ValueError as error:
        yield Problem(str(error), ("groups",))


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
