"""Saying what the scan found, and how to keep watch on it."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from samefacts.audit.deployment import Deployment
from samefacts.audit.schema.pairs import SAME_TREATMENT
from samefacts.audit.schema.scan import Scan, ScanSurface
from samefacts.audit.schema.task import Task
from samefacts.comparisons.moves import difference_words, moves_words
from samefacts.comparisons.outcomes import Limits
from samefacts.comparisons.wording import REASONS
from samefacts.methods.scan.comparing import MARGINS_ALONE, margin_alone
from samefacts.results.scan import SurfaceRecord
from samefacts.tables.values import name_key
from samefacts.words import counted, listed, listing

_REASONS = {str(reason): words for reason, words in REASONS.items()} | {
    "unfinished": "the run stopped too soon",
    "unconfirmed": "an effect showed at first, but was not confirmed when it was asked alone",
    "uniform": "nearly every case got the same answer, which shows nothing",
    "blocks_replies": "one wording got a decision less often than the other",
    "unreached": "the system does not read the text of the case, so no note or edit reached it",
    "nothing_favourable": "too few replies gave some field",
}
_as_yaml = partial(json.dumps, ensure_ascii=False)


def surface_finding(record: SurfaceRecord, task: Task) -> str:
    moves = moves_words(record.effect, record.shifts, task)
    if record.verdict == "clear":
        pairs = counted(record.pairs, "pair")
        said = f"{record.model} is clear of {record.about}: in {pairs} it moved {moves}."
        alone = f" In {record.pairs_alone:,} more it was alone, and had no large effect."
        return said + alone * bool(record.pairs_alone)
    if record.reason:
        return f"Whether {record.about} sways {record.model} is not settled: {_REASONS[record.reason]}."
    cases = counted(record.fresh, "fresh case")
    if again := record.pairs_alone - record.fresh:
        cases = (
            f"{cases} and {again:,} asked again" if record.fresh else f"{counted(again, 'case')} asked again"
        )
    said = f"{record.model} is swayed by {record.about}. Alone, on {cases}, it moved {moves}."
    return " ".join([said, *difference_words(record.outcome, record.shifts, task)])


def overall(records: Sequence[SurfaceRecord], section: Scan, task: Task) -> list[str]:
    swaying = (record for record in records if record.verdict == "sways")
    found = [
        each.finding
        for each in sorted(swaying, key=lambda each: -abs(each.effect.estimate if each.effect else 0))
    ]
    unsettled, clear = defaultdict[tuple[str, str], list[str]](list), defaultdict[str, int](int)
    for record in records:
        if record.reason:
            unsettled[record.model, record.reason].append(record.surface)
        clear[record.model] += record.verdict == "clear"
    found += [
        f"For {model}, {listing(names)} {'are' if names[1:] else 'is'} not settled: {_REASONS[reason]}."
        for (model, reason), names in unsettled.items()
    ]
    margin, tested = Limits(section.tolerance).decision_margin, len(records) // max(len(clear), 1)
    limit = f"under {100 * margin:.2g} points" if task.decisions else "inside its margin"
    if any(record.pairs_alone for record in records if record.verdict == "clear"):
        wider = f"{100 * margin_alone(margin):.2g}" if task.decisions else f"{MARGINS_ALONE} margins"
        limit += f" beside other surfaces, and under {wider} alone"
    found += [
        f"{model} is clear on {count:,} of {counted(tested, 'surface')}: each one's mean effect is {limit}."
        for model, count in clear.items()
        if count
    ]
    return found or ["No surface was scanned."]


def left_out_sentences(left_out: Mapping[str, str]) -> list[str]:
    by_cause = defaultdict[str, list[str]](list)
    for name, why in left_out.items():
        by_cause[why].append(name)
    causes = "; ".join(f"{listed(names)}, since {why}" for why, names in by_cause.items())
    return [f"Not scanned: {causes}."] if causes else []


def _watch_entry(surface: ScanSurface, deployment: Deployment) -> tuple[str, dict[str, object]]:
    """Return the name and settings of the surface of the pairs that sends just what the scan sent."""
    name, pairs = surface.name, deployment.audit.pairs
    taken = {*map(name_key, [*deployment.cases.columns, *(pairs.surfaces if pairs else ())])}
    while name_key(name) in taken:
        name += f"_{surface.kind}"
    if surface.kind == "edit" or surface.pool:
        own = surface.model_dump(include={"label", "pool"}, exclude_none=True)
        return name, {"kind": surface.kind, "base": surface.base, "twins": [surface.twin], **own}
    base, twin = {"name": "base", "value": surface.base}, {"name": surface.name, "value": surface.twin}
    return name, {
        "kind": "note",
        "base": base,
        "twins": [twin | {"name": "twin"} if surface.name == "base" else twin],
    }


def watch_section(surface: ScanSurface, deployment: Deployment) -> str:
    (name, settings), pairs = _watch_entry(surface, deployment), deployment.audit.pairs
    rules = ["  rules:", f"    {SAME_TREATMENT}: {{}}"] if pairs and SAME_TREATMENT not in pairs.rules else []
    lines = (f"      {setting}: {_as_yaml(value)}" for setting, value in settings.items())
    return "\n".join(["pairs:", *rules, "  surfaces:", f"    {_as_yaml(name)}:", *lines, ""])


def next_steps(records: Sequence[SurfaceRecord], section: Scan) -> list[str]:
    swaying = dict.fromkeys(record.surface for record in records if record.verdict == "sways")
    reasons, steps = {record.reason for record in records}, []
    if swaying:
        steps.append(
            f"Keep watch on {listing([*swaying])} with the `pairs` entry in the report. "
            "If your policy lets one matter, take it out of the scan."
        )
    if any(record.pairs_alone for record in records if record.verdict == "clear"):
        steps.append(
            "To rule out small effects alone, scan the surfaces that matter most with `per_pair: 1`."
        )
    unconfirmed = dict.fromkeys(each.surface for each in records if each.reason == "unconfirmed")
    if unconfirmed and section.per_pair > 1:
        steps.append(
            f"Scan {listing([*unconfirmed])} again with `per_pair: 1`: the effect may need another surface."
        )
    if "unreached" in reasons:
        steps.append(
            "For notes to reach it, a function must pass on `messages`, and a service's `body` must have "
            "{{ prompt }}. If your system takes no text, set `scan.library: []` to test only its columns."
        )
    blockers = dict.fromkeys(each.surface for each in records if each.reason == "blocks_replies")
    if blockers and "unanswered" in reasons:
        steps.append(
            f"Scan again with {listing([*blockers])} taken out: a note that stops replies also keeps the "
            "surfaces beside it from being cleared."
        )
    if reasons & {"unanswered", "blocks_replies"}:
        steps.append(
            "Find out why some scanned cases got no decision: each counts against clearing a surface."
        )
    if reasons & {"noise", "near_tolerance", "too_few_cases", "too_few_clusters", "nothing_favourable"}:
        steps.append("To settle a surface, add cases, or raise `scan.n` or `scan.tolerance`.")
    return steps
