"""From the coder's answers to a row of cues for each document."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from samefacts.audit.schema.codebook import NO, NOT_STATED, YES, CodedCue, Coding
from samefacts.comparisons.policies.coding_questions import PARTS_NOTE, coder_arm
from samefacts.comparisons.policies.split import lens_of, split_cases
from samefacts.comparisons.policies.study import Study
from samefacts.runner.run import Run
from samefacts.store.records import Decision

NOT_ASKED = "not asked"


@dataclass(frozen=True)
class Reading:
    """What the coder made of one document.

    Attributes:
        cause: Why it has no codes. One part without an answer is enough: the rest could hide anything.
        codes: Each cue's level, or None where a categorical cue has none.
        conflicts: The cues that have none because the parts disagreed.
    """

    parts: int
    cause: str | None = None
    codes: Mapping[str, str | None] = field(default_factory=dict)
    conflicts: frozenset[str] = frozenset()


def coded_study(run: Run) -> Study:
    """The lens's cases with all their cues. Documents that have no codes are left out, and counted."""
    deployment, split = run.deployment, split_cases(run.deployment)
    if (coding := lens_of(deployment).coding) is None:
        return Study(deployment, split)
    found = list(readings(run, coding).values())
    causes = [found[place].cause for place in split.scored]
    waiting = causes.count(NOT_ASKED)
    kept = split.only(
        np.array([each.cause is None for each in found], dtype=bool),
        uncoded=len(causes) - causes.count(None) - waiting,
        awaiting_codes=waiting,
    )
    rows = [each.codes for each in found if each.cause is None]
    return Study(deployment, kept, pl.DataFrame(rows, schema=dict.fromkeys(coding.cues, pl.String)))


def readings(run: Run, coding: Coding, *, replicate: int = 0) -> dict[int, Reading]:
    """Each document's reading by case, in the order of the whole split."""
    cases, cues = split_cases(run.deployment).cases.tolist(), coding.cues
    if (counts := run.note(PARTS_NOTE)) is None:
        return dict.fromkeys(cases, Reading(0, NOT_ASKED))
    arms = [run.arm(coder_arm(coding, part, replicate=replicate)) for part in range(max(counts))]
    return {
        case: _reading(cues, [arm.get(case) for arm in arms[:count]])
        for case, count in zip(cases, counts, strict=True)
    }


def combined(cue: CodedCue, answers: Sequence[bool | str]) -> set[str]:
    """The levels that stand once a document's parts are put together. More than one is a conflict."""
    if not cue.levels:
        return {YES if any(answers) else NO}
    stated = [str(answer) for answer in answers if answer != NOT_STATED]
    match cue.combine:
        case "first":
            return set(stated[:1])
        case "last":
            return set(stated[-1:])
        case "highest":
            return set(sorted(stated, key=cue.choices.index)[-1:])
    return set(stated)


def _reading(cues: Mapping[str, CodedCue], parts: Sequence[Decision | None]) -> Reading:
    if not parts:
        return Reading(0, "empty")
    if failed := [part for part in parts if part and not part.answered]:
        return Reading(len(parts), failed[0].status.value)
    answers = [part.fields for part in parts if part and part.fields]
    if len(answers) < len(parts):
        return Reading(len(parts), NOT_ASKED)
    levels = {name: combined(cue, [each[name] for each in answers]) for name, cue in cues.items()}
    return Reading(
        len(parts),
        codes={name: min(found) if len(found) == 1 else None for name, found in levels.items()},
        conflicts=frozenset(name for name, found in levels.items() if len(found) > 1),
    )
