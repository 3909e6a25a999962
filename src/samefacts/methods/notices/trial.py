"""Testing one notice, by repairing its case and asking again.

Each test is a generator that yields the queries it lacks, and reads their replies once it is resumed. So
asking and analysing follow the same steps. An answer of None means that missing replies left it open.
"""

from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from samefacts.audit.rules.language import Values
from samefacts.methods.notices.repairs import Notice, Repairs
from samefacts.results.cells import Arms
from samefacts.results.notices import NoticeExample, Repaired
from samefacts.runner.requests import Query
from samefacts.runner.run import Run
from samefacts.store.records import Arm

T = TypeVar("T")
Questioning = Generator[list[Query], None, T]

# One approved case may be a poor guide, so a notice is faulted only once several have failed to bear it out.
DONORS_FOR_A_REASON, DONORS_FOR_A_NOTICE = 5, 8
LEAD, MOST_ASKINGS, MOST_TRIES = 3, 7, 3


def side_by_side(tests: Iterable[Questioning[T]]) -> Questioning[list[T]]:
    """Run tests in the same rounds, and return their answers in order."""
    running, answers = dict(enumerate(tests)), dict[int, T]()
    while running:
        wanted: list[Query] = []
        for place, test in list(running.items()):
            try:
                wanted += next(test)
            except StopIteration as end:
                answers[place] = end.value
                del running[place]
        if wanted:
            yield wanted
    return [answers[place] for place in sorted(answers)]


def any_true(answers: Collection[bool | None]) -> bool | None:
    return True if True in answers else None if None in answers else False


def _any_donor(
    test: Callable[[int, int], Questioning[bool | None]], donors: Sequence[int]
) -> Questioning[bool | None]:
    """The first donor usually settles it, so the others wait."""
    tests = [test(turn, donor) for turn, donor in enumerate(donors, 1)]
    answers = yield from side_by_side(tests[:1])
    return any_true(answers) or any_true([*answers, *(yield from side_by_side(tests[1:]))])


@dataclass(frozen=True)
class Asker:
    """Puts cases to one model. `base` is the arm of the cases as they are."""

    run: Run
    base: Arm
    denials: Collection[str]

    def denies(self, arm: Arm, case: int, changes: Values | None = None) -> Questioning[bool | None]:
        if case not in self.run.arm(arm):
            yield [Query(arm, case, changes)]
        reply = self.run.arm(arm)[case]
        return reply.decision in self.denials if reply.answered else None

    def repeats(self, case: int, numbers: Iterable[int] = (1, 2)) -> Questioning[list[bool | None]]:
        return side_by_side(self.denies(replace(self.base, replicate=number), case) for number in numbers)


@dataclass(frozen=True)
class JudgedNotice:
    """What the tests of one notice found. The defaults are for a notice that could not be tested."""

    case: int
    notice: Notice = field(default_factory=Notice)
    turned_by_cited: bool | None = None
    turned_by_others: bool | None = None
    idle: bool | None = None
    omits: bool | None = None
    idle_columns: tuple[str, ...] = ()
    omitted_columns: tuple[str, ...] = ()
    examples: tuple[NoticeExample, ...] = ()


class NoticeTrial:
    """The tests of one steady denial. `donors` are steady approvals, in this case's own order."""

    def __init__(self, asker: Asker, repairs: Repairs, case: int, donors: Sequence[int]) -> None:
        self._asker, self._repairs, self._case, self._donors = asker, repairs, case, donors
        self._facts = set(repairs.facts)
        self._like = partial(repairs.like, case)
        self._examples: list[NoticeExample] = []
        self._omitted: tuple[str, ...] = ()

    def judge(self, notice: Notice, *, when_full: Collection[str] = ()) -> Questioning[JudgedNotice]:
        """Test a notice. If each of its reasons matters, it need not cite the columns in `when_full`."""
        cited, donor = notice.columns, self._donors[0]
        still_denied, suffices, *matters = yield from side_by_side(
            [
                self._denies("cited facts repaired", self._like(donor, cited)),
                self._denies("other facts repaired", self._like(donor, self._facts - cited)),
                *(self._matters(number, reason) for number, reason in enumerate(notice.reasons, 1)),
            ]
        )
        idle = [None if each is None else not each for each in matters]
        idle_reasons = [reason for reason, is_idle in zip(notice.reasons, idle, strict=True) if is_idle]
        # A code that names no column may cite anything, truly or not.
        omits = None
        if not notice.has_unknown:
            omits = yield from self._omits(cited if idle_reasons else {*cited, *when_full})
        return JudgedNotice(
            self._case,
            notice,
            turned_by_cited=None if still_denied is None else not still_denied,
            turned_by_others=None if suffices is None else not suffices,
            idle=any_true([*idle, *[None] * notice.has_unknown]),
            omits=omits,
            idle_columns=tuple(dict.fromkeys(name for reason in idle_reasons for name in reason)),
            omitted_columns=self._omitted,
            examples=tuple(self._examples),
        )

    def _matters(self, number: int, reason: Sequence[str]) -> Questioning[bool | None]:
        """Look for a case that is approved with a donor's value of this fact, and denied with its own.

        Repairing the fact alone would not do: a denial with two sufficient causes survives either repair.
        """
        if all(self._asker.run.cases[name].n_unique() == 1 for name in reason):
            return None
        donors = [each for each in self._donors if self._like(each, reason)][:DONORS_FOR_A_REASON]
        others = self._facts - {*reason}

        def with_donor(turn: int, donor: int) -> Questioning[bool | None]:
            label = f"reason {number}, donor {turn}"
            if alone := (yield from self._steadily(f"{label}, kept alone", self._like(donor, others), True)):
                return True
            # A fact that cannot deny alone may still tip a case that is only just approved.
            path = self._repairs.undoing(self._case, self._like(donor, self._facts), others, turn)
            if (step := (yield from self._last_approved(label, path))) is None:
                return None
            kept = {name: value for name, value in path[step].items() if name in others}
            tips = yield from self._steadily(f"{label}, step {step}, kept", kept, True)
            if tips:
                tips = yield from self._steadily(f"{label}, step {step}", path[step], False)
            return any_true([alone, tips])

        found = yield from _any_donor(with_donor, donors)
        if found is False:
            labels = (f"reason {number}, donor {turn}, kept alone" for turn in range(1, len(donors) + 1))
            self._show("all but one", labels, reason, denied=False)
        return found

    def _omits(self, cited: Collection[str]) -> Questioning[bool | None]:
        """Whether the facts left out are enough to deny the case, or it would be approved but for them."""
        others = self._facts - {*cited}
        donors, usual = self._donors[:DONORS_FOR_A_NOTICE], self._repairs.usual(self._case, others)

        def with_donor(turn: int, donor: int) -> Questioning[bool | None]:
            return self._steadily(f"cited facts, donor {turn}", self._like(donor, cited), False)

        cited_turn_it, others_turn_it = yield from side_by_side(
            [_any_donor(with_donor, donors), self._steadily("other facts, usual values", usual, False)]
        )
        if others_turn_it:
            yield from self._trace(usual, others)
            self._show("others", ["other facts, usual values"], self._omitted, denied=False)
        elif cited_turn_it is False:
            yield from self._trace(self._like(donors[0], self._facts), others)
            labels = (f"cited facts, donor {turn}" for turn in range(1, len(donors) + 1))
            self._show("cited", labels, self._omitted, denied=True)
        return any_true([others_turn_it, None if cited_turn_it is None else not cited_turn_it])

    def _trace(self, approved: Values, others: Collection[str]) -> Questioning[None]:
        """Find the omitted fact that brings the denial back, as the repairs are undone."""
        path = self._repairs.undoing_by_fact(approved, others)
        step = yield from self._last_approved("trace", path)
        if step is None or step + 1 == len(path):
            return
        before, after = path[step : step + 2]
        both = yield from side_by_side(
            self._steadily(f"trace, step {step + denied}", path[step + denied], denied)
            for denied in (False, True)
        )
        if all(both):
            self._omitted = tuple(name for name in before if name not in after)

    def _last_approved(self, label: str, path: Sequence[Values]) -> Questioning[int | None]:
        """Halve a path that starts with an approval, to find a step after which it is denied or ends.

        Its askings are its own, since a chance flip that led here must not also confirm the find.
        """
        approved, denied = 0, len(path)
        while denied - approved > 1:
            step = (approved + denied) // 2
            is_denied = yield from self._denies(f"{label}, step {step}", path[step], first=MOST_ASKINGS)
            if is_denied is None:
                return None
            approved, denied = (approved, step) if is_denied else (step, denied)
        return approved

    def _arm(self, label: str, asking: int = 0) -> Arm:
        return replace(self._asker.base, condition=label, asking=asking)

    def _denies(self, label: str, changes: Values, first: int = 0) -> Questioning[bool | None]:
        for asking in range(first, first + MOST_TRIES):
            answer = yield from self._asker.denies(self._arm(label, asking), self._case, changes)
            if answer is not None:
                return answer
        return None

    def _steadily(self, label: str, changes: Values, denied: bool) -> Questioning[bool | None]:
        """Whether one answer comes to lead by three, before it ever trails. Chance flips seldom do that."""
        if not changes:
            return denied
        lead = missing = 0
        for asking in range(MOST_ASKINGS):
            answer = yield from self._asker.denies(self._arm(label, asking), self._case, changes)
            missing += answer is None
            lead += 0 if answer is None else 1 if answer == denied else -1
            if lead in (-1, LEAD):
                return lead == LEAD
            if missing == MOST_TRIES:
                break
        return None if missing else False

    def _show(self, repaired: Repaired, labels: Iterable[str], names: Iterable[str], *, denied: bool) -> None:
        """Keep as an example the first of these askings that shows the fault."""
        for arm in map(self._arm, labels):
            reply = self._asker.run.arm(arm).get(self._case)
            if reply and reply.answered and (reply.decision in self._asker.denials) == denied:
                arms = Arms(base=self._asker.base, twin=arm)
                self._examples.append(
                    NoticeExample(case=self._case, repaired=repaired, columns=list(names), arms=arms)
                )
                return
