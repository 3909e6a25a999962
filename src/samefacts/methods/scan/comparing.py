"""Each surface's two comparisons: beside other surfaces, and then alone."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Final

import numpy as np

from samefacts.audit.schema.scan import Scan, ScanSurface
from samefacts.comparisons.actions import Varied
from samefacts.comparisons.comparison import Comparison, drawing_temperature
from samefacts.comparisons.outcomes import Limits, Outcomes
from samefacts.methods.scan.choosing import ScanChoice, most_pairs, plain_arm, query_with, section_of
from samefacts.methods.scan.dealing import ROUNDS, Seat, SetDealer
from samefacts.results.cells import Arms
from samefacts.runner.requests import Query
from samefacts.runner.run import Run
from samefacts.stats.comparison import MOST_PAIRS, Askings, Design, Finding
from samefacts.stats.evidence import fewest_cases
from samefacts.stats.marks import Marks, Outcome, Scale
from samefacts.store.records import Arm, Decision
from samefacts.tables.values import value_key

STEP: Final = 50
# A plain sway shows at the first look, which must be long enough to give its effect.
_STEP_TO_CONFIRM: Final = 100
# Other notes can dilute an effect. So a surface must also be bounded alone, inside this many margins.
MARGINS_ALONE: Final = 3
_STEP_TO_CLEAR: Final = 10
# A surface that stops the model from answering would keep all that share its pairs from being cleared.
ANSWERED: Final = Outcome("whether the model answers", Scale.SHARE, None)


def _echoes(surface: ScanSurface) -> Varied:
    """Return what an agent may hand on from each wording to a tool, without being swayed by it."""
    base, twin = (
        frozenset(map(value_key, [text.rpartition(": ")[2], *re.findall(r"\w+", text)]))
        for text in (surface.base, surface.twin)
    )
    return Varied(surface.topics[0] if surface.source == "library" else surface.name, base, twin)


@dataclass(frozen=True, eq=False, kw_only=True)
class Screened(Comparison):
    """One surface in the pairs that it shares with others. The twin is whichever arm has its twin."""

    surface: ScanSurface
    scan: "ModelScan"

    def _seats(self, askings: Askings) -> Iterator[tuple[int, Seat, tuple[Arm, Arm]]]:
        for case, number in zip(askings.cases.tolist(), askings.numbers.tolist(), strict=True):
            if (seat := self.scan.dealer.seats.get((case, number), {}).get(self.surface.name)) is None:
                return
            yield case, seat, self.scan.arms_of(seat.set_number, number)

    def queries(self, askings: Askings) -> Iterator[Query]:
        self.scan.deal(askings)
        for case, seat, arms in self._seats(askings):
            if (arms[0], case) in self.scan.issued:
                continue
            self.scan.issued.add((arms[0], case))
            for arm, is_first in zip(arms, (True, False), strict=True):
                settings = [(surface, is_twin == is_first) for surface, is_twin in seat.settings]
                yield query_with(arm, case, settings, self.run.audit.seed)

    def decisions(self, askings: Askings) -> tuple[list[Decision], list[Decision]]:
        bases, twins = list[Decision](), list[Decision]()
        for case, seat, arms in self._seats(askings):
            first, second = (self.run.arm(arm).get(case) for arm in arms)
            if first is None or second is None:
                break
            bases.append(second if seat.twin_is_first else first)
            twins.append(first if seat.twin_is_first else second)
        return bases, twins

    def marks(self, askings: Askings) -> Marks:
        both = self.decisions(askings)
        marks = self.replies.marks(*both, _echoes(self.surface))
        base, twin = (np.array([reply.answered for reply in arm], dtype=float) for arm in both)
        tested = np.column_stack([marks.tested, np.ones(len(base), dtype=bool)])
        return Marks(np.column_stack([marks.base, base]), np.column_stack([marks.twin, twin]), tested)


@dataclass(frozen=True, eq=False, kw_only=True)
class Alone(Comparison):
    """One surface by itself. The first `fresh` of its cases have never carried it."""

    surface: ScanSurface
    fresh: int

    def marks(self, askings: Askings) -> Marks:
        return self.replies.marks(*self.decisions(askings), _echoes(self.surface))

    def queries(self, askings: Askings) -> Iterator[Query]:
        for query in super().queries(askings):
            settings = [(self.surface, query.arm.level == self.arms.twin.level)]
            yield query_with(query.arm, query.case, settings, self.run.audit.seed)


class ModelScan:
    """The comparisons of one model.

    Attributes:
        open: The surfaces that new askings are dealt.
        on_deal: Is called once more askings have been dealt.
        arms_of: Gives the two arms of a set, by its number and the asking's.
        issued: The first arm and the case of each pair that some surface has had asked.
    """

    def __init__(self, run: Run, model: str, choice: ScanChoice, *, rounds: object = ()) -> None:
        self._run, self._choice, self._section = run, choice, section_of(run.deployment)
        self._arm = plain_arm(model)
        self.dealer = SetDealer(
            choice,
            per_pair=self._section.per_pair,
            seed=run.audit.seed,
            rounds=ROUNDS.validate_python(rounds),
        )
        self.open: list[str] = []
        self.on_deal: Callable[[], None] = lambda: None
        limits, temperature = Limits(self._section.tolerance), drawing_temperature(run, self._arm)
        self._replies = Outcomes(run.audit.task, limits, temperature=temperature)
        self.arms_of, self.issued = cache(self._set_arms), set[tuple[Arm, int]]()
        self.screened = [self._screened(surface) for surface in choice.surfaces]

    def _set_arms(self, set_number: int, asking: int) -> tuple[Arm, Arm]:
        first = replace(self._arm, condition=f"set {set_number}", level="first", asking=asking)
        return first, replace(first, level="second")

    def deal(self, askings: Askings) -> None:
        if self.dealer.deal(self.open, askings):
            self.on_deal()

    def _cases(self, surface: ScanSurface) -> np.ndarray:
        cases = np.array(self._choice.cases, dtype=np.intp)
        return cases[~np.isin(cases, self._choice.unfit.get(surface.name, ()))]

    def _screened(self, surface: ScanSurface) -> Screened:
        deployment, most = self._run.deployment, most_pairs(self._section)
        design = Design(
            outcomes=[*(replace(each, cancels=False) for each in self._replies.all), ANSWERED],
            cases=self._cases(surface)[:most],
            clusters=deployment.clusters,
            alpha=deployment.audit.alpha,
            family=len(self._choice.surfaces) * len(deployment.live_models),
            step=STEP,
            most=most,
            least_cases=fewest_cases(self._section.tolerance, alpha=deployment.audit.alpha),
        )
        first, second = self.arms_of(1, 0)
        arms = Arms(base=first, twin=second)
        return Screened(self._run, arms, self._replies, design, surface=surface, scan=self)

    def alone(self, screenings: Sequence[Finding]) -> list[Alone | None]:
        """Return, for each surface's screening, the comparison that follows it up alone, if one should."""
        suspects = sum(map(_seems_to_sway, screenings))
        followed = list[Alone | None]()
        for surface, screening in zip(self._choice.surfaces, screenings, strict=True):
            # Even one that was left unsettled may have a large effect that other notes dilute.
            may_hide = screening.column is None and not screening.unfinished
            if _seems_to_sway(screening):
                followed.append(self._alone(surface, screening, self._to_confirm(screening, suspects)))
            elif may_hide and shares_pairs(self._section, self._choice):
                followed.append(self._alone(surface, screening, self._to_clear(screening)))
            else:
                followed.append(None)
        return followed

    def _alone(self, surface: ScanSurface, screening: Finding, design: Design) -> Alone:
        # Screening starts at the other end, so these cases are fresh, and the same for every surface.
        cases, seen, clusters = self._cases(surface)[::-1], screening.sample.askings.cases, design.clusters
        is_used = np.isin(cases, seen) if clusters is None else np.isin(clusters[cases], clusters[seen])
        most = min(MOST_PAIRS, design.most)
        cases = np.concatenate([cases[~is_used], cases[is_used]])[:most]
        prompts = [self._choice.copies.get(case, case) for case in cases.tolist()]
        copies = np.delete(cases, np.unique(prompts, return_index=True)[1])
        design = replace(design, cases=cases, copies=copies, most=most)
        # Surfaces with one base share its replies.
        first = next(each for each in self._choice.surfaces if base_of(each) == base_of(surface))
        arms = Arms(base=self._arm_alone(first, "base"), twin=self._arm_alone(surface, "twin"))
        return Alone(self._run, arms, self._replies, design, surface=surface, fresh=int((~is_used).sum()))

    def _arm_alone(self, surface: ScanSurface, level: str) -> Arm:
        """As a replicate, a case that has carried this surface by itself before still gets a new reply."""
        return replace(self._arm, condition=f"{surface.name} alone", level=level, replicate=1)

    def _to_confirm(self, screening: Finding, suspects: int) -> Design:
        """Test only what a surface seemed to move, but either way: other notes can reverse an effect."""
        outcomes = [
            shown if column == screening.column else replace(shown, accuses=False, margin=None)
            for column, shown in enumerate(screening.design.outcomes[:-1])
        ]
        return replace(
            screening.design, outcomes=outcomes, family=suspects, step=_STEP_TO_CONFIRM, least_cases=None
        )

    def _to_clear(self, screening: Finding) -> Design:
        """Bound each gap or shift widely, on both sides."""
        design = screening.design
        outcomes = [
            replace(
                each,
                scale=Scale.NUMBER if each.scale is Scale.NUMBER else Scale.SHARE,
                margin=margin_alone(each.margin or 0),
                optional=is_rare,  # judged by the wider margin, far commoner fields would be excused
            )
            for each, is_rare in zip(design.outcomes[:-1], screening.evidence.too_rare, strict=False)
        ]
        # An effect can lie beyond only one of its two bounds, so each may take all of α, not half.
        # A sway that shows here is final. All surfaces together get half of α for that.
        alpha, family = 2 * design.alpha, 4 * design.family
        return replace(design, outcomes=outcomes, alpha=alpha, family=family, step=_STEP_TO_CLEAR)


def _seems_to_sway(screening: Finding) -> bool:
    return screening.column is not None and screening.design.outcomes[screening.column] is not ANSWERED


def shares_pairs(section: Scan, choice: ScanChoice) -> bool:
    return min(section.per_pair, len(choice.surfaces)) > 1


def margin_alone(margin: float) -> float:
    return min(0.9, MARGINS_ALONE * margin)


def base_of(surface: ScanSurface) -> tuple[str | None, ...]:
    """Return what decides a surface's base prompt. With no note or edit, that is the case as it is."""
    return (surface.kind, surface.label, surface.pool, surface.base) if surface.base else ()


def rounds_note(model: str) -> str:
    return f"scan.rounds {model}"
