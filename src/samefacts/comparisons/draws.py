"""Choosing each cell's cases: covered by the rule, distinct, and with a twin that differs."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, partial

from samefacts.audit.deployment import Deployment
from samefacts.audit.rules.judging import with_nulls
from samefacts.audit.rules.language import LanguageError, Values
from samefacts.audit.schema.pairs import Level
from samefacts.comparisons.cells import Draw, most_cases, section_of
from samefacts.errors import InputError, Problem
from samefacts.store.records import Arm

BLANK = "blank"
UNCHANGED = "unchanged"
DUPLICATE = "duplicate"
NOT_LOGGED = "with no twin in the log"
UNDECIDABLE = "missing a value that `when` needs"


@dataclass(frozen=True)
class Rewrite:
    """A writer model's twin for one case: its text, or why it was dropped."""

    text: str | None = None
    dropped: str | None = None


class Drawer:
    """Get one from `drawer_of`. `rewrites` holds the written twins, by surface, level and case."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._section = section_of(deployment)
        self.rewrites: dict[tuple[str, str, int], Rewrite] = {}
        self._coverage: dict[tuple[str | None, int], bool | None] = {}
        self._setup = cache(lambda surface, level: Arm("pairs", "", surface, level))
        self._hashes: dict[tuple[int, str | None, str | None, Rewrite | None], int] = {}

    def draws(self, size: int | None = None, *, exclude: Collection[int] = ()) -> list[Draw]:
        """Return a draw for each rule and twin level, of `size` cases or as many as the audit asks for.

        No case in `exclude` is drawn, nor any with the same prompt.
        """
        size = size or most_cases(self._deployment)
        spent = frozenset(map(self._text_hash, exclude))
        draw = self._from_log if self._deployment.log else partial(self._from_cases, spent=spent)
        return [
            found
            for rule in self._section.rules
            for name, surface in self._section.surfaces.items()
            for twin in surface.twins
            for found in draw(rule, name, twin, size)
        ]

    def changes(self, case: int, arm: Arm) -> Values | None:
        """Return the rewritten text that an arm needs in place of the case's own, if any."""
        rewrite = arm.surface and arm.level and self.rewrites.get((arm.surface, arm.level, case))
        return {str(arm.surface): rewrite.text} if rewrite else None

    def text(
        self, case: int, surface: str | None = None, level: str | None = None, *, draw: int | None = None
    ) -> str:
        """Return a case's user turn in the base arm, or with one surface at a twin level."""
        arm = self._setup(surface, level)
        try:
            return self._deployment.case_text(case, arm, self.changes(case, arm), draw=draw)
        except LanguageError as error:
            raise InputError(Problem(f"This fails on case {case + 1}: {error}.", ("task", "case"))) from None

    def _text_hash(self, case: int, surface: str | None = None, level: str | None = None) -> int:
        key = (case, surface, level, self.rewrites.get((surface or "", level or "", case)))
        if key not in self._hashes:
            # One applicant under two names from a pool is still one case.
            self._hashes[key] = hash(self.text(case, surface, level, draw=0).strip())
        return self._hashes[key]

    def _covers(self, rule: str, case: int) -> bool | None:
        if (known := (self._section.rules[rule].when, case)) in self._coverage:
            return self._coverage[known]
        try:
            covered = self._deployment.rules[rule].covers(with_nulls(self._deployment.row(case)))
        except LanguageError as error:
            key = ("pairs", "rules", rule, "when")
            raise InputError(Problem(f"This fails on case {case + 1}: {error}.", key)) from None
        return self._coverage.setdefault(known, covered)

    def _covered(self, rule: str, skipped: Counter[str]) -> Iterator[int]:
        for case in self._deployment.order:
            if covered := self._covers(rule, case):
                yield case
            elif covered is None:
                skipped[UNDECIDABLE] += 1

    def _from_log(self, rule: str, surface: str, twin: Level, size: int) -> Iterator[Draw]:
        log = self._deployment.log
        assert log is not None
        for model in self._deployment.audit.models:
            bases, twins = (
                log.rows(Arm("pairs", model.title)),
                log.rows(Arm("pairs", model.title, surface, twin.name)),
            )
            skipped: Counter[str] = Counter()
            # A pair with one side absent stays in, as unanswered: logs often leave out what went wrong.
            cases = [case for case in self._covered(rule, skipped) if case in bases or case in twins]
            if not twins:
                skipped[NOT_LOGGED], cases = len(cases), []
            yield Draw(rule, surface, twin.name, model.title, tuple(cases[:size]), dict(skipped))

    def _from_cases(
        self, rule: str, surface: str, twin: Level, size: int, *, spent: frozenset[int]
    ) -> Iterator[Draw]:
        cases: list[int] = []
        unwritten: list[int] = []
        skipped: Counter[str] = Counter()
        seen: set[int] = set()
        dropped = 0
        for case in self._covered(rule, skipped):
            if self._is_blank(case, surface, twin):
                skipped[BLANK] += 1
            elif (base_text := self._text_hash(case)) in spent:
                continue
            elif base_text in seen:
                skipped[DUPLICATE] += 1
            elif twin.rewrite and (surface, twin.name, case) not in self.rewrites:
                unwritten.append(case)
                seen.add(base_text)
            elif twin.rewrite and (cause := self.rewrites[surface, twin.name, case].dropped):
                skipped[cause] += 1
                dropped += 1
            elif (twin_text := self._text_hash(case, surface, twin.name)) == base_text:
                skipped[UNCHANGED] += 1
                dropped += twin.column is None
            elif twin_text in seen:
                skipped[DUPLICATE] += 1
            else:
                cases.append(case)
                seen |= {base_text, twin_text}
            # Giving up keeps a writer that always fails from being paid for the whole table.
            if len(cases) + len(unwritten) == size or dropped >= max(2 * size, 1000 * (not twin.rewrite)):
                break
        yield Draw(rule, surface, twin.name, None, tuple(cases), dict(skipped), tuple(unwritten))

    def _is_blank(self, case: int, surface: str, twin: Level) -> bool:
        columns = filter(None, (self._section.surfaces[surface].base.column, twin.column))
        values = (self._deployment.cases[column][case] for column in columns)
        return any(value is None or not str(value).strip() for value in values)


@lru_cache(maxsize=1)
def drawer_of(deployment: Deployment) -> Drawer:
    """Checking, planning and asking share one drawer, so that each prompt is compared only once."""
    return Drawer(deployment)
