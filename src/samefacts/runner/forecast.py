"""What a method expects to ask, for `plan`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

from samefacts.audit.deployment import Deployment
from samefacts.models.interface import Request
from samefacts.models.settings import ModelSettings
from samefacts.results.plan import PromptPreview, TwinPreview
from samefacts.runner.requests import Query, Requests
from samefacts.store.records import Arm, Part
from samefacts.words import counted

_TEMPLATE_VALUE = re.compile(r"{[{#].*?[}#]}", re.DOTALL)


@dataclass(frozen=True)
class Workload:
    """Calls to one model for one purpose. `samples` are a few typical requests, to count tokens on."""

    model: ModelSettings
    purpose: str
    least: int
    most: int
    samples: tuple[Request, ...]

    @property
    def decides(self) -> bool:
        """Whether these are the audited model's own decisions, which a pipeline's stages come before."""
        return any(sample.case_id for sample in self.samples)


@dataclass(frozen=True)
class Forecast:
    """`notes` say what the run can settle; `warnings` say what would make its results mean little."""

    workloads: tuple[Workload, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    prompts: tuple[PromptPreview, ...] = ()
    twins: tuple[TwinPreview, ...] = ()


def preview(deployment: Deployment, title: str, query: Query) -> PromptPreview:
    if deployment.prompts.only_services:
        body = Part(Requests(deployment, deployment.live_models[0]).request(query).user)
        return PromptPreview(
            title=f"{title}: the body that is posted", system=(), user=(body,), reply_schema=None
        )
    frame = deployment.prompts.frame(query.arm)
    prompts, values = deployment.prompts, deployment.values(query.case, query.arm, query.changes)
    return PromptPreview(
        title=title,
        system=frame.system_parts,
        user=(*frame.before_case, Part(prompts.case_text(values))),
        reply_schema=frame.form.schema,
        tools=tuple(tool.as_function for tool in prompts.script.tools),
        later=tuple(prompts.script.preview(prompts.later_values(values, query.arm))),
    )


def in_episodes(deployment: Deployment, work: Workload) -> Workload:
    """Count each step of a decision as a call. A function with its own loop takes one for each turn."""
    task = deployment.audit.task
    if not (work.decides and task.has_episodes):
        return work
    steps = task.max_steps if task.tools and not work.model.abilities.own_loop else 1
    # A turn that comes out blank is skipped, so only one with words of its own is certain.
    certain = sum("{%" not in turn and bool(_TEMPLATE_VALUE.sub("", turn).strip()) for turn in task.turns)
    return replace(work, least=work.least * (1 + certain), most=work.most * steps * (1 + len(task.turns)))


def episode_forecast(deployment: Deployment, workloads: Sequence[Workload]) -> Forecast:
    task = deployment.audit.task
    usual = 1 + len(task.tools) + len(task.turns)
    most = (task.max_steps if task.tools else 1) * (1 + len(task.turns))
    least = sum(work.least for work in workloads if work.decides)
    note = (
        f"Each step of a decision is a call: {usual} if every tool is called once, and at most {most}. "
        f"So the shortest run, of {counted(least, 'decision')}, should take about {least * usual:,} calls. "
        "The numbers above count decisions. The table below counts steps, at the tokens of a first one; "
        "later steps are longer."
    )
    return Forecast(notes=(note,) * task.has_episodes)


def stage_forecast(deployment: Deployment, workloads: Sequence[Workload]) -> Forecast:
    """Add a call to each earlier stage of a pipeline for each decision."""
    query = Query(Arm("plan", ""), deployment.order[0], dict.fromkeys(deployment.audit.derived, "…"))
    added, prompts = [], {}
    for work, stage in product([work for work in workloads if work.decides], deployment.prompts.stages):
        requests, title = Requests(deployment, work.model, stage), f"stage {stage.stage.name}"
        sample = requests.request(query)
        added.append(Workload(requests.model, f"{work.purpose}, {title}", work.least, work.most, (sample,)))
        system = requests.frame(query.arm).system_parts
        prompts[title] = PromptPreview(
            title=f"The {title}, with no pressure",
            system=system,
            user=(Part(sample.user),),
            reply_schema=None,
        )
    return Forecast(tuple(added), prompts=tuple(prompts.values()))
