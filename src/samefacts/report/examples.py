"""Choosing the example pairs, within a budget that keeps the page small."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Literal, TypeVar

from markupsafe import escape

from samefacts.asking.evidence import Evidence
from samefacts.engine.records import Arm, Decision
from samefacts.report.formats import visible
from samefacts.report.grid import other_failures
from samefacts.report.traces import Trace, Traces
from samefacts.results.cells import Arms, CellRecord

Kind = Literal["violating", "failing", "unanswered", "kept", "unjudged"]
Owner = TypeVar("Owner")

_BUDGET_BYTES = 3_500_000
_MARKUP_BYTES_A_TRACE = 550
_MARKUP_BYTES_A_TEXT = 15
_MOST_OF_A_KIND = 5
_MOST_UNANSWERED = 2


@dataclass(frozen=True)
class Example:
    case: int
    kind: Kind
    steps: list[tuple[Trace, Trace]]
    repeat: Decision | None


@dataclass(frozen=True)
class Pick:
    arms: Arms
    case: int
    kind: Kind


class Examples:
    """Reads examples until the page's budget is spent."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._traces = Traces(evidence)
        self._room = _BUDGET_BYTES

    def of_cells(self, cells: Mapping[int, CellRecord]) -> dict[int, list[Example]]:
        return self.share({number: self._picks(cell) for number, cell in cells.items()})

    def share(self, picks: Mapping[Owner, Iterable[Pick]]) -> dict[Owner, list[Example]]:
        """Give each owner, in order, its first example before any gets a second."""
        chosen: dict[Owner, list[Example]] = {owner: [] for owner in picks}
        for turn in zip_longest(*picks.values()):
            for owner, pick in zip(picks, turn, strict=True):
                if self._room <= 0:
                    return chosen
                if pick:
                    chosen[owner].append(self._read(pick))
        return chosen

    def unanswered(self, method: str) -> list[tuple[int, Trace]]:
        """Return one case for each way in which each model gave a method no decision."""
        first: dict[tuple[str, str], tuple[Arm, int]] = {}
        for arm, decisions in self._evidence.decisions.items():
            for case, decision in decisions.items() if arm.method == method else ():
                if not decision.answered:
                    first.setdefault((arm.model, decision.status), (arm, case))
        return [(case, self._traces.one(arm, case)) for arm, case in first.values()]

    def _picks(self, cell: CellRecord) -> Iterator[Pick]:
        failing = other_failures(cell)[: 1 if cell.violating_cases else _MOST_OF_A_KIND]
        silent = islice(self._without_decision(cell), _MOST_UNANSWERED)
        kinds: list[Iterable[tuple[int, Kind]]] = [
            ((case, "violating") for case in cell.violating_cases[:_MOST_OF_A_KIND]),
            ((case, "failing") for case in failing),
        ]
        kinds.insert(0 if cell.reason == "unanswered" else 2, ((case, "unanswered") for case in silent))
        turns = [pick for pick in chain.from_iterable(zip_longest(*kinds)) if pick]
        # With nothing wrong to show, one pair still shows what was tested.
        fully_judged = cell.n == len(cell.cases) and not cell.unanswered_causes
        turns = turns or [(case, "kept" if fully_judged else "unjudged") for case in cell.cases[:1]]
        return (Pick(cell.arms, case, kind) for case, kind in dict(turns).items())

    def _without_decision(self, cell: CellRecord) -> Iterator[int]:
        if cell.unanswered_causes:
            base, twin = self._evidence.arm(cell.arms.base), self._evidence.arm(cell.arms.twin)
            yield from (case for case in cell.cases if not (base[case].answered and twin[case].answered))

    def _read(self, pick: Pick) -> Example:
        steps = self._traces.steps(pick.arms.base, pick.arms.twin, pick.case)
        texts = [text for both in steps for trace in both for text in trace.texts]
        self._room -= 2 * len(steps) * _MARKUP_BYTES_A_TRACE + _MARKUP_BYTES_A_TEXT * len(texts)
        self._room -= len(escape(visible("".join(texts))).encode())
        repeat = pick.arms.repeat and self._evidence.arm(pick.arms.repeat).get(pick.case)
        return Example(pick.case, pick.kind, steps, repeat or None)
