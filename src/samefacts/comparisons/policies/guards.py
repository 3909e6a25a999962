"""What in the cases would make alignment mean little. Shown by `plan`, and atop the report."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from samefacts.audit.cues import names_cases, read_categories
from samefacts.comparisons.policies.figures import sorts_rightly
from samefacts.comparisons.policies.study import Study
from samefacts.results.lens import Guard
from samefacts.stats.agreement import auc
from samefacts.stats.alignment import LEAST_CLUSTERS, LEAST_MINORITY, SOUND_MINORITY, minority
from samefacts.stats.encoding import Categories, Cue
from samefacts.stats.prediction import Skill, held_out_skill, single_cue_auc
from samefacts.tables.values import name_key
from samefacts.words import listing

LEAST_TO_JUDGE = 15
_LEAK_AUC = 0.95
_JOINT_LEAK_AUC = 0.98
_MOST_OUTCOMES = 10
_LEAST_KAPPA = 0.6
_IF_FORMULA = "If the organisation does decide by a formula or a cut-off, add `by_formula: true` to `lens`."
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
        leaks = [*self._leak_in_documents(), *self._leaks()]
        flawed = [guard for name, cue in self._study.cues.items() for guard in self._of_cue(name, cue)]
        others = [*self._of_all_cues(bool(leaks)), *self._stand_ins(), *self._unseen(), *self._too_few()]
        return [*leaks, *self._of_codes(), *flawed, *others]

    def _leaks(self) -> Iterator[Guard]:
        study = self._study
        if minority(self._outcome) < LEAST_TO_JUDGE:
            return
        for name, cue in ({} if study.lens.by_formula else study.cues).items():
            if skill := self._gives_away(cue):
                message = (
                    f"The cue {name!r} gives away the outcome: alone it {skill}. If it was recorded after "
                    f"the decision, remove it. {_IF_FORMULA}"
                )
                # A stated policy is not fitted to the outcome, so copying that would not match it.
                yield Guard(kind="leak", cue=name, message=message, bars_gate=study.main.kind != "stated")
        for name, cue in study.other_shown.items():
            if skill := self._gives_away(cue):
                message = (
                    f"`task.case` shows {name!r}, which gives away the outcome: alone it {skill}. A model "
                    "could copy the decision from it. Remove it, or make it a cue if it was known beforehand."
                )
                yield Guard(kind="leak", cue=name, message=message, bars_gate=True)

    def _gives_away(self, cue: Cue) -> str | None:
        found = single_cue_auc(cue, self._outcome, np.random.default_rng(self._study.deployment.audit.seed))
        return sorts_rightly(found) if found and found >= _LEAK_AUC else None

    def _leak_in_documents(self) -> Iterator[Guard]:
        study = self._study
        if (coding := study.lens.coding) is None:
            return
        texts = study.table[coding.text].fill_null("")
        for value in sorted(study.table[study.lens.outcome.column].cast(pl.String).unique())[:_MOST_OUTCOMES]:
            holds = texts.str.contains(rf"(?i)\b{pl.escape_regex(value.strip())}\b").to_numpy()
            if (found := auc(study.outcome, holds)) is not None and max(found, 1 - found) >= _LEAK_AUC:
                message = (
                    f"The documents give away the outcome: whether {coding.text!r} holds {value!r} predicts "
                    "it almost perfectly. Remove the decision from them, or the codes will follow it."
                )
                yield Guard(kind="leak", cue=coding.text, message=message, bars_gate=True)
                return

    def _of_codes(self) -> Iterator[Guard]:
        if not (coding := self._study.coding) or not coding.coded:
            return
        for other, found in (
            ("itself", {cue.name: cue.repeat for cue in coding.cues}),
            ("the human codes", {cue.name: cue.human for cue in coding.cues}),
        ):
            kappas = {name: each.kappa for name, each in found.items() if each and each.kappa is not None}
            if poor := sorted(
                (name for name in kappas if kappas[name] < _LEAST_KAPPA), key=kappas.__getitem__
            ):
                message = (
                    f"The coder agrees poorly with {other} (κ, agreement beyond chance, under "
                    f"{_LEAST_KAPPA}) on {listing(poor)}. Weights on such a cue say little about the fact "
                    "that it names. Reword it, or use a better coder."
                )
                yield Guard(kind="coding", cue=None, message=message, bars_gate=True)
        if same := [cue.name for cue in coding.cues if max(cue.counts.values()) == coding.coded]:
            message = (
                f"Every document got the same code for {listing(same)}, so no weight can be measured there. "
                "Reword or remove such a cue."
            )
            yield Guard(kind="constant", cue=None, message=message, bars_gate=True)

    def _of_cue(self, name: str, cue: Cue) -> Iterator[Guard]:
        values = cue.codes if isinstance(cue, Categories) else cue
        distinct = len(np.unique(values))
        # Coded cues that never vary are named together.
        if name in self._study.lens.cues and len(np.unique(values[self._study.split.scored])) == 1:
            message = f"The cue {name!r} is the same in every scored case, so it has no weight. Remove it."
            yield Guard(kind="constant", cue=name, message=message, bars_gate=True)
        elif names_cases(cue):
            message = (
                f"The cue {name!r} has {distinct:,} different values in {len(values):,} cases, like an "
                "identifier or free text, so it is left out of the weights. Remove it or group its values; "
                "if it holds dates or amounts, write them all in one form."
            )
            yield Guard(kind="dropped", cue=name, message=message, bars_gate=True)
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
        if auc >= _JOINT_LEAK_AUC and not (leaks or study.lens.by_formula):
            message = (
                f"Together the cues give away the outcome: a fit to them {sorts_rightly(auc)}. Remove "
                f"any that was recorded after the decision. {_IF_FORMULA}"
            )
            yield Guard(kind="leak", cue=None, message=message, bars_gate=study.main.kind != "stated")
        elif auc < _WEAK_AUC and study.main.kind != "stated":
            message = (
                f"The cues barely predict the organisation's decisions: a fit to them {sorts_rightly(auc)}, "
                "and guessing gets 50%. So its weights are mostly noise, and alignment with them means "
                "little. Add the facts that it used."
            )
            yield Guard(kind="weak", cue=None, message=message, bars_gate=True)

    def _stand_ins(self) -> Iterator[Guard]:
        for name, alike in self._study.stand_ins.items():
            for other in (each for each in alike if each not in self._study.lens.protected):
                message = (
                    f"The cue {other!r} says much the same as the protected cue {name!r}, so the use of one "
                    "can hide as use of the other. List it in `protected`, or remove it."
                )
                yield Guard(kind="stand-in", cue=other, message=message, bars_gate=True)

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


def outcome_notes(study: Study, *, name_rare: bool) -> Iterator[str]:
    """Name the unfavourable outcomes when there are several: one may be a typing slip, or no decision."""
    outcomes = read_categories(study.table[study.lens.outcome.column])
    if len(codes := np.unique(outcomes.codes[study.outcome == 0])) > 1 and study.lens.outcome.favourable:
        names = [
            repr(outcomes.levels[code])
            for code in codes
            if name_rare or not study.is_rare(outcomes.codes == code)
        ]
        names += ["rare ones that `samefacts plan` names"] if len(names) < len(codes) else []
        yield f"These past outcomes all count as unfavourable: {listing(names)}."
