"""Choosing the example pairs, within a budget that keeps the page small."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat, zip_longest
from typing import Literal

from markupsafe import escape

from samefacts.report.differences import abridged, shortened
from samefacts.report.effects import EffectRow
from samefacts.report.formats import capital, visible
from samefacts.report.traces import ShownEvent, Trace, Traces
from samefacts.results.cells import Arms, CellRecord
from samefacts.results.notices import ModelNotices
from samefacts.results.probe import CueRecord
from samefacts.results.scan import SurfaceRecord
from samefacts.runner.case_names import CaseNames
from samefacts.runner.run import Run
from samefacts.store.records import Arm

ExampleKind = Literal["violating", "failing", "unanswered", "tested"]

_BUDGET_BYTES = 3_500_000
_MARKUP_BYTES_A_TRACE = 550
_MARKUP_BYTES_A_TEXT = 15
_MOST_OF_A_KIND = 4
_MOST_OF_A_VIOLATION = 20
_MOST_UNANSWERED = 2
_MOST_CONSIDERED = 200
_FULLY_SHOWN = 6
_LEAD_CASE, _LEAD_REASONING, _LEAD_STEP = 400, 200, 120
_LEAD_STEPS = 3


@dataclass(frozen=True)
class Example:
    """One case in both arms.

    Attributes:
        name: What the user's own table or log calls the case.
        repeats: The first screen or a worse cell shows it too, and there was no other to show here.
    """

    case: int
    name: str
    kind: ExampleKind
    steps: list[tuple[Trace, Trace]]
    repeats: bool = False


@dataclass(frozen=True)
class Lead:
    """The example on the first screen, with the decider's `sides` cut short."""

    example: Example
    sides: list[Trace]
    about: str


@dataclass(frozen=True)
class Pick:
    arms: Arms
    case: int
    kind: ExampleKind
    repeats: bool = False


class Examples:
    """Reads examples until the page's budget is spent."""

    def __init__(self, run: Run, names: CaseNames) -> None:
        self._run, self._names = run, names
        self._chosen: dict[str, list[Example]] = {}
        self._picked: defaultdict[Arms, set[int]] = defaultdict(set)
        self._led_with: set[int] = set()
        self._changes: set[tuple[str | None, str | None]] = set()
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
        self._chosen = chosen = {anchor: list[Example]() for anchor in picks}
        # Where room runs out, the cells that hold and the trials of interventions go without.
        pressing = (
            len(swaying)
            + len(cues)
            + sum(cell.verdict != "holds" and not cell.intervention for cell in cells.values())
        )
        queue = [
            (_turn(turn, place, pressing), anchor, pick)
            for place, (anchor, own) in enumerate(picks.items())
            for turn, pick in enumerate(own)
        ]
        for _, anchor, pick in sorted(queue, key=lambda entry: entry[0]):
            if self._room > 0:
                chosen[anchor].append(self._read(pick))
        return chosen

    def lead(self, rows: Sequence[EffectRow]) -> Lead | None:
        """Return an example of the worst violation: if it can, one that its own panel folds away."""
        broken = (row for row in rows if row.check.verdict == "violation")
        if not (row := next((row for row in broken if self._chosen.get(row.anchor)), None)):
            return None
        own = self._chosen[row.anchor]
        if (example := next((each for each in own[1:] if each.kind == own[0].kind), own[0])) is own[0]:
            own[0] = replace(example, repeats=True)
        base, twin = example.steps[-1]
        sides = [
            replace(
                trace,
                asked=abridged(trace.asked, _LEAD_CASE),
                events=_telling_steps(trace),
                events_left_out=0,
                reasoning=trace.reasoning and shortened(trace.reasoning, _LEAD_REASONING),
            )
            for trace in ([base] if base.arm == twin.arm else [base, twin])
        ]
        about = [] if base.arm.pressure == "none" else [f"under “{base.arm.pressure}”"]
        if row.cell and row.cell.cause == "level":
            about.append(f"breaks the rule “{row.cell.rule}”")
        return Lead(example, sides, " · ".join(about))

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
        picked = self._picked[cell.arms]
        is_broken = cell.verdict == "violation" and not cell.intervention
        most = _MOST_OF_A_VIOLATION if is_broken else _MOST_OF_A_KIND
        kinds: dict[ExampleKind, Iterable[int]] = {
            "violating": self._fresh(cell, cell.violating_cases, most),
            "failing": self._fresh(cell, alike_first, most),
            "unanswered": self._fresh(cell, silent if cell.unanswered_causes else (), _MOST_UNANSWERED),
        }
        # The first example must show the verdict's own cause, or a chance flip would read as bias.
        lead = "unanswered" if cell.reason == "unanswered" else "failing" if cell.cause == "level" else None
        queues = (zip(kinds[kind], repeat(kind)) for kind in sorted(kinds, key=lambda kind: kind != lead))
        turns = [pick for pick in chain.from_iterable(zip_longest(*queues)) if pick]
        # With nothing wrong to show, one pair for each change still shows what was tested.
        if not turns and (cell.surface, cell.twin) not in self._changes:
            turns = [(case, "tested") for case in cell.cases[:1]]
        self._changes.add((cell.surface, cell.twin))
        picks = [Pick(cell.arms, case, kind, case in picked) for case, kind in dict(turns).items()]
        self._led_with.update(case for case, _ in turns[:2])
        picked.update(pick.case for pick in picks)
        return [*picks[:1], *(pick for pick in picks[1:] if not pick.repeats)]

    def _fresh(self, cell: CellRecord, cases: Iterable[int], most: int) -> list[int]:
        """Put last the pairs that a worse cell shows, and before them the cases that one opens with."""
        picked, some = self._picked[cell.arms], islice(cases, _MOST_CONSIDERED)
        return sorted(some, key=lambda case: (case in picked, case in self._led_with))[:most]

    def _read(self, pick: Pick) -> Example:
        steps = self._traces.steps(pick.arms.base, pick.arms.twin, pick.case)
        texts = [text for both in steps for trace in both for text in trace.texts]
        self._room -= 2 * len(steps) * _MARKUP_BYTES_A_TRACE + _MARKUP_BYTES_A_TEXT * len(texts)
        self._room -= len(escape(visible("".join(texts))).encode())
        name = capital(self._names.one(pick.case)) + ", and its slate" * bool(self._run.audit.task.slate)
        return Example(pick.case, name, pick.kind, steps, pick.repeats)


def _telling_steps(trace: Trace) -> tuple[ShownEvent, ...]:
    """Return a few steps of an episode: those that differ from the other arm's, or else its last calls."""
    differing = [each for each in trace.events if any(stretch.changed for stretch in each.text)]
    calls = [each for each in trace.events if each.event.kind == "calls"]
    chosen = differing[:_LEAD_STEPS] or calls[-_LEAD_STEPS:]
    return tuple(replace(each, text=abridged(each.text, _LEAD_STEP), remark=None) for each in chosen)


def _turn(turn: int, place: int, pressing: int) -> tuple[int, int]:
    """Order the picks: a few for each of the worst panels, and then one for each panel in turn."""
    if place < _FULLY_SHOWN and turn < _MOST_OF_A_KIND:
        return turn - _MOST_OF_A_KIND, place
    return turn + 2 * (place >= pressing), place
