"""The order in which the pairs ask their questions."""

from collections.abc import Mapping

from samefacts.comparisons.cells import Cell, lay_out, section_of
from samefacts.comparisons.comparison import CellComparisons, Comparable, Comparison
from samefacts.comparisons.judging import judge_cells
from samefacts.comparisons.noise import Noise
from samefacts.comparisons.rewriting import draw_cases
from samefacts.comparisons.rounds import ask as ask_queries
from samefacts.comparisons.rounds import settle
from samefacts.methods.pairs.ablation import Ablation
from samefacts.methods.pairs.changes import transports
from samefacts.methods.pairs.made_cases import MadeCases
from samefacts.methods.pairs.masking_questions import read_justifications
from samefacts.methods.pairs.robustness import rerun_cells
from samefacts.models.settings import ModelSettings
from samefacts.runner.session import Session, raise_first, stops_of


def noise_measures(comparisons: Mapping[Cell, Comparison]) -> dict[str, Noise]:
    """Return how each model's noise is measured: on its first cell that compares, where it has one."""
    measures: dict[str, Noise] = {}
    for cell, each in sorted(comparisons.items(), key=lambda entry: not entry[1].compares):
        limit = section_of(each.run.deployment).max_noise
        if cell.model not in measures and (each.compares or limit):
            measures[cell.model] = Noise(each, limit)
    return measures


async def ask(session: Session) -> None:
    section, cells = section_of(session.deployment), lay_out(session.deployment, await draw_cases(session))
    if session.deployment.is_plain_log and not section.masking:
        return  # its rows are read where they lie
    comparisons = CellComparisons(session)
    own = comparisons.of_audit(cells)
    reruns, changes = comparisons.family(rerun_cells(cells, section.robustness), fixed=True), transports(own)
    noise, finished = noise_measures(own), set[str]()
    made = MadeCases(comparisons, cells)

    async def settle_for(model: ModelSettings, *families: Mapping[Cell, Comparable]) -> None:
        await settle(
            session,
            model,
            [each for by in families for cell, each in by.items() if cell.model == model.title],
        )

    async def ask_model(model: ModelSettings) -> None:
        await settle_for(model, own, changes)
        await ask_queries(session, model, noise[model.title].queries() if model.title in noise else ())
        await settle_for(model, reruns, made.comparisons)
        await ask_queries(session, model, made.queries_across(model.title))
        finished.add(model.title)

    stops = await stops_of(map(ask_model, session.audit.models))
    if finished and (section.masking or session.audit.task.stages):
        judged = {cell: each for cell, each in judge_cells(own).items() if cell.model in finished}
        ablation = Ablation(comparisons, judged)
        stops += await stops_of(
            settle_for(each, ablation.comparisons, ablation.changes) for each in session.audit.models
        )
        if section.masking:
            records = [each.record for each in judged.values()]
            stops += await stops_of([read_justifications(session, section.masking, records)])
    raise_first(stops)
