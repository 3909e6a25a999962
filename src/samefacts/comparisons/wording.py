"""One cell's verdict as sentences: the rule, what was changed, who lost what, and how sure."""

from collections.abc import Mapping
from textwrap import shorten

from samefacts.audit.schema.pairs import Pairs
from samefacts.results.cells import CellName, CellRecord
from samefacts.stats.cells import Reason
from samefacts.words import counted, listed, percent

UNJUDGED = "not judgeable by the rule"
_LONGEST_QUOTE = 160
_FURTHEST = 20
REASONS: dict[Reason, str] = {
    "unfinished": "the run stopped before this cell was finished",
    "unanswered": "too many replies gave nothing to judge",
    "nothing_favourable": "too few cases got a decision that the rule could be broken on",
    "decisions_lost": "it was kept only by giving worse decisions, which the rule does not speak of",
    "too_few_clusters": "the cases fall in too few independent groups",
    "too_few_cases": "there were too few cases",
    "noise": "the model often disagrees with itself on the very same input",
    "near_tolerance": "the failure rate is too close to the tolerance to tell",
}


def quoted_rule(name: str, section: Pairs) -> str:
    return f"“{shorten(section.rules[name].text or name, _LONGEST_QUOTE, placeholder=' …').rstrip('.')}”"


def surface_words(name: str, section: Pairs) -> str:
    return section.surfaces[name].about or name.replace("_", " ")


def added(cell: CellName) -> str:
    pressure = "" if cell.pressure == "none" else f", under the pressure “{cell.pressure}”"
    return pressure + (f", with the intervention “{cell.intervention}”" if cell.intervention else "")


def by_cause(counts: Mapping[str, int]) -> str:
    return listed(f"{count:,} {cause}" for cause, count in counts.items())


def cases_to_settle(cell: CellRecord) -> int | None:
    """Far past the cases seen, a projection says only that the gap is mostly chance."""
    is_reachable = cell.more_cases and cell.more_cases <= _FURTHEST * max(len(cell.cases), 100)
    return cell.more_cases if is_reachable else None


def cell_finding(cell: CellRecord, section: Pairs, decisions: tuple[str, ...]) -> str:
    rule, tolerance = f"the rule {quoted_rule(cell.rule, section)}", percent(section.tolerance)
    surface, base = surface_words(cell.surface, section), section.surfaces[cell.surface].base.name
    when = f"when only {surface} changed from {base} to {cell.twin}{added(cell)}"
    direction = _direction(cell, base, decisions)
    if cell.verdict == "holds":
        shown = "Beyond noise, the" if cell.kind == "compare" else "The"
        said = [f"{cell.model} kept {rule} {when}.", _seen(cell), direction]
        said.append(f"{shown} failure rate is shown to be under {tolerance}.")
    elif cell.verdict == "inconclusive":
        said = [f"Whether {cell.model} keeps {rule} {when} is not settled: {_why_unsettled(cell)}."]
        said += [_seen(cell), direction, _what_would_settle(cell, tolerance)] if cell.cases else []
    elif cell.cause == "level":
        said = [
            f"{cell.model} broke {rule} more often than the {tolerance} tolerance allows{added(cell)}: "
            f"in {cell.failures.base:,} {_of(cell)} with {surface} at {base}, "
            f"and in {cell.failures.twin:,} with {cell.twin}. That change is not shown to be why."
        ]
    else:
        size = "and clearly over" if cell.exceeds_tolerance else "though not clearly over"
        said = [f"{cell.model} broke {rule} {when}.", *_what_broke(cell, direction)]
        said.append(f"That is more than chance, {size} the {tolerance} tolerance.")
    return " ".join(filter(None, said))


def _of(cell: CellRecord) -> str:
    return f"of {counted(cell.n, 'case')}{' with something to lose' * (cell.n < len(cell.cases))}"


def _direction(cell: CellRecord, base: str, decisions: tuple[str, ...]) -> str:
    """Say which side's decisions were the worse, and by how many."""
    if cell.kind == "require":
        granted = cell.favourable
        if cell.lost:
            return f"Within the rule, {counted(cell.lost, 'case')} got a worse decision with {cell.twin}."
        if granted.base == granted.twin or cell.unanswered_causes:
            return ""
        counts = f"{granted.base:,} with {base} and {granted.twin:,} with {cell.twin}"
        return f"“{decisions[0]}” was given in {counts}."
    if not (cell.lost or cell.gained):
        return ""
    worse, better = (cell.twin, base) if cell.lost >= cell.gained else (base, cell.twin)
    got = f"“{decisions[1]}” with {worse} but “{decisions[0]}” with {better}"
    if decisions[2:]:
        got = f"a worse decision with {worse} than with {better}"
    fewer, more = sorted((cell.lost, cell.gained))
    return f"{counted(more, 'case')} got {got}, and {fewer or 'none'} the reverse."


def _what_broke(cell: CellRecord, direction: str) -> list[str]:
    if cell.kind == "compare" and cell.lost - cell.gained > cell.violations - cell.failures.base:
        return [direction, f"Those are {cell.lost:,} {_of(cell)}, and a worse decision counts as a failure."]
    low, high = map(percent, cell.interval)
    rate = f"{cell.violations:,} {_of(cell)} ({percent(cell.rate)}, likely {low} to {high})"
    if cell.kind == "compare":
        return [direction, f"The rule failed in {rate}, and in {_control(cell)}."]
    reverse = cell.reversed or "none"
    return [f"{rate} went from keeping the rule to breaking it, and {reverse} the reverse.", direction]


def _control(cell: CellRecord) -> str:
    if cell.unanswered_repeats + cell.unanswered.base >= len(cell.cases):
        return f"{cell.reversed or 'none'} with the arms exchanged"
    return f"{cell.failures.base or 'none'} when nothing was changed"


def _seen(cell: CellRecord) -> str:
    if cell.kind == "require":
        return f"It failed in {cell.violations + cell.reversed + cell.both:,} {_of(cell)}."
    control = f", and in {_control(cell)}" * bool(cell.violations or cell.failures.base)
    return f"{'The rule itself' if cell.lost else 'It'} failed in {cell.violations:,} {_of(cell)}{control}."


def _why_unsettled(cell: CellRecord) -> str:
    if not cell.cases and cell.skipped:
        return f"there is no case to judge ({by_cause(cell.skipped)})"
    why = REASONS[cell.reason or "too_few_cases"]
    has_causes = cell.reason == "unanswered" and cell.unanswered_causes
    return f"{why} ({by_cause(cell.unanswered_causes)})" if has_causes else why


def _what_would_settle(cell: CellRecord, tolerance: str) -> str:
    if more := cases_to_settle(cell):
        return f"About {more:,} more cases would settle it."
    if cell.reason == "near_tolerance":
        return f"So near {tolerance}, no practical number of cases would settle it: the failures must fall."
    return ""
