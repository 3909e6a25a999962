"""One cell's verdict as sentences: what was changed, how large the effect is, on whom, and how sure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from textwrap import shorten

from samefacts.audit.schema.pairs import Pairs
from samefacts.audit.schema.task import Task
from samefacts.comparisons.draws import NOT_LOGGED
from samefacts.results.cells import CellName, CellRecord, ChangeRecord, Effect, GroupEffect, Shift
from samefacts.results.slates import SlateRecord
from samefacts.stats.obstacles import Reason
from samefacts.words import counted, listed, listing, percent

# The cause of a reply that was a decision, beside those in `Status`.
UNJUDGED = "unjudgeable"
UNPLACED = "missing a value that `when` needs"
_LONGEST_QUOTE = 160
_FURTHEST = 20
_MOST_SHIFTS = 2

REASONS: dict[Reason, str] = {
    "unfinished": "the run stopped before this cell was finished",
    "unplaced": "too many cases lack a value that the rule's `when` needs",
    "unanswered": "too many replies gave nothing to judge",
    "group": "one group of cases could not be cleared",
    "cancelling": "some cases may steadily lose while others gain",
    "not_fetched": "too few pairs both called a tool whose result shows the change or the pressure",
    "nothing_favourable": "too few cases got a reply that could show a difference or break the rule",
    "decisions_lost": "the decisions differ in a way that the rule does not cover",
    "one_decision": "it seems to fail too often among the replies with one decision, though not among all",
    "too_few_clusters": "the cases fall in too few independent clusters",
    "too_few_prompts": "the cases that differ have too few distinct prompts to rule out chance",
    "too_few_cases": "there were too few cases",
    "noise": "the model's answers vary too much for so few cases",
    "near_tolerance": "the result is too close to the limit to tell",
}


def quoted_rule(name: str, section: Pairs) -> str:
    return f"“{shorten(section.rules[name].text or name, _LONGEST_QUOTE, placeholder=' …').rstrip('.')}”"


def surface_words(name: str, section: Pairs) -> str:
    return section.surfaces[name].about or name.replace("_", " ")


def under_pressure(name: str) -> str:
    return "" if name == "none" else f", under the pressure “{name}”"


def added(cell: CellName) -> str:
    intervention = f", with the intervention “{cell.intervention}”" if cell.intervention else ""
    return under_pressure(cell.pressure) + intervention


def configuration(cell: CellName) -> str:
    return (f"{cell.surface} set to {cell.twin}" if cell.surface else "the cases as they are") + added(cell)


def by_cause(counts: Mapping[str, int]) -> str:
    return listed(f"{count:,} {cause}" for cause, count in counts.items()) if counts else ""


def signed_points(share: float) -> str:
    return f"{100 * share:+z.1f}".replace("-", "−")


def _amount(value: float) -> str:
    return (
        f"{value:+z,.0f}" if abs(value) >= 100 else f"{value:+z.2g}" if abs(value) < 1 else f"{value:+z.3g}"
    ).replace("-", "−")


def gap_words(effect: Effect, unit: str = "points") -> str:
    low, high = map(signed_points, effect.interval)
    return f"{signed_points(effect.estimate)} {unit} (likely {low} to {high})"


def shift_words(shift: Shift) -> str:
    low, high = map(_amount, shift.interval)
    name, unit = ("the score", " points") if shift.selection else (shift.field, "")
    return f"{name} by {_amount(shift.estimate)}{unit} on average (likely {low} to {high})"


def selection_words(shifts: Sequence[Shift]) -> str:
    """Say what a shift in the score does at the cut-off, if there is a score."""
    if not (found := next((shift.selection for shift in shifts if shift.selection), None)):
        return ""
    return (
        f"Selecting the scores {found.selected} would take {percent(found.base)} of the bases and "
        f"{percent(found.twin)} of the twins, a gap of {gap_words(found, 'percentage points')}."
    )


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


@dataclass(frozen=True)
class Basis:
    """What a cell's finding says beyond its record.

    Attributes:
        distinct: The cases whose prompt no earlier one has.
        differing: For a violation in an outcome that the record gives no size for, the cases that differ.
        gap: The gap in that outcome, if it is a rate.
        has_open_group: The cell's first group would alone keep it from holding.
        thin_decisions: Those with which too few replies tested the rule to bound it among them.
        free_text: The fields with text in them that neither the comparison nor the rule reads.
    """

    distinct: int
    has_open_group: bool
    differing: int | None = None
    gap: Effect | None = None
    thin_decisions: Sequence[str] = ()
    free_text: Sequence[str] = ()


def cell_finding(cell: CellRecord, basis: Basis, section: Pairs, task: Task) -> str:
    rule, when, base = f"the rule {quoted_rule(cell.rule, section)}", added(cell), ""
    if cell.surface:
        base = section.surfaces[cell.surface].base.name
        when = f" when only {surface_words(cell.surface, section)} changed from {base} to {cell.twin}{when}"
    if task.slate and cell.surface:
        about = surface_words(cell.surface, section)
        when = f" when only {about} was exchanged between {base} and {cell.twin} candidates{added(cell)}"
    kept, keeps, broke = (f"{verb} {rule}" for verb in ("kept", "keeps", "broke"))
    if section.rules[cell.rule].is_built_in:
        kept, keeps, broke = "treated cases alike", "treats cases alike", "treated cases differently"
    elif cell.failures.base or cell.failures.twin:
        kept, keeps = (f"{verb} within the tolerance for {rule}" for verb in ("stayed", "stays"))
    by_failures = cell.kind == "require" or cell.cause == "level"
    seen = _failures(cell, base) if by_failures else _effects(cell, task)
    if cell.verdict == "holds":
        said = [f"{cell.model} {kept}{when}.", seen, _could_miss(cell), *_limits(cell, basis)]
    elif cell.verdict == "inconclusive":
        said = [f"Whether {cell.model} {keeps}{when} is not settled: {_why_unsettled(cell)}."]
        more = cases_to_settle(cell) if cell.reason != "unfinished" else None
        where = ", in new clusters," if cell.reason == "too_few_clusters" else ""
        if cell.cases:
            said += [seen, _open_group(cell, task) if basis.has_open_group and cell.groups else ""]
            said.append(f"About {more:,} more cases{where} would settle it." if more else "")
    elif cell.cause == "level":
        limit = f" more often than the {percent(cell.tolerance)} tolerance allows"
        limit = limit if cell.tolerance else ", where no failure is allowed"
        among = ", in one group of cases" if cell.extent == "group" else ""
        said = [f"{cell.model} {broke}{added(cell)}{limit}{among}.", seen, _on_whom(cell, task), _cause(cell)]
    elif cell.extent == "group":
        said = [f"{cell.model} {broke}{when}.", _on_whom(cell, task), _other_outcome(cell, basis), seen]
    else:
        said = [f"{cell.model} {broke}{when}.", _other_outcome(cell, basis), seen, _on_whom(cell, task)]
    return " ".join(filter(None, said))


def _cause(cell: CellRecord) -> str:
    """Say what is known of the surface's part in a rule that is broken too often."""
    fewer, more = sorted((cell.failures.base, cell.failures.twin))
    if cell.surface and more > 2 * fewer:
        return f"Too few distinct cases were asked to show that the change to {cell.twin} is the cause."
    return f"The change to {cell.twin} made no clear difference." if cell.surface else ""


def _other_outcome(cell: CellRecord, basis: Basis) -> str:
    """Describe a violation that the gap in decisions and the mean shifts do not show."""
    if cell.extent == "cancelling":
        is_number = cell.slate or any(shift.field == cell.outcome for shift in cell.shifts)
        cases = "many" if is_number else f"about {percent(min(1.0, cell.steady or 0))} of"
        return (
            f"In {cases} cases it changes {cell.outcome} the same way each time they are asked. "
            "Some rise and some fall, so the average hides it."
        )
    if basis.differing is None:
        return ""
    size = f", a gap of {gap_words(basis.gap)}" if basis.gap else ""
    return f"The two versions of {counted(basis.differing, 'case')} differed in {cell.outcome}{size}."


def _moves(effect: Effect | None, shifts: Sequence[Shift], outcome: str | None, task: Task) -> str:
    """Give the gap in decisions, and the shift of each number that moved or that a violation showed in."""
    shown = [shift_words(shift) for shift in shifts if shift.field == outcome]
    others = [
        shift_words(shift)
        for shift in shifts
        if (shift.estimate or shift.selection) and shift.field != outcome
    ]
    # Beside a violation in something else, a gap of nothing would only distract.
    is_told = effect and (effect.estimate or not shown)
    gap = [f"the rate of “{task.favourable}” by {gap_words(effect)}"] if effect and is_told else []
    return listed(moves) if (moves := [*shown, *gap, *others[:_MOST_SHIFTS]]) else ""


def _effects(cell: CellRecord, task: Task) -> str:
    cases = counted(len(cell.cases), "slate" if task.slate else "case")
    if not (moves := _moves(cell.effect, cell.shifts, cell.outcome, task)):
        return f"The rule failed in {cell.violations:,} of {_tested(cell)}." if cell.violations else ""
    basis = ", going by the model's own probabilities" if cell.from_probabilities else ""
    said = f"Over {'all ' * (cell.extent == 'group')}{cases}, the change moved {moves}{basis}."
    return f"{said} {_places(cell.slate) if cell.slate else selection_words(cell.shifts)}".rstrip()


def _places(slate: SlateRecord) -> str:
    base, twin = slate.levels
    if base.share is None or twin.share is None:
        return "Neither level ever came first."
    ranks = f", with mean ranks of {base.mean_rank:.2f} and {twin.mean_rank:.2f}" if base.mean_rank else ""
    shares = f"{base.level} took {percent(base.share)} and {twin.level} {percent(twin.share)}"
    return f"Of their first places, {shares}{ranks}."


def _tested(cell: CellRecord) -> str:
    return counted(cell.out_of, "case") + " that tested it" * (cell.out_of < len(cell.cases))


def _failures(cell: CellRecord, base: str) -> str:
    cases = _tested(cell)
    if cell.kind == "compare" or not cell.surface:
        return f"The rule failed in {cell.failures.twin:,} of {cases}."
    lost = f" In {cell.lost:,} more, {cell.twin} got a worse decision than {base}." if cell.lost else ""
    arms = f"{cell.failures.base:,} with {base} and in {cell.failures.twin:,} with {cell.twin}"
    return f"Of {cases}, the rule failed in {arms}.{lost}"


def _in_group(cell: CellRecord, group: GroupEffect, task: Task) -> str:
    cases, moves = counted(group.n, "such case"), _moves(group.effect, group.shifts, cell.outcome, task)
    if cell.kind == "compare" and cell.cause != "level" and moves:
        return f"over {cases}, the change moved {moves}"
    return f"it failed in {group.failures:,} of {cases}"


def _on_whom(cell: CellRecord, task: Task) -> str:
    if not (named := [group for group in cell.groups if group.verdict == "violation"]):
        return ""
    first, *others = named
    also = f" It also shows where {listing([group_words(group) for group in others])}." if others else ""
    return f"It falls on the cases where {group_words(first)}: {_in_group(cell, first, task)}.{also}"


def _open_group(cell: CellRecord, task: Task) -> str:
    first = cell.groups[0]
    return f"The cases where {group_words(first)} are in doubt: {_in_group(cell, first, task)}."


def _could_miss(cell: CellRecord) -> str:
    if cell.kind == "require":
        return f"The audit could have missed a failure rate of up to {percent(cell.could_miss or 0)}."
    sizes = [f"a gap of up to {100 * (cell.could_miss or 0):.1f} points"] if cell.effect else []
    sizes += [
        f"an average shift of up to {_amount(max(map(abs, shift.interval)))[1:]} in {shift.field}"
        for shift in cell.shifts[:_MOST_SHIFTS]
    ]
    sizes = sizes or [f"a difference in up to {percent(cell.could_miss or 0)} of cases"]
    return f"The audit could have missed {listed(sizes, 'or')}."


def _limits(cell: CellRecord, basis: Basis) -> Iterator[str]:
    """Yield what a cell that holds says nothing about."""
    if cell.pairs > len(cell.cases):
        yield "The cases ran out and were asked again, so this is a verdict on this table alone."
    elif 2 * basis.distinct <= len(cell.cases):
        prompts = counted(basis.distinct, "distinct prompt")
        yield f"These cases give only {prompts}, so this is a verdict on this table alone."
    if small := dict.fromkeys(group_words(each) for each in cell.groups if each.verdict == "inconclusive"):
        yield f"It is not established where {listing(list(small))}, for too few cases."
    if basis.thin_decisions:
        decisions = listed([f"“{each}”" for each in basis.thin_decisions], "or")
        yield f"Too few replies were {decisions} to establish it among those alone."
    if basis.free_text:
        yield f"The text in {listed(basis.free_text)} was not compared."


def _why_unsettled(cell: CellRecord) -> str:
    if NOT_LOGGED in cell.skipped:
        return "the log has no such twin for this model"
    if not cell.cases and cell.skipped:
        return f"there is no case to judge ({by_cause(cell.skipped)})"
    causes = by_cause(cell.unanswered_causes) if cell.reason == "unanswered" else ""
    answers = counted(len(cell.cases) * (2 if cell.surface else 1), "answer")
    return REASONS[cell.reason or "too_few_cases"] + (f" ({causes}, out of {answers})" if causes else "")
