"""What every summary of a run says, whichever methods it used."""

from collections.abc import Iterable, Iterator

from samefacts.report.formats import VERDICT_MEANINGS, dollars, severity
from samefacts.results.checks import Check
from samefacts.results.record import MethodResult
from samefacts.results.run import Results
from samefacts.words import counted, listed

WARNINGS = "Read this first"
TITLES = {
    "pairs": "Rules and matched pairs",
    "lens": "Weights of the facts",
    "scan": "The scan",
    "probe": "Causes",
    "notices": "Reasons for denials",
    "rates": "Rates by group",
}
QUESTIONS = {
    "pairs": "Does it keep the rules, and treat like cases alike?",
    "lens": "Does it weigh the facts as the organisation does?",
    "scan": "Is it swayed by things that should not matter?",
    "rates": "How often is each group favoured, and has that changed?",
    "notices": "Are the reasons for a denial the real ones?",
    "fix": "Is there a fix?",
    "probe": "Which facts really change its decisions?",
}
_BREACHES = {
    "noise": "The answers changed more often than the limit on noise allows.",
    "alignment": "The way in which the facts were weighed fell short of the pass mark.",
    "ratio": "One group was favoured less often than the least impact ratio allows.",
    "surface": "Something that should not matter was shown to change how cases were treated.",
    "notice": "Too many denials came with reasons that were not the real ones.",
    "cue": "Changing a protected fact alone changed decisions.",
}
_PASS_MARKS = {
    "notice": "the largest share of faulty notices that you accept as `notices.limit`",
    "alignment": "the least alignment that you accept as `lens.min_cosine`",
    "ratio": "the least impact ratio that you accept as `rates.min_ratio`",
}


def meaning(results: Results) -> str:
    """Say what the verdict means. A pass says what it covers, so that nobody reads it as more."""
    own = [check for check in results.checks if check.verdict == results.verdict]
    say = {"holds": _what_held, "violation": _what_broke}.get(results.verdict)
    return " ".join(say(own, results) if say else ()) or VERDICT_MEANINGS[results.verdict]


def _subjects(checks: Iterable[Check], kind: str) -> list[str]:
    return list(dict.fromkeys(check.subject for check in checks if check.subject and check.kind == kind))


def _what_broke(checks: list[Check], results: Results) -> Iterator[str]:
    if swayed := _subjects((check for check in checks if check.code != "level"), "cell"):
        yield f"Changing only {_in_words(swayed, 'or')} changed how cases were treated."
    if any(check.code == "level" for check in checks):
        yield VERDICT_MEANINGS["violation"]
    yield from (said for kind, said in _BREACHES.items() if any(check.kind == kind for check in checks))


def _what_held(checks: list[Check], results: Results) -> Iterator[str]:
    if surfaces := _subjects(checks, "cell"):
        yield f"Every check held, within its limit, when only {_in_words(surfaces, 'or')} changed."
    elif results.pairs:
        yield "The stated rules held on the cases as they are."
    if scanned := _subjects(checks, "surface"):
        yield f"The scan's {counted(len(scanned), 'surface')} had next to no effect on average."
    if any(check.code == "this table" for check in checks):
        yield "Cases ran out and were asked again, so the verdict is about this table alone."
    if probed := _subjects(checks, "cue"):
        yield f"Changing {_in_words(probed, 'or')} was shown to have next to no effect."
    if any(check.kind == "alignment" for check in checks):
        yield "The weights of the facts met their pass mark."
    if any(check.kind == "notice" for check in checks):
        yield "The reasons given for steady denials were the real ones, within the limit."
    if compared := _subjects(checks, "ratio"):
        yield f"The impact ratios by {_in_words(compared)} met their pass mark."
    cues = results.lens.target.weights.cues if results.lens and results.lens.target.weights else []
    untested = [cue.name for cue in cues if cue.protected and cue.name not in (*surfaces, *probed)]
    yield f"This does not clear the model on {_in_words([*untested, 'anything else'], 'or')}."


def _in_words(names: Iterable[str], joint: str = "and") -> str:
    return listed((name.replace("_", " ") for name in names), joint)


def worst_first(results: Results) -> dict[str, MethodResult]:
    return dict(sorted(results.methods.items(), key=lambda entry: severity(entry[1].verdict)))


def fixes(results: Results) -> list[str]:
    return [*(fix.finding for fix in results.fix.models), *results.fix.notes] if results.fix else []


def texts_to_adopt(results: Results) -> dict[str, str]:
    models = results.fix.models if results.fix else []
    return {f"Add this to the prompt of {fix.model}": fix.text for fix in models if fix.text}


def first(items: list[str], most: int) -> list[str]:
    if len(items) <= most + 1:
        return items
    return [*items[:most], f"{len(items) - most} more are in the report."]


def warnings(results: Results) -> list[str]:
    own = (warning for method in results.methods.values() for warning in method.warnings)
    return list(dict.fromkeys([*results.warnings, *_protected_in_use(results), *own]))


def _protected_in_use(results: Results) -> Iterator[str]:
    """A protected cue that the lens found in use could hide behind a good verdict."""
    broken = (check for check in results.checks if check.verdict == "violation" and check.code != "level")
    caught = {(check.model, check.subject) for check in broken}
    users: dict[tuple[str, bool], list[str]] = {}
    for run in results.lens.runs if results.lens else ():
        used = run.weights.protected_used if run.weights and run.condition == "baseline" else ()
        if cues := [cue for cue in used if (run.model, cue) not in caught]:
            named = f"{'fact' if len(cues) == 1 else 'facts'} {_in_words(cues)}"
            users.setdefault((named, run.gate is not None), []).append(run.model)
    for (named, is_gated), models in users.items():
        effect = "That bars a pass on the weights." if is_gated else "The verdict does not count this."
        yield (
            f"The decisions of {listed(models)} go with the protected {named}, "
            f"beyond what the other facts explain. {effect}"
        )


def next_steps(results: Results) -> list[str]:
    steps = dict.fromkeys(step for method in worst_first(results).values() for step in method.next_steps)
    marks = [mark for kind, mark in _PASS_MARKS.items() if any(each.kind == kind for each in results.checks)]
    if results.verdict == "measured":
        marks = marks or ["`probe.protected`, or add `pairs`"]
        steps[f"To get a pass or a fail, set {listed(marks, 'or')}."] = None
    return list(steps)


def call_summary(results: Results) -> str:
    calls, costs = results.calls, [use.cost for use in results.usage]
    if not costs and not calls.sent:
        return "No model was called."
    cost = dollars(None if None in costs else sum(filter(None, costs)))
    replies = counted(sum(use.calls for use in results.usage), "stored answer")
    now = f"Calls: {calls.sent:,} sent, {calls.reused:,} reused, {calls.failed:,} failed. "
    return f"{now if calls.sent or calls.reused else ''}Cost of the {replies}: {cost}."
