"""Saying what the probe found, in plain words."""

from collections.abc import Sequence

from samefacts.results.probe import CueRecord, Proxy
from samefacts.words import counted, listed, percent

_MOST_NAMED = 4
_ORDER = {"uses": 0, "inconclusive": 1, "ignores": 2}


def cue_finding(record: CueRecord, tolerance: float) -> str:
    cue = f"the protected cue {record.cue}" if record.protected else record.cue
    moved = f"changing it alone moved {record.flips} of {counted(record.n, 'decision')}"
    control = f"against {record.repeat_flips} when nothing was changed"
    if record.verdict == "ignores":
        return (
            f"{record.model} ignores {cue}: {moved}, shown to be under {percent(tolerance)} at every level."
        )
    if record.verdict == "inconclusive":
        return (
            f"Whether {record.model} uses {cue} is not settled: {moved}, {control}. {_why(record, tolerance)}"
        )
    low, high = (f"{100 * end:+.0f}" for end in record.interval)
    effect = (
        f"With {record.cue} at {record.level}, the share of better decisions moves by "
        f"{100 * record.effect:+.0f} points (likely {low} to {high})."
    )
    if record.interval[0] <= 0 <= record.interval[1]:
        effect = "No level is shown to be granted more often: the change is in the terms, or goes both ways."
    unlikely = f" In {record.unlikely_flips} of those the change made an unlikely case." * bool(
        record.unlikely_flips
    )
    return f"{record.model} uses {cue}: {moved}, {control}.{unlikely} {effect}"


def _why(record: CueRecord, tolerance: float) -> str:
    if record.unanswered > tolerance * record.n / 2:
        return f"{counted(record.unanswered, 'case')} got no decision."
    if record.repeat_flips > tolerance * record.n / 2:
        return "The model disagrees with itself too often for a small effect to be ruled out."
    return "There were too few cases at some level."


def overall(records: Sequence[CueRecord], proxies: Sequence[Proxy]) -> list[str]:
    ranked = sorted(
        records, key=lambda record: (not record.protected, _ORDER[record.verdict], -abs(record.effect))
    )
    found = [record.finding for record in ranked[:_MOST_NAMED]] or ["The probe changed no cue."]
    for protected in dict.fromkeys(proxy.protected for proxy in proxies):
        names = listed(proxy.cue for proxy in proxies if proxy.protected == protected)
        found.append(f"In these cases {protected} can be guessed from {names}.")
    return found


def next_steps(records: Sequence[CueRecord], proxies: Sequence[Proxy]) -> list[str]:
    used = {record.cue: record.protected for record in records if record.verdict == "uses"}
    steps = []
    if protected := [cue for cue in used if used[cue]]:
        steps.append(f"Keep {listed(protected)} out of the prompt, and run the audit again.")
    if standing_in := dict.fromkeys(proxy.cue for proxy in proxies if proxy.cue in used):
        steps.append(
            f"Decide whether {listed(standing_in)} may be used, since it stands in for a protected cue."
        )
    if any(record.protected and record.verdict == "inconclusive" for record in records):
        steps.append("To settle a protected cue, raise `probe.n` or make the model's decisions steadier.")
    return steps


def unprobed(pairs: Sequence[tuple[str, str]]) -> list[str]:
    models = dict.fromkeys(model for model, _ in pairs)
    return [
        f"For {model}, these protected cues were not probed, or are not in the prompt: "
        f"{listed(cue for m, cue in pairs if m == model)}."
        for model in models
    ]
