"""Write dates one way, as ISO text, however they were stored."""

import polars as pl

from samefacts.tables.raw import UnclearColumn

_DATE = (
    r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}"
    r"|[0-9]{1,2}[-/. ][0-9A-Za-z]{1,9}[-/. ][0-9]{4}"
    r"|[A-Za-z]{3,9} [0-9]{1,2}, [0-9]{4}"
)
_DATE_AND_TIME = rf"^(?<date>{_DATE})(?:[T ](?<time>[0-9]{{1,2}}:[0-9]{{2}}.{{0,20}}))?$"
_CERTAIN = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y")
_ORDERS = {
    "day-first": ("%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y"),
    "month-first": ("%m/%d/%Y", "%m-%d-%Y"),
}


def parse_dates(values: pl.Series, order: str | None) -> pl.Series | None:
    """Return the values as `2024-01-31` or `2024-01-31 09:30:00`, or None unless all are dates."""
    if not values.str.contains(_DATE_AND_TIME).all():
        return None
    parts = values.str.extract_groups(_DATE_AND_TIME).struct.unnest()
    readings = {name: _read(parts["date"], _CERTAIN + formats) for name, formats in _ORDERS.items()}
    possible = {name: dates for name, dates in readings.items() if not dates.has_nulls()}
    if not possible:
        return None
    dates = readings[order] if order else next(iter(possible.values()))
    if dates.has_nulls():
        cause = f"which is not a {order} date"
        raise UnclearColumn(values.filter(dates.is_null()), cause, "Correct the cell, or change `dates`.")
    differ = readings["day-first"] != readings["month-first"]
    if order is None and len(possible) == 2 and differ.any():
        setting = "Set `dates: day-first` or `dates: month-first`."
        raise UnclearColumn(values.filter(differ), "which may give the day or the month first", setting)

    times = parts["time"].str.replace(r"(:[0-9]{2})\.0+($|[^0-9])", "${1}${2}")
    if times.str.contains(r"^0?0:00(:00)?$").all():
        return dates.cast(pl.String)
    return dates.cast(pl.String) + (" " + times).fill_null("")


def _read(values: pl.Series, formats: tuple[str, ...]) -> pl.Series:
    dates = pl.repeat(None, len(values), dtype=pl.Date, eager=True)
    for form in formats:
        if dates.has_nulls():
            dates = dates.fill_null(values.str.to_date(form, strict=False))
    return dates
