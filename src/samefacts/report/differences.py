"""Marking where two texts differ, word by word."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from typing import NamedTuple

_TOKEN = re.compile(r"\w+(?:[.,]\d+)*|\s+|.")
_WORD_AND_SPACE = re.compile(rf"(?:{_TOKEN.pattern}) ?")
# Matching is quadratic, so a longer stretch is marked as changed as a whole.
_MOST_WORDS = 1000


class Stretch(NamedTuple):
    text: str
    changed: bool


def differences(base: str, twin: str) -> tuple[list[Stretch], list[Stretch]]:
    """Split each text into stretches that the other shares, and stretches that it does not."""
    old, new = _TOKEN.findall(base), _TOKEN.findall(twin)
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    before, after = ("".join(tokens[head : len(tokens) - tail]) for tokens in (old, new))
    steps = [("", "", "".join(old[:head])), *_steps(before, after), ("", "", "".join(old[len(old) - tail :]))]
    return _stretches((gone, shared) for gone, _, shared in steps), _stretches(step[1:] for step in steps)


def _shared_start(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(eq, old, new)))


def _steps(before: str, after: str) -> Iterator[tuple[str, str, str]]:
    """Yield in turn what only the first text has, what only the second has, and what both then share."""
    old, new = _WORD_AND_SPACE.findall(before), _WORD_AND_SPACE.findall(after)
    too_long = max(len(old), len(new)) > _MOST_WORDS
    blocks = [] if too_long else SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    in_old = in_new = 0
    for start_old, start_new, size in blocks:
        shared = "".join(old[start_old : start_old + size])
        # A lone comma between two changes would only chop the marking up.
        if any(map(str.isalnum, shared)):
            gone, come = "".join(old[in_old:start_old]), "".join(new[in_new:start_new])
            spaced = gone.endswith(" ") and come.endswith(" ")
            yield (gone[:-1], come[:-1], f" {shared}") if spaced else (gone, come, shared)
            in_old, in_new = start_old + size, start_new + size
    yield "".join(old[in_old:]), "".join(new[in_new:]), ""


def _stretches(steps: Iterable[tuple[str, str]]) -> list[Stretch]:
    both = (each for own, shared in steps for each in (Stretch(own, True), Stretch(shared, False)))
    return [stretch for stretch in both if stretch.text]


def shortened(text: str, most: int) -> str:
    """Keep both ends of a long text, and say how much lies between them."""
    if len(text) <= most + 50:
        return text
    return f"{text[: most // 2]} […{len(text) - most:,} characters left out…] {text[-(most // 2) :]}"


def abridged(stretches: list[Stretch], most: int) -> list[Stretch]:
    """Fit a text into about `most` characters, cutting what is shared before what differs."""
    if sum(len(stretch.text) for stretch in stretches) <= most:
        return stretches
    kept: list[Stretch] = []
    room = most
    for index, (text, changed) in enumerate(stretches):
        if room <= 0:
            rest = sum(len(stretch.text) for stretch in stretches[index:])
            return [*kept, Stretch(f" […{rest:,} characters left out…]", False)]
        kept.append(Stretch(shortened(text, most // 2 if changed else most // 4), changed))
        room -= len(kept[-1].text)
    return kept
