"""What a method expects to ask, for `plan`."""

from dataclasses import dataclass

from samefacts.asking.requests import Query
from samefacts.audit.deployment import Deployment
from samefacts.audit.prompts import Part
from samefacts.engine.records import Request
from samefacts.models.settings import ModelSettings
from samefacts.results.plan import PromptPreview, TwinPreview


@dataclass(frozen=True)
class Workload:
    """Calls to one model for one purpose. `samples` are a few typical requests, to count tokens on."""

    model: ModelSettings
    purpose: str
    least: int
    most: int
    samples: tuple[Request, ...]


@dataclass(frozen=True)
class Forecast:
    """`notes` say what the run can settle; `warnings` say what would make its results mean little."""

    workloads: tuple[Workload, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    prompts: tuple[PromptPreview, ...] = ()
    twins: tuple[TwinPreview, ...] = ()


def preview(deployment: Deployment, title: str, query: Query) -> PromptPreview:
    frame = deployment.prompts.frame(query.setup)
    case = Part(deployment.case_text(query.case, query.setup, query.changes))
    user = (*frame.before_case, case)
    return PromptPreview(title=title, system=frame.system_parts, user=user, reply_schema=frame.form.schema)
