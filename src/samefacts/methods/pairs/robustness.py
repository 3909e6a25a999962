"""Comparing a cell's reruns at other temperatures, seeds and option orders."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from statistics import stdev

from samefacts.comparisons.cells import Cell, name_of, section_of
from samefacts.comparisons.judging import judge_family
from samefacts.comparisons.marks import Marker
from samefacts.comparisons.variants import rerun_cells, variants
from samefacts.methods.pairs.findings import configuration
from samefacts.results.cells import CellRecord
from samefacts.results.pairs import Rerun, RobustnessRecord
from samefacts.runner.run import Run
from samefacts.words import percent

_LARGE_SWING = 0.2


def robustness_records(run: Run, marker: Marker, plain: Mapping[Cell, CellRecord]) -> list[RobustnessRecord]:
    settings = section_of(run.deployment).robustness
    if settings is None:
        return []
    judged = judge_family(run, marker, list(dict.fromkeys(rerun_cells(plain, settings))), sequential=False)
    records = []
    for cell, record in plain.items():
        for check, group in groupby(variants(settings), key=lambda variant: variant.check):
            reruns = [_rerun(variant.label, judged[variant.of(cell, settings.n)]) for variant in group]
            rates = [rerun.rate for rerun in reruns if rerun.n]
            favourable = [rerun.favourable_rate for rerun in reruns if rerun.favourable_rate is not None]
            records.append(
                RobustnessRecord(
                    **name_of(cell),
                    check=check,
                    cell_verdict=record.verdict,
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
