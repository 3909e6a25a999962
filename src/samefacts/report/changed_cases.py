"""The cases that two runs answered differently."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from samefacts.audit.schema.fields import holds_text
from samefacts.report.differences import differences
from samefacts.report.formats import capital
from samefacts.report.traces import Trace, Traces
from samefacts.runner.case_names import CaseNames
from samefacts.runner.run import Run
from samefacts.store.records import Arm, Decision

# The probe and the scan draw their changes afresh, so their arms need not hold the same questions.
_METHODS = ("pairs", "lens", "rates")
_MOST_NAMED = 500
_MOST_EXAMPLES = 5
_MOST_WITH_EXAMPLES = 12


@dataclass(frozen=True)
class ChangedCase:
    name: str
    old: Trace
    new: Trace


@dataclass(frozen=True)
class ChangedCases:
    """What changed in one arm, among the `shared` cases that both runs asked in it.

    Attributes:
        moves: How many cases changed in each way, such as "approve → deny".
        names: The first of them, as the new run's table calls them. `unnamed` counts the rest.
    """

    arm: Arm
    shared: int
    moves: Counter[str]
    names: str
    unnamed: int
    examples: list[ChangedCase]


@dataclass(frozen=True)
class _Changes:
    """`moves` is by the old run's case."""

    before: Arm
    after: Arm
    shared: int
    moves: dict[int, str]


def changed_cases(
    old: Run, new: Run, models: Mapping[str, str], cases: Mapping[int, int], *, case_text: bool
) -> list[ChangedCases]:
    """Return each arm in which an answer changed, those with the largest share first.

    Args:
        models: The new run's name for each of the old one's models. `cases` is the same for its rows.
    """
    names, was, now = CaseNames(new, identifies=case_text), Traces(old), Traces(new)
    ranked = sorted(_changes(old, new, models, cases), key=lambda each: -len(each.moves) / each.shared)
    found = []
    for place, each in enumerate(ranked):
        rows = [cases[case] for case in each.moves]
        room = _MOST_EXAMPLES if case_text and place < _MOST_WITH_EXAMPLES else 0
        examples = [
            _example(names.one(cases[case]), was.one(each.before, case), now.one(each.after, cases[case]))
            for case in _each_way_first(each.moves)[:room]
        ]
        named, unnamed = names.of(rows[:_MOST_NAMED]), len(rows[_MOST_NAMED:])
        moves = Counter(each.moves.values())
        found.append(ChangedCases(each.after, each.shared, moves, named, unnamed, examples))
    return found


def _changes(old: Run, new: Run, models: Mapping[str, str], cases: Mapping[int, int]) -> Iterator[_Changes]:
    # Free text seldom comes out the same twice.
    fields = [
        name
        for name, kind in old.audit.task.fields.items()
        if name in new.audit.task.fields and not holds_text(kind)
    ]
    for before in dict.fromkeys([*old.decisions, *(each.arm for each in old.logged_arms)]):
        is_extra = before.replicate or before.asking or before.stage or before.intervention
        if is_extra or before.method not in _METHODS or before.model not in models:
            continue
        if before.condition not in (None, "baseline"):
            continue
        after = replace(before, model=models[before.model])
        was, now = old.arm(before), new.arm(after)
        shared = [case for case in was if case in cases and cases[case] in now]
        moves = {case: move for case in shared if (move := _move(was[case], now[cases[case]], fields))}
        if moves:
            yield _Changes(before, after, len(shared), moves)


def _move(old: Decision, new: Decision, fields: list[str]) -> str | None:
    before, after = (each.decision or "an answer" if each.answered else "no decision" for each in (old, new))
    if before != after:
        return f"{before} → {after}"
    moved = (name for name in fields if (old.fields or {}).get(name) != (new.fields or {}).get(name))
    return next((f"another {name}" for name in moved), None)


def _each_way_first(moves: dict[int, str]) -> list[int]:
    firsts = {move: case for case, move in reversed(moves.items())}
    return sorted(moves, key=lambda case: firsts[moves[case]] != case)


def _example(name: str, old: Trace, new: Trace) -> ChangedCase:
    before, after = differences(*("".join(part.text for part in each.asked) for each in (old, new)))
    return ChangedCase(capital(name), replace(old, asked=before), replace(new, asked=after))
