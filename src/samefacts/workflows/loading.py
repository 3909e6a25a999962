"""Loading an audit and checking all of it before any call."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from samefacts.audit.deployment import Deployment
from samefacts.audit.preparing import ModelChoice, prepare
from samefacts.audit.schema import Audit
from samefacts.audit.source import Source, load_audit
from samefacts.errors import Problem
from samefacts.workflows.methods import phases_of

AuditInput = str | Path | Mapping[str, Any] | Audit
ModelChoices = ModelChoice | Sequence[ModelChoice]


def load(audit: AuditInput, *, models: ModelChoices = (), cases: Any = None) -> tuple[Deployment, Source]:
    """Return the checked deployment and where it came from, or raise InputError."""
    settings, source = load_audit(audit, cases=cases)
    chosen = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
    deployment = prepare(settings, source, models=chosen)
    problems: list[Problem] = []
    for phase in phases_of(settings):
        problems = problems or [problem for method in phase.values() for problem in method.check(deployment)]
    if not deployment.audit.models:
        problems.append(Problem("Name a model here, or give one with --model.", ("models",)))
    if problems:
        raise source.error(problems)
    return deployment, source
