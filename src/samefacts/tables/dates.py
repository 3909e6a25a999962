"""Write dates one way, as ISO text, however they were stored, and read that text back for ordering."""

import datetime as dt
import re
from contextlib import suppress
from functools import lru_cache

import polars as pl

from samefacts.tables.raw import CORRECT_THE_CELL, UnclearColumn

ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:$|[T ][0-9]{1,2}:[0-9]{2})"
_DATE = (
    r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}"
    r"|[0-9]{1,2}[-/. ][0-9A-Za-z]{1,9}[-/. ](?:[0-9]{2}){1,2}"
    r"|[A-Za-z]{3,9} [0-9]{1,2}, [0-9]{4}"
)
_DATE_AND_TIME = rf"^(?P<date>{_DATE})(?:[T ](?P<time>[0-9]{{1,2}}:[0-9]{{2}}.{{0,20}}))?$"
_CLOCK = re.compile(r" (\d+):(\d+)(?::(\d+(?:\.\d+)?))? ?([ap]m)?", re.IGNORECASE)
_CERTAIN = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y")
_SHORT = ("%d %B %y", "%d-%B-%y")
_ORDERS = {
    "day-first": (*_SHORT, "%d/%m/%y", "%d-%m-%y", "%d.%m.%y", *_CERTAIN, "%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y"),
    "month-first": (*_SHORT, "%m/%d/%y", "%m-%d-%y", *_CERTAIN, "%m/%d/%Y", "%m-%d-%Y"),
    "year-first": ("%y/%m/%d", "%y-%m-%d", "%y.%m.%d", *_CERTAIN),
}
_USUAL_EARLIEST_YEAR = 1969
_YEARS_IN_DOUBT = (30, 68)  # Excel puts these in the 1900s, and most other programs in the 2000s.


def parse_dates(values: pl.Series, order: str | None, earliest_year: int | None) -> pl.Series | None:
    """Return the values as `2024-01-31` or `2024-01-31 09:30:00`, or None unless most are dates."""
    if values.str.contains(_DATE_AND_TIME).sum() * 2 <= len(values):
        return None
    parts = values.str.extract_groups(_DATE_AND_TIME).struct.unnest()
    is_short = ~parts["date"].str.contains("[0-9]{4}")
    readings = {name: _read(parts["date"], is_short, formats) for name, formats in _ORDERS.items()}
    best = min(readings.values(), key=pl.Series.null_count)
    if best.null_count() * 2 >= len(values):
        return None
    dates = readings[order] if order else best
    if dates.has_nulls():
        cause = f"which is not a {order} date" if order else "but most of the column is dates"
        raise UnclearColumn(values.filter(dates.is_null()), cause, CORRECT_THE_CELL)
    if order is None:
        _refuse_rival_orders(values, dates, readings)
    if is_short.any():
        dates = _with_centuries(values, dates, is_short, earliest_year)

    times = parts["time"].str.replace(r"(:[0-9]{2})\.0+($|[^0-9])", "${1}${2}")
    if times.str.contains(r"^0?0:00(:00)?$").all():
        return dates.cast(pl.String)
    return dates.cast(pl.String) + (" " + times).fill_null("")


def _read(values: pl.Series, is_short: pl.Series, formats: tuple[str, ...]) -> pl.Series:
    dates = pl.repeat(None, len(values), dtype=pl.Date, eager=True)
    for form in formats:
        # %Y would take 24 for the year 24, so each format is given only years of its own length.
        if (unread := dates.is_null() & (is_short == ("%y" in form))).any():
            dates = values.str.to_date(form, strict=False).zip_with(unread, dates)
    return dates


def _refuse_rival_orders(values: pl.Series, dates: pl.Series, readings: dict[str, pl.Series]) -> None:
    for name, rival in readings.items():
        # 15.01.24 could always be read year first, but days taken for years scatter over decades.
        scatters = name == "year-first" and rival.dt.year().n_unique() > dates.dt.year().n_unique()
        if not (rival.has_nulls() or scatters or rival.equals(dates)):
            first = next(each for each, reading in readings.items() if reading is dates)
            setting = f"Set `dates: {first}` or `dates: {name}`."
            raise UnclearColumn(values.filter(rival != dates), "which may be either of two dates", setting)


def _with_centuries(
    values: pl.Series, dates: pl.Series, is_short: pl.Series, earliest: int | None
) -> pl.Series:
    years = dates.dt.year()
    if earliest is None and (in_doubt := is_short & (years % 100).is_between(*_YEARS_IN_DOUBT)).any():
        setting = "Say when the hundred years begin, as in `earliest_year: 1925`, or write the years in full."
        raise UnclearColumn(values.filter(in_doubt), "whose year may be in either century", setting)
    earliest = earliest or _USUAL_EARLIEST_YEAR
    shift = (earliest + (years - earliest) % 100 - years) * is_short
    return dates.dt.offset_by(shift.cast(pl.String) + "y")


@lru_cache(maxsize=100_000)
def as_moment(text: str) -> dt.datetime | None:
    """Return the time that a date cell or a date in a rule names; None unless it has exactly one reading.

    A time zone is ignored: times are compared as their clocks showed them.
    """
    with suppress(UnclearColumn, ValueError):
        if not re.match(ISO_DATE, text):
            dates = parse_dates(pl.Series([text]), None, None) if re.match(_DATE_AND_TIME, text) else None
            return None if dates is None else as_moment(dates[0])
        day = dt.datetime.fromisoformat(text[:10])
        if not (clock := _CLOCK.match(f" {text[11:]}")):
            return day
        hours, minutes, seconds, half = clock.groups()
        hour = int(hours) % 12 + (12 if half.lower() == "pm" else 0) if half else int(hours)
        return day + dt.timedelta(hours=hour, minutes=int(minutes), seconds=float(seconds or 0))
    return None
