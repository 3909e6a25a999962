"""From a family of cells to their records."""

from collections import Counter
from collections.abc import Sequence

from samefacts.comparisons.cells import Cell, name_of, section_of, stops_early
from samefacts.comparisons.marks import Marker
from samefacts.comparisons.wording import UNJUDGED, cell_finding
from samefacts.results.cells import Arms, ByArm, CellRecord, PaperTest
from samefacts.runner.run import Run
from samefacts.stats.cells import CellResult, judge_cells


def judge_audit(run: Run, marker: Marker, cells: Sequence[Cell]) -> dict[Cell, CellRecord]:
    """Judge an audit's cells, in their order. Those with an intervention are a family of their own."""
    judged: dict[Cell, CellRecord] = {}
    for treated in (False, True):
        family = [cell for cell in cells if (cell.intervention is not None) == treated]
        judged |= judge_family(run, marker, family, sequential=stops_early(run.deployment))
    return {cell: judged[cell] for cell in cells}


def judge_family(
    run: Run, marker: Marker, cells: Sequence[Cell], *, sequential: bool
) -> dict[Cell, CellRecord]:
    """Judge cells that share one chance of a false alarm."""
    results = judge_cells(
        [marker.pairs(cell) for cell in cells],
        alpha=run.audit.alpha,
        tolerance=section_of(run.deployment).tolerance,
        sequential=sequential,
    )
    return {cell: _record(run, cell, result) for cell, result in zip(cells, results, strict=True)}


def _record(run: Run, cell: Cell, result: CellResult) -> CellRecord:
    cases = cell.draw.cases[: result.used]
    base, twin = ([arm[case] for case in cases] for arm in map(run.arm, cell.arms[:2]))
    best = next(iter(run.audit.task.decisions), None)
    causes = Counter(str(reply.status) for reply in (*base, *twin) if not reply.answered)
    if (unjudged := result.unanswered_base + result.unanswered_twin - causes.total()) > 0:
        causes[UNJUDGED] = unjudged
    record = CellRecord(
        **name_of(cell),
        kind="compare" if cell.compares else "require",
        n=result.n,
        effective_n=result.effective_n,
        violations=result.violations,
        reversed=result.reversed,
        both=result.both,
        unanswered=ByArm(base=result.unanswered_base, twin=result.unanswered_twin),
        unanswered_causes=dict(causes),
        unanswered_repeats=result.unanswered_repeat,
        rate=result.rate,
        interval=(result.interval.low, result.interval.high),
        net=result.net,
        net_interval=(result.net_interval.low, result.net_interval.high),
        failures=ByArm(base=result.base_failures, twin=result.twin_failures),
        base_interval=(result.base_interval.low, result.base_interval.high),
        twin_interval=(result.twin_interval.low, result.twin_interval.high),
        favourable=ByArm(
            base=sum(reply.answered and reply.decision == best for reply in base),
            twin=sum(reply.answered and reply.decision == best for reply in twin),
        ),
        lost=result.lost,
        gained=result.gained,
        p=result.p,
        verdict=result.verdict,
        cause=result.cause,
        exceeds_tolerance=result.exceeds_tolerance,
        reason=result.reason,
        more_cases=result.more_cases,
        stopped_early=result.stopped,
        paper_test=PaperTest(p=result.paper_p, violation=result.paper_violation),
        finding="",
        skipped=cell.draw.skipped,
        arms=Arms(base=cell.base_arm, twin=cell.twin_arm, repeat=cell.repeat_arm),
        cases=list(cases),
        violating_cases=[cases[position] for position in result.violating],
        failing_cases=[cases[position] for position in result.failing],
    )
    finding = cell_finding(record, section_of(run.deployment), run.audit.task.decisions)
    return record.model_copy(update={"finding": finding})
