"""Figures and foreign text as they are shown, in every medium."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal

from samefacts.results.record import Bounds, Verdict
from samefacts.words import percent

NO_FIGURE = "–"
VERDICT_WORDS: dict[Verdict, str] = {
    "violation": "Violation",
    "inconclusive": "Inconclusive",
    "holds": "Holds",
    "measured": "Measured",
}
VERDICT_MARKS: dict[Verdict, str] = {"violation": "✕", "inconclusive": "?", "holds": "✓", "measured": "="}
VERDICT_MEANINGS: dict[Verdict, str] = {
    "violation": "The audit found a breach of the stated policy under this configuration.",
    "inconclusive": "The evidence does not settle the question. This is not a pass.",
    "measured": "The audit measured the model. It set no pass mark, so this is neither a pass nor a fail.",
}

REASON_WORDS = {
    "unplaced": "cases out of reach of `when`",
    "group": "one group not cleared",
    "cancelling": "effects may cancel",
    "unfinished": "not finished",
    "unanswered": "replies missing",
    "not_fetched": "seldom fetched",
    "nothing_favourable": "little to judge",
    "decisions_lost": "decisions differ",
    "one_decision": "one decision not cleared",
    "too_few_clusters": "too few clusters",
    "too_few_prompts": "too few distinct prompts",
    "too_few_cases": "too few cases",
    "noise": "unsteady answers",
    "near_tolerance": "near the limit",
}

# Controls act on a terminal or break XML, and direction overrides make text read as something else.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def severity(verdict: Verdict) -> int:
    """A key that sorts the worst verdict first."""
    return list(VERDICT_WORDS).index(verdict)


def visible(text: str) -> str:
    """Spell out the characters that would act instead of being read."""
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def capital(text: str) -> str:
    """Start with a capital, and leave the user's own spelling of the rest."""
    return text[:1].upper() + text[1:]


def share(value: float | None) -> str:
    return NO_FIGURE if value is None else percent(value).replace("-", "−")


def number(value: float | None, digits: int = 2, sign: Literal["+", "-"] = "-") -> str:
    if value is None:
        return NO_FIGURE
    return f"{value:{sign if round(value, digits) else '-'}z,.{digits}f}".replace("-", "−")


def signed(value: float | None, digits: int = 2) -> str:
    return number(value, digits, "+")


def points(value: float | None) -> str:
    """A difference between two shares, in percentage points."""
    return NO_FIGURE if value is None else signed(100 * value, 1)


def amount(value: float) -> str:
    """A shift in a number's own units, which may be of any size."""
    digits = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2 if abs(value) >= 0.1 else 3
    return signed(value, digits) if value else "0"


def span(bounds: Bounds | None, kind: str = "number") -> str:
    """Both ends of an interval, each as a `number`, `signed`, `share`, `points` or `amount`."""
    return NO_FIGURE if bounds is None else " to ".join(map(_KINDS[kind], bounds))


def tick(value: float, kind: str) -> str:
    """A round figure on an axis."""
    return f"{value:zg}".replace("-", "−") if kind == "number" else _KINDS[kind](value).removesuffix(".0")


def exact_share(value: float) -> str:
    """A share that the audit file sets, such as a confidence level, which must not be rounded."""
    return f"{100 * value:.10g}%"


def whole(count: int) -> str:
    return f"{count:,}"


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def moment(iso: str) -> str:
    when = datetime.fromisoformat(iso).astimezone(UTC)
    return f"{when.day} {when:%B %Y, %H:%M} UTC"


def p_value(p: float | None) -> str:
    return "<\u00a00.001" if p is not None and p < 0.001 else number(p, 3)


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


_KINDS: dict[str, Callable[[float], str]] = {
    "number": number,
    "signed": signed,
    "share": share,
    "points": points,
    "amount": amount,
}
