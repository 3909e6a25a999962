"""What in the cases would make alignment mean little. Shown by `plan`, and atop the report."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from samefacts.audit.cues import names_cases, read_categories, read_cue
from samefacts.comparisons.policies.figures import sorts_rightly
from samefacts.comparisons.policies.study import Study
from samefacts.results.lens import Guard
from samefacts.stats.agreement import auc
from samefacts.stats.alignment import LEAST_CLUSTERS, LEAST_MINORITY, SOUND_MINORITY, minority
from samefacts.stats.encoding import Categories, Cue
from samefacts.stats.prediction import Skill, held_out_skill, marks_one_outcome, single_cue_auc
from samefacts.tables.values import name_key
from samefacts.words import listing

_JOINT_LEAK_AUC = 0.98
_WEAK_AUC = 0.6
_IDENTIFIER_NAME = re.compile(r"\b(id|identifier|key|ref|reference|uuid|index|row|serial)$")


class Guards:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._outcome = study.outcome

    @cached_property
    def skill(self) -> Skill | None:
        """How well the cues predict the main target's decisions on scored cases that a fit has not seen."""
        study, scored = self._study, self._study.split.scored
        if not study.fitted_cues or study.cluster_count(scored) < LEAST_CLUSTERS:
            return None
        if minority(study.outcome[scored]) < LEAST_TO_JUDGE:
            return None
        bench = study.bench(scored)
        return held_out_skill(bench.sample, bench.target.outcome)

    def find(self) -> list[Guard]:
        study = self._study
        leaks = [Guard(kind="leak", cue=leak.column, message=leak.message) for leak in find_leaks(study)]
        flawed = [guard for name, cue in study.cues.items() for guard in self._of_cue(name, cue)]
        together = self._of_all_cues(bool(leaks))
        return [*leaks, *flawed, *together, *self._stand_ins(), *self._unseen(), *self._too_few()]

    def _of_cue(self, name: str, cue: Cue) -> Iterator[Guard]:
        values = cue.codes if isinstance(cue, Categories) else cue
        distinct = len(np.unique(values))
        if distinct == 1 and name in self._study.lens.cues:  # coded ones are named together
            message = (
                f"The cue {name!r} is the same in every case, so its weight cannot be measured. Remove it."
            )
            yield Guard(kind="constant", cue=name, message=message)
        elif names_cases(cue):
            message = (
                f"The cue {name!r} has {distinct:,} different values in {len(values):,} cases, like an "
                "identifier or free text. It is left out of the weights. Remove it, or group its values."
            )
            yield Guard(kind="identifier", cue=name, message=message)
        elif self._numbers_the_cases(name, distinct):
            message = (
                f"The cue {name!r} looks like an identifier: a different whole number for every case. Remove "
                "it."
            )
            yield Guard(kind="identifier", cue=name, message=message)

    def _numbers_the_cases(self, name: str, distinct: int) -> bool:
        """Amounts can differ in every case too, so it must also count upwards or have a telling name."""
        cases = self._study.deployment.cases
        if name not in cases.columns or not cases[name].dtype.is_integer() or distinct < len(self._outcome):
            return False
        values = cases[name].drop_nulls().to_numpy().astype(float)
        counts_up = np.ptp(values) < 2 * len(values) or bool(np.all(np.diff(values) > 0))
        named = _IDENTIFIER_NAME.search(name_key(name)) or name.endswith(("ID", "Id"))
        return distinct > LEAST_TO_JUDGE and (counts_up or bool(named))

    def _of_all_cues(self, leaks: bool) -> Iterator[Guard]:
        study = self._study
        if len(study.cues) < len(study.lens.all_cues) or not self.skill or (auc := self.skill.auc) is None:
            return
        if auc >= _JOINT_LEAK_AUC and not leaks:
            message = (
                f"Together the cues give away the outcome: a fit to them {sorts_rightly(auc)}. Unless "
                "the organisation decides by formula, check that none was recorded after the decision."
            )
            yield Guard(kind="leak", cue=None, message=message)
        elif auc < _WEAK_AUC and study.main.kind != "stated":
            message = (
                f"The cues barely predict the organisation's decisions: a fit to them {sorts_rightly(auc)}, "
                "and guessing gets 50%. So its weights are mostly noise, and alignment with them means "
                "little. Add the facts that it used."
            )
            yield Guard(kind="weak", cue=None, message=message)

    def _stand_ins(self) -> Iterator[Guard]:
        for name, alike in self._study.stand_ins.items():
            for other in (each for each in alike if each not in self._study.lens.protected):
                message = (
                    f"The cue {other!r} says much the same as the protected cue {name!r}, so the use of one "
                    "can hide as use of the other. List it in `protected`, or remove it."
                )
                yield Guard(kind="stand-in", cue=other, message=message)

    def _unseen(self) -> Iterator[Guard]:
        deployment, lens = self._study.deployment, self._study.lens
        # A Python model is handed the whole row; a protected cue is often withheld on purpose.
        prompted = any(not model.abilities.sees_whole_case for model in deployment.live_models)
        unseen = [cue for cue in lens.cues if cue not in (*deployment.prompts.shown, *lens.protected)]
        if prompted and unseen:
            message = (
                f"`task.case` does not show {listing([repr(cue) for cue in unseen])}. A model cannot weigh a "
                "cue that it is not told, which lowers its alignment."
            )
            yield Guard(kind="unseen", cue=None, message=message)

    def _too_few(self) -> Iterator[Guard]:
        study, split = self._study, self._study.split
        rarer = minority(self._outcome[split.scored])
        about = f"The organisation's rarer outcome has {rarer} of the {len(split.scored):,} scored cases"
        messages = []
        if rarer < LEAST_MINORITY:
            messages.append(
                f"{about}. Alignment needs {LEAST_MINORITY}, so only rates can be given. Add cases."
            )
        elif rarer < SOUND_MINORITY:
            messages.append(f"{about}. Under {SOUND_MINORITY}, even a perfect imitator scores low.")
        if study.clusters is not None and (count := study.cluster_count(split.scored)) < LEAST_CLUSTERS:
            messages.append(f"The scored cases form {count} clusters. Alignment needs {LEAST_CLUSTERS}.")
        guiding = minority(self._outcome[split.guiding])
        if len(split.guiding) and guiding < LEAST_MINORITY and not study.lens.targets[0].weights:
            messages.append(
                f"Guidance rests on only {guiding} cases of the rarer outcome, so much of it is noise."
            )
        yield from (Guard(kind="too few", cue=None, message=message) for message in messages)


def outcome_notes(study: Study) -> Iterator[str]:
    """Name the unfavourable outcomes when there are several: one may be a typing slip, or no decision."""
    column = study.table[study.lens.outcome.column].filter(study.outcome == 0)
    if len(levels := read_categories(column).levels) > 1:
        yield f"These past outcomes all count as unfavourable: {listing([repr(each) for each in levels])}."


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
