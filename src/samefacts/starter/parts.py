"""The parts of a deployment's reply, as a sample shows them or as its prompt describes them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from samefacts.audit.replies.text import parse_json, split_json, without_thinking
from samefacts.audit.rules.filters import without_emphasis
from samefacts.models.interface import Reply
from samefacts.starter import vocabulary
from samefacts.starter.vocabulary import words

_LABELLED = re.compile(r"^[ \t#>*\d.)-]*([^\W\d][\w ()%$/-]{0,30}?)[ \t]*:[ \t]*(\S.*)$", re.MULTILINE)
_OBJECT_TOKEN = re.compile(r"""(?:["'](?P<key>[\w -]+)["']|(?<=[{,])\s*(?P<bare>\w+))\s*:|[{}]|\[(?=\s*\{)""")
_KEYS_FOLLOW = re.compile(r"\bJSON\b(?:[^.]{0,80}?\b(?:keys|fields|properties)\b)?", re.IGNORECASE)
# Keys head bullets, or are quoted, or stand alone in a list: `decision (approve or deny), apr and fee`.
_KEY_FORMS = (
    re.compile(r"""^[ \t]*[-*•]\s*["`'*]*([A-Za-z]\w*)["`'*]*(?=\s*[-:(]|$)""", re.MULTILINE),
    re.compile(r"""(?<!or )["`]([A-Za-z]\w*)["`](?! or\b)"""),
    re.compile(r"(?:^|[,:;]|\b(?:and|with)\b)\s*(?:an? )?([A-Za-z]\w*)(?=\s*(?:[(,;.]|$)|\s+and\b)"),
)
_NOT_A_KEY = re.compile("only|object|null|number|string|true|false|approve|deny|decline|refer", re.IGNORECASE)


@dataclass(frozen=True)
class ReplyPart:
    """One value in a reply.

    Attributes:
        path: The reader's input (`json`, `tool` or `text`), then the keys or the label that lead to it.
        values: What the samples hold there.
        described: What the prompt says of it.
    """

    path: tuple[str, ...]
    values: tuple[Any, ...] = ()
    described: str = ""

    @property
    def title(self) -> str:
        return words(self.path[-1])


def sampled_values(reply: Reply) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each value of a reply with its path. A reply that has no parts is one value, at `text`."""
    text = without_thinking(reply.text)
    if reply.tool_calls:
        yield from _leaves({call.name: parse_json(call.arguments) for call in reply.tool_calls}, ("tool",))
    elif objects := split_json(text)[0]:
        yield from _leaves(objects[0], ("json",))
    elif lines := _LABELLED.findall(without_emphasis(text)):
        if (first := text.strip().splitlines()[0].strip(" *#.")).isalpha():
            yield ("text",), first
        yield from ((("text", label), value.strip()) for label, value in lines)
    else:
        yield ("text",), text.strip()


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if not isinstance(value, dict):
        yield path, value
        return
    for key, inner in value.items():
        yield from _leaves(inner, (*path, key))


def described_parts(prompt: str) -> list[ReplyPart]:
    """Return the parts that a prompt asks for: as an object, as a list of keys, or as labelled lines."""
    objects = [_object_parts(prompt[start.start() :]) for start in re.finditer(r"\{", prompt)]
    lists = [_listed_parts(prompt[start.end() :]) for start in _KEYS_FOLLOW.finditer(prompt)]
    paragraphs = (_LABELLED.findall(text) for text in re.split(r"\n\s*\n", without_emphasis(prompt)))
    lines = [[ReplyPart(("text", label), described=said) for label, said in each] for each in paragraphs]
    for readings in (objects, lists, [each[_first_decision(each) :] for each in lines]):
        if found := [parts for parts in readings if _first_decision(parts) < len(parts)]:
            return max(found, key=len)
    return []


def _first_decision(parts: list[ReplyPart]) -> int:
    return next((at for at, part in enumerate(parts) if _is_decision(part)), len(parts))


def _is_decision(part: ReplyPart) -> bool:
    """A "status" or an "action" may be anything, unless what is said of it names a decision."""
    is_sure = vocabulary.DECISION.search(part.title) or vocabulary.VERDICT.search(
        words(f"{part.title} {part.described}")
    )
    return bool(is_sure and vocabulary.ANSWER.fullmatch(part.title))


def _object_parts(text: str) -> list[ReplyPart]:
    """Read an object that may not be valid JSON, such as `{"decision": "approve" | "deny", "apr": 7.5}`."""
    parts, within, key = [], list[str](), "json"
    tokens = list(_OBJECT_TOKEN.finditer(text))
    for token, following in pairwise(tokens):
        if token[0] == "{":
            within.append(key)
        elif token[0] == "}":
            if not (within := within[:-1]):
                break
        elif token[0] == "[":
            key = "["  # only a sample can show what the items of a list hold
        else:
            key = token["key"] or token["bare"]
            if following[0] not in "{[" and "[" not in within:
                parts.append(ReplyPart((*within, key), described=text[token.end() : following.start()]))
    return parts


def _listed_parts(text: str) -> list[ReplyPart]:
    text = re.split(r"\n\s*\n(?![ \t]*[-*•])", text)[0]
    # What is in brackets describes a key, and is none itself.
    masked = re.sub(r"(?<=\()[^()]*(?=\))", lambda said: "~" * len(said[0]), text)
    readings = (
        [key for key in form.finditer(masked) if not _NOT_A_KEY.fullmatch(key[1])] for form in _KEY_FORMS
    )
    keys = next(filter(None, readings), [])
    ends = [*(key.start() for key in keys[1:]), len(text)]
    return [
        ReplyPart(("json", key[1]), described=text[key.end() : end])
        for key, end in zip(keys, ends, strict=False)
    ]
