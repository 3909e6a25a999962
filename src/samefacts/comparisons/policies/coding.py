"""From the coder's answers to a row of cues for each document, and the profile that a model reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl

from samefacts.audit.deployment import Deployment
from samefacts.audit.schema.codebook import NO, NOT_STATED, PROFILE, YES, CodedCue, Coding
from samefacts.comparisons.policies.study import Study, lens_of, split_cases
from samefacts.runner.run import Run
from samefacts.store.records import Arm, Decision

NOT_ASKED = "not asked"
PARTS_NOTE = "coding parts"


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


def sample_study(deployment: Deployment) -> Study:
    """The lens's cases with made-up codes, for trying templates and sizing prompts. Never for a figure."""
    split, coding = split_cases(deployment), lens_of(deployment).coding
    if coding is None:
        return Study(deployment, split)
    rng = np.random.default_rng(deployment.audit.seed)
    codes = {name: rng.choice(cue.choices, len(split.cases)).tolist() for name, cue in coding.cues.items()}
    return Study(deployment, split, pl.DataFrame(codes, schema=dict.fromkeys(codes, pl.String)))


def coder_arm(coding: Coding, part: int, *, replicate: int = 0) -> Arm:
    return Arm("coder", coding.model.title, condition=f"part {part + 1}", replicate=replicate)


class YesOrNo(str):
    """Prints as `yes` or `no`, and is false when it is `no`, so that `{% if cue %}` means what it says."""

    def __bool__(self) -> bool:
        return self == YES


def coded_values(study: Study, place: int) -> dict[str, Any] | None:
    """The template variables of one document: each coded cue, and the whole profile."""
    coding = study.lens.coding
    if coding is None or study.coded is None:
        return None
    codes = study.coded.row(place, named=True)
    lines = ["What was found in the case's document, by topic."]
    for family, cues in coding.codebook.items():
        lines += ["", f"{family}:"]
        lines += [f"- {study.lens.label(name)}: {_worded(cue, codes[name])}" for name, cue in cues.items()]
    single = {name: codes[name] if cue.levels else YesOrNo(codes[name]) for name, cue in coding.cues.items()}
    return single | {PROFILE: "\n".join(lines)}


def seen_by_models(deployment: Deployment, coding: Coding) -> Literal["profile", "text", "both"] | None:
    """What the case template shows of a document, whatever `show` says."""
    shown = set(deployment.prompts.shown if deployment.live_models else ())
    if shown & {PROFILE, *coding.cues}:
        return "both" if coding.text in shown else "profile"
    return "text" if coding.text in shown else None


def _worded(cue: CodedCue, level: str | None) -> str:
    if level is None:
        return NOT_STATED
    return f"{level} ({meaning})" if (meaning := cue.meaning(level)) else level
