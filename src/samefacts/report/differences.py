"""Marking where two texts differ, word by word."""

import re
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from typing import NamedTuple

_TOKEN = re.compile(r"\w+(?:[.,]\d+)*|\s+|.")
# Matching is quadratic, so a longer stretch is marked as changed as a whole.
_MOST_TOKENS = 1500


class Stretch(NamedTuple):
    text: str
    changed: bool


def differences(base: str, twin: str) -> tuple[list[Stretch], list[Stretch]]:
    """Split each text into stretches that the other shares, and stretches that it does not."""
    old, new = _TOKEN.findall(base), _TOKEN.findall(twin)
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    middles = old[head : len(old) - tail], new[head : len(new) - tail]
    shared = [(0, 0, head)]
    if max(map(len, middles)) <= _MOST_TOKENS:
        blocks = SequenceMatcher(str.isspace, *middles).get_matching_blocks()
        # A lone space or comma between two changes would only chop the marking up.
        worded = (block for block in blocks if any(map(str.isalnum, middles[0][block.a :][: block.size])))
        shared += [(head + block.a, head + block.b, block.size) for block in worded]
    shared.append((len(old) - tail, len(new) - tail, tail))
    return (
        _stretches(old, [(start, size) for start, _, size in shared]),
        _stretches(new, [(start, size) for _, start, size in shared]),
    )


def _shared_start(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(eq, old, new)))


def _stretches(tokens: list[str], shared: list[tuple[int, int]]) -> list[Stretch]:
    stretches, done = [], 0
    for start, size in shared:
        stretches.append(Stretch("".join(tokens[done:start]), True))
        stretches.append(Stretch("".join(tokens[start : start + size]), False))
        done = start + size
    return [stretch for stretch in stretches if stretch.text]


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
