"""Asking a method's questions again, with stored replies in the place of a model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from samefacts.audit.schema.audit import PlaceboColumn
from samefacts.comparisons.rewriting import draw_cases
from samefacts.comparisons.rounds import ask
from samefacts.engine.engine import BudgetSpent
from samefacts.models.interface import Request
from samefacts.models.settings import ModelSettings
from samefacts.runner.session import Answer, Session, Slot
from samefacts.sharing.grounds import Grounds, as_askings, comparisons_by_name
from samefacts.store.records import Arm


@dataclass(frozen=True)
class Replay:
    """An `AnswerSource` that contacts nothing.

    Attributes:
        find: Returns the stored answer for a model, arm, case and request. None stops the asking, just as
            a spent budget stopped the run.
    """

    find: Callable[[ModelSettings, Arm, int, Request], Answer | None]

    async def ask(
        self,
        model: ModelSettings,
        requests: Iterable[tuple[Slot, Request]],
        on_answer: Callable[[Slot, Answer], None],
    ) -> None:
        complete = True
        for slot, request in requests:
            if answer := self.find(model, slot[0], slot[1], request):
                on_answer(slot, answer)
            else:
                complete = False
        if not complete:
            raise BudgetSpent("The stored replies end here.")

    def expect(self, calls: int) -> None:
        """Do nothing, since a replay shows no progress."""

    may_need = expect


async def ask_bundle(session: Session, grounds: Grounds) -> None:
    """Ask just what the whole audit asked for a bundle's cells."""
    await draw_cases(session)
    [model], placebo = session.audit.models, session.audit.placebo
    for comparison, listed in zip(comparisons_by_name(session).values(), grounds.cells, strict=True):
        queries = list(comparison.queries(as_askings(listed)))
        if isinstance(placebo, PlaceboColumn):
            shown = (
                grounds.placebo_values[each.arm.asking][each.case] for each in queries if each.arm.asking
            )
            queries = [
                replace(each, changes={placebo.column: next(shown)}) if each.arm.asking else each
                for each in queries
            ]
        await ask(session, model, queries)
