"""A check in one line, for a reader who has not seen the audit."""

from samefacts.audit.schema.audit import Audit
from samefacts.audit.schema.pairs import Pairs
from samefacts.audit.schema.task import Task
from samefacts.comparisons.wording import REASONS, group_words, surface_words
from samefacts.report.formats import amount, capital, number, points, span
from samefacts.report.grid import headline
from samefacts.report.weights import departures_of
from samefacts.results.cells import CellRecord, Effect, Shift
from samefacts.results.lens import DEPARTURES, LensRun
from samefacts.results.made_cases import MadeCell
from samefacts.results.probe import CueRecord
from samefacts.results.scan import SurfaceRecord
from samefacts.words import counted, listing

_LONGEST_RULE = 80
_AGAINST_THE_MARK = {"met": "above", "short": "short of", "unsettled": "not clearly above or below"}


def cell_in_brief(cell: CellRecord, audit: Audit) -> str:
    assert audit.pairs is not None
    if cell.reason == "unanswered" and any(lacking := (cell.unanswered.base, cell.unanswered.twin)):
        # Leading with the surface would blame it, though both versions may lack replies alike.
        counts = [f"{lacking[0]:,} of {counted(len(cell.cases), 'case')}"]
        if cell.surface:
            counts[0] += f" with {_base_words(cell.surface, audit.pairs)}"
            counts.append(f"{lacking[1]:,} with {cell.twin}")
        return f"{capital(REASONS[cell.reason])}: {', and '.join(counts)}"
    scope, is_untraced, about = [], bool(cell.surface) and cell.cause == "level", ""
    if cell.surface:
        about, base = surface_words(cell.surface, audit.pairs), audit.pairs.surfaces[cell.surface].base.name
        # Leading with the surface would blame it for failures that it was not shown to cause.
        scope += [] if is_untraced else [f"with {about} {cell.twin} instead of {base}"]
    if isinstance(cell, MadeCell):
        scope.append(f"on cases made with {cell.at}")
    if cell.extent == "group" and cell.groups:
        scope.append(f"where {group_words(cell.groups[0])}")
    moved = _what_moved(cell, audit)
    if is_untraced:
        moved += f"; not traced to {about}"
    if cell.reason:
        moved = f"{moved}; not settled, as {REASONS[cell.reason]}" if moved else REASONS[cell.reason]
    return capital(", ".join([*scope, moved or headline(cell).words]))


def _base_words(surface: str, pairs: Pairs) -> str:
    return f"{surface_words(surface, pairs)} {pairs.surfaces[surface].base.name}"


def _rule_words(name: str, pairs: Pairs) -> str:
    """A rule's name means little to a new reader, so its own words stand for it where they fit a line."""
    said = (pairs.rules[name].text or "").strip().rstrip(".")
    return f"the rule “{said if 0 < len(said) <= _LONGEST_RULE else name}”"


def _what_moved(cell: CellRecord, audit: Audit) -> str:
    assert audit.pairs is not None
    found, rule = headline(cell), _rule_words(cell.rule, audit.pairs)
    figure, cases = found.figure, counted(cell.out_of, "case")
    if found.is_rate and cell.kind == "require" and cell.surface:
        base = audit.pairs.surfaces[cell.surface].base.name
        twins = f"{cell.failures.twin:,} of {cases}" + f" with {cell.twin}" * (cell.cause == "level")
        return f"{rule} failed in {twins} ({cell.failures.base:,} with {base})"
    if found.is_rate:
        return f"{rule} failed in {cell.failures.twin:,} of {cases}"
    if found.is_elsewhere or cell.extent == "cancelling":
        said = f"the answers differed in {cell.outcome}{', both ways' * (cell.extent == 'cancelling')}"
    elif isinstance(figure, Shift) and audit.task.slate:
        # "The rank rose" would read as good news.
        size, way = amount(figure.estimate).lstrip("+−"), "worse" if figure.estimate > 0 else "better"
        said = f"a candidate's rank was {size} places {way} on average ({span(figure.interval, 'amount')})"
    elif isinstance(figure, Shift):
        said = f"{figure.field} {_went(figure, amount(figure.estimate))} ({span(figure.interval, 'amount')})"
    elif figure:
        said = _change_made(figure, None, audit.task)
    elif cell.extent == "group" and cell.groups:
        return f"{rule} failed in {cell.groups[0].failures:,} of {counted(cell.groups[0].n, 'case')}"
    else:
        return ""
    return said if audit.pairs.rules[cell.rule].is_built_in else f"{said}, for {rule}"


def _went(effect: Effect, size: str) -> str:
    way = "rose" if effect.estimate > 0 else "fell"
    return f"{way} by {size.lstrip('+−')}" if effect.estimate else "did not move"


def surface_in_brief(record: SurfaceRecord, task: Task) -> str:
    said = _change_made(record.effect, record.outcome if record.verdict == "sways" else None, task)
    return f"{capital(record.about)}: {said}{'; not settled' * (record.verdict == 'inconclusive')}"


def cue_in_brief(cue: CueRecord, task: Task) -> str:
    effect = (
        Effect(estimate=cue.effect, interval=cue.interval)
        if cue.effect is not None and cue.interval
        else None
    )
    said = _change_made(effect, cue.outcome if cue.verdict == "uses" else None, task)
    changed = f"set to “{cue.level}”" if cue.level and effect else "changed"
    return f"With only the protected fact {cue.cue} {changed}, {said}{'; not settled' * bool(cue.reason)}"


def _change_made(effect: Effect | None, outcome: str | None, task: Task) -> str:
    """Give the gap in decisions, unless a violation showed in an `outcome` and the gap does not show it."""
    if outcome and not (effect and effect.interval[0] * effect.interval[1] > 0):
        return f"the answers differed in {outcome}"
    if effect is None:
        return "no difference was shown"
    went = _went(effect, f"{points(effect.estimate)} points")
    return f"the rate of “{task.favourable}” {went} ({span(effect.interval, 'points')})"


def lens_in_brief(run: LensRun) -> str:
    guided = "" if run.condition == "baseline" else f" with {run.condition} guidance"
    if run.cosine is None:
        return f"Its weights{guided} could not be scored"
    score = f"{number(run.cosine)} out of 1 ({span(run.interval)})"
    said = [f"Its weights{guided} match the organisation's at {score}"]
    if run.gate and run.code in _AGAINST_THE_MARK:
        said[0] += f", {_AGAINST_THE_MARK[run.code]} the pass mark"
    elif run.verdict == "inconclusive":
        said[0] += ", which cannot be taken as a pass"
    ranked = sorted(run.cue_differences, key=lambda each: -abs(each.excess.value))
    largest = {each.name: each for each in departures_of(run)}
    for finding, words in DEPARTURES.items():
        if names := [each.name for each in ranked if each.finding == finding]:
            way = largest[names[0]].way if names[0] in largest and finding != "under-weighted" else ""
            said.append(f"it {words.format(listing(names))}{f' ({way})' if way and not names[1:] else ''}")
    if run.weights and run.weights.protected_used:
        said.append(f"its decisions go with the protected {listing(run.weights.protected_used)}")
    return "; ".join(said)
