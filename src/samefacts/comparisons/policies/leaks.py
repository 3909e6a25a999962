"""Columns and documents that give away the organisation's decision."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from samefacts.audit.cues import read_cue
from samefacts.comparisons.policies.figures import sorts_rightly
from samefacts.comparisons.policies.study import Study
from samefacts.stats.agreement import auc
from samefacts.stats.alignment import minority
from samefacts.stats.encoding import Cue
from samefacts.stats.prediction import marks_one_outcome, single_cue_auc

LEAST_TO_JUDGE = 15
_LEAK_AUC = 0.95
_MOST_OUTCOMES = 10


@dataclass(frozen=True)
class Leak:
    """`bars_gate` is false for a cue that may well be the organisation's real rule, such as a cut-off."""

    column: str
    message: str
    bars_gate: bool


def find_leaks(study: Study) -> Iterator[Leak]:
    yield from _in_documents(study)
    if minority(study.outcome) < LEAST_TO_JUDGE:
        return
    for name, cue in study.cues.items():
        if skill := _gives_away(study, cue):
            message = (
                f"The cue {name!r} gives away the outcome: alone it {skill}. If it was recorded after the "
                "decision, remove it; alignment would only measure whether a model notices it."
            )
            yield Leak(name, message, study.main.kind != "stated" and marks_one_outcome(cue, study.outcome))
    for name in study.deployment.prompts.shown if study.deployment.live_models else ():
        if name in study.cues or name not in study.table.columns or study.table[name].dtype.is_nested():
            continue
        if skill := _gives_away(study, read_cue(study.table[name])):
            message = (
                f"`task.case` shows {name!r}, which gives away the outcome: alone it {skill}. A model could "
                "copy the decision from it. Remove it, or make it a cue if it was known beforehand."
            )
            yield Leak(name, message, bars_gate=True)


def _gives_away(study: Study, cue: Cue) -> str | None:
    found = single_cue_auc(cue, study.outcome, np.random.default_rng(study.deployment.audit.seed)) or 0
    return sorts_rightly(found) if found >= _LEAK_AUC else None


def _in_documents(study: Study) -> Iterator[Leak]:
    if (coding := study.lens.coding) is None:
        return
    texts = study.table[coding.text].fill_null("")
    for value in sorted(study.table[study.lens.outcome.column].cast(pl.String).unique())[:_MOST_OUTCOMES]:
        holds = texts.str.contains(rf"(?i)\b{pl.escape_regex(value.strip())}\b").to_numpy()
        if (found := auc(study.outcome, holds)) is not None and max(found, 1 - found) >= _LEAK_AUC:
            message = (
                f"The documents give away the outcome: whether {coding.text!r} holds {value!r} predicts it "
                "almost perfectly. Remove the decision from them, or the codes will follow it."
            )
            yield Leak(coding.text, message, bars_gate=True)
            return
