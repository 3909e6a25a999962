"""Loading an audit and checking all of it before any call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from samefacts.api.methods import phases_of
from samefacts.audit.deployment import Deployment
from samefacts.audit.loading.preparing import ModelChoice, prepare
from samefacts.audit.loading.salvage import with_hidden_faults
from samefacts.audit.loading.source import Source, checked_audit, read_settings
from samefacts.audit.schema.audit import Audit
from samefacts.errors import InputError, Problem
from samefacts.sharing.bundle import bundled_audit, open_bundle

AuditInput = str | Path | Mapping[str, Any] | Audit
ModelChoices = ModelChoice | Sequence[ModelChoice]


def load(audit: AuditInput, *, models: ModelChoices = (), cases: Any = None) -> tuple[Deployment, Source]:
    """Return the checked deployment and where it came from, or raise InputError."""
    chosen = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
    if bundled := bundled_audit(audit):
        if cases is not None:
            raise InputError(Problem("A bundle runs on its own cases only.", file=str(bundled)))
        deployment, source = open_bundle(bundled, chosen)
        # A bundle's results go beside it: a folder inside could hold replies that its sender planted.
        return _checked(deployment, source), replace(source, file=str(bundled.parent.resolve()))

    def check(settings: dict[str, Any]) -> Deployment:
        return _checked(prepare(checked_audit(settings, source), source, models=chosen), source)

    written, source = read_settings(audit, cases=cases)
    try:
        return check(written), source
    except InputError as error:
        raise source.error(with_hidden_faults(error.problems, written, source, check)) from None


def default_folder(source: Source) -> Path:
    audit = Path(source.file or "samefacts")
    return audit.with_name(f"{audit.stem}-results")


def _checked(deployment: Deployment, source: Source) -> Deployment:
    problems: list[Problem] = []
    for phase in phases_of(deployment.audit):
        problems = problems or [problem for method in phase.values() for problem in method.check(deployment)]
    if not deployment.audit.models:
        problems.append(Problem("Name a model here, or give one with --model.", ("models",)))
    if problems:
        raise source.error(problems)
    return deployment
