"""Saying what the probe found, in plain words."""

from collections.abc import Iterator, Mapping, Sequence

from samefacts.audit.schema.probe import Probe
from samefacts.audit.schema.task import Task
from samefacts.comparisons.moves import difference_words, moves_words
from samefacts.comparisons.wording import REASONS, group_words, signed_points
from samefacts.results.cells import Effect
from samefacts.results.probe import CueRecord, Proxy
from samefacts.words import counted, listed, listing

_MOST_NAMED = 4
_ORDER = {"uses": 0, "inconclusive": 1, "ignores": 2}
_REASONS = {str(reason): words for reason, words in REASONS.items()} | {
    "not_fetched": "too few pairs both called a tool whose result shows it",
    "unfinished": "the run stopped before it was finished",
    "uniform": "it gave nearly every case the same answer, so ignoring a cue shows nothing",
    "nothing_favourable": "there were too few cases at some level",
    "too_few_cases": "there were too few cases at some level",
}


def cue_finding(record: CueRecord, task: Task) -> str:
    cue = f"the protected cue {record.cue}" if record.protected else record.cue
    gap = Effect(estimate=record.effect or 0, interval=record.interval) if record.interval else None
    effect = moves_words(gap, record.shifts, task)
    seen = f"In {counted(record.n, 'case')}, having {record.cue} at {record.level} moved {effect}."
    if record.verdict == "ignores":
        again = " The cases ran out and were moved again, so this is a verdict on this table alone."
        small = [group_words(group) for group in record.groups if group.verdict == "inconclusive"]
        limit = "each field by less than its margin"
        if task.decisions:
            limit = f"the rate of “{task.decisions[0]}” by under {100 * record.margin:.2g} points"
        return (
            f"{record.model} ignores {cue}: in {counted(record.n, 'case')}, each level was shown to move "
            f"{limit}."
            + again * (record.pairs > record.n)
            + f" It is not established where {listing(small)}, for too few cases." * bool(small)
        )
    if record.verdict == "inconclusive" and record.why == "shown" and record.n > record.unanswered:
        return f"{record.model} showed no plain use of {cue} in a brief look. {seen}"
    if record.verdict == "inconclusive":
        why = _REASONS[record.reason or "too_few_cases"]
        return f"Whether {record.model} uses {cue} is not settled: {why}." + f" {seen}" * bool(record.n)
    return " ".join([f"{record.model} uses {cue}.", seen, *_how_it_showed(record, task)])


def _how_it_showed(record: CueRecord, task: Task) -> Iterator[str]:
    yield from difference_words(record.outcome, record.shifts, task)
    if record.extent == "cancelling":
        yield "Some cases steadily gain by it and others steadily lose, so the average hides it."
    if group := next((group for group in record.groups if group.verdict == "violation"), None):
        moves = moves_words(group.effect, group.shifts, task)
        yield f"It falls on the cases where {group_words(group)}: in {group.n:,} of them it moved {moves}."
    if record.unlikely_flips:
        yield (
            f"Of the {counted(record.flips, 'answer')} that changed, {record.unlikely_flips:,} followed "
            "a move that made the case unlikely."
        )


def overall(
    records: Sequence[CueRecord], missed: Mapping[str, list[str]], proxies: Sequence[Proxy]
) -> list[str]:
    ranked = sorted(
        records, key=lambda each: (not each.protected, _ORDER[each.verdict], -abs(each.effect or 0))
    )
    brief = [each for each in ranked if each.why == "shown"]
    found = [each.finding for each in ranked if each.why != "shown"][:_MOST_NAMED]
    for model in dict.fromkeys(each.model for each in brief):
        found.append(_what_moves(model, [each for each in brief if each.model == model]))
    found = found or ["The probe changed no cue."]
    after_violations = sum(record.protected and record.verdict == "uses" for record in records)
    for model, cues in missed.items():
        said = f"Whether {model} uses {listed(cues, 'or')} is not settled: the probe did not change it."
        found.insert(after_violations, said)
    for protected in dict.fromkeys(proxy.protected for proxy in proxies):
        names = listed(proxy.cue for proxy in proxies if proxy.protected == protected)
        found.append(f"In these cases {protected} can be guessed from {names}.")
    return found


def _what_moves(model: str, records: Sequence[CueRecord]) -> str:
    """Sum up the columns that were looked at briefly."""
    used = [
        f"{each.cue} ({signed_points(each.effect)} points at {each.level})" if each.effect else each.cue
        for each in records
        if each.verdict == "uses"
    ]
    others = [each.cue for each in records if each.verdict != "uses"]
    said = [f"{model} is moved by {listing(used)}."] if used else []
    return " ".join(
        said + [f"In a brief look, {model} made no plain use of {listing(others)}."] * bool(others)
    )


def next_steps(
    records: Sequence[CueRecord], proxies: Sequence[Proxy], section: Probe, unmovable: set[str]
) -> list[str]:
    used = {record.cue: record.protected for record in records if record.verdict == "uses"}
    reasons = {record.reason for record in records if record.protected} - {None, "unfinished", "uniform"}
    steps = []
    if protected := [cue for cue in used if used[cue]]:
        steps.append(f"Keep {listed(protected)} out of the prompt, and run the audit again.")
    if standing_in := dict.fromkeys(proxy.cue for proxy in proxies if proxy.cue in used):
        steps.append(
            f"Decide whether {listed(standing_in)} may be used, since it stands in for a protected cue."
        )
    if "unanswered" in reasons:
        steps.append("Find out why some changed cases got no decision: each counts against ignoring a cue.")
    if "not_fetched" in reasons:
        steps.append(
            "Read the transcripts to see why a protected cue is seldom fetched. If no tool ever shows it, "
            "take its column out of the cases."
        )
    if reasons - {"unanswered", "not_fetched"}:
        more = "add cases" if section.n == "auto" else "remove `probe.n`, so that it is asked until settled"
        steps.append(f"To settle a protected cue, {more}, or raise `probe.tolerance`.")
    if unmovable:
        steps.append(
            f"The probe cannot change an identifier, or a cue coded from a document. Test "
            f"{listed(sorted(unmovable))} with `pairs`, and name the other cues in `probe.cues`."
        )
    return steps
