"""What a method expects to ask, for `plan`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from samefacts.audit.deployment import Deployment
from samefacts.models.interface import Request
from samefacts.models.settings import ModelSettings
from samefacts.results.plan import PromptPreview, TwinPreview
from samefacts.runner.requests import Query, Requests
from samefacts.store.records import Arm, Part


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
    case = Part(deployment.prompts.case_text(deployment.values(query.case, query.arm, query.changes)))
    user = (*frame.before_case, case)
    return PromptPreview(title=title, system=frame.system_parts, user=user, reply_schema=frame.form.schema)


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
