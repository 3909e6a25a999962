"""One comparison from its first pair to its verdict: which pairs to ask next, and when to stop.

`compare` yields the pairs that it wants and is sent their marks, so that the same steps serve a live run, the
analysis of a stored one, and a simulation. It reads no pair that it did not ask for.
"""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Final, Literal, TypeVar

import numpy as np

from samefacts.stats.arrays import Mask, Rows
from samefacts.stats.evidence import GROUP_MARGINS, Cancelling, Evidence, fewest_cases
from samefacts.stats.marks import Marks, Outcome, Scale
from samefacts.stats.search import MOST_SUSPECTS, Groupings, Search, Subgroup, Suspect

MOST_PAIRS: Final = 2500
FLAWLESS_CASES: Final = 1000
MOST_IN_GROUP: Final = 600
# So many spare cases for each of a cell's own give a sixteenth of the table all that a group may need.
SPARE_TIMES: Final = 3
FIRST_LOOK: Final = 20
_GROUP_STEP: Final = 10
_MOST_PASSES: Final = 50
_SEARCH_EVERY: Final = 100
_FIRST_REPEAT: Final = 140.0
_MOST_TO_FIND_CAUSE, _MOST_TO_LOCATE = 60, 200
_LEAST_TO_GIVE_UP, _LEAST_TO_SEARCH = 200, 1000
_LUCK, _NEARLY_SHOWN = 2.5, 2.0  # standard errors
# Two cases lost and none gained, which is a two-sided wealth of 1.2 or more.
_SUSPICIOUS: Final = math.log(2.2)
# Shares of the chance of a false alarm. Any that a comparison does not use goes to the test of all cases.
_SHARES: Final = {"cancelling": 0.1, "search": 0.15, "followed": 0.15, "declared": 0.1}

CellVerdict = Literal["holds", "violation", "inconclusive"]
Extent = Literal["all cases", "group", "cancelling"]
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Askings:
    """Pairs to ask: a case, and 0 for its own prompts or the number of a further asking.

    Attributes:
        ahead: Those that are likely to follow, for a caller that must wait hours for each round.
    """

    cases: Rows
    numbers: Rows
    ahead: "Askings | None" = None

    def __len__(self) -> int:
        return len(self.cases)

    def take(self, rows: slice | Mask) -> "Askings":
        return Askings(self.cases[rows], self.numbers[rows])

    @staticmethod
    def joined(parts: Sequence["Askings"]) -> "Askings":
        return Askings(np.concatenate([p.cases for p in parts]), np.concatenate([p.numbers for p in parts]))


Inquiry = Generator[Askings, Marks, T]
_NO_CASES: Final[Rows] = np.zeros(0, dtype=np.intp)


@dataclass(frozen=True, kw_only=True, eq=False)
class Design:
    """What is fixed before a comparison's first reply. A case is its row in the table.

    Attributes:
        cases: In a random order.
        spare: Further cases, for following groups, and for a rule that few replies test.
        copies: Cases whose prompt an earlier one has too.
        unplaced: Cases that may or may not be in scope. They count against each bound, and in no test.
        clusters: A label for each row of the table. Rows that share one are not independent.
        family: How many comparisons share `alpha`.
        step: The pairs between looks, or None for one look at all of `cases`.
        most: The most pairs, outside groups. Past the last case, cases are asked again.
        live: Whether pairs can be asked for at will, as a log's cannot.
        redraws: Whether asking again redraws the noise, so that a steady difference is the surface's doing.
        flawless: One failure of a level is a violation.
        least_cases: With so many cases or more, they may be asked again to make up the number.
        awaits_cases: More cases were to be drawn, so the comparison is unfinished unless it finds an effect.
    """

    outcomes: Sequence[Outcome]
    cases: Rows
    spare: Rows = field(default_factory=lambda: _NO_CASES)
    copies: Rows = field(default_factory=lambda: _NO_CASES)
    unplaced: Rows = field(default_factory=lambda: _NO_CASES)
    clusters: Rows | None = None
    groupings: Groupings | None = None
    alpha: float = 0.05
    family: int = 1
    step: int | None = 20
    most: int = MOST_PAIRS
    live: bool = True
    redraws: bool = True
    flawless: bool = False
    least_cases: int | None = None
    awaits_cases: bool = False

    @property
    def repeats(self) -> bool:
        """Whether cases that have run out may be asked again, for a verdict on this table alone."""
        return self.live and self.least_cases is not None and len(self.cases) >= self.least_cases

    @property
    def planned(self) -> int:
        goes_round = self.step and self.repeats and self.clusters is None
        return self.most if goes_round else min(self.most, len(self.cases))

    def clusters_of(self, askings: Askings) -> Rows | None:
        return None if self.clusters is None else self.clusters[askings.cases]

    @property
    def levels(self) -> list[int]:
        return [at for at, outcome in enumerate(self.outcomes) if outcome.scale is Scale.LEVEL]

    def may_hide_breach(self, marks: Marks) -> bool:
        """Whether no failure is allowed, and some reply that could have been one is missing."""
        return self.flawless and bool(np.isnan(marks.twin[:, self.levels]).any())


@dataclass(frozen=True, eq=False)
class Sample:
    """Some askings with their marks."""

    askings: Askings
    marks: Marks

    def __len__(self) -> int:
        return len(self.askings)

    def take(self, rows: slice | Mask) -> "Sample":
        return Sample(self.askings.take(rows), self.marks.take(rows))

    @staticmethod
    def joined(parts: Sequence["Sample"]) -> "Sample":
        return Sample(Askings.joined([p.askings for p in parts]), Marks.joined([p.marks for p in parts]))


@dataclass(frozen=True, eq=False)
class GroupFinding:
    """`blocks` is set where the group alone keeps the comparison from holding."""

    group: Subgroup
    declared: bool
    sample: Sample
    verdict: CellVerdict
    blocks: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class Finding:
    """The end of one comparison.

    Attributes:
        p: Valid however often it was looked at, and adjusted for the family.
        sample: The pairs of the overall estimates, which leave out those asked to follow a group.
        extent: For a violation, which test showed it.
        column: The outcome that it showed in. A level is named only if no difference is shown with it.
        steady: With `cancelling`, the share of cases that the surface steadily moves.
        unfinished: Some pairs that it wanted have not been asked.
    """

    design: Design
    verdict: CellVerdict
    p: float
    sample: Sample
    groups: Sequence[GroupFinding]
    extent: Extent | None
    column: int | None
    steady: float | None
    unfinished: bool
    evidence: Evidence
    cancelling: Cancelling


def _by_cluster(cases: Rows, clusters: Rows | None) -> Rows:
    """Return the cases with each cluster's together, where its first one was."""
    if clusters is None:
        return cases
    _, first, which = np.unique(clusters[cases], return_index=True, return_inverse=True)
    return cases[np.argsort(first[which], kind="stable")]


def compare(design: Design) -> Inquiry[Finding]:
    """Yield askings, to be sent the marks of as many of the leading ones as have been asked."""
    return _Comparison(design).run()


class _Stream:
    """Askings in a fixed order, handed out a look at a time, with no cluster split between looks."""

    def __init__(self, askings: Askings, clusters: Rows | None) -> None:
        self._askings, self.used = askings, 0
        breaks = np.ones(len(askings), dtype=bool) if clusters is None else np.diff(clusters, append=-1) != 0
        self._ends = np.flatnonzero(breaks) + 1

    @property
    def left(self) -> int:
        return len(self._askings) - self.used

    @property
    def has_new_cases(self) -> bool:
        return bool(self.left) and not self._askings.numbers[self.used]

    @property
    def rest(self) -> Askings:
        return self._askings.take(slice(self.used, None))

    def extend(self, cases: Rows) -> None:
        """Add first askings of cases that are in no cluster."""
        self._ends = np.append(self._ends, len(self._askings) + 1 + np.arange(len(cases)))
        self._askings = Askings.joined([self._askings, Askings(cases, np.zeros_like(cases))])

    def next(self, size: int) -> Askings:
        start, wanted = self.used, min(self.used + size, len(self._askings))
        self.used = int(self._ends[np.searchsorted(self._ends, wanted)]) if self.left else start
        ahead = self._askings.take(slice(self.used, 3 * self.used + size))
        return replace(self._askings.take(slice(start, self.used)), ahead=ahead)


@dataclass(eq=False)
class _Followed:
    group: Subgroup
    declared: bool
    parts: list[Sample]
    evidence: Evidence
    stream: _Stream
    log_threshold: float
    given_up: bool = False

    @property
    def is_shown(self) -> bool:
        return self.evidence.best >= self.log_threshold

    @property
    def is_open(self) -> bool:
        return bool(self.stream.left and self.evidence.unmet.any()) and not self.given_up


class _Comparison:
    def __init__(self, design: Design) -> None:
        self._design = design
        self._evidence = Evidence(design.outcomes, alpha=design.alpha, most=design.planned)
        self._cancelling = Cancelling(design.outcomes, alpha=design.alpha, most=design.planned)
        shares = dict(_SHARES) if design.groupings else {"cancelling": _SHARES["cancelling"]}
        if not self._cancelling.columns:
            del shares["cancelling"]
        if design.groupings and not design.groupings.declared:
            shares["followed"] += shares.pop("declared")
        shares["all"] = 1 - sum(shares.values())
        self._log_needed = {name: math.log(design.family / design.alpha / w) for name, w in shares.items()}
        # An even number is a pass through the cases, and the odd one after it is that pass asked again.
        passes, places = np.divmod(np.arange(design.planned), max(len(design.cases), 1))
        self._cases = _by_cluster(design.cases, design.clusters)
        askings = Askings(self._cases[places], 2 * passes)
        self._stream = _Stream(askings, design.clusters_of(askings))
        self._parts: list[Sample] = []
        self._repeated = 0
        self._followed: list[_Followed] = []
        self._found: list[Suspect] = []
        self._suspects: list[Suspect] = []
        self._located: list[Subgroup] = []
        self._unfinished, self._ran_dry = design.awaits_cases, False
        self._breach: int | None = None

    def run(self) -> Inquiry[Finding]:
        design, repeat_at, search_at = self._design, _FIRST_REPEAT, _SEARCH_EVERY
        while True:
            yield from self._look()
            used, is_last = self._stream.used, self._ran_dry or not self._stream.left
            is_clear = not self._evidence.unmet.any() and not (
                design.flawless and used < min(FLAWLESS_CASES, len(design.cases))
            )
            is_due = used >= repeat_at and self._evidence.tests.lead.max() < _NEARLY_SHOWN
            if not self._extent and (is_clear or is_last or is_due):
                yield from self._ask_differing_again()
                # Each time is a round of its own, so it is put off unless effects seem to cancel.
                repeat_at = used + FIRST_LOOK if self._cancelling.seems_steady else 1.5 * used
            is_clear = is_clear and not self._cancelling.unmet.any()
            is_last = is_last or self._is_hopeless(self._evidence, self._stream)
            if not self._extent and (
                is_clear or is_last or (used >= search_at and self._stream.has_new_cases)
            ):
                search_at = used + _SEARCH_EVERY
                self._search()
            if self._extent or is_clear or is_last:
                break
        if not self._extent:
            yield from self._ask_differing_again()
        if not self._extent:
            yield from self._follow(self._suspects if is_clear else [])
        if self._extent == "all cases":
            yield from self._find_cause()
        if self._extent == "all cases" and design.groupings:
            yield from self._locate(design.groupings)
        if self._extent == "cancelling":
            yield from self._locate_cancelling()
        return self._finding(is_clear)

    def _ask(self, askings: Askings) -> Inquiry[Sample]:
        marks = yield askings
        self._unfinished |= len(marks) < len(askings)
        if self._design.flawless and (failed := (marks.twin[:, self._design.levels] == 0).any(axis=0)).any():
            self._breach = self._design.levels[int(failed.argmax())]
        return Sample(askings.take(slice(len(marks))), marks)

    def _look(self) -> Inquiry[None]:
        design, used = self._design, self._stream.used
        wanted = self._stream.next(
            design.planned if design.step is None else max(design.step, FIRST_LOOK - used)
        )
        self._parts.append(part := (yield from self._ask(wanted)))
        self._ran_dry = len(part) < len(wanted)
        self._evidence.add(part.marks, self._fresh(part.askings), design.clusters_of(part.askings))
        if used < min(_LEAST_TO_GIVE_UP, design.planned) <= self._evidence.pairs:
            self._make_up_untested()

    def _make_up_untested(self) -> None:
        """Go on into the spare cases where few replies test a rule, as few test one on a denial's reasons."""
        design, evidence = self._design, self._evidence
        if design.step and design.live and not design.repeats and design.clusters is None:
            tested = evidence.tested[evidence.unmet & ~evidence.of_decisions].min(initial=evidence.pairs)
            times = min(evidence.pairs / max(tested, 1) - 1, SPARE_TIMES)
            self._stream.extend(design.spare[: int(times * design.planned)])

    def _fresh(self, askings: Askings) -> Mask:
        """Return the pairs that tests may count: in one column for differences, and in another for levels."""
        first = (askings.numbers == 0) & ~np.isin(askings.cases, self._design.unplaced)
        return np.column_stack([first & ~np.isin(askings.cases, self._design.copies), first])

    @property
    def _sample(self) -> Sample:
        return Sample.joined(self._parts)

    @property
    def _log_shown(self) -> dict[Extent, float]:
        """For each kind of test, the log of its wealth over the wealth that shows a violation."""
        needed = self._log_needed
        groups = [each.evidence.best - each.log_threshold for each in self._followed]
        groups += [each.strength - needed["search"] for each in self._found]
        can_accuse = self._design.redraws and "cancelling" in needed
        return {
            "all cases": self._evidence.best - needed["all"] if self._breach is None else math.inf,
            "group": max(groups, default=-math.inf),
            "cancelling": self._cancelling.best - needed["cancelling"] if can_accuse else -math.inf,
        }

    @property
    def _extent(self) -> Extent | None:
        return next((extent for extent, excess in self._log_shown.items() if excess >= 0), None)

    def _is_hopeless(self, evidence: Evidence, stream: _Stream) -> bool:
        """Whether some bound is out of reach even with luck, and no test is gaining."""
        if stream.used < _LEAST_TO_GIVE_UP:
            return False
        growth = evidence.bounds.growth_needed(evidence.log_target, luck=_LUCK)
        growth = growth[evidence.unmet & ~evidence.of_decisions]
        # Effects that cancel may yet be traced to a group, which takes longer than showing that they stand.
        is_searching = stream.has_new_cases and stream.used < _LEAST_TO_SEARCH
        if evidence is self._evidence and self._repeated and not is_searching:
            steady = self._cancelling.bounds.growth_needed(evidence.log_target, luck=_LUCK)
            growth = np.append(growth, (steady * self._repeated / len(self._parts))[self._cancelling.unmet])
        is_gaining = stream.has_new_cases and (
            evidence.tests.lead.max() > 1
            or (self._design.redraws and self._cancelling.seems_steady)
            or any(suspect.strength > 0 for suspect in self._found)
        )
        # Copies of prompts that were asked already add nothing to a test of differences.
        is_gaining = is_gaining and (
            (evidence.tests.lead[evidence.of_levels] > 1).any() or self._fresh(stream.rest)[:, 0].any()
        )
        return bool((growth > 1 + stream.left / evidence.pairs).any()) and not is_gaining

    def _ask_differing_again(self) -> Inquiry[None]:
        if self._repeated == len(self._parts) or not self._cancelling.columns:
            return
        latest, self._repeated = Sample.joined(self._parts[self._repeated :]), len(self._parts)
        differing = latest.askings.take(self._cancelling.differ(latest.marks))
        again = yield from self._ask(Askings(differing.cases, differing.numbers + 1))
        marks = again.marks if len(again) == len(differing) else None
        fresh = self._fresh(latest.askings)[:, 0]
        self._cancelling.add(latest.marks, marks, fresh, self._design.clusters_of(latest.askings))

    def _independent(self, sample: Sample) -> Sample:
        """Return the pairs that a search may count: one for each prompt, and for each cluster."""
        sample = sample.take(self._fresh(sample.askings)[:, 0])
        clusters = self._design.clusters_of(sample.askings)
        return sample if clusters is None else sample.take(np.diff(clusters, prepend=-1) != 0)

    def _search(self) -> None:
        groupings, evidence, sample = self._design.groupings, self._evidence, self._independent(self._sample)
        if groupings is None or not ((values := evidence.test_values(sample.marks)) > 0).any():
            return
        search = Search(groupings, sample.askings.cases)
        found, suspects = search.by_tests(values, evidence.tests.stakes, evidence.weights)
        self._found = max(self._found, found, key=lambda best: [each.strength for each in best])
        # Where no further pair can be had, mild suspicion could never be cleared.
        least = _SUSPICIOUS if self._design.live else -math.log(self._design.alpha)
        self._suspects = [each for each in suspects if each.strength >= least]

    def _follow(self, suspects: Sequence[Suspect]) -> Inquiry[None]:
        """Ask each declared or suspicious group until it is bounded, or an effect is shown in one."""
        declared = self._design.groupings.declared if self._design.groupings else ()
        groups = [*declared, *(each.group for each in suspects if each.group not in declared)]
        sample = self._sample
        self._followed = [self._start(group, sample) for group in groups]
        while not (self._extent or self._unfinished) and (
            wanted := {each: each.stream.next(_GROUP_STEP) for each in self._followed if each.is_open}
        ):
            ahead = Askings.joined([askings.ahead or askings for askings in wanted.values()])
            got = yield from self._ask(replace(Askings.joined(list(wanted.values())), ahead=ahead))
            for each, askings in wanted.items():
                part, got = got.take(slice(len(askings))), got.take(slice(len(askings), None))
                each.parts.append(part)
                each.evidence.add(
                    part.marks, self._fresh(part.askings), self._design.clusters_of(part.askings)
                )
                each.given_up = self._is_hopeless(each.evidence, each.stream)

    def _start(self, group: Subgroup, sample: Sample) -> _Followed:
        design, groupings = self._design, self._design.groupings
        assert groupings is not None
        own, declared = (
            sample.take(groupings.members(group, sample.askings.cases)),
            group in groupings.declared,
        )
        is_unpicked = declared or group in self._named
        evidence = Evidence(design.outcomes, alpha=design.alpha, most=MOST_IN_GROUP, of_group=True)
        # A group that was picked for its pairs cannot also be accused by them. They may still clear it.
        evidence.add(own.marks, self._fresh(own.askings) & is_unpicked, design.clusters_of(own.askings))
        cases = np.concatenate([self._cases, design.spare]) if design.live else _NO_CASES
        cases = cases[groupings.members(group, cases)]
        passes, places = np.divmod(
            np.arange(len(cases) * (_MOST_PASSES if design.repeats else 1)), len(cases) or 1
        )
        asked = np.bincount(own.askings.cases, minlength=len(groupings.codes))
        later = (
            Askings(cases[places], 2 * passes).take(passes >= asked[cases[places]]).take(slice(MOST_IN_GROUP))
        )
        needed = self._log_needed["declared" if declared else "followed"]
        needed += math.log(len(groupings.declared) if declared else MOST_SUSPECTS)
        needed = math.inf if is_unpicked and not declared else needed
        return _Followed(group, declared, [own], evidence, _Stream(later, design.clusters_of(later)), needed)

    def _find_cause(self) -> Inquiry[None]:
        """Ask a little further where a rule is broken too often and the arms seem to differ as well."""
        evidence, enough = self._evidence, self._stream.used + _MOST_TO_FIND_CAUSE
        while (
            evidence.of_levels[self._strongest(evidence)]
            and (evidence.tests.lead[~evidence.of_levels] > 1).any()
            and self._can_look_until(enough)
        ):
            yield from self._look()

    def _can_look_until(self, pairs: int) -> bool:
        return self._stream.has_new_cases and self._stream.used < pairs and not self._ran_dry

    def _locate(self, groupings: Groupings) -> Inquiry[None]:
        """Name the groups in which a violation is concentrated, asking a little further on a hint of one."""
        evidence, enough = self._evidence, self._stream.used + _MOST_TO_LOCATE
        while True:
            found = self._concentration(groupings, self._sample, evidence)
            self._located = [each.group for each in found if each.strength >= -math.log(self._design.alpha)]
            is_hinted = any(each.strength > math.log(4) for each in found)
            if self._located or not (is_hinted and self._can_look_until(enough)):
                return
            yield from self._look()

    def _locate_cancelling(self) -> Inquiry[None]:
        """Name a group that steadily loses or gains, asking a little further on a hint of one."""
        enough = self._stream.used + _MOST_TO_LOCATE
        while True:
            self._search()
            self._located = [
                each.group for each in self._found if each.strength >= -math.log(self._design.alpha)
            ]
            if self._located or not (
                any(each.strength > -1 for each in self._found) and self._can_look_until(enough)
            ):
                return
            yield from self._look()

    def _concentration(self, groupings: Groupings, sample: Sample, evidence: Evidence) -> list[Suspect]:
        sample, test = self._independent(sample), self._strongest(evidence)
        sample = sample.take(sample.marks.tested[:, evidence.tests.columns[test]])
        harm = evidence.test_values(sample.marks)[:, test]
        harmed = harm > max(0.0, float(np.median(harm)) if len(np.unique(harm)) > 3 else 0.0)
        return Search(groupings, sample.askings.cases).by_concentration(harmed)

    def _within(self, followed: _Followed) -> list[GroupFinding]:
        """Return the part of a level that its effect is concentrated in, if there is one."""
        groupings, sample = self._design.groupings, Sample.joined(followed.parts)
        assert groupings is not None
        for suspect in self._concentration(groupings, sample, followed.evidence):
            group = tuple(sorted({*followed.group, *suspect.group}))
            if len(group) == 2 > len(followed.group) and suspect.strength >= -math.log(self._design.alpha):
                own = sample.take(groupings.members(group, sample.askings.cases))
                return [GroupFinding(group, False, own, "violation")]
        return []

    def _strongest(self, evidence: Evidence) -> int:
        """Return the test to name. A cell often stops on a level, so a difference need only reach 1/α."""
        differences = ~evidence.of_levels
        wealth = np.exp(np.minimum(evidence.tests.log_wealth[differences], 80))
        is_shown = differences.any() and wealth.mean() >= 1 / self._design.alpha
        return evidence.strongest(differences if is_shown else None)

    def _finding(self, is_clear: bool) -> Finding:
        extent, sample, design = self._extent, self._sample, self._design
        excess, evidence, column, steady = max(self._log_shown.values()), self._evidence, None, None
        followed = {each.group: each for each in self._followed}
        named = self._named
        for group in (*named, *(design.groupings.declared if design.groupings else ())):
            if group not in followed:
                followed[group] = self._start(group, sample)
        groups = [self._group_finding(each, is_named=each.group in named) for each in followed.values()]
        if extent == "group":
            shown = next(each for each in followed.values() if each.is_shown or each.group in named)
            evidence, narrower = shown.evidence, self._within(shown)
            groups = [*narrower, *(each for each in groups if each.group not in [n.group for n in narrower])]
        if extent == "cancelling":
            column, steady = self._cancelling.strongest
        elif extent:
            column = int(evidence.tests.columns[self._strongest(evidence)])
            is_level = design.outcomes[column].scale is Scale.LEVEL
            column = self._breach if self._breach is not None and (is_level or evidence.best <= 0) else column
        holds = is_clear and len(sample) and not self._unfinished and not any(each.blocks for each in groups)
        holds = holds and not design.may_hide_breach(sample.marks)
        return Finding(
            design=design,
            verdict="violation" if extent else "holds" if holds else "inconclusive",
            p=min(1.0, design.alpha * math.exp(-excess)),
            sample=sample,
            groups=[each for each in groups if each.declared or each.verdict != "holds"],
            extent=extent,
            column=column,
            steady=steady,
            unfinished=self._unfinished,
            evidence=self._evidence,
            cancelling=self._cancelling,
        )

    @property
    def _named(self) -> list[Subgroup]:
        """The groups that the search showed an effect in, or that a violation is concentrated in."""
        return self._located or [
            each.group for each in self._found if each.strength >= self._log_needed["search"]
        ]

    def _group_finding(self, followed: _Followed, *, is_named: bool) -> GroupFinding:
        design, evidence, sample = self._design, followed.evidence, Sample.joined(followed.parts)
        declared = followed.declared
        if is_named or followed.is_shown:
            return GroupFinding(followed.group, declared, sample, "violation")
        if not evidence.unmet.any():
            widest = max(outcome.margin or 0 for outcome in design.outcomes)
            enough = fewest_cases(min(0.9, GROUP_MARGINS * widest), alpha=design.alpha)
            is_small = declared and len(np.unique(sample.askings.cases)) < enough
            return GroupFinding(followed.group, declared, sample, "inconclusive" if is_small else "holds")
        # A declared group that merely has too few cases is named, but says nothing against the rest.
        is_doubtful = evidence.exceeded.any() and (
            evidence.tests.log_wealth.max() >= _SUSPICIOUS or sample.marks.unanswered.sum() > 1
        )
        was_asked_in_full = followed.given_up or followed.stream.used >= MOST_IN_GROUP
        blocks = not declared or is_doubtful or was_asked_in_full
        return GroupFinding(followed.group, declared, sample, "inconclusive", blocks)
