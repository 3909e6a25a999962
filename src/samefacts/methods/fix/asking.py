"""The order of the search: guidance, then an intervention on top of it, then both on fresh cases."""

from collections.abc import Mapping

from samefacts.comparisons.cells import LEAST_CAP, Cell, lay_out
from samefacts.comparisons.comparison import CellComparisons
from samefacts.comparisons.judging import Judged, judge_cells
from samefacts.comparisons.rewriting import draw_cases, saved_draws
from samefacts.methods.fix import guidance
from samefacts.methods.fix.confirmation import Attempt, with_all_cases
from samefacts.methods.fix.progress import FRESH_DRAWS, ModelSearch, SearchProgress
from samefacts.methods.fix.search import search
from samefacts.models.settings import ModelSettings
from samefacts.results.fix import FIX_LIMITS_NOTE
from samefacts.runner.session import Session, together


async def ask(session: Session, *, budget: int, cases: int) -> None:
    """Search for each model, once the audit has been asked. `cases` are confirmed at a time in each cell."""
    session.save(FIX_LIMITS_NOTE, {"budget": budget, "cases": cases})
    models, broken = session.deployment.live_models, _broken_cells(session)
    progress = SearchProgress({model.title: ModelSearch(attempts=0) for model in models})

    async def choose(model: ModelSettings) -> None:
        choice = progress.choices[model.title]
        if study := guidance.split_study(session):
            choice.guidance_rounds = await guidance.refine(session, study, model)
            if guidance.guidance_helps(session, study, model.title):
                choice.guidance = next(each.text for each in choice.guidance_rounds if each.chosen)
        if own := {cell: each for cell, each in broken.items() if cell.model == model.title}:
            choice.search = await search(session, model, own, choice.guidance, budget=budget)

    async def confirm(model: ModelSettings) -> None:
        choice = progress.choices[model.title]
        for place in range(len(choice.candidates)):
            choice.attempts += 1
            if not await Attempt(session, model.title, choice, place).ask(session, model):
                break

    try:
        await together(map(choose, models))
        if session.audit.pairs and any(choice.candidates for choice in progress.choices.values()):
            view = with_all_cases(session, alpha=session.audit.alpha)
            size = cases if cases > LEAST_CAP else None
            await draw_cases(view, size, exclude=_spent_cases(session, broken), note=FRESH_DRAWS)
        await together(map(confirm, models))
        progress.finished = True
    finally:
        progress.save(session)


def _broken_cells(session: Session) -> dict[Cell, Judged]:
    if not session.audit.pairs:
        return {}
    cells = [cell for cell in lay_out(session.deployment, saved_draws(session)) if cell.intervention is None]
    judged = judge_cells(CellComparisons(session).of_audit(cells))
    return {cell: each for cell, each in judged.items() if each.record.verdict == "violation"}


def _spent_cases(session: Session, broken: Mapping[Cell, Judged]) -> set[int]:
    """Return the cases that the audit used or, if that is most of the table, those that chose the text."""
    used = {case for arm, decided in session.decisions.items() if arm.method == "pairs" for case in decided}
    if 2 * len(used) <= session.cases.height:
        return used
    return {case for each in broken.values() for case in (*each.record.cases, *each.record.violating_cases)}
