"""Choosing each cell's cases: those in the rule's scope that have a twin which differs from their base."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, islice, takewhile

import numpy as np

from samefacts.audit.deployment import Deployment
from samefacts.audit.grouping import named_groupings
from samefacts.audit.rules.judging import with_nulls
from samefacts.audit.rules.language import LanguageError
from samefacts.audit.schema.pairs import Level
from samefacts.comparisons.arms import surface_arms
from samefacts.comparisons.cells import LEAST_CAP, Draw, most_cases, section_of
from samefacts.comparisons.columns import alike_in_scope, may_cover, spread
from samefacts.errors import InputError, Problem
from samefacts.results.cells import Arms
from samefacts.stats.comparison import MOST_IN_GROUP, SPARE_TIMES
from samefacts.store.records import Arm

BLANK = "blank"
UNCHANGED = "unchanged"
NO_SLATE = "with too few others to fill a slate"
NOT_LOGGED = "with no twin in the log"

_MOST_UNCHANGED = 5000
_MOST_TRIED_SINGLY = 20_000


@dataclass(frozen=True)
class Rewrite:
    """A writer model's twin for one case: its text, or why it was dropped."""

    text: str | None = None
    dropped: str | None = None


class Drawer:
    """Draws cases. `rewrite_of` looks up a written twin by its surface, level and case."""

    def __init__(
        self, deployment: Deployment, rewrite_of: Callable[[str, str, int], Rewrite | None] = lambda *_: None
    ) -> None:
        self._deployment, self._section, self._rewrite_of = deployment, section_of(deployment), rewrite_of
        self._known_scope = cache(self._in_scope)
        self.arms = cache(lambda surface, twin: surface_arms(deployment, Arm("pairs", ""), surface, twin))

    def draws(
        self, size: int | None = None, *, exclude: Collection[int] = (), with_spare: bool = False
    ) -> list[Draw]:
        """Return a draw for each rule and twin level, of `size` cases or as many as the audit asks for.

        No case in `exclude` is drawn.
        """
        surfaces = self._section.surfaces.items()
        levels: list[tuple[str | None, Level | None]] = [
            (name, twin) for name, surface in surfaces for twin in surface.twins
        ]
        draws: list[Draw] = []
        for rule in self._section.rules:
            for surface, twin in levels or [(None, None)]:
                most = size or most_cases(self._deployment, rule)
                if self._deployment.log:
                    draws += self._from_log(rule, surface, twin.name if twin else None, most)
                    continue
                if twin and twin.rewrite and size is None and self._section.n == "auto":
                    most = min(most, LEAST_CAP)  # each is paid for before the first pair is asked
                draws.append(self._from_cases(rule, surface, twin, most, frozenset(exclude), with_spare))
        return draws

    def text(self, case: int, arm: Arm, *, rewritten: str | None = None, draw: int | None = None) -> str:
        """Return all that an arm shows of a case."""
        changes = None if rewritten is None else {str(arm.surface): rewritten}
        return self._deployment.case_text(case, arm, changes, draw=draw)

    def _text_hash(self, case: int, arm: Arm, rewritten: str | None = None) -> int:
        hashes, key = self._deployment.prompt_hashes, (case, arm.surface, arm.level, rewritten)
        if key not in hashes:
            # One applicant under two names from a pool is still one case.
            hashes[key] = hash(self.text(case, arm, rewritten=rewritten, draw=0).strip())
        return hashes[key]

    def _in_scope(
        self, name: str, case: int, surface: str | None = None, twin: str | None = None
    ) -> bool | None:
        """Return whether a rule covers a case and a reply could break it there, or None if unknown."""
        deployment, rule = self._deployment, self._deployment.rules[name]
        try:
            covered = rule.when is None or rule.covers(with_nulls(deployment.row(case)))
        except LanguageError as error:
            message = f"This fails on the {deployment.names.one(case)}: {error}."
            raise InputError(Problem(message, ("pairs", "rules", name, "when"))) from None
        if covered is False or not rule.case_columns:
            return covered
        levels = {None} if rule.compares else {None, twin}
        arms = [facts for level in levels if rule.can_break(facts := deployment.facts(case, surface, level))]
        return bool(arms) and (None if any(rule.demands(facts).is_unplaced for facts in arms) else covered)

    def scope(self, rule: str, surface: str | None, twin: str | None) -> Callable[[int], bool | None]:
        """Return the test of whether a case is in a rule's scope. It is None where `when` cannot tell."""
        if self._section.surfaces.keys() & {*self._deployment.rules[rule].case_columns}:
            return lambda case: self._known_scope(rule, case, surface, twin)
        return lambda case: self._known_scope(rule, case)

    def _from_log(self, rule: str, surface: str | None, twin: str | None, size: int) -> Iterator[Draw]:
        log, scope = self._deployment.log, self.scope(rule, surface, twin)
        assert log is not None
        order = np.array(self._deployment.order)
        alike = (
            np.arange(len(order))
            if surface
            else alike_in_scope(self._deployment, self._deployment.rules[rule])
        )
        placed = spread(alike, lambda case: np.nan if (found := scope(case)) is None else found)
        for model in self._deployment.audit.models:
            bases, twins = (
                log.lines(Arm("pairs", model.title, surface, level)) >= 0 for level in (None, twin)
            )
            # A pair with one side absent stays in, as unanswered: logs often leave out what went wrong.
            cases = order[((bases | twins) & (placed != 0))[order]][:size]
            if not twins.any():
                yield Draw(rule, surface, twin, model.title, skipped={NOT_LOGGED: len(cases)})
                continue
            unplaced = tuple(cases[np.isnan(placed[cases])].tolist())
            yield Draw(rule, surface, twin, model.title, tuple(cases.tolist()), unplaced=unplaced)

    def _from_cases(
        self,
        rule: str,
        surface: str | None,
        twin: Level | None,
        size: int,
        exclude: frozenset[int],
        spare: bool,
    ) -> Draw:
        level, is_written = twin.name if twin else None, bool(twin and twin.rewrite)
        arms, scope = self.arms(surface, level), self.scope(rule, surface, level)
        unwritten: list[int] = []
        copies: list[int] = []
        skipped: Counter[str] = Counter()
        seen: set[int] = set()

        def is_usable(case: int) -> bool:
            if (placed := scope(case)) is not True or case in exclude:
                return placed is None and case not in exclude
            if self._deployment.dealer and not self._deployment.dealer.can_fill(case):
                skipped[NO_SLATE] += 1
                return False
            rewrite = self._rewrite_of(str(surface), str(level), case) if is_written else Rewrite()
            if cause := BLANK if self._is_blank(case, surface, twin) else rewrite and rewrite.dropped:
                skipped[cause] += 1
                return False
            if rewrite is None:
                unwritten.append(case)
                return True
            texts = self._text_hashes(case, arms, rewrite)
            if twin and len(texts) == 1:
                skipped[UNCHANGED] += 1
                return False
            copies.extend([case] if texts & seen else [])
            seen.update(texts)
            return True

        # Giving up keeps a writer that always fails from being paid for the whole table.
        patience = math.inf if twin is None or twin.column else 2 * size if is_written else _MOST_UNCHANGED
        order = self._candidates(rule)
        usable = filter(is_usable, takewhile(lambda _: skipped.total() - skipped[BLANK] < patience, order))
        cases, passed_over = list(islice(usable, size)), dict(skipped)
        more: list[int] = []
        if spare and not is_written and self._deployment.clusters is None:
            more = list(islice(usable, SPARE_TIMES * size))
            more += filter(is_usable, self._of_declared_groups([*cases, *more], order, scope))
        waiting = set(unwritten)
        return Draw(
            rule,
            surface,
            level,
            cases=tuple(case for case in cases if case not in waiting),
            skipped=passed_over,
            unwritten=tuple(unwritten),
            spare=tuple(more),
            copies=tuple(copies),
            unplaced=tuple(case for case in chain(cases, more) if scope(case) is None),
        )

    def _candidates(self, rule: str) -> Iterator[int]:
        """Yield the cases in order. Far down a long table, those that `when` rules out go all at once."""
        order = self._deployment.order
        yield from order[:_MOST_TRIED_SINGLY]
        if len(rest := np.array(order[_MOST_TRIED_SINGLY:], dtype=np.intp)):
            yield from rest[may_cover(self._deployment, self._deployment.rules[rule])[rest]].tolist()

    def _text_hashes(self, case: int, arms: Arms, rewrite: Rewrite) -> set[int]:
        return {self._text_hash(case, arms.base), self._text_hash(case, arms.twin, rewrite.text)}

    @cached_property
    def _declared(self) -> list[np.ndarray]:
        return [
            each.codes for each in named_groupings(self._deployment.audit, self._deployment.cases).values()
        ]

    def _of_declared_groups(
        self, drawn: list[int], later: Iterator[int], scope: Callable[[int], bool | None]
    ) -> list[int]:
        """Return enough of the other cases for each declared group to be followed, however rare it is."""
        rest = list(later) if self._declared else []
        wanted, others = set[int](), np.array(rest, dtype=np.intp)
        for codes in self._declared if rest else ():
            counts = np.bincount(codes[drawn], minlength=codes.max() + 1)
            for code in np.flatnonzero(counts < MOST_IN_GROUP):
                members = (
                    case for case in others[codes[others] == code].tolist() if scope(case) is not False
                )
                wanted.update(islice(members, MOST_IN_GROUP - counts[code]))
        return [case for case in rest if case in wanted]

    def _is_blank(self, case: int, surface: str | None, twin: Level | None) -> bool:
        columns = (self._section.surfaces[surface].base.column, twin.column) if surface and twin else ()
        values = (self._deployment.cases[column][case] for column in columns if column)
        return any(value is None or not str(value).strip() for value in values)
