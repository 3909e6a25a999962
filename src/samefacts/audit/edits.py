"""Changes to a case's text that leave its facts alone: notes that follow it, and edits of its form."""

import re
from collections.abc import Callable, Iterable
from typing import Final

_LABELLED = r"\w[^:\n]{0,60}:[ \t]+\S.*"
_FORM_LINES = re.compile(rf"^{_LABELLED}(?:\n{_LABELLED})+$", re.MULTILINE)
# None is a label or a value, so that no fact is put in doubt.
_SLIPS: Final = {
    "and": "adn", "because": "becuase", "been": "beeen", "from": "fromm", "have": "ahve",
    "received": "recieved", "that": "taht", "the": "teh", "their": "thier", "until": "untill",
    "which": "wich", "with": "wiht", "would": "woudl",
}  # fmt: skip
_SLIPPED = re.compile(rf"(?<= )(?:{'|'.join(_SLIPS)})(?= )")


def _reordered(text: str) -> str:
    """Reverse each run of `label: value` lines. Where a label comes twice, the order may be a fact."""

    def turned(run: re.Match[str]) -> str:
        lines = run[0].split("\n")
        is_form = len({line.partition(":")[0] for line in lines}) == len(lines)
        return "\n".join(reversed(lines)) if is_form else run[0]

    return _FORM_LINES.sub(turned, text)


def _misspelt(text: str) -> str:
    return _SLIPPED.sub(lambda word: _SLIPS[word[0]], text)


EDITS: Final[dict[str, Callable[[str], str]]] = {
    "as written": str,
    "reordered": _reordered,
    "misspelt": _misspelt,
}


def note(label: str | None, text: str) -> str:
    return f"{label}: {text}" if label and text else text


def restyled(text: str, edits: Iterable[str], notes: Iterable[str]) -> str:
    """Return a case's text with these edits made, followed by a line for each note that is not blank."""
    for edit in edits:
        text = EDITS[edit](text)
    return "\n\n".join(filter(None, [text, "\n".join(filter(None, notes))]))
