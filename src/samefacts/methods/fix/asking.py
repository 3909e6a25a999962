"""The order of the search: guidance, then an intervention on top of it, then both on fresh cases."""

from dataclasses import replace

from samefacts.comparisons.arms import told
from samefacts.comparisons.cells import lay_out, section_of
from samefacts.comparisons.draws import drawer_of
from samefacts.comparisons.judging import judge_audit
from samefacts.comparisons.marks import Marker
from samefacts.comparisons.policies import coded_study, lens_arm, queries
from samefacts.comparisons.rewriting import draw_cases, saved_draws
from samefacts.comparisons.rounds import Rounds
from samefacts.methods.fix import guidance
from samefacts.methods.fix.confirmation import confirmation_cells, lens_study, protected_trials
from samefacts.methods.fix.progress import FRESH_DRAWS, GuidedSetups, ModelSearch, SearchProgress
from samefacts.methods.fix.search import candidate_names, search
from samefacts.methods.fix.side_effects import bystander_arms, bystanders
from samefacts.methods.probe.moves import Mover
from samefacts.models.settings import ModelSettings
from samefacts.results.fix import FIX_LIMITS_NOTE
from samefacts.runner.requests import Query
from samefacts.runner.session import Session, together
from samefacts.store.records import Arm, PromptSettings


async def ask(session: Session, *, budget: int, cases: int) -> None:
    """Search for each model, once the audit has been asked. `cases` is each confirming cell's size."""
    session.save(FIX_LIMITS_NOTE, {"budget": budget, "cases": cases})
    models = session.deployment.live_models
    progress = SearchProgress({model.title: ModelSearch() for model in models})
    try:
        await together(_find_guidance(session, model, progress.choices[model.title]) for model in models)
        if session.audit.pairs:
            await _mend_pairs(session, progress, budget=budget, cases=cases)
        await together(_ask_beyond_pairs(session, progress, model) for model in models)
        progress.finished = True
    finally:
        progress.save(session)


async def _find_guidance(session: Session, model: ModelSettings, choice: ModelSearch) -> None:
    if study := guidance.split_study(session):
        choice.guidance_rounds = await guidance.refine(session, study, model)
        if guidance.guidance_helps(session, study, model.title):
            choice.text = choice.guidance = next(each.text for each in choice.guidance_rounds if each.chosen)


async def _mend_pairs(session: Session, progress: SearchProgress, *, budget: int, cases: int) -> None:
    deployment, marker = session.deployment, Marker(session)
    section, setups = section_of(deployment), GuidedSetups(deployment, progress)
    plain = [cell for cell in lay_out(deployment, saved_draws(session)) if cell.intervention is None]
    judged = judge_audit(session, marker, plain)
    rounds = Rounds(session, drawer_of(deployment), plain, setups)

    async def choose(model: ModelSettings) -> None:
        choice = progress.choices[model.title]
        broken = {c: r for c, r in judged.items() if c.model == model.title and r.verdict == "violation"}
        if not broken:
            return
        choice.broken = True
        choice.search = await search(rounds, marker, model, broken, candidate_names(section), budget=budget)
        if (best := choice.search[0]).failures < best.failures_without:
            choice.intervention = best.name
            parts = told(section, "intervention", best.name)
            texts = (f"To the {stage} stage: {part.text}" if stage else part.text for stage, part in parts)
            choice.text = "\n\n".join(filter(None, [choice.guidance, *texts]))

    await together(map(choose, deployment.live_models))
    if not any(choice.treatment for choice in progress.choices.values()):
        return
    used = {case for arm, decided in session.decisions.items() if arm.method == "pairs" for case in decided}
    await draw_cases(session, cases, exclude=used, note=FRESH_DRAWS)
    cells = confirmation_cells(session, progress)
    others = bystanders(session, cases)

    async def confirm(model: ModelSettings) -> None:
        choice, own = progress.choices[model.title], [cell for cell in cells if cell.model == model.title]
        references = (replace(cell, intervention=choice.reference) for cell in own if cell.compares)
        await rounds.decide_whole(model, [*own, *(cell.untreated for cell in own), *references])
        if choice.intervention:
            await rounds.decide(
                model, {arm: set(others) for arm in bystander_arms(session, model.title, choice)}
            )

    await together(map(confirm, deployment.live_models))


async def _ask_beyond_pairs(session: Session, progress: SearchProgress, model: ModelSettings) -> None:
    """Put the lens's and the probe's cases to the model again, with the text added."""
    choice = progress.choices[model.title]
    if not (choice.treatment and (study := lens_study(session))):
        return
    arm = Arm("pairs", model.title, intervention=choice.treatment)
    treated = (
        GuidedSetups(session.deployment, progress).of(arm).prompt
        if session.audit.pairs
        else PromptSettings(guidance=choice.guidance)
    )
    await guidance.decide(session, study, model, guidance.BASELINE, study.split.scored)
    arm = replace(lens_arm(model.title, guidance.TREATED), prompt=replace(treated, own_surfaces=True))
    asked = queries(study, model.title, guidance.TREATED, study.split.scored)
    session.expect(len(study.split.scored))
    await session.decide(model, (Query(arm, query.case, query.changes) for query in asked))
    if trials := protected_trials(session, model.title, choice):
        session.expect((2 + len(trials)) * len(trials[0].places))
        await session.decide(model, Mover(coded_study(session)).queries(trials, treated))
