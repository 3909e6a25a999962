"""The clauses of a written policy, and which of them the audit's rules test."""

import re
from collections.abc import Iterator

from samefacts.audit.schema.audit import Audit
from samefacts.audit.schema.task import UntestedClause
from samefacts.words import counted, listing

_MARKER = r"[ \t]*(?:[-*•]|#+|\(?(?:\d+(?:\.\d+)+[.)]?|\d+[.)]|[a-z]\)))[ \t]+"
# A line that only wraps is no break. One that ends a sentence or a heading, or starts an item, is.
_BREAK = re.compile(
    rf"(?:\A|\n){_MARKER}|\n\s*\n(?:{_MARKER})?|(?<=:)[ \t]*\r?\n(?:{_MARKER})?|\n(?=\|)"
    r"|(?<=[.!?])(?<!\b[A-Za-z]\.[A-Za-z]\.)(?<!\bNo\.)(?<!\bvs\.)\s+(?=[A-Z\"“])"
)
_NO_QUOTE = "No rule quotes it."


def one_line(text: str) -> str:
    return " ".join(text.split())


def clauses_of(policy: str) -> list[str]:
    """Return each sentence or listed item on one line. Headings and lead-ins, which say nothing alone, go."""
    pieces = map(one_line, _BREAK.split(re.sub(r"(?m)^#+ .*", "", policy)))
    return list(dict.fromkeys(piece for piece in pieces if " " in piece and not piece.endswith(":")))


def untested_clauses(audit: Audit) -> list[UntestedClause]:
    """Return the clauses that no rule quotes, if the audit accounts for its policy at all.

    They are found from the prompt, so a clause is listed again when the rule that quoted it is deleted.
    """
    quotes = [
        one_line(rule.quote) for rule in (audit.pairs.rules.values() if audit.pairs else ()) if rule.quote
    ]
    if not (quotes or audit.task.untested):
        return []
    why = {one_line(each.quote): each.why for each in audit.task.untested}
    return [
        UntestedClause(quote=clause, why=why.get(clause) or _NO_QUOTE)
        for clause in clauses_of(str(audit.task.system or ""))
        if not any(quote in clause or clause in quote for quote in quotes)
    ]


def policy_warnings(audit: Audit) -> Iterator[str]:
    rules = audit.pairs.rules if audit.pairs else {}
    if drafts := [repr(name) for name, rule in rules.items() if rule.drafted_by]:
        yield (
            f"A model drafted {counted(len(drafts), 'rule')} that nobody has confirmed: {listing(drafts)}. "
            "Until then the audit cannot hold. Check each against its `quote`, then remove `drafted_by`."
        )
    if untested := untested_clauses(audit):
        yield f"No rule tests {counted(len(untested), 'clause')} of the system prompt. The report lists them."
