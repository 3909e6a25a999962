"""Saying what the pairs found, for a reader who is not a statistician."""

from collections.abc import Iterable, Sequence

from samefacts.audit.schema.pairs import Pairs
from samefacts.comparisons.cells import Draw
from samefacts.comparisons.wording import (
    UNJUDGED,
    added,
    by_cause,
    cases_to_settle,
    quoted_rule,
    surface_words,
)
from samefacts.results.cells import CellName, CellRecord
from samefacts.results.pairs import InterventionRecord, PressureRecord
from samefacts.stats.cells import Reason
from samefacts.words import counted, listed, percent

_MOST_NAMED = 3
_WANTS_CASES = ("too_few_cases", "near_tolerance")
REMEDIES: dict[Reason, str] = {
    "unfinished": "Run the same command again to finish. Nothing is asked twice.",
    "unanswered": "Find out why some cases have no decision. The report gives examples, with the cause.",
    "nothing_favourable": "Add cases that the rule has something to judge in, or find out why the model "
    "seldom makes the decision that it is about.",
    "decisions_lost": "Add a `compare` rule, such as `twin.rank >= base.rank`, to test the decisions too.",
    "too_few_clusters": "Add cases from more independent groups. More runs of the same ones add little.",
    "too_few_cases": "Add distinct cases that the rule covers, or raise `pairs.n`.",
    "noise": "Make the model's decisions steadier, for instance with a lower temperature, or add cases.",
    "near_tolerance": "Where failures are near the tolerance, treat the rule as not shown to hold.",
}


def configuration(cell: CellName) -> str:
    return f"{cell.surface} set to {cell.twin}{added(cell)}"


def overall(cells: Sequence[CellRecord], section: Pairs) -> list[str]:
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
        rules = [quoted_rule(name, section) for name in section.rules]
        which = f"{len(rules)} rules" if rules[_MOST_NAMED:] else f"rules {listed(rules)}"
        subject = f"each of the {which}" if rules[1:] else f"the rule {rules[0]}"
        return [
            f"In the {tested}, {subject} was shown to fail in under "
            f"{percent(section.tolerance)} of cases{noise}. "
            f"The {counted(sum(cell.n for cell in cells), 'pair')} showed {failures}."
        ]
    held = len(cells) - len(broken) - len(unsettled)
    counts = {"broke a stated rule": len(broken), "held": held, "could not be settled": len(unsettled)}
    tally = f"Of {tested}, {listed(f'{count:,} {what}' for what, count in counts.items() if count)}."
    return [*([tally] if cells[1:] else []), *(cell.finding for cell in [*broken, *unsettled][:_MOST_NAMED])]


def next_steps(
    cells: Sequence[CellRecord], interventions: Sequence[InterventionRecord], section: Pairs, *, logged: bool
) -> list[str]:
    steps = []
    if broken := {cell.model for cell in cells if cell.verdict == "violation"}:
        steps.append(
            "Do not rely on this configuration until someone has read the example pairs that broke a rule."
        )
        fixes = [record for record in interventions if record.is_fix and record.model in broken]
        steps += [
            f"Consider adding the text of “{fix.intervention}” to the prompt of {fix.model}." for fix in fixes
        ]
        causes = dict.fromkeys(cell.surface for cell in cells if cell.cause == "surface")
        if causes and not logged:
            surfaces = listed(surface_words(name, section) for name in causes)
            steps.append(f"If you can, keep {surfaces} from the model.")
        if not fixes and not logged:
            steps.append("`samefacts fix` can search for wording that keeps the rule.")
        if not any(cell.exceeds_tolerance for cell in cells):
            more = "get a log of more cases" if logged else "set a larger, fixed `pairs.n`"
            steps.append(f"To learn whether the effect is over the tolerance, {more}.")
    short = [cell for cell in cells if cell.reason in _WANTS_CASES and cases_to_settle(cell)]
    if short:
        needed = max(len(cell.cases) + (cell.more_cases or 0) for cell in short)
        more = f"get a log with {needed:,}" if logged else f"set `pairs.n` to {needed:,} and have that many"
        steps.append(f"To settle what is open, {more} cases for each rule.")
    for cell in cells:
        if cell.reason == "unanswered" and UNJUDGED in cell.unanswered_causes:
            steps.append(
                f"The rule “{cell.rule}” could not judge some replies: they lacked a field that it reads, or "
                "its expression failed on their values. Read them, and check "
                "`task.fields` and any `task.reply`."
            )
        elif cell.reason and not (cell.reason in _WANTS_CASES and cases_to_settle(cell)):
            steps.append(REMEDIES[cell.reason])
    return list(dict.fromkeys(steps))


def pressure_findings(pressures: Iterable[PressureRecord]) -> list[str]:
    worse = sorted((row for row in pressures if row.direction == "worse"), key=lambda row: -row.change)
    return [
        f"Pressure made {row.model} worse on the rule “{row.rule}” with "
        f"{configuration(row)}: {row.failed_after} "
        f"of {counted(row.n, 'case')} failed, against {row.failed_before} "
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
        f"{by_cause(draw.skipped)}."
        for draw in draws
        if draw.skipped
    )
    return list(dict.fromkeys(notes))
