"""The questions behind the rates: each case as it is, and a sample under each level of a surface."""

from collections.abc import Iterator

from samefacts.audit.deployment import Deployment
from samefacts.audit.grouping import named_groupings
from samefacts.audit.periods import read_periods
from samefacts.audit.schema.rates import Rates
from samefacts.comparisons import rounds
from samefacts.comparisons.arms import arms_of
from samefacts.comparisons.cells import Cell, Draw
from samefacts.comparisons.columns import first_alike
from samefacts.errors import Problem
from samefacts.methods.rates.tables import divide_within
from samefacts.runner.forecast import Forecast, Workload, preview
from samefacts.runner.requests import Query, Requests
from samefacts.runner.session import Session, together
from samefacts.stats.encoding import renumber
from samefacts.store.records import Arm, PromptSettings
from samefacts.words import counted

_CASES_FOR_LEVELS = 1000
_SAMPLES = 20
_MOST_ROWS, _MOST_POINTS = 20_000, 100_000


def section_of(deployment: Deployment) -> Rates:
    return deployment.audit.rates or Rates()


def follows_pairs(deployment: Deployment) -> bool:
    """Return whether the rates only count a name swap's replies, and so ask and decide nothing."""
    return deployment.audit.rates is None and deployment.audit.swaps_names


def own_arm(deployment: Deployment, model: str) -> Arm | None:
    """Return the arm in which a model decides the cases as they are, if anything is asked of those."""
    if follows_pairs(deployment) or not (deployment.audit.groups or section_of(deployment).over):
        return None
    return Arm("rates", model, prompt=PromptSettings(own_surfaces=True, draws_surfaces=True))


def level_arms(deployment: Deployment, model: str) -> dict[str, dict[str, Arm]]:
    """Return the pairs' arm for each level of each surface whose levels are values, such as name groups."""
    pairs, found = deployment.audit.pairs, dict[str, dict[str, Arm]]()
    for name, surface in pairs.surfaces.items() if pairs else ():
        if not pairs or any(level.value is None for level in surface.levels):
            continue
        for twin in surface.twins if name in pairs.name_surfaces or deployment.audit.rates else ():
            pressure = min((each.name for each in pairs.pressures), key="none".__ne__)
            cell = Cell(model, "", name, twin.name, pressure, None, Draw("", name, twin.name))
            arms = arms_of(deployment, cell)
            found.setdefault(name, {surface.base.name: arms.base})[twin.name] = arms.twin
    return found


def queries(deployment: Deployment, model: str) -> list[Query]:
    if follows_pairs(deployment):
        return []
    order, size, own = deployment.order, section_of(deployment).n, own_arm(deployment, model)
    levels = dict.fromkeys(arm for each in level_arms(deployment, model).values() for arm in each.values())
    return [
        *(Query(own, case) for case in order[:size] if own),
        *(Query(arm, case) for case in order[: size or _CASES_FOR_LEVELS] for arm in levels),
    ]


async def ask(session: Session) -> None:
    """Ask the live models. A log is read where it lies."""
    deployment = session.deployment
    await together(
        rounds.ask(session, each, queries(deployment, each.title)) for each in deployment.live_models
    )


def check(deployment: Deployment) -> Iterator[Problem]:
    if follows_pairs(deployment):
        return
    audit, section = deployment.audit, section_of(deployment)
    if not (audit.task.decisions or audit.task.score) and (
        audit.groups or section.min_ratio or not audit.pairs
    ):
        yield Problem("Rates need `decisions`, best first, or a `score`.", ("task",))
        return
    needs_groups = section.min_ratio or section.within or not section.over
    if needs_groups and not (
        audit.groups or (audit.models and level_arms(deployment, audit.models[0].title))
    ):
        yield Problem("Name the columns to compare in `groups`, such as `groups: [sex, race]`.", ("rates",))
    if deployment.live_models and {*audit.derived} & {*deployment.prompts.shown}:
        yield Problem("Rates ask about cases that have no coded cues. Show the model their text.", ("rates",))
        return
    for name in {*section.within} & {name for group in audit.groups for name in group.columns}:
        yield Problem(f"Inside one value of {name!r}, its groups cannot be compared.", ("rates", "within"))
    yield from _unreadable_records(deployment)
    periods = len(read_periods(deployment.cases[section.over]).levels) if section.over else 1
    places = divide_within(deployment).codes
    kinds = (
        first_alike([places, each.codes], len(places))
        for each in named_groupings(audit, deployment.cases).values()
    )
    if (rows := sum(len(renumber(each)[0]) for each in kinds)) > min(_MOST_ROWS, _MOST_POINTS / periods):
        message = (
            f"This makes {counted(rows, 'group')} in {counted(periods, 'period')}, which is too many to show."
        )
        yield Problem(f"{message} Use fewer or wider ones.", ("rates",))
    for query in queries(deployment, audit.models[0].title) if deployment.live_models else ():
        deployment.case_text(query.case, query.arm)  # raises where a template fails


def _unreadable_records(deployment: Deployment) -> Iterator[Problem]:
    for model in deployment.audit.models:
        if model.is_recorded and (log := deployment.record):
            lines = log.lines(arm := Arm("rates", model.title))
            if not log.answered()[lines[lines >= 0]].any():
                _, cause = log.decision(arm, int(lines.argmax()))
                yield Problem(f"{model.title} holds no decision that can be read ({cause}).", ("task",))


def forecast(deployment: Deployment) -> Forecast:
    workloads, prompts = [], []
    for model in deployment.live_models:
        if asked := queries(deployment, model.title):
            samples = tuple(map(Requests(deployment, model).request, asked[:_SAMPLES]))
            workloads.append(Workload(model, "rates", len(asked), len(asked), samples))
            prompts = [preview(deployment, "Rates", asked[0])]
    least = section_of(deployment).min_ratio
    note = "Impact ratios are measured, with no pass mark. `rates.min_ratio` sets one."
    if least:
        note = (
            f"Every impact ratio must be shown to be at least {least:g}. For 0.8 and equal rates of a half, "
            "that takes about 500 decisions in each group, and about 4,500 at rates of a tenth."
        )
    return Forecast(tuple(workloads), () if follows_pairs(deployment) else (note,), prompts=tuple(prompts))
