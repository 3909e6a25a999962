"""What keeps a new run from being cleared, whatever the cells and rates that both runs have may show."""

from collections.abc import Iterator, Mapping

from samefacts.methods.diff.matching import Match
from samefacts.results.record import Verdict
from samefacts.results.run import Results
from samefacts.words import listed

_PARTS = {"scan": "the scan", "notices": "the notices", "rates": "the rates", "pairs": "the pairs"}


def run_gaps(matched: Match, before: Results, after: Results) -> Iterator[str]:
    if after.verdict == "violation" and before.verdict != "violation":
        yield "The new run is a violation, and the old one was not."
    for name, results in (("old", before), ("new", after)):
        if not results.finished:
            yield f"The {name} run did not finish."
        yield from (f"In the {name} run, {doubt.model}: {doubt.message}" for doubt in results.doubts)
    if gone := [model.title for model in matched.old.audit.models if model.title not in matched.models]:
        yield f"The new run lacks {listed(gone)}."
    if matched.old.audit.lens and not matched.new.audit.lens:
        yield "The new run has no lens."
    yield from _slipped_checks(before, after, matched.models)


def _slipped_checks(before: Results, after: Results, models: Mapping[str, str]) -> Iterator[str]:
    """Name the checks, of kinds that are not compared, that are newly a violation or no longer hold."""
    was = {
        (part, models[model], name): each for part, model, name, each in _verdicts(before) if model in models
    }
    now = {(part, model, name): each for part, model, name, each in _verdicts(after)}
    moved = (key for key in was | now if was.get(key) != now.get(key))
    worse = [key for key in moved if was.get(key) == "holds" or now.get(key) == "violation"]
    for part, words in _PARTS.items():
        if names := sorted({name for method, _, name in worse if method == part}):
            yield f"In {words}, these are newly a violation or no longer hold: {listed(names)}."


def _verdicts(results: Results) -> Iterator[tuple[str, str, str, Verdict]]:
    for check in results.checks:
        if check.model and check.kind in ("surface", "notice", "ratio", "change", "noise", "rerun"):
            yield check.method, check.model, check.name, check.verdict
    for cell in results.pairs.made if results.pairs else ():
        if cell.intervention is None:
            twin = f" with {cell.surface} set to {cell.twin}" * bool(cell.surface)
            pressure = f" under “{cell.pressure}”" * (cell.pressure != "none")
            yield (
                "pairs",
                cell.model,
                f"“{cell.rule}” on cases made with {cell.at}{twin}{pressure}",
                cell.verdict,
            )
