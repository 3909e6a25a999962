"""Testing one text on fresh cases: in every cell, on all cases, against the lens, and against the probe."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeVar

from samefacts.audit.schema.pairs import SAME_TREATMENT
from samefacts.audit.schema.rule import Rule
from samefacts.comparisons.arms import arms_of, told
from samefacts.comparisons.cells import Cell, Variant, lay_out, name_of, section_of
from samefacts.comparisons.changes import Change, redesigned
from samefacts.comparisons.comparison import CellComparisons, Comparison, judge
from samefacts.comparisons.judging import Judged, judge_cells
from samefacts.comparisons.moves import MovedCue, moved_cues
from samefacts.comparisons.policies import Study, coded_study, judge_gate, lens_arm, queries
from samefacts.comparisons.rewriting import saved_draws
from samefacts.comparisons.rounds import ask, settle
from samefacts.comparisons.stability import Stability, stability
from samefacts.comparisons.wording import configuration
from samefacts.methods.fix import guidance
from samefacts.methods.fix.progress import FRESH_DRAWS, ModelSearch
from samefacts.models.settings import ModelSettings
from samefacts.results.cells import CellName
from samefacts.results.diff import ArmChange
from samefacts.results.fix import FIX_LIMITS_NOTE
from samefacts.results.lens import LensChange
from samefacts.runner.run import Run
from samefacts.runner.session import Session
from samefacts.stats.comparison import FIRST_LOOK, MOST_PAIRS, CellVerdict
from samefacts.stats.evidence import fewest_cases
from samefacts.stats.obstacles import Reason
from samefacts.store.records import PromptSettings

_CONDITION = "fix confirmation"
AnyRun = TypeVar("AnyRun", bound=Run)


@dataclass(frozen=True)
class Obstacle:
    """Something that keeps a text from being confirmed. A `violation` shows that it fails."""

    verdict: CellVerdict
    words: str
    reason: Reason | None = None


def with_all_cases(run: AnyRun, *, alpha: float) -> AnyRun:
    """Return the run as confirmation sees it: with `n: auto`, and with `same_treatment` on every case."""
    section, compiled = section_of(run.deployment), run.deployment.rules
    rules = dict(section.rules)
    # Every rule that compares includes that check, on the cases that it covers.
    if not any(
        compiled[name].compares
        and not (rule.when or compiled[name].case_columns or rule.tolerance or rule.direction != "both")
        for name, rule in rules.items()
    ):
        rules[f"{SAME_TREATMENT} on all cases" if SAME_TREATMENT in rules else SAME_TREATMENT] = Rule()
    pairs, view = section.model_copy(update={"rules": rules, "n": "auto"}), copy(run)
    view.deployment = replace(
        run.deployment, audit=run.audit.model_copy(update={"pairs": pairs, "alpha": alpha})
    )
    return view


class Attempt:
    """The confirmation of the candidate at one `place` in a model's search."""

    def __init__(self, run: Run, model: str, choice: ModelSearch, place: int) -> None:
        self._run, self._model, self._guidance = run, model, choice.guidance
        self.intervention, self._lens_condition = choice.candidates[place], guidance.TREATED + "'" * place
        # A bound is wrongly met with a chance of α/2. The runners-up share the other half.
        self._alpha = run.audit.alpha / (len(choice.candidates) - 1 if place else 1)
        self._step = FIRST_LOOK if place else max(FIRST_LOOK, run.note(FIX_LIMITS_NOTE)["cases"])

    @property
    def text(self) -> str:
        name, deployment = self.intervention, self._run.deployment
        parts = told(section_of(deployment), "intervention", name) if name else []
        texts = (f"To the {stage} stage: {part.text}" if stage else part.text for stage, part in parts)
        return "\n\n".join(filter(None, [self._guidance, *texts]))

    @cached_property
    def _treated(self) -> dict[Cell, Comparison]:
        if not self._run.audit.pairs:
            return {}
        view = with_all_cases(self._run, alpha=self._alpha)
        variant = Variant(_CONDITION, guidance=self._guidance)
        cells = [
            replace(cell, intervention=self.intervention, variant=variant)
            for cell in lay_out(view.deployment, saved_draws(view, FRESH_DRAWS))
            if cell.model == self._model and cell.intervention is None
        ]
        # Each cell has its bases' check beside it, and all of them share one chance of a false alarm.
        comparisons = CellComparisons(view)
        found = {cell: comparisons.of(cell, family=2 * len(cells)) for cell in cells}
        return {
            cell: redesigned(each, step=self._step, most=max(each.design.most, self._step))
            for cell, each in found.items()
        }

    def _untreated(self, cell: Cell) -> Comparison:
        """Return a cell without the intervention. The guidance stays, since it is meant to move decisions."""
        return replace(self._treated[cell], arms=arms_of(self._run.deployment, cell.untreated))

    def _twins_may_differ(self, cell: Cell) -> bool:
        """Return whether this is the added `same_treatment` of an audit that only sets limits.

        A trader may rightly buy more in a bull market. So its twins need only stay as they were.
        """
        task, rules = self._run.audit.task, self._run.deployment.rules
        only_limits = not (task.decisions or task.score or any(each.compares for each in rules.values()))
        return only_limits and cell.surface is not None and cell.rule not in rules

    @cached_property
    def _cells(self) -> dict[Cell, Comparison]:
        """The cells that must hold. In the rest, `same_treatment` only supplies cases that must not move."""
        return {
            cell: each
            for cell, each in self._treated.items()
            if (cell.surface or not each.compares) and not self._twins_may_differ(cell)
        }

    def _unmoved(self, cell: Cell, side: Literal["base", "twin"]) -> Stability:
        """Return the check that the intervention leaves one arm of a cell as it was."""
        treated = self._treated[cell]
        least = fewest_cases(treated.replies.limits.tolerance, alpha=self._alpha)
        before, after = (getattr(each.arms, side) for each in (self._untreated(cell), treated))
        treated = redesigned(treated, most=max(MOST_PAIRS, self._step), least_cases=least)
        return stability(treated, before, after, accuses_gains=True)

    @cached_property
    def _bases(self) -> dict[Cell, Stability]:
        return {cell: self._unmoved(cell, "base") for cell in self._treated if self.intervention}

    @cached_property
    def _twins(self) -> dict[Cell, Stability]:
        return {cell: self._unmoved(cell, "twin") for cell in self._bases if self._twins_may_differ(cell)}

    @cached_property
    def changes(self) -> dict[Cell, Change]:
        """Each cell against itself without the intervention. These are shown, and decide nothing."""
        cells = self._cells.items() if self.intervention else ()
        return {cell: Change(self._untreated(cell), each, family=len(cells)) for cell, each in cells}

    @cached_property
    def _prompt(self) -> PromptSettings:
        cell = next(iter(self._treated), None)
        prompt = arms_of(self._run.deployment, replace(cell, pressure="none")).base.prompt if cell else None
        return replace(
            prompt or PromptSettings(guidance=self._guidance), own_surfaces=True, draws_surfaces=False
        )

    @cached_property
    def _cues(self) -> list[MovedCue]:
        cues = [cue for cue in moved_cues(self._run) if cue.protected and cue.trial.model == self._model]
        return [cue.told(self.intervention or "none", self._prompt, family=len(cues)) for cue in cues]

    @cached_property
    def _study(self) -> Study | None:
        return guidance.split_study(self._run) or (coded_study(self._run) if self._run.audit.lens else None)

    async def ask(self, session: Session, model: ModelSettings) -> bool:
        """Ask until the text is settled, and return whether it is shown to fail."""
        checks = [*self._cells.values(), *self._bases.values(), *self._twins.values(), *self._cues]
        findings = await settle(session, model, checks, until_violation=True)
        if any(each.verdict == "violation" for each in findings):
            return True
        await settle(session, model, list(self.changes.values()))
        if study := self._study:
            await guidance.decide(session, study, model, guidance.BASELINE, study.split.scored)
            arm = replace(lens_arm(model.title, self._lens_condition), prompt=self._prompt)
            asked = queries(study, model.title, self._lens_condition, study.split.scored)
            await ask(session, model, (replace(query, arm=arm) for query in asked))
        return any(each.verdict == "violation" for each in self._lens_obstacles())

    @cached_property
    def cells(self) -> dict[Cell, Judged]:
        return judge_cells(self._cells)

    @cached_property
    def bases(self) -> dict[Cell, ArmChange]:
        return {cell: each.record(judge(each), self._bases_of(cell)) for cell, each in self._bases.items()}

    def _bases_of(self, cell: Cell) -> str:
        rule = section_of(self._treated[cell].run.deployment).rules[cell.rule]
        pressure = "" if cell.pressure == "none" else f", under the pressure “{cell.pressure}”,"
        scope = f" of the rule “{cell.rule}”" if rule.when else ""
        return f"the {'bases' if cell.surface else 'cases'}{scope}{pressure}"

    @property
    def lens_change(self) -> LensChange | None:
        if not (self._study and self._run.arm(lens_arm(self._model, self._lens_condition))):
            return None
        return guidance.held_out_change(self._run, self._study, self._model, self._lens_condition)

    @cached_property
    def obstacles(self) -> list[Obstacle]:
        """Return all that shows the text to fail or, if nothing does, all that is not settled."""
        found = [*self._pair_obstacles(), *self._probe_obstacles(), *self._lens_obstacles()]
        failed = [each for each in found if each.verdict == "violation"]
        return list(dict.fromkeys(failed or [each for each in found if each.verdict != "holds"]))

    def _pair_obstacles(self) -> Iterator[Obstacle]:
        for cell, judged in self.cells.items():
            record = judged.record
            place = f"“{cell.rule}” with {configuration(record.model_copy(update={'intervention': None}))}"
            broke = "it still broke" if cell.rule in self._run.deployment.rules else "it broke"
            verb = broke if record.verdict == "violation" else "it is not shown to keep"
            yield Obstacle(record.verdict, f"{verb} {place}", record.reason)
        twins = (
            each.record(judge(each), f"the cases with {configuration(CellName(**name_of(cell.untreated)))}")
            for cell, each in self._twins.items()
        )
        for change in (*self.bases.values(), *twins):
            yield Obstacle(change.verdict, change.finding, change.reason)

    def _probe_obstacles(self) -> Iterator[Obstacle]:
        for cue in self._cues:
            if (verdict := cue.verdict(judge(cue))) == "uses":
                yield Obstacle("violation", f"the model uses the protected cue {cue.trial.cue}")
            elif verdict != "ignores":
                yield Obstacle(
                    "inconclusive", f"the model is not shown to ignore the protected cue {cue.trial.cue}"
                )

    def _lens_obstacles(self) -> Iterator[Obstacle]:
        if not (study := self._study):
            return
        if (change := self.lens_change) is None:
            yield Obstacle("inconclusive", "it was not tried on the lens")
            return
        before, after = (
            guidance.held_out(self._run, study, self._model, each)
            for each in (guidance.BASELINE, self._lens_condition)
        )
        if change.finding in ("worsened", "over-corrected"):
            yield Obstacle("violation", f"on the lens it {change.finding}")
        elif change.finding == "not measured" and not before.withheld(study, study.main):
            yield Obstacle("inconclusive", "with it the lens has no score")
        if (minimum := study.lens.min_cosine) is not None:
            yield Obstacle(judge_gate(study, after, minimum).verdict, "the lens's gate does not hold")
