"""Asking the cells, in rounds that end for each cell once its verdict is settled."""

from collections.abc import Iterable, Mapping, Sequence

from samefacts.audit.deployment import Deployment
from samefacts.comparisons.arms import Setups
from samefacts.comparisons.cells import Cell, most_cases, section_of, stops_early
from samefacts.comparisons.draws import Drawer
from samefacts.comparisons.marks import Marker
from samefacts.models.settings import ModelSettings
from samefacts.runner.requests import Query
from samefacts.runner.session import Session
from samefacts.stats.cells import is_settled
from samefacts.stats.evalues import FIRST_LOOK, LOOK_EVERY, MOST_PAIRS
from samefacts.stats.transport import is_transport_settled
from samefacts.store.records import Arm

# A batch job can take hours, so it is worth asking further ahead.
_BATCH_LOOKS = (40, 100, 200, MOST_PAIRS)


def looks(deployment: Deployment, *, batch: bool = False) -> Sequence[int]:
    """Return how many cases each round brings a cell up to."""
    if not stops_early(deployment) or deployment.clusters is not None:
        return [most_cases(deployment)]
    return _BATCH_LOOKS if batch else range(FIRST_LOOK, MOST_PAIRS + 1, LOOK_EVERY)


def cases_by_arm(sizes: Iterable[tuple[Cell, int]]) -> dict[Arm, set[int]]:
    """Return the cases that each arm must decide for each cell to have that many pairs."""
    wanted: dict[Arm, set[int]] = {}
    for cell, size in sizes:
        for arm in cell.arms:
            wanted.setdefault(arm, set()).update(cell.draw.cases[:size])
    return wanted


def _count(wanted: Mapping[Arm, set[int]]) -> int:
    return sum(map(len, wanted.values()))


class Rounds:
    """Asks an audit's cells. `cells` are all of them, for every model, since they share one error rate."""

    def __init__(
        self, session: Session, drawer: Drawer, cells: Sequence[Cell], setups: Setups | None = None
    ) -> None:
        self._session = session
        self._drawer = drawer
        self._cells = cells
        self._setups = setups or Setups(session.deployment)
        self._marker = Marker(session)
        self._treated = sum(cell.intervention is not None for cell in cells)
        self._limits = {"alpha": session.audit.alpha, "tolerance": section_of(session.deployment).tolerance}

    async def settle(self, model: ModelSettings) -> None:
        cells = [cell for cell in self._cells if cell.model == model.title]
        transports = [cell for cell in cells if cell.intervention]
        *early, last = looks(self._session.deployment, batch=self._session.batch)
        for look in (*early, last):
            needed = dict.fromkeys([*cells, *transports, *(cell.untreated for cell in transports)])
            wanted = cases_by_arm((cell, look) for cell in needed)
            later = _count(cases_by_arm((cell, last) for cell in needed)) - _count(wanted)
            self._session.may_need(later)
            try:
                await self.decide(model, wanted)
            finally:
                self._session.may_need(-later)
            if look != last:
                cells = [cell for cell in cells if len(cell.draw.cases) > look and self._is_open(cell)]
                transports = [
                    cell for cell in transports if len(cell.draw.cases) > look and self._may_move(cell)
                ]
            if not cells and not transports:
                return

    async def decide_whole(self, model: ModelSettings, cells: Iterable[Cell]) -> None:
        """Ask every case of those cells that are this model's, with no early stop."""
        own = (cell for cell in cells if cell.model == model.title)
        await self.decide(model, cases_by_arm((cell, len(cell.draw.cases)) for cell in own))

    async def decide(self, model: ModelSettings, wanted: Mapping[Arm, set[int]]) -> None:
        """Ask case by case, so that drift or an outage reaches every arm alike."""
        unasked = [
            (self._setups.of(arm), cases - self._session.arm(arm).keys()) for arm, cases in wanted.items()
        ]
        any_arm = set().union(*(cases for _, cases in unasked))
        if not model.is_recorded:
            self._session.expect(sum(len(cases) for _, cases in unasked))
        queries = (
            Query(arm, case, self._drawer.changes(case, arm))
            for case in self._session.deployment.order
            if case in any_arm
            for arm, cases in unasked
            if case in cases
        )
        await self._session.decide(model, queries)

    def _is_open(self, cell: Cell) -> bool:
        family = self._treated if cell.intervention else len(self._cells) - self._treated
        return not is_settled(self._marker.pairs(cell), family, **self._limits)

    def _may_move(self, cell: Cell) -> bool:
        before, after = self._marker.pairs(cell.untreated), self._marker.pairs(cell)
        return not is_transport_settled(before, after, self._treated, **self._limits)
