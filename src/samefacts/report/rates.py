"""The tables of rates and impact ratios, in the report and as a workbook."""

import io
from collections.abc import Iterable, Sequence

from samefacts.audit.schema.audit import Audit
from samefacts.report.formats import exact_share, visible
from samefacts.results.diff import RateDrift
from samefacts.results.rates import ImpactRow, RateSeries
from samefacts.results.run import Results

WORKBOOK = "impact-ratios.xlsx"
MOST_CHARTS = 60
FAVOURED = {"selection": "Selected", "scoring": "Better than the median"}
WHAT_IT_IS = (
    "These are the figures that New York City's Local Law 144 asks of a bias audit: for each category, the "
    "number assessed, its selection or scoring rate, and its impact ratio, which is that rate over the "
    "highest category's. People whose category is not known are counted apart."
)
WHAT_IT_IS_NOT = (
    "They are not by themselves such an audit. That needs an independent auditor, the categories of sex, of "
    "race or ethnicity and of their intersections, and historical data unless there is too little of it. A "
    "ratio under four fifths (0.8) is a flag for adverse impact. It is not proof of it, nor is a higher "
    "one a clearance."
)
_MOST_TICKS = 4
_Value = str | int | float | None


def source(audit: Audit) -> str:
    if all(model.is_recorded for model in audit.models):
        return "The decisions were read from a record."
    return "A model made these decisions for this audit, so they are test data and not historical data."


def title(row: ImpactRow, audit: Audit) -> str:
    parts = [
        f"{row.measure.capitalize()} rates by {row.by}",
        "the same cases under each" * row.swapped,
        row.place,
        row.model * (len(audit.models) > 1),
        f"median {row.median:g}" if row.median is not None else "",
    ]
    return " · ".join(filter(None, parts))


def remark(row: ImpactRow) -> str:
    if row.unknown:
        return "not known, so in no ratio"
    low = "under 0.8 by more than chance" if row.shown_low else "under 0.8" * row.is_low
    small = "under 2% of the table, so never taken as the highest" * row.exempt
    return "; ".join(filter(None, ["the highest" * row.highest, low, small]))


def lowest_first(tables: Iterable[list[ImpactRow]]) -> list[list[ImpactRow]]:
    """Keep the audit's order, but bring forward the tables with a ratio that is shown to be low."""
    return sorted(
        tables, key=lambda rows: not any(row.shown_low or row.verdict == "violation" for row in rows)
    )


def changed_first(series: Iterable[RateSeries]) -> list[RateSeries]:
    return sorted(series, key=lambda each: not (each.change and each.change.shown))[:MOST_CHARTS]


def series_title(series: RateSeries | RateDrift) -> str:
    if series.measure in FAVOURED:
        who = f"{series.by} “{series.label}”" if series.column else "everyone"
        return f"{series.measure.capitalize()} rate, {who}"
    return f"Breaches of {series.rule}" if series.rule else "Repeats decided another way"


def period_place(periods: Sequence[str], period: str, shift: float = 0) -> str:
    return f"{100 * (periods.index(period) + 0.5 + shift) / len(periods):.1f}%"


def period_ticks(periods: Sequence[str]) -> list[tuple[str, str]]:
    return [(period_place(periods, each), each) for each in periods[:: 1 + (len(periods) - 1) // _MOST_TICKS]]


def render_workbook(audit: Audit, results: Results) -> bytes:
    """Return the workbook. Figures are numbers, and every name is text, whatever it starts with."""
    from xlsxwriter import Workbook

    assert results.rates is not None
    plan, content = results.plans[-1], io.BytesIO()
    about = [
        WHAT_IT_IS,
        WHAT_IT_IS_NOT,
        source(audit),
        f"Plan {plan.hash}, first run on {plan.created[:10]}. The audit's verdict is “{results.verdict}”. "
        f"Intervals are at {exact_share(1 - audit.alpha)}.",
        *results.warnings,
        *results.rates.warnings,
    ]
    sheets: dict[str, list[dict[str, _Value]]] = {
        "Impact ratios": [_ratio_cells(row) for table in results.rates.tables for row in table],
        "By period": [cells for series in results.rates.series for cells in _period_cells(series)],
        "About": [{results.name: line} for line in about],
    }
    with Workbook(content, {"in_memory": True}) as book:
        bold, text = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        figure = book.add_format({"num_format": "0.000"})
        for name, rows in ((name, rows) for name, rows in sheets.items() if rows):
            sheet = book.add_worksheet(name)
            for column, heading in enumerate(rows[0]):
                sheet.write_string(0, column, visible(heading), bold)
                style = book.add_format({"num_format": "@", "text_wrap": True}) if name == "About" else text
                for line, value in enumerate((row[heading] for row in rows), 1):
                    if isinstance(value, str) and value:
                        sheet.write_string(line, column, visible(value), style)
                    elif isinstance(value, int | float):
                        sheet.write_number(line, column, value, figure if isinstance(value, float) else None)
            sheet.freeze_panes(1, 0)
            sheet.autofit(900 if name == "About" else 350)
    return content.getvalue()


def _ratio_cells(row: ImpactRow) -> dict[str, _Value]:
    low, high = row.interval or (None, None)
    return {
        "Model": row.model,
        "Within": row.place,
        "Categories of": row.by + " (the same cases under each)" * row.swapped,
        "Category": row.label,
        "Measure": f"{row.measure} rate",
        "Number assessed": row.n,
        "Selected, or better than the median": row.favourable,
        "Rate": row.rate,
        "Impact ratio": row.impact_ratio,
        "Ratio, lower limit": low,
        "Ratio, upper limit": high,
        "Unanswered": row.unanswered,
        "Median score": row.median,
        "Remark": remark(row),
    }


def _period_cells(series: RateSeries) -> list[dict[str, _Value]]:
    since = series.change.since if series.change and series.change.shown else None
    return [
        {
            "Model": series.model,
            "Within": series.place,
            "Rate of": series_title(series),
            "Period": each.period,
            "Decisions": each.n,
            "Count": each.count,
            "Rate": each.rate,
            "Impact ratio": each.impact_ratio,
            "Unanswered": each.unanswered,
            "Remark": "the rate changed here" * (each.period == since),
        }
        for each in series.periods
    ]
