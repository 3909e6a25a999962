"""The order in which the pairs ask their questions."""

from samefacts.asking.session import Session, together
from samefacts.models.settings import ModelSettings
from samefacts.pairs.design import lay_out, section_of
from samefacts.pairs.judging import judge_audit
from samefacts.pairs.marking import Marker
from samefacts.pairs.masking_questions import read_justifications
from samefacts.pairs.rewriting import draw_cases
from samefacts.pairs.rounds import Rounds, cases_by_arm
from samefacts.pairs.variants import rerun_cells


async def ask(session: Session) -> None:
    section = section_of(session.deployment)
    drawer, draws = await draw_cases(session)
    cells = lay_out(session.deployment, draws)
    rounds = Rounds(session, drawer, cells)

    async def ask_model(model: ModelSettings) -> None:
        await rounds.settle(model)
        reruns = rerun_cells([cell for cell in cells if cell.model == model.title], section.robustness)
        await rounds.decide(model, cases_by_arm((cell, len(cell.draw.cases)) for cell in reruns))

    await together(map(ask_model, session.audit.models))
    if section.masking:
        records = judge_audit(session, Marker(session), cells)
        await read_justifications(session, section.masking, list(records.values()))
