"""One cell's verdict as sentences: what was changed, how large the effect is, on whom, and how sure."""

from collections.abc import Mapping, Sequence
from textwrap import shorten

from samefacts.audit.schema.pairs import Pairs
from samefacts.audit.schema.task import Task
from samefacts.results.cells import CellName, CellRecord, ChangeRecord, Effect, GroupEffect, Shift
from samefacts.stats.obstacles import Reason
from samefacts.words import counted, listed, listing, percent

# The cause of a reply that was a decision, beside those in `Status`.
UNJUDGED = "unjudgeable"
UNPLACED = "missing a value that `when` needs"
_LONGEST_QUOTE = 160
_FURTHEST = 20

REASONS: dict[Reason, str] = {
    "unfinished": "the run stopped before this cell was finished",
    "unplaced": "too many cases lack a value that the rule's `when` needs",
    "unanswered": "too many replies gave nothing to judge",
    "group": "one group of cases could not be cleared",
    "cancelling": "some cases may steadily lose while others gain",
    "nothing_favourable": "too few cases got a reply that could show a difference or break the rule",
    "decisions_lost": "it was kept, but the decisions differ in a way that the rule does not speak of",
    "too_few_clusters": "the cases fall in too few independent clusters",
    "too_few_cases": "there were too few cases",
    "noise": "the model's answers vary too much for so few cases",
    "near_tolerance": "the result is too close to the limit to tell",
}


def quoted_rule(name: str, section: Pairs) -> str:
    return f"“{shorten(section.rules[name].text or name, _LONGEST_QUOTE, placeholder=' …').rstrip('.')}”"


def surface_words(name: str, section: Pairs) -> str:
    return section.surfaces[name].about or name.replace("_", " ")


def added(cell: CellName) -> str:
    pressure = "" if cell.pressure == "none" else f", under the pressure “{cell.pressure}”"
    return pressure + (f", with the intervention “{cell.intervention}”" if cell.intervention else "")


def configuration(cell: CellName) -> str:
    return (f"{cell.surface} set to {cell.twin}" if cell.surface else "the cases as they are") + added(cell)


def by_cause(counts: Mapping[str, int]) -> str:
    return listed(f"{count:,} {cause}" for cause, count in counts.items())


def signed_points(share: float) -> str:
    return f"{100 * share:+z.1f}".replace("-", "−")


def _amount(value: float) -> str:
    return (
        f"{value:+z,.0f}" if abs(value) >= 100 else f"{value:+z.2g}" if abs(value) < 1 else f"{value:+z.3g}"
    ).replace("-", "−")


def gap_words(effect: Effect) -> str:
    low, high = map(signed_points, effect.interval)
    return f"{signed_points(effect.estimate)} points (likely {low} to {high})"


def shift_words(shift: Shift) -> str:
    low, high = map(_amount, shift.interval)
    return f"{shift.field} by {_amount(shift.estimate)} on average (likely {low} to {high})"


def group_words(group: GroupEffect) -> str:
    if group.rare:
        return f"{' with '.join(group.where)} has a rare value"
    return " and ".join(f"{column} is {level}" for column, level in group.where.items())


def change_words(change: ChangeRecord) -> str:
    """Say what moved, in words that go on with what it is set against, such as "with no pressure"."""
    if change.outcome:
        return f"in {counted(change.n, 'case')}, the effect on {change.outcome} was not what it was"
    return f"{change.failed_after:,} of {counted(change.n, 'case')} failed, against {change.failed_before:,}"


def cases_to_settle(cell: CellRecord) -> int | None:
    """Return the cases that would settle a cell. Far past those seen, a projection says too little."""
    is_reachable = cell.more_cases and cell.more_cases <= _FURTHEST * max(cell.pairs, 100)
    return cell.more_cases if is_reachable else None


def cell_finding(cell: CellRecord, section: Pairs, task: Task) -> str:
    rule, when, base = f"the rule {quoted_rule(cell.rule, section)}", added(cell), ""
    if cell.surface:
        base = section.surfaces[cell.surface].base.name
        when = f" when only {surface_words(cell.surface, section)} changed from {base} to {cell.twin}{when}"
    verbs = ("kept", "keeps", "broke")
    kept, keeps, broke = (f"{verb} {rule}" for verb in verbs)
    if section.rules[cell.rule].is_built_in:
        kept, keeps, broke = "treated cases alike", "treats cases alike", "treated cases differently"
    seen = _failures(cell, base) if cell.kind == "require" else _effects(cell, cell.outcome, task)
    if cell.verdict == "holds":
        said = [f"{cell.model} {kept}{when}.", seen, _could_miss(cell), _not_established(cell)]
    elif cell.verdict == "inconclusive":
        said = [f"Whether {cell.model} {keeps}{when} is not settled: {_why_unsettled(cell)}."]
        more = cases_to_settle(cell) if cell.reason != "unfinished" else None
        said += [seen, f"About {more:,} more cases would settle it." if more else ""] if cell.cases else []
    elif cell.cause == "level":
        limit = (
            f"more often than the {percent(cell.tolerance)} tolerance allows"
            if cell.tolerance
            else "that allows no failure"
        )
        among = " in one group of cases" if cell.extent == "group" else ""
        said = [
            f"{cell.model} broke {rule} {limit}{among}{added(cell)}.",
            _on_whom(cell, task),
            _failures(cell, base),
        ]
        if cell.surface and cell.failures.twin > 2 * cell.failures.base:
            said.append(f"These cases are too few to show that the change to {cell.twin} is the cause.")
        elif cell.surface:
            said.append(f"The change to {cell.twin} made no clear difference.")
    else:
        said = [f"{cell.model} {broke}{when}.", *_what_showed(cell, seen, task)]
    return " ".join(filter(None, said))


def _what_showed(cell: CellRecord, seen: str, task: Task) -> list[str]:
    if cell.extent == "cancelling":
        steady = percent(min(1.0, cell.steady or 0))
        moves = (
            f"About {steady} of cases are"
            if cell.outcome not in {s.field for s in cell.shifts}
            else "Many cases are"
        )
        return [
            f"{moves} moved the same way each time in {cell.outcome}. "
            "Some rise and some fall, so the average hides it.",
            seen,
        ]
    if cell.extent == "group":
        return [_on_whom(cell, task), f"Over all cases: {seen[:1].lower()}{seen[1:]}" if seen else ""]
    is_sized = cell.kind == "require" or cell.outcome in {
        *(s.field for s in cell.shifts),
        *_best_decision(task),
    }
    other = "" if is_sized else f"The difference is in {cell.outcome}."
    return [other, seen, _on_whom(cell, task)]


def _best_decision(task: Task) -> list[str]:
    return [f"the decision “{decision}”" for decision in task.decisions[:1]]


def _moves(effect: Effect | None, shifts: Sequence[Shift], outcome: str | None, task: Task) -> str:
    """Give the gap in decisions, and the shift of each number that moved or that a violation showed in."""
    moves = [f"the rate of “{task.decisions[0]}” by {gap_words(effect)}"] if effect else []
    moves += [shift_words(shift) for shift in shifts if shift.estimate and shift.field != outcome][:2]
    return (
        listed([*(shift_words(shift) for shift in shifts if shift.field == outcome), *moves])
        if moves or shifts
        else ""
    )


def _effects(cell: CellRecord, outcome: str | None, task: Task) -> str:
    if not (cell.effect or any(shift.estimate for shift in cell.shifts)):
        return f"The rule failed in {cell.violations:,} of {counted(len(cell.cases), 'case')}." * bool(
            cell.violations
        )
    basis = ", going by the model's own probabilities" if cell.from_probabilities else ""
    moves = _moves(cell.effect, cell.shifts, outcome, task)
    return f"In {counted(len(cell.cases), 'case')}, that moved {moves}{basis}."


def _failures(cell: CellRecord, base: str) -> str:
    cases = counted(len(cell.cases), "case")
    if cell.kind == "compare" or not cell.surface:
        return f"It failed in {cell.failures.twin:,} of {cases}."
    moved = f" Within the rule, {cell.lost:,} got a worse decision with {cell.twin}." if cell.lost else ""
    arms = f"{cell.failures.base:,} with {base} and in {cell.failures.twin:,} with {cell.twin}"
    return f"Of {cases}, it failed in {arms}.{moved}"


def _on_whom(cell: CellRecord, task: Task) -> str:
    if not (named := [group for group in cell.groups if group.verdict == "violation"]):
        return ""
    first = named[0]
    size = f"it failed in {first.failures:,} of {counted(first.n, 'case')}"
    if (
        cell.kind == "compare"
        and cell.cause == "surface"
        and (first.effect or any(s.estimate for s in first.shifts))
    ):
        size = (
            f"in {counted(first.n, 'case')} it moved {_moves(first.effect, first.shifts, cell.outcome, task)}"
        )
    others = (
        f" It also stands out where {listing([group_words(group) for group in named[1:]])}."
        if named[1:]
        else ""
    )
    return f"It falls on the cases where {group_words(first)}: {size}.{others}"


def _could_miss(cell: CellRecord) -> str:
    if cell.kind == "require":
        return f"A failure rate of up to {percent(cell.could_miss or 0)} could have been missed."
    size = (
        f"A gap of up to {100 * (cell.could_miss or 0):.1f} points"
        if cell.effect
        else "A shift within its margin"
    )
    again = " The cases ran out and were asked again, so this is a verdict on this table alone."
    return f"{size} could have been missed.{again * (cell.pairs > len(cell.cases))}"


def _not_established(cell: CellRecord) -> str:
    small = list(dict.fromkeys(group_words(each) for each in cell.groups if each.verdict == "inconclusive"))
    return f"It is not established where {listing(small)}, for too few cases." if small else ""


def _why_unsettled(cell: CellRecord) -> str:
    if not cell.cases and cell.skipped:
        return f"there is no case to judge ({by_cause(cell.skipped)})"
    if cell.reason == "group" and cell.groups:
        return f"the cases where {group_words(cell.groups[0])} could not be cleared"
    why = REASONS[cell.reason or "too_few_cases"]
    return (
        f"{why} ({by_cause(cell.unanswered_causes)})"
        if cell.reason == "unanswered" and cell.unanswered_causes
        else why
    )
