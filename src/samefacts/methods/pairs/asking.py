"""The order in which the pairs ask their questions."""

from samefacts.comparisons.cells import lay_out, section_of
from samefacts.comparisons.judging import judge_audit
from samefacts.comparisons.marks import Marker
from samefacts.comparisons.rewriting import draw_cases
from samefacts.comparisons.rounds import Rounds
from samefacts.comparisons.variants import rerun_cells
from samefacts.methods.pairs.ablation import ablation_cells
from samefacts.methods.pairs.masking_questions import read_justifications
from samefacts.models.settings import ModelSettings
from samefacts.runner.session import Session, raise_first, stops_of


async def ask(session: Session) -> None:
    section = section_of(session.deployment)
    drawer, draws = await draw_cases(session)
    cells = lay_out(session.deployment, draws)
    rounds = Rounds(session, drawer, cells)

    finished: set[str] = set()

    async def ask_model(model: ModelSettings) -> None:
        await rounds.settle(model)
        await rounds.decide_whole(model, rerun_cells(cells, section.robustness))
        finished.add(model.title)

    stops = await stops_of(map(ask_model, session.audit.models))
    if finished and (section.masking or session.audit.task.stages):
        every = judge_audit(session, Marker(session), cells)
        judged = {cell: record for cell, record in every.items() if cell.model in finished}
        ablated = ablation_cells(judged, session.audit.task.stage_names)
        stops += await stops_of(rounds.decide_whole(model, ablated) for model in session.audit.models)
        if section.masking:
            stops += await stops_of([read_justifications(session, section.masking, list(judged.values()))])
    raise_first(stops)
