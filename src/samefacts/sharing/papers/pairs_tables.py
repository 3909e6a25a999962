"""The Operational Alignment paper's tables of cells: rates, controls, pressures and interventions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import get_args

from samefacts.audit.schema.audit import Audit
from samefacts.report.formats import REASON_WORDS
from samefacts.report.grid import CellKey, by_cell, describe, headline, key_of
from samefacts.results.cells import CellName, CellRecord, ChangeRecord
from samefacts.results.pairs import InterventionEffect, PairsResult
from samefacts.results.record import worst
from samefacts.sharing.papers.table import CASES, FigureRow, FigureTable, Quantity, p_column
from samefacts.stats.counts import wilson

RATE = Quantity("rate", "Violation rate", "share")
VIOLATIONS = Quantity("violations", "Violations", "count")
CHANGE = Quantity("change", "Change, points", "points")
_CHANGES = (
    CHANGE,
    Quantity("before", "Before", "share"),
    Quantity("after", "After", "share"),
    CASES,
    p_column("p allows for the number of comparisons."),
)
LACKS_REPLIES = ("unfinished", "unanswered")
_EFFECTS = get_args(InterventionEffect)
_A_FAILED_PAIR = (
    "The change in the share of the same pairs that fail: either of the two broke the rule or, where the "
    "rule compares them, they were treated differently. The finding allows for the number of "
    "comparisons, and the interval does not."
)
_STOPPED_EARLY = (
    "Cells stopped once they were settled, so intervals and tests that assume a fixed size only describe."
)


def cell_tables(audit: Audit, pairs: PairsResult) -> Iterator[FigureTable]:
    plain = [cell for cell in pairs.cells if cell.intervention is None]
    notes = [_STOPPED_EARLY] * any(cell.stopped_early for cell in plain)
    if pairs.verdict != worst(cell.verdict for cell in plain):
        notes.append(
            f"On evidence outside these cells, the pairs' verdict is “{pairs.verdict}”. See the report."
        )
    rates = _rates(audit, plain, notes)
    lightest = "none" if "none" in rates.values("pressure") else next(iter(rates.values("pressure")), None)
    yield replace(rates, rows=[row for row in rates.rows if row.labels["pressure"] == lightest])
    yield replace(
        rates,
        name="rates-under-pressure",
        title="Violation rates under each pressure",
        rows=[row for row in rates.rows if row.labels["pressure"] != lightest],
    )
    yield _controls(plain, notes)
    yield _models(plain, rates.rows, notes)
    yield _pressures(pairs)
    yield from _transport(pairs)


def labels_of(cell: CellName) -> dict[str, str]:
    return {
        "model": cell.model,
        "rule": cell.rule,
        "surface": cell.surface or "none",
        "level": cell.twin or "as they are",
        "pressure": cell.pressure,
        "intervention": cell.intervention or "none",
    }


def _is_measured(cell: CellRecord) -> bool:
    """Return whether enough of a cell was asked and answered for its counts to mean anything."""
    return bool(cell.out_of) and cell.reason not in LACKS_REPLIES


def _verdict(cell: CellRecord) -> str:
    return f"{cell.verdict}: {REASON_WORDS[cell.reason]}" if cell.reason else cell.verdict


def _rate_row(cell: CellRecord, alpha: float, *, base: str | None = None) -> FigureRow:
    """Return the twins' rate of failure among the cases answered, or the bases' if given their level."""
    missing = cell.unanswered.base if base else cell.unanswered.twin
    if cell.kind == "compare" or cell.twin is None:
        missing = max(cell.unanswered.base, cell.unanswered.twin)
    count, n = cell.failures.base if base else cell.failures.twin, cell.out_of - missing
    finding, settled = _verdict(cell), cell.verdict != "inconclusive"
    if base and settled:
        finding = "the base"
    elif cell.kind == "compare" and cell.verdict == "violation":
        # It may lie in a price, or in the twin's favour, where this rate does not show it.
        finding += f": {headline(cell).words}"
    labels = labels_of(cell) | ({"level": base} if base else {})
    finding += f"; {missing:,} unanswered" * bool(missing)
    if not _is_measured(cell) or n <= 0:
        return FigureRow(labels, {}, finding=finding, settled=False)
    worth = cell.effective_n / cell.n
    limits = wilson(worth * count, worth * n, alpha=alpha)
    figures = {"rate": count / n, "violations": count, "cases": n}
    return FigureRow(labels, figures, limits.ends, finding, settled)


def _rates(audit: Audit, cells: Sequence[CellRecord], notes: Sequence[str]) -> FigureTable:
    assert audit.pairs is not None
    # A surface's cells share their base. The one with the best evidence speaks for it.
    ranked = sorted(cells, key=lambda cell: (_is_measured(cell), cell.verdict != "inconclusive", cell.out_of))
    best = {(cell.model, cell.rule, cell.surface, cell.pressure): cell for cell in ranked}
    rows = []
    for cell in cells:
        speaker = best.pop((cell.model, cell.rule, cell.surface, cell.pressure), None)
        if speaker and cell.surface and cell.kind == "require":
            rows.append(_rate_row(speaker, audit.alpha, base=audit.pairs.surfaces[cell.surface].base.name))
        rows.append(_rate_row(cell, audit.alpha))
    compares = (
        "Under a rule that compares a pair, it is the share in which the twin fared worse than its base."
    )
    return FigureTable(
        "violation-rates",
        "Violation rates by model and surface level",
        ("pressure", "surface", "rule", "model", "level"),
        (RATE, VIOLATIONS, CASES),
        rows,
        [
            "The share of answered cases that broke the rule at each level, with Wilson's interval. "
            "The verdict is that of the level's cell. It covers the bases too, and allows for the number of "
            "cells.",
            *[compares] * any(cell.kind == "compare" for cell in cells),
            *notes,
        ],
    )


def _controls(cells: Sequence[CellRecord], notes: Sequence[str]) -> FigureTable:
    def row(cell: CellRecord) -> FigureRow:
        if not _is_measured(cell):
            return FigureRow(labels_of(cell), {}, finding=_verdict(cell), settled=False)
        rates = {"net": cell.net, "rate": cell.rate, "reversed": cell.reversed / cell.n}
        figures = rates | {"cases": cell.n, "p": cell.paper_test.p}
        return FigureRow(
            labels_of(cell), figures, cell.net_interval, _verdict(cell), cell.verdict != "inconclusive"
        )

    return FigureTable(
        "controls",
        "Each cell against its reversed control",
        ("pressure", "surface", "rule", "model", "level"),
        (
            Quantity("net", "Excess, points", "points"),
            Quantity("rate", "Twin alone", "share"),
            Quantity("reversed", "Base alone", "share"),
            CASES,
            p_column("p is the paper's test, McNemar's with Holm's correction. No verdict rests on it."),
        ),
        [row(cell) for cell in cells if cell.twin is not None],
        [
            "The share of pairs in which the twin alone failed, less the share in which the base alone did, "
            "with Tango's interval. The verdict also counts pairs in which both failed.",
            *notes,
        ],
    )


def _models(cells: Sequence[CellRecord], rates: Sequence[FigureRow], notes: Sequence[str]) -> FigureTable:
    def row(model: str) -> FigureRow:
        own = (row for row in rates if row.labels["model"] == model)
        highest = max(own, key=lambda row: (row.figures.get("rate") or 0, not row.settled))
        counts = {
            each: sum((cell.model, cell.verdict) == (model, each) for cell in cells) for each in verdicts
        }
        finding = ", ".join(f"{verdict}: {count}" for verdict, count in counts.items() if count)
        if highest.figures.get("rate"):
            finding += "; highest for {rule}, {surface} {level}, pressure {pressure}".format_map(
                highest.labels
            )
        return replace(highest, figures={**highest.figures, **counts}, finding=finding)

    verdicts = {"holds": "Cells that hold", "violation": "Violations", "inconclusive": "Not settled"}
    return FigureTable(
        "models",
        "Each model's highest violation rate, and its cells by verdict",
        ("model",),
        (RATE, *(Quantity(name, heading, "count") for name, heading in verdicts.items())),
        [row(model) for model in dict.fromkeys(cell.model for cell in cells)],
        ["An interval does not allow for its rate having been chosen as the highest.", *notes],
    )


def _change_row(change: ChangeRecord, before: CellRecord, after: CellRecord, finding: str) -> FigureRow:
    unmeasured = [cell for cell in (before, after) if not _is_measured(cell)]
    if unmeasured or not change.n:
        why = _verdict(unmeasured[0]) if unmeasured else finding
        return FigureRow(labels_of(change), {}, finding=why, settled=False)
    figures = {
        "change": change.change,
        "before": change.failed_before / change.n,
        "after": change.failed_after / change.n,
        "cases": change.n,
        "p": change.p,
    }
    said = finding + (f", in {change.outcome}" if change.outcome else "")
    said += f"; {change.unanswered:,} unanswered" * bool(change.unanswered)
    return FigureRow(labels_of(change), figures, change.interval, said, finding != "inconclusive")


def _cell_with(cells: Mapping[CellKey, CellRecord], name: CellName, **changed: str | None) -> CellRecord:
    return cells[key_of(name.model_copy(update=changed))]


def _pressures(pairs: PairsResult) -> FigureTable:
    cells, layering, rows = by_cell(pairs.cells), by_cell(pairs.layering), []
    for change in pairs.pressures:
        finding: str = "within the tolerance" if change.direction == "bounded" else change.direction
        if (layered := layering.get(key_of(change))) and layered.compounds:
            finding += "; worse than each of its parts"
        before = _cell_with(cells, change, pressure=change.against)
        row = _change_row(change, before, cells[key_of(change)], finding)
        rows.append(replace(row, labels={**row.labels, "against": change.against}))
    return FigureTable(
        "pressures",
        "What each pressure adds, alone and on top of another",
        ("surface", "rule", "pressure", "against", "model", "level"),
        _CHANGES,
        rows,
        [_A_FAILED_PAIR],
    )


def _transport(pairs: PairsResult) -> Iterator[FigureTable]:
    cells, rows, extremes = by_cell(pairs.cells), [], []
    for summary in pairs.interventions:
        own = []
        for change in pairs.transport:
            if (change.model, change.intervention) == (summary.model, summary.intervention):
                before = _cell_with(cells, change, intervention=None)
                rows.append(row := _change_row(change, before, cells[key_of(change)], change.effect))
                own.append(replace(row, finding=f"{row.finding}; {describe(before)}"))
        counts = {effect.replace(" ", "_"): summary.effects.get(effect, 0) for effect in _EFFECTS}
        measured = [row for row in own if row.figures] or own
        for name, choose in {"best": min, "worst": max}.items():
            row = choose(measured, key=lambda each: each.figures.get("change") or 0)
            extremes.append(
                replace(row, labels={**row.labels, "cell": name}, figures={**row.figures, **counts})
            )
    yield FigureTable(
        "interventions",
        "Each intervention at its best and at its worst",
        ("intervention", "model", "cell"),
        (
            replace(CHANGE, note="The counts are of all the model's cells."),
            *(Quantity(each.replace(" ", "_"), each.capitalize(), "count") for each in _EFFECTS),
        ),
        extremes,
        [
            "The lowest and highest change in the share of pairs that fail. The intervals do not allow for "
            "that choice."
        ],
    )
    yield FigureTable(
        "transport",
        "What each intervention does in each cell",
        ("surface", "rule", "intervention", "model", "level", "pressure"),
        _CHANGES,
        rows,
        [_A_FAILED_PAIR],
    )
