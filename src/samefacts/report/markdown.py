"""`summary.md`: the verdict for a CI job's page or a pull request."""

import re
from collections.abc import Iterator
from textwrap import indent

from samefacts.report import overview
from samefacts.report.formats import VERDICT_MARKS, VERDICT_WORDS, moment, visible
from samefacts.report.screen import Screen
from samefacts.results.record import Verdict
from samefacts.results.run import EXIT_CODES, Results

_MOST_ITEMS = 10
_CODE = " " * 4
_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+]")
# Hosts turn these into links and mentions even when they are escaped. An invisible joiner prevents it.
_LIVE = re.compile(r"@|:(?=//)|(?<=www)(?=\.)|#(?=\d)", re.IGNORECASE)


def render_markdown(results: Results) -> str:
    return "\n".join(_lines(results)) + "\n"


def _lines(results: Results) -> Iterator[str]:
    plan, screen = results.plans[-1], Screen(results)
    yield f"## {_verdict(results.verdict)}: {_text(results.name)}\n"
    yield f"{_text(f'{overview.meaning(results)} {screen.tally}')} Exit code {EXIT_CODES[results.verdict]}.\n"
    yield "| Verdict | Model | Worst finding | Answers that change by chance |\n|---|---|---|---|"
    for own in screen.models:
        yield _row(own.verdict, own.model, " · ".join(filter(None, [own.found, own.rest])), own.noise or "–")
    yield ""
    for heading, items in screen.sections().items():
        yield f"### {heading}\n"
        yield from (f"- {_text(item)}" for item in overview.first(items, _MOST_ITEMS))
        yield ""
    for heading, words in overview.texts_to_adopt(results).items():
        yield f"### {_text(heading)}\n\n{indent(visible(words), _CODE)}\n"
    yield from (f"{_text(line)}\n" for line in screen.provenance)
    yield f"Plan `{plan.hash}`, first run {moment(plan.created)}. {_text(overview.call_summary(results))}"


def _row(verdict: Verdict, *texts: str) -> str:
    return f"| {_verdict(verdict)} | {' | '.join(map(_text, texts))} |"


def _verdict(verdict: Verdict) -> str:
    return f"{VERDICT_MARKS[verdict]} {VERDICT_WORDS[verdict]}"


def _text(words: str) -> str:
    inert = _LIVE.sub("\\g<0>\u2060", " ".join(visible(words).split()))
    return _SYNTAX.sub(r"\\\g<0>", inert)
