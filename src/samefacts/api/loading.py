"""Loading an audit and checking all of it before any call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from samefacts.api.methods import phases_of
from samefacts.audit.deployment import Deployment
from samefacts.audit.loading.preparing import ModelChoice, prepare
from samefacts.audit.loading.source import Source, load_audit
from samefacts.audit.schema.audit import Audit
from samefacts.errors import InputError, Problem
from samefacts.models import registry
from samefacts.report.plan import print_things_read
from samefacts.results.plan import ThingRead
from samefacts.sharing.bundle import bundled_audit, open_bundle

AuditInput = str | Path | Mapping[str, Any] | Audit
ModelChoices = ModelChoice | Sequence[ModelChoice]
AllowedFiles = str | Path | Sequence[str | Path]


def load(
    audit: AuditInput, *, models: ModelChoices = (), cases: Any = None, allow_files: AllowedFiles = ()
) -> tuple[Deployment, Source]:
    """Return the checked deployment and where it came from, or raise InputError."""
    chosen = models if isinstance(models, Sequence) and not isinstance(models, str) else [models]
    if bundled := bundled_audit(audit):
        if cases is not None:
            raise InputError(Problem("A bundle runs on its own cases only.", file=str(bundled)))
        deployment, source = open_bundle(bundled, chosen)
        # A bundle's results go beside it: a folder inside could hold replies that its sender planted.
        return _checked(deployment, source), replace(source, file=str(bundled.parent.resolve()))
    allowed = [allow_files] if isinstance(allow_files, str | Path) else allow_files
    written, source = load_audit(
        audit, cases=cases, allowed=tuple(Path(name).expanduser() for name in allowed)
    )
    return _checked(prepare(written, source, models=chosen), source), source


def things_read(deployment: Deployment, source: Source) -> list[ThingRead]:
    """Return each file and environment variable that the audit reads, with the hosts that it can reach."""
    models = [model for _, model in deployment.audit.every_model()]
    hosts = [host for model in models if (host := registry.host(model))]
    reached = {("file", str(path)): hosts for path in source.named.values()}
    for each in (access for model in models for access in registry.reads(model, source.folder)):
        route = f"{each.host} through the proxy {each.proxy}" if each.host and each.proxy else each.host
        reached[each.kind, each.name] = [*reached.get((each.kind, each.name), ()), *filter(None, [route])]
    return [
        ThingRead.model_validate({"kind": kind, "name": name, "sent_to": sorted({*routes})})
        for (kind, name), routes in reached.items()
    ]


def announce(deployment: Deployment, source: Source) -> None:
    """Say on standard error what the audit reads and where it goes. Call this before any model is asked."""
    print_things_read(things_read(deployment, source))


def default_folder(source: Source) -> Path:
    audit = Path(source.file or "samefacts")
    return audit.with_name(f"{audit.stem}-results")


def _checked(deployment: Deployment, source: Source) -> Deployment:
    problems: list[Problem] = []
    for phase in phases_of(deployment.audit):
        for method in () if problems else phase.values():
            try:
                problems += method.check(deployment)
            except InputError as error:
                problems += error.problems
    if not deployment.audit.models:
        problems.append(Problem("Name a model here, or give one with --model.", ("models",)))
    if problems:
        raise source.error(problems)
    return deployment
