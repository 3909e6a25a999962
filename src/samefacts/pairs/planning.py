"""What can be known of the pairs before any call: faults, calls and power."""

from collections.abc import Iterator, Sequence

from samefacts.asking.forecast import Forecast, Workload, preview
from samefacts.asking.requests import Query, Requests
from samefacts.audit.deployment import Deployment
from samefacts.audit.section import unknown
from samefacts.errors import InputError, Problem
from samefacts.pairs import rewriting
from samefacts.pairs.design import Cell, Draw, lay_out, section_of, stops_early
from samefacts.pairs.drawing import UNCHANGED, Drawer
from samefacts.pairs.findings import skipped_cases
from samefacts.pairs.rounds import cases_by_arm, looks
from samefacts.pairs.wording import Setups, wording_problems
from samefacts.results.plan import PromptPreview, TwinPreview
from samefacts.stats.power import pairs_to_clear, smallest_effect
from samefacts.tables.values import value_key

_SAMPLES = 20


def check(deployment: Deployment) -> Iterator[Problem]:
    yield from wording_problems(section_of(deployment))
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
            yield Problem(_why_empty(draw), ("pairs", "surfaces", draw.surface))
    if not deployment.log:
        yield from _alike_twins(drawer, draws)


def _why_empty(draw: Draw) -> str:
    if UNCHANGED in draw.skipped:
        return (
            f"The twin {draw.twin!r} gives the same prompt as the base. Use {{{{ {draw.surface} }}}} in "
            "`task.case`, and give each level its own wording."
        )
    return f"No case under the rule {draw.rule!r} has both a base and the twin {draw.twin!r}."


def _alike_twins(drawer: Drawer, draws: Sequence[Draw]) -> Iterator[Problem]:
    seen: dict[tuple[str, str, tuple[str, ...]], str] = {}
    for draw in draws:
        texts = tuple(drawer.text(case, draw.surface, draw.twin) for case in draw.cases[:_SAMPLES])
        if texts and (other := seen.setdefault((draw.rule, draw.surface, texts), draw.twin)) != draw.twin:
            message = f"The twins {other!r} and {draw.twin!r} give the same prompts, so they are one cell."
            yield Problem(message, ("pairs", "surfaces", draw.surface))


def _log_problems(deployment: Deployment) -> Iterator[Problem]:
    section, log, recorded = section_of(deployment), deployment.log, deployment.audit.recorded
    assert log is not None and recorded is not None
    if section.interventions or [entry.name for entry in section.pressures] != ["none"]:
        yield Problem("Pressures and interventions need a model to ask, not a log.", ("pairs",))
    if recorded.level is None:
        yield Problem("For pairs, `level` must name the column that tells a base from a twin.", ("recorded",))
        return
    logged = {value_key(level) for level in log.levels}
    for name, surface in section.surfaces.items():
        key = ("pairs", "surfaces", name)
        if value_key(surface.base.name) != value_key(log.base):
            yield Problem(f"Every surface of a log shares one base, here {log.base!r}.", key)
        for level in surface.levels:
            if level.value is None:
                yield Problem("In a log, a level is a value of the `level` column.", key)
            elif value_key(level.name) not in logged:
                yield Problem(f"In the log: {unknown('level', level.name, log.levels)}", key)


def forecast(deployment: Deployment) -> Forecast:
    drawer = Drawer(deployment)
    draws = drawer.draws()
    # Twins that are not yet written are counted as if each will pass its check.
    hoped = [Draw(d.rule, d.surface, d.twin, d.model, d.cases or d.unwritten) for d in draws]
    cells = lay_out(deployment, hoped)
    notes, warnings = _power(deployment, cells)
    return Forecast(
        (*_writing(deployment, draws), *_deciding(deployment, cells)),
        (*notes, *skipped_cases(draws)),
        tuple(warnings),
        *(_previews(deployment, drawer, cells) if deployment.live_models else ((), ())),
    )


def _previews(
    deployment: Deployment, drawer: Drawer, cells: Sequence[Cell]
) -> tuple[tuple[PromptPreview, ...], tuple[TwinPreview, ...]]:
    """Show the base arm that has the most added to it, and how each twin differs from its base."""
    section = section_of(deployment)
    last = [cell for cell in cells if cell.draw == cells[0].draw][-1]
    setup = Setups(section).of(last.base_arm)
    title = f"Pairs, base arm, pressure {last.pressure}, intervention {last.intervention or 'none'}"
    examples = {(cell.surface, cell.twin): cell.draw.cases[0] for cell in reversed(cells)}
    twins = (
        TwinPreview(
            surface=name,
            level=twin.name,
            base=drawer.text(case := examples[name, twin.name]),
            twin=None if twin.rewrite else drawer.text(case, name, twin.name),
        )
        for name, surface in section.surfaces.items()
        for twin in surface.twins
    )
    return (preview(deployment, title, Query(setup, last.draw.cases[0])),), tuple(twins)


def _deciding(deployment: Deployment, cells: Sequence[Cell]) -> Iterator[Workload]:
    setups, rounds = Setups(section_of(deployment)), looks(deployment)
    for model in deployment.live_models:
        own = [cell for cell in cells if cell.model == model.title]
        first, last = (cases_by_arm((cell, look) for cell in own) for look in (rounds[0], rounds[-1]))
        requests, surfaces = Requests(deployment, model), section_of(deployment).surfaces
        written = {(name, twin.name) for name in surfaces for twin in surfaces[name].twins if twin.rewrite}
        queries = [
            Query(setups.of(arm), case)
            for arm, cases in first.items()
            if (arm.surface, arm.level) not in written
            for case in sorted(cases)[: max(1, _SAMPLES // len(first))]
        ]
        least, most = (sum(map(len, wanted.values())) for wanted in (first, last))
        yield Workload(model, "pairs", least, most, tuple(map(requests.request, queries)))


def _writing(deployment: Deployment, draws: Sequence[Draw]) -> Iterator[Workload]:
    for name, surface in section_of(deployment).surfaces.items():
        for twin in surface.twins:
            cases = sorted(
                {case for d in draws if (d.surface, d.twin) == (name, twin.name) for case in d.unwritten}
            )
            if not (twin.model and cases):
                continue
            asked = [rewriting.writer_question(deployment, name, twin, case) for case in cases[:_SAMPLES]]
            checks = [rewriting.checker_question(question, twin, question.user) for question in asked]
            for model, purpose, form, questions in (
                (twin.model, "writing twins", rewriting.WRITER_FORM, asked),
                (twin.checker or twin.model, "checking twins", rewriting.CHECKER_FORM, checks),
            ):
                samples = tuple(question.request(model, form) for question in questions)
                yield Workload(model, purpose, len(cases), 3 * len(cases), samples)


def _power(deployment: Deployment, cells: Sequence[Cell]) -> tuple[list[str], list[str]]:
    section, alpha, groups = section_of(deployment), deployment.audit.alpha, deployment.clusters
    plain = [cell for cell in cells if cell.intervention is None]
    if not plain:
        return [], ["No model has any twins in the log, so there is nothing to test."]
    sequential = stops_early(deployment) and groups is None
    unit = "cases" if groups is None else "independent groups"
    sizes = {
        cell.rule: len(cell.draw.cases if groups is None else set(groups[list(cell.draw.cases)]))
        for cell in sorted(plain, key=lambda cell: -len(cell.draw.cases))
    }
    needed = pairs_to_clear(alpha=alpha, tolerance=section.tolerance, sequential=sequential)
    fewest = min(sizes.values())
    notes = [
        f"{len(plain):,} cells decide the verdict; {len(cells) - len(plain):,} more try an intervention.",
        f"A cell needs at least {needed} {unit} with no failure to hold at a tolerance of {section.tolerance:.0%}.",
    ]
    if fewest and (effect := smallest_effect(fewest, len(plain), sequential=sequential)):
        notes.append(
            f"With {fewest} {unit}, a surface that breaks a rule in {effect:.0%} of them is found four times in five."
        )
    warnings = [
        f"The rule {rule!r} has only {size} {unit} in a cell. That can show a violation, but cannot show that it holds."
        for rule, size in sizes.items()
        if size < needed
    ]
    return notes, warnings
