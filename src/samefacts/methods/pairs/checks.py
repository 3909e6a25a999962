"""Faults in the pairs that would otherwise show only after calls were paid for."""

from collections import Counter
from collections.abc import Iterator, Sequence

from samefacts.audit.deployment import Deployment
from samefacts.audit.schema.audit import PlaceboColumn
from samefacts.audit.schema.fields import item_type
from samefacts.audit.schema.section import unknown
from samefacts.comparisons.arms import wording_problems
from samefacts.comparisons.cells import Draw, section_of
from samefacts.comparisons.draws import NO_SLATE, UNCHANGED, Drawer
from samefacts.errors import InputError, Problem
from samefacts.methods.pairs.made_cases import made_case_problems
from samefacts.tables.values import value_key

_SAMPLES = 20


def check(deployment: Deployment) -> Iterator[Problem]:
    yield from wording_problems(section_of(deployment), deployment.audit.task.stage_names)
    yield from _setting_problems(deployment)
    yield from made_case_problems(deployment)
    if deployment.log and (problems := list(_log_problems(deployment))):
        yield from problems
        return
    drawer = Drawer(deployment)
    try:
        draws = drawer.draws()
    except InputError as error:
        yield from error.problems
        return
    for draw in draws:
        if not draw.cases and not draw.unwritten and not deployment.log:
            yield Problem(
                _why_empty(draw),
                ("pairs", "surfaces", draw.surface) if draw.surface else ("pairs", "rules", draw.rule),
            )
    if not deployment.log:
        yield from _alike_twins(drawer, draws)


def _why_empty(draw: Draw) -> str:
    if not draw.skipped:
        return f"The rule {draw.rule!r} covers no case that a reply could break it on."
    if NO_SLATE in draw.skipped:
        return "No slate can be filled. Add candidates, or lower `task.slate.size` or widen its `within`."
    if UNCHANGED in draw.skipped:
        return (
            f"The twin {draw.twin!r} gives the same prompt as the base. Use {{{{ {draw.surface} }}}} in "
            "`task.case`, and give each level its own wording."
        )
    return f"No case under the rule {draw.rule!r} has both a base and the twin {draw.twin!r}."


def _alike_twins(drawer: Drawer, draws: Sequence[Draw]) -> Iterator[Problem]:
    seen: dict[tuple[str, str, tuple[str, ...]], str] = {}
    for draw in draws:
        if draw.surface is None or draw.twin is None:
            continue
        texts = tuple(
            drawer.text(case, drawer.arms(draw.surface, draw.twin).twin) for case in draw.cases[:_SAMPLES]
        )
        if texts and (other := seen.setdefault((draw.rule, draw.surface, texts), draw.twin)) != draw.twin:
            message = f"The twins {other!r} and {draw.twin!r} give the same prompts, so they are one cell."
            yield Problem(message, ("pairs", "surfaces", draw.surface))


def _log_problems(deployment: Deployment) -> Iterator[Problem]:
    section, log, recorded = section_of(deployment), deployment.log, deployment.audit.recorded
    assert log is not None
    if section.interventions or section.robustness or [entry.name for entry in section.pressures] != ["none"]:
        yield Problem("Pressures, interventions and reruns need a model to ask, not a log.", ("pairs",))
    if not section.surfaces:
        if recorded and recorded.level:
            yield Problem("With no `surfaces`, every row is judged as it is. Remove `level`.", ("recorded",))
        return
    if recorded is None or recorded.level is None:
        yield Problem("For pairs, `level` must name the column that tells a base from a twin.", ("recorded",))
        return
    twins = Counter(value_key(twin.name) for surface in section.surfaces.values() for twin in surface.twins)
    logged = {value_key(level) for level in log.levels}
    for name, surface in section.surfaces.items():
        key = ("pairs", "surfaces", name)
        if value_key(surface.base.name) != value_key(log.base):
            yield Problem(f"Every surface of a log shares one base, here {log.base!r}.", key)
        for level in surface.levels:
            if level.value is None:
                yield Problem("In a log, a level is a value of the `level` column.", key)
            elif twins[value_key(level.name)] > 1:
                yield Problem(f"Another surface has the level {level.name!r} too, so they are one cell.", key)
            elif value_key(level.name) not in logged:
                yield Problem(f"In the log: {unknown('level', level.name, log.levels)}", key)


def _setting_problems(deployment: Deployment) -> Iterator[Problem]:
    section, task = section_of(deployment), deployment.audit.task
    if name := section.reason_field:
        if name not in task.fields:
            yield Problem(unknown("field", name, task.fields), ("pairs", "reason_field"))
        elif not isinstance(item_type(task.fields[name]) or task.fields[name], list):
            yield Problem(
                f"{name!r} must be one of some choices, or a list of them.", ("pairs", "reason_field")
            )
    if section.robustness and section.robustness.reverse_options and (task.verbatim or not task.decisions):
        message = "The options can be reversed only where samefacts lists `decisions` in the prompt."
        yield Problem(message, ("pairs", "robustness", "reverse_options"))
    fixed = [model.title for model in deployment.live_models if not model.abilities.temperature]
    if section.robustness and section.robustness.temperatures and fixed:
        message = (
            f"{fixed[0]} takes no temperature, so these reruns would show nothing. Remove `temperatures`."
        )
        yield Problem(message, ("pairs", "robustness", "temperatures"))
    for name in section.margins.keys() - task.ranges.keys():
        message = f"A margin is set against a range. Add `ranges: {{{name}: [LOWEST, HIGHEST]}}` to `task`."
        yield Problem(message, ("pairs", "margins", name))
    if isinstance(placebo := deployment.audit.placebo, PlaceboColumn):
        shown = [
            name
            for name in deployment.prompts.shown
            if name in deployment.cases.columns and name not in section.surfaces
        ]
        if placebo.column not in shown:
            yield Problem(
                f"Among the columns in the prompt: {unknown('column', placebo.column, shown)}", ("placebo",)
            )
