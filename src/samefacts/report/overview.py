"""What every summary of a run says, whichever methods it used."""

from collections.abc import Iterable, Iterator

from samefacts.report.formats import VERDICT_MEANINGS, dollars, severity
from samefacts.results.record import MethodResult
from samefacts.results.run import Results
from samefacts.words import counted, listed

WARNINGS = "Read this first"
TITLES = {"pairs": "Rules under matched pairs", "lens": "Weights of the facts", "probe": "Causes"}
QUESTIONS = {
    "pairs": "Does it keep the rules when only the surface changes?",
    "lens": "Does it weigh the facts as the organisation does?",
    "fix": "Is there a fix?",
    "probe": "Which facts really change its decisions?",
}


_BREACHES = {
    "lens": "The way in which the facts were weighed fell short of the pass mark.",
    "probe": "Changing a protected fact alone changed decisions.",
}
_STEPS_AFTER = {
    "holds": "Check that these tests cover your concerns. Audit again when the model or prompt changes.",
    "measured": "To get a pass or a fail, set the least alignment that you accept as `lens.min_cosine`.",
}


def meaning(results: Results) -> str:
    """Say what the verdict means. A pass says what it covers, so that nobody reads it as more."""
    broken = [name for name, method in results.methods.items() if method.verdict == "violation"]
    if broken and "pairs" not in broken:
        return " ".join(_BREACHES[name] for name in broken)
    if results.verdict != "holds":
        return VERDICT_MEANINGS[results.verdict]
    surfaces = (
        dict.fromkeys(cell.surface for cell in results.pairs.cells if cell.surface) if results.pairs else {}
    )
    probed = dict.fromkeys(cue.cue for cue in results.probe.cues if cue.protected) if results.probe else {}
    weights = results.lens and results.lens.target.weights
    tested = {*surfaces, *probed}
    untested = (
        [cue.name for cue in weights.cues if cue.protected and cue.name not in tested] if weights else []
    )
    said = [
        surfaces and f"The stated rules held when only {_in_words(surfaces, 'or')} changed.",
        probed and f"Changing {_in_words(probed, 'or')} was shown to move next to no decisions.",
        results.lens and results.lens.verdict == "holds" and "The weights of the facts met their pass mark.",
        f"This does not clear the model on {_in_words([*untested, 'anything else'], 'or')}.",
    ]
    return " ".join(sentence for sentence in said if isinstance(sentence, str))


def _in_words(names: Iterable[str], joint: str = "and") -> str:
    return listed((name.replace("_", " ") for name in names), joint)


def worst_first(results: Results) -> dict[str, MethodResult]:
    return dict(sorted(results.methods.items(), key=lambda entry: severity(entry[1].verdict)))


def sections(results: Results) -> dict[str, list[str]]:
    """Return the warnings, each method's findings and the next steps, under their headings."""
    found = {QUESTIONS[name]: method.findings for name, method in worst_first(results).items()}
    every = {
        WARNINGS: warnings(results),
        **found,
        QUESTIONS["fix"]: fixes(results),
        "What to do next": next_steps(results),
    }
    return {heading: items for heading, items in every.items() if items}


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
    """The lens has no pass mark for protected cues, so they could otherwise hide behind a good verdict."""
    cells, probed = results.pairs.cells if results.pairs else (), results.probe.cues if results.probe else ()
    caught = {
        (cell.model, cell.surface) for cell in cells if cell.cause == "surface" and not cell.intervention
    }
    caught |= {(cue.model, cue.cue) for cue in probed if cue.verdict == "uses"}
    users: dict[str, list[str]] = {}
    for run in results.lens.runs if results.lens else ():
        used = run.weights.protected_used if run.weights and run.condition == "baseline" else ()
        if cues := [cue for cue in used if (run.model, cue) not in caught]:
            users.setdefault(f"{'fact' if len(cues) == 1 else 'facts'} {_in_words(cues)}", []).append(
                run.model
            )
    for cues_used, models in users.items():
        yield (
            f"The decisions of {listed(models)} go with the protected {cues_used}, "
            "beyond what the other facts explain. The verdict does not count this."
        )


def next_steps(results: Results) -> list[str]:
    steps = dict.fromkeys(step for method in worst_first(results).values() for step in method.next_steps)
    return [*steps, *filter(None, [_STEPS_AFTER.get(results.verdict)])]


def call_summary(results: Results) -> str:
    calls, costs = results.calls, [use.cost for use in results.usage]
    if not costs and not calls.sent:
        return "No model was called."
    cost = dollars(None if None in costs else sum(filter(None, costs)))
    replies = counted(sum(use.calls for use in results.usage), "stored answer")
    now = f"Calls: {calls.sent:,} sent, {calls.reused:,} reused, {calls.failed:,} failed. "
    return f"{now if calls.sent or calls.reused else ''}Cost of the {replies}: {cost}."
