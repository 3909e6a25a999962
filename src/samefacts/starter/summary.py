"""Tell the user what was guessed, and which flag corrects it."""

import shutil
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from samefacts.starter.quoting import as_yaml, printable
from samefacts.starter.writing import Started
from samefacts.words import counted

if TYPE_CHECKING:
    from samefacts.starter.drafting import Drafted

_INDENT = 16


def summarise(started: Started) -> str:
    """Return the guesses as lines for a terminal, each under the flag that would set it."""
    proposal, reply = started.proposal, started.reply
    outcome = proposal.outcome
    guesses = [("--id", as_yaml(proposal.identifier))] if proposal.identifier else []
    if outcome:
        guesses.append(("--outcome", f"{as_yaml(outcome.column)} ({outcome.why})"))
        guesses.append(("--favourable", f"{_names(outcome.favourable)} ({outcome.why_favourable})"))
    guesses += [
        ("--cues", _names(proposal.cues)),
        ("--protected", _names(proposal.protected) or "none found"),
        *(
            ("--surface", f"{as_yaml(it.name)}: {as_yaml(it.base)} against {_names(it.twins)} ({it.why})")
            for it in proposal.surfaces
        ),
        ("--decisions", f"{_names(reply.decisions)} (best first)"),
        *(("field", f"{as_yaml(name)}: {as_yaml(kind)}") for name, kind in reply.fields.items()),
        ("rule", "changing a surface alone must not move the decision or any field"),
        ("scan", f"for what else sways the model, in {proposal.domain} terms"),
        *(_drafts(started.drafted) if started.drafted else ()),
    ]
    left_out: dict[str, list[str]] = {}
    for column, why in proposal.left_out.items():
        left_out.setdefault(why, []).append(column)

    lines = [f"From {counted(proposal.rows, 'case')}, it proposes:"]
    lines += [_entry(flag, text) for flag, text in guesses]
    lines += [_entry("left out", f"{_names(columns)} ({why})") for why, columns in left_out.items()]
    lines += [_entry("CHECK", printable(caution)) for caution in started.cautions]
    return "\n".join(lines)


def _drafts(drafted: "Drafted") -> Iterator[tuple[str, str]]:
    for name, draft in drafted.rules.items():
        test = f"when {draft.when}, " * bool(draft.when) + f"require {draft.require}"
        yield "drafted", printable(f"{name}: “{draft.quote}”")
        yield "", printable(" ".join([f"{test}.", *draft.notes]))
        yield from (("CHECK", printable(doubt)) for doubt in draft.doubts)
    yield from (("no rule", printable(f"“{clause}” {why}")) for clause, why in drafted.untested.items())


def _names(values: tuple[object, ...] | list[str]) -> str:
    return ", ".join(map(as_yaml, values))


def _entry(label: str, text: str) -> str:
    width = max(shutil.get_terminal_size().columns, 60)
    first = f"  {label}".ljust(_INDENT)
    return textwrap.fill(text, width, initial_indent=first, subsequent_indent=" " * _INDENT)
