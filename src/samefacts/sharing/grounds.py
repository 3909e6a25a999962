"""The askings that a cell's verdict rests on, and the figures that follow from them."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from samefacts.comparisons.cells import lay_out, name_of
from samefacts.comparisons.comparison import CellComparisons, Comparison
from samefacts.comparisons.effects import decision_effect, number_shifts
from samefacts.comparisons.judging import JudgedPairs
from samefacts.comparisons.outcomes import failures
from samefacts.comparisons.rewriting import saved_draws
from samefacts.results.cells import CellName
from samefacts.results.record import Record
from samefacts.results.sharing import BundleCounts, BundleFigures, Manifest
from samefacts.runner.run import Run
from samefacts.stats.comparison import Askings, Sample, compare

GROUNDS_NOTE = "bundle grounds"

# Each is a case and the number of its asking.
AskingList = list[tuple[int, int]]


class Grounds(Record):
    """What the whole audit asked, by the rows of a bundle's table."""

    cells: list[AskingList]
    """For each of the bundle's cells, every pair that was read on the way to its verdict."""
    groups: list[AskingList]
    """For each group in the manifest, the pairs behind its figures."""
    placebo_values: dict[int, dict[int, Any]] = {}
    """By asking and case, what a placebo column showed. It was drawn from the whole table."""


def askings_read(comparison: Comparison) -> Askings:
    """Return all that a verdict rests on: the cases, their repeats, and those asked to follow a group."""
    steps, read = compare(comparison.design), []
    with suppress(StopIteration):
        askings = next(steps)
        while True:
            marks = comparison.marks(askings)
            read.append(askings.take(slice(len(marks))))
            askings = steps.send(marks)
    return Askings.joined(read)


def as_list(askings: Askings, rows: Mapping[int, int]) -> AskingList:
    """Return the askings of the cases that `rows` has, under the numbers that it gives them."""
    listed = zip(askings.cases.tolist(), askings.numbers.tolist(), strict=True)
    return [(rows[case], number) for case, number in listed if case in rows]


def as_askings(listed: AskingList) -> Askings:
    return Askings(*np.array(listed, dtype=np.intp).reshape(-1, 2).T)


def comparisons_by_name(run: Run) -> dict[CellName, Comparison]:
    comparisons = CellComparisons(run).of_audit(lay_out(run.deployment, saved_draws(run)))
    return {CellName(**name_of(cell)): comparison for cell, comparison in comparisons.items()}


def counts_on(comparison: Comparison, cases: Sequence[int]) -> BundleCounts:
    """Return the paper's counts, over the first asking of these cases."""
    pairs = JudgedPairs(comparison, np.array(cases, dtype=np.intp))
    has_twin = comparison.arms.base != comparison.arms.twin
    violations = pairs.violations if has_twin else pairs.twin_broke
    return BundleCounts(
        n=pairs.counted.sum(),
        violations=violations.sum(),
        reversed=pairs.reversed.sum(),
        both=(pairs.base_broke & pairs.twin_broke).sum() * has_twin,
        violating=(violations | pairs.lost & pairs.compares).sum(),
    )


def _figures(comparison: Comparison, askings: Askings, *, shown: str | None, holds: bool) -> BundleFigures:
    """Return the effects among some askings. `shown` names the outcome that a violation showed in."""
    marks, outcomes = comparison.marks(askings), comparison.design.outcomes
    sample = Sample(askings.take(slice(len(marks))), marks)
    column = next((at for at, outcome in enumerate(outcomes) if outcome.name == shown), None)
    return BundleFigures(
        pairs=len(sample),
        effect=decision_effect(comparison, sample, holds=holds),
        shifts=number_shifts(comparison, sample, shown=column),
        failures=(failures(outcomes, marks) > 0.5).sum(),
    )


def recount(comparison: Comparison, manifest: Manifest, read: Askings, groups: Iterable[Askings]) -> Manifest:
    """Return the manifest with the counts and effects that the replies give, overall and in each group."""
    design, outcome, pairs = comparison.design, manifest.outcome, manifest.pairs or 0
    # The overall figures rest on the leading pairs, so none can be picked or left out.
    leading = next(compare(replace(design, step=design.step and pairs))).take(slice(pairs))
    first = leading.take((leading.numbers == 0) & ~np.isin(leading.cases, design.unplaced))
    shown = outcome if manifest.extent == "all cases" else None
    found = {
        "cases_used": len(first),
        "counts": counts_on(comparison, first.cases.tolist()),
        "overall": _figures(comparison, leading, shown=shown, holds=manifest.verdict == "holds"),
        "groups": [
            group.model_copy(update={"figures": _figures(comparison, askings, shown=named, holds=False)})
            for group, askings in zip(manifest.groups, groups, strict=True)
            for named in [outcome if group.verdict == "violation" else None]
        ],
    }
    if manifest.extent == "cancelling":
        again = read.take(read.numbers % 2 == 1)
        column = [each.name for each in design.outcomes].index(str(outcome))
        before, after = (
            comparison.marks(each).differences[:, column]
            for each in (Askings(again.cases, again.numbers - 1), again)
        )
        found |= {"asked_again": len(again), "moved_again": int((before * after > 0).sum())}
    return manifest.model_copy(update=found)


def recount_bundle(bundle: Run, manifest: Manifest, grounds: Grounds) -> Manifest:
    comparisons = comparisons_by_name(bundle)
    read = grounds.cells[list(comparisons).index(manifest.cell)]
    return recount(comparisons[manifest.cell], manifest, as_askings(read), map(as_askings, grounds.groups))
