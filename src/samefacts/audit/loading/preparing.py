"""From a loaded audit to a deployment: choosing models, reading files, and checking it all."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl
from pydantic import ValidationError

from samefacts.audit.deployment import Deployment
from samefacts.audit.grouping import group_problems
from samefacts.audit.loading import checks
from samefacts.audit.loading.columns import without_unused_columns
from samefacts.audit.loading.rule_checks import rule_problems
from samefacts.audit.loading.services import body_problems, entry_problems
from samefacts.audit.loading.slate_checks import slate_problems, slate_setting_problems
from samefacts.audit.loading.source import Source, read_text
from samefacts.audit.loading.spelling import with_one_spelling
from samefacts.audit.loading.surfaces import surface_problems, with_table_spellings
from samefacts.audit.loading.tool_checks import episode_problems, with_action_settings
from samefacts.audit.logs import read_log
from samefacts.audit.rules.language import Expression, Template
from samefacts.audit.schema.audit import Audit, Key
from samefacts.audit.schema.section import unknown
from samefacts.audit.schema.task import TextFile
from samefacts.errors import InputError, Problem, SamefactsError
from samefacts.models.settings import ModelSettings
from samefacts.tables.reading import Table, load_table, table_from_frame
from samefacts.tables.source import TableSource
from samefacts.tables.values import name_key

ModelChoice = str | ModelSettings | Callable[..., Any]


def prepare(
    audit: Audit, source: Source, *, models: Sequence[ModelChoice] = (), is_bundle: bool = False
) -> Deployment:
    """Return the deployment, or raise one InputError that lists every fault that can be seen so far."""
    if unfit := list(slate_setting_problems(audit)):
        raise source.error(unfit)
    audit, problems = _with_prompt_files(audit, source)
    had_service = is_bundle or bool(audit.services)
    try:
        recorded = [model.name for model in audit.models if model.is_recorded and not audit.recorded]
        if models and not audit.recorded:
            audit = audit.model_copy(update={"models": _chosen_models(audit.models, models)})
        problems += entry_problems(audit, had_service=had_service)
        audit = _with_estimators_columns(audit)
        compiled, uncompiled = checks.compile_all(audit)
        problems += [*uncompiled, *checks.model_problems(audit, source.folder)]
        table, log = _read_tables(audit, source, _used_columns(audit, compiled))
        # Decisions of a model that --model left out must still not reach a Python model.
        unused = {name_key(name) for name in recorded} - {
            name_key(name) for _, name in checks.named_columns(audit)
        }
        cases = table.frame.drop(name for name in table.frame.columns if name_key(name) in unused)
        audit = with_table_spellings(with_one_spelling(audit, cases.columns), cases)
        compiled, _ = checks.compile_all(audit)
        problems += episode_problems(audit, source.folder)
        audit = audit if problems else with_action_settings(audit, compiled, source.folder)
        problems += checks.name_problems(audit, cases.columns, compiled)
        problems += checks.nested_problems(audit, cases)
        problems += surface_problems(audit, cases, _shown_columns(audit, compiled, cases))
        problems += slate_problems(audit, cases)
        if log is not None:
            audit = audit.model_copy(update={"models": _logged_models(audit, log, models)})
    except InputError as error:
        raise source.error([*problems, *error.problems]) from None
    deployment = Deployment(audit, cases, log, table.origin, source.folder)
    if problems := problems or [
        *rule_problems(deployment),
        *group_problems(audit, cases),
        *body_problems(deployment),
    ]:
        raise source.error(problems)
    return without_unused_columns(deployment, _used_columns(audit, compiled))


def _with_prompt_files(audit: Audit, source: Source) -> tuple[Audit, list[Problem]]:
    """Return the audit with each prompt file's text in its place, and the faults of those that have none."""
    texts, problems = {}, list[Problem]()
    for name, given in audit.task:
        if type(given) is TextFile:
            try:
                texts[name] = read_text(source.find(given.file, ("task", name), is_prompt=True))
            except InputError as error:
                problems += error.problems
                continue
            if not texts[name].strip():
                message = f"{given.file} is empty, so this would not be an audit of your prompt."
                problems.append(Problem(message, ("task", name)))
    return audit.model_copy(update={"task": audit.task.model_copy(update=texts)}), problems


def _with_estimators_columns(audit: Audit) -> Audit:
    """Estimators read no prompt, so where they alone are audited, their columns stand for the case."""
    read = [
        getattr(model.estimator, "feature_names_in_", None) for model in audit.models if not model.is_recorded
    ]
    if audit.task.case is not None or not read or any(names is None for names in read):
        return audit
    columns = dict.fromkeys(name for names in read for name in names)  # type: ignore[union-attr]
    case = "\n".join(f"{name}: {{{{ case[{name!r}] }}}}" for name in map(str, columns))
    return audit.model_copy(update={"task": audit.task.model_copy(update={"case": case})})


def _chosen_models(
    entries: Sequence[ModelSettings], choices: Sequence[ModelChoice]
) -> tuple[ModelSettings, ...]:
    chosen: dict[str, ModelSettings] = {}
    for choice in choices:
        matches = [entry for entry in entries if entry.title == choice]
        matches = matches or [entry for entry in entries if entry.model == choice]
        chosen |= {model.title: model for model in matches or [_new_model(entries, choice)]}
    return tuple(chosen.values())


def _new_model(entries: Sequence[ModelSettings], choice: ModelChoice) -> ModelSettings:
    if isinstance(choice, str) and "/" not in choice:
        titles = [entry.title for entry in entries]
        raise SamefactsError(f"--model: {unknown('label', choice, titles)} Other models are `provider/name`.")
    try:
        model = ModelSettings.model_validate(choice)
    except ValidationError as error:
        raise SamefactsError(f"--model: {error.errors()[0]['msg']}") from None
    kin = [entry for entry in entries if entry.shares_provider(model)]
    if isinstance(choice, str) and kin and all(entry.base_url or entry.proxy for entry in kin):
        raise SamefactsError(
            f"--model {choice} is not in the audit file, whose {model.provider}/ models "
            "have their own address. "
            "Running it would send your cases somewhere else. Add it to `models`, with "
            "the address it should use."
        )
    return model


def _logged_models(
    audit: Audit, log: pl.DataFrame, choices: Sequence[ModelChoice]
) -> tuple[ModelSettings, ...]:
    logged = log["_model"].unique(maintain_order=True).to_list()
    wanted = [str(choice).removeprefix("recorded/") for choice in choices] or [m.name for m in audit.models]
    if strangers := [name for name in wanted if name not in logged]:
        raise InputError(Problem(f"In the log: {unknown('model', strangers[0], logged)}", ("recorded",)))
    return tuple(
        ModelSettings(model=f"recorded/{name}", label=name) for name in dict.fromkeys(wanted or logged)
    )


def _used_columns(audit: Audit, compiled: dict[Key, Template | Expression]) -> set[str]:
    """Return the names that columns should take. A setting's spelling wins, since code can be respelt."""
    names = {name for _, name in checks.named_columns(audit)}
    names |= {audit.recorded.case, *audit.recorded.within} if audit.recorded else set()
    in_code = {
        name
        for code in compiled.values()
        for name in (code.variables if isinstance(code, Template) else code.parts_of("case"))
    }
    for others in (audit.pairs.surfaces if audit.pairs else (), in_code):
        taken = set(map(name_key, names))
        names |= {name for name in others if name_key(name) not in taken}
    return names


def _shown_columns(audit: Audit, compiled: dict[Key, Template | Expression], cases: pl.DataFrame) -> set[str]:
    if audit.task.runs_code or any(model.abilities.sees_whole_case for model in audit.models):
        return {*cases.columns}
    templates = (code for code in compiled.values() if isinstance(code, Template))
    listed = audit.lens.shown if audit.lens and audit.task.case is None else ()
    return {*listed, *(name for template in templates for name in template.variables)}


def _read_tables(audit: Audit, source: Source, names: set[str]) -> tuple[Table, pl.DataFrame | None]:
    cases: Table | None
    if isinstance(audit.cases, TableSource):
        source.find(audit.cases.file, ("cases",))
        cases = load_table(audit.cases, source.folder, names=names)
    else:
        cases = None if audit.cases is None else table_from_frame(audit.cases, names=names)
    if audit.recorded:
        source.find(audit.recorded.file.file, ("recorded", "file"))
        return read_log(audit, audit.recorded, cases, folder=source.folder, names=names)
    if cases is None or cases.frame.is_empty():
        raise InputError(Problem("Name a table with at least one case in it.", ("cases",)))
    return cases, None
