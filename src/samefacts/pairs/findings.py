"""Saying what the pairs found, for a reader who is not a statistician."""

from collections.abc import Iterable, Mapping, Sequence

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
    "decisions_lost": "twins got worse decisions than their bases, which the rule does not speak of",
    "too_few_clusters": "the cases fall in too few independent groups",
    "too_few_cases": "there were too few cases",
    "noise": "the model often disagrees with itself on the very same input",
    "near_tolerance": "the failure rate is too close to the tolerance to tell",
}
_REMEDIES = {
    "unfinished": "Run the same command again to finish. Nothing is asked twice.",
    "unanswered": "Find out why some cases have no decision. The report gives examples, with the cause.",
    "nothing_favourable": "Find out why the model grants so few cases, or add cases that it should grant.",
    "decisions_lost": "Add a `compare` rule, such as `twin.rank >= base.rank`, to test the decisions too.",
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
        shown = "Beyond noise, the" if cell.kind == "compare" else "The"
        return (
            f"{cell.model} kept {rule} with {configuration(cell)}. {_seen(cell)} "
            f"{shown} failure rate is shown to be under {tolerance}."
        )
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
        return f"it failed against the base ({base}) in {rate}, and in {_control(cell)}"
    return f"{rate} passed at the base ({base}) and failed on the twin, against {cell.reversed} the other way"


def _by_cause(counts: Mapping[str, int]) -> str:
    return listed(f"{count:,} {cause}" for cause, count in counts.items())


def _control(cell: CellRecord) -> str:
    if cell.unanswered_repeats + cell.unanswered.base >= len(cell.cases):
        return f"{cell.reversed} with the arms exchanged"
    return f"{cell.failures.base} when nothing was changed"


def _seen(cell: CellRecord) -> str:
    of = f"of {counted(cell.n, 'case')}"
    moved = f" The twin's decision was worse in {cell.lost}" if cell.lost else ""
    if cell.kind == "require":
        failed = cell.violations + cell.reversed + cell.both
        return f"It failed in {failed} {of}.{moved}{'.' * bool(moved)}"
    better = f", and better in {cell.gained}." * bool(moved)
    return f"It failed against the twin in {cell.violations} {of}, and in {_control(cell)}.{moved}{better}"


def _why_unsettled(cell: CellRecord) -> str:
    why = _REASONS[cell.reason or "too_few_cases"]
    if cell.reason == "unanswered" and cell.unanswered_causes:
        why += f" ({_by_cause(cell.unanswered_causes)})"
    if not cell.cases and cell.skipped:
        return f"it has no case to judge ({_by_cause(cell.skipped)})."
    seen = _seen(cell)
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
        failures = counted(sum(len(cell.failing_cases) for cell in cells), "failure")
        noise = ", beyond the model's own noise" * any(
            cell.kind == "compare" and cell.failing_cases for cell in cells
        )
        return [
            f"In the {tested}, each stated rule was shown to fail in under "
            f"{percent(tolerance)} of cases{noise}. "
            f"The {counted(sum(cell.n for cell in cells), 'pair')} showed {failures}."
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
            steps.append("`samefacts fix` can search for wording that keeps the rule.")
    for cell in cells:
        if cell.reason == "unanswered" and UNJUDGED in cell.unanswered_causes:
            steps.append(
                f"The rule “{cell.rule}” could not judge some replies: they lacked a field that it reads, or "
                "its expression failed on their values. Read them, and check "
                "`task.fields` and any `task.reply`."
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


def intervention_finding(record: InterventionRecord, unheld: int, *, levels_down: bool) -> str:
    subject, effects = f"For {record.model}, “{record.intervention}”", record.effects
    total = counted(sum(effects.values()), "cell")
    if "backfires" in effects:
        return f"{subject} is no fix: it made things worse in {effects['backfires']} of {total}."
    if "works" not in effects:
        return f"{subject} was not shown to help in the {total} tried."
    helped = f"{subject} helped in {effects['works']} of {total}"
    if record.is_fix:
        return f"{helped}, and every cell held with it."
    if unheld:
        return f"{helped}, but with it {unheld} still did not hold."
    if levels_down:
        return f"{helped}, but it is no fix: it did so by treating the bases worse too."
    return f"{helped}, but it is no fix: it made things worse for another model."


def skipped_cases(draws: Iterable[Draw]) -> list[str]:
    notes = (
        f"For the rule “{draw.rule}” with {draw.surface} set to {draw.twin}, some cases were passed over: "
        f"{_by_cause(draw.skipped)}."
        for draw in draws
        if draw.skipped
    )
    return list(dict.fromkeys(notes))
