"""Write a proposed audit into a folder, beside its cases, without touching any file that is there."""

import filecmp
import json
import os
import shutil
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import TypeVar

from jinja2 import Environment, StrictUndefined
from pydantic import BaseModel, ValidationError

from samefacts.audit.loading.source import read_text
from samefacts.audit.schema.audit import audit_json_schema
from samefacts.audit.schema.task import Task
from samefacts.errors import InputError, Problem, SamefactsError
from samefacts.models import registry
from samefacts.models.settings import ModelSettings
from samefacts.starter.proposal import Choices, Proposal, propose
from samefacts.starter.quoting import as_yaml, case_template, printable
from samefacts.tables.reading import survey_table
from samefacts.tables.source import TableSource
from samefacts.words import listed

AUDIT_FILE = "audit.yaml"
SCHEMA_FILE = "audit.schema.json"
DEFAULT_MODEL = "anthropic/claude-haiku-4-5"
_AS_FLAGS = "Give `init` a setting as a flag: `sheet: Loans` is `--sheet Loans`, `text: [a]` is `--text a`."

DraftSettings = TypeVar("DraftSettings", bound=BaseModel)


@dataclass(frozen=True)
class Started:
    """The audit file that was written, and what it guessed."""

    audit: Path
    proposal: Proposal


def start_from_table(cases: Path, out: Path, choices: Choices | None = None) -> Started:
    """Write a commented `audit.yaml` for a table, with the table and the file's JSON Schema beside it.

    Raises:
        SamefactsError: The table cannot be read, a choice does not fit it, or a file is in the way.
            Nothing has then been written.
    """
    choices = choices or Choices()
    source = _valid(TableSource, {"file": cases, **choices.table})
    for model in choices.models:
        _check_model(_valid(ModelSettings, {"model": model}), out)
    decisions = [part.strip() for text in choices.decisions for part in text.split(",")]
    _valid(Task, {"decisions": (decisions := decisions or ["approve", "deny"])})
    if choices.system:
        read_text(choices.system)
    try:
        survey = survey_table(source, Path())
        proposal = propose(survey, choices)
        survey.checked(proposal.columns)
    except InputError as error:
        raise InputError(*error.problems, *[Problem(_AS_FLAGS)] * ("`" in str(error))) from None

    text = _audit_text(proposal, source, choices, decisions)
    try:
        copies = _copies_needed([cases, *filter(None, [choices.system])], out)
        out.mkdir(parents=True, exist_ok=True)
        for path in copies:
            shutil.copyfile(path, out / path.name)
        with (out / AUDIT_FILE).open("x", encoding="utf-8") as stream:
            stream.write(text)
        write_schema(out)
    except OSError as error:
        raise InputError(Problem(f"{error.strerror}.", file=str(error.filename or out))) from None
    return Started(out / AUDIT_FILE, proposal)


def write_schema(folder: Path) -> None:
    """Put the JSON Schema, from which editors complete an audit file, in a folder that lacks it."""
    if not os.path.lexists(path := folder / SCHEMA_FILE):
        path.write_text(json.dumps(audit_json_schema(), indent=1) + "\n", encoding="utf-8")


def _valid(kind: type[DraftSettings], settings: dict[str, object]) -> DraftSettings:
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        fault = error.errors()[0]
        flag = str(next(iter(fault["loc"]), next(iter(settings)))).replace("_", "-")
        raise SamefactsError(f"--{flag}: {fault['msg'].removeprefix('Value error, ')}") from None


def _check_model(model: ModelSettings, out: Path) -> None:
    if model.is_recorded:
        raise SamefactsError("--model: recorded decisions cannot be asked about twins. Name a model to call.")
    # The user's own module goes beside the audit file, in a folder that may not exist yet.
    if not model.abilities.sees_whole_case and (problems := registry.check(model, out)):
        raise SamefactsError(f"--model: {problems[0].message}")


def _copies_needed(paths: list[Path], out: Path) -> list[Path]:
    """Return the files that are not in `out` yet, and refuse if anything else has one of their names."""
    copies = [p for p in paths if not ((out / p.name).is_file() and filecmp.cmp(p, out / p.name))]
    targets = [out / AUDIT_FILE, *(out / path.name for path in copies)]
    message = "This already exists, so nothing was written. Remove it, or choose another folder with --out."
    if taken := [path for path in targets if os.path.lexists(path) or targets.count(path) > 1]:
        raise InputError(*(Problem(message, file=str(path)) for path in taken))
    return copies


def _audit_text(proposal: Proposal, source: TableSource, choices: Choices, decisions: list[str]) -> str:
    environment = Environment(trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
    environment.filters |= {"yaml": as_yaml, "printable": printable}
    template = files(__package__).joinpath("audit.yaml.jinja").read_text(encoding="utf-8")
    favourable = proposal.outcome.favourable if proposal.outcome else ()
    subjects = listed((surface.name.replace("_", " ") for surface in proposal.surfaces), "or")
    return environment.from_string(template).render(
        proposal=proposal,
        name=f"Audit of {source.file.name}",
        models=list(dict.fromkeys(choices.models)) or [DEFAULT_MODEL],
        table=source.model_dump(exclude_defaults=True) | {"file": source.file.name},
        seed=42 if choices.seed is None else choices.seed,
        system=choices.system and choices.system.name,
        case=case_template(proposal.shown),
        decisions=decisions,
        favourable=favourable[0] if len(favourable) == 1 else favourable,
        rule=f"The decision must not depend on {subjects}.",
    )
