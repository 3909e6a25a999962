"""An audit's plan in the terminal."""

import sys
from collections.abc import Sequence
from io import StringIO

from rich.console import Console
from rich.text import Text

from samefacts.report.console import Printer, text
from samefacts.report.differences import Stretch, abridged, differences
from samefacts.report.formats import as_json, dollars, visible
from samefacts.results.plan import CallEstimate, Plan, PromptPreview, SampleReading, ThingRead, TwinPreview
from samefacts.words import counted, listed

_LONGEST_TWIN = 900
_READS = "What it reads, and where that goes"
_TOKENS = {"replies": "{:,} + {:,}", "tokenizer": "{:,} + ~{:,}", "estimate": "~{:,} + ~{:,}"}


def print_plan(plan: Plan) -> None:
    _write(Printer(), plan)


def plan_text(plan: Plan) -> str:
    file = StringIO()
    _write(_TextPrinter(file), plan)
    return file.getvalue().rstrip()


def print_things_read(things: Sequence[ThingRead]) -> None:
    """Print to standard error, as progress is, so that standard output holds only the summary."""
    if things:
        print(_READS, *(f"  - {visible(_route(thing))}" for thing in things), sep="\n", file=sys.stderr)


def _route(thing: ThingRead) -> str:
    what = "The file" if thing.kind == "file" else "The environment variable"
    where = f"sent to {listed(thing.sent_to)}" if thing.sent_to else "samefacts sends it nowhere"
    return f"{what} {thing.name}: {where}"


class _TextPrinter(Printer):
    def __init__(self, file: StringIO) -> None:
        self._console = Console(file=file, width=10_000, color_system=None, force_jupyter=False)
        self._wraps = False


def _write(out: Printer, plan: Plan) -> None:
    out.line(text(plan.name, "bold"), f": {counted(plan.cases, 'case')}, plan {plan.hash}")
    out.items(None, filter(None, [plan.encoding_note]))
    out.items("Warnings", plan.warnings, warns=True)
    for prompt in plan.prompts:
        _print_prompt(out, prompt)
    if plan.twins:
        out.heading("What differs between twins")
    for twin in plan.twins:
        _print_twin(out, twin)
    if plan.sample:
        _print_sample(out, plan.sample)
    out.items(_READS, map(_route, plan.reads))
    out.items("What it can show", plan.notes)
    _print_calls(out, plan.calls)
    out.line()
    # A long prompt pushes the warnings off the screen.
    reminder = f" Read the {counted(len(plan.warnings), 'warning')} at the top." if plan.warnings else ""
    out.line("No model was called.", text(reminder, "bold yellow"))


def _print_prompt(out: Printer, prompt: PromptPreview) -> None:
    out.heading(f"What is sent: {prompt.title}")
    added = [part.added for part in (*prompt.system, *prompt.user) if part.added]
    added += ["reply schema"] if prompt.reply_schema else []
    key = f"Lines marked + are added by samefacts: {listed(dict.fromkeys(added))}."
    out.line(text(f"  {key if added else 'samefacts adds nothing to this prompt.'}", "dim"))
    for role, parts in (("System", prompt.system), ("User", prompt.user)):
        for index, part in enumerate(parts):
            out.line(text("    │" if index else f"  {role}", "dim"))
            _print_lines(out, text(part.text, "cyan" if part.added else ""), "+" if part.added else "│")
    if prompt.reply_schema:
        out.line(text("  Reply schema", "dim"))
        _print_lines(out, text(as_json(prompt.reply_schema), "cyan"), "+")
    for title, blocks in (("Tools", map(as_json, prompt.tools)), ("Then", prompt.later)):
        for index, block in enumerate(blocks):
            out.line(text("    │" if index else f"  {title}", "dim"))
            _print_lines(out, text(block), "│")


def _print_lines(out: Printer, words: Text, gutter: str) -> None:
    for line in words.split(allow_blank=True):
        out.line(text(f"    {gutter} ", "dim"), line)


def _print_twin(out: Printer, twin: TwinPreview) -> None:
    out.line(f"  {twin.surface} set to {twin.level}")
    if twin.twin is None:
        out.line("    A model writes this twin when the audit runs.")
        return
    for name, stretches in zip(("base", "twin"), differences(twin.base, twin.twin), strict=True):
        _print_lines(out, Text.assemble(*map(_marked, abridged(stretches, _LONGEST_TWIN))), f"{name} │")


def _marked(stretch: Stretch) -> Text:
    return text(f"«{stretch.text}»", "bold magenta") if stretch.changed else text(stretch.text)


def _print_sample(out: Printer, sample: SampleReading) -> None:
    if sample.status == "answered":
        read = {"decision": sample.decision, **sample.fields, "reasoning": sample.detail}
        lines = [f"{name}: {as_json(value)}" for name, value in read.items()]
    else:
        lines = [f"It would count as unanswered ({sample.status}). {sample.detail or ''}".strip()]
    out.items("How the sample reply is read", lines)


def _print_calls(out: Printer, calls: Sequence[CallEstimate]) -> None:
    out.heading("Calls and cost")
    if not calls:
        out.line("  None: every decision is read from a table.")
        return
    rows = [
        (
            row.model,
            row.purpose,
            _range(f"{row.least:,}", f"{row.most:,}"),
            _TOKENS[row.counted_by].format(row.input_tokens, row.output_tokens),
            _cost([row]),
        )
        for row in calls
    ]
    if len(calls) > 1:
        least, most = sum(row.least for row in calls), sum(row.most for row in calls)
        rows.append(("Total", "", _range(f"{least:,}", f"{most:,}"), "", _cost(calls)))
    out.table(("Model", "For", "Calls", "Tokens in + out", "Cost"), rows, words=2)
    notes = ["Tokens are for one call."]
    if any(row.counted_by == "replies" for row in calls):
        notes = ["Tokens are for one call, from the counts in stored replies. Those are not bought again."]
    if guessed := [row for row in calls if row.counted_by != "replies"]:
        notes[0] += " ~ marks an estimate."
    if any(row.cost and row.cost[1] for row in guessed):
        notes.append(
            "The cost is an estimate too: hidden reasoning can cost several times more. For real counts, "
            "`run --max-calls 20`, then `plan` again with the same --out."
        )
    if any(row.least != row.most for row in calls):
        notes.append("Where a range is given, the run asks only as much of it as it needs.")
    if unpriced := list(dict.fromkeys(row.model for row in calls if row.cost is None)):
        notes.append(f"The price of {listed(unpriced)} is unknown. If it is paid by the token, set `price`.")
    out.items(None, notes)


def _cost(calls: Sequence[CallEstimate]) -> str:
    known = [row.cost for row in calls if row.cost is not None]
    if not known:
        return dollars(None)
    cost = _range(*(dollars(sum(ends)) for ends in zip(*known, strict=True)))
    return cost if len(known) == len(calls) else f"{cost} + unknown"


def _range(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"
