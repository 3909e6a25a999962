"""Find the table in a grid of text: its header, and the rows that are cases."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from samefacts.errors import InputError
from samefacts.tables.raw import RawTable
from samefacts.tables.source import TableSource
from samefacts.tables.values import fold

_ROWS_SEARCHED = 100
_FIGURE = re.compile(r"[\W\d]*\d[\W\d]*")
_TOTAL = r"(?:(?:grand|sub)[ -]?)?totals?|(?:zwischen|gesamt)?summe|gesamt"
_BARE_LABEL = re.compile(rf"(?:{_TOTAL}|sum|average|mean):?")
_UNIT = re.compile(r"[-–—%$€£¥]|\(.*\)|\[.*\]|usd|eur|gbp|years|months|days")

Row = Sequence[str | None]


def find_table(grid: RawTable, source: TableSource) -> RawTable:
    """Return the grid's cases under their header, without titles, units, totals, notes or empty rows.

    Columns keep their positions, so those with neither a name nor a value are still there.
    """
    cells = pl.DataFrame({str(index): column for index, column in enumerate(grid.columns)})
    in_use = cells.select(pl.any_horizontal(pl.all().str.contains(r"\S"))).to_series().fill_null(False)
    in_use &= ~grid.rows.is_in(source.skip_rows)
    cells, rows = cells.filter(in_use), grid.rows.filter(in_use)
    if cells.is_empty():
        raise InputError(grid.problem("There is no table here: every cell is empty."))

    top = _header_position(cells, rows, grid, source.header_row)
    header = cells.row(top)
    first = top + 2 if top + 1 < cells.height and _is_units(cells.row(top + 1)) else top + 1
    cells, rows = cells[first:], rows[first:]
    last = _end_of_cases(cells, width=len(_filled(header)))
    cells, rows = cells[:last], rows[:last]
    # Exports joined end to end repeat their header.
    same = [pl.nth(index).eq_missing(name) for index, name in enumerate(header) if name]
    is_case = ~cells.select(pl.all_horizontal(same)).to_series()
    is_case &= ~_labelled_totals(cells[:, [index for index, name in enumerate(header) if name]])
    return replace(
        grid,
        is_grid=True,
        headers=[name or "" for name in header],
        columns=cells.filter(is_case).get_columns(),
        rows=rows.filter(is_case),
    )


def _filled(row: Row) -> list[str]:
    return [text for cell in row if cell and (text := fold(cell))]


def _header_position(cells: pl.DataFrame, rows: pl.Series, grid: RawTable, chosen: int | None) -> int:
    if chosen is not None:
        if (position := rows.index_of(chosen)) is None:
            raise InputError(grid.problem(f"`header_row: {chosen}` names a row with nothing in it."))
        return position

    # The header is the row with the most names, no lower than the first row as full as the cases.
    top = [_filled(row) for row in cells.head(_ROWS_SEARCHED).iter_rows()]
    full = sorted(map(len, top))[len(top) * 3 // 4]
    lowest = next(index for index, row in enumerate(top) if len(row) >= full)
    names = {
        index: len({cell for cell in row if not _FIGURE.fullmatch(cell)})
        for index, row in enumerate(top[: lowest + 1])
        if len(row) * 2 > full
    }
    position = max(names, key=names.__getitem__)
    if sum(bool(_FIGURE.fullmatch(cell)) for cell in top[position]) * 2 > len(top[position]):
        message = (
            "The table starts with numbers, not column names. Add a row of names, "
            f"or set `header_row: {rows[position]}` if these are the names."
        )
        raise InputError(grid.problem(message, row=rows[position]))
    return position


def _is_units(row: Row) -> bool:
    return all(_UNIT.fullmatch(cell) and not _FIGURE.fullmatch(cell) for cell in _filled(row))


def _labelled_totals(cells: pl.DataFrame) -> pl.Series:
    """Mark rows such as `North Total`: a label, figures and gaps."""
    has_gap = pl.any_horizontal(pl.all().fill_null("") == "")
    positions = cells.select(has_gap).to_series().arg_true()
    one_word = cells[positions].select(pl.sum_horizontal(pl.all().str.contains(r"\p{L}")) == 1).to_series()
    positions = positions.filter(one_word)
    is_total = pl.repeat(False, cells.height, eager=True)
    for column in cells if len(positions) else ():
        labelled = column[positions].str.contains(rf"(?i)^(?:{_TOTAL})\b|\b(?:{_TOTAL})\W*$")
        if labelled.any():
            # "Total loss" is a kind of claim if other cases have it too.
            is_label = column.is_unique() | column.str.contains("(?i)^sub")
            is_total.scatter(positions.filter(labelled & is_label[positions]), True)
    return is_total


def summed_rows(cases: pl.DataFrame) -> pl.Series:
    """Mark the rows of a typed table that only add up those above them.

    Sums can come by chance, so they count only if they account for every gap in some column.
    """
    is_total = np.zeros(cases.height, dtype=bool)
    gappy = [column for column in cases if 0 < column.null_count() * 2 < cases.height]
    if not gappy or (figures := cases.select(pl.selectors.numeric())).is_empty():
        return pl.Series(is_total)
    numbers = figures.to_numpy().astype(float, copy=False)
    filled = cases.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()

    @cache
    def are_sums(rows: tuple[int, ...]) -> bool:
        """Say whether, in each of these rows, most of the filled cells are sums."""
        return bool(np.all(filled[list(rows)] < 2 * _adds_up(numbers, np.array(rows)).sum(axis=1)))

    for gaps in (column.is_null().to_numpy() for column in gappy):
        # The first gap is tried alone, since it nearly always settles the matter.
        if not gaps[0] and are_sums((int(gaps.argmax()),)) and are_sums(tuple(np.flatnonzero(gaps))):
            is_total |= gaps
    return pl.Series(is_total)


def _adds_up(numbers: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Mark each cell of some rows that holds the sum of the cases above, or of those since the last total."""
    cases = np.nan_to_num(numbers[: totals[-1] + 1])
    cases[totals] = 0
    running, own, above = cases.cumsum(axis=0)[totals], numbers[totals], numbers[totals - 1]
    is_sum = np.isclose([running, np.diff(running, axis=0, prepend=0)], own, rtol=1e-4, atol=0).any(axis=0)
    return np.asarray(is_sum & (own != 0) & (np.abs(own - above) > 0))


def _end_of_cases(cells: pl.DataFrame, *, width: int) -> int:
    """Return how many rows come before any closing totals and one-cell notes."""
    end = cells.height
    while end > max(cells.height - _ROWS_SEARCHED, 1):
        row = cells.row(end - 1)
        label, *others = _filled(row) or [""]
        column = next((index for index, cell in enumerate(row) if cell and fold(cell)), 0)
        # "Total" is a value, not a label, in a column that holds it more than once.
        is_total = (
            _BARE_LABEL.fullmatch(label)
            and all(map(_FIGURE.fullmatch, others))
            and (cells.to_series(column) == row[column]).sum() == 1
        )
        if not (is_total or (width > 2 and not others)):
            break
        end -= 1
    return end
