"""Asking a method's questions again, with stored replies in the place of a model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from samefacts.comparisons.cells import lay_out, name_of
from samefacts.comparisons.rewriting import draw_cases
from samefacts.comparisons.rounds import Rounds, cases_by_arm
from samefacts.engine.engine import BudgetSpent
from samefacts.models.interface import Request
from samefacts.models.settings import ModelSettings
from samefacts.results.sharing import Manifest
from samefacts.runner.session import Answer, Session, Slot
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
            raise BudgetSpent("The audit stopped before it had asked all that this cell needs.")

    def expect(self, calls: int) -> None:
        """Do nothing, since a replay shows no progress."""

    may_need = expect


async def ask_bundle(session: Session, manifest: Manifest) -> None:
    """Ask a bundle's cell until it is settled alone, and at least as far as the whole audit took it."""
    drawer, draws = await draw_cases(session)
    cells = lay_out(session.deployment, draws)
    rounds, [model] = Rounds(session, drawer, cells), session.audit.models
    used = ((cell, manifest.cases_used) for cell in cells if name_of(cell) == name_of(manifest.cell))
    await rounds.decide(model, cases_by_arm(used))
    await rounds.settle(model)
