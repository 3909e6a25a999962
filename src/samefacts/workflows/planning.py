"""Planning an audit: what it would send, cost and be able to show."""

from pathlib import Path
from statistics import fmean
from typing import Any

from samefacts.asking.forecast import Workload, stage_forecast
from samefacts.audit.deployment import Deployment
from samefacts.audit.samples import reply_from_sample
from samefacts.models import prices
from samefacts.models.interface import Question, Usage
from samefacts.models.tokens import count_tokens
from samefacts.results.plan import CallEstimate, Plan, SampleReading
from samefacts.workflows.loading import AuditInput, ModelChoices, load
from samefacts.workflows.methods import methods_of

# A short explanation, and a few tokens for each other part. Hidden reasoning can take far more.
_REASONING_TOKENS = 80
_TOKENS_A_FIELD = 12


def plan(
    audit: AuditInput, *, cases: Any = None, models: ModelChoices = (), sample: str | None = None
) -> Plan:
    """Check an audit and say what running it would take. No model is called.

    Args:
        audit: As for `run`, and so are `cases` and `models`.
        sample: A reply to try reading: its text, or the provider's whole JSON body.

    Raises:
        InputError: The audit or its cases have faults.
    """
    deployment, source = load(audit, models=models, cases=cases)
    forecasts = [method.forecast(deployment) for method in methods_of(deployment.audit).values()]
    forecasts.append(stage_forecast(deployment, [work for each in forecasts for work in each.workloads]))
    return Plan(
        name=deployment.audit.name,
        hash=deployment.plan_hash,
        cases=deployment.cases.height,
        prompts=[prompt for forecast in forecasts for prompt in forecast.prompts],
        twins=[twin for forecast in forecasts for twin in forecast.twins],
        calls=[
            _estimate(work, source.folder)
            for forecast in forecasts
            for work in forecast.workloads
            if work.samples
        ],
        notes=[note for forecast in forecasts for note in forecast.notes],
        warnings=[warning for forecast in forecasts for warning in forecast.warnings],
        sample=None if sample is None else _reading(deployment, sample),
    )


def _estimate(work: Workload, folder: Path) -> CallEstimate:
    questions = [Question("", each.system, each.user, each.schema, each.params) for each in work.samples]
    count = count_tokens(work.model, questions, folder)
    parts = (work.samples[0].schema or {}).get("properties", {})
    usage = Usage(round(fmean(count.tokens)), _REASONING_TOKENS + _TOKENS_A_FIELD * len(parts))
    each = prices.cost(work.model, usage)
    return CallEstimate(
        model=work.model.title,
        purpose=work.purpose,
        least=work.least,
        most=work.most,
        input_tokens=usage.input,
        output_tokens=usage.output,
        tokens_exact=count.exact,
        cost=None if each is None else (each * work.least, each * work.most),
    )


def _reading(deployment: Deployment, sample: str) -> SampleReading:
    read, detail = deployment.prompts.form.read(reply_from_sample(sample))
    return SampleReading(
        status=read.status, decision=read.decision, fields=dict(read.fields or {}), detail=detail
    )
