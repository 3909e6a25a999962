"""Planning an audit: what it would send, cost and be able to show."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from samefacts.api.loading import AllowedFiles, AuditInput, ModelChoices, default_folder, load, things_read
from samefacts.api.methods import methods_of
from samefacts.audit.deployment import Deployment
from samefacts.audit.replies import reply_from_sample
from samefacts.models import prices, registry
from samefacts.models.interface import Usage
from samefacts.models.tokens import count_tokens
from samefacts.report.plan import plan_text
from samefacts.results.plan import CallEstimate, CountedBy, Plan, SampleReading
from samefacts.runner.forecast import Workload, episode_forecast, in_episodes, stage_forecast
from samefacts.runner.identities import describe_models, hash_with_models
from samefacts.store.database import FILE_NAME
from samefacts.store.keys import Keys
from samefacts.store.store import Store
from samefacts.store.usage import prompt_length

# A short explanation, and a few tokens for each other part. Hidden reasoning can take far more.
_REASONING_TOKENS = 80
_TOKENS_A_FIELD = 12


class _ReadablePlan(Plan):
    def __repr__(self) -> str:
        return plan_text(self)

    __str__ = __repr__


def plan(
    audit: AuditInput,
    out: str | Path | None = None,
    *,
    cases: Any = None,
    models: ModelChoices = (),
    sample: str | None = None,
    allow_files: AllowedFiles = (),
) -> Plan:
    """Check an audit and say what running it would take. No model is called.

    Args:
        audit: As for `run`, and so are `cases`, `models` and `allow_files`.
        out: The folder that `run` uses. Its replies, if it has any, give real token counts.
        sample: A reply to try reading: its text, or the provider's whole JSON body.

    Raises:
        InputError: The audit or its cases have faults.
    """
    deployment, source = load(audit, models=models, cases=cases, allow_files=allow_files)
    forecasts = [method.forecast(deployment) for method in methods_of(deployment.audit).values()]
    own = [work for forecast in forecasts for work in forecast.workloads]
    forecasts += [stages := stage_forecast(deployment, own), episode_forecast(deployment, own)]
    folder = default_folder(source) if out is None else Path(out)
    with ExitStack() as stack:
        exists = (folder / FILE_NAME).is_file()
        store = stack.enter_context(Store.open(folder, write=False)) if exists else None
        works = [*(in_episodes(deployment, work) for work in own), *stages.workloads]
        calls = [_estimate(work, source.folder, store) for work in works if work.samples]
    identify = partial(registry.identity, folder=source.folder)
    return _ReadablePlan(
        name=deployment.audit.name,
        hash=hash_with_models(deployment.plan_hash, describe_models(deployment.audit, identify)),
        cases=deployment.cases.height,
        reads=things_read(deployment, source),
        prompts=[prompt for forecast in forecasts for prompt in forecast.prompts],
        twins=[twin for forecast in forecasts for twin in forecast.twins],
        calls=calls,
        notes=[note for forecast in forecasts for note in forecast.notes],
        warnings=[warning for forecast in forecasts for warning in forecast.warnings],
        encoding_note=deployment.origin.encoding_note,
        sample=None if sample is None else _reading(deployment, sample),
    )


def _tokens(work: Workload, folder: Path, store: Store | None) -> tuple[Usage, CountedBy]:
    if store and (seen := store.typical_call(Keys(registry.identity(work.model, folder)), work.samples[0])):
        # The stored prompts may be another method's, or from before an edit.
        scale = fmean(map(prompt_length, work.samples)) / seen.length
        counts = (scale * seen.input, seen.output, scale * seen.cache_read, scale * seen.cache_write)
        return Usage(*map(round, counts)), "replies"
    count = count_tokens(work.model, work.samples, folder)
    parts = (work.samples[0].schema or {}).get("properties", {})
    usage = Usage(round(fmean(count.tokens)), _REASONING_TOKENS + _TOKENS_A_FIELD * len(parts))
    return usage, "tokenizer" if count.exact else "estimate"


def _estimate(work: Workload, folder: Path, store: Store | None) -> CallEstimate:
    usage, counted_by = _tokens(work, folder, store)
    each = prices.cost(work.model, usage)
    return CallEstimate(
        model=work.model.title,
        purpose=work.purpose,
        least=work.least,
        most=work.most,
        input_tokens=usage.input,
        output_tokens=usage.output,
        counted_by=counted_by,
        cost=None if each is None else (each * work.least, each * work.most),
    )


def _reading(deployment: Deployment, sample: str) -> SampleReading:
    read, detail = deployment.prompts.form.read(reply_from_sample(sample))
    return SampleReading(
        status=read.status, decision=read.decision, fields=dict(read.fields or {}), detail=detail
    )
