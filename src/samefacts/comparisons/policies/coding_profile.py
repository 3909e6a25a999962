"""A coded document as the audited model reads it."""

from typing import Any, Literal

from samefacts.audit.deployment import Deployment
from samefacts.audit.schema.codebook import NOT_STATED, PROFILE, YES, CodedCue, Coding
from samefacts.comparisons.policies.study import Study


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
