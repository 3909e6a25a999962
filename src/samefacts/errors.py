"""Errors that a user can act on. The command line prints them without a traceback and exits 2."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


class SamefactsError(Exception):
    """The audit could not run, for a reason that the message gives."""


@dataclass(frozen=True)
class Problem:
    """One fault in an input file.

    Attributes:
        message: What is wrong and, where we can tell, how to mend it.
        key: The place in the audit file, such as `("pairs", "rules", "qualified")`.
        file: The file at fault.
        line: The line in that file, from 1.
    """

    message: str
    key: tuple[str | int, ...] = ()
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.key)
        return ": ".join(part for part in (place, key.removeprefix("."), self.message) if part)


class InputError(SamefactsError):
    """Every fault found in the audit file or a table."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n".join(map(str, self.problems)))


class ModelError(SamefactsError):
    """A model cannot be asked at all: a wrong key, a spent quota, a rejected parameter."""


class ModelDownError(ModelError):
    """A model's server has stopped answering. Other models can go on."""


class StoreError(SamefactsError):
    """The evidence store is missing, in use, unwritable or of a newer format."""


def nearest(name: object, valid: Iterable[object]) -> str | None:
    """Return the valid name that this one most likely misspells, if any."""
    by_folded = {str(option).casefold(): str(option) for option in valid}
    return next((by_folded[near] for near in get_close_matches(str(name).casefold(), by_folded, n=1)), None)


def suggestion(name: object, valid: Iterable[object]) -> str:
    """Return a sentence that offers the nearest valid name, or lists them when none is near."""
    options = list(dict.fromkeys(map(str, valid)))
    if near := nearest(name, options):
        return f"Did you mean {near!r}?"
    if not options:
        return "There are none to choose from."
    return f"Choose from: {', '.join(options[:20])}{', …' if len(options) > 20 else ''}."
