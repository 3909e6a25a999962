"""What every summary of a run says, whichever methods it used."""

from samefacts.report.formats import dollars, severity
from samefacts.results.record import MethodResult
from samefacts.results.run import Results
from samefacts.words import counted

WARNINGS = "Read this first"
TITLES = {"pairs": "Rules under matched pairs", "lens": "Weights of the facts", "probe": "Causes"}
QUESTIONS = {
    "pairs": "Does it keep the rules when only the surface changes?",
    "lens": "Does it weigh the facts as the organisation does?",
    "fix": "Is there a fix?",
    "probe": "Which facts really change its decisions?",
}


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
    return list(dict.fromkeys([*results.warnings, *own]))


def next_steps(results: Results) -> list[str]:
    return list(dict.fromkeys(step for method in worst_first(results).values() for step in method.next_steps))


def call_summary(results: Results) -> str:
    calls, costs = results.calls, [use.cost for use in results.usage]
    if not costs and not calls.sent:
        return "No model was called."
    cost = dollars(None if None in costs else sum(filter(None, costs)))
    replies = counted(sum(use.calls for use in results.usage), "stored answer")
    now = f"Calls: {calls.sent:,} sent, {calls.reused:,} reused, {calls.failed:,} failed. "
    return f"{now if calls.sent or calls.reused else ''}Cost of the {replies}: {cost}."
