"""Opening a bundle as data from a stranger: it chooses no endpoint, key, code or local file."""

from collections.abc import Collection, Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from samefacts.audit.deployment import Deployment
from samefacts.audit.loading.preparing import ModelChoice, prepare
from samefacts.audit.loading.source import Source, load_audit, read_text, read_yaml
from samefacts.audit.schema.audit import Audit
from samefacts.audit.schema.task import TextFile
from samefacts.errors import InputError, Problem
from samefacts.results.sharing import Manifest
from samefacts.runner.run import Run
from samefacts.store.versions import current_settings
from samefacts.tables.files import read_bytes
from samefacts.tables.source import TableSource

MANIFEST = "bundle.json"
AUDIT = "audit.yaml"
CASES = "cases.jsonl"
MANIFEST_NOTE = "bundle"

_SETTINGS = ("name", "description", "cases", "seed", "alpha", "task", "pairs", "cluster", "groups", "placebo")
_NO_MODELS = "A bundle cannot name a model. Only --model says where its cases are sent."


def bundled_audit(given: object) -> Path | None:
    """Return the audit file, if it is a bundle's. A folder is always taken for a bundle."""
    if not isinstance(given, str | Path):
        return None
    if (path := Path(given)).is_dir():
        if not (path / MANIFEST).exists():
            problem = f"This folder is not a bundle: it has no {MANIFEST}. Give an audit file of your own."
            raise InputError(Problem(problem, file=str(path)))
        return path / AUDIT
    marker = path.with_name(MANIFEST)
    return path if marker.exists() or marker.is_symlink() else None


def open_bundle(path: Path, models: Sequence[ModelChoice]) -> tuple[Deployment, Source]:
    """Return the bundle's audit on the user's models, and a source whose folder lies outside it."""
    folder = path.parent
    for file in (path, folder / CASES, folder / MANIFEST):
        if file.is_symlink() or not file.is_file():
            raise InputError(Problem("A bundle needs this as a plain file, not a link.", file=str(file)))
    audit, source = _read_audit(path)
    if functions := [name for name, tool in audit.task.tools.items() if tool.function]:
        message = (
            "A bundle never runs code, so this one can be verified but not run. "
            "To run it, copy its audit and cases elsewhere, and give this tool a `returns` of your own."
        )
        raise source.error(Problem(message, ("task", "tools", name, "returns")) for name in functions)
    if not models:
        problem = "A bundle never chooses a model. Name your own, as in --model anthropic/claude-haiku-4-5."
        raise InputError(Problem(problem, file=str(folder)))
    cases = _read_cases(folder / CASES)
    source = Source(_own_folder(folder), source.file, source.lines)
    # Text columns go in as categories and the table is then put back, so that no value is tidied.
    as_written = cases.with_columns(pl.col(pl.String).cast(pl.Categorical))
    prepared = prepare(audit.model_copy(update={"cases": as_written}), source, models=models, is_bundle=True)
    deployment = Deployment(prepared.audit.model_copy(update={"cases": audit.cases}), cases)
    return asking_for(deployment, _read_manifest(folder / MANIFEST).local_parts), source


def reads_back_as(folder: Path, audit: Audit, cases: pl.DataFrame) -> bool:
    """Return whether a new bundle's files, read as `run` reads them, give what was put in."""
    written = _read_audit(folder / AUDIT)[0].model_copy(update={"cases": None})
    return written.model_dump() == audit.model_dump() and _read_cases(folder / CASES).rows() == cases.rows()


def written_and_stored(folder: Path, stored: Audit) -> tuple[Any, Any]:
    """Return the settings of a bundle's audit file, and those of its store."""
    gives = stored.model_dump(mode="json", exclude={"models", "cases"})
    try:
        audit = _read_audit(folder / AUDIT)[0]
    except InputError as error:
        return str(error), gives
    says = audit.model_dump(mode="json", exclude={"models", "cases"})
    if says != gives:  # the file leaves out defaults, which may have changed since it was written
        written = audit.model_dump(mode="json", exclude_unset=True)
        says = Audit.model_validate(current_settings(written)).model_dump(mode="json", include={*gives})
    return says, gives


def asking_for(deployment: Deployment, parts: Collection[str]) -> Deployment:
    """Have a local model write the parts of a reply that the whole audit's other rules read."""
    others = copy(next(iter(deployment.rules.values())))
    others.reads = {*parts}
    deployment.rules[""] = others
    return deployment


def restore_local_parts(run: Run) -> None:
    """Ask of local models what the stored run asked. If it ran a bundle, its audit alone does not say."""
    local = {model.title for model in run.audit.models if model.abilities.loads_weights}
    arm = next((a for a in run.decisions if a.method == "pairs" and a.model in local and not a.stage), None)
    if arm and (frame := run.frame(arm)) and frame.reply_schema:
        asking_for(run.deployment, frame.reply_schema["properties"])


def _read_audit(path: Path) -> tuple[Audit, Source]:
    source = Source(path.parent, str(path))
    written = read_yaml(path, source)
    # Loading some sections reads the files that they name, so those are refused first.
    strangers = [key for key in written if key not in _SETTINGS] if isinstance(written, dict) else []
    if strangers:
        messages = {"models": _NO_MODELS}
        raise source.error(
            Problem(messages.get(key, "A bundle cannot have this setting."), (key,)) for key in strangers
        )
    audit, source = load_audit(path)
    if problems := list(_choices(audit)):
        raise source.error(problems)
    return audit, source


def _choices(audit: Audit) -> Iterator[Problem]:
    yield from (Problem(_NO_MODELS, key) for key, _ in audit.every_model())
    for name, value in audit.task:
        if isinstance(value, TextFile):
            yield Problem("A bundle cannot read a file into a prompt. Write the text here.", ("task", name))
    if audit.cases != TableSource(file=Path(CASES)):
        yield Problem(f"A bundle's cases can only be its own {CASES}.", ("cases",))


def _read_cases(path: Path) -> pl.DataFrame:
    try:
        return pl.read_ndjson(read_bytes(path, str(path)), infer_schema_length=None)
    except pl.exceptions.PolarsError as error:
        raise InputError(Problem(f"It is not one JSON object a line: {error}", file=str(path))) from None


def _read_manifest(path: Path) -> Manifest:
    try:
        return Manifest.model_validate_json(read_text(path))
    except ValidationError as error:
        fault = error.errors()[0]
        problem = Problem(f"This is not as `export` writes it: {fault['msg']}.", fault["loc"], str(path))
        raise InputError(problem) from None


def _own_folder(bundle: Path) -> Path:
    """Return where `python/` and `local/` models are looked for: here, unless that is in the bundle."""
    here, bundle = Path.cwd().resolve(), bundle.resolve()
    return bundle.parent if here.is_relative_to(bundle) else here
