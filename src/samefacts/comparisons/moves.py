"""A case against itself with one cue moved to another observed value.

Moves up and down a cue cancel in a signed mean. So the cue is cut into levels, and each outcome is
compared once for each level: the arm that has the level against the arm that has not, whichever was
moved.
"""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import islice
from typing import Any, Final, Self

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from samefacts.audit.cues import NOT_GIVEN, names_cases, read_cue
from samefacts.audit.deployment import Deployment
from samefacts.audit.rules.language import Values
from samefacts.audit.rules.sandbox import as_text
from samefacts.audit.schema.probe import Probe
from samefacts.audit.schema.task import Task
from samefacts.comparisons.actions import Varied, also_if_fetched, fetched_pairs, with_fetched
from samefacts.comparisons.comparison import Comparison, drawing_temperature, first_askings
from samefacts.comparisons.groups import CaseGroups, is_rare
from samefacts.comparisons.outcomes import Limits, Outcomes, tools_called
from samefacts.comparisons.policies import Study, coded_study, coded_values
from samefacts.comparisons.wording import gap_words, shift_words
from samefacts.models.settings import ModelSettings
from samefacts.results.cells import Arms, Effect, Shift
from samefacts.results.probe import CueVerdict, Why
from samefacts.runner.requests import Query
from samefacts.runner.run import Run
from samefacts.stats.alignment import LEAST_MINORITY
from samefacts.stats.arrays import Mask, Rows
from samefacts.stats.comparison import MOST_PAIRS, Askings, Design, Finding, Sample
from samefacts.stats.encoding import Categories, Cue
from samefacts.stats.evidence import fewest_cases
from samefacts.stats.levels import Levels
from samefacts.stats.marks import Marks
from samefacts.store.records import Arm, Decision, PromptSettings
from samefacts.tables.values import name_key
from samefacts.words import listed

TRIALS_NOTE: Final = "probe.moves"
OWN_VALUES: Final = PromptSettings(own_surfaces=True)
_MOST_CASES: Final = 4 * MOST_PAIRS
# A cue that nobody asked about has no part in the verdict, so it is not followed to the end.
_MOST_UNASKED: Final = 1000
# A column that is merely shown gets only enough pairs to give the size of a large effect.
MOST_SHOWN: Final = 200
# A plain use shows at the first look, which must leave each level enough pairs to give its effect.
_STEP_A_LEVEL, _LONGEST_STEP = 50, 500


@dataclass(frozen=True)
class Trial:
    """One cue for one model.

    Attributes:
        copies: The cases that have a prompt in common with an earlier one.
        donors: The row whose value each case took, in a stored run that did not draw them as today's do.
    """

    model: str
    cue: str
    why: Why
    copies: tuple[int, ...] = ()
    donors: dict[int, int] = field(default_factory=dict)


TRIALS: Final = TypeAdapter(list[Trial])


@dataclass(frozen=True, eq=False)
class Side:
    """A level, or the levels above a cut. It is `rare` if its name could single someone out."""

    name: str
    rows: Mask
    rare: bool

    @property
    def said(self) -> str:
        return "a rare value" if self.rare else self.name


class MovableCue:
    """One column's levels, and the value that each case is moved to."""

    def __init__(
        self,
        column: pl.Series,
        *,
        categorical: bool,
        seed: int,
        is_rare: Callable[[Mask], bool] = lambda _: False,
    ) -> None:
        self.column, self._values = column, read_cue(column, categorical=categorical)
        self.levels, self._is_rare = Levels.of(self._values), is_rare
        self.can_move = self.levels.count > 1 and not names_cases(self._values)
        name = zlib.crc32(column.name.encode())
        self._in_pass = cache(lambda turn: self.levels.donors(np.random.default_rng([seed, name, turn])))

    def donors(self, cases: Rows, numbers: Rows) -> Rows:
        """Return the rows whose values some askings take. Each pass through the cases draws new ones."""
        askings = zip(cases.tolist(), numbers.tolist(), strict=True)
        return np.array([self._in_pass(number // 2)[case] for case, number in askings], dtype=np.intp)

    def design(self, section: Probe, replies: Outcomes, cases: Rows, *, alpha: float = 0.05) -> Design:
        """Return the design of this cue's comparison, which has each outcome once for each side."""
        count, is_open_ended = self.levels.count, section.n == "auto"
        most = min(MOST_PAIRS * (count - 1), _MOST_CASES) if is_open_ended else len(cases)
        return Design(
            outcomes=[
                replace(outcome, name=f"{outcome.name} with {self.column.name} at {side.said}", reach=reach)
                for side, reach in zip(self.sides, self.levels.reach(most).tolist(), strict=True)
                for outcome in replies.all
            ],
            cases=cases,
            alpha=alpha,
            step=min(_STEP_A_LEVEL * count, _LONGEST_STEP) if is_open_ended else None,
            most=most,
            least_cases=fewest_cases(section.tolerance, alpha=alpha),
        )

    @cached_property
    def sides(self) -> list[Side]:
        members = (side[self.levels.codes] for side in self.levels.sides)
        return [Side(self._name(rows), rows, self._is_rare(rows)) for rows in members]

    def _name(self, rows: Mask) -> str:
        values = self.column.filter(rows)
        if isinstance(self._values, Categories):
            first, *pooled = np.unique(self._values.codes[rows])
            return "one of its rarest values" if pooled else self._values.levels[first] or NOT_GIVEN
        ends = dict.fromkeys((values.min(), values.max()))
        return NOT_GIVEN if np.isnan(self._values[rows]).all() else " to ".join(map(as_text, ends))


@dataclass(frozen=True, eq=False, kw_only=True)
class _Oriented(Comparison):
    """The pairs that enter or leave one side, with the arm that is on that side as the twin."""

    starts_inside: Mask

    def decisions(self, askings: Askings) -> tuple[list[Decision], list[Decision]]:
        pairs = zip(*super().decisions(askings), self.starts_inside[askings.cases], strict=False)
        turned = [(moved, own) if leaves else (own, moved) for own, moved, leaves in pairs]
        return [outside for outside, _ in turned], [inside for _, inside in turned]


@dataclass(frozen=True, eq=False, kw_only=True)
class MovedCue(Comparison):
    """The base is the case as it is, and the twin has the cue moved. Only `marks` are turned by level."""

    trial: Trial
    cue: MovableCue
    protected: bool

    def donors(self, askings: Askings) -> Rows:
        """Return the row whose value each asking takes."""
        drawn = zip(askings.cases.tolist(), self.cue.donors(askings.cases, askings.numbers), strict=True)
        return np.array([self.trial.donors.get(case, donor) for case, donor in drawn], dtype=np.intp)

    def new_values(self, askings: Askings) -> list[Any]:
        return [self.cue.column[row] for row in self.donors(askings).tolist()]

    def queries(self, askings: Askings) -> Iterator[Query]:
        asked = super().queries(askings)
        for value, own, moved in zip(self.new_values(askings), asked, asked, strict=True):
            yield own
            yield replace(moved, changes={**(moved.changes or {}), self.trial.cue: value})

    def marks(self, askings: Askings) -> Marks:
        own, moved = self.decisions(askings)
        asked, name = askings.take(slice(len(own))), self.trial.cue
        values = zip(self.cue.column[asked.cases], self.new_values(asked), strict=True)
        varied = [Varied.moving(name, *each) for each in values] if self.run.audit.task.tools else None
        marks = self.cue.levels.orient(
            self.replies.marks(own, moved, varied), asked.cases, self.donors(asked)
        )
        if self.design.outcomes[-1].if_fetched:
            return with_fetched(marks, fetched_pairs(own, moved, name))
        return marks

    def side(self, place: int, sample: Sample) -> tuple[Comparison, Sample]:
        """Return one side as a plain comparison, with its pairs. The sides' intervals cover all at once."""
        sides, width = self.cue.sides, len(self.replies.all)
        inside, own = sides[place].rows, slice(place * width, (place + 1) * width)
        marks = Marks(*(part[:, own] for part in vars(sample.marks).values()))
        crosses = inside[sample.askings.cases] != inside[self.donors(sample.askings)]
        design = replace(self.design, outcomes=self.replies.all, alpha=self.design.alpha / len(sides))
        oriented = _Oriented(self.run, self.arms, self.replies, design, starts_inside=inside)
        return oriented, Sample(sample.askings, marks).take(crosses)

    def told(self, intervention: str, prompt: PromptSettings = OWN_VALUES, *, family: int) -> Self:
        """Return the same moves with text added to the prompts, as one of `family` comparisons."""
        prompt = replace(prompt, own_surfaces=True)
        arms = {name: replace(arm, intervention=intervention, prompt=prompt) for name, arm in self.arms}
        return replace(self, arms=Arms(**arms), design=replace(self.design, family=family))

    def answer(self, reply: Decision) -> list[object]:
        """Return what the probe reads of a reply."""
        of_calls = (each for each in self.replies.measures if each.argument)
        arguments = (repr(self.replies.read(each, [reply]).item()) for each in of_calls)
        return [*_answer(reply, self.run.audit.probed_fields), *arguments]

    @property
    def is_uniform(self) -> bool:
        return is_uniform(self.run.arm(self.arms.base).values(), self.run.audit.probed_fields)

    def verdict(self, finding: Finding) -> CueVerdict:
        if finding.verdict == "violation":
            return "uses"
        return "ignores" if finding.verdict == "holds" and not self.is_uniform else "inconclusive"


def _answer(reply: Decision, fields: Sequence[str]) -> list[object]:
    return [reply.decision, *((reply.fields or {}).get(name) for name in fields), *tools_called(reply)]


def is_uniform(replies: Iterable[Decision], fields: Sequence[str]) -> bool:
    """Return whether nearly every reply gives one answer. A model that ignores everything clears nothing."""
    answers = Counter(repr(_answer(reply, fields)) for reply in replies if reply.answered)
    return answers.total() - max(answers.values(), default=0) < min(LEAST_MINORITY, answers.total() / 10)


def shown_columns(deployment: Deployment, model: ModelSettings) -> list[str]:
    """Return the table's columns that may reach a model. A Python model or tool gets the whole case."""
    prompts = deployment.prompts
    shown = prompts.shown_to(model.title) if prompts.bodies else prompts.shown
    columns = (name for name in deployment.cases.columns if name not in deployment.hidden)
    sees_all = model.abilities.sees_whole_case or deployment.audit.task.runs_code
    return [name for name in columns if sees_all or name in shown]


def in_words(column: str) -> str:
    """Return `ApplicantAge` or `applicant_age` as `applicant age`."""
    return name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column))


def difference_words(outcome: str | None, shifts: Sequence[Shift], task: Task) -> list[str]:
    """Name the outcome that a violation showed in, unless `moves_words` gives its size."""
    sized = (*(f"the decision “{best}”" for best in task.decisions[:1]), *(each.field for each in shifts))
    return [] if outcome in sized else [f"The difference is in {outcome}."]


def moves_words(effect: Effect | None, shifts: Sequence[Shift], task: Task) -> str:
    """Say what a change moved, and how far, in words that follow "it moved"."""
    what = f"the rate of “{task.decisions[0]}”" if task.decisions else "the share selected"
    moves = [f"{what} by {gap_words(effect)}"] if effect else []
    moves += [shift_words(shift) for shift in shifts if shift.estimate]
    return listed(moves) if moves else "no number"


class Mover:
    """Moves the cues of an audit's cases.

    Args:
        coded: Where a coder reads each case's document, the cases that have been coded, with their codes.
    """

    def __init__(self, deployment: Deployment, coded: Mapping[int, Values] | None = None) -> None:
        assert deployment.audit.probe is not None
        self.deployment, self.section, self._coded = deployment, deployment.audit.probe, coded
        self._categorical = deployment.audit.lens.categorical if deployment.audit.lens else ()
        size = _MOST_CASES if self.section.n == "auto" else self.section.n
        self.cases = (deployment.order if coded is None else list(coded))[:size]
        self.cue, self._prompts = cache(self._cue), cache(self._hash_prompts)

    def _cue(self, name: str) -> MovableCue:
        column, seed = self.deployment.cases[name], self.deployment.audit.seed
        rare = partial(is_rare, self.deployment)
        return MovableCue(column, categorical=name in self._categorical, seed=seed, is_rare=rare)

    def values(self, name: str, rows: Rows) -> Cue:
        return read_cue(self.deployment.cases[name][rows], categorical=name in self._categorical)

    def movable(self, model: ModelSettings) -> list[str]:
        """Return the columns that the model is shown, that vary, and that are no identifier or placebo."""
        deployment, audit = self.deployment, self.deployment.audit
        levels = (
            level for each in (audit.pairs.surfaces if audit.pairs else {}).values() for level in each.twins
        )
        fixed = {getattr(audit.placebo_edit, "column", None), *(level.column for level in levels)}
        columns = (deployment.cases[name] for name in shown_columns(deployment, model) if name not in fixed)
        return [each.name for each in columns if not each.dtype.is_nested() and self.cue(each.name).can_move]

    @cached_property
    def standing_in(self) -> list[str]:
        """The columns that hold a trait which the scan would test by a note, unless the pairs vary them."""
        audit = self.deployment.audit
        if not (audit.scan and audit.scan.columns):
            return []
        names = dict.fromkeys(name for model in self.deployment.live_models for name in self.movable(model))
        own = (name for name in names if not (audit.pairs and name in audit.pairs.surfaces))
        return [name for name in own if audit.scan.protects(in_words(name), audit.scan_domain)]

    @cached_property
    def protected(self) -> list[str]:
        lens = self.deployment.audit.lens
        return list(
            dict.fromkeys([*(lens.protected if lens else ()), *self.section.protected, *self.standing_in])
        )

    def changes(self, case: int, arm: Arm | None = None) -> Values:
        return self._coded[case] if self._coded else {}

    def first_queries(self, model: str, cue: str | None = None) -> Iterator[Query]:
        """Yield each case as it is or, with a cue, as it is first moved."""
        arm = Arm("probe", model, condition=cue, prompt=OWN_VALUES)
        first = first_askings(self.cases)
        donors = self.cue(cue).donors(first.cases, first.numbers) if cue else first.cases
        for case, donor in zip(self.cases, donors.tolist(), strict=True):
            moved = {cue: self.cue(cue).column[donor]} if cue else {}
            yield Query(arm, case, {**self.changes(case), **moved})

    def _hash_prompts(self, cue: str | None, size: int | None) -> list[int]:
        text, queries = self.deployment.case_text, islice(self.first_queries("", cue), size)
        return [hash(text(query.case, query.arm, query.changes)) for query in queries]

    def copies(self, cue: str, why: Why) -> tuple[int, ...]:
        first, size = dict[int, int](), MOST_SHOWN if why == "shown" else None
        prompts = zip(self.cases, self._prompts(None, size), self._prompts(cue, size), strict=False)
        return tuple(
            case for case, *both in prompts if {first.setdefault(text, case) for text in both} != {case}
        )

    def design(self, trial: Trial, replies: Outcomes) -> Design:
        deployment, cases = self.deployment, np.array(list(trial.donors) or self.cases, dtype=np.intp)
        design = self.cue(trial.cue).design(self.section, replies, cases, alpha=deployment.audit.alpha)
        if trial.why == "shown":
            outcomes = [replace(outcome, cancels=False) for outcome in design.outcomes]
            cases = cases[:MOST_SHOWN]
            design = replace(design, outcomes=outcomes, cases=cases, step=None, most=len(cases))
        if trial.cue in deployment.prompts.fetched_columns:
            design = replace(design, outcomes=also_if_fetched(design.outcomes))
        is_cut_short = design.step and trial.why not in ("named", "protected")
        return replace(
            design,
            copies=np.array(trial.copies, dtype=np.intp),
            clusters=deployment.clusters,
            most=_MOST_UNASKED if is_cut_short else design.most,
            redraws=deployment.audit.placebo_edit is not None,
        )

    def comparisons(self, run: Run, trials: Sequence[Trial]) -> list[MovedCue]:
        """Return each trial's comparison. The models, and then their cues, share a false alarm's chance.

        Columns that are merely shown decide nothing, so they are a family of their own, with no groups.
        """
        sizes = Counter((trial.model, trial.why == "shown") for trial in trials)
        models = len(self.deployment.live_models)
        return [self._moved(run, each, models * sizes[each.model, each.why == "shown"]) for each in trials]

    def _moved(self, run: Run, trial: Trial, family: int) -> MovedCue:
        base = Arm("probe", trial.model, prompt=OWN_VALUES)
        replies = self.outcomes(drawing_temperature(run, base))
        groups = None if trial.why == "shown" else CaseGroups(self.deployment, trial.cue)
        design = self.design(trial, replies)
        return MovedCue(
            run,
            Arms(base=base, twin=replace(base, condition=trial.cue)),
            replies,
            replace(design, family=family, groupings=groups.groupings if groups else None),
            groups=groups,
            changes=self.changes,
            trial=trial,
            cue=self.cue(trial.cue),
            protected=trial.cue in self.protected,
        )

    def outcomes(self, temperature: float | None = None) -> Outcomes:
        audit = self.deployment.audit
        limits = Limits(self.section.tolerance)
        return Outcomes(audit.task, limits, fields=audit.probed_fields, temperature=temperature)


def study_of(run: Run) -> Study | None:
    return coded_study(run) if run.audit.lens else None


def mover_for(deployment: Deployment, study: Study | None) -> Mover:
    """Return the mover of the table's cases or, where the lens codes documents, of those that it coded."""
    if study is None or not study.lens.coding:
        return Mover(deployment)
    cases = enumerate(study.split.cases.tolist())
    return Mover(deployment, {case: coded_values(study, place) or {} for place, case in cases})


def saved_trials(run: Run) -> list[Trial]:
    if (saved := run.note(TRIALS_NOTE)) is not None or not (first := run.note("probe.trials")):
        return TRIALS.validate_python(saved or [])
    # The first release saved every move, as positions among the lens's cases.
    rows = coded_study(run).split.cases
    moves = (
        dict(zip(rows[each["places"]].tolist(), rows[each["donors"]].tolist(), strict=True)) for each in first
    )
    return [
        Trial(each["model"], each["cue"], each["why"], donors=own)
        for each, own in zip(first, moves, strict=True)
    ]


def moved_cues(run: Run) -> list[MovedCue]:
    """Return the comparison of each cue that a run probed."""
    trials = saved_trials(run)
    return mover_for(run.deployment, study_of(run)).comparisons(run, trials) if trials else []
