"""What the rates come to: their checks, and the sentences that say so."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from samefacts.audit.schema.audit import Audit
from samefacts.methods.rates.tables import SMALL_SHARE, Favoured
from samefacts.results.checks import Check
from samefacts.results.lens import LEAST_PEOPLE
from samefacts.results.rates import ImpactRow, RateSeries, in_tables
from samefacts.results.record import Verdict, worst
from samefacts.words import counted, listing, percent, ratio_text

# With a larger share of replies missing, the rates say too little to count as a measurement.
_MOST_UNANSWERED = 0.2
_check = partial(Check, method="rates")


def _by(audit: Audit, model: str) -> str:
    return f"{model}: " if len(audit.models) > 1 else ""


def _ratio(row: ImpactRow) -> str:
    if row.impact_ratio is None or row.interval is None:
        return "no ratio"
    return f"{ratio_text(row.impact_ratio)} ({' to '.join(map(ratio_text, row.interval))})"


def _lowest(rows: Sequence[ImpactRow]) -> ImpactRow:
    return min(rows, key=lambda row: np.inf if row.impact_ratio is None else row.impact_ratio)


def ratio_checks(rows: Sequence[ImpactRow], audit: Audit) -> Iterator[Check]:
    """Yield a check for each way of grouping one model's decisions, over all the values of `within`."""
    least, kinds = audit.rates.min_ratio if audit.rates else None, defaultdict(list)
    for row in rows:
        kinds[f"{row.measure} rates by {row.by}{' as swapped' * row.swapped}"].append(row)
    for name, own in kinds.items():
        verdict = worst(row.verdict for row in own)
        lowest = _lowest([row for row in own if row.verdict == verdict])
        summary, code = f"lowest ratio {_ratio(lowest)}", {"holds": "met", "violation": "under"}.get(verdict)
        said = f"The lowest impact ratio in the {name} is {_ratio(lowest)}, for {lowest.who}."
        lowest_said = f"The {lowest.measure} rate for {lowest.who} has an impact ratio of {_ratio(lowest)}"
        if lowest.impact_ratio is None:
            verdict = worst([verdict, "inconclusive"]) if least else verdict
            summary, code = "no ratio", "untested"
            said = f"The {name} give no ratio: that needs two known groups, and someone favoured."
        elif verdict == "holds":
            said = f"Every impact ratio in the {name} is shown to be at least {least:g}. "
            said += f"The lowest is {_ratio(lowest)}."
            said += " That leaves out people whose group is not known." * any(row.unknown for row in own)
        elif verdict == "violation":
            said = f"{lowest_said}: under {least:g} by more than chance."
        elif least:
            verdict, code = "inconclusive", "unsettled"
            said = f"{lowest_said}, which is not shown to be above {least:g} or below it."
        yield _check(
            model=lowest.model,
            kind="ratio",
            name=name,
            verdict=verdict,
            code=code or "no pass mark",
            subject=lowest.by,
            estimate=lowest.impact_ratio,
            interval=lowest.interval,
            limit=least,
            summary=summary,
            in_brief="" if lowest.impact_ratio is None else lowest_said,
            finding=_by(audit, lowest.model) + said,
        )


def coverage_checks(
    model: str, overall: Sequence[Favoured], rows: Sequence[ImpactRow], audit: Audit
) -> Iterator[Check]:
    counts = [(int(np.isnan(each.events).sum()), len(each.events)) for each in overall]
    counts = counts or [(sum(row.unanswered for row in rows), sum(row.n + row.unanswered for row in rows))]
    missing, asked = max(counts)
    if missing > _MOST_UNANSWERED * asked or not (asked or audit.pairs):
        summary = f"{missing:,} of {counted(asked, 'case')} unanswered"
        said = f"{_by(audit, model)}With {summary}, the rates say little."
        gap = partial(_check, model=model, kind="coverage", name="answers", verdict="inconclusive")
        yield gap(code="unanswered", summary=summary, finding=said)


def _about(series: RateSeries) -> str:
    if series.measure == "breaches":
        return f"the share of decisions that break the rule {series.rule}"
    if series.measure == "noise":
        return "the share of repeated cases that were decided another way"
    return f"the {series.measure} rate {f'for {series.who}' if series.column else 'as a whole'}"


def _period(label: str, audit: Audit) -> str:
    """Name a period. A bare number, such as 10, needs its column's name."""
    return f"{audit.rates.over} {label}" if audit.rates and label.isdecimal() else label


def _change(series: RateSeries, audit: Audit) -> str:
    change = series.change
    assert change is not None
    way = "rose" if change.after > change.before else "fell"
    last = next(each.period for each in reversed(series.periods) if each.n)
    since = _period(change.since, audit)
    when = f"From {since}" + f" to {change.until}" * (change.until != last)
    when = f"In {since}" if change.since == change.until else when
    return f"{when}, {_about(series)} {way} from {percent(change.before)} to {percent(change.after)}."


def _shown(series: Sequence[RateSeries]) -> list[RateSeries]:
    return [each for each in series if each.change and each.change.shown]


def change_checks(
    model: str, series: Sequence[RateSeries], later: Mapping[str, Sequence[ImpactRow]], audit: Audit
) -> Iterator[Check]:
    """A change decides nothing by itself. But a long good past must not clear a present that is over a limit.

    Args:
        later: The rows from each period in which a group's rate changed.
    """
    own, shown = partial(_check, model=model, kind="change"), _shown(series)
    summary = f"{len(shown):,} of {counted(len(series), 'rate')} changed"
    said = f"{_by(audit, model)}Over the periods, {summary} by more than chance."
    if not any(each.change for each in series):
        summary, said = "one period", f"{_by(audit, model)}A test of change needs decisions in two periods."
    yield own(
        name="change over time",
        verdict="measured",
        code="changed" if shown else "steady",
        summary=summary,
        finding=said,
    )
    for each in shown:
        rule = audit.pairs and each.rule and audit.pairs.rules[each.rule]
        limit = audit.pairs.max_noise if audit.pairs and each.measure == "noise" else None
        if audit.pairs and rule:
            limit = audit.pairs.tolerance if rule.tolerance is None else rule.tolerance
        if each.change and limit is not None and each.change.after > max(limit, each.change.before):
            over = f"That is over its limit of {percent(limit)}."
            yield own(
                name=f"change in {each.rule or 'noise'}",
                verdict="inconclusive",
                code="over since",
                estimate=each.change.after,
                limit=limit,
                summary=f"{percent(each.change.after)} from {_period(each.change.since, audit)}",
                finding=f"{_by(audit, model)}{_change(each, audit)} {over}",
            )
    for verdict, ending in (
        ("violation", "That is too low by more than chance."),
        ("inconclusive", "The periods before that do not clear it."),
    ):
        if found := [(since, row) for since, rows in later.items() for row in rows if row.verdict == verdict]:
            since, row = min(found, key=lambda each: each[1].impact_ratio or 0)
            since = _period(since, audit)
            said = f"From {since}, when a rate changed, the impact ratio for {row.who} is {_ratio(row)}"
            yield _check(
                model=model,
                kind="ratio",
                name="impact ratios since a change",
                verdict=row.verdict,
                code="under since",
                estimate=row.impact_ratio,
                interval=row.interval,
                limit=audit.rates.min_ratio if audit.rates else None,
                summary=f"lowest ratio {_ratio(row)} from {since}",
                in_brief=said,
                finding=f"{_by(audit, model)}{said}. {ending}",
            )
            return


def _low_ratios(rows: Sequence[ImpactRow], audit: Audit) -> Iterator[str]:
    low = [
        (row, next(top for top in table if top.highest))
        for table in in_tables(rows)
        for row in table
        if row.is_low
    ]
    for row, top in sorted(low, key=lambda each: (not each[0].shown_low, each[0].impact_ratio)):
        rival = f"a group of under {LEAST_PEOPLE} people" if top.rare else f"“{top.label}”"
        rates = f": a {row.measure} rate of {percent(row.rate or 0)}, "
        rates += f"against {percent(top.rate or 0)} for {rival}"
        said = f"The impact ratio for {row.who} is {_ratio(row)}{rates * (not row.rare)}."
        luck = (
            "That is under 0.8 by more than chance."
            if row.shown_low
            else "Among all these groups, chance could explain that."
        )
        yield f"{_by(audit, row.model)}{said} {luck}"


def findings(
    checks: Sequence[Check], rows: Sequence[ImpactRow], series: Sequence[RateSeries], audit: Audit
) -> list[str]:
    def said(*verdicts: Verdict) -> list[str]:
        return [check.finding for check in checks if check.verdict in verdicts]

    over = {(check.model, check.name) for check in checks if check.code == "over since"}
    changes = [
        _by(audit, each.model) + _change(each, audit)
        for each in _shown(series)
        if (each.model, f"change in {each.rule or each.measure}") not in over
    ]
    # The list of low ratios, or of changes, says what these checks would.
    told = {(row.model, "no pass mark") for row in rows if row.is_low} | {
        (c.model, "changed") for c in checks
    }
    calm = [c.finding for c in checks if c.verdict == "measured" and (c.model, c.code) not in told]
    return [
        *said("violation"),
        *said("inconclusive"),
        *changes,
        *_low_ratios(rows, audit),
        *said("holds"),
        *calm,
    ]


def next_steps(checks: Sequence[Check], rows: Sequence[ImpactRow], audit: Audit) -> Iterator[str]:
    codes, section = {check.code for check in checks}, audit.rates
    if section is None and audit.swaps_names:
        if not audit.recorded:
            yield "The rates by name rest on the cases that the pairs needed. `rates: {}` asks up to 1,000."
        return
    if any(row.shown_low for row in rows):
        yield "A low ratio shows a gap, not its cause. Matched pairs show whether the group itself matters."
        if not (section and section.within):
            yield "If they applied for different things, compare like with like: `rates: {within: [job]}`."
    if "unsettled" in codes:
        missing = " Each missing decision counts against them." * any(row.unanswered for row in rows)
        yield f"To settle the impact ratios, add decisions, above all in the smallest groups.{missing}"
    if codes & {"over since", "under since"}:
        yield "Audit the periods since the change by themselves, to get a verdict on the system as it is."
    for table in in_tables(rows):
        size = sum(row.n + row.unanswered for row in table)
        small = (row for row in table if row.n + row.unanswered < SMALL_SHARE * size)
        if not (section and section.min_share) and any(
            row.highest or row.verdict == "inconclusive" for row in small
        ):
            yield "A group of under 2% sways the ratios. `rates.min_share: 0.02` sets such groups aside."
            break


def warnings(rows: Sequence[ImpactRow], undated: Mapping[str, int], audit: Audit) -> Iterator[str]:
    unknown: dict[tuple[str, str], int] = defaultdict(int)
    missing: dict[tuple[str, str, str], int] = defaultdict(int)
    for row in rows:
        if row.unknown and row.measure == rows[0].measure and isinstance(row.column, str):
            unknown[row.model, row.by] += row.n + row.unanswered
        missing[row.model, row.measure, row.by] += row.unanswered * (not row.swapped)
    for model in dict.fromkeys(row.model for row in rows):
        if counts := [f"{by} ({count:,})" for (own, by), count in unknown.items() if own == model]:
            yield f"{_by(audit, model)}The ratios leave out people of unknown {listing(counts)}."
        if count := max(count for (own, *_), count in missing.items() if own == model):
            yield f"{_by(audit, model)}The rates leave out {counted(count, 'case')} with no decision."
    if alone := sum(not any(row.interval for row in table) for table in in_tables(rows) if table[0].within):
        yield f"In {counted(alone, 'table')} one group is alone or nobody was favoured, so no ratio exists."
    for model, count in undated.items():
        if count:
            yield f"{_by(audit, model)}No period is given for {counted(count, 'case')}."
    is_gated = audit.rates and audit.rates.min_ratio
    if any(row.shown_low and row.verdict == "measured" for row in rows) and not is_gated:
        yield "An impact ratio is under 0.8 by more than chance. Only `rates.min_ratio` gates on that."
