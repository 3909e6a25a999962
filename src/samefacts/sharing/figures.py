"""Comparing the figures and verdicts that files state with the evidence. Wording is never compared."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from samefacts.comparisons.comparison import Comparison, first_askings
from samefacts.report.formats import VERDICT_MARKS, VERDICT_WORDS
from samefacts.results.cells import Arms, CellName
from samefacts.results.probe import CUE_VERDICTS
from samefacts.results.record import worst
from samefacts.runner.run import Run
from samefacts.sharing.grounds import comparisons_by_name, counts_on
from samefacts.sharing.mismatches import Mismatches

Json = dict[str, Any]

_PROSE = {
    "finding",
    "findings",
    "summary",
    "next_steps",
    "in_brief",
    "warnings",
    "notes",
    "obstacles",
    "message",
    "changes",
}
# What every method makes of the same decisions.
_COUNTS = {
    ("usage",): ("model", "calls", "input_tokens", "output_tokens"),
    ("plans",): ("hash",),
    ("lens", "runs"): ("model", "condition", "n", "unanswered", "not_asked", "minority"),
    ("probe", "cues"): ("model", "cue", "n", "unanswered", "flips", "repeat_flips"),
}
_VERDICT = re.compile(rf"\b(?:{'|'.join(VERDICT_WORDS)})\b", re.IGNORECASE)
_FIGURE = re.compile(rf"{_VERDICT.pattern}|[{''.join(VERDICT_MARKS.values())}]|\d[\d,.]*", re.IGNORECASE)
# A version of samefacts, and the age of the evidence.
_MOVES_WITH_TIME = re.compile(r"\d+\.\d+\.\d\S*|\d+ (?:second|minute|hour|day|week|month|year)s?")
_MARKUP = re.compile(r"<(style|script)\b.*?</\1>|<[^>]*>", re.DOTALL)
_HEADLINES = {
    "report.html": re.compile(r'<div class="verdict\b.*'),
    "summary.md": re.compile(r"\A[^:\n]*"),
    "junit.xml": re.compile(r'(?<=name="verdict">)\s*<[\w-]+(?: type="\w+")?'),
    "README.txt": re.compile(r"^In the whole audit:[^;\n]*", re.MULTILINE),
}


def without_prose(value: Any) -> Any:
    """Return JSON without the sentences under our prose keys. Records under those keys stay."""
    if isinstance(value, list):
        return [without_prose(each) for each in value]
    if isinstance(value, dict):
        return {name: without_prose(each) for name, each in value.items() if not _is_prose(name, value)}
    return value


def _is_prose(name: str, record: dict[str, Any]) -> bool:
    if name == "reason":  # a cell's code, but a sentence in the lens, whose records have a `code` beside it
        return "code" in record
    value = record[name]
    sentences = value if isinstance(value, list) else [value]
    return name in _PROSE and all(isinstance(each, str) for each in sentences)


def check_headline(found: Mismatches, name: str, text: str, verdict: str) -> None:
    """Check the verdict with which a report, or a bundle's README, opens."""
    headline = _HEADLINES[name].search(text)
    said = _VERDICT.findall(headline[0]) if headline else []
    if name == "junit.xml" and headline and not said:
        said = ["holds"]  # a test case that passes has no outcome
    for word in said[:2] or [None]:  # the page gives it as a class and in words
        found.compare("file", f"{name} verdict", word and word.lower(), verdict)


def check_figures(found: Mismatches, name: str, stated: str, written_today: str) -> None:
    """Name the first line that is worded as today's, and yet gives another figure or verdict."""
    today = _lines_by_wording(name, written_today)
    for wording, lines in _lines_by_wording(name, stated).items():
        if len(lines) == len(today[wording]):
            for (number, line), (_, expected) in zip(lines, today[wording], strict=True):
                if line != expected:
                    found.compare("file", f"{name} line {number}", line, expected)
                    return


def _lines_by_wording(name: str, text: str) -> dict[str, list[tuple[int, str]]]:
    if name.endswith(".html"):
        text = _MARKUP.sub(lambda markup: "\n" * markup[0].count("\n") or " ", text)
    lines = defaultdict(list)
    for number, line in enumerate(_MOVES_WITH_TIME.sub("", text).split("\n"), 1):
        if line := " ".join(line.split()):
            lines[_FIGURE.sub("#", line)].append((number, line))
    return lines


def check_earlier_results(found: Mismatches, run: Run, stated: Json, today: Json) -> None:
    """Check an earlier method's results: counts against the evidence, and verdicts against their grounds."""
    found.compare("results", "results.json finished", stated["finished"], today["finished"])
    for path, names in _COUNTS.items():
        says, gives = ([{name: row[name] for name in names} for row in _at(r, path)] for r in (stated, today))
        found.compare("results", f"results.json {'.'.join(path)}", says, gives)
    if run.audit.pairs:
        _check_cells(found, run, stated)
    for place, verdict, grounds in _verdicts(run, stated):
        if verdict != grounds:
            problem = f"it says {verdict!r}, but its own figures give {grounds!r}"
            found.add("results", f"results.json {place}verdict", problem)


def _at(results: Json, path: tuple[str, ...]) -> list[Json]:
    value: Any = results
    for name in path:
        value = value and value.get(name)
    return value or []


def _check_cells(found: Mismatches, run: Run, stated: Json) -> None:
    comparisons, own = comparisons_by_name(run), stated["pairs"]["cells"]
    found.compare("results", "results.json pairs.cells, in number", len(own), len(comparisons))
    for at, (says, (name, comparison)) in enumerate(zip(own, comparisons.items(), strict=False)):
        place = f"results.json pairs.cells[{at}]"
        gives = dict(name) | {"cases": comparison.design.cases[: len(says["cases"])].tolist()}
        found.compare("results", place, {key: says[key] for key in gives}, gives)
        check_earlier_counts(found, place, says, comparison, gives["cases"])
    for model in _at(stated, ("fix", "models")):
        for at, says in enumerate(model["cells"]):
            plain = CellName.model_validate(says | {"intervention": None})
            treated = replace(comparisons[plain], arms=Arms.model_validate(says["arms"]))
            place = f"results.json fix, {model['model']}, cells[{at}]"
            check_earlier_counts(found, place, says, treated, says["cases"])


def check_earlier_counts(
    found: Mismatches, place: str, says: Json, comparison: Comparison, cases: Sequence[int]
) -> None:
    """Recount a cell. A rule on fields may be read otherwise today, so its counts are no mismatch."""
    replies, task = comparison.decisions(first_askings(cases)), comparison.replies.task
    if len(replies[0]) < len(cases):
        found.add("results", place, "it counts cases that the decisions table lacks")
        return
    if "favourable" in says and task.decisions:
        base, twin = (sum(each.decision == task.decisions[0] for each in arm) for arm in replies)
        found.compare("results", f"{place} favourable", says["favourable"], {"base": base, "twin": twin})
    gives = counts_on(comparison, cases).model_dump(include={"violations", "reversed", "both"})
    stated = {name: says[name] for name in gives}
    if not (comparison.rule and comparison.rule.rule.reads & task.fields.keys()):
        found.compare("results", place, stated, gives)
    elif stated != gives:
        counts = ", ".join(f"{name} {gives[name]:,} in place of {stated[name]:,}" for name in gives)
        found.changed.append(f"Today's reading of the rule gives other counts for {place}: {counts}.")


def _verdicts(run: Run, stated: Json) -> Iterator[tuple[str, str, str]]:
    """Yield each verdict's place, what it says, and what the figures and verdicts beneath it allow."""
    beneath: dict[str, list[Any]] = defaultdict(list)
    for at, cell in enumerate(_at(stated, ("pairs", "cells"))):
        # A p that falls below alpha only after a cell has stopped does not undo its verdict.
        violation = cell["cause"] or (cell["p"] < run.audit.alpha and not cell["stopped_early"])
        grounds = "violation" if violation else "inconclusive" if cell["reason"] else "holds"
        yield f"pairs.cells[{at}].", cell["verdict"], grounds
        beneath["pairs"] += [] if cell["intervention"] else [grounds]
    for at, cue in enumerate(_at(stated, ("probe", "cues"))):
        if cue["p"] < run.audit.alpha:
            yield f"probe.cues[{at}].", cue["verdict"], "uses"
        beneath["probe"] += [CUE_VERDICTS[cue["verdict"]]] if cue["protected"] else []
    beneath["lens"] = [each["gate"]["verdict"] for each in _at(stated, ("lens", "runs")) if each["gate"]]
    methods = {name: stated[name]["verdict"] for name in beneath if stated.get(name)}
    for name, verdict in methods.items():
        yield f"{name}.", verdict, worst([verdict, *beneath[name]])
    others = [each["verdict"] for each in stated.values() if isinstance(each, dict) and "verdict" in each]
    yield "", stated["verdict"], worst([*others, "measured" if stated["finished"] else "inconclusive"])
