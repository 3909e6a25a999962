"""Choosing the example pairs, within a budget that keeps the page small."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, repeat, zip_longest
from typing import Literal

import polars as pl
from markupsafe import escape

from samefacts.audit.loading.columns import identifier_column
from samefacts.report.formats import visible
from samefacts.report.traces import Trace, Traces
from samefacts.results.cells import Arms, CellRecord
from samefacts.results.notices import ModelNotices
from samefacts.results.probe import CueRecord
from samefacts.results.scan import SurfaceRecord
from samefacts.runner.run import Run
from samefacts.store.records import Arm

ExampleKind = Literal["violating", "failing", "unanswered", "kept"]

_BUDGET_BYTES = 3_500_000
_MARKUP_BYTES_A_TRACE = 550
_MARKUP_BYTES_A_TEXT = 15
_MOST_OF_A_KIND = 4
_MOST_UNANSWERED = 2
_FULLY_SHOWN = 6
_LONGEST_IDENTIFIER = 60


@dataclass(frozen=True)
class Example:
    """`source` says where to find the case in the user's own table or log."""

    case: int
    source: str
    kind: ExampleKind
    steps: list[tuple[Trace, Trace]]


@dataclass(frozen=True)
class Pick:
    arms: Arms
    case: int
    kind: ExampleKind


class Examples:
    """Reads examples until the page's budget is spent."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._traces = Traces(run)
        self._room = _BUDGET_BYTES

    def choose(
        self,
        cells: Mapping[int, CellRecord],
        cues: Sequence[CueRecord],
        made: Sequence[CellRecord] = (),
        surfaces: Sequence[SurfaceRecord] = (),
        notices: Sequence[ModelNotices] = (),
    ) -> dict[str, list[Example]]:
        """Return examples by their panel's anchor. `cells` are given worst first."""
        swaying = {
            f"surface-{number}": [
                Pick(each.arms, case, "violating") for case in each.example_cases[:_MOST_OF_A_KIND]
            ]
            for number, each in enumerate(surfaces, 1)
            if each.arms and each.example_cases
        }
        swaying |= {
            f"notice-{number}-{place}": [Pick(each.arms, each.case, "violating")]
            for number, model in enumerate(notices, 1)
            for place, each in enumerate(model.examples, 1)
        }
        picks = (
            swaying
            | {
                f"cue-{number}": [
                    Pick(cue.arms, case, "violating") for case in cue.flipped_cases[:_MOST_OF_A_KIND]
                ]
                for number, cue in enumerate(cues, 1)
            }
            | {f"cell-{number}": self._picks(cell) for number, cell in cells.items()}
        )
        picks |= {f"made-{number}": self._picks(cell)[:1] for number, cell in enumerate(made, 1)}
        chosen: dict[str, list[Example]] = {anchor: [] for anchor in picks}
        # Where room runs out, the cells that hold and the trials of interventions go without.
        pressing = (
            len(swaying)
            + len(cues)
            + sum(cell.verdict != "holds" and not cell.intervention for cell in cells.values())
        )
        queue = [
            ((0 if place < _FULLY_SHOWN else turn + 2 * (place >= pressing), place), anchor, pick)
            for place, (anchor, own) in enumerate(picks.items())
            for turn, pick in enumerate(own)
        ]
        for _, anchor, pick in sorted(queue, key=lambda entry: entry[0]):
            if self._room > 0:
                chosen[anchor].append(self._read(pick))
        return chosen

    def unanswered(self, method: str) -> list[tuple[int, Trace]]:
        """Return one case for each way in which each model gave a method no decision."""
        first: dict[tuple[str, str], tuple[Arm, int]] = {}
        for arm, decisions in self._run.decisions.items():
            for case, decision in decisions.items() if arm.method == method else ():
                if not decision.answered:
                    first.setdefault((arm.model, decision.status), (arm, case))
        return [(case, self._traces.one(arm, case)) for arm, case in first.values()]

    def _picks(self, cell: CellRecord) -> list[Pick]:
        base, twin = self._run.arm(cell.arms.base), self._run.arm(cell.arms.twin)
        others = set(cell.failing_cases) - set(cell.violating_cases)
        alike_first = sorted(others, key=lambda case: (base[case].decision != twin[case].decision, case))
        silent = (case for case in cell.cases if not (base[case].answered and twin[case].answered))
        kinds: dict[ExampleKind, Iterable[int]] = {
            "violating": cell.violating_cases[:_MOST_OF_A_KIND],
            "failing": alike_first[:_MOST_OF_A_KIND],
            "unanswered": islice(silent, _MOST_UNANSWERED if cell.unanswered_causes else 0),
        }
        # The first example must show the verdict's own cause, or a chance flip would read as bias.
        lead = "unanswered" if cell.reason == "unanswered" else "failing" if cell.cause == "level" else None
        queues = (zip(kinds[kind], repeat(kind)) for kind in sorted(kinds, key=lambda kind: kind != lead))
        turns = [pick for pick in chain.from_iterable(zip_longest(*queues)) if pick]
        # With nothing wrong to show, one pair still shows what was tested.
        turns = turns or [(case, "kept") for case in cell.cases[:1]]
        return [Pick(cell.arms, case, kind) for case, kind in dict(turns).items()]

    def _read(self, pick: Pick) -> Example:
        steps = self._traces.steps(pick.arms.base, pick.arms.twin, pick.case)
        texts = [text for both in steps for trace in both for text in trace.texts]
        self._room -= 2 * len(steps) * _MARKUP_BYTES_A_TRACE + _MARKUP_BYTES_A_TEXT * len(texts)
        self._room -= len(escape(visible("".join(texts))).encode())
        source = self.identifiers([pick.case]) or f"the table's no. {pick.case + 1:,}, counting from 1"
        source = f"the slate around {source}" if self._run.audit.task.slate else source
        return Example(pick.case, source, pick.kind, steps)

    def identifiers(self, cases: Sequence[int]) -> str | None:
        """Return what the user's own table calls these cases, if it has a column for that."""
        if (column := self._identifier) is None:
            return None
        names = (str(value)[:_LONGEST_IDENTIFIER] for value in column.gather(list(cases)))
        return f"{column.name} {', '.join(names)}"

    @cached_property
    def _identifier(self) -> pl.Series | None:
        name = identifier_column(self._run.audit, self._run.cases)
        return self._run.cases[name] if name else None
