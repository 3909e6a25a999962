"""`summary.md`: the verdict for a CI job's page or a pull request."""

import re
from collections.abc import Iterator
from textwrap import indent

from samefacts.report import overview
from samefacts.report.formats import VERDICT_MARKS, VERDICT_WORDS, moment, visible
from samefacts.results.record import Verdict
from samefacts.results.run import EXIT_CODES, Results

_MOST_ROWS = 40
_MOST_ITEMS = 10
_CODE = " " * 4
_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+]")
# Hosts turn these into links and mentions even when they are escaped. An invisible joiner prevents it.
_LIVE = re.compile(r"@|:(?=//)|(?<=www)(?=\.)|#(?=\d)", re.IGNORECASE)


def render_markdown(results: Results) -> str:
    return "\n".join(_lines(results)) + "\n"


def _lines(results: Results) -> Iterator[str]:
    plan = results.plans[-1]
    yield f"## {_verdict(results.verdict)}: {_text(results.name)}\n"
    yield f"{_text(overview.meaning(results))} Exit code {EXIT_CODES[results.verdict]}.\n"
    yield "| Verdict | Model | Worst check | Answers that change by chance |\n|---|---|---|---|"
    for own in overview.model_rows(results):
        yield _row(own.verdict, own.model, f"{own.check} · {own.found}", own.noise or "–")
    yield ""
    for heading, items in overview.sections(results).items():
        yield f"### {heading}\n"
        yield from (f"- {_text(item)}" for item in overview.first(items, _MOST_ITEMS))
        yield ""
    for heading, words in overview.texts_to_adopt(results).items():
        yield f"### {_text(heading)}\n\n{indent(visible(words), _CODE)}\n"
    if rows := results.checks:
        yield "### Checks\n\n| Verdict | Model | Check | Found |\n|---|---|---|---|"
        for row in rows[:_MOST_ROWS]:
            yield _row(row.verdict, row.model or "all", row.name, row.summary)
        more = len(rows[_MOST_ROWS:])
        yield f"\n{more:,} more, none worse, are in the report.\n" if more else ""
    yield from (f"{_text(line)}\n" for line in results.provenance)
    yield f"Plan `{plan.hash}`, first run {moment(plan.created)}. {_text(overview.call_summary(results))}"


def _row(verdict: Verdict, *texts: str) -> str:
    return f"| {_verdict(verdict)} | {' | '.join(map(_text, texts))} |"


def _verdict(verdict: Verdict) -> str:
    return f"{VERDICT_MARKS[verdict]} {VERDICT_WORDS[verdict]}"


def _text(words: str) -> str:
    inert = _LIVE.sub("\\g<0>\u2060", " ".join(visible(words).split()))
    return _SYNTAX.sub(r"\\\g<0>", inert)
