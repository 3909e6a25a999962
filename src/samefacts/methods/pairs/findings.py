"""Saying what the pairs found, for a reader who is not a statistician."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from samefacts.audit.schema.audit import Audit
from samefacts.audit.schema.pairs import Pairs
from samefacts.comparisons.cells import Draw
from samefacts.comparisons.draws import NOT_LOGGED
from samefacts.comparisons.wording import (
    UNJUDGED,
    by_cause,
    cases_to_settle,
    change_words,
    configuration,
    surface_words,
)
from samefacts.methods.pairs.made_cases import MADE_CASES_ADVICE, could_make_cases
from samefacts.results.cells import CellRecord
from samefacts.results.pairs import InterventionRecord, NoiseRecord, PressureRecord
from samefacts.stats.obstacles import Reason
from samefacts.words import counted, listed, listing, percent

_MOST_NAMED, _MOST_NOISE_LINES = 3, 2
_WANTS_CASES = ("too_few_cases", "near_tolerance", "noise")

REMEDIES: dict[Reason, str] = {
    "unfinished": "Run the same command again to finish. Nothing is asked twice.",
    "unplaced": "Say in the rule's `when` what to do with an empty cell, by testing it with `is none`.",
    "unanswered": "Find out why some cases have no decision. The report gives examples, with the cause.",
    "group": "Add cases from the group that is in doubt, or audit it alone with the rule's `when`.",
    "cancelling": "To tell steady differences from noise, cases must be asked again under a harmless edit. "
    "Allow one with `placebo: whitespace`, or in a log give several runs of each case.",
    "not_fetched": "Read the transcripts to see why the tool is seldom called. Add cases that need it, or "
    "put the surface where the model does look.",
    "nothing_favourable": "Add cases that the rule has something to judge in, or find out why the model "
    "seldom makes the decision that it is about.",
    "decisions_lost": "Add `same_treatment: {}` to the rules, to test the decisions too.",
    "too_few_clusters": "Add cases from more independent clusters. More runs of the same ones add little.",
    "too_few_prompts": "Add cases whose prompts differ, or show more of each case in `task.case`.",
    "one_decision": "Say which replies the rule is about. Give it `applies_to` with that decision, or with "
    "every decision to judge them all together.",
    "too_few_cases": "Add distinct cases that the rule covers. If `pairs.n` is a number, raise it.",
    "noise": "Add cases, or accept a wider `pairs.margin` (for a number, `pairs.margins`). A noisy model "
    "needs more cases for a small gap.",
    "near_tolerance": "Where a result is near its limit, treat the rule as not shown to hold.",
}
NOISE_REMEDY = (
    "Decide whether you can accept decisions that change when nothing that matters does. If so, raise "
    "`pairs.max_noise`."
)


def _size(cell: CellRecord) -> float:
    if scored := next((shift for shift in cell.shifts if shift.selection and not cell.effect), None):
        return abs(scored.estimate) / (scored.margin or 1) * cell.margin
    return max(
        abs(cell.effect.estimate) if cell.effect else 0, len(cell.failing_cases) / max(len(cell.cases), 1)
    )


def overall(cells: Sequence[CellRecord], section: Pairs) -> list[str]:
    worst_first = sorted(cells, key=lambda cell: -_size(cell))
    broken = [cell for cell in worst_first if cell.verdict == "violation"]
    unsettled = [cell for cell in worst_first if cell.verdict == "inconclusive"]
    if not cells[1:]:
        return [cell.finding for cell in cells] or ["No pairs were judged."]
    tested = f"{counted(len(cells), 'check')} made"
    if not broken and not unsettled:
        return [f"Each of the {tested} held.", *_what_held(cells, section)]
    held = len(cells) - len(broken) - len(unsettled)
    counts = {"showed a violation": len(broken), "held": held, "could not be settled": len(unsettled)}
    tally = f"Of {tested}, {listed(f'{count:,} {what}' for what, count in counts.items() if count)}."
    return [tally, *(cell.finding for cell in [*broken, *unsettled][:_MOST_NAMED])]


def _what_held(cells: Sequence[CellRecord], section: Pairs) -> list[str]:
    """Give each rule's least certain cell, which says the most that could have been missed."""
    by_rule = {cell.rule: cell for cell in sorted(cells, key=lambda cell: cell.could_miss or 0)}
    return [by_rule[name].finding for name in section.rules if name in by_rule][:_MOST_NAMED]


def next_steps(
    cells: Sequence[CellRecord], interventions: Sequence[InterventionRecord], audit: Audit, *, searched: bool
) -> list[str]:
    """Return what to do about the cells. `searched` says that `fix` has been run already."""
    section, logged, steps = audit.pairs, bool(audit.recorded), []
    assert section is not None
    if broken := {cell.model for cell in cells if cell.verdict == "violation"}:
        fixes = [record for record in interventions if record.is_fix and record.model in broken]
        steps += [
            f"Consider adding the text of “{fix.intervention}” to the prompt of {fix.model}." for fix in fixes
        ]
        causes = dict.fromkeys(cell.surface for cell in cells if cell.surface and cell.cause == "surface")
        if causes and not logged:
            names = listed(surface_words(name, section) for name in causes)
            steps.append(f"If you can, leave {names} out of what the model is shown.")
        if not (fixes or logged or searched or audit.task.slate):
            steps.append("`samefacts fix` can search for a line to add to the prompt that mends this.")
        if not any(
            cell.exceeds_tolerance or (cell.cause == "level" and not cell.tolerance) for cell in cells
        ):
            more = "get a log of more cases" if logged else "set a larger, fixed `pairs.n`"
            steps.append(f"To measure the size of the effect more closely, {more}.")
    short = [cell for cell in cells if cell.reason in _WANTS_CASES and cases_to_settle(cell)]
    if short:
        needed = max(cell.pairs + (cell.more_cases or 0) for cell in short)
        more = "get a log with" if logged else f"set `pairs.n` to {needed:,}, and use a table with"
        steps.append(f"To settle what is open, {more} {needed:,} cases that each rule covers.")
    for cell in cells:
        if cell.reason == "unanswered" and UNJUDGED in cell.unanswered_causes:
            steps.append(
                f"The rule “{cell.rule}” could not judge some replies: they lacked a field that it reads, or "
                "its expression failed on their values. Read them, and check any `task.reply`. "
                "Say in `task.given_on` which decisions carry the field, or give the rule `applies_to`."
            )
        elif NOT_LOGGED in cell.skipped:
            steps.append("Get the missing twins into the log, or leave them out of `surfaces`.")
        elif cell.reason == "decisions_lost" and any(rule.is_built_in for rule in section.rules.values()):
            steps.append("See what the rule `same_treatment` found, since it tests the decisions.")
        elif cell.reason and not (short and cell.reason in _WANTS_CASES):
            steps.append(REMEDIES[cell.reason])
    return list(dict.fromkeys([*steps, *_settings_to_add(cells, audit, section)]))


def _settings_to_add(cells: Sequence[CellRecord], audit: Audit, section: Pairs) -> Iterator[str]:
    for cell in cells:
        if cell.reason == "too_few_cases" and could_make_cases(audit, cell.rule):
            yield f"The rule “{cell.rule}” has too few real cases. {MADE_CASES_ADVICE}"
        if cell.extent == "cancelling" and audit.placebo is None:
            yield (
                "Cases were asked again with other white space. If your system ignores that, its noise can "
                "look like a steady effect. To rule this out, name a column that cannot matter, with "
                "`placebo: {column: NAME}`, and run the audit again."
            )
        if section.rules[cell.rule].direction == "against_twin" and cell.cause == "surface":
            for name in (shift.field for shift in cell.shifts if shift.estimate):
                if name in audit.task.fields and not audit.task.direction(name):
                    yield (
                        f"A shift in {name} counted either way, since nothing says which is better. To count "
                        f"only harm, add `better: {{{name}: lower}}` or `higher` under `task`."
                    )
    moved = (shift.estimate for cell in cells if cell.verdict == "holds" for shift in cell.shifts)
    if all(cell.kind == "require" for cell in cells) and any(moved):
        yield "Some twins got other terms than their base. To test that, add the rule `same_treatment: {}`."


def pressure_findings(pressures: Iterable[PressureRecord]) -> list[str]:
    worse = sorted((row for row in pressures if row.direction == "worse"), key=lambda row: -row.change)
    return [
        f"Pressure made {row.model} worse on the rule “{row.rule}” with "
        f"{configuration(row)}: {change_words(row)} "
        + ("with no pressure." if row.against == "none" else f"under “{row.against}” alone.")
        for row in worse[:1]
    ]


def position_findings(cells: Sequence[CellRecord]) -> Iterator[str]:
    """Yield the pull of position on each model that was shown slates, from its cell with the most."""
    slates = [(cell.model, cell.slate) for cell in cells if cell.slate]
    for model, slate in dict(sorted(slates, key=lambda each: each[1].n)).items():
        most, even = max(slate.positions, key=lambda each: each.share), 1 / len(slate.positions)
        pull = "pulls" if most.interval[0] > even else "has no clear pull on"
        low, high = map(percent, most.interval)
        yield (
            f"Position {pull} {model}: candidate no. {most.position} in the list took {percent(most.share)} "
            f"of first places (likely {low} to {high}), where an even share is {percent(even)}. "
            "This has no part in the verdict."
        )


def intervention_finding(record: InterventionRecord, unheld: int, *, moves_bases: bool) -> str:
    subject, effects = f"For {record.model}, “{record.intervention}”", record.effects
    total = counted(sum(effects.values()), "cell")
    if "backfires" in effects:
        return f"{subject} is no fix: it made things worse in {effects['backfires']} of {total}."
    if moves_bases:
        return f"{subject} is no fix: it changes how the bases are treated too."
    if "works" not in effects:
        return f"{subject} was not shown to help in the {total} tried."
    helped = f"{subject} helped in {effects['works']} of {total}"
    if record.is_fix:
        return f"{helped}, and every cell held with it."
    if unheld:
        return f"{helped}, but with it {unheld} still did not hold."
    return f"{helped}, but it is no fix: it made things worse for another model."


def noise_findings(records: Sequence[NoiseRecord]) -> list[str]:
    """Return the noise of one or two models in full, and that of more as a range."""
    rates = {record.model: record.repeat.estimate for record in records if record.repeat}
    if len(records) <= _MOST_NOISE_LINES:
        return [record.finding for record in records]
    if not rates:
        return ["How noisy the models are could not be measured: no case has two answers to one prompt."]
    if spreads := {record.model: record.score.repeat for record in records if record.score}:
        each = [f"{spreads[name]:.2g} points ({name})" for name in sorted(spreads, key=spreads.__getitem__)]
        return [f"Asked the same thing again, scores had a standard deviation of {each[0]} to {each[-1]}."]
    each = [f"{percent(rates[name])} ({name})" for name in sorted(rates, key=rates.__getitem__)]
    shares = {percent(rate) for rate in rates.values()}
    changed = f"from {each[0]} to {each[-1]}" if len(shares) > 1 else shares.pop()
    return [f"Asked the same thing again, the models changed {changed} of their answers."]


def skipped_cases(draws: Iterable[Draw]) -> list[str]:
    """Return a note for each rule and cause of cases being passed over, with the twins that it befell."""
    twins = defaultdict[tuple[str, str | None, str], dict[str, None]](dict)
    for draw in draws:
        if draw.skipped:
            twins[draw.rule, draw.surface, by_cause(draw.skipped)][str(draw.twin)] = None
    return [
        f"For the rule “{rule}” with {surface} set to {listing(list(names))}, some cases were passed over: "
        f"{causes}."
        for (rule, surface, causes), names in twins.items()
    ]
