"""Write a proposed audit into a folder, beside its cases, without touching any file that is there."""

import filecmp
import json
import os
import shutil
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from jinja2 import Environment, StrictUndefined
from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from samefacts.audit.loading.source import read_text
from samefacts.audit.schema.audit import audit_json_schema
from samefacts.audit.schema.task import Task
from samefacts.errors import InputError, Problem, SamefactsError
from samefacts.models import registry
from samefacts.models.settings import ModelSettings
from samefacts.starter.proposal import Choices, Proposal, propose
from samefacts.starter.quoting import as_yaml, case_template, printable
from samefacts.starter.reply import USUAL_DECISIONS, GuessedReply, find_reply
from samefacts.tables.reading import survey_table
from samefacts.tables.source import TableSource

if TYPE_CHECKING:
    from samefacts.starter.drafting import Drafted

AUDIT_FILE = "audit.yaml"
SCHEMA_FILE = "audit.schema.json"
DEFAULT_MODEL = "anthropic/claude-haiku-4-5"
_AS_FLAGS = "Give `init` a setting as a flag: `sheet: Loans` is `--sheet Loans`, `text: [a]` is `--text a`."

Settings = TypeVar("Settings", bound=BaseModel)


@dataclass(frozen=True)
class Started:
    """The audit file that was written, and what it guessed."""

    audit: Path
    proposal: Proposal
    reply: GuessedReply
    drafted: "Drafted | None" = None

    @property
    def cautions(self) -> list[str]:
        return [*self.proposal.cautions, *self.reply.cautions]


def start_from_table(
    cases: Path, out: Path, choices: Choices | None = None, *, progress: bool = False
) -> Started:
    """Write a commented `audit.yaml` for a table, with the table and the file's JSON Schema beside it.

    Raises:
        SamefactsError: The table cannot be read, a choice does not fit it, or a file is in the way.
            Nothing has then been written.
        ModelError: The drafting model cannot be asked. Its replies so far are kept for the next try.
    """
    choices = choices or Choices()
    source = _valid(TableSource, {"file": cases, **choices.table})
    for model in choices.models:
        _model("--model", model, out)
    drafter = _model("--draft-with", choices.draft_with, out) if choices.draft_with else None
    prompt, reply = _deployment(choices)
    try:
        survey = survey_table(source, Path())
        proposal = propose(survey, choices, prompt, reply.better)
        survey.checked(proposal.columns)
    except InputError as error:
        raise InputError(*error.problems, *[Problem(_AS_FLAGS)] * ("`" in str(error))) from None

    started = Started(out / AUDIT_FILE, proposal, reply)
    try:
        copies = _copies_needed([cases, *filter(None, [choices.system])], out)
        out.mkdir(parents=True, exist_ok=True)
        for path in copies:
            shutil.copyfile(path, out / path.name)
        if drafter:
            # These bring in the engine and the statistics, which take a third of a second to import.
            from samefacts.starter.draft_checks import DraftChecker
            from samefacts.starter.drafting import draft_rules

            checker = DraftChecker(YAML(typ="safe").load(_audit_text(started, source, choices)), out)
            started = replace(started, drafted=draft_rules(drafter, checker, out, progress=progress))
        with started.audit.open("x", encoding="utf-8") as stream:
            stream.write(_audit_text(started, source, choices))
        write_schema(out)
    except OSError as error:
        raise InputError(Problem(f"{error.strerror}.", file=str(error.filename or out))) from None
    return started


def _deployment(choices: Choices) -> tuple[str, GuessedReply]:
    """Return the system prompt, if there is one, and how the replies to it are read."""
    decisions = tuple(part.strip() for text in choices.decisions for part in text.split(","))
    _valid(Task, {"decisions": decisions or USUAL_DECISIONS})
    if choices.system is None:
        if choices.samples or choices.draft_with:
            flag = "--sample" if choices.samples else "--draft-with"
            raise SamefactsError(f"{flag} needs your deployment's prompt. Give its file with --system.")
        return "", GuessedReply(decisions or USUAL_DECISIONS)
    if not (prompt := read_text(choices.system)).strip():
        raise SamefactsError(f"--system: {choices.system} is empty.")
    return prompt, find_reply(prompt, {str(path): read_text(path) for path in choices.samples}, decisions)


def write_schema(folder: Path) -> None:
    """Put the JSON Schema, from which editors complete an audit file, in a folder that lacks it."""
    if not os.path.lexists(path := folder / SCHEMA_FILE):
        path.write_text(json.dumps(audit_json_schema(), indent=1) + "\n", encoding="utf-8")


def _valid(kind: type[Settings], settings: Any, flag: str | None = None) -> Settings:
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        fault = error.errors()[0]
        setting = str(next(iter(fault["loc"] or settings)))
        place = f"{flag}: {setting}" if flag else f"--{setting.replace('_', '-')}"
        raise SamefactsError(f"{place}: {fault['msg'].removeprefix('Value error, ')}") from None


def _entry(given: str) -> object:
    """Return a model as the audit file lists it: by its name, or as `{model: NAME, base_url: URL}`."""
    try:
        return YAML(typ="safe").load(given) if given.startswith("{") else given
    except YAMLError:
        raise SamefactsError(
            f"{given!r} is neither a model's name nor an entry of `models` in YAML."
        ) from None


def _model(flag: str, given: str, out: Path) -> ModelSettings:
    model = _valid(ModelSettings, _entry(given), flag)
    if model.is_recorded:
        raise SamefactsError(
            f"{flag}: recorded decisions cannot be asked anything new. Name a model to call."
        )
    # The user's own module goes beside the audit file, in a folder that may not exist yet.
    if not model.abilities.sees_whole_case and (problems := registry.check(model, out)):
        raise SamefactsError(f"{flag}: {problems[0].message}")
    return model


def _copies_needed(paths: list[Path], out: Path) -> list[Path]:
    """Return the files that are not in `out` yet, and refuse if anything else has one of their names."""
    copies = [p for p in paths if not ((out / p.name).is_file() and filecmp.cmp(p, out / p.name))]
    targets = [out / AUDIT_FILE, *(out / path.name for path in copies)]
    message = "This already exists, so nothing was written. Remove it, or choose another folder with --out."
    if taken := [path for path in targets if os.path.lexists(path) or targets.count(path) > 1]:
        raise InputError(*(Problem(message, file=str(path)) for path in taken))
    return copies


def _audit_text(started: Started, source: TableSource, choices: Choices) -> str:
    proposal = started.proposal
    environment = Environment(trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
    environment.filters |= {"yaml": as_yaml, "printable": printable}
    template = files(__package__).joinpath("audit.yaml.jinja").read_text(encoding="utf-8")
    favourable = proposal.outcome.favourable if proposal.outcome else ()
    identified = source.model_copy(update={"id": source.id or proposal.identifier})
    return environment.from_string(template).render(
        proposal=proposal,
        name=f"Audit of {source.file.name}",
        models=list(map(_entry, dict.fromkeys(choices.models))) or [DEFAULT_MODEL],
        table=identified.model_dump(exclude_defaults=True) | {"file": source.file.name},
        seed=42 if choices.seed is None else choices.seed,
        system=choices.system and choices.system.name,
        case=case_template(proposal.shown),
        reply=started.reply,
        drafted=started.drafted,
        cautions=started.cautions,
        favourable=favourable[0] if len(favourable) == 1 else favourable,
    )
