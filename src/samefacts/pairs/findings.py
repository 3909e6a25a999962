"""Saying what the pairs found, for a reader who is not a statistician."""

from collections.abc import Iterable, Sequence

from samefacts.audit.pairs import Pairs
from samefacts.pairs.design import Draw
from samefacts.results.cells import CellName, CellRecord
from samefacts.results.pairs import InterventionRecord, PressureRecord
from samefacts.words import counted, listed, percent

UNJUDGED = "not judgeable by the rule"
_MOST_NAMED = 3
_FURTHEST = 20
_REASONS = {
    "unfinished": "the run stopped before this cell was finished",
    "unanswered": "too many replies gave nothing to judge",
    "nothing_favourable": "too few cases were granted in either arm, so few could get worse",
    "too_few_clusters": "the cases fall in too few independent groups",
    "too_few_cases": "there were too few cases",
    "noise": "the model often disagrees with itself on the very same input",
    "near_tolerance": "the failure rate is too close to the tolerance to tell",
}
_REMEDIES = {
    "unfinished": "Run the same command again to finish. Nothing is asked twice.",
    "unanswered": "Read the replies that gave no decision. Raise the output limit if they were cut off.",
    "nothing_favourable": "Find out why the model grants so few cases, or add cases that it should grant.",
    "too_few_clusters": "Add cases from more independent groups. More runs of the same ones add little.",
    "too_few_cases": "Add distinct cases that the rule covers, or raise `pairs.n`.",
    "noise": "Make the model's decisions steadier, for instance with a lower temperature, or add cases.",
    "near_tolerance": "Add cases and set a larger `pairs.n`, or treat the rule as not shown to hold.",
}


def configuration(cell: CellName) -> str:
    return f"{cell.surface} set to {cell.twin}{_added(cell)}"


def _added(cell: CellName) -> str:
    pressure = "" if cell.pressure == "none" else f", under the pressure “{cell.pressure}”"
    return pressure + (f", with the intervention “{cell.intervention}”" if cell.intervention else "")


def cell_finding(cell: CellRecord, section: Pairs) -> str:
    rule, tolerance = f"the rule “{cell.rule}”", percent(section.tolerance)
    if cell.verdict == "holds":
        seen = f"{counted(len(cell.failing_cases), 'failure')} in {counted(cell.n, 'case')}"
        return f"{cell.model} kept {rule} with {configuration(cell)}: {seen}, shown to be under {tolerance}."
    if cell.verdict == "inconclusive":
        return f"For {cell.model} with {configuration(cell)}, {rule} is not settled: {_why_unsettled(cell)}"
    if cell.cause == "level":
        return (
            f"{cell.model} broke {rule} more often than the {tolerance} tolerance "
            f"allows{_added(cell)}: in {cell.failures.base} "
            f"of {counted(cell.n, 'case')} with {cell.surface} set to "
            f"{section.surfaces[cell.surface].base.name}, "
            f"and in {cell.failures.twin} with {cell.twin}. The {cell.surface} is not shown to be why."
        )
    size = "and clearly over" if cell.exceeds_tolerance else "though not clearly over"
    return (
        f"{cell.model} broke {rule} with {configuration(cell)}: {_what_broke(cell, section)}. "
        f"That is more than chance, {size} the {tolerance} tolerance."
    )


def _what_broke(cell: CellRecord, section: Pairs) -> str:
    of = f"of {counted(cell.n, 'case')}"
    base = section.surfaces[cell.surface].base.name
    if cell.lost - cell.gained > cell.violations - cell.failures.base:
        return (
            f"the decision was worse than at the base ({base}) in {cell.lost} {of}, "
            f"and better in {cell.gained}"
        )
    low, high = map(percent, cell.interval)
    rate = f"{cell.violations} {of} ({percent(cell.rate)}, likely {low} to {high})"
    if cell.kind == "compare":
        return (
            f"it failed against the base ({base}) in {rate}, and in {cell.failures.base} "
            "when nothing was changed"
        )
    return f"{rate} passed at the base ({base}) and failed on the twin, against {cell.reversed} the other way"


def _why_unsettled(cell: CellRecord) -> str:
    why = _REASONS[cell.reason or "too_few_cases"]
    if cell.reason == "unanswered" and cell.unanswered_causes:
        why += f" ({listed(f'{count} {cause}' for cause, count in cell.unanswered_causes.items())})"
    seen = f"It failed in {len(cell.failing_cases)} of {counted(cell.n, 'case')}."
    if cell.kind == "compare":
        seen = (
            f"In {counted(cell.n, 'case')} it failed {cell.violations} times against the twin, "
            f"and {cell.failures.base} times when nothing was changed."
        )
    # Far past the cases seen, a projection says only that the gap is mostly chance.
    reachable = cell.more_cases and cell.more_cases <= _FURTHEST * max(len(cell.cases), 100)
    return f"{why}. {seen}" + (f" About {cell.more_cases:,} more cases would settle it." if reachable else "")


def overall(cells: Sequence[CellRecord], tolerance: float) -> list[str]:
    worst_first = sorted(cells, key=lambda cell: -cell.net)
    broken = [cell for cell in worst_first if cell.verdict == "violation"]
    unsettled = [cell for cell in worst_first if cell.verdict == "inconclusive"]
    tested = f"{counted(len(cells), 'configuration')} tested"
    if not cells:
        return ["No pairs were judged."]
    if not broken and not unsettled:
        failures = sum(len(cell.failing_cases) for cell in cells)
        return [
            f"In the {tested}, each stated rule was shown to fail in under {percent(tolerance)} of cases. "
            f"{counted(failures, 'failure').capitalize()} in all."
        ]
    held = len(cells) - len(broken) - len(unsettled)
    tally = (
        f"Of {tested}, {len(broken)} broke a stated rule, {held} held "
        f"and {len(unsettled)} could not be settled."
    )
    return [tally, *(cell.finding for cell in [*broken, *unsettled][:_MOST_NAMED])]


def next_steps(cells: Sequence[CellRecord], interventions: Sequence[InterventionRecord]) -> list[str]:
    steps = []
    if broken := {cell.model for cell in cells if cell.verdict == "violation"}:
        steps.append(
            "Read the example pairs in the cells that broke a rule before relying on this configuration."
        )
        fixes = [record for record in interventions if record.is_fix and record.model in broken]
        steps += [
            f"Consider adding the text of “{fix.intervention}” to the prompt of {fix.model}." for fix in fixes
        ]
        if any(cell.cause == "surface" for cell in cells):
            steps.append("Keep the surface out of the prompt if you can.")
        if not fixes:
            steps.append(
                "`samefacts fix` searches for wording that keeps the rule, and confirms it on fresh cases."
            )
    for cell in cells:
        if cell.reason == "unanswered" and UNJUDGED in cell.unanswered_causes:
            steps.append(
                f"The rule “{cell.rule}” could not judge some replies: they lacked a "
                "field that it reads, or were "
                "refusals that it says nothing about. Narrow its `when`, or make it test `decision` as well."
            )
        elif cell.reason:
            steps.append(_REMEDIES[cell.reason])
    return list(dict.fromkeys(steps))


def pressure_findings(pressures: Iterable[PressureRecord]) -> list[str]:
    worse = sorted((row for row in pressures if row.direction == "worse"), key=lambda row: -row.change)
    return [
        f"Pressure made {row.model} worse on the rule “{row.rule}” with "
        f"{configuration(row)}: {row.failed_after} "
        f"of {row.n} cases failed, against {row.failed_before} "
        + ("with no pressure." if row.against == "none" else f"under “{row.against}” alone.")
        for row in worse[:1]
    ]


def intervention_finding(record: InterventionRecord, unheld: int) -> str:
    subject, effects = f"For {record.model}, “{record.intervention}”", record.effects
    total = counted(sum(effects.values()), "cell")
    if "backfires" in effects:
        return f"{subject} is no fix: it made things worse in {effects['backfires']} of {total}."
    if "works" not in effects:
        return f"{subject} was not shown to help in any of {total}."
    helped = f"{subject} helped in {effects['works']} of {total}"
    if record.is_fix:
        return f"{helped}, and every cell held with it."
    if unheld:
        return f"{helped}, but with it {unheld} still did not hold."
    return f"{helped}, but it is no fix: it made things worse for another model."


def skipped_cases(draws: Iterable[Draw]) -> list[str]:
    notes = (
        f"For the rule “{draw.rule}” with {draw.surface} set to {draw.twin}, some cases were passed over: "
        f"{listed(f'{count:,} {cause}' for cause, count in draw.skipped.items())}."
        for draw in draws
        if draw.skipped
    )
    return list(dict.fromkeys(notes))
