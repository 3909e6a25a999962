"""Finding the faults that others hide, by checking the audit again without the settings at fault."""

import re
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

from samefacts.audit.loading.source import Source
from samefacts.audit.schema.audit import Key
from samefacts.audit.schema.codebook import PROFILE
from samefacts.errors import InputError, Problem, SamefactsError

_MOST_ROUNDS = 8
_TABLES = {"cases", "recorded"}
_ALSO_SUPPLIES: dict[str | int, str] = {"decisions": "decision rank", "coding": PROFILE, "lens": PROFILE}
_MISSPELT_SETTING = re.compile(r"There is no setting '.*'\. Did you mean '(\w+)'\?")
_UNKNOWN_NAME = re.compile(r"There is no [\w ]+ '(.*?)'\. |holds numbers from|This cannot be read")


def with_hidden_faults(
    problems: Sequence[Problem],
    settings: dict[str, Any],
    source: Source,
    check: Callable[[dict[str, Any]], object],
) -> list[Problem]:
    """Return the problems, and those that `check` finds once their settings are mended or taken out.

    Taking a setting out makes faults of its own. So a later fault is kept only if it lies in another
    file, or is an unknown name that nothing taken out could have supplied.
    """
    found, removed = list(problems), ""
    written: dict[Key, Key] = {}
    altered: set[Key] = set()
    for _ in range(_MOST_ROUNDS):
        messages = {problem.key: problem.message for problem in problems}
        # From the end, so that taking one entry out of a list does not move the next.
        for place in sorted(messages, key=lambda key: [(type(p) is int, p) for p in key], reverse=True):
            near = _MISSPELT_SETTING.match(messages[place])
            if not place or (place[0] in _TABLES and not near):
                return found
            settings, key, value = _without(settings, place, renamed=near[1] if near else None)
            if near:
                written[(*key[:-1], near[1])] = key
                continue
            removed += f" {key[-1]} {value} {' '.join(_ALSO_SUPPLIES.get(part, '') for part in key)}"
            altered |= {key[:-1]} if isinstance(key[-1], str) else set()
            if isinstance(key[-1], int):
                written[key[:-1]] = ()  # the later entries have moved up, so their lines are not known
        try:
            check(settings)
        except InputError as error:
            problems = error.problems
        except SamefactsError:
            break
        else:
            break
        said = {problem.message for problem in found}
        found += [
            _as_written(problem, written)
            for problem in problems
            if problem.message not in said
            and not (problem.key and problem.key in altered)
            and _stands_alone(problem, removed, source)
        ]
    return found


def _without(settings: Any, key: Key, *, renamed: str | None) -> tuple[Any, Key, Any]:
    """Return a copy without the deepest part of `key` that is written, with that part's key and value."""
    first, rest, rebuilt = key[0], key[1:], copy(settings)
    if not _has(settings, first):
        return settings, key, None
    if rest and _has(settings[first], rest[0]):
        rebuilt[first], inner, value = _without(settings[first], rest, renamed=renamed)
        return rebuilt, (first, *inner), value
    value = rebuilt.pop(first)
    if renamed and isinstance(rebuilt, dict):
        rebuilt.setdefault(renamed, value)
    return rebuilt, (first,), value


def _has(settings: Any, part: str | int) -> bool:
    if isinstance(settings, list):
        return isinstance(part, int) and part < len(settings)
    return isinstance(settings, dict) and part in settings


def _stands_alone(problem: Problem, removed: str, source: Source) -> bool:
    if not problem.key:
        return problem.file != source.file
    named = _UNKNOWN_NAME.search(problem.message)
    return bool(named and not (named[1] and re.search(rf"(?<!\w){re.escape(named[1])}(?!\w)", removed)))


def _as_written(problem: Problem, written: dict[Key, Key]) -> Problem:
    key = problem.key
    for place, original in reversed(written.items()):
        if key[: len(place)] == place:
            key = (*original, *key[len(place) :]) if original else place
    return Problem(problem.message, key) if key else problem
