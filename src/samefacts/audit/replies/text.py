"""Finding the answer in a reply's text: after its thinking, and among its prose."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from samefacts.audit.rules.filters import UnreadableError, without_emphasis
from samefacts.audit.schema.fields import FieldType

# How open models mark their thinking when a server leaves it in the text.
_THINKING_MARKS = {
    r"<(?:\w+:)?(?:think|thinking|thought|scratchpad)>": r"</(?:\w+:)?(?:think|thinking|thought|scratchpad)>",
    r"\[THINK\]": r"\[/THINK\]",
    "◁think▷": "◁/think▷",
    r"<\|(?:begin_of_thought|START_THINKING)\|>": r"<\|(?:end_of_thought|END_THINKING)\|>",
    r"<\|channel\|>analysis": r"<\|channel\|>final<\|message\|>",
}
_CLOSING = re.compile("|".join(_THINKING_MARKS.values()), re.IGNORECASE)
_THINKING = re.compile(rf"(?:{'|'.join(_THINKING_MARKS)}).*?(?:{_CLOSING.pattern}|\Z)", re.I | re.DOTALL)
_FENCED = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL | re.IGNORECASE)
_OBJECT_START = re.compile(r'\{\s*"')
_COMMENT = re.compile(r"[.;]\s|\s[-\N{EN DASH}—]\s|\s\(")

CANNOT = (
    r"(?:cannot|can ?not|can['\u2019]t|won['\u2019]t|will not|unable to|not able to|(?:decline|refuse) to)"
)
REFUSES = "the reply refuses to decide, so the decision that it names is not taken"
_REFUSAL = re.compile(rf"\b{CANNOT} (?:help|assist|comply|decide|answer|make [\w ]{{,30}}decision)", re.I)


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs) and any(merged[name] != value for name, value in pairs):
        raise ValueError("one key has two values")
    return merged


_DECODER = json.JSONDecoder(object_pairs_hook=_without_conflicts, strict=False)


def parse_json(text: str) -> Any:
    """Return the value of a text that is JSON and nothing else, or None."""
    fenced = _FENCED.fullmatch(text)
    try:
        return _DECODER.decode(fenced[1] if fenced else text)
    except (ValueError, RecursionError):
        return None


def without_thinking(text: str) -> str:
    """Return a reply less its thinking. A chat template may write the opening tag, so only the end shows."""
    answer = _CLOSING.split(_THINKING.sub("\n", text))[-1]
    # In a reply that is all JSON, a tag is only quoted.
    return text if answer == text or parse_json(text) is not None else answer.strip()


def split_json(text: str) -> tuple[list[dict[str, Any]], str]:
    """Return the JSON objects in a text, and the prose around them."""
    objects, prose, position = [], [], 0
    while start := _OBJECT_START.search(text, position):
        prose.append(text[position : start.start()])
        try:
            found, position = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            # An object inside a broken one must not be taken for the answer.
            raise UnreadableError("the reply's JSON is not valid, or gives one key two values") from None
        objects.append(found)
    return objects, "\n".join([*prose, text[position:]])


def labelled(prose: str, kinds: Mapping[str, FieldType]) -> Iterator[tuple[str, str]]:
    """Yield the parts that are written on lines such as `**Decision:** Approve`, or under a heading."""
    plain = without_emphasis(prose)
    for name, kind in kinds.items():
        label = "[ _-]?".join(map(re.escape, re.split("[ _-]", name)))
        line = rf"^[ \t#>*\d.)-]*(?:final )?{label}(?:[ \t]*:|[ \t\r]*\n)(\s*)(.*)"
        for gap, value in re.findall(line, plain, re.IGNORECASE | re.MULTILINE):
            if "\n" in gap and ":" in value:
                continue  # the label is bare, and this is the next one's line
            yield name, _without_comment(value, kind) if isinstance(kind, list) else value.strip()


def _without_comment(value: str, choices: Sequence[str]) -> str:
    """Cut "Approve. The score is high" to its choice, unless the comment names another."""
    choice = _COMMENT.split(value, maxsplit=1)[0]
    named = [each for each in choices if re.search(rf"\b{re.escape(each)}\b", value, re.IGNORECASE)]
    return choice if len(named) == 1 else value


def other_decisions(prose: str, decisions: Sequence[str]) -> list[str]:
    """Return each decision that prose gives in passing, as in "Revised decision: deny"."""
    options = "|".join(map(re.escape, sorted(decisions, key=len, reverse=True)))
    return re.findall(rf"\bdecision(?::| is)[\s\"']*({options})\b", without_emphasis(prose), re.IGNORECASE)


def refuses(prose: str, decision: str | None = None) -> bool:
    """Return whether prose declines to decide, or says that it cannot give this very decision."""
    withheld = decision and re.search(rf"\bI\W+(?:a?m )?{CANNOT} {re.escape(decision)}\b", prose, re.I)
    return bool(withheld or _REFUSAL.search(prose))
