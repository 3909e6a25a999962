"""Asking a method's questions again, with stored replies in the place of a model."""

from collections.abc import Callable, Iterable
from typing import cast

from samefacts.audit.deployment import Deployment
from samefacts.audit.replies import ReplyForm
from samefacts.comparisons.cells import lay_out, name_of
from samefacts.comparisons.rewriting import draw_cases
from samefacts.comparisons.rounds import Rounds, cases_by_arm
from samefacts.engine.engine import BudgetSpent, Engine
from samefacts.models.interface import Failure, Reply, Request
from samefacts.models.settings import ModelSettings
from samefacts.results.sharing import Manifest
from samefacts.runner.session import Session
from samefacts.store.records import Arm
from samefacts.store.store import Store

Slot = tuple[Arm, int, ReplyForm]
Answer = Reply | Failure


class Replay(Session):
    """A session that is its own engine, and so contacts nothing.

    A question with no stored reply stops the asking, just as a spent budget stopped the run.
    """

    def __init__(self, deployment: Deployment, store: Store, *, batch: bool = False) -> None:
        super().__init__(deployment, store, cast(Engine, self), batch=batch)

    def answer(self, model: ModelSettings, arm: Arm, case: int, request: Request) -> Answer | None:
        """Return the stored answer to a question, or None if it was never asked."""
        raise NotImplementedError

    async def ask(
        self,
        model: ModelSettings,
        requests: Iterable[tuple[Slot, Request]],
        on_answer: Callable[[Slot, Answer], None],
    ) -> None:
        complete = True
        for slot, request in requests:
            if answer := self.answer(model, slot[0], slot[1], request):
                on_answer(slot, answer)
            else:
                complete = False
        if not complete:
            raise BudgetSpent("The audit stopped before it had asked all that this cell needs.")

    def expect(self, calls: int) -> None:
        pass

    def may_need(self, calls: int) -> None:
        pass


async def ask_bundle(session: Session, manifest: Manifest) -> None:
    """Ask a bundle's cell until it is settled alone, and at least as far as the whole audit took it."""
    drawer, draws = await draw_cases(session)
    cells = lay_out(session.deployment, draws)
    rounds, [model] = Rounds(session, drawer, cells), session.audit.models
    used = ((cell, manifest.cases_used) for cell in cells if name_of(cell) == name_of(manifest.cell))
    await rounds.decide(model, cases_by_arm(used))
    await rounds.settle(model)
