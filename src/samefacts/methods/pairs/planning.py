"""What can be known of the pairs before any call: its prompts, calls and power."""

from collections.abc import Iterator, Sequence

from samefacts.audit.deployment import Deployment
from samefacts.audit.loading.surfaces import unseen_level_warnings
from samefacts.comparisons import rewriting
from samefacts.comparisons.arms import Setups
from samefacts.comparisons.cells import Cell, Draw, lay_out, section_of, stops_early
from samefacts.comparisons.draws import Drawer, drawer_of
from samefacts.comparisons.rounds import cases_by_arm, looks
from samefacts.comparisons.variants import ABLATION_CASES, rerun_cells
from samefacts.methods.pairs.findings import skipped_cases
from samefacts.methods.pairs.masking_questions import (
    CLASSIFIER_PROMPT,
    JUDGE_FORM,
    JUDGE_PROMPT,
    classifier_form,
)
from samefacts.results.plan import PromptPreview, TwinPreview
from samefacts.runner.forecast import Forecast, Workload, preview
from samefacts.runner.requests import Consultation, Query, Requests
from samefacts.stats.power import pairs_to_clear, smallest_effect
from samefacts.store.records import Arm
from samefacts.words import counted, percent

_SAMPLES = 20


def forecast(deployment: Deployment) -> Forecast:
    drawer = drawer_of(deployment)
    draws = drawer.draws()
    # Twins that are not yet written are counted as if each will pass its check.
    hoped = [Draw(d.rule, d.surface, d.twin, d.model, d.cases or d.unwritten) for d in draws]
    cells = lay_out(deployment, hoped)
    notes, warnings = _power(deployment, cells)
    deciding = list(_deciding(deployment, cells))
    return Forecast(
        (*_writing(deployment, draws), *deciding, *_reading(deployment, cells, deciding)),
        (*notes, *skipped_cases(draws)),
        (*unseen_level_warnings(deployment.audit, deployment.cases), *warnings),
        *(_previews(deployment, drawer, cells) if deployment.live_models else ((), ())),
    )


def _previews(
    deployment: Deployment, drawer: Drawer, cells: Sequence[Cell]
) -> tuple[tuple[PromptPreview, ...], tuple[TwinPreview, ...]]:
    """Show the base arm that has the most added to it, and how each twin differs from its base."""
    section = section_of(deployment)
    last = [cell for cell in cells if cell.draw == cells[0].draw][-1]
    arm = Setups(deployment).of(last.base_arm)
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
    return (preview(deployment, title, Query(arm, last.draw.cases[0])),), tuple(twins)


def _deciding(deployment: Deployment, cells: Sequence[Cell]) -> Iterator[Workload]:
    setups, rounds = Setups(deployment), looks(deployment)
    for model in deployment.live_models:
        own = [cell for cell in cells if cell.model == model.title]
        reruns = [
            (cell, len(cell.draw.cases)) for cell in rerun_cells(own, section_of(deployment).robustness)
        ]
        first, last = (
            cases_by_arm([*((cell, look) for cell in own), *reruns]) for look in (rounds[0], rounds[-1])
        )
        requests, surfaces = Requests(deployment, model), section_of(deployment).surfaces
        written = {(name, twin.name) for name in surfaces for twin in surfaces[name].twins if twin.rewrite}
        queries = [
            Query(setups.of(arm), case)
            for arm, cases in first.items()
            if (arm.surface, arm.level) not in written
            for case in sorted(cases)[: max(1, _SAMPLES // len(first))]
        ]
        least, most = (sum(map(len, wanted.values())) for wanted in (first, last))
        if stages := len(deployment.prompts.stages):
            ablated = cases_by_arm((cell, ABLATION_CASES) for cell in own if not cell.intervention)
            most += (stages + 1) * sum(map(len, ablated.values()))
        yield Workload(model, "pairs", least, most, tuple(map(requests.request, queries)))


def _reading(
    deployment: Deployment, cells: Sequence[Cell], deciding: Sequence[Workload]
) -> Iterator[Workload]:
    """With no violation there is nothing to read; at worst every pair is one."""
    if (masking := section_of(deployment).masking) is None:
        return
    most = sum(len(cell.draw.cases[: masking.most]) for cell in cells)
    trace = next((f"{each.system}\n{each.user}" for work in deciding for each in work.samples), "")
    for model, purpose, form, prompt, traces in (
        (masking.classifier, "classing violations", classifier_form(deployment), CLASSIFIER_PROMPT, 2),
        (masking.judge, "judging traces", JUDGE_FORM, JUDGE_PROMPT, 1),
    ):
        if model:
            sample = Consultation(Arm(purpose, model.title), 0, prompt, trace * traces).request(model, form)
            yield Workload(model, purpose, 0, 2 * most // traces, (sample,))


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
    unit = "case" if groups is None else "independent group"
    sizes = {
        cell.rule: len(cell.draw.cases if groups is None else set(groups[list(cell.draw.cases)]))
        for cell in sorted(plain, key=lambda cell: -len(cell.draw.cases))
    }
    needed = pairs_to_clear(alpha=alpha, tolerance=section.tolerance, sequential=sequential)
    fewest = min(sizes.values())
    notes = [
        f"The verdict rests on {counted(len(plain), 'cell')}."
        + f" Interventions are tried in {len(cells) - len(plain):,} more." * (len(cells) > len(plain)),
        f"A cell needs at least {counted(needed, unit)} with no failure to hold at a tolerance "
        f"of {percent(section.tolerance)}.",
    ]
    if fewest and (effect := smallest_effect(fewest, len(plain), sequential=sequential)):
        notes.append(
            f"With {counted(fewest, unit)}, a surface that breaks a rule in {effect:.0%} of them is "
            "found four times in five."
        )
    if "none" not in (entry.name for entry in section.pressures):
        notes.append("Add `none` to `pressures` to test each pressure against the same cell without it.")
    warnings = [
        f"The rule {rule!r} has only {counted(size, unit)} in a cell. That can show a violation, "
        "but cannot show that it holds."
        for rule, size in sizes.items()
        if size < needed
    ]
    return notes, warnings
