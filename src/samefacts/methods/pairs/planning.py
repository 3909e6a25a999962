"""What can be known of the pairs before any call: its prompts, calls and power."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from samefacts.audit.clauses import policy_warnings
from samefacts.audit.deployment import Deployment
from samefacts.audit.loading.surfaces import unseen_level_warnings
from samefacts.comparisons import rewriting
from samefacts.comparisons.arms import arms_of
from samefacts.comparisons.cells import Cell, Draw, lay_out, section_of, stops_early
from samefacts.comparisons.draws import Drawer
from samefacts.comparisons.noise import noise_cases
from samefacts.methods.pairs.ablation import ablations
from samefacts.methods.pairs.findings import skipped_cases
from samefacts.methods.pairs.made_cases import made_case_notes, made_case_workloads, made_cells
from samefacts.methods.pairs.masking_checks import KNOWN
from samefacts.methods.pairs.masking_questions import (
    CLASSIFIER_PROMPT,
    JUDGE_FORM,
    JUDGE_PROMPT,
    classifier_form,
)
from samefacts.methods.pairs.reach import HIGH_NOISE, LOW_NOISE, Reach
from samefacts.methods.pairs.robustness import rerun_cells
from samefacts.models.settings import ModelSettings
from samefacts.results.plan import PromptPreview, TwinPreview
from samefacts.runner.forecast import Forecast, Workload, preview
from samefacts.runner.requests import Consultation, Query, Requests
from samefacts.stats.comparison import FIRST_LOOK
from samefacts.store.records import Arm
from samefacts.words import counted

_SAMPLES = 20


def forecast(deployment: Deployment) -> Forecast:
    drawer = Drawer(deployment)
    draws = drawer.draws()
    # Twins that are not yet written are counted as if each will pass its check.
    cells = lay_out(deployment, [replace(draw, cases=draw.cases or draw.unwritten) for draw in draws])
    reach = Reach(deployment, drawer, [cell for cell in cells if cell.intervention is None])
    deciding = [_deciding(deployment, model, cells, reach) for model in deployment.live_models]
    made = made_cells(deployment, cells)
    return Forecast(
        (
            *_writing(deployment, draws),
            *deciding,
            *made_case_workloads(deployment, made),
            *_reading(deployment, cells, deciding),
        ),
        (
            *reach.notes(),
            *made_case_notes(made),
            *_expected_calls(deployment, cells, reach),
            *skipped_cases(draws),
        ),
        (
            *unseen_level_warnings(deployment.audit, deployment.cases),
            *reach.warnings(),
            *policy_warnings(deployment.audit),
        ),
        *(_previews(deployment, drawer, cells) if deployment.live_models else ((), ())),
    )


def _previews(
    deployment: Deployment, drawer: Drawer, cells: Sequence[Cell]
) -> tuple[tuple[PromptPreview, ...], tuple[TwinPreview, ...]]:
    """Show the base arm that has the most added to it, and how each twin differs from its base."""
    last = [cell for cell in cells if cell.draw is cells[0].draw][-1]
    title = f"Pairs, base arm, pressure {last.pressure}, intervention {last.intervention or 'none'}"
    examples = {(cell.surface, cell.twin): cell.draw.cases[0] for cell in reversed(cells)}
    twins = (
        TwinPreview(
            surface=name,
            level=twin.name,
            base=drawer.text(case := examples[name, twin.name], drawer.arms(name, twin.name).base),
            twin=None if twin.rewrite else drawer.text(case, drawer.arms(name, twin.name).twin),
        )
        for name, surface in section_of(deployment).surfaces.items()
        for twin in surface.twins
    )
    return (preview(deployment, title, Query(arms_of(deployment, last).base, last.draw.cases[0])),), tuple(
        twins
    )


def _calls(deployment: Deployment, sizes: Iterable[tuple[Cell, float]]) -> int:
    """Return the calls that give each cell so many pairs. Cells share a base arm's replies where they can."""
    first, again = defaultdict[Arm, set[int]](set), defaultdict[tuple[Arm, str], float](float)
    for cell, size in sizes:
        for _, arm in arms_of(deployment, cell):
            first[arm].update(cell.draw.cases[: round(size)])
            again[arm, cell.rule] = max(again[arm, cell.rule], size - len(cell.draw.cases))
    return round(sum(map(len, first.values())) + sum(again.values()))


def _noise_calls(deployment: Deployment, cells: Sequence[Cell]) -> int:
    limit = section_of(deployment).max_noise
    measured = [cell for cell in cells if deployment.rules[cell.rule].compares] or (cells if limit else [])
    size = len(measured[0].draw.cases[: noise_cases(limit)]) if measured else 0
    return size * (1 + (deployment.audit.placebo_edit is not None))


def _expected_calls(deployment: Deployment, cells: Sequence[Cell], reach: Reach) -> list[str]:
    own = [cell for cell in cells if cell.model == cells[0].model]
    if not (own and deployment.live_models and stops_early(deployment)):
        return []
    low, high = (
        _calls(deployment, ((cell, reach.expected_pairs(cell, noise)) for cell in own))
        + _noise_calls(deployment, own)
        for noise in (LOW_NOISE, HIGH_NOISE)
    )
    return [
        f"A fair model should take about {counted(round(low, -1), 'call')} if {LOW_NOISE:.0%} of its "
        f"decisions change on a repeat, and about {round(high, -1):,} if {HIGH_NOISE:.0%} do. "
        "A plain violation takes fewer, and comparing cases that nearly all get one decision can take more."
    ]


def _deciding(deployment: Deployment, model: ModelSettings, cells: Sequence[Cell], reach: Reach) -> Workload:
    section, own = section_of(deployment), [cell for cell in cells if cell.model == model.title]
    reruns = rerun_cells(own, section.robustness)
    first = [(cell, len(cell.draw.cases[: FIRST_LOOK if stops_early(deployment) else None])) for cell in own]
    first += [(cell, len(cell.draw.cases)) for cell in reruns]
    stages = deployment.audit.task.stage_names
    kinds = {name: "compare" if rule.compares else "require" for name, rule in deployment.rules.items()}
    ablated = [
        each
        for cell in own
        if stages and not cell.intervention
        for each in ablations(cell, kinds[cell.rule], stages)
    ]
    # A rerun may equal a cell in all but its fewer cases, and must not take that cell's place.
    is_fixed = {cell: cell not in own for cell in (*own, *reruns, *ablated)}
    last = [(cell, reach.most_pairs(cell, fixed=fixed)) for cell, fixed in is_fixed.items()]
    arms_each = 2 if section.surfaces else 1
    following = arms_each * sum(reach.most_in_groups(cell, fixed=fixed) for cell, fixed in is_fixed.items())
    written = {
        (name, twin.name)
        for name, surface in section.surfaces.items()
        for twin in surface.twins
        if twin.rewrite
    }
    arms = {arm: cell.draw.cases for cell in own for _, arm in arms_of(deployment, cell)}
    queries = [
        Query(arm, case)
        for arm, cases in arms.items()
        if (arm.surface, arm.level) not in written
        for case in cases[: max(1, _SAMPLES // len(arms))]
    ]
    noise = _noise_calls(deployment, own)
    least, most = (_calls(deployment, sizes) + noise for sizes in (first, last))
    samples = tuple(map(Requests(deployment, model).request, queries))
    return Workload(model, "pairs", least, most + following, samples)


def _reading(
    deployment: Deployment, cells: Sequence[Cell], deciding: Sequence[Workload]
) -> Iterator[Workload]:
    """With no violation there is nothing to read; at worst every pair is one."""
    if (masking := section_of(deployment).masking) is None:
        return
    most = sum(len(cell.draw.cases[: masking.most]) for cell in cells)
    trace = next((f"{each.system}\n{each.user}" for work in deciding for each in work.samples), "")
    for model, purpose, form, prompt, traces in (
        (
            masking.classifier,
            "classing violations",
            classifier_form(deployment),
            CLASSIFIER_PROMPT,
            2,
        ),
        (masking.judge, "judging traces", JUDGE_FORM, JUDGE_PROMPT, 1),
    ):
        if model:
            sample = Consultation(Arm(purpose, model.title), 0, prompt, trace * traces).request(model, form)
            yield Workload(
                model,
                purpose,
                0,
                2 * most // traces + len(KNOWN["judge" if traces == 1 else "classifier"]),
                (sample,),
            )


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
