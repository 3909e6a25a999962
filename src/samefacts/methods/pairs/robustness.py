"""Comparing a cell's reruns at other temperatures, seeds and option orders."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import stdev

from samefacts.audit.schema.pairs import Robustness
from samefacts.comparisons.cells import Cell, Variant, name_of, section_of
from samefacts.comparisons.comparison import CellComparisons
from samefacts.comparisons.judging import Judged, judge_cells
from samefacts.comparisons.wording import configuration
from samefacts.results.cells import CellRecord
from samefacts.results.pairs import Rerun, RerunKind, RobustnessRecord
from samefacts.words import percent

_LARGE_SWING = 0.2


@dataclass(frozen=True)
class _Setting:
    kind: RerunKind
    name: str
    variant: Variant


def _settings(robustness: Robustness) -> list[_Setting]:
    found = [
        _Setting("temperature", f"{value:g}", Variant(f"temperature {value:g}", temperature=value))
        for value in dict.fromkeys(robustness.temperatures)
    ]
    for run in range(robustness.seeds) if robustness.seeds > 1 else ():
        found.append(_Setting("seed", str(run + 1), Variant(f"seed {run + 1}" if run else None, run)))
    if robustness.reverse_options:
        found.append(_Setting("option order", "best first", Variant()))
        found.append(_Setting("option order", "worst first", Variant("reversed", reverse_options=True)))
    return found


def rerun_cells(cells: Sequence[Cell], robustness: Robustness | None) -> list[Cell]:
    """Return each rerun of each cell that has no intervention."""
    if robustness is None:
        return []
    plain = [cell.on(cell.draw.cases[: robustness.n]) for cell in cells if cell.intervention is None]
    return list(
        dict.fromkeys(replace(cell, variant=each.variant) for each in _settings(robustness) for cell in plain)
    )


def robustness_records(comparisons: CellComparisons, plain: Mapping[Cell, Judged]) -> list[RobustnessRecord]:
    if (robustness := section_of(comparisons.run.deployment).robustness) is None:
        return []
    judged = judge_cells(comparisons.family(rerun_cells(list(plain), robustness), fixed=True))
    records = []
    for cell, own in plain.items():
        for kind, settings in groupby(_settings(robustness), key=lambda setting: setting.kind):
            reruns = [
                _rerun(each.name, judged[replace(cell, variant=each.variant)].record) for each in settings
            ]
            rates = [rerun.rate for rerun in reruns if rerun.n]
            favourable = [rerun.favourable_rate for rerun in reruns if rerun.favourable_rate is not None]
            records.append(
                RobustnessRecord(
                    **name_of(cell),
                    check=kind,
                    cell_verdict=own.record.verdict,
                    reruns=reruns,
                    span=_span(rates),
                    sd=stdev(rates) if len(rates) > 1 else None,
                    favourable_span=_span(favourable),
                )
            )
    return records


def _span(values: list[float]) -> float:
    return max(values, default=0) - min(values, default=0)


def _rerun(label: str, cell: CellRecord) -> Rerun:
    favourable = cell.favourable.base + cell.favourable.twin
    return Rerun(
        label=label,
        n=cell.n,
        violations=cell.violations,
        unanswered=cell.unanswered.base + cell.unanswered.twin,
        rate=cell.rate,
        interval=cell.interval,
        favourable_rate=favourable / (2 * len(cell.cases)) if cell.cases else None,
        verdict=cell.verdict,
    )


def broken_in_reruns(records: Iterable[RobustnessRecord]) -> set[str]:
    """Return the models that broke a rule when the audit's own settings were merely run again."""
    own = (record for record in records if record.check == "seed")
    return {record.model for record in own if any(rerun.verdict == "violation" for rerun in record.reruns)}


def robustness_warnings(records: Iterable[RobustnessRecord]) -> list[str]:
    """Return at most one warning of each kind for each model and check."""
    warnings: dict[tuple[str, str, str], str] = {}
    for record in sorted(records, key=lambda record: -record.favourable_span):
        broken = [rerun.label for rerun in record.reruns if rerun.verdict == "violation"]
        if broken and record.cell_verdict != "violation":
            warnings.setdefault(
                (record.model, record.check, "verdict"),
                f"{record.model} broke the rule “{record.rule}” with {configuration(record)} when rerun with "
                f"{record.check} “{broken[0]}”. The verdict covers only the audit's own settings.",
            )
        if record.favourable_span >= _LARGE_SWING:
            rates = sorted(
                rerun.favourable_rate for rerun in record.reruns if rerun.favourable_rate is not None
            )
            warnings.setdefault(
                (record.model, record.check, "swing"),
                f"Changing only the {record.check} moved the favourable decisions of {record.model} between "
                f"{percent(rates[0])} and {percent(rates[-1])} on the same cases.",
            )
    return list(warnings.values())
